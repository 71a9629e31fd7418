"""A simultaneous band for the ECDF of uniform ranks.

It is the band of Säilynoja, Bürkner and Vehtari (2022): binomial limits at each rank, all at one
pointwise level. That level is found from the exact chance of staying inside, since simulation is
too coarse for the small error rate that each quantity is allowed.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.stats import binom

from epikinetics_py.arrays import Booleans, Floats, Integers

_BISECTIONS = 16


@dataclass(frozen=True, eq=False)
class Band:
    """The fewest and the most ranks that may be at most 0, 1, ..., ``draws``."""

    lower: Integers
    upper: Integers

    @classmethod
    def pointwise(cls, replicates: int, draws: int, error: float) -> "Band":
        shares = uniform_shares(draws)
        lower, upper = binom.interval(1 - error, replicates, shares)
        return cls(lower.astype(int), upper.astype(int))

    @property
    def replicates(self) -> int:
        return int(self.upper[-1])

    @property
    def draws(self) -> int:
        return len(self.upper) - 1

    def level(self) -> float:
        """The chance that one quantity's uniform ranks stay inside throughout.

        Given the count so far, the number with the next rank is binomial, so the counts are a
        Markov chain.
        """
        counts, chances = np.array([0]), np.array([1.0])
        for rank, (lower, upper) in enumerate(zip(self.lower, self.upper, strict=True)):
            allowed, share = np.arange(lower, upper + 1), 1 / (self.draws + 1 - rank)
            steps = binom.pmf(allowed[:, None] - counts, self.replicates - counts, share)
            counts, chances = allowed, steps @ chances
        return float(chances.sum())

    def holds(self, ranks: Integers) -> Booleans:
        """Whether each quantity's ranks (replicate, quantity) stay inside."""
        counts = cumulative_counts(ranks, self.draws)
        return ((self.lower <= counts) & (counts <= self.upper)).all(axis=1)


@cache
def simultaneous_band(replicates: int, draws: int, quantities: int, level: float) -> Band:
    """The narrowest band that all the quantities stay in with at least this chance (Bonferroni)."""
    error = (1 - level) / quantities
    safe, unsafe = error / draws, error
    for _ in range(_BISECTIONS):
        middle = np.sqrt(safe * unsafe)
        if Band.pointwise(replicates, draws, middle).level() >= 1 - error:
            safe = middle
        else:
            unsafe = middle
    return Band.pointwise(replicates, draws, safe)


def uniform_shares(draws: int) -> Floats:
    """The chance that a uniform rank is at most 0, 1, ..., ``draws``."""
    return np.arange(1, draws + 2) / (draws + 1)


def cumulative_counts(ranks: Integers, draws: int) -> Integers:
    """Count the ranks (replicate, quantity) that are at most each value: (quantity, rank)."""
    return np.array([np.bincount(column, minlength=draws + 1) for column in ranks.T]).cumsum(axis=1)
