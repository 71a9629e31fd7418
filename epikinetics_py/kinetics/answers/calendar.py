"""Place exposures and dates on one clock, and decide who counts on each date."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.dates import read_times
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.selection import MAX_TIMES, as_list

Dates = str | date | np.datetime64 | float | Iterable[Any] | None

PEOPLE = ("fixed", "common", "varying", "everyone")

_DAY = pd.Timedelta(days=1)
_SLACK = 1e-9  # Days. A last sample's own date must count, however the subtraction rounds.


class NobodyCountedError(InputError):
    """No participant is exposed and in follow-up on any of the requested dates."""


@dataclass(frozen=True, eq=False)
class Calendar:
    """The ``dates`` wanted, and both them and the ``exposures`` as days from one origin."""

    dates: pd.Series
    days: Floats
    exposures: Floats

    @classmethod
    def checked(cls, prepared: PreparedData, dates: Dates) -> "Calendar":
        """Read dates of the same kind as the data's. None is each day that the samples span."""
        if prepared.specification["time_already_aligned"]:
            raise InputError(
                "This fit has only times since exposure, so it has no calendar. Give prepare_data "
                "the dates of the samples and of the exposures, as {@time} and {@exposure}."
            )
        exposed = prepared.participants["exposure_time"]
        sampled = prepared.observations["observation_time"]
        dated, start = exposed.dtype.kind == "M", max(sampled.min(), exposed.min())
        if dates is not None:
            wanted = _read_dates(dates, exposed)
        elif dated:
            wanted = pd.Series(pd.date_range(start, sampled.max(), normalize=True))
        else:
            first, last = np.floor([start, sampled.max()])
            wanted = pd.Series(first + np.arange(min(last - first + 1, MAX_TIMES + 1)))
            as_list(wanted, "dates", most=MAX_TIMES)
        elapsed = [times - exposed.min() for times in (wanted, exposed)]
        days, exposures = ((own / _DAY if dated else own).to_numpy(float) for own in elapsed)
        return cls(wanted, days, exposures)


@dataclass(frozen=True, eq=False)
class Cells:
    """The distinct means to take. Each person counts in one run of them.

    Attributes
    ----------
    clock
        Each cell's day plus its shift. Less a person's exposure, it is their elapsed time.
    position
        The cell of each date and shift.
    starts, stops
        The ends of each person's run.
    """

    clock: Floats
    position: Integers
    starts: Integers
    stops: Integers

    @classmethod
    def of(cls, calendar: Calendar, shifts: Floats, windows: Floats, people: str) -> "Cells":
        """Count people from exposure to the end of their window, by one of the `PEOPLE` rules."""
        days, grid = calendar.days, calendar.days[:, None] + shifts
        first, last = calendar.exposures - _SLACK, calendar.exposures + windows + _SLACK
        if people in ("fixed", "common"):
            deciding = shifts if people == "common" else np.zeros(1)
            clock, position = grid.ravel(), np.arange(grid.size)
            starts = len(shifts) * days.searchsorted(first - deciding.min())
            stops = len(shifts) * days.searchsorted(last - deciding.max(), side="right")
        else:
            # A later date and an earlier exposure are then the same thing, and share a cell.
            clock, position = np.unique(grid.ravel(), return_inverse=True)
            reach = np.inf if people == "everyone" else 0
            starts = clock.searchsorted(first - reach)
            stops = clock.searchsorted(last + reach, side="right")
        return cls(clock, position.reshape(grid.shape), starts, np.maximum(starts, stops))

    def counts(self, exposures: Floats, first: Floats, last: Floats) -> tuple[Integers, Integers]:
        """Count each cell's people, and by biomarker those outside their ``first`` to ``last``."""
        people = np.zeros(len(self.clock), dtype=int)
        outside = np.zeros((first.shape[1], len(self.clock)), dtype=int)
        for person in np.flatnonzero(self.stops > self.starts):
            run = slice(self.starts[person], self.stops[person])
            elapsed = self.clock[run] - exposures[person]
            people[run] += 1
            start, end = first[person, :, None] - _SLACK, last[person, :, None] + _SLACK
            outside[:, run] += (elapsed < start) | (elapsed > end)
        return people, outside


def _read_dates(dates: Dates, exposed: pd.Series) -> pd.Series:
    given, dated = as_list(dates, "dates", most=MAX_TIMES), exposed.dtype.kind == "M"
    form = "dates such as '2021-05-07'" if dated else "finite numbers"
    problem = InputError(
        "{@dates} must be {form}, like the data's, but has {given}.",
        form=form,
        given=listing(given),
    )
    try:
        (times,) = read_times(pd.Series(given, name="dates"))
    except InputError as error:
        raise problem from error
    if (times.kind != "numbers") != dated or not np.isfinite(times.values).all():
        raise problem
    wanted = pd.Series(np.unique(times.values))
    zone = exposed.dt.tz if dated else None
    if times.kind == "dates with a time zone":
        wanted = wanted.dt.tz_localize("UTC").dt.tz_convert(zone)
    elif zone is not None:
        wanted = wanted.dt.tz_localize(zone)
    return wanted
