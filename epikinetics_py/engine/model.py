"""What the sampler needs to know of a model.

A model has G parameters that all participants share, with Normal priors, and may give each of N
participants E Normal effects ``z`` of unit variance. Its Stan program samples ``raw`` (G) and ``u``
(N by E), and reports ``shared`` and ``z``: see ``stan/functions/coordinates.stan``. A program with
no effects leaves out ``u`` and ``z``.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.coordinates import NormalPriors
from epikinetics_py.engine.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Variables:
    """Draws under the model's own names. The fields are those of `Posterior`."""

    values: Mapping[str, Floats]
    dims: Mapping[str, tuple[str, ...]]
    coords: Mapping[str, list[str]]


class Approximation(Protocol):
    """A stand-in for the likelihood near some draws, which guides the sampler."""

    def marginal(self, shared: Floats) -> tuple[Floats, Floats]:
        """The score (G) and information (G, G), with the effects integrated out."""

    def log_likelihood(self, shared: Floats, rng: np.random.Generator) -> float:
        """An estimate of the true log likelihood, with the effects integrated out."""

    def effects(self, shared: Floats, anchor: Floats) -> tuple[Floats, Floats]:
        """The effects' mean (N, E), and the matrices (N, E, E) that take u to z less that mean."""

    def stan_data(self, anchor: Floats) -> Mapping[str, Any]:
        """The data with which Stan makes the same map. ``anchor`` is a typical ``shared``."""


class Model(Protocol):
    """A model of one data set."""

    @property
    def program(self) -> str:
        """The name of its Stan program."""

    @property
    def priors(self) -> NormalPriors:
        """The priors of the shared parameters."""

    @property
    def effects_shape(self) -> tuple[int, int]:
        """N and E."""

    def stan_data(self) -> Mapping[str, Any]:
        """The program's data, apart from the sampler's coordinates."""

    def compute_log_density(self, shared: Floats, z: Floats) -> float:
        """Return the log posterior density, up to a constant. Every fit compares it with Stan's."""

    def approximate(self, shared: Floats, z: Floats, *, settled: bool) -> Approximation:
        """Approximate the likelihood near the draws ``shared`` (draw, G) and ``z`` (draw, N, E).

        They are ``settled`` if they come from the posterior, and not from the search for it.
        """

    def shared_draws(self, posterior: Posterior) -> Floats:
        """The ``shared`` (draw, G) that `variables` named, with the chains end to end."""

    def effect_draws(self, posterior: Posterior, chosen: Integers) -> Floats:
        """Likewise ``z`` (draw, N, E), for the chosen draws."""

    def variables(self, shared: Floats, z: Sequence[Floats]) -> Variables:
        """Name the draws ``shared`` (chain, draw, G) and each chain's ``z`` (draw, N, E)."""


def each_draw(
    model: Model, posterior: Posterior, chosen: Iterable[int] | None = None
) -> Iterator[tuple[int, Floats, Floats]]:
    """Yield the position, ``shared`` (G) and ``z`` (N, E) of the chosen draws, or of every one."""
    shared = model.shared_draws(posterior)
    for at in range(posterior.size) if chosen is None else chosen:
        yield at, shared[at], model.effect_draws(posterior, np.array([at]))[0]
