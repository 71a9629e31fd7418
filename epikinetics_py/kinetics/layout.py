"""Prepared data as the arrays that the sampler and its approximation work on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.coordinates import NormalPriors
from epikinetics_py.kinetics import correlation
from epikinetics_py.kinetics.curve import Curve
from epikinetics_py.kinetics.noise import Noise
from epikinetics_py.kinetics.prepared import PreparedData


class Parts(NamedTuple):
    """The parameters that all participants share. A last axis of 1 serves every biomarker."""

    population: Any  # (P, K)
    participant_sd: Any  # (Q, K)
    beta: Any  # (B, C, 1 or K), on the standardised design
    observation_sd: Any  # (1 or K,)
    correlation: Any  # (pair,), as free parameters, and empty unless it is fitted


@dataclass(frozen=True, eq=False)
class Layout:
    """The model's arrays, with indices from 0.

    N participants and K biomarkers make N * K series. The curve has P parameters, of which Q have
    participant effects and B have effects of the C design columns. The shared parameters lie end
    to end in one vector: see :meth:`split`.

    The biomarkers fall into ``blocks`` that share a participant's effects: one block where they
    are perfectly correlated, and otherwise one each. So a participant has E = Q * blocks effects
    ``z``, with the block changing fastest.
    """

    curve: Curve
    noise: Noise
    shapes: Parts
    blocks: int
    design: Floats
    varying: Integers  # the positions of the Q parameters with participant effects
    shifted: Integers  # the positions of the B parameters with covariate effects
    priors: NormalPriors
    series: Integers  # K * participant + biomarker; this and the rest have an entry a row
    time: Floats  # with 0 for a sample from before the exposure
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, prepared: PreparedData) -> Self:
        curve, rows, k = prepared.curve, prepared.observations, len(prepared.biomarkers)
        parts = _priors(prepared)
        mean, sd, positive, floor = np.concatenate([part.reshape(-1, 4) for part in parts]).T
        series = k * (rows["participant_index"].astype(int) - 1) + rows["biomarker_index"] - 1
        return cls(
            curve=curve,
            noise=prepared.noise,
            shapes=Parts(*(part.shape[:-1] for part in parts)),
            blocks=k if prepared.biomarker_correlation == "fitted" else 1,
            design=prepared.design.matrix,
            varying=np.flatnonzero(np.isin(curve.parameters, prepared.participant_parameters)),
            shifted=np.flatnonzero(np.isin(curve.parameters, prepared.covariate_parameters)),
            priors=NormalPriors(mean.copy(), sd.copy(), positive > 0, floor.copy()),
            series=series.to_numpy(),
            time=np.maximum(rows["time_since_exposure"].to_numpy(float), 0),
            lower=rows["interval_lower"].to_numpy(),
            upper=rows["interval_upper"].to_numpy(),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """N, K and P."""
        return len(self.design), self.shapes.population[1], len(self.curve.parameters)

    @property
    def effects_shape(self) -> tuple[int, int]:
        """N and E."""
        return len(self.design), len(self.varying) * self.blocks

    @cached_property
    def places(self) -> Parts:
        """Where each parameter lies in the vector."""
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        runs = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        return Parts(*(run.reshape(shape) for run, shape in zip(runs, self.shapes, strict=True)))

    @cached_property
    def noise_group(self) -> Integers:
        """Which of the noise SDs each row has."""
        group: Integers = self.series % self.shapes.observation_sd[0]
        return group

    def split(self, shared: Floats) -> Parts:
        """Take the vector apart, keeping leading dimensions. Further entries are ignored."""
        return Parts(*(shared[..., place] for place in self.places))

    def additive(self, shared: Floats) -> Floats:
        """Shared parameters on the scale where effects add: the log of the positive ones."""
        own = shared[..., : len(self.priors.mean)]
        return np.log(own, out=own.copy(), where=self.priors.positive)

    def by_biomarker(self, z: Floats) -> Floats:
        """Effects (..., E) as (..., Q, blocks), which broadcasts over the biomarkers."""
        return z.reshape(*z.shape[:-1], len(self.varying), self.blocks)

    def by_effect(self, values: Floats) -> Floats:
        """Values (..., Q, K) as (..., E, K / blocks): for each effect, those of its biomarkers."""
        *lead, q, k = values.shape
        return values.reshape(*lead, q * self.blocks, k // self.blocks)

    def predictors(self, shared: Floats, z: Floats | None = None) -> Floats:
        """Each series' curve parameters (..., N, K, P) on that scale, given ``z`` (..., N, E)."""
        parts = self.split(shared)
        predictors = np.empty(self.shape if z is None else (*z.shape[:-2], *self.shape))
        predictors[:] = self.additive(shared)[self.places.population].T
        predictors[..., self.shifted] += (self.design @ parts.beta).transpose(1, 2, 0)
        if z is not None:
            predictors[..., self.varying] += (self.by_biomarker(z) * parts.participant_sd).mT
        return predictors

    def parameters(self, predictors: Floats, series: Integers | None = None) -> dict[str, Floats]:
        """The curve parameters of these series, or by default of each row's."""
        columns = predictors.reshape(-1, self.shape[2]).T
        series = self.series if series is None else series
        return {
            name: (np.exp(column) if position else column)[series]
            for position, (name, column) in enumerate(
                zip(self.curve.parameters, columns, strict=True)
            )
        }

    def level(self, shared: Floats, z: Floats) -> Floats:
        """Each row's latent level, in log2 units."""
        return self.curve.level(self.parameters(self.predictors(shared, z)), self.time)

    def noise_sd(self, shared: Floats) -> Floats:
        """Each row's noise SD."""
        sd: Floats = shared[..., self.places.observation_sd[self.noise_group]]
        return sd

    def log_likelihood(self, shared: Floats, z: Floats) -> Floats:
        """Each row's log likelihood."""
        level = self.level(shared, z)
        return self.noise.log_likelihood(self.lower, self.upper, level, self.noise_sd(shared))

    def effects_factor(self, shared: Floats) -> Floats:
        """The Cholesky factor (E, E) of the prior covariance of a participant's effects."""
        factor = correlation.factor_from(shared[self.places.correlation], self.blocks)
        return np.kron(np.eye(len(self.varying)), factor).astype(float)

    def effects_log_density(self, shared: Floats, z: Floats) -> Floats:
        """The prior log density of each participant's effects (..., E)."""
        factor = self.effects_factor(shared)
        squares = ((z @ np.linalg.inv(factor).T) ** 2).sum(axis=-1)
        density: Floats = -0.5 * squares - np.log(np.sqrt(2 * np.pi) * factor.diagonal()).sum()
        return density

    def draw_effects(self, shared: Floats, rng: np.random.Generator) -> Floats:
        """New effects (N, E) from the hierarchy."""
        return rng.standard_normal(self.effects_shape) @ self.effects_factor(shared).T


