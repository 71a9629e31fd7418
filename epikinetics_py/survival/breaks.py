"""Partition follow-up into periods, each of which has enough data to estimate its hazard."""

from bisect import insort
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.survival.events import Events
from epikinetics_py.survival.periods import Periods
from epikinetics_py.survival.priors import DEFAULT_SD

MIN_PERIOD_EVENTS = 5  # observed, or expected at the crude rate

_EVENTS_PER_PERIOD = 12
_MAX_QUANTILE_PERIODS = 10
_MIN_SPLIT_GAIN = 4.0  # in log likelihood
# Linear interpolation across m events, after k in all, biases the cumulative count by about
# m^2 / 10 k under a power-law hazard. Bounding m / k^0.75 bounds that in standard errors.
_MAX_COARSENESS = 1.2
_MAX_UNSPLIT_EVENTS = 3.5  # Halving fewer would leave both hazards to the prior.
_MIN_EFFECTIVE_EVENTS = 1.5  # after the information that interval censoring removes
_CANDIDATES_PER_GRID = 400
_MAX_WINDOWS = 5000  # in the information matrix
_ROUNDING_TOLERANCE = 0.01  # of the shorter adjacent period


@dataclass(frozen=True, eq=False)
class CumulativeTotals:
    """The ``event_count`` and ``time_at_risk`` up to each of ``times``.

    The first and last ``times`` bound follow-up, and the others are the candidate breaks. An
    interval-censored event is spread uniformly over its window.
    """

    times: Floats
    event_count: Floats
    time_at_risk: Floats

    @classmethod
    def from_events(cls, events: Events, *, whole_units: bool = False) -> Self:
        """Accumulate ``events``. ``whole_units`` restricts the candidate breaks to integers."""
        exact_times, windows = np.sort(events.lower[events.exact]), events[events.windowed]
        first, last = events.entry.min(), events.exit.max()
        candidates = _list_candidates(exact_times, windows, first, last)
        candidates = np.unique(np.ceil(candidates) if whole_units else candidates)
        times = np.concatenate([[first], candidates[(candidates > first) & (candidates < last)]])
        times = np.append(times, last)
        density = 1 / (windows.upper - windows.lower)
        count = exact_times.searchsorted(times, side="right") + (
            _sum_ramps(windows.lower, times, density) - _sum_ramps(windows.upper, times, density)
        )
        count[0] = 0  # An event at the first entry belongs to the first period.
        exits = events.entry + events.rough_time_at_risk
        time_at_risk = _sum_ramps(events.entry, times) - _sum_ramps(exits, times)
        # The accumulation removes decreases that are rounding errors.
        return cls(times, np.maximum.accumulate(count), np.maximum.accumulate(time_at_risk))

    def sum_between(self, start: ArrayLike, end: ArrayLike) -> tuple[Floats, Floats]:
        """Return the event count and the time at risk between indices of ``times``."""
        start, end = np.asarray(start), np.asarray(end)
        return (
            self.event_count[end] - self.event_count[start],
            self.time_at_risk[end] - self.time_at_risk[start],
        )

    def count_support(self, start: ArrayLike, end: ArrayLike) -> Floats:
        """Return the greater of the observed event count and that expected at the crude rate.

        A period with no events still bounds its hazard from above, if several were expected.
        """
        count, time_at_risk = self.sum_between(start, end)
        share = time_at_risk / self.time_at_risk[-1]
        return np.where(share > 1e-12, np.maximum(count, share * self.event_count[-1]), 0)

    def list_splits(self, start: int, end: int) -> Integers:
        """Return the indices in a period that leave `MIN_PERIOD_EVENTS` of support on each side."""
        indices = np.arange(start + 1, end)
        support = np.minimum(self.count_support(start, indices), self.count_support(indices, end))
        return np.asarray(indices[support >= MIN_PERIOD_EVENTS - 1e-6])


