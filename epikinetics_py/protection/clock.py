"""The clock on which the baseline hazard runs: the calendar, or time since exposure."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, is_number
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.dates import read_times
from epikinetics_py.inputs.rows import listing, show
from epikinetics_py.kinetics.selection import as_list
from epikinetics_py.messages import Argument
from epikinetics_py.survival.periods import MAX_BREAKS, Periods

CLOCKS = ("calendar", "exposure")

_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Clock:
    """Days from an origin. A person's time on it is their offset plus their time since exposure.

    Attributes
    ----------
    name
        One of `CLOCKS`.
    exposures
        Each person's exposure: dates, or numbers of days. They are all 0 unless on the calendar.
    """

    name: str
    exposures: pd.Series

    @classmethod
    def chosen(cls, name: str | None, exposures: pd.Series | None, people: int) -> Self:
        """Take the user's choice, or else the calendar if the exposures are dates."""
        dated = exposures is not None and exposures.dtype.kind == "M"
        if name is None:
            name = "calendar" if dated else "exposure"
        if check_choice(name, "clock", CLOCKS) == "exposure":
            return cls(name, pd.Series(np.zeros(people)))
        if exposures is None:
            raise InputError(
                "{clock} needs to know when each person was exposed, and these data have only "
                "times since exposure. Give the dates as {@time} and {@exposure}.",
                clock=Argument("clock", "calendar"),
            )
        return cls(name, exposures.reset_index(drop=True))

    @property
    def dated(self) -> bool:
        """Whether times on this clock are dates."""
        return self.exposures.dtype.kind == "M"

    @property
    def origin(self) -> Any:
        """Day 0: the first exposure, as a date at midnight or as a number."""
        first = self.exposures.min()
        return first.normalize() if self.dated else float(first)

    @property
    def offsets(self) -> Floats:
        """Each person's exposure, in days from the origin."""
        since = self.exposures - self.origin
        return np.asarray(since / _DAY if self.dated else since, dtype=float)

    @property
    def description(self) -> str:
        """The clock in a few words."""
        return "the calendar" if self.name == "calendar" else "days since exposure"

    def moments(self, days: Floats) -> pd.Series:
        """Turn days from the origin into dates, or into numbers like the exposures'."""
        since = pd.Series(days, dtype=float)
        moments: pd.Series = self.origin + ((since * _DAY).dt.round("s") if self.dated else since)
        return moments

    def texts(self, days: Any) -> list[str]:
        """Write `moments` for a label or a message."""
        return [show(moment) for moment in self.moments(days)]

    def read(self, given: Any, argument: str) -> Floats:
        """The inverse of `moments`. Among dates, numbers are taken as days from the origin."""
        values = as_list(given, argument, most=MAX_BREAKS)
        if all(is_number(value) and np.isfinite(value) for value in values):
            return np.asarray(np.subtract(values, 0 if self.dated else self.origin), dtype=float)
        form = "dates such as '2024-03-01', or else " if self.dated else ""
        problem = InputError(
            "{argument} must be {form}finite numbers of days, since the baseline hazard runs on "
            "{description}, but has {values}.",
            argument=Argument(argument),
            form=form,
            description=self.description,
            values=listing(values),
        )
        try:
            (times,) = read_times(pd.Series(values, name=argument))
        except InputError as error:
            raise problem from error
        if not self.dated or times.kind == "numbers" or times.missing.any():
            raise problem
        return np.asarray((pd.Series(times.values) - self.origin) / _DAY, dtype=float)

    def checked_breaks(self, given: Any, first: float, last: float) -> tuple[float, ...]:
        """Require increasing times inside follow-up, which runs from ``first`` to ``last``."""
        if pd.api.types.is_list_like(given) and hasattr(given, "__len__") and not len(given):
            return ()
        cuts = self.read(given, "breaks")
        if (np.diff(cuts) <= 1e-9 * np.abs(cuts[1:])).any():
            raise InputError(
                "{@breaks} must increase, but is {times}.", times=listing(self.texts(cuts), 20)
            )
        if len(outside := cuts[(cuts <= first) | (cuts >= last)]):
            raise InputError(
                "{@breaks} has {outside}, but follow-up runs from {times} on {description}. Give "
                "only the times between those at which the hazard may change.",
                outside=listing(list(self.moments(outside))),
                times=" to ".join(self.texts([first, last])),
                description=self.description,
            )
        return tuple(cuts.tolist())


@dataclass(frozen=True)
class NamedPeriods(Periods):
    """Periods whose ``ends``, from the origin through the breaks, have names such as dates."""

    ends: tuple[str, ...] = ("0",)

    @property
    def labels(self) -> list[str]:
        """Names such as ``2024-01-08 to 2024-03-01`` and ``after 2024-03-01``."""
        spans = (f"{start} to {end}" for start, end in pairwise(self.ends))
        return [*spans, f"after {self.ends[-1]}"]
