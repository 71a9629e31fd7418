"""A kinetics fit's log likelihood, a measurement or a person at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import gammaln

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.importance import log_mean_exp
from epikinetics_py.engine.model import each_draw
from epikinetics_py.engine.summaries import select_draws
from epikinetics_py.kinetics.layout import Layout

if TYPE_CHECKING:
    from epikinetics_py.kinetics.fit import KineticsFit

_BLOCK = 2**24  # values of the log likelihood that are held at a time
_BATCH = 2**15  # rows worked on at a time, which stay in the processor's cache
_PAIRS = 8  # of effects that are tried for each person in each draw
_GUIDING_DRAWS = 200
_LEAST_FREEDOM = 8


@dataclass(frozen=True, eq=False)
class EventTerm:
    """What a joint model adds to each person's likelihood.

    Attributes
    ----------
    outcomes
        Each person's entry, and the two ends of the interval that holds their event: (N, 3).
    log_likelihood
        Takes one ``shared`` (G), and sets of effects (..., N, E), to each person's term (..., N).
    """

    outcomes: Floats
    log_likelihood: Callable[[Floats, Floats], Floats]


def measurement_blocks(fit: "KineticsFit") -> Iterator[Floats]:
    """Yield the log likelihood (row, draw) of runs of observations, given each person's effects."""
    model, posterior = fit.prepared.as_model(), fit.posterior
    layout = model.layout
    size, owners = max(1, _BLOCK // posterior.size), _owners(layout)
    for start in range(0, len(layout.time), size):
        rows = np.arange(start, min(start + size, len(layout.time)))
        first, last = owners[rows[[0, -1]]]
        part = _rearranged(layout, rows, np.arange(first, last + 1), -first)
        block = np.empty((posterior.size, len(rows)))
        for draw, shared, z in each_draw(model, posterior):
            block[draw] = part.log_likelihood(shared, z[first : last + 1])
        yield block.T


@dataclass(frozen=True, eq=False)
class PersonLikelihood:
    """Each person's likelihood given the shared parameters, with their effects integrated out.

    The integral is taken by importance sampling, in mirrored pairs. The proposal is Student's t
    about the sampler's Normal approximation, so its tails outweigh the prior's and the weights
    have a bound.
    """

    layout: Layout
    conditional: Callable[[Floats], tuple[Floats, Floats]]
    events: EventTerm | None

    @classmethod
    def of(cls, fit: "KineticsFit") -> Self:
        events, model, posterior = fit.event_term, fit.prepared.as_model(), fit.posterior
        chosen = select_draws(posterior.size, _GUIDING_DRAWS)
        shared, z = model.shared_draws(posterior)[chosen], model.effect_draws(posterior, chosen)
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(model.layout, model.approximate(shared, z, settled=True).conditional, events)

    def estimate(self, shared: Floats, rng: np.random.Generator) -> Floats:
        """The log of an unbiased estimate of each person's likelihood."""
        return log_mean_exp(self._log_weights(shared, None, rng))

    def estimates(
        self, shared: Floats, z: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The same, and then the log of an estimate whose reciprocal is unbiased.

        Leaving a person out weighs draws by that reciprocal. The reciprocal of an unbiased
        estimate is too large on average, and more so the more effects there are, which would count
        against richer models. Putting the posterior's own ``z`` among the proposals tilts their
        distribution by exactly the estimate over the truth, and so cancels that.
        """
        weights = self._log_weights(shared, z, rng)
        return log_mean_exp(weights[2:]), log_mean_exp(weights)

    def _log_weights(self, shared: Floats, z: Floats | None, rng: np.random.Generator) -> Floats:
        """Log importance weights (proposal, N). The first pair is ``z`` and its mirror image."""
        people, size = self.layout.effects_shape
        if not size:
            return np.tile(self._given(shared, np.empty((1, people, 0))), (4, 1))
        mean, root = self.conditional(shared)
        freedom = _LEAST_FREEDOM + 2 * size
        u = rng.standard_normal((people, _PAIRS, size))
        u *= np.sqrt(freedom / rng.chisquare(freedom, (people, _PAIRS, 1)))
        if z is not None:
            u[:, 0] = np.linalg.solve(root, (z - mean)[..., None])[..., 0]
        steps = (u @ root.mT).swapaxes(0, 1)
        tried = mean + np.stack([steps, -steps], axis=1).reshape(-1, people, size)
        proposal = (
            gammaln((freedom + size) / 2)
            - gammaln(freedom / 2)
            - size / 2 * np.log(freedom * np.pi)
            - (freedom + size) / 2 * np.log1p(np.einsum("nme,nme->mn", u, u) / freedom)
            - np.linalg.slogdet(root)[1]
        )
        prior = self.layout.effects_log_density(shared, tried)
        weights: Floats = self._given(shared, tried) + prior - proposal.repeat(2, axis=0)
        return weights

    def _given(self, shared: Floats, z: Floats) -> Floats:
        """Each person's log likelihood (proposal, N), given effects (proposal, N, E)."""
        copied, owners = self._copied
        people, size = copied.effects_shape
        batches = z.reshape(len(z) * z.shape[1] // people, people, size)
        # Far out in the proposal's tails a rate may overflow, and there the likelihood is 0.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            sums = [np.bincount(owners, copied.log_likelihood(shared, x), people) for x in batches]
            total: Floats = np.reshape(sums, z.shape[:2])
            if self.events:
                total = total + self.events.log_likelihood(shared, z)
        return np.where(np.isnan(total), -np.inf, total)

    @cached_property
    def _copied(self) -> tuple[Layout, Integers]:
        """The cohort several times over, so that one call tries as many effects for each person."""
        layout = self.layout
        (people, size), rows = layout.effects_shape, len(layout.time)
        copies = 2 * _PAIRS if size else 1
        while copies > 1 and copies * rows > _BATCH:
            copies //= 2
        copy, row = np.divmod(np.arange(copies * rows), rows)
        copied = _rearranged(layout, row, np.tile(np.arange(people), copies), people * copy)
        return copied, _owners(copied)


def _owners(layout: Layout) -> Integers:
    """Each row's participant."""
    return layout.series // layout.shape[1]


def _rearranged(layout: Layout, rows: Integers, people: Integers, moved: Integers) -> Layout:
    """A layout of these rows and people, in which each row's person has ``moved`` places."""
    return replace(
        layout,
        design=layout.design[people],
        series=layout.series[rows] + layout.shape[1] * moved,
        time=layout.time[rows],
        lower=layout.lower[rows],
        upper=layout.upper[rows],
    )
