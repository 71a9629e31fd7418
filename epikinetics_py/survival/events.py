"""Turn times, dates and event codes into one interval a person."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import (
    as_numbers,
    code,
    find_column,
    find_columns,
    holds_numbers,
    refuse_blanks,
)
from epikinetics_py.inputs.dates import Times, convert_to_days, elapsed, read_times
from epikinetics_py.inputs.rows import refuse_rows
from epikinetics_py.inputs.screening.subjects import FollowUp, OtherColumns
from epikinetics_py.messages import Message
from epikinetics_py.survival.codes import Codes, Coding, read_event_codes

Origin = str | date | np.datetime64 | float | None

KINDS = ("none", "right", "left", "interval")


@dataclass(frozen=True, eq=False)
class Events:
    """Each person is at risk from ``entry``, and has the event in (``lower``, ``upper``].

    Equal ends are an exact event, and an infinite ``upper`` is right censoring.
    """

    entry: Floats
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.entry)

    def __getitem__(self, rows: Integers | Booleans | slice) -> Self:
        return type(self)(self.entry[rows], self.lower[rows], self.upper[rows])

    def without_follow_up(self, marked: Booleans) -> Self:
        """Censor the marked people as they enter, so that they add nothing to a likelihood."""
        lower, upper = (
            np.where(marked, self.entry, self.lower),
            np.where(marked, np.inf, self.upper),
        )
        return type(self)(self.entry, lower, upper)

    @property
    def exact(self) -> Booleans:
        """Mark the events whose time is known."""
        return np.asarray(self.lower == self.upper)

    @property
    def happened(self) -> Booleans:
        """Mark the rows that are not right-censored."""
        return np.isfinite(self.upper)

    @property
    def windowed(self) -> Booleans:
        """Mark the left- and interval-censored rows."""
        return self.happened & ~self.exact

    @property
    def kinds(self) -> Integers:
        """Each row's kind of censoring, as a position in `KINDS`."""
        return np.select([self.exact, ~self.happened, self.lower == self.entry], [0, 1, 2], 3)

    @property
    def exit(self) -> Floats:
        """The last time at which each person was seen."""
        return np.where(self.happened, self.upper, self.lower)

    @property
    def rough_time_at_risk(self) -> Floats:
        """Each person's time at risk, were their event in the middle of its window."""
        return (self.lower + self.exit) / 2 - self.entry


def read_events(
    data: pd.DataFrame,
    *,
    time: str,
    event: str | None,
    time_upper: str | None,
    entry: str | None,
    origin: Origin,
    event_value: Codes,
    censored_value: Codes,
    date_format: str | None,
    time_unit: str | None = None,
    measure: Callable[[dict[str, Times]], dict[str, Floats]] | None = None,
) -> tuple[Events, Coding, FollowUp]:
    """Return the intervals, the event coding, and the follow-up for its checks.

    `prepare_survival_data` describes the arguments. ``measure`` turns the columns of times, by
    their arguments' names, into times from 0. By default it subtracts the origin.
    """
    if time_upper is not None and event == "event" and event not in data.columns:
        event = None
    if event is None and time_upper is None:
        raise InputError("{@event} must name a column, unless {@time_upper} is given.")
    if event is None and (event_value is not None or censored_value is not None):
        raise InputError(
            "{@event_value} and {@censored_value} need a column of codes. Name it with {@event}."
        )
    optional = {"event": event, "time_upper": time_upper, "entry": entry}
    columns = find_columns(
        data, {"time": time} | {key: name for key, name in optional.items() if name is not None}
    )
    clocks = {key: column for key, column in columns.items() if key != "event"}
    if time_upper is not None:
        clocks["time_upper"] = _infinite_as_blank(clocks["time_upper"])
    if origin is not None:
        clocks["origin"] = origin_column(data, origin)
    read = convert_to_days(read_times(*clocks.values(), date_format=date_format), time_unit)
    times = dict(zip(clocks, read, strict=True))
    ends = [times[key] for key in ("time", "time_upper") if key in times]
    if any(end.is_date_only and not end.missing.all() for end in ends):
        # A date with no time of day is a whole day, so the other columns count whole days too.
        times = {key: t.floor_to_date() if t.kind == "dates" else t for key, t in times.items()}
    since = (measure or _since_origin)(times)

    start = since.get("entry", np.zeros(len(data)))
    if entry is not None:
        refuse_blanks(np.isnan(start), columns["entry"])
    had_event, blank, coding = (
        (None, None, Coding())
        if event is None
        else read_event_codes(columns["event"], event_value, censored_value)
    )
    if time_upper is None:
        assert had_event is not None
        assert blank is not None
        refuse_blanks(np.isnan(since["time"]), columns["time"])
        refuse_blanks(blank, columns["event"])
        events = Events(start, since["time"], np.where(had_event, since["time"], np.inf))
    else:
        events = _intervals(start, since["time"], since["time_upper"], columns)
        if had_event is not None and blank is not None:
            refuse_rows(
                (had_event != events.happened) & ~blank,
                "{event!r} disagrees with {time_upper!r}",
                "An event needs an upper end (equal to the lower one if its time is exact), and a "
                "censored row must have none.",
                *columns.values(),
                event=event,
                time_upper=time_upper,
            )
    refuse_rows(
        events.entry > events.lower,
        "Entry ({entry!r}) comes after {time!r}",
        "Correct these times. Nobody can leave follow-up before joining it.",
        *columns.values(),
        entry=entry,
        time=time,
    )
    is_default_coding = event_value is None and time_upper is None
    follow_up = FollowUp(
        table=data,
        times=times,
        entry=events.entry,
        exit=events.exit,
        had_event=events.happened,
        event_column=columns["event"] if is_default_coding else None,
        others=OtherColumns(data, frozenset(c.name for c in (columns | clocks).values())),
    )
    return events, coding, follow_up


