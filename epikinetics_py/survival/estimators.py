"""Estimates of survival that assume no model: Kaplan and Meier's, and Turnbull's.

Both return a row for each fall of the curve. It lies somewhere in (``earliest``, ``time``], and
leaves ``survival``. Someone is at risk after their entry, or from time 0 itself.
"""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.errors import InputError, warn
from epikinetics_py.survival.events import Events
from epikinetics_py.survival.likelihood import window_log_probability

_MOST_ITERATIONS = 5000
_TOLERANCE = 1e-9  # of the log likelihood's slope, for each person at risk
_MOST_HALVINGS = 20


def kaplan_meier(events: Events, *, start: float = 0) -> pd.DataFrame:
    """Estimate survival from exact and right-censored times, given no event by ``start``.

    The table also counts those ``at_risk`` and the ``events`` at each time.
    """
    if events.windowed.any():
        raise InputError("Kaplan-Meier cannot use left- or interval-censored rows. Use Turnbull.")
    times, counts = np.unique(events.lower[events.exact], return_counts=True)
    later = times > _just_before_zero(np.asarray(start))
    times, counts = times[later], counts[later]
    entered = np.searchsorted(np.sort(_risk_starts(events)), times)
    at_risk = entered - np.searchsorted(np.sort(events.lower), times)
    columns = {"earliest": times, "time": times, "survival": np.cumprod(1 - counts / at_risk)}
    return pd.DataFrame(columns | {"at_risk": at_risk, "events": counts})


def turnbull(events: Events, *, start: float = 0) -> pd.DataFrame:
    """Estimate survival by maximum likelihood under any censoring, given no event by ``start``."""
    entry, happened = _risk_starts(events), events.happened
    lower = np.where(events.exact, np.nextafter(events.lower, -np.inf), events.lower)
    upper = events.upper[happened]
    # Hazard is best placed just after someone was last seen well, and just before a window
    # closes or someone enters. No other span can hold any of the maximum.
    opens, closes = np.unique(lower), np.unique(np.concatenate([upper, entry]))
    before = np.searchsorted(opens, closes) - 1
    closes, before = closes[before >= 0], before[before >= 0]
    before, innermost = np.unique(before, return_index=True)
    earliest, latest = opens[before], closes[innermost]

    def spans_by(times: Floats) -> Integers:
        return np.searchsorted(latest, times, side="right")

    survivors = _covering(spans_by(entry), spans_by(lower), None, len(latest))
    first, last = spans_by(lower[happened]), spans_by(upper)
    jumps = np.zeros(len(latest))
    # Where nobody is known to have survived, the curve falls to 0, and that explains any window.
    jumps[(survivors == 0) & (_covering(first, last, None, len(latest)) > 0)] = np.inf
    certain = np.append(0, np.isinf(jumps).cumsum())
    unexplained = certain[first] == certain[last]
    first, last = first[unexplained], last[unexplained]
    free = _covering(first, last, None, len(latest)) > 0
    if free.any():
        position = np.append(0, free.cumsum())
        jumps[free] = _maximise(survivors[free], position[first], position[last])
    kept = (jumps > 1e-12) & (latest > _just_before_zero(np.asarray(start)))
    earliest = np.where(np.nextafter(earliest, np.inf) == latest, latest, earliest)
    return pd.DataFrame(
        {
            "earliest": np.maximum(earliest[kept], start),
            "time": latest[kept],
            "survival": np.exp(-jumps[kept].cumsum()),
        }
    )


def _just_before_zero(times: Floats) -> Floats:
    return np.where(times == 0, -np.inf, times)


def _risk_starts(events: Events) -> Floats:
    """The times after which people are at risk. One whose event is at entry counts for it."""
    at_entry = events.upper == events.entry
    moved = np.where(at_entry, np.nextafter(events.entry, -np.inf), events.entry)
    return np.where(events.entry == 0, -np.inf, moved)


def _covering(first: Integers, last: Integers, weights: Floats | None, size: int) -> Floats:
    """For each span, the total weight of the ranges [first, last) that hold it."""
    changes = np.bincount(first, weights, size + 1) - np.bincount(last, weights, size + 1)
    return changes.cumsum(dtype=float)[:size]


def _maximise(survivors: Floats, first: Integers, last: Integers) -> Floats:
    """Find the jumps in cumulative hazard, in which the log likelihood is concave.

    An EM step alternates with an isotonic Newton step (the iterative convex minorant), since
    EM alone takes many thousands of steps to empty a span.
    """
    from scipy.optimize import isotonic_regression

    size = len(survivors)
    windows, count = np.unique(first * (size + 1) + last, return_counts=True)
    first, last = np.divmod(windows, size + 1)

    def across(jumps: Floats) -> Floats:
        total = np.append(0, jumps.cumsum())
        return np.asarray(total[last] - total[first])

    def height(jumps: Floats) -> float:
        return float(count @ window_log_probability(across(jumps)) - survivors @ jumps)

    exposed = survivors + _covering(first, last, count.astype(float), size)
    jumps = _covering(first, last, count / (last - first), size) / exposed
    for _ in range(_MOST_ITERATIONS):
        jumps = jumps * _covering(first, last, count / -np.expm1(-across(jumps)), size) / exposed
        hazard, here = across(jumps), height(jumps)
        slope = np.exp(-hazard) / -np.expm1(-hazard)
        by_jump = _covering(first, last, count * slope, size) - survivors
        if np.abs(np.maximum(by_jump / exposed, -jumps)).max() < _TOLERANCE:
            return jumps
        bend = count * slope * (1 + slope)
        weights = (np.bincount(first, bend, size + 1) + np.bincount(last, bend, size + 1))[1:]
        weights = np.maximum(weights, 1e-3)  # A span that ends at an entry may have no curvature.
        target = jumps.cumsum() - np.diff(by_jump, append=0) / weights
        total = np.maximum(isotonic_regression(target, weights=weights).x, 0)
        proposal = np.maximum(np.diff(total, prepend=0), 0)
        for _ in range(_MOST_HALVINGS):
            if height(proposal) >= here - 1e-14 * abs(here):  # Allows for rounding.
                jumps = proposal
                break
            proposal = (proposal + jumps) / 2
    warn(
        "Turnbull's estimate was still improving after {most_iterations:,} iterations.",
        most_iterations=_MOST_ITERATIONS,
    )
    return jumps
