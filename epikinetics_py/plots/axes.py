"""A log2 axis labelled in titres, and plain linear axes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from mizani.breaks import breaks_extended

from epikinetics_py.plots.library import p9
from epikinetics_py.plots.text import number_labels

_DILUTION_SERIES = (1, 5, 25, 125)  # 1, 2, 4; 10, 20, 40; 50, 100, 200; 250, 500, 1,000.


def log2_axis(limits: Sequence[float] = (), *, most: int = 10) -> Any:
    """Return a y scale with log2 spacing and at most ``most`` labels, in the data's own units.

    The labels double from one to the next, or skip evenly. If the first of the assay's ``limits``
    lies on a common dilution series, they follow that series through it.
    """
    on_series = limits and any(_doublings(limits[0] / start) for start in _DILUTION_SERIES)
    breaks = partial(titre_breaks, through=limits[0] if on_series else 1, most=most)
    return p9.scale_y_continuous(trans="log2", breaks=breaks, labels=number_labels)


def titre_breaks(ends: tuple[float, float], *, through: float = 1, most: int = 10) -> list[float]:
    """Choose labelled values between two ends, on the two-fold series that holds ``through``."""
    low, high = (math.log2(end) - math.log2(through) for end in ends)
    if high - low < 2:  # Too narrow to be sure of two doublings.
        return [float(value) for value in breaks_extended(n=5)(ends) if value > 0]
    step = math.ceil((math.floor(high) - math.ceil(low) + 1) / most)
    rungs = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [math.ldexp(through, step * rung) for rung in rungs]


def linear_axis(*, most: int = 10) -> Any:
    """Return a linear y scale with about ``most`` round labels, or fewer."""
    breaks: Any = breaks_extended(n=max(3, round(0.7 * most)), Q=(1, 2, 5))
    return p9.scale_y_continuous(breaks=breaks, labels=number_labels)


def time_axis(inches: float, *, only: float | None = None) -> Any:
    """Return a linear x scale with round labels to suit a panel's width, or for ``only`` a time."""
    if only is not None:
        return p9.scale_x_continuous(breaks=[only], labels=number_labels, expand=(0, 0.2))
    breaks: Any = breaks_extended(n=max(3, min(6, round(1.6 * inches) + 1)), Q=(1, 5, 2.5, 2, 3))
    return p9.scale_x_continuous(breaks=breaks, labels=number_labels, expand=(0.04, 0))


def calendar_axis(inches: float, origin: pd.Timestamp) -> Any:
    """Return an x scale for days from ``origin``, labelled with as many dates as have room."""
    most, day = max(2, int(inches / 0.9)), pd.Timedelta(days=1)

    def breaks(ends: tuple[float, float]) -> list[float]:
        first, last = (origin + end * day for end in ends)
        dates = pd.date_range(first.ceil("D"), last, freq="MS")
        if len(dates) < 2:
            dates = pd.date_range(first.ceil("D"), last)
        return list((dates[:: max(1, math.ceil(len(dates) / most))] - origin) / day)

    def labels(days: Sequence[Any]) -> list[str]:
        return [f"{origin + round(count) * day:%Y-%m-%d}" for count in days]

    return p9.scale_x_continuous(breaks=breaks, labels=labels, expand=(0.04, 0))


def _doublings(ratio: float) -> bool:
    return math.isclose(math.log2(ratio), round(math.log2(ratio)), abs_tol=1e-9)
