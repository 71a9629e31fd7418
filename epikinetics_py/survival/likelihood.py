"""The likelihood of event times: row by row, and from sufficient statistics.

``stan/functions/hazard.stan`` has the same mathematics.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.survival.events import Events
from epikinetics_py.survival.periods import Periods


def window_log_probability(window_hazard: Floats) -> Floats:
    """The log probability of an event in a window, given the cumulative hazard across it."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(-np.expm1(-window_hazard)))


def pointwise_log_likelihood(
    events: Events, periods: Periods, baseline_hazard: Floats, log_hazard_ratio: Floats
) -> Floats:
    """Each row's log likelihood, given that it was free of the event at entry: shape (row, draw).

    ``baseline_hazard`` is (draw, period), and ``log_hazard_ratio`` is (row, draw).
    """
    ratio, exact, windowed = np.exp(log_hazard_ratio), events.exact, events.windowed
    result = -ratio * periods.cumulative_hazard(baseline_hazard, events.entry, events.lower)
    at_event = np.log(baseline_hazard).T[periods.containing(events.lower[exact])]
    result[exact] += at_event + log_hazard_ratio[exact]
    across = periods.cumulative_hazard(
        baseline_hazard, events.lower[windowed], events.upper[windowed]
    )
    result[windowed] += window_log_probability(ratio[windowed] * across)
    return np.asarray(result)


@dataclass(frozen=True, eq=False)
class Totals:
    """The sufficient statistics of rows that share covariate patterns.

    Attributes
    ----------
    time_at_risk
        The time known to be free of the event, by pattern and period.
    events_by_pattern, events_by_period
        The counts of exact events.
    window_pattern, window_time, window_count
        For each distinct window that holds an event: its pattern, its time in each period, and
        the number of rows that share it.
    """

    time_at_risk: Floats
    events_by_pattern: Integers
    events_by_period: Integers
    window_pattern: Integers
    window_time: Floats
    window_count: Integers

    @classmethod
    def of(cls, events: Events, periods: Periods, pattern: Integers) -> Self:
        """Add up rows, whose ``pattern`` is numbered from 0 without gaps."""
        size, exact, windowed = int(pattern.max()) + 1, events.exact, events.windowed
        lower, upper = events.lower[windowed], events.upper[windowed]
        # Inside one period, only a window's width matters.
        period = periods.containing(upper)
        inside = lower >= periods.starts[period]
        keys = [pattern[windowed], period, np.where(inside, -1, lower), upper - lower]
        window = (
            pd.DataFrame(dict(enumerate(keys)))
            .groupby([0, 1, 2, 3], sort=False, observed=True)
            .ngroup()
        )
        _, first, count = np.unique(window.to_numpy(), return_index=True, return_counts=True)
        return cls(
            periods.total_time_in(events.entry, events.lower, pattern, size),
            np.bincount(pattern[exact], minlength=size),
            np.bincount(periods.containing(events.lower[exact]), minlength=len(periods)),
            pattern[windowed][first],
            periods.time_in(lower[first], upper[first]),
            count,
        )
