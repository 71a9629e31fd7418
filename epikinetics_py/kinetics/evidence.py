"""Statistics that say whether the data contradict each assumption of R's model.

They come from a `WorkingModel` of each biomarker, fitted to a fixed subsample of a large table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.inputs.limit_warnings import rows_by_biomarker
from epikinetics_py.kinetics.intervals import placed_level
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.priors import Priors
from epikinetics_py.kinetics.working_model import (
    BiomarkerRows,
    CurveFit,
    WorkingModel,
    compute_scores,
    convert_scores,
    fit_curves,
    fit_working_model,
)

MAX_BIOMARKERS = 12
_MAX_ROWS = 4000  # over all biomarkers
_MIN_ROW_BUDGET = 500  # for one biomarker
_MIN_PARTICIPANTS = 30  # Long series are thinned, so that the budget holds this many.
_MAX_DESIGN_COLUMNS = 12
_WIDE_RATE_EFFECT_SD = 2.5  # On the natural-log scale. It admits a group with no response.
_MIN_VARIANCE_SCORE = 1.5  # Standard errors by which participants must differ, to be correlated.


class CurveShift(NamedTuple):
    """How far a constraint moves one biomarker's fitted curve."""

    biomarker: str
    deviance: float  # the square of the greatest shift of any estimate, in standard errors
    log2_shift: float  # at `time`, where the shift is greatest relative to the row's precision
    time: float
    prior_score: float  # the greatest absolute Normal score of a coefficient under its prior
    participant_count: int


class SpreadShift(NamedTuple):
    """How far a half-Normal prior moves the estimate of an SD."""

    score: float  # in standard errors
    biomarker: str
    parameter: str | None  # None for the noise
    sd: float
    prior_scale: float


