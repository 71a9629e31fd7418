"""Labelled posterior draws, with the record of the run that made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.summaries import select_draws

PARTICIPANT = "participant"


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of a model's variables, in the user's units.

    Attributes
    ----------
    variables
        Arrays of shape (chain, draw, ...). Those with a ``"participant"`` dimension are the
        participants' own effects, and are single precision to halve their size.
    dims
        Each variable's dimensions after chain and draw.
    coords
        The labels along each dimension.
    sample_stats
        Arrays of shape (chain, draw) under ArviZ's names: ``lp``, ``acceptance_rate``,
        ``step_size``, ``tree_depth``, ``n_steps``, ``diverging`` (boolean) and ``energy``.
    run
        The seed, settings and versions, as values that JSON can hold.
    """

    variables: Mapping[str, Floats]
    dims: Mapping[str, tuple[str, ...]]
    coords: Mapping[str, list[str]]
    sample_stats: Mapping[str, np.ndarray[Any, Any]]
    run: Mapping[str, Any]

    @property
    def chains(self) -> int:
        return int(self.sample_stats["lp"].shape[0])

    @property
    def size(self) -> int:
        """The number of draws over all chains."""
        return int(self.sample_stats["lp"].size)

    @property
    def own_effects(self) -> list[str]:
        """The names of the variables that hold the participants' own effects."""
        return [name for name in self.variables if PARTICIPANT in self.dims[name]]

    @property
    def parameters(self) -> list[str]:
        """The names of all the other variables."""
        return [name for name in self.variables if PARTICIPANT not in self.dims[name]]

    def thinned(self, ndraws: int | None) -> Self:
        """Keep about this many draws, evenly spaced in each chain, or all of them."""
        if ndraws is None or ndraws >= self.size:
            return self
        kept = select_draws(self.size // self.chains, max(1, ndraws // self.chains))
        return replace(
            self,
            variables={name: x.take(kept, axis=1) for name, x in self.variables.items()},
            sample_stats={name: x.take(kept, axis=1) for name, x in self.sample_stats.items()},
        )

    def stacked(self, name: str) -> Floats:
        """A variable with its chains laid end to end: shape (draw, ...)."""
        values = self.variables[name]
        return values.reshape(self.size, *values.shape[2:])

    def labels(self, name: str) -> list[str]:
        """A label for each element of a variable, such as ``population_baseline[Alpha]``."""
        if not self.dims[name]:
            return [name]
        cells = product(*(self.coords[dim] for dim in self.dims[name]))
        return [f"{name}[{','.join(cell)}]" for cell in cells]

    def flattened(self, names: Sequence[str]) -> tuple[list[str], Floats]:
        """The labels of these variables' elements, and their draws (chain, draw, element)."""
        labels = [label for name in names for label in self.labels(name)]
        shape = self.sample_stats["lp"].shape
        return labels, np.concatenate([self.variables[n].reshape(*shape, -1) for n in names], 2)
