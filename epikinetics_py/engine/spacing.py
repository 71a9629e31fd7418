"""Spread a few points evenly, over a distribution or along a chain."""

import numpy as np

from epikinetics_py.arrays import Floats, Integers


def stratified(count: int, size: int, rng: np.random.Generator, *, jitter: bool = True) -> Floats:
    """Positions (count, size) from 0 to ``count``, with one in each unit slice of every column.

    Each column has its slices in a random order. Without ``jitter``, a position is its slice's
    middle.
    """
    slices = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    positions: Floats = slices + (rng.random(slices.shape) if jitter else 0.5)
    return positions


def along_chain(size: int, count: int) -> Integers:
    """Exactly ``count`` positions among ``size`` draws, which repeat if there are too few.

    This serves the sampler. Results take their draws by `select_draws`, which rounds as R does.
    """
    return np.linspace(0, size - 1, count).astype(int)