class PairEstimate(NamedTuple):
    """A comparison of two biomarkers. ``score`` is its distance from R's value, in SEs."""

    score: float
    value: float
    biomarkers: tuple[str, str]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each examined biomarker's working model, its weak priors, and its curve under them."""

    biomarkers: list[str]
    models: list[WorkingModel]
    priors: list[Priors]
    separate_fit: CurveFit

    @classmethod
    def from_prepared(cls, prepared: PreparedData, adaptive: Priors) -> Self:
        """Examine every biomarker or, of many, those at evenly spaced ranks of their level."""
        labels = list(prepared.biomarkers)
        if len(labels) > MAX_BIOMARKERS:
            labels.sort(key=lambda label: adaptive.for_biomarker(label).population["baseline"])
            ranks = np.linspace(0, len(labels) - 1, MAX_BIOMARKERS).round().astype(int)
            labels = [labels[rank] for rank in ranks]
        wide = dict.fromkeys(prepared.curve.varying[1:], _WIDE_RATE_EFFECT_SD)
        priors = [adaptive.for_biomarker(label) for label in labels]
        priors = [replace(prior, covariate_sd={**prior.covariate_sd, **wide}) for prior in priors]
        results = map(fit_working_model, _sample_rows(prepared, labels), priors)
        models, fits = zip(*results, strict=True)
        return cls(labels, list(models), priors, _concatenate_fits(fits))

    @cached_property
    def shared_fit(self) -> CurveFit:
        """The curves under the weak priors, if the biomarkers share their covariate effects."""
        if len(self.models) == 1 or self.separate_fit.scores.shape[2] == 1:
            return self.separate_fit
        return fit_curves(self.models, self.priors, self.separate_fit.scores)

    def compare_covariate_effects(self) -> tuple[CurveShift, float, float]:
        """Return the greatest shift from sharing them, the total deviance, and its degrees."""
        shifts = self._compute_shifts(self.shared_fit, self.separate_fit)
        counts = (1 - self.separate_fit.score_variance[:, :, 1:]).sum(axis=(1, 2))
        degrees = float(counts.sum() - counts.mean())
        greatest = max(shifts, key=lambda shift: shift.deviance)
        return greatest, sum(shift.deviance for shift in shifts), max(degrees, 1)

    def compare_priors(self, priors: Priors, *, by_biomarker: bool) -> list[CurveShift]:
        """Return how far ``priors`` move each curve from its fit under the weak ones."""
        weak_fit = self.separate_fit if by_biomarker else self.shared_fit
        scores = np.array(
            [
                compute_scores(convert_scores(weak_scores, weak_priors)[0], priors)
                for weak_scores, weak_priors in zip(weak_fit.scores, self.priors, strict=True)
            ]
        )
        indices = np.arange(len(self.models))
        fits = []
        for group in indices[:, None] if by_biomarker else indices[None]:
            models = [self.models[index] for index in group]
            starts = (scores[group], np.zeros_like(scores[group]))
            candidates = [fit_curves(models, [priors] * len(group), start) for start in starts]
            fits.append(min(candidates, key=lambda fit: fit.objective))
        return self._compute_shifts(_concatenate_fits(fits), weak_fit)

    def compare_spreads(self, priors: Priors) -> SpreadShift:
        """Return the SD, of the noise or between participants, that ``priors`` move furthest."""
        shifts = []
        for index, (label, model) in enumerate(zip(self.biomarkers, self.models, strict=True)):
            names = np.array(model.rows.curve.parameters)[model.rows.is_varying]
            counts = (_compute_reliability(model).diagonal(axis1=1, axis2=2) ** 2).sum(axis=0)
            entries = [(None, model.noise_sd, priors.observation_sd, self._count_readings(index))]
            for name, sd, count in zip(names, model.participant_sd, counts, strict=True):
                # The working model's effects add, so a rate's is a coefficient of variation.
                log_sd = sd if name == "baseline" else np.sqrt(np.log1p(sd**2))
                entries.append((name, log_sd, priors.participant_sd[name], count))
            for name, sd, scale, count in entries:
                # In the log of the SD, the prior has this gradient, and twice this curvature.
                gradient = (sd / scale) ** 2
                score = gradient / (2 * count + 2 * gradient) * np.sqrt(2 * count)
                shifts.append(SpreadShift(float(score), label, name, float(sd), scale))
        return max(shifts, key=lambda shift: shift.score)

    def estimate_effect_sizes(self, *, by_biomarker: bool) -> Mapping[str, float]:
        """Return each parameter's greatest covariate effect, less its sampling variance."""
        fit, prior = self.separate_fit if by_biomarker else self.shared_fit, self.priors[0]
        excess = (fit.scores**2 - fit.score_variance)[:, :, 1:].max(axis=(0, 2), initial=0)
        return {
            name: prior.covariate_sd[name] * float(np.sqrt(value))
            for name, value in zip(prior.curve.parameters, excess, strict=True)
        }

    def compare_noise(self) -> list[PairEstimate]:
        """Return the ratio of the greater noise SD to the lesser, for each pair of biomarkers."""
        order = sorted(range(len(self.models)), key=lambda index: -self.models[index].noise_sd)
        variance = {index: 1 / (2 * self._count_readings(index)) for index in order}
        estimates = []
        for first, second in combinations(order, 2):
            ratio = self.models[first].noise_sd / self.models[second].noise_sd
            score = float(np.log(ratio) / np.sqrt(variance[first] + variance[second]))
            labels = self.biomarkers[first], self.biomarkers[second]
            estimates.append(PairEstimate(score, ratio, labels))
        return estimates

    def estimate_correlations(self) -> list[PairEstimate]:
        """Estimate the correlation of participants' effects by moments, for each pair that can be.

        With reliabilities A and B, the product of two biomarkers' estimated effects has the mean
        ``correlation * trace(A B)``. The standard error is from the participants' influences.
        """
        effects = list(map(WorkingModel.estimate_effects, self.models, self.separate_fit.levels))
        reliability = list(map(_compute_reliability, self.models))
        participants = [model.rows.participant[model.rows.series_starts] for model in self.models]

        def estimate_moment(*pair: tuple[int, Integers]) -> tuple[float, Floats]:
            (first, second), (a, b) = ([x[k][i] for k, i in pair] for x in (effects, reliability))
            products, weights = (first * second).sum(axis=1), (a * b).sum(axis=(1, 2))
            if pair[0][0] == pair[1][0]:
                products -= np.trace(a, axis1=1, axis2=2) - weights
            moment = products.sum() / weights.sum()
            return float(moment), (products - moment * weights) / weights.sum()

        estimates = []
        for first, second in combinations(range(len(self.models)), 2):
            _, *indices = np.intersect1d(
                participants[first], participants[second], return_indices=True
            )
            a, b = zip((first, second), indices, strict=True)
            if len(indices[0]) < 4:
                continue
            (ab, d_ab), (aa, d_aa), (bb, d_bb) = map(estimate_moment, (a, a, b), (b, a, b))
            if min(aa / np.linalg.norm(d_aa), bb / np.linalg.norm(d_bb)) > _MIN_VARIANCE_SCORE:
                value = ab / np.sqrt(aa * bb)
                influence = d_ab / np.sqrt(aa * bb) - value / 2 * (d_aa / aa + d_bb / bb)
                score = float((1 - value) / np.linalg.norm(influence))
                labels = self.biomarkers[first], self.biomarkers[second]
                estimates.append(PairEstimate(score, float(np.clip(value, -1, 1)), labels))
        return estimates

    def _count_readings(self, index: int) -> float:
        """Return the degrees of freedom of a biomarker's noise SD."""
        model = self.models[index]
        _, curvature, sd = model.compute_residuals(self.separate_fit.levels[index])
        return float((((model.noise_sd / sd) ** 2 * curvature) ** 2).sum()) + 1e-9

    def _compute_shifts(self, fit: CurveFit, reference: CurveFit) -> list[CurveShift]:
        shifts = []
        for index, model in enumerate(self.models):
            difference = fit.levels[index] - reference.levels[index]
            row = np.argmax(difference**2 * model.weight)
            shift = CurveShift(
                self.biomarkers[index],
                float(fit.deviance[index] - reference.deviance[index]),
                float(abs(difference[row])),
                float(model.rows.time[row]),
                float(np.abs(fit.scores[index]).max()),
                len(model.rows.series_starts),
            )
            shifts.append(shift)
        return shifts


