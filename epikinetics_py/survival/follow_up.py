"""How a study would have seen each person's event, had it come at another time.

The data do not say how long someone with an event would have been followed, or how someone without
one would have been examined. Both are drawn from the other people.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.survival.events import Events

_MOST_GROUPS = 12


@dataclass(frozen=True, eq=False)
class _Leaving:
    """The Kaplan-Meier estimate of when a group's follow-up ends, for its ``rows`` with events."""

    rows: Integers
    origin: Floats  # of each row's clock
    reached: Floats  # each row's cumulative hazard of leaving, when last seen
    times: Floats  # with infinity last, for those who never leave
    cumulative: Floats

    @classmethod
    def of(cls, events: Events, members: Integers) -> Self:
        own = events[members]
        left, seen = ~own.happened, own.happened
        # A study may close on one day, or follow each person for a set time after their entry.
        by_stay = left.any() and (own.lower - own.entry)[left].var() < own.lower[left].var()
        origin = own.entry * by_stay
        times, leaving = np.unique((own.lower - origin)[left], return_counts=True)
        entered = np.searchsorted(np.sort(own.entry - origin), times, side="right")
        present = entered - np.searchsorted(np.sort(own.lower - origin), times)
        # The bound keeps the sum finite for anyone who enters after everyone else has gone.
        cumulative = -np.log(np.maximum(1 - leaving / present, 1e-30)).cumsum()
        reached = np.append(0, cumulative)[np.searchsorted(times, (own.upper - origin)[seen])]
        return cls(members[seen], origin[seen], reached, np.append(times, np.inf), cumulative)

    def draw(self, rng: np.random.Generator) -> Floats:
        level = self.reached + rng.standard_exponential(len(self.rows))
        return self.origin + self.times[np.searchsorted(self.cumulative, level)]


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A study's entries, censoring and visits.

    Attributes
    ----------
    events
        What was seen.
    leaving
        When follow-up would have ended for those with an event, for each group.
    closes
        The time at which it ends for anyone who is left, which is infinite if nobody was censored.
    gaps
        For each event, the time between visits: 0 if it was exact, and otherwise its window's.
    """

    events: Events
    leaving: tuple[_Leaving, ...]
    closes: float
    gaps: Floats

    @classmethod
    def of(cls, events: Events, group: Integers) -> Self:
        """Learn the follow-up, for each ``group`` (numbered from 0) if there are few."""
        gaps = (events.upper - events.lower)[events.happened]
        if len(gaps) and ((events.lower == events.entry) & ~events.exact)[events.happened].all():
            # Every event is left-censored, so each person was examined once, at a known time.
            return cls(events, (), np.inf, np.full(len(gaps), np.inf))
        group = group * (group.max() < _MOST_GROUPS)
        members = [np.flatnonzero(group == at) for at in range(group.max() + 1)]
        closes = np.inf if events.happened.all() else float(events.exit.max())
        return cls(events, tuple(_Leaving.of(events, rows) for rows in members), closes, gaps)

    def observe(self, onset: Floats, rng: np.random.Generator) -> Events:
        """Return the intervals that would be recorded for events at these times, after entry."""
        events = self.events
        end = events.exit
        for leaving in self.leaving:
            end[leaving.rows] = np.clip(leaving.draw(rng), end[leaving.rows], self.closes)
        seen = onset <= end
        lower, upper = np.where(seen, onset, end), np.where(seen, onset, np.inf)
        if self.gaps.any():
            gap = rng.choice(self.gaps, len(events))
            gap[events.happened] = self.gaps
            rows = np.flatnonzero(seen & (gap > 0))
            own = events[rows]
            # Visits run both ways from the last real one, so a row can get its own window back.
            gap = np.where(np.isinf(gap[rows]), own.exit - own.entry, gap[rows])
            visit = own.exit + gap * np.ceil((onset[rows] - own.exit) / gap)
            lower[rows] = np.maximum(visit - gap, own.entry)
            upper[rows] = np.minimum(visit, end[rows])
        return Events(events.entry, lower, upper)
