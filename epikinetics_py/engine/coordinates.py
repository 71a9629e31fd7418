"""Coordinates in which a model's shared parameters are close to a standard Normal.

The sampler sees ``raw``. Then ``free = centre + whitening @ raw``, and a softplus takes the free
values of positive parameters above zero. ``stan/functions/coordinates.stan`` applies the same map.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, ndtr, ndtri

from epikinetics_py.arrays import Booleans, Floats

_UNITS = 2.0 ** np.arange(-3, 5)  # to choose from, as multiples of a parameter's mean
_LOG_PREFERENCE = 0.005  # in log density a draw
_BISECTION_STEPS = 50


@dataclass(frozen=True, eq=False)
class NormalPriors:
    """Independent Normal priors, truncated at zero where ``positive``.

    A half-Normal may have a ``floor``, which multiplies its density by exp(-(floor / x)^2 / 2).
    Its 1 / x^2 is then inverse Gaussian. A floor of 0 is none.
    """

    mean: Floats
    sd: Floats
    positive: Booleans
    floor: Floats | float = 0.0

    @property
    def floors(self) -> Floats:
        """Each parameter's ``floor``."""
        return np.zeros(len(self.mean)) + self.floor

    def quantile(self, probability: Floats) -> Floats:
        kept = np.where(self.positive, ndtr(self.mean / self.sd), 1)
        quantile: Floats = self.mean - self.sd * ndtri((1 - probability) * kept)
        if (floored := self.floors > 0).any():
            sd, tail = self.sd[floored], np.broadcast_to(probability, quantile.shape)[..., floored]
            quantile[..., floored] = sd * _compute_floored_quantile(tail, self.floors[floored] / sd)
        return quantile

    def compute_log_terms(self, value: Floats) -> Floats:
        """Each parameter's log density, less a constant."""
        return -0.5 * (((value - self.mean) / self.sd) ** 2 + self.compute_floor_ratio(value) ** 2)

    def compute_floor_ratio(self, value: Floats) -> Floats:
        """``floor / value``, which is 0 for a parameter with no floor."""
        return self.floors / np.where(self.floors > 0, value, 1)

    def log_density(self, value: Floats) -> Floats:
        """The joint log density, less a constant."""
        density: Floats = self.compute_log_terms(value).sum(axis=-1)
        return density

    def stan_data(self) -> dict[str, Any]:
        return {
            "G": len(self.mean),
            "prior_mean": self.mean,
            "prior_sd": self.sd,
            "prior_floor": self.floors,
            "positive": self.positive.astype(int),
        }


def _compute_floored_quantile(probability: Floats, floor: Floats) -> Floats:
    """Invert the distribution function of a standard half-Normal with a ``floor``, by bisection."""
    lower, upper = np.zeros_like(probability), np.full_like(probability, 10) + np.sqrt(floor)
    for _ in range(_BISECTION_STEPS):
        x = (lower + upper) / 2
        is_below = ndtr(x - floor / x) - np.exp(2 * floor + log_ndtr(-x - floor / x)) < probability
        lower, upper = np.where(is_below, x, lower), np.where(is_below, upper, x)
    return (lower + upper) / 2


