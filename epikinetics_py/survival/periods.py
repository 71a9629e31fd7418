"""The periods within which a baseline hazard is constant, and the hazard's integrals."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import Numbers, check_numbers
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing, show

MAX_BREAKS = 200


@dataclass(frozen=True)
class Periods:
    """Time from 0 on, cut at ``breaks``. A break belongs to the period that it ends.

    Wherever a method takes ``hazard``, its last axis has a value for each period.
    """

    breaks: tuple[float, ...] = ()

    @classmethod
    def checked(cls, breaks: Numbers | str, last_time: float) -> Self:
        """Require increasing times between 0 and the end of follow-up."""
        cuts = check_numbers(breaks, "breaks", most=MAX_BREAKS, empty=True)
        if (np.diff(cuts) <= 1e-9 * cuts[1:]).any():
            raise InputError(
                "{@breaks} must increase, but is {cuts}.", cuts=listing(cuts.tolist(), 20)
            )
        if outside := cuts[(cuts == 0) | (cuts >= last_time)].tolist():
            raise InputError(
                "{@breaks} has {outside}, but follow-up runs from 0 to {last_time}. Give only the "
                "times between those at which the hazard may change.",
                outside=listing(outside),
                last_time=show(last_time),
            )
        return cls(tuple(cuts.tolist()))

    def __len__(self) -> int:
        return len(self.breaks) + 1

    @property
    def starts(self) -> Floats:
        """When each period begins."""
        return np.array([0.0, *self.breaks])

    @property
    def labels(self) -> list[str]:
        """Names such as ``0 to 30`` and ``after 30``."""
        ends = [show(start) for start in self.starts]
        return [*(f"{start} to {end}" for start, end in pairwise(ends)), f"after {ends[-1]}"]

    def containing(self, times: Floats) -> Integers:
        """The period of each time."""
        return np.searchsorted(self.breaks, times, side="left")

    def time_in(self, start: ArrayLike, end: ArrayLike) -> Floats:
        """The time that each span spends in each period: shape (..., period)."""
        first = np.maximum(np.asarray(start)[..., None], self.starts)
        last = np.minimum(np.asarray(end)[..., None], [*self.breaks, np.inf])
        return np.asarray(np.maximum(last - first, 0))

    def total_time_in(self, start: Floats, end: Floats, group: Integers, groups: int) -> Floats:
        """Sum `time_in` by group, without a row for each span: shape (group, period)."""
        size = len(self)
        if size == 1:
            return np.bincount(group, end - start, groups)[:, None].astype(float)
        partial, ending = np.zeros((2, groups, size))
        for sign, times in ((1, end), (-1, start)):
            period = self.containing(times)
            cell, into = group * size + period, times - self.starts[period]
            partial += sign * np.bincount(cell, into, groups * size).reshape(groups, size)
            ending += sign * np.bincount(cell, minlength=groups * size).reshape(groups, size)
        crossing = -ending.cumsum(axis=1)[:, :-1]  # the spans that run over each break
        partial[:, :-1] += crossing * np.diff(self.starts)
        return np.asarray(np.maximum(partial, 0))

    def cumulative_hazard(self, hazard: Floats, start: ArrayLike, end: Floats) -> Floats:
        """Integrate ``hazard`` (draw, period) over each span: shape (span, draw)."""
        return self.time_in(start, end) @ hazard.T

    def time_to_reach(self, hazard: Floats, start: float, level: float) -> Floats:
        """The time at which the cumulative hazard from ``start`` reaches ``level``."""
        spans = self.time_in(start, np.inf)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            left = level - self._before(hazard, spans)
            taken = np.where(left > 0, np.minimum(left / hazard, spans), 0)
        return np.asarray(start + taken.sum(axis=-1))

    def restricted_mean(self, hazard: Floats, start: float, horizon: float) -> Floats:
        """The mean time free of the event between ``start`` and ``horizon``."""
        from scipy.special import exprel

        spans = self.time_in(start, horizon)
        within = spans * exprel(-hazard * spans)
        return np.asarray((np.exp(-self._before(hazard, spans)) * within).sum(axis=-1))

    @staticmethod
    def _before(hazard: Floats, spans: Floats) -> Floats:
        """The hazard that has built up as each period begins."""
        before = np.zeros_like(hazard)
        np.cumsum(hazard[..., :-1] * spans[:-1], axis=-1, out=before[..., 1:])
        return before
