"""Mark the times and covariate values for which a profile has no data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.groups import grouping_variables, groups_by
from epikinetics_py.survival.events import Events
from epikinetics_py.survival.profiles import settings

_MIN_GAP_FRACTION = 0.05  # of follow-up. Staggered entry always leaves shorter gaps.


def find_first_time(events: Events) -> float:
    """Return where the data begin: at 0 or, if everyone enters late, at the first entry."""
    first = float(events.entry.min())
    return first if first > _MIN_GAP_FRACTION * events.exit.max() else 0.0


@dataclass(frozen=True, eq=False)
class RiskGaps:
    """The open intervals, from ``starts`` to ``ends``, in which nobody was at risk."""

    starts: Floats
    ends: Floats

    @classmethod
    def from_events(cls, events: Events, min_length: float, first_time: float = 0) -> Self:
        """Find the gaps longer than ``min_length``. The time before ``first_time`` is one too."""
        # In a gap, as many people have left as have entered.
        starts = np.append(first_time, np.sort(events.exit))
        ends = np.append(np.sort(events.entry), np.inf)
        is_gap = ends > starts + min_length
        ends[0] = ends[0] if is_gap[0] else first_time
        starts[0], is_gap[0] = -np.inf, True
        return cls(starts[is_gap], ends[is_gap])

    def overlap(self, start: ArrayLike, end: ArrayLike) -> Booleans:
        """Mark the spans from ``start`` to ``end`` that include part of a gap."""
        return np.asarray(self.starts.searchsorted(end) > self.ends.searchsorted(start, "right"))


def mark_extrapolated(
    events: Events, design: Design, profiles: pd.DataFrame, start: ArrayLike, end: ArrayLike
) -> Booleans:
    """Mark the spans (profile, span) that rely on times or covariates beyond the profile's data.

    A profile's data are the people in its group. It has none if nobody has its combination of
    categories, or if a number lies outside the observed range. ``start`` and ``end`` broadcast to
    the shape of the result. Covariates that ``profiles`` lacks are ignored.
    """
    shape = np.broadcast_shapes((len(profiles), 1), np.shape(start), np.shape(end))
    starts, ends = np.broadcast_to(start, shape), np.broadcast_to(end, shape)
    names = [name for name in grouping_variables(design) if name in profiles]
    marked = np.ones(shape, dtype=bool)
    units, keys = design.units, profiles[names].copy()
    for name in set(names) & set(design.continuous):  # It takes two values. Use the nearer one.
        low, high = units[name].min(), units[name].max()
        keys[name] = np.where(keys[name] > (low + high) / 2, high, low)
    groups, group_of_pattern = groups_by(design, names)
    members = (
        pd.Series(design.pattern).groupby(group_of_pattern[design.pattern], observed=True).indices
    )
    index_of = {label: index for index, label in enumerate(settings(groups, digits=15))}
    profile_groups = np.array([index_of.get(label, -1) for label in settings(keys, digits=15)])
    first_time = find_first_time(events)
    min_length = _MIN_GAP_FRACTION * (events.exit.max() - first_time)
    for group in np.unique(profile_groups[profile_groups >= 0]):
        gaps = RiskGaps.from_events(events[np.asarray(members[group])], min_length, first_time)
        rows = profile_groups == group
        marked[rows] = gaps.overlap(starts[rows], ends[rows])
    for name in set(design.continuous) & set(profiles):
        marked[~profiles[name].between(units[name].min(), units[name].max())] = True
    return marked
