"""When a curve rises above a titre, when it falls below it, and the time between."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_flag, check_probs, check_seed
from epikinetics_py.kinetics.answers.answer import (
    Answer,
    draws_table,
    interval,
    provenance,
    refuse_large,
)
from epikinetics_py.kinetics.answers.thresholds import (
    Threshold,
    Thresholds,
    mark_crossings,
    time_above,
)
from epikinetics_py.kinetics.coverage import Coverage
from epikinetics_py.kinetics.selection import (
    Labels,
    check_fit,
    check_type,
    choose_effects,
    choose_subjects,
    refuse_unused,
)
from epikinetics_py.kinetics.tables import long_table
from epikinetics_py.messages import Argument

if TYPE_CHECKING:
    from plotnine import ggplot

QUANTITIES = ("rises_above", "falls_below", "days_above")

_WHOSE = {
    "population": "the typical participant's",
    "individual": "each participant's",
    "new": "a new individual's",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ThresholdTimes(Answer):
    """The result of `time_to_threshold`.

    Examples
    --------
    >>> time_to_threshold(fit, 40).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "Time above a threshold"

    def plot(self, *, quantity: str = "days_above") -> "ggplot":
        """Plot one ``quantity`` with its interval, for each subject and biomarker.

        Examples
        --------
        >>> time_to_threshold(fit, 40).plot(quantity="days_above")  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.answers.plotting import plot_threshold_times

        quantity = check_choice(quantity, "quantity", QUANTITIES)
        return plot_threshold_times(self, self._summary[self._summary["quantity"] == quantity])

    def _headline(self) -> pd.DataFrame:
        detail = ["probability_starts_above", "probability_extrapolated", "last_observed_time"]
        return self._summary.drop(columns=detail)


def time_to_threshold(
    fit: object,
    threshold: Threshold,
    *,
    type: str = "population",
    newdata: pd.DataFrame | None = None,
    participants: Labels = None,
    biomarkers: Labels = None,
    summary: bool = True,
    ndraws: int | None = None,
    probs: tuple[float, float] = (0.025, 0.975),
    seed: int | None = None,
) -> ThresholdTimes:
    """Solve exactly for when the latent curve crosses a titre, in days since exposure.

    Every draw counts. One that starts above the threshold has ``rises_above`` 0. One that never
    gets above it has ``rises_above`` infinite, and ``falls_below`` and ``days_above`` 0.

    Parameters
    ----------
    fit
        A kinetics fit.
    threshold
        A titre, or a mapping from biomarkers to titres, which also chooses the biomarkers.
    type, newdata, participants, biomarkers, ndraws, probs
        As in ``fit.predict``: the typical participant of each profile (``"population"``), each
        fitted ``"individual"``, or a ``"new"`` one.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.
    seed
        Makes new individuals repeatable.

    Returns
    -------
    ThresholdTimes
        ``.data`` has ``quantity`` (``rises_above``, ``falls_below``, ``days_above``), ``median``,
        ``lower``, ``upper``, ``probability_never_above`` and ``probability_starts_above``.
        ``extrapolated`` marks a median crossing before the first sample or after
        ``last_observed_time``, and ``probability_extrapolated`` is the share of such draws.

    Examples
    --------
    >>> time_to_threshold(fit, 40).data.query("quantity == 'days_above'")  # doctest: +SKIP
    """
    fit, kind = check_fit(fit), check_type(type)
    summary, probs = check_flag(summary, "summary"), check_probs(probs)
    refuse_unused(
        "unless {setting}", Argument("type", "new"), seed=seed is not None and kind != "new"
    )
    thresholds = Thresholds.checked(threshold, fit.prepared)
    effects = choose_effects(fit, ndraws, thresholds.select(biomarkers))
    # The stream that predict uses, so that one seed gives the same people in both.
    rng = np.random.default_rng(check_seed(seed)).spawn(1)[0]
    subjects = choose_subjects(effects, kind, newdata, participants, rng)
    refuse_large(effects, summary=summary, held=False, subjects=len(subjects), quantities=3)

    levels, coverage = thresholds.levels(effects), Coverage.from_subjects(effects, subjects)
    parts, kept = [], []
    for run, parameters in subjects.chunks():
        rises, falls = fit.prepared.curve.crossings(parameters, levels)
        draws = np.stack([rises, falls, time_above(rises, falls)], axis=2)
        if not summary:
            kept.append(draws.copy())
        parts.append(_summarise(draws, coverage.select(run), probs))
    columns = {"threshold": thresholds.column(effects)}
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns["last_observed_time"] = np.maximum(coverage.last, 0)[..., None]
    shape, axes = columns["median"].shape, {"quantity": QUANTITIES}
    values = {name: np.broadcast_to(column, shape).copy() for name, column in columns.items()}
    return ThresholdTimes(
        statement=f"When {_WHOSE[kind]} latent titre is above {thresholds.text(effects)}",
        _summary=long_table(effects, subjects, axes, values),
        _draws=None if summary else draws_table(effects, subjects, axes, np.concatenate(kept)),
        **provenance(fit, effects, probs),
    )


def _summarise(draws: Floats, coverage: Coverage, probs: tuple[float, float]) -> dict[str, Any]:
    """Summarise (subject, biomarker, quantity, draw). The days above end where the curve falls."""
    rises, falls = draws[:, :, 0], draws[:, :, 1]
    never = np.isinf(rises)
    late = np.stack([marks.mean(axis=-1) for marks in mark_crossings(coverage, rises, falls)], -1)
    chances = {
        "probability_never_above": never.mean(axis=-1, keepdims=True),
        "probability_starts_above": (rises == 0).mean(axis=-1, keepdims=True),
    }
    summary = interval(draws, probs)
    medians = summary["median"]
    beyond = np.concatenate(mark_crossings(coverage, medians[..., :1], medians[..., 1:2]), axis=-1)
    return {
        **summary,
        **chances,
        "extrapolated": beyond[..., [0, 1, 1]],
        "probability_extrapolated": late[..., [0, 1, 1]],
    }
