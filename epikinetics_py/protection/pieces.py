"""Each person's follow-up, cut where the baseline hazard changes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.survival.periods import Periods


@dataclass(frozen=True, eq=False)
class Pieces:
    """Spans of time that each lie in one period, in order of person and time. None is empty.

    Attributes
    ----------
    person, period
        Positions, from 0.
    start, end
        In days since that person's exposure.
    """

    person: Integers
    period: Integers
    start: Floats
    end: Floats

    @classmethod
    def of(cls, periods: Periods, offsets: Floats, start: Floats, end: Floats) -> Self:
        """Cut one span a person, given when each was exposed on the periods' clock."""
        edges = np.array([-np.inf, *periods.breaks, np.inf]) - offsets[:, None]
        starts = np.maximum(start[:, None], edges[:, :-1])
        ends = np.minimum(end[:, None], edges[:, 1:])
        cells = np.nonzero(ends > starts)
        return cls(cells[0], cells[1], starts[cells], ends[cells])

    def __len__(self) -> int:
        return len(self.person)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.person[rows], self.period[rows], self.start[rows], self.end[rows])


@dataclass(frozen=True, eq=False)
class ExactEvents:
    """The infections whose ``time``, in days since exposure, is known. Positions count from 0."""

    person: Integers
    time: Floats
    period: Integers

    def __len__(self) -> int:
        return len(self.person)
