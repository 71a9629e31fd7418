"""Families of measurement noise, and the likelihood of intervals under them.

An interval's ends are equal for an exact reading, and infinite where it is open. They, the latent
level and the noise SD are in log2 units, and broadcast together. An error is in noise SDs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_ndtr, ndtri, stdtrit

from epikinetics_py.arrays import Booleans, Floats


@dataclass(frozen=True)
class Noise(ABC):
    """A symmetric distribution of errors, with variance 1."""

    name: ClassVar[str]
    # The information that a reading holds on the log of the SD, over twice that on the level.
    scale_information: ClassVar[float]

    @abstractmethod
    def log_density(self, error: Floats) -> Floats:
        """The log density of errors."""

    @abstractmethod
    def log_cdf(self, error: Floats) -> Floats:
        """The log distribution function, which is precise far into the lower tail."""

    @abstractmethod
    def quantile(self, probability: Floats) -> Floats:
        """The inverse of `cdf`."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
        """Draw errors."""

    @abstractmethod
    def _pull(self, error: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of minus the log density."""

    @abstractmethod
    def _least_weight(self, pull: Floats) -> Floats:
        """A curvature with which Newton's method does not overshoot, given the slope."""

    def cdf(self, error: Floats) -> Floats:
        """The distribution function."""
        return np.exp(self.log_cdf(error))

    def log_likelihood(self, lower: Floats, upper: Floats, level: Floats, sd: Floats) -> Floats:
        """The log density of each exact reading, and the log probability of each interval."""
        start, end, censored = _standardised(lower, upper, level, sd)
        result: Floats = self.log_density(start) - np.log(sd)
        result[censored] = self._log_mass(start[censored], end[censored])
        return result

    def slopes(
        self, lower: Floats, upper: Floats, level: Floats, sd: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each row's slope and curvature in the level, in SDs, and slope in the log of the SD."""
        start, end, censored = _standardised(lower, upper, level, sd)
        ends = np.stack([start[censored], end[censored]])
        density = np.exp(self.log_density(ends) - self._log_mass(ends[0], ends[1]))
        start[censored], ends = 0, np.where(np.isfinite(ends), ends, 0)
        pull, weight = self._pull(start)
        stretch = start * pull - 1
        pull[censored] = density[0] - density[1]
        stretch[censored] = np.subtract(*(ends * density))
        steepness = np.subtract(*(self._pull(ends)[0] * density))
        weight[censored] = np.minimum(pull[censored] ** 2 - steepness, weight[censored])
        return pull, np.maximum(weight, self._least_weight(pull)), stretch

    def _log_mass(self, start: Floats, end: Floats) -> Floats:
        # Mirrored into the lower tail.
        near, far = self.log_cdf(np.minimum(end, -start)), self.log_cdf(np.minimum(start, -end))
        mass: Floats = near + np.log(-np.expm1(far - near))
        return mass


class _Normal(Noise):
    name = "normal"
    scale_information = 1.0

    def log_density(self, error: Floats) -> Floats:
        return -0.5 * error**2 - float(0.5 * np.log(2 * np.pi))

    def log_cdf(self, error: Floats) -> Floats:
        return log_ndtr(error)

    def quantile(self, probability: Floats) -> Floats:
        return ndtri(probability)

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
        return rng.standard_normal(shape)

    def _pull(self, error: Floats) -> tuple[Floats, Floats]:
        return error.copy(), np.ones_like(error)

    def _least_weight(self, pull: Floats) -> Floats:
        return np.zeros(())


class _StudentT(Noise):
    """Four degrees of freedom, for which the distribution function is algebraic."""

    name = "student_t"
    scale_information = 0.36

    def log_density(self, error: Floats) -> Floats:
        return np.asarray(np.log(0.375 * np.sqrt(2)) - 2.5 * np.log1p(0.5 * error**2))

    def log_cdf(self, error: Floats) -> Floats:
        root = np.sqrt(2 + np.square(error))
        gap = 2 / (root * (root + np.abs(error)))  # 1 - |error| / root, without the cancellation
        tail = gap**2 * (3 - gap) / 4
        with np.errstate(divide="ignore"):
            return np.asarray(np.where(error < 0, np.log(tail), np.log1p(-tail)))

    def quantile(self, probability: Floats) -> Floats:
        return np.asarray(stdtrit(4, probability) / np.sqrt(2))

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
        return np.asarray(rng.standard_t(4, shape) / np.sqrt(2))

    def _pull(self, error: Floats) -> tuple[Floats, Floats]:
        spread = 2 + error**2
        return 5 * error / spread, 5 * (4 - spread) / spread**2

    def _least_weight(self, pull: Floats) -> Floats:
        return pull**2 / 5  # Far out, this is the weight of iteratively reweighted least squares.


NOISES: dict[str, Noise] = {noise.name: noise for noise in (_Normal(), _StudentT())}


def _standardised(
    lower: Floats, upper: Floats, level: Floats, sd: Floats
) -> tuple[Floats, Floats, Booleans]:
    start, end = (lower - level) / sd, (upper - level) / sd
    return start, end, np.broadcast_to(lower != upper, start.shape)
