"""One chain's draws and statistics: joining and thinning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from epikinetics_py.arrays import Floats

# Stan's columns under ArviZ's names.
SAMPLE_STATS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}
# A thinned draw answers for all the iterations since the last, so no divergence goes unseen.
_POOLED: dict[str, Any] = {
    "acceptance_rate": np.mean,
    "tree_depth": np.max,
    "n_steps": np.sum,
    "diverging": np.any,
}


@dataclass(frozen=True, eq=False)
class Trace:
    """One chain's draws of ``shared`` (draw, G) and ``z`` (draw, N, Q), with their statistics.

    ``end`` is the last point in the sampler's coordinates, from which the chain can go on.
    """

    shared: Floats
    z: Floats
    stats: Mapping[str, np.ndarray[Any, Any]]
    end: Mapping[str, Floats]

    @classmethod
    def from_columns(
        cls, values: Floats, columns: Mapping[str, Floats], end: Mapping[str, Floats], *, thin: int
    ) -> Self:
        """Build a trace from Stan's output.

        ``values`` has ``shared`` and ``z`` in a row for each kept draw, and ``columns`` has the
        statistics of every iteration.
        """
        shared, z = unflatten_point(values, end["u"].shape).values()
        stats: dict[str, Any] = {name: columns[column] for column, name in SAMPLE_STATS.items()}
        stats |= {name: stats[name].astype(int) for name in ("tree_depth", "n_steps")}
        return cls(shared.copy(), z.astype(np.float32, order="C"), _thinned(stats, thin), end)

    def then(self, later: Self) -> Self:
        return type(self)(
            np.concatenate([self.shared, later.shared]),
            np.concatenate([self.z, later.z]),
            {name: np.concatenate([x, later.stats[name]]) for name, x in self.stats.items()},
            later.end,
        )

    def halved(self) -> Self:
        """Every second draw."""
        kept = slice(1, None, 2)
        stats = _thinned(self.stats, 2)
        return type(self)(self.shared[kept].copy(), self.z[kept].copy(), stats, self.end)


def stacked(traces: Sequence[Trace]) -> tuple[Floats, Floats]:
    """All the chains' ``shared`` and ``z``, with the chain first."""
    return np.stack([trace.shared for trace in traces]), np.stack([trace.z for trace in traces])


def flatten_point(point: Mapping[str, Floats]) -> Floats:
    """Return ``raw`` and ``u`` as Stan's unconstrained vector, which is column-major."""
    return np.append(point["raw"], point["u"].T)


def unflatten_point(position: Floats, effects_shape: tuple[int, ...]) -> dict[str, Floats]:
    """Invert `flatten_point` along the last axis of ``position``."""
    raw, u = np.split(position, [position.shape[-1] - math.prod(effects_shape)], axis=-1)
    return {"raw": raw, "u": u.reshape(*u.shape[:-1], *effects_shape[::-1]).swapaxes(-1, -2)}


def _thinned(stats: Mapping[str, Any], thin: int) -> dict[str, Any]:
    return {
        name: _POOLED[name](x.reshape(-1, thin), axis=1) if name in _POOLED else x[thin - 1 :: thin]
        for name, x in stats.items()
    }
