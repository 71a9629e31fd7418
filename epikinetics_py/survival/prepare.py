"""Check a table of event times, and prepare it for a survival model."""

import pandas as pd

from epikinetics_py.choices import AUTO
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import check_table
from epikinetics_py.inputs.covariates import read_covariates
from epikinetics_py.inputs.design import Design, build_design
from epikinetics_py.inputs.formula import Formula, parse_formula
from epikinetics_py.inputs.headers import with_names
from epikinetics_py.inputs.screening.checks import Confirm, Screen
from epikinetics_py.inputs.screening.subjects import Covariates, FollowUp, Outcome
from epikinetics_py.survival.codes import Codes
from epikinetics_py.survival.events import Origin, read_events
from epikinetics_py.survival.prepared import SurvivalData

# The columns that stand beside the covariates in results.
_RESERVED = (
    *("entry", "censoring", "people", "events", "time_at_risk"),
    *("right_censored", "left_censored", "interval_censored"),
    *("quantity", "time", "start", "horizon", "draw", "extrapolated"),
    *("estimate", "mean", "median", "lower", "upper"),
)


def prepare_survival_data(
    data: pd.DataFrame,
    formula: str = "~ 1",
    *,
    time: str = "time",
    event: str | None = "event",
    time_upper: str | None = None,
    entry: str | None = None,
    origin: Origin = None,
    event_value: Codes = None,
    censored_value: Codes = None,
    date_format: str | None = None,
    confirm: Confirm = None,
) -> SurvivalData:
    """Check event times, and turn each person's into an interval.

    Parameters
    ----------
    data
        One row a person. It is left unchanged, and only the columns named here are kept.
    formula
        The covariates, as in ``"~ arm + age"``. Put a name with spaces in backticks.
    time
        The column with the time of the event or of censoring: numbers from 0 in any unit, or
        dates, which give days.
    event
        The column that says whether the event happened: 0/1, booleans or yes/no. With
        ``time_upper`` it may be absent, but where it is given it must agree.
    time_upper
        The column with the first time at which the event had happened. It then lies in
        (``time``, ``time_upper``]. Equal ends are exact, no upper end (a blank or infinity) is
        right-censored, and no lower end means at some time since entry.
    entry
        The column with the start of each person's time at risk, on the same clock as ``time``.
        It does not restart that clock: entry at 5 and exit at 11 is 6 units at risk.
    origin
        When the clock starts, for dates: a column, or one date.
    event_value
        The code or codes of the event, for any other coding, such as 1/2 or 0/1/2, and for a
        column such as ADaM's ``CNSR``, in which 0 is the event.
    censored_value
        The codes that mean censoring. Among three or more codes, the others are taken to be
        competing events, and cumulative incidence is refused unless they are all listed here.
    date_format
        How dates are written, such as ``"%d/%m/%Y"``, where that is ambiguous.
    confirm
        The names of checks whose suspicion is unfounded, as their errors give them, or ``"all"``.

    Examples
    --------
    >>> people = pd.DataFrame({"time": [11, 4], "event": ["yes", "no"], "joined": [5, 0]})
    >>> prepare_survival_data(people, entry="joined").summary()["time_at_risk"].tolist()
    [10.0]
    """
    data, terms = check_table(data), parse_formula(formula)
    data = with_names(data, [time, event, time_upper, entry, origin, *terms.mentioned])
    screen = Screen.from_arguments(confirm, data.attrs)
    events, coding, follow_up = read_events(
        data,
        time=time,
        event=event,
        time_upper=time_upper,
        entry=entry,
        origin=origin,
        event_value=event_value,
        censored_value=censored_value,
        date_format=date_format,
    )
    design = hazard_design(data, terms, follow_up, screen, outcome_names=(time, event, time_upper))
    in_days = not all(times.needs_unit for times in follow_up.times.values())
    prepared = SurvivalData(events, design, coding, in_days).with_model(breaks=AUTO)
    # This adds up the sufficient statistics, so that no later step grows with the rows.
    return prepared.with_model()


def hazard_design(
    data: pd.DataFrame,
    terms: Formula,
    follow_up: FollowUp,
    screen: Screen,
    *,
    outcome_names: tuple[str | None, ...],
    curve_covariates: pd.DataFrame | None = None,
) -> Design:
    """Code a hazard's covariates, having checked them and the follow-up.

    ``curve_covariates`` are those of a joint model's curve, which were checked with the titres.
    """
    for name in terms.variables:
        if name in outcome_names and name in data.columns:
            raise InputError(
                "{@formula} uses {name!r}, which is the outcome. Remove it.", name=name
            )
    if not (follow_up.exit > follow_up.entry).any():
        raise InputError(
            "Nobody spends any time at risk: every {time!r} is 0, or equals its entry. Check "
            "{@time}, {@entry} and {@origin}.",
            time=follow_up.times["time"].column.name,
        )
    screen.check(follow_up)
    covariates = read_covariates(data, terms, _RESERVED)
    checked = [] if curve_covariates is None else list(curve_covariates.columns)
    screen.check(Covariates(covariates.drop(columns=checked, errors="ignore"), terms, slice(None)))
    for table in (curve_covariates, covariates):
        if table is not None:
            screen.check(Outcome(follow_up, table))
    return build_design(terms, covariates)
