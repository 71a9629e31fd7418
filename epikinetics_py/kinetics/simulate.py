"""Simulate a cohort from stated truth."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.checks import (
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_seed,
    check_sequence,
)
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.censoring import Scale, check_limits
from epikinetics_py.inputs.columns import MAX_ROWS, code
from epikinetics_py.inputs.dates import read_times
from epikinetics_py.inputs.dilution import last_step, read_dilution
from epikinetics_py.inputs.limits import read_limit
from epikinetics_py.inputs.rows import refuse_rows
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.kinetics.noise import NOISES
from epikinetics_py.kinetics.prepare import MAX_BIOMARKERS
from epikinetics_py.kinetics.simulated_people import (
    assign_groups,
    check_names,
    draw_parameters,
    each_biomarker,
)
from epikinetics_py.messages import Argument
from epikinetics_py.pandas_compat import make_text_array

ByBiomarker = float | Mapping[str, float]

_FIRST_STEP = 10.0  # Of a dilution series with no limits.
_MOST_DAYS = 36_500


def simulate_cohort(
    *,
    participants: int = 60,
    biomarkers: Sequence[str] = ("Ancestral", "Variant"),
    curve: str = "two_slopes",
    population: Mapping[str, ByBiomarker] | None = None,
    participant_sd: Mapping[str, ByBiomarker] | float | None = None,
    biomarker_correlation: float | Sequence[Sequence[float]] | Floats | pd.DataFrame = 1,
    noise: str = "normal",
    observation_sd: ByBiomarker = 0.4,
    groups: Sequence[str] | Mapping[str, float] | None = ("Naive", "Primed"),
    group_effects: Mapping[str, Mapping[str, ByBiomarker]] | None = None,
    visits: Sequence[int] = (0, 7, 14, 28, 56, 90, 150, 240),
    visit_jitter: float = 0.15,
    dropout: float = 0.03,
    first_exposure: str | date = "2024-01-08",
    exposure_window: int = 90,
    lower_limit: float | Mapping[str, float | None] | None = 20,
    upper_limit: float | Mapping[str, float | None] | None = 1280,
    dilution: float | Mapping[str, float | None] | None = None,
    truth: bool = False,
    seed: int | None = None,
) -> pd.DataFrame:
    """Simulate titres from the kinetics model, as a lab would report them.

    Every true value, and each limit, may be one number or a mapping by biomarker.

    Parameters
    ----------
    participants, biomarkers
        The number of people, and the names of what is measured at each visit.
    curve
        ``"two_slopes"``, ``"one_slope"`` or ``"power_law"``, as in `prepare_data`.
    population
        The curve's parameters in the first group, in log2 units and days. Those left out are
        ``time_to_peak`` 12, ``boost_rate`` 0.32, and a ``baseline`` that falls evenly from 6 for
        the first biomarker to 4.5 for the last. Two slopes have ``waning_duration`` 60,
        ``early_waning_rate`` 0.025 and ``late_waning_rate`` 0.004. One slope has ``waning_rate``
        0.01. The power law has ``waning_exponent`` 0.7 and ``waning_scale`` 25.
    participant_sd
        SDs between people, by parameter or one for all: in log2 units for the baseline, and on
        the natural-log scale otherwise. Those left out are ``baseline`` 0.8, ``boost_rate`` 0.15,
        ``late_waning_rate`` 0.3, 0.25 for the other waning rates and the exponent, and 0 for times.
    biomarker_correlation
        The correlation between biomarkers of a person's departures in each parameter: one number
        for every pair, or a matrix in the order of ``biomarkers``, or a DataFrame labelled by them.
    noise, observation_sd
        The family of measurement noise, ``"normal"`` or ``"student_t"``, and its SD in log2 units.
    groups
        Names of equal groups, a mapping from names to relative sizes, or None for no groups.
    group_effects
        For each group, its shifts by parameter, on the scales of ``participant_sd``. By default
        every group but the first has ``baseline`` 0.7, and -0.3 in ``early_waning_rate``,
        ``waning_rate`` or ``waning_exponent``. Pass ``{}`` for no effects.
    visits
        The planned visits, in whole days since exposure. Those before it are negative, and
        measure the baseline.
    visit_jitter
        The SD of the log of a visit's real day about its planned day. 0 keeps to the plan.
    dropout
        The chance of leaving for good before each visit after the first.
    first_exposure, exposure_window
        Exposures fall at random from this date to ``exposure_window`` days later.
    lower_limit, upper_limit
        A titre beyond a limit is reported at the limit. None means no limit.
    dilution
        The fold between steps of a dilution series that runs from ``lower_limit`` to
        ``upper_limit``. ``value`` is then text: the last step that the titre reaches, as in
        ``40``, or ``<20`` below the first step, or ``>1280`` a whole step above the last.
    truth
        Add ``latent_value`` (the curve, as a titre), ``uncensored_value`` (with noise), and the
        person's parameters for that biomarker, as ``true_baseline`` and so on.
    seed
        Makes the cohort repeatable.

    Returns
    -------
    DataFrame
        One row a measurement, with the columns ``pid, day, last_exp_day, titre_type, value,
        group, lower_limit, upper_limit``.

    Examples
    --------
    >>> cohort = simulate_cohort(participants=10, visits=[0, 14, 90], dropout=0, seed=1)
    >>> len(cohort)
    60
    """
    count = check_count(participants, "participants")
    shape = CURVES[check_choice(curve, "curve", CURVES)]
    family = NOISES[check_choice(noise, "noise", NOISES)]
    markers, planned = check_names(biomarkers, "biomarkers"), _planned_days(visits)
    if len(markers) > MAX_BIOMARKERS:
        raise InputError(
            "{@biomarkers} lists {marker_count:,}, and the limit is {max_biomarkers}.",
            marker_count=len(markers),
            max_biomarkers=MAX_BIOMARKERS,
        )
    if count * len(planned) * len(markers) > MAX_ROWS:
        raise InputError(
            "That cohort would pass the limit of {max_rows:,} rows. Make it smaller.",
            max_rows=MAX_ROWS,
        )
    truth = check_flag(truth, "truth")
    noise_sd = each_biomarker(observation_sd, "observation_sd", markers, at_least=0)
    # With a stream each, changing the visits or the noise leaves the same people in the cohort.
    people_rng, visit_rng, date_rng, noise_rng = np.random.default_rng(check_seed(seed)).spawn(4)

    group_names, group = assign_groups(groups, count)
    people = draw_parameters(
        shape,
        markers,
        group_names,
        group,
        people_rng,
        population=population,
        participant_sd=participant_sd,
        group_effects=group_effects,
        biomarker_correlation=biomarker_correlation,
    )
    days, attended = _attendance(planned, count, visit_jitter, dropout, visit_rng)
    exposed = _exposures(first_exposure, exposure_window, count, date_rng)

    person, visit, marker = np.nonzero(attended[:, :, None].repeat(len(markers), axis=2))
    own = {name: values[person, marker] for name, values in people.items()}
    since = days[person, visit]
    latent = shape.level(own, since.astype(float))
    uncensored = np.exp2(latent + noise_sd[marker] * family.draw(noise_rng, len(latent)))

    table = pd.DataFrame(
        {
            "pid": person + 1,
            "day": exposed[person] + since.astype("timedelta64[D]"),
            "last_exp_day": exposed[person],
            "titre_type": pd.Index(markers).take(marker),
        }
    )
    coded = code(table["titre_type"])
    lower = read_limit(lower_limit, "lower_limit", table, coded)
    upper = read_limit(upper_limit, "upper_limit", table, coded)
    check_limits(lower, upper, Scale("natural", 1))
    fold = read_dilution(dilution, table, coded)
    table["value"] = as_reported(uncensored, lower, upper, fold)
    if group_names:
        # A Categorical keeps the first group as the reference, whatever the alphabet says.
        table["group"] = pd.Categorical.from_codes(group[person], pd.Index(group_names))
    table["lower_limit"], table["upper_limit"] = lower, upper
    if truth:
        table["latent_value"], table["uncensored_value"] = np.exp2(latent), uncensored
        table = table.assign(**{f"true_{name}": values for name, values in own.items()})
    return table


def as_reported(titre: Floats, lower: pd.Series, upper: pd.Series, fold: Floats | None) -> Any:
    """Write titres as a lab does. Those with no ``fold`` are continuous between their limits."""
    if fold is None:
        return np.fmin(np.fmax(titre, lower), upper)
    low, high, stepped = lower.to_numpy(), upper.to_numpy(), ~np.isnan(fold)
    first = lower.fillna(upper).fillna(_FIRST_STEP).to_numpy()
    steps = np.log2(high / first) / np.log2(fold)
    refuse_rows(
        np.abs(steps - np.rint(steps)) > 1e-6,
        "{@upper_limit} is not a step of the dilution series that starts at {@lower_limit}",
        "Make it {@lower_limit} times a power of {@dilution}.",
        lower,
        upper,
    )
    step = last_step(np.log2(titre[stepped]), np.log2(first[stepped]), fold[stepped])
    reading = titre.copy()
    reading[stepped] = first[stepped] * fold[stepped] ** step
    marks = np.select([reading < low, reading > high * (1 + 1e-6)], ["<", ">"], "")
    numbers = code(pd.Series(np.fmin(np.fmax(reading, low), high)))
    digits = numbers.spread([f"{number:.12g}" for number in numbers.distinct], "")
    return make_text_array(np.char.add(marks, digits))


def _whole_days(value: Any, argument: str, *, at_least: int = 0) -> int:
    days = check_number(value, argument, at_least=at_least)
    if not days.is_integer() or days > _MOST_DAYS:
        raise InputError(
            "{argument} takes whole days, up to {most_days:,}, not {value!r}.",
            argument=Argument(argument),
            most_days=_MOST_DAYS,
            value=value,
        )
    return int(days)


def _planned_days(visits: Any) -> Integers:
    given = check_sequence(visits, "visits")
    days = [_whole_days(day, "visits", at_least=-_MOST_DAYS) for day in given]
    if not days:
        raise InputError("{@visits} is empty. List the days since exposure, as in [0, 14, 90].")
    return np.sort(days)


def _attendance(
    planned: Integers, count: int, jitter: float, dropout: float, rng: np.random.Generator
) -> tuple[Integers, Booleans]:
    """Return the day of each person's every visit, and whether they came."""
    for value, argument in ((jitter, "visit_jitter"), (dropout, "dropout")):
        if check_number(value, argument, at_least=0) > 1:
            raise InputError(
                "{argument} is a proportion, at most 1, not {value!r}.",
                argument=Argument(argument),
                value=value,
            )
    shape = (count, len(planned))
    days = np.rint(planned * np.exp(jitter * rng.standard_normal(shape))).astype(np.int64)
    stays = rng.random(shape) >= dropout
    stays[:, 0] = True
    return np.sort(days, axis=1), np.logical_and.accumulate(stays, axis=1)


def _exposures(first: Any, window: int, count: int, rng: np.random.Generator) -> Any:
    (start,) = read_times(pd.Series([first], name="first_exposure"))
    if start.kind != "dates" or start.missing.any():
        raise InputError(
            "{@first_exposure} must be a date, such as '2024-01-08', not {first!r}.", first=first
        )
    delays = rng.integers(_whole_days(window, "exposure_window"), size=count, endpoint=True)
    return start.values[0] + delays.astype("timedelta64[D]")