@dataclass(frozen=True, eq=False)
class Softplus:
    """The map from free values to parameters. It is an exponential well below ``unit``."""

    positive: Booleans
    unit: Floats

    @classmethod
    def suited_to(cls, priors: NormalPriors, draws: Floats) -> Self:
        """The map under which these draws (draw, parameter) look most like a Normal.

        A log gives a long tail to a parameter that comes near zero, so that gets a map that is
        mostly linear. Where it makes no odds, the log wins: it straightens the ridges along which
        products stay constant.
        """
        units = np.where(priors.positive, _UNITS[:, None] * draws.mean(axis=0), priors.sd)
        misfit = -_LOG_PREFERENCE * np.log(_UNITS[:, None] * np.ones(draws.shape[1]))
        for row, unit in enumerate(units):
            free = cls(priors.positive, unit).free(draws)
            misfit[row] += np.log(unit * free.std(axis=0) + 1e-300) + log_expit(free).mean(axis=0)
        return cls(priors.positive, units[misfit.argmin(axis=0), np.arange(draws.shape[1])])

    def value(self, free: Floats) -> Floats:
        return self.unit * np.where(self.positive, np.logaddexp(0, free), free)

    def free(self, value: Floats) -> Floats:
        free: Floats = value / self.unit
        bent = free[..., self.positive]
        free[..., self.positive] = bent + np.log(-np.expm1(-bent))
        return free

    def log_jacobian(self, free: Floats) -> Floats:
        jacobian: Floats = log_expit(free[..., self.positive]).sum(-1) + np.log(self.unit).sum()
        return jacobian

    def newton_step(
        self, priors: NormalPriors, free: Floats, score: Floats, information: Floats
    ) -> tuple[Floats, Floats]:
        """The step towards the mode of the free values, and their covariance about it.

        ``score`` and ``information`` are the likelihood's, with respect to the parameters.
        """
        bend = np.where(self.positive, expit(free), 1)
        slope = self.unit * bend
        value = self.value(free)
        # A floor's term has the slope ratio^2 and the curvature 2 ratio^2 in the log of the value.
        ratio = priors.compute_floor_ratio(value)
        log_slope = slope / np.where(ratio > 0, value, 1)
        gradient = slope * (score - (value - priors.mean) / priors.sd**2) + 1 - bend
        gradient += ratio**2 * log_slope
        values, vectors = np.linalg.eigh(information * np.outer(slope, slope))
        precision = (vectors * np.maximum(values, 0)) @ vectors.T
        # The softplus has a curvature of its own, which at the mode is 1 - bend.
        curvature = (slope / priors.sd) ** 2 + 2 * (ratio * log_slope) ** 2 + 1 - bend
        covariance = np.linalg.inv(precision + np.diag(curvature))
        return covariance @ gradient, covariance


@dataclass(frozen=True, eq=False)
class Whitening:
    """A Normal approximation to the posterior of the free values."""

    softplus: Softplus
    centre: Floats
    covariance: Floats

    @cached_property
    def factor(self) -> Floats:
        return np.linalg.cholesky(self.covariance)

    @property
    def log_volume(self) -> float:
        """The constant part of the log Jacobian, from ``raw`` to the parameters."""
        return float(np.log(self.factor.diagonal() * self.softplus.unit).sum())

    def value(self, raw: Floats) -> Floats:
        return self.softplus.value(self.centre + raw @ self.factor.T)

    def raw(self, value: Floats) -> Floats:
        return np.linalg.solve(self.factor, (self.softplus.free(value) - self.centre).T).T

    def corrected_by(self, draws: Floats) -> Self:
        """Move the covariance towards that of ``draws`` (chain, draw, parameter).

        It moves as far as the first and second halves of the chains agree that it should, which
        is the shrinkage with the least expected error.
        """
        size = len(self.centre)
        raw = self.raw(draws.reshape(-1, size)).reshape(draws.shape)
        first, second = (
            np.einsum("cdg,cdh->gh", half, half) / half[..., 0].size - np.eye(size)
            for half in np.array_split(raw - raw.mean(axis=(0, 1)), 2, axis=1)
        )
        pooled = (first + second) / 2
        trust = np.clip((first * second).sum() / (pooled**2).sum(), 0, 0.9)
        correction = self.factor @ (trust * pooled) @ self.factor.T
        return type(self)(self.softplus, self.centre, self.covariance + correction)

    def eased_by(self, gradients: Floats) -> Self:
        """Narrow the directions in which the density is steep for its width.

        ``gradients`` (draw, parameter) are with respect to ``raw``, and would have unit variance
        under a Normal. One steep direction would otherwise set the step size for all. Each gets
        the geometric mean of its two scales, leaving what sampling noise alone would show.
        """
        count, size = gradients.shape
        steepness, directions = np.linalg.eigh(gradients.T @ gradients / count)
        shrinkage = np.maximum(steepness / (1 + np.sqrt(size / count)) ** 2, 1) ** -0.5
        axes = self.factor @ directions
        return type(self)(self.softplus, self.centre, (axes * shrinkage) @ axes.T)

    def stan_data(self) -> dict[str, Any]:
        return {"unit": self.softplus.unit, "centre": self.centre, "whitening": self.factor}
