"""Join prepared titres to a table of infections."""

from dataclasses import replace
from functools import partial

import pandas as pd

from epikinetics_py.checks import check_choice
from epikinetics_py.choices import AUTO
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import check_table, label_text
from epikinetics_py.inputs.formula import parse_formula
from epikinetics_py.inputs.headers import with_names
from epikinetics_py.inputs.rows import listing
from epikinetics_py.inputs.screening.checks import Confirm, Screen
from epikinetics_py.kinetics.automatic_options import redecide_options
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.tables import refuse_clashes
from epikinetics_py.protection.clock import Clock
from epikinetics_py.protection.description import KEPT_OUT_NOTE
from epikinetics_py.protection.joining import (
    exposures_of,
    find_samples_before_infection,
    in_participant_order,
    join_samples,
    since_exposure,
    with_shared_covariates,
)
from epikinetics_py.protection.measured import typical_level
from epikinetics_py.protection.prepared import ProtectionData, kinetics_fields, on_clock
from epikinetics_py.survival.codes import Codes
from epikinetics_py.survival.events import Origin, read_events
from epikinetics_py.survival.prepare import hazard_design
from epikinetics_py.survival.prepared import SurvivalData

# The columns that stand beside the hazard's covariates in results, besides a survival model's.
_RESERVED = ("participant", "biomarker", "end", "reference_titre", "baseline_assumed")


def prepare_protection_data(
    prepared: PreparedData,
    events: pd.DataFrame,
    *,
    biomarker: str | None = None,
    time: str = "time",
    event: str | None = "event",
    formula: str = "~ 1",
    time_upper: str | None = None,
    entry: str | None = None,
    origin: Origin = None,
    event_value: Codes = None,
    censored_value: Codes = None,
    date_format: str | None = None,
    time_unit: str | None = None,
    clock: str | None = None,
    confirm: Confirm = None,
) -> ProtectionData:
    """Join titres to infection times, for a model of how the first protect against the second.

    Samples taken once an infection may have begun are kept out of the curve, and counted: those
    from the time of an exact infection on, and those after the start of a window that holds one.
    A sample or a visit with a date and no time of day counts as that whole day.
    Someone left with no sample stays in the hazard. Adaptive priors adapt again, to the rest.

    Parameters
    ----------
    prepared
        The result of `prepare_data`.
    events
        One row for each of its participants, in any order, under the same id column.
    biomarker
        The biomarker whose titre acts on the hazard. It may be left out if there is only one.
    time, time_upper, entry
        Columns, as in `prepare_survival_data`. They hold dates, or times since that person's
        exposure. Risk starts at ``entry``, which cannot be before the exposure, or else at the
        exposure.
    formula
        Covariates that act on the hazard directly, and not through the titre. They are columns
        of ``events``, or covariates of ``prepared``.
    origin
        When each person was exposed, for times that count from something else: a column of
        ``events``, or one date. It is not needed where ``prepared`` has the dates.
    event, event_value, censored_value, date_format, confirm
        As in `prepare_survival_data`.
    time_unit
        The unit of the numeric times in ``events``, as in `prepare_data`.
    clock
        What the baseline hazard runs on: ``"calendar"``, the default where exposures have dates,
        or else time since ``"exposure"``. Choose the calendar if exposures are study days.

    Examples
    --------
    >>> from epikinetics_py import prepare_data, simulate_cohort
    >>> cohort, events = simulate_cohort(infections=True, seed=1)
    >>> titres = prepare_data(cohort, lower_limit=20, upper_limit=1280)
    >>> prepare_protection_data(titres, events, biomarker="Variant").clock.name
    'calendar'
    """
    if not isinstance(prepared, PreparedData) or isinstance(prepared, ProtectionData):
        raise InputError(
            "{@prepared} must come from prepare_data, but is a {type_name}.",
            type_name=type(prepared).__name__,
        )
    biomarker, terms = _chosen(biomarker, prepared.biomarkers), parse_formula(formula)
    names = [prepared.specification["columns"]["id"], time, event, time_upper, entry, origin]
    events = with_names(check_table(events, "events"), [*names, *terms.mentioned])
    table = in_participant_order(prepared, events)
    exposures = exposures_of(prepared, table.index)
    screen = Screen.from_arguments(confirm, events.attrs)
    intervals, coding, follow_up = read_events(
        table,
        time=time,
        event=event,
        time_upper=time_upper,
        entry=entry,
        origin=origin,
        event_value=event_value,
        censored_value=censored_value,
        date_format=date_format,
        time_unit=time_unit,
        measure=partial(since_exposure, exposures=exposures),
    )
    refuse_clashes(terms.variables, _RESERVED)
    table = with_shared_covariates(prepared, table, terms)
    design = hazard_design(
        table,
        terms,
        follow_up,
        screen,
        outcome_names=(time, event, time_upper),
        curve_covariates=prepared.design.units.set_axis(table.index),
    )
    screen.check(join_samples(prepared, biomarker, follow_up, exposures, time_unit))
    exposures = follow_up.times.get("origin", exposures)
    exposed = None if exposures is None else pd.Series(exposures.values)
    hazard_clock = Clock.chosen(clock, exposed, len(table))

    kept = find_samples_before_infection(prepared, intervals, follow_up.times["time"], exposures)
    retained = prepared.with_rows(kept)
    if lost := sorted(set(prepared.biomarkers) - set(retained.observations["biomarker"].unique())):
        raise InputError(
            "Every sample of {lost} was taken once infection may have begun, which leaves none "
            "for its curve. Check that {time!r} holds dates or days since exposure, or remove "
            "that biomarker's rows.",
            lost=listing(lost),
            time=time,
        )
    if not kept.all():
        account = replace(retained._account, notes=[*retained._account.notes, KEPT_OUT_NOTE])
        retained = redecide_options(replace(retained, _account=account))
    survival = SurvivalData(on_clock(intervals, hazard_clock), design, coding, in_days=True)
    return ProtectionData(
        **kinetics_fields(retained),
        biomarker=biomarker,
        centre=typical_level(retained, biomarker, intervals),
        crude_rate=survival.crude_rate,
        events=intervals,
        hazard_design=design,
        coding=coding,
        clock=hazard_clock,
        breaks=(),
        _kept_out=prepared.with_rows(~kept)._rows,
    ).with_model(breaks=AUTO)


def _chosen(biomarker: object, known: tuple[str, ...]) -> str:
    if biomarker is not None:
        return check_choice(label_text(biomarker), "biomarker", known)
    if len(known) > 1:
        raise InputError(
            "Say which titre acts on the hazard with {@biomarker}: one of {known}.",
            known=listing(known, 20),
        )
    return known[0]