def _priors(prepared: PreparedData) -> Parts:
    """Each parameter's prior mean, SD, whether it is positive, and floor, along a last axis."""
    curve, k, c = prepared.curve, len(prepared.biomarkers), len(prepared.design.names)
    each = [prepared.priors.for_biomarker(label) for label in prepared.biomarkers]
    for_betas = each if prepared.covariates_by_biomarker else each[:1]
    for_noise = each if prepared.noise_by_biomarker else each[:1]
    population = [
        (*priors.population[name], name != curve.parameters[0], 0)
        for name in curve.parameters
        for priors in each
    ]
    sds = [
        (0, p.participant_sd[name], 1, 0) for name in prepared.participant_parameters for p in each
    ]
    betas = [
        (0, priors.covariate_sd[name], 0, 0)
        for name in prepared.covariate_parameters
        for priors in for_betas * c
    ]
    pairs = correlation.prior_sd(k if prepared.biomarker_correlation == "fitted" else 1)
    return Parts(
        np.reshape(population, (-1, k, 4)),
        np.reshape(sds, (-1, k, 4)),
        np.reshape(betas, (len(prepared.covariate_parameters), c, len(for_betas), 4)),
        np.array([(0, p.observation_sd, 1, p.observation_sd_floor) for p in for_noise]),
        pairs[:, None] * [0, 1, 0, 0],
    )