def _infinite_as_blank(column: pd.Series) -> pd.Series:
    """Infinity is a usual way to write that there is no upper end."""
    if column.dtype.kind in "mM":
        return column
    if holds_numbers(column):
        return column.mask(column.to_numpy(dtype=float, na_value=np.nan) == np.inf)
    coded = code(column)
    return column.mask(coded.spread(as_numbers(coded.distinct) == np.inf, False))


def origin_column(data: pd.DataFrame, origin: Any) -> pd.Series:
    """Return the column that ``origin`` names, or else its one time for every row."""
    if not pd.api.types.is_scalar(origin) or pd.isna(origin):
        raise InputError(
            "{@origin} must be a column name or one date, not {origin!r}.", origin=origin
        )
    if isinstance(origin, str) and (origin in data.columns or not re.search(r"\d.*\d\d", origin)):
        return find_column(data, origin, "origin")
    column: pd.Series = pd.Series(origin, index=data.index, name="origin")
    return column


def _since_origin(times: dict[str, Times]) -> dict[str, Floats]:
    """Measure every other column from the origin, which is 0 if there is none."""
    origin, since = times.get("origin"), {}
    if origin is not None:
        refuse_blanks(origin.missing, origin.column)
    for key, end in times.items():
        if end is origin:
            continue
        name = end.column.name
        if origin is not None:
            since[key] = elapsed(end, origin)
            problem = Message(
                "{name!r} is before the origin, which makes a negative time,", name=name
            )
            refuse_rows(since[key] < 0, problem, "Correct these.", end.column, origin.column)
        elif end.missing.all():
            since[key] = np.full(len(end.values), np.nan)
        elif end.kind == "numbers":
            since[key] = end.values.copy()  # It may be a view of the user's own array.
            remedy = "Times count up from 0. Correct these."
            refuse_rows(since[key] < 0, "{name!r} is negative", remedy, end.column, name=name)
        else:
            raise InputError(
                "{name!r} holds dates, so say when time starts with {@origin}: a column, such as "
                "the date of randomisation, or one date. {@entry} only starts the time at risk.",
                name=name,
            )
    return since


def _intervals(
    entry: Floats, lower: Floats, upper: Floats, columns: dict[str, pd.Series]
) -> Events:
    first, second = columns["time"].name, columns["time_upper"].name
    no_lower, no_upper, shown = np.isnan(lower), np.isnan(upper), columns.values()
    refuse_rows(
        no_lower & no_upper,
        "{first!r} and {second!r} are both missing",
        "Give at least one end, or remove the rows.",
        *shown,
        first=first,
        second=second,
    )
    refuse_rows(
        upper < lower,
        "The interval is reversed: {second!r} is before {first!r}",
        "Give the last time without the event first, and the first time with it second.",
        *shown,
        second=second,
        first=first,
    )
    refuse_rows(
        no_lower & (upper <= entry),
        "The event had happened by entry, since {second!r} is no later,",
        "These people were never at risk in the study. Correct the times, or remove the rows.",
        *shown,
        second=second,
    )
    return Events(entry, np.where(no_lower, entry, lower), np.where(no_upper, np.inf, upper))