def _compute_reliability(model: WorkingModel) -> Floats:
    """Return the covariance (series, Q, Q) of the estimated effects over repeated studies."""
    return np.eye(len(model.participant_sd)) - model.effect_covariance


def _concatenate_fits(fits: Sequence[CurveFit]) -> CurveFit:
    return CurveFit(
        np.concatenate([fit.scores for fit in fits]),
        np.concatenate([fit.score_variance for fit in fits]),
        [level for fit in fits for level in fit.levels],
        np.concatenate([fit.deviance for fit in fits]),
        sum(fit.objective for fit in fits),
    )


def _sample_rows(prepared: PreparedData, labels: Sequence[str]) -> list[BiomarkerRows]:
    """Return each biomarker's rows, or those of its first participants in one fixed shuffle."""
    # The public table would first join every covariate to every row.
    table, curve, design = prepared._rows, prepared.curve, prepared.design.matrix
    participant = table["participant_index"].to_numpy() - 1
    groups = rows_by_biomarker(table["biomarker_index"].to_numpy() - 1, prepared.biomarkers)
    budget = max(_MAX_ROWS // len(labels), _MIN_ROW_BUDGET)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(design))
    selected = []
    for label in labels:
        rows = groups[label]
        if len(rows) > budget:
            counts = np.bincount(participant[rows], minlength=len(design))[order]
            is_early = np.cumsum(counts > 0) <= _MIN_PARTICIPANTS
            is_selected = np.empty(len(design), dtype=bool)
            is_selected[order] = is_early | (np.cumsum(counts) <= budget)
            rows = rows[is_selected[participant[rows]]]
        if len(rows) > budget:
            rows = np.sort(rng.choice(rows, budget, replace=False))
        selected.append(rows)
    columns = _select_design_columns(prepared, selected)
    return [
        BiomarkerRows(
            curve,
            participant[rows],
            table["time_since_exposure"].to_numpy(float)[rows],
            table["interval_lower"].to_numpy()[rows],
            table["interval_upper"].to_numpy()[rows],
            np.column_stack([np.ones(len(rows)), design[participant[rows]][:, columns]]),
            np.isin(curve.parameters, prepared.participant_parameters),
            np.isin(curve.parameters, prepared.covariate_parameters),
        )
        for rows in selected
    ]


def _select_design_columns(prepared: PreparedData, selected: Sequence[Integers]) -> Integers:
    """Return every design column or, of many, those that are most correlated with the levels."""
    design = prepared.design.matrix
    strength = np.zeros(design.shape[1])
    for rows in selected if len(strength) > _MAX_DESIGN_COLUMNS else ():
        table = prepared._rows.iloc[rows]
        level = placed_level(table["interval_lower"].to_numpy(), table["interval_upper"].to_numpy())
        features = design[table["participant_index"].to_numpy() - 1]
        strength += ((level - level.mean()) @ features / (features.std(axis=0) + 1e-9)) ** 2
    return np.sort(np.argsort(-strength, kind="stable")[:_MAX_DESIGN_COLUMNS])