def partition_follow_up(
    events: Events, totals: CumulativeTotals, max_periods: int
) -> tuple[float, ...]:
    """Return the breaks of at most ``max_periods`` periods, or none if the events are too few.

    Breaks at quantiles of the event times do not depend on how the rate fluctuates, and so keep
    the intervals of cumulative risk calibrated. They would merge the onset of an epidemic with
    the quiet time before it, so periods are then split where the rate clearly changes. Last,
    periods that hold a large share of the events so far are halved, since early risk depends on
    them alone.
    """
    counts = totals.event_count
    if counts[-1] < MIN_PERIOD_EVENTS or not totals.time_at_risk[-1]:
        return ()
    edges = [0, len(counts) - 1]

    def split_near(event_count: float, start: int, end: int) -> int | None:
        """Add the admissible break whose cumulative count is nearest to ``event_count``."""
        indices = totals.list_splits(start, end)
        if len(edges) > max_periods or not len(indices):
            return None
        nearest_count = counts[indices[np.abs(counts[indices] - event_count).argmin()]]
        nearest = indices[np.abs(counts[indices] - nearest_count) < 1e-6]
        index = int(nearest[len(nearest) // 2])
        insort(edges, index)
        return index

    quantile_count = int(np.clip(counts[-1] // _EVENTS_PER_PERIOD, 2, _MAX_QUANTILE_PERIODS))
    for number in range(1, quantile_count):
        target = (counts[-1] + 1e-6) * number // quantile_count
        if target > counts[edges[-2]] + 1e-6:
            split_near(target, *edges[-2:])
    while len(edges) <= max_periods:
        gain, index = max(_find_best_split(totals, *period) for period in pairwise(edges))
        if gain < _MIN_SPLIT_GAIN:
            break
        insort(edges, index)
    pending = deque(pairwise(edges))
    while pending:
        start, end = pending.popleft()
        middle = (counts[start] + counts[end]) / 2
        is_coarse = counts[end] - counts[start] > max(
            _MAX_COARSENESS * middle**0.75, _MAX_UNSPLIT_EVENTS
        )
        if is_coarse and (added := split_near(np.floor(middle + 1e-6), start, end)):
            pending += [(start, added), (added, end)]
    if events.windowed.any():
        edges = _merge_unresolved_periods(events, totals, edges)
    return _round_breaks(totals.times[edges], events)


def format_breaks(breaks: Iterable[float]) -> list[float]:
    """Return ``breaks`` as a value of the argument, in which whole numbers are integers."""
    return [int(time) if time.is_integer() else time for time in breaks]


def _list_candidates(exact_times: Floats, windows: Events, first: float, last: float) -> Floats:
    """Return possible breaks, none of which subdivides the resolution of the recorded times."""
    distinct, tie_count = np.unique(exact_times, return_counts=True)
    gaps = np.diff(distinct)
    between = distinct
    if len(gaps):
        # A break at an event would bias its period's hazard upwards, so it moves to mid-gap.
        resolution, typical_gap = gaps.min(), np.quantile(gaps, 0.5, method="lower")
        offsets = np.append(resolution * np.floor(gaps / resolution / 2 + 1e-6), 0)
        between = distinct + offsets
        # These let a long gap between events be a period of its own.
        is_long = np.diff(distinct, prepend=first, append=last) > 4 * typical_gap
        gap_starts, gap_ends = distinct[is_long[1:]], distinct[is_long[:-1]]
        between = np.append(between.repeat(tie_count), gap_starts + typical_gap)
        between = np.append(between, gap_ends - typical_gap)
    recorded = np.sort(np.concatenate([between, windows.lower, windows.upper]))
    if len(recorded) <= 3 * _CANDIDATES_PER_GRID:
        return recorded
    by_time = recorded.searchsorted(np.linspace(first, last, _CANDIDATES_PER_GRID))
    by_rank = np.linspace(0, len(recorded), _CANDIDATES_PER_GRID)
    early_ranks = np.geomspace(1, len(recorded), _CANDIDATES_PER_GRID // 4) - 1
    indices = np.concatenate([by_time - 1, by_time, by_rank, early_ranks])
    return np.asarray(recorded[np.rint(indices).clip(0, len(recorded) - 1).astype(int)])


def _sum_ramps(starts: Floats, times: Floats, slopes: Floats | None = None) -> Floats:
    """Sum ``slope * max(time - start, 0)`` for each of ``times``. Slopes default to 1."""
    if slopes is None:
        starts, slopes = np.sort(starts), np.ones(len(starts))  # Sorted keys are searched faster.
    cell = times.searchsorted(starts).clip(max=len(times) - 1)
    slope, moment = (np.bincount(cell, w, len(times)).cumsum() for w in (slopes, slopes * starts))
    return np.asarray(slope * times - moment)


def _find_best_split(totals: CumulativeTotals, start: int, end: int) -> tuple[float, int]:
    """Return the largest gain in log likelihood from one break in a period, and its index."""

    def compute_log_likelihood(first: ArrayLike, last: ArrayLike) -> Floats:
        count, time_at_risk = totals.sum_between(first, last)
        return np.asarray(count * np.log(np.maximum(count, 1e-12) / time_at_risk))

    indices = totals.list_splits(start, end)
    if not len(indices):
        return 0.0, start
    split = compute_log_likelihood(start, indices) + compute_log_likelihood(indices, end)
    return float(split.max() - compute_log_likelihood(start, end)), int(indices[split.argmax()])


def _merge_unresolved_periods(
    events: Events, totals: CumulativeTotals, edges: list[int]
) -> list[int]:
    """Remove breaks until the censoring windows can distinguish every period from the others.

    A period's support is multiplied by the fraction of its Fisher information that remains when
    events are known only to their windows and the other hazards are unknown.
    """
    windows, exact_times = events[events.windowed], np.sort(events.lower[events.exact])
    sample = windows[
        np.lexsort((windows.upper, windows.lower))[:: -(-len(windows) // _MAX_WINDOWS)]
    ]
    weight, edges = len(windows) / len(sample), list(edges)
    while len(edges) > 2:
        periods = Periods(tuple(totals.times[edges[1:-1]]))
        count, time_at_risk = totals.sum_between(edges[:-1], edges[1:])
        hazard = periods.time_in(sample.lower, sample.upper) * (count + 1e-9) / time_at_risk
        window_hazard = hazard.sum(axis=1)
        curvature = np.exp(-window_hazard) / np.expm1(-window_hazard) ** 2
        exact_count = np.bincount(periods.containing(exact_times), minlength=len(periods))
        known = exact_count + DEFAULT_SD**-2  # The prior's precision keeps the matrix invertible.
        information = np.diag(known) + weight * (hazard.T * curvature) @ hazard
        complete = known + weight * (hazard.T @ (1 / window_hazard))
        fraction = 1 / (np.diag(np.linalg.inv(information)) * complete)
        effective = fraction * totals.count_support(edges[:-1], edges[1:])
        worst = int(effective.argmin())
        if effective[worst] >= _MIN_EFFECTIVE_EVENTS:
            break
        before, _, after = np.pad(effective, 1, constant_values=np.inf)[worst : worst + 3]
        del edges[worst + int(after < before)]
    return edges


def _round_breaks(edges: Floats, events: Events) -> tuple[float, ...]:
    """Round the inner ``edges`` up to few digits, keeping every exact event in its period."""
    exact_times = np.append(np.sort(events.lower[events.exact]), np.inf)
    breaks, lengths = edges[1:-1], np.diff(edges)
    limits = np.minimum(
        breaks + _ROUNDING_TOLERANCE * np.minimum(lengths[:-1], lengths[1:]),
        exact_times[exact_times.searchsorted(breaks, side="right")],
    )

    def round_up(time: float, limit: float) -> float:
        if time == float(f"{time:.3g}") or time == round(time):
            return time
        middle = (time + limit) / 2
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
        return next((value for value in rounded if time <= value < limit), time)

    return tuple(map(round_up, breaks.tolist(), limits.tolist()))
