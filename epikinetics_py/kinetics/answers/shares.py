"""The share of people whose titre is above a threshold, day by day."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_flag, check_probs
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.answers.answer import Answer, draws_table, provenance, refuse_large
from epikinetics_py.kinetics.answers.follow_up import beyond_data
from epikinetics_py.kinetics.answers.thresholds import Threshold, Thresholds
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.future_assays import FutureAssays
from epikinetics_py.kinetics.selection import (
    Labels,
    Times,
    check_fit,
    check_times,
    choose_effects,
    choose_profiles,
    covering_times,
    refuse_unused,
)
from epikinetics_py.kinetics.tables import long_table
from epikinetics_py.messages import Argument

if TYPE_CHECKING:
    from plotnine import ggplot

_PEOPLE = 4096  # For each draw.
_CHUNK_PEOPLE = 64  # Few enough to stay in the processor's cache.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShareAbove(Answer):
    """The result of `share_above`.

    Attributes
    ----------
    include_observation_noise
        Whether the shares are of measured titres, and not latent ones.

    Examples
    --------
    >>> share_above(fit, 40).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "Share of people above a threshold"
    include_observation_noise: bool

    def plot(self) -> "ggplot":
        """Plot the share over time with its band, in a panel for each profile.

        Examples
        --------
        >>> share_above(fit, 40).plot()  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.answers.plotting import plot_shares

        return plot_shares(self, self._summary)


def share_above(
    fit: object,
    threshold: Threshold,
    *,
    times: Times | None = None,
    by: str = "profile",
    newdata: pd.DataFrame | None = None,
    biomarkers: Labels = None,
    include_observation_noise: bool = False,
    summary: bool = True,
    ndraws: int | None = 500,
    probs: tuple[float, float] = (0.025, 0.975),
) -> ShareAbove:
    """Estimate the share of people above a titre, integrating over variation between them.

    Each draw gives one share, so the interval is the uncertainty in that share. Nothing is random.

    Parameters
    ----------
    fit
        A kinetics fit.
    threshold
        A titre, or a mapping from biomarkers to titres, which also chooses the biomarkers.
    times
        Days since exposure. By default they span the data, and reach at least day 150.
    by
        ``"profile"`` gives a share for each row of ``newdata`` or of `prediction_grid`.
        ``"cohort"`` gives one, for people with the same mix of covariates as the participants.
    newdata, biomarkers, probs
        As in ``fit.predict``.
    include_observation_noise
        Count measured titres, and not latent ones: those that the study's assay would report as
        ``threshold`` or more, after its dilution steps and limits.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.
    ndraws
        Use this many evenly spaced draws, or with None all of them.

    Returns
    -------
    ShareAbove
        ``.data`` has ``time``, ``threshold``, ``titre`` (``"latent"`` or ``"measured"``), the
        share's ``mean, median, lower, upper`` from 0 to 1, and ``extrapolated``.

    Examples
    --------
    >>> share_above(fit, 40, times=[28, 180], by="cohort").data  # doctest: +SKIP
    """
    fit, by = check_fit(fit), check_choice(by, "by", ("profile", "cohort"))
    times = covering_times(fit.prepared.observations) if times is None else times
    grid = check_times(times, fit.prepared)
    summary, probs = check_flag(summary, "summary"), check_probs(probs)
    noisy = check_flag(include_observation_noise, "include_observation_noise")
    thresholds, design = Thresholds.checked(threshold, fit.prepared), fit.prepared.design
    effects = choose_effects(fit, ndraws, thresholds.select(biomarkers))
    if by == "cohort":
        refuse_unused("to {setting}", Argument("by", "cohort"), newdata=newdata is not None)
        # Like people side by side take consecutive points, which are evenly spread.
        subjects, designs = effects.population(), [design.matrix[np.argsort(design.pattern)]]
    else:
        profiles = choose_profiles(fit.prepared, newdata)
        subjects, designs = effects.profiles(profiles), list(design.encode(profiles)[:, None])
    refuse_large(effects, summary=summary, profiles=len(subjects), times=len(grid))

    levels = thresholds.levels(effects)
    shares = np.empty((len(subjects), len(levels), len(grid), len(effects.draws)))
    if noisy:
        assays = FutureAssays.from_subjects(effects, subjects)
        cutoffs = _compute_cutoffs(assays, effects, levels)
    for at, crowd in enumerate(effects.crowds(designs, _PEOPLE, noisy=noisy)):
        own = np.broadcast_to(levels, (len(levels), len(crowd)))
        if noisy:
            own = cutoffs[assays.select_rows(at * len(levels) + np.arange(len(levels)), len(crowd))]
        _count_above(shares[at], effects, crowd, own.T[..., None], grid)
        shares[at] /= len(crowd)

    axes, shape = {"time": grid}, shares.shape[:-1]
    draws = None if summary else draws_table(effects, subjects, axes, shares)
    kind = "measured" if noisy else "latent"
    values: dict[str, Any] = {
        "threshold": np.broadcast_to(thresholds.column(effects), shape).copy(),
        "titre": np.full(shape, kind),
        **summarise_in_place(shares, probs),
        "extrapolated": beyond_data(effects, subjects, grid),
    }
    mix = ", averaged over the cohort's covariates" if by == "cohort" and design.names else ""
    above = thresholds.text(effects)
    comparison = "is reported as at least" if noisy and assays.has_steps else "is above"
    return ShareAbove(
        statement=f"The share of people whose {kind} titre {comparison} {above}{mix}",
        include_observation_noise=noisy,
        _summary=long_table(effects, subjects, axes, values),
        _draws=draws,
        **provenance(fit, effects, probs),
    )


def _compute_cutoffs(assays: FutureAssays, effects: Effects, levels: Floats) -> Floats:
    """Return each observation's cut-off, refusing a threshold that its biomarker cannot show."""
    prepared = effects.prepared
    by_biomarker = np.zeros(len(prepared.biomarkers))
    by_biomarker[effects.biomarkers] = levels[:, 0]
    cutoffs = assays.compute_cutoffs(by_biomarker[assays.biomarker])
    for index in effects.biomarkers:
        if np.isposinf(cutoffs[rows := assays.biomarker == index]).all():
            raise InputError(
                "{@threshold} is above {limit:,g}, the upper limit for {biomarker!r}, so no "
                "measurement can show that it is reached. Lower it, or pass {latent} for the "
                "share of latent titres.",
                limit=prepared.reference_value * 2 ** assays.upper[rows].max(),
                biomarker=prepared.biomarkers[index],
                latent=Argument("include_observation_noise", False),
            )
    return cutoffs


def _count_above(
    counts: Floats, effects: Effects, crowd: Subjects, levels: Floats, times: Floats
) -> None:
    """Fill (biomarker, time, draw) with the number of people who have risen and not yet fallen.

    ``levels`` are the people's own thresholds: (person, biomarker, 1).
    Counting crossings, and not evaluating curves, makes the cost almost free of the times.
    """
    markers, _, draws = counts.shape
    times = np.maximum(times, 0)  # The curve is flat before exposure.
    changes = np.zeros((markers, len(times) + 1, draws), dtype=np.int32)
    flat, one = changes.reshape(-1), np.int32(1)
    origin = np.arange(markers)[:, None] * changes[0].size + np.arange(draws)
    for chunk, parameters in crowd.chunks(_CHUNK_PEOPLE):
        rises, falls = effects.prepared.curve.crossings(parameters, levels[chunk])
        first = times.searchsorted(rises)
        after = np.maximum(times.searchsorted(falls), first)
        np.add.at(flat, (origin + first * draws).ravel(), one)
        np.subtract.at(flat, (origin + after * draws).ravel(), one)
    counts[:] = changes.cumsum(axis=1, out=changes)[:, :-1]
