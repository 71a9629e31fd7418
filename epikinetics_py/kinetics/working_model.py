"""A linear mixed model of one biomarker, which supplies the evidence for the automatic choices.

The mean is the population curve, with covariates. Participants' effects act through its slopes, and
expectation propagation replaces each censored row with a Normal pseudo-observation. Nothing here is
random, and no result of a fit comes from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.kinetics.curve import Curve
from epikinetics_py.kinetics.intervals import placed_level
from epikinetics_py.kinetics.noise import NOISES
from epikinetics_py.kinetics.priors import Priors

_DIFFERENCE_STEP = 1e-5
_MAX_STEPS = 30
_VARIANCE_ROUNDS = 8
_VARIANCE_UPDATES = 3  # in each round
_DEVIANCE_TOLERANCE = 0.02
_MAX_LOG_EFFECT = 30.0
_MIN_CURVATURE = 1e-6
_INITIAL_PEAK_SCORES = (-1.2, -0.4, 0.5, 1.6)  # Normal scores under the prior of `time_to_peak`
_PSEUDO_SD = 0.25  # One pseudo-observation of this size keeps each variance away from 0.


@dataclass(frozen=True, eq=False)
class BiomarkerRows:
    """One biomarker's rows, sorted by participant, and the parts of the model that they inform."""

    curve: Curve
    participant: Integers
    time: Floats  # negative before the exposure
    lower: Floats
    upper: Floats
    features: Floats  # (row, 1 + C): a 1, and then the design
    is_varying: Booleans  # (P,)
    is_affected: Booleans  # (P,), by covariates

    @cached_property
    def series_starts(self) -> Integers:
        """The index of each participant's first row."""
        return np.flatnonzero(np.diff(self.participant, prepend=-1))

    @cached_property
    def series(self) -> Integers:
        """Each row's index into `series_starts`."""
        return np.unique(self.participant, return_inverse=True)[1]

    def sum_by_series(self, values: Floats) -> Floats:
        """Sum over each participant's rows, along the first axis."""
        return np.add.reduceat(values, self.series_starts)

    def compute_level(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return each row's population level, and its slopes (row, P) in the linear predictors.

        ``coefficients`` (P, 1 + C) hold the baseline, the logs of the rest, and covariate effects.
        """
        names = self.curve.parameters
        predictors = coefficients @ self.features.T
        steps = _DIFFERENCE_STEP * np.eye(len(names))[..., None]
        values = np.exp(np.clip(predictors[1:], -_MAX_LOG_EFFECT, _MAX_LOG_EFFECT))
        values = values[:, None] * np.exp(steps[1:])
        parameters = dict(zip(names, [np.zeros(values.shape[1:]), *values], strict=True))
        response = self.curve.level(parameters, self.time)
        slopes = (response - response[0]) / _DIFFERENCE_STEP
        slopes[0] = 1
        return predictors[0] + response[0], slopes.T


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """A Normal likelihood for the population curve: pseudo-observations and their covariance."""

    rows: BiomarkerRows
    response: Floats
    weight: Floats
    slopes: Floats  # (row, Q), in the parameters that vary between participants
    participant_sd: Floats  # (Q,)
    noise_sd: float

    @cached_property
    def loading(self) -> Floats:
        """How each standardised participant effect moves each row: (row, Q)."""
        return self.slopes * self.participant_sd

    @cached_property
    def effect_covariance(self) -> Floats:
        """The posterior covariance (series, Q, Q) of the standardised effects."""
        weighted = self.weight[:, None] * self.loading
        information = self.rows.sum_by_series(weighted[:, :, None] * self.loading[:, None])
        covariance: Floats = np.linalg.inv(information + np.eye(len(self.participant_sd)))
        return covariance

    @cached_property
    def gain(self) -> Floats:
        """How each row's weighted residual moves its participant's effects: (row, Q)."""
        return (self.effect_covariance[self.rows.series] @ self.loading[:, :, None])[:, :, 0]

    def estimate_effects(self, level: Floats) -> Floats:
        """Return the posterior means (series, Q) of the effects, given the population level."""
        return self.rows.sum_by_series(self.gain * (self.weight * (self.response - level))[:, None])

    def apply_precision(self, columns: Floats) -> Floats:
        """Multiply ``columns`` (row, any) by the inverse of the rows' marginal covariance."""
        weighted = self.weight[:, None] * columns
        effects = self.rows.sum_by_series(self.gain[:, :, None] * weighted[:, None])
        explained = (self.loading[:, None] @ effects[self.rows.series])[:, 0]
        return weighted - self.weight[:, None] * explained

    def compute_deviance(self, level: Floats) -> float:
        """Return the generalised sum of squares about a population level."""
        residual = self.response - level
        return float(residual @ self.apply_precision(residual[:, None])[:, 0])

    def predict_rows(self, level: Floats) -> tuple[Floats, Floats]:
        """Return the mean and SD of each row's measurement, given the participant's other rows."""
        mean = level + (self.loading * self.estimate_effects(level)[self.rows.series]).sum(axis=1)
        variance = np.maximum((self.loading * self.gain).sum(axis=1), 0)
        remainder = np.maximum(1 - self.weight * variance, _MIN_CURVATURE)
        mean -= (1 / remainder - 1) * (self.response - mean)
        return mean, np.sqrt(variance / remainder + self.noise_sd**2)

    def compute_residuals(self, level: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's leave-one-out residual in SDs, its information in those, and the SD."""
        mean, sd = self.predict_rows(level)
        residual, curvature, _ = NOISES["normal"].slopes(self.rows.lower, self.rows.upper, mean, sd)
        return residual, np.clip(curvature, _MIN_CURVATURE, 1), sd

    def update_variances(self, level: Floats, slopes: Floats) -> "WorkingModel":
        """Take one fixed-point step in the SDs and in the pseudo-observations."""
        residual, curvature, sd = self.compute_residuals(level)
        share = (self.noise_sd / sd) ** 2
        squares = self.noise_sd**2 * share @ residual**2
        noise_variance = (squares + _PSEUDO_SD**2) / (share @ curvature + 1)
        squares = self.participant_sd**2 * (self.estimate_effects(level) ** 2).sum(axis=0)
        counts = (1 - self.effect_covariance.diagonal(axis1=1, axis2=2)).sum(axis=0)
        is_exact = self.rows.lower == self.rows.upper
        response = self.predict_rows(level)[0] + sd * residual / curvature
        return replace(
            self,
            response=np.where(is_exact, self.rows.lower, response),
            weight=1 / (noise_variance + sd**2 * (1 / curvature - 1)),
            slopes=slopes[:, self.rows.is_varying],
            participant_sd=np.sqrt((squares + _PSEUDO_SD**2) / (counts + 1)),
            noise_sd=float(np.sqrt(noise_variance)),
        )


class CurveFit(NamedTuple):
    """The posterior mode of one or more biomarkers' curves, each along the first axis."""

    scores: Floats  # (K, P, 1 + C): each coefficient's Normal score under its prior
    score_variance: Floats  # the same shape
    levels: list[Floats]
    deviance: Floats  # (K,)
    objective: float


def convert_scores(scores: Floats, priors: Priors) -> tuple[Floats, Floats]:
    """Return the coefficients (P, 1 + C) that have these Normal scores, and their derivatives."""
    names = priors.curve.parameters
    mean, sd = np.array([priors.population[name] for name in names]).T
    derivatives = np.array([[priors.covariate_sd[name]] * scores.shape[1] for name in names])
    derivatives[0, 0] = sd[0]
    coefficients = scores * derivatives
    coefficients[0, 0] += mean[0]
    score, mean, sd = np.maximum(scores[1:, 0], -7), mean[1:], sd[1:]  # Beyond it, 0 is reached.
    log_mass = log_ndtr(mean / sd)
    standardised = -ndtri_exp(log_ndtr(-score) + log_mass)
    value = np.maximum(mean + sd * standardised, 1e-12 * sd)
    coefficients[1:, 0] = np.log(value)
    derivatives[1:, 0] = sd / value * np.exp(log_mass + (standardised**2 - score**2) / 2)
    return coefficients, derivatives


def compute_scores(coefficients: Floats, priors: Priors) -> Floats:
    """Invert `convert_scores`."""
    names = priors.curve.parameters
    mean, sd = np.array([priors.population[name] for name in names]).T
    scores: Floats = coefficients / np.array([[priors.covariate_sd[name]] for name in names])
    scores[0, 0] = (coefficients[0, 0] - mean[0]) / sd[0]
    log_tail = log_ndtr((mean[1:] - np.exp(coefficients[1:, 0])) / sd[1:])
    scores[1:, 0] = -ndtri_exp(np.minimum(log_tail - log_ndtr(mean[1:] / sd[1:]), -1e-9))
    return scores


def fit_curves(
    models: Sequence[WorkingModel],
    priors: Sequence[Priors],
    initial_scores: Floats,
    max_steps: int = _MAX_STEPS,
) -> CurveFit:
    """Find the mode of curves that share their covariate effects, by Levenberg-Marquardt steps."""
    rows, shape = models[0].rows, initial_scores.shape
    index = np.arange(initial_scores.size).reshape(shape)
    index[:, :, 1:] = index[0, :, 1:]
    index = np.unique(index, return_inverse=True)[1].reshape(shape)
    is_used = np.ones(shape[1:], dtype=bool)
    is_used[~rows.is_affected, 1:] = False
    totals = np.bincount(index.ravel(), (initial_scores * is_used).ravel())
    point: Floats = totals / np.bincount(index.ravel())
    # The curve has corners in its times. Damping those most lets the rest converge at a corner.
    damping_scale = np.ones(len(point))
    damping_scale[index[:, np.isin(rows.curve.parameters, rows.curve.varying)]] = 1e-3

    def evaluate(point: Floats) -> tuple[CurveFit, Floats, Floats]:
        gradient, information, levels, deviances = -point, np.eye(len(point)), [], []
        for model, prior, indices in zip(models, priors, index, strict=True):
            coefficients, derivatives = convert_scores(point[indices], prior)
            level, slopes = model.rows.compute_level(coefficients)
            columns = np.column_stack([slopes, model.response - level])
            # Features are constant within a participant, so they commute with the precision.
            products = model.apply_precision(columns)
            features = model.rows.features[:, None] * (derivatives * is_used)
            jacobian = (slopes[:, :, None] * features).reshape(len(level), -1)
            weighted = (products[:, :-1, None] * features).reshape(len(level), -1)
            gradient[indices.ravel()] += products[:, -1] @ jacobian
            information[np.ix_(indices.ravel(), indices.ravel())] += jacobian.T @ weighted
            levels.append(level)
            deviances.append(columns[:, -1] @ products[:, -1])
        objective = float(sum(deviances) + point @ point)
        fit = CurveFit(point[index], point[index], levels, np.array(deviances), objective)
        return fit, gradient, information

    fit, gradient, information = evaluate(point)
    damping = 1.0
    for _ in range(max_steps):
        diagonal = np.diag(damping * damping_scale * information.diagonal())
        step = np.linalg.solve(information + diagonal, gradient)
        if step @ gradient < _DEVIANCE_TOLERANCE:
            break
        trial = evaluate(point + step)
        if trial[0].objective < fit.objective:
            point, (fit, gradient, information), damping = point + step, trial, damping / 8
        else:
            damping = max(10 * damping, 0.01)
    return fit._replace(score_variance=np.linalg.inv(information).diagonal()[index])


def fit_working_model(rows: BiomarkerRows, priors: Priors) -> tuple[WorkingModel, CurveFit]:
    """Fit the curve and the variances in turn, under weak ``priors``."""
    response = placed_level(rows.lower, rows.upper)
    response = response + 0.5 * (np.isinf(rows.upper) * 1.0 - np.isinf(rows.lower))
    spread = max(float(response.std()) / 2, _PSEUDO_SD)
    slopes: Floats = np.zeros((len(response), len(rows.is_varying)))
    slopes[:, 0] = 1
    participant_sd = np.append(spread, np.full(len(rows.is_varying) - 1, _PSEUDO_SD))
    weight = np.full(len(response), spread**-2)
    model = WorkingModel(
        rows, response, weight, slopes[:, rows.is_varying], participant_sd[rows.is_varying], spread
    )
    starts = np.zeros((len(_INITIAL_PEAK_SCORES), 1, len(rows.is_varying), rows.features.shape[1]))
    starts[:, 0, 1, 0] = _INITIAL_PEAK_SCORES
    fits = [fit_curves([model], [priors], start, max_steps=8) for start in starts]
    for round_index in range(_VARIANCE_ROUNDS):
        fit = min(fits, key=lambda fit: fit.objective)
        level, slopes = rows.compute_level(convert_scores(fit.scores[0], priors)[0])
        for _ in range(_VARIANCE_UPDATES):
            model = model.update_variances(level, slopes)
        # The starts are compared once more, when the variances are roughly right.
        candidates = fits if round_index == 0 else [fit]
        fits = [fit_curves([model], [priors], fit.scores, max_steps=8) for fit in candidates]
    return model, fit_curves([model], [priors], fits[0].scores)
