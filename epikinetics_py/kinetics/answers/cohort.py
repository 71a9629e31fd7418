"""The cohort's titre on the calendar, as it was and under earlier or later exposure."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import (
    check_choice,
    check_flag,
    check_number,
    check_probs,
    check_seed,
)
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.inputs.rows import show
from epikinetics_py.kinetics.answers.answer import Answer, provenance, refuse_large
from epikinetics_py.kinetics.answers.calendar import (
    PEOPLE,
    Calendar,
    Cells,
    Dates,
    NobodyCountedError,
)
from epikinetics_py.kinetics.answers.follow_up import last_visits
from epikinetics_py.kinetics.coverage import Coverage
from epikinetics_py.kinetics.effects import Effects
from epikinetics_py.kinetics.selection import (
    MAX_TIMES,
    Labels,
    as_list,
    check_fit,
    choose_effects,
    refuse_unused,
)
from epikinetics_py.kinetics.tables import long_table, to_response_in_place
from epikinetics_py.messages import Argument, Message

if TYPE_CHECKING:
    from plotnine import ggplot

_BLOCK_VALUES = 100_000
_WHO = {
    "fixed": "those who really were exposed and in follow-up, at baseline if a shift puts their "
    "exposure later than the date",
    "common": "those exposed and in follow-up under every shift",
    "varying": "those exposed and in follow-up, who differ from shift to shift",
    "everyone": "everyone, at baseline before exposure and extrapolated after follow-up",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CohortTrajectory(Answer):
    """The result of `cohort_trajectory`.

    Examples
    --------
    >>> cohort_trajectory(fit).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "The cohort's titre"

    def plot(self) -> "ggplot":
        """Plot titres and people counted, against the date or (if there are more) the shift.

        Examples
        --------
        >>> cohort_trajectory(fit).plot()  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.answers.plotting import plot_cohort

        return plot_cohort(self, self._summary)


def cohort_trajectory(
    fit: object,
    *,
    dates: Dates = None,
    exposure_shift: float | Iterable[float] = 0,
    mean: str = "geometric",
    people: str = "fixed",
    minimum_followup: float = 50,
    bootstrap_participants: bool = False,
    biomarkers: Labels = None,
    summary: bool = True,
    ndraws: int | None = 500,
    probs: tuple[float, float] = (0.025, 0.975),
    seed: int | None = None,
) -> CohortTrajectory:
    """Average the participants' fitted latent titres on calendar dates.

    A shift moves each fitted curve along the calendar and changes nothing else, so it is
    arithmetic on timing and no estimate of a causal effect.

    Parameters
    ----------
    fit
        A kinetics fit, of data with exposure dates.
    dates
        One date or several, or numbers if the data's times are. By default, each day from the
        first sample (or the first exposure, if that is later) to the last sample.
    exposure_shift
        Days by which every exposure is moved: **positive is earlier**. One number or several.
    mean
        ``"geometric"``, or ``"arithmetic"``, which the few highest titres dominate.
    people
        Who counts on a date. ``"fixed"`` is those who really were exposed and in follow-up then,
        so that every shift moves the same people. ``"common"`` is those who would be under every
        shift, and ``"varying"`` those who would be under each in turn. ``"everyone"`` is all
        participants. Anyone who counts before their exposure is at their baseline.
    minimum_followup
        A person is in follow-up until their last sample, or for this many days if that is longer.
        In a joint fit, a sample that is kept out of the curve counts for this.
    bootstrap_participants
        Resample the participants in each draw, so that the interval is about a population that
        they were sampled from, and not about these people.
    biomarkers, probs
        As in ``fit.predict``.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.
    ndraws
        Use this many evenly spaced draws, or with None all of them.
    seed
        Makes the bootstrap repeatable.

    Returns
    -------
    CohortTrajectory
        ``.data`` has ``biomarker, calendar_date, exposure_shift``, the number of ``people``
        averaged, how many of them are outside their own samples' span (``people_extrapolated``),
        and ``mean, median, lower, upper``. Those are empty where nobody counts. ``extrapolated``
        marks a mean over people of whom most are outside that span.

    Examples
    --------
    >>> cohort_trajectory(fit).plot()  # doctest: +SKIP
    >>> cohort_trajectory(fit, dates="2021-05-07", exposure_shift=[-30, 0, 30])  # doctest: +SKIP
    """
    fit, mean = check_fit(fit), check_choice(mean, "mean", ("geometric", "arithmetic"))
    people = check_choice(people, "people", PEOPLE)
    summary, probs = check_flag(summary, "summary"), check_probs(probs)
    shortest = check_number(minimum_followup, "minimum_followup", at_least=0)
    resampled = check_flag(bootstrap_participants, "bootstrap_participants")
    refuse_unused(
        "without {setting}",
        Argument("bootstrap_participants", True),
        seed=seed is not None and not resampled,
    )
    refuse_unused(
        "to {setting}",
        Argument("people", "everyone"),
        minimum_followup=people == "everyone" and shortest != 50,
    )
    rng = np.random.default_rng(check_seed(seed)) if resampled else None
    given = as_list(exposure_shift, "exposure_shift", most=MAX_TIMES)
    shifts = np.unique([check_number(shift, "exposure_shift") for shift in given])
    calendar, effects = (
        Calendar.checked(fit.prepared, dates),
        choose_effects(fit, ndraws, biomarkers),
    )
    refuse_large(effects, summary=summary, dates=len(calendar.days), shifts=len(shifts))

    everyone = effects.participants(np.arange(len(calendar.exposures)))
    coverage = Coverage.from_subjects(effects, everyone)
    cells = Cells.of(calendar, shifts, np.maximum(last_visits(fit.prepared), shortest), people)
    counted, outside = cells.counts(calendar.exposures, coverage.first, coverage.last)
    if not counted.any():
        raise NobodyCountedError(
            _nobody(fit.prepared.participants["exposure_time"], people, len(shifts))
        )
    means = _means(effects, calendar.exposures, cells, rng, geometric=mean == "geometric")

    def table(values: dict[str, Floats], **draws: Integers) -> pd.DataFrame:
        values = {name: column[:, cells.position] for name, column in values.items()}
        shape = next(iter(values.values())).shape

        def expand(by_cell: Any) -> Any:
            own = by_cell[..., cells.position]
            return np.broadcast_to(own[..., None] if draws else own, shape).copy()

        counts = {"people": expand(counted), "people_extrapolated": expand(outside)}
        marks = {"extrapolated": expand(2 * outside > counted)}
        axes = {"calendar_date": calendar.dates, "exposure_shift": shifts, **draws}
        return long_table(effects, effects.population(), axes, counts | values | marks)

    draws = None if summary else table({"estimate": means}, draw=effects.draws + 1)
    alone = not shifts.any() and people != "everyone"
    who = "those exposed and in follow-up" if alone else _WHO[people]
    return CohortTrajectory(
        statement=f"The {mean} mean latent titre of {who}"
        + ("; participants are resampled" if resampled else ""),
        _summary=table(_summarise(means, probs)),
        _draws=draws,
        **provenance(fit, effects, probs),
    )


def _nobody(exposed: pd.Series, people: str, shifts: int) -> Message:
    span = f"Exposures run from {show(exposed.min())} to {show(exposed.max())}."
    if people == "common" and shifts > 1:
        return Message(
            "Nobody is exposed and in follow-up under every shift on any of these dates. {span} "
            "Use other dates or a narrower range of shifts, or {remedy}.",
            span=span,
            remedy=Argument("people", "fixed"),
        )
    return Message(
        "Nobody is exposed and in follow-up on any of these dates. {span} Use other dates.",
        span=span,
    )


def _weights(count: int, draws: int, rng: np.random.Generator | None) -> Integers:
    """Return each person's count in each draw's resample, or else 1: (person, draw)."""
    if rng is None:
        return np.ones((count, 1), dtype=np.uint8)
    weights = np.empty((draws, count), dtype=np.uint8)  # A count has mean 1, and never nears 255.
    for row in weights:
        row[:] = np.bincount(rng.integers(count, size=count), minlength=count)
    return weights.T


def _means(
    effects: Effects,
    exposures: Floats,
    cells: Cells,
    rng: np.random.Generator | None,
    *,
    geometric: bool,
) -> Floats:
    """Return the mean titre, or NaN where nobody counts: (biomarker, cell, draw)."""
    prepared, markers, draws = effects.prepared, len(effects.biomarkers), len(effects.draws)
    weights = _weights(len(exposures), draws, rng)
    total = np.zeros((markers, len(cells.clock), draws))
    weight = np.zeros((len(cells.clock), weights.shape[1]), dtype=np.int32)
    included = np.flatnonzero(cells.stops > cells.starts)
    step = max(1, _BLOCK_VALUES // (markers * draws))
    for run, parameters in effects.participants(included).chunks():
        for at, person in enumerate(included[run]):
            own = {name: values[at, :, None] for name, values in parameters.items()}
            for start in range(cells.starts[person], cells.stops[person], step):
                span = slice(start, min(start + step, cells.stops[person]))
                block = prepared.curve.level(own, cells.clock[span, None] - exposures[person])
                if not geometric:
                    to_response_in_place(block, prepared.reference_value)
                if rng is not None:
                    block *= weights[person].astype(float)
                total[:, span] += block
                weight[span] += weights[person]
    with np.errstate(invalid="ignore"):
        total /= weight
    return to_response_in_place(total, prepared.reference_value) if geometric else total


def _summarise(means: Floats, probs: tuple[float, float]) -> dict[str, Floats]:
    """Summarise each cell over the draws whose resample has someone in it."""
    usable = (~np.isnan(means[0])).sum(axis=-1)
    means.sort(axis=-1)  # NaN sorts last.
    summary = summarise_in_place(means, probs)
    for count in np.unique(usable[(usable > 0) & (usable < means.shape[-1])]):
        some = usable == count
        for name, values in summarise_in_place(means[:, some, :count], probs).items():
            summary[name][:, some] = values
    return summary
