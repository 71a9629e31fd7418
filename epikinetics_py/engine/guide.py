"""Finding coordinates for the sampler, first from the data alone and then from draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.engine.coordinates import NormalPriors, Softplus, Whitening
from epikinetics_py.engine.model import Approximation, Model
from epikinetics_py.engine.spacing import along_chain, stratified

_CLIMBING_STEPS = 25
_LONGEST_STEP = 0.5  # in prior SDs
_WILDEST_EFFECT = 5  # in SDs; a poor approximation can ask for effects that overflow
_WEIGHED_DRAWS = 6
_NEGLIGIBLE = 5  # A mode this far below another, in log mass, holds under 1% of the posterior.


@dataclass(frozen=True, eq=False)
class Guide:
    """Coordinates for all of a model's parameters. The effects' are made at ``anchor``."""

    whitening: Whitening
    approximation: Approximation
    anchor: Floats

    def stan_data(self) -> dict[str, Any]:
        return {**self.whitening.stan_data(), **self.approximation.stan_data(self.anchor)}

    def point(self, raw: Floats, u: Floats) -> tuple[Floats, Floats]:
        """The shared parameters and the effects at these coordinates."""
        shared = self.whitening.value(raw)
        mean, root = self.approximation.effects(shared, self.anchor)
        return shared, mean + np.einsum("npq,nq->np", root, u)

    def compute_log_jacobian(self, raw: Floats) -> float:
        """Return the log Jacobian of :meth:`point`, up to a constant. It is the same for any u."""
        whitening = self.whitening
        _, root = self.approximation.effects(whitening.value(raw), self.anchor)
        free = whitening.centre + whitening.factor @ raw
        return float(whitening.softplus.log_jacobian(free) + np.linalg.slogdet(root)[1].sum())

    def coordinates(self, shared: Floats, z: Floats) -> dict[str, Floats]:
        """The inverse of :meth:`point`, as a start for Stan."""
        mean, root = self.approximation.effects(shared, self.anchor)
        u = np.linalg.solve(root, (z - mean)[..., None])[..., 0]
        return {"raw": self.whitening.raw(shared), "u": u}


def dispersed_points(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """Shared parameters that spread evenly over the central 90% of each prior."""
    spread = stratified(count, len(model.priors.mean), rng)
    return model.priors.quantile(0.05 + 0.9 * spread / count)


def climb(model: Model, shared: Floats, rng: np.random.Generator) -> Guide:
    """Go from a starting point to a nearby mode, by Newton's method on an approximation.

    Each approximation is made at random draws from the last, not at its centre. That smooths any
    corners in the likelihood, and with them most shallow modes.
    """
    priors = model.priors
    softplus = Softplus(priors.positive, priors.sd)
    free = softplus.free(shared)
    points = (shared[None], np.zeros((1, *model.effects_shape)))
    for _ in range(_CLIMBING_STEPS):
        approximation = model.approximate(*points, settled=False)
        move, covariance = _newton_step(approximation, priors, softplus, free)
        free = free + move / max(1, np.abs(move).max() / _LONGEST_STEP)
        guide = Guide(Whitening(softplus, free, covariance), approximation, softplus.value(free))
        # Mirrored pairs of signs: they have the right mean and variance, and no far tails.
        signs = [
            (rng.choice([-1.0, 1.0], len(free)), rng.choice([-1.0, 1.0], model.effects_shape))
            for _ in range(2)
        ]
        drawn = [guide.point(side * raw / 2, side * u) for raw, u in signs for side in (1, -1)]
        values, z = (np.array(part) for part in zip(*drawn, strict=True))
        points = (values, np.clip(z, -_WILDEST_EFFECT, _WILDEST_EFFECT))
    return guide


def learn(model: Model, shared: Floats, z: Floats) -> Guide:
    """Fit coordinates to draws ``shared`` (chain, draw, G) and ``z`` (chain, draw, N, E)."""
    pooled = shared.reshape(-1, shared.shape[-1])
    approximation = model.approximate(pooled, z.reshape(len(pooled), *z.shape[2:]), settled=True)
    softplus = Softplus.suited_to(model.priors, pooled)
    centre = softplus.free(pooled).mean(axis=0)
    _, covariance = _newton_step(approximation, model.priors, softplus, centre)
    whitening = Whitening(softplus, centre, covariance).corrected_by(shared)
    return Guide(whitening, approximation, softplus.value(centre))


def in_minor_modes(model: Model, shared: Floats, z: Floats, rng: np.random.Generator) -> Booleans:
    """Say which chains sit in a mode that clearly holds next to none of the posterior.

    The log mass about a chain is its mean log density plus its entropy, for which a Normal
    approximation serves. Chains in modes of comparable mass all stay, so that R-hat shows them.
    """
    priors = model.priors
    softplus = Softplus.suited_to(priors, shared.reshape(-1, shared.shape[-1]))
    masses = np.empty((len(shared), _WEIGHED_DRAWS))
    chosen = along_chain(shared.shape[1], _WEIGHED_DRAWS)
    for chain, draws in enumerate(shared):
        approximation = model.approximate(draws, z[chain], settled=True)
        free = softplus.free(draws)
        _, covariance = _newton_step(approximation, priors, softplus, free.mean(axis=0))
        masses[chain] = [approximation.log_likelihood(draw, rng) for draw in draws[chosen]]
        masses[chain] += priors.log_density(draws[chosen]) + softplus.log_jacobian(free[chosen])
        masses[chain] += 0.5 * np.linalg.slogdet(covariance)[1]
    mass = masses.mean(axis=1)
    error = np.sqrt(2 * masses.var(axis=1, ddof=1).mean() / _WEIGHED_DRAWS)
    minor: Booleans = mass < mass.max() - _NEGLIGIBLE - 2.5 * error
    return minor


def _newton_step(
    approximation: Approximation, priors: NormalPriors, softplus: Softplus, free: Floats
) -> tuple[Floats, Floats]:
    """The step from ``free`` towards the approximation's mode, and the covariance about that."""
    return softplus.newton_step(priors, free, *approximation.marginal(softplus.value(free)))
