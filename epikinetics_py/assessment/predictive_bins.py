"""Spans of time, and statistics within them as observed and as replicated."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing, show

MAX_BREAKS = 50

_MOST_BINS = 10


@dataclass(frozen=True, eq=False)
class Bins:
    """The spans between ``edges``. An edge belongs to the span that it ends."""

    edges: Floats

    @classmethod
    def of(cls, times: Floats, wanted: int, breaks: Floats | None, span: Floats) -> Self:
        """Cut ``span`` at the user's ``breaks``, or into about ``wanted`` shares of ``times``."""
        first, last = span.min(), span.max()
        if breaks is None:
            breaks = np.unique(times)
            if len(breaks) > min(_MOST_BINS, len(times) / 3):
                count = int(np.clip(wanted, 2, _MOST_BINS))
                breaks = np.quantile(times, np.arange(1, count) / count, method="inverted_cdf")
            else:  # A few planned visits keep a span each.
                breaks = breaks[:-1]
            breaks = np.unique(np.append(breaks, [0] if first < 0 else []))
            breaks = breaks[breaks < last]
        elif (np.diff(breaks) <= 0).any() or ((breaks < first) | (breaks >= last)).any():
            raise InputError(
                "{@breaks} must increase, from {first} to below {last} where the data end, but is "
                "{breaks}.",
                first=show(first),
                last=show(last),
                breaks=listing(breaks.tolist(), 20),
            )
        return cls(np.concatenate([[first], breaks, [last]]))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def containing(self, times: Floats) -> Integers:
        return np.searchsorted(self.edges[1:-1], times)

    @property
    def labels(self) -> list[str]:
        """Phrases such as ``from time 14 to 28``."""
        spans = pairwise(map(_written, self.edges))
        return [f"at time {a}" if a == b else f"from time {a} to {b}" for a, b in spans]

    @property
    def range_labels(self) -> list[str]:
        """A phrase for each of `list_ranges`, such as ``up to time 28``."""
        edges = [_written(edge) for edge in self.edges]
        return [
            f"from time {edges[first]} to {edges[last]}" if first else f"up to time {edges[last]}"
            for first, last in zip(*list_ranges(len(self)), strict=True)
        ]

    def columns(self, which: Integers) -> dict[str, Floats]:
        return {"time_from": self.edges[which], "time_to": self.edges[which + 1]}


def list_ranges(bin_count: int) -> tuple[Integers, ...]:
    """Return the first and last edge index of each range of consecutive bins.

    A range that includes the last bin is omitted, since it is the complement of another.
    """
    return np.triu_indices(bin_count, 1)


def _written(edge: float) -> str:
    return f"{edge:.4g}" if abs(edge) < 1000 else f"{edge:,.0f}"


def compared(places: pd.DataFrame, observed: Floats, replicated: Floats) -> pd.DataFrame:
    """Give each row of ``places`` its observed value, and a summary of replicates (draw, place)."""
    summary = summarise_in_place(replicated.T.copy(), (0.025, 0.975))
    return places.assign(observed=observed, **{k: summary[k] for k in ("median", "lower", "upper")})
