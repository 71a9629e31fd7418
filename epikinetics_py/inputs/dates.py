"""Read times, whether numbers or dates, and measure the days between them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import (
    Coded,
    as_numbers,
    code,
    holds_numbers,
    label_text,
    read_numbers,
)
from epikinetics_py.inputs.rows import refuse_rows
from epikinetics_py.messages import Argument, Message, join_messages

Dates = NDArray[np.datetime64]

DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

_DAY = np.timedelta64(1, "D")
_UNIT = "datetime64[us]"
_NO_DATE = np.datetime64("NaT", "us")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S")
_ZONE = r"\d:\d\d[\d:.]*\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"


@dataclass(frozen=True, eq=False)
class Times:
    """A column of times: floats, or dates (in UTC if they came with a time zone)."""

    column: pd.Series
    values: NDArray[Any]
    kind: Literal["numbers", "dates", "dates with a time zone"]

    @property
    def missing(self) -> Booleans:
        """Mark the rows with no time."""
        return np.asarray(np.isnan(self.values))

    @property
    def needs_unit(self) -> bool:
        """Whether these are plain numbers, which do not say what they count."""
        return self.kind == "numbers" and self.column.dtype.kind != "m"

    @property
    def is_date_only(self) -> bool:
        """Whether these are dates, none of which has a time of day."""
        return self.kind == "dates" and bool(
            np.all((self.values == self.floor_to_date().values) | self.missing)
        )

    def floor_to_date(self) -> "Times":
        """Drop the times of day of dates."""
        return replace(self, values=self.values.astype("datetime64[D]").astype(_UNIT))


def read_times(*columns: pd.Series, date_format: str | None = None) -> list[Times]:
    """Read columns that hold the same kind of time. Blanks become NaN or NaT."""
    if date_format is not None:
        _check_format(date_format, columns)
    times = [_read_column(column, date_format) for column in columns]
    known = [time for time in times if not time.missing.all()]
    for other in known[1:]:
        if other.kind != known[0].kind:
            raise InputError(
                "{column!r} holds {kind}, but {other_column!r} holds {other_kind}. Give both in "
                "the same form.",
                column=known[0].column.name,
                kind=known[0].kind,
                other_column=other.column.name,
                other_kind=other.kind,
            )
    return times


def convert_to_days(times: list[Times], time_unit: str | None) -> list[Times]:
    """Convert the columns of plain numbers from ``time_unit`` to days."""
    if time_unit is None or check_choice(time_unit, "time_unit", DAYS_PER_UNIT) == "days":
        return times
    if not any(time.needs_unit and not time.missing.all() for time in times):
        raise InputError("{@time_unit} is for times given as numbers, and none are. Leave it out.")
    days = DAYS_PER_UNIT[time_unit]
    return [replace(t, values=t.values * days) if t.needs_unit else t for t in times]


def elapsed(end: Times, start: Times) -> Floats:
    """Subtract times, giving days for dates, and NaN where either is missing.

    An ``end`` with no time of day is a whole day, so it is measured from the start's date.
    """
    if end.kind != start.kind:  # One of them is wholly blank.
        return np.full(len(end.values), np.nan)
    if end.kind == "numbers":
        return np.asarray(end.values - start.values)
    starts = start.values
    if end.kind == "dates" and not start.is_date_only:
        dates = start.floor_to_date().values
        starts = np.where(end.is_date_only | (end.values == dates), dates, starts)
    return np.asarray((end.values - starts) / _DAY)


def as_column(times: Times) -> pd.Series:
    """Return times as a column that `read_times` reads back unchanged."""
    column = pd.Series(times.values, times.column.index, name=times.column.name)
    return column.dt.tz_localize("UTC") if times.kind == "dates with a time zone" else column


def _check_format(date_format: object, columns: tuple[pd.Series, ...]) -> None:
    parts = (("%Y", "%y"), ("%m", "%b", "%B", "%j"), ("%d", "%j"))
    if not isinstance(date_format, str) or not all(
        any(directive in date_format for directive in part) for part in parts
    ):
        raise InputError(
            "{@date_format} must place the day, month and year, as in '%d/%m/%Y', not "
            "{date_format!r}.",
            date_format=date_format,
        )
    if all(column.dtype.kind in "mM" for column in columns):
        raise InputError("{@date_format} is for dates written as text, and none are. Leave it out.")


def _read_column(column: pd.Series, date_format: str | None) -> Times:
    if column.dtype.kind == "m":
        return Times(column, column.to_numpy() / _DAY, "numbers")
    if column.dtype.kind == "M":
        stamps = pd.DatetimeIndex(column)
        if stamps.tz is None:
            return Times(column, stamps.to_numpy(_UNIT), "dates")
        return Times(column, stamps.tz_convert(None).to_numpy(_UNIT), "dates with a time zone")
    if holds_numbers(column) and date_format is None:
        return _read_days(column)
    coded = code(column)
    # Going by the majority lets the error point at the odd rows out.
    numeric = np.isfinite(as_numbers(coded.distinct[:1000]))
    if date_format is None and 2 * numeric.sum() >= len(numeric):
        return _read_days(column)
    return _read_dates(coded, date_format)


def _read_days(column: pd.Series) -> Times:
    days = read_numbers(column, "Give numbers throughout, or dates throughout.")
    packed = (days >= 1900_01_01) & (days <= 2100_12_31)
    if packed.any() and (packed | np.isnan(days)).all():
        text = pd.Index([label_text(day) for day in pd.unique(days[packed])])
        if not np.isnat(_parse(text, "%Y%m%d")).any():
            refuse_rows(
                packed,
                "{column!r} looks like dates written as numbers, which cannot be subtracted,",
                "Pass {date_format}.",
                column,
                column=column.name,
                date_format=Argument("date_format", "%Y%m%d"),
            )
    return Times(column, days, "numbers")


def _read_dates(coded: Coded, date_format: str | None) -> Times:
    column = coded.column
    text = pd.Index([label_text(value).strip() for value in coded.distinct.tolist()], dtype="str")
    # pandas would take "2021" and "2021-03" for days, and "now" for the present.
    lengths = text.str.len()
    standard = text.where(lengths >= 8)
    if date_format is None:
        dates = _parse(standard, "ISO8601")
        if np.isnat(dates).any():
            spelt = _parse_spellings(standard.where(np.isnat(dates)), coded)
            _refuse_half_converted(dates, spelt, coded)
            dates = _or_else(dates, spelt)
        remedy = Message(
            "Correct these, or say how dates are written, as in {example}.",
            example=Argument("date_format", "%d/%m/%y"),
        )
    else:
        dates = _parse(text.where(lengths >= 6), date_format)
        if not date_format.lower().startswith("%y"):
            dates = _or_else(
                dates, _parse(standard.where(standard.str.match(r"\d{4}-")), "ISO8601")
            )
        remedy = Message(
            "Correct these, or change {given}.", given=Argument("date_format", date_format)
        )
    # A year such as 15 or 0221 is a misreading or a slip.
    dates[(dates < np.datetime64("1800")) | (dates >= np.datetime64("2200"))] = _NO_DATE
    values = coded.spread(dates, _NO_DATE)
    if text[np.isnat(dates)].str.fullmatch(r"[34]\d{4}").any():
        hint = "A number such as 45578 may be a spreadsheet's date: format its cell as one."
        remedy = join_messages([remedy, hint])
    refuse_rows(
        np.isnat(values) & ~coded.blank(),
        "{column!r} is not a date",
        remedy,
        column,
        column=column.name,
    )

    zoned = np.asarray(text.str.contains(_ZONE), dtype=bool)
    if not zoned.any():
        return Times(column, values, "dates")
    refuse_rows(
        coded.spread(~zoned & ~np.isnat(dates), False),
        "{column!r} lacks the time zone that its other rows have",
        "Give a time zone in every row or in none.",
        column,
        column=column.name,
    )
    return Times(column, values, "dates with a time zone")


def _refuse_half_converted(standard: Dates, spelt: Dates, coded: Coded) -> None:
    """Catch a spreadsheet that took the days up to 12 for months, and left the others as text."""
    converted, left = (pd.DatetimeIndex(dates).dropna().day for dates in (standard, spelt))
    if min(len(converted), len(left)) >= 4 and converted.max() <= 12 < left.min():
        refuse_rows(
            coded.spread(~np.isnat(standard), False),
            "{column!r} is text wherever the day is above 12, so a spreadsheet may have swapped "
            "the day and the month",
            "Check these against the source. If they are right, give {@date_format} for the rest.",
            coded.column,
            column=coded.column.name,
        )


def _parse(text: pd.Index, date_format: str) -> Dates:
    try:
        stamps = pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    except ValueError as error:
        raise InputError(
            "{@date_format} {date_format!r} cannot be used: {error}.",
            date_format=date_format,
            error=error,
        ) from None
    return stamps.tz_convert(None).to_numpy(_UNIT, copy=True)


def _or_else(dates: Dates, others: Dates) -> Dates:
    return np.where(np.isnat(dates), others, dates)


def _parse_any(text: pd.Index, *formats: str) -> Dates:
    dates: Dates = np.full(len(text), _NO_DATE)
    for date_format in formats:
        for clock in _CLOCKS:
            dates = _or_else(dates, _parse(text, date_format + clock))
    return dates


def _parse_spellings(text: pd.Index, coded: Coded) -> Dates:
    """Read dates that end in the year, with one order of day and month for the whole column."""
    text = text.str.replace(r"[-/.,\s]+", " ", regex=True)
    text = text.str.replace(r"(?i)(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    text = text.str.replace(r"(?i)\bsept\b", "Sep", regex=True)
    day_first, month_first = _parse_any(text, "%d %m %Y"), _parse_any(text, "%m %d %Y")
    only_day_first = np.isnat(month_first) & ~np.isnat(day_first)
    only_month_first = np.isnat(day_first) & ~np.isnat(month_first)
    column = coded.column
    if only_day_first.any() and only_month_first.any():
        rarer = min(only_day_first, only_month_first, key=np.count_nonzero)
        refuse_rows(
            coded.spread(rarer, False),
            "{column!r} mixes day-first and month-first dates. The rarer order is",
            "Write every date the same way, ideally as 2021-04-15.",
            column,
            column=column.name,
        )
    if not only_day_first.any() and not only_month_first.any():
        refuse_rows(
            coded.spread(~np.isnat(day_first) & (day_first != month_first), False),
            "{column!r} is ambiguous: the day or the month could come first",
            "Say which with {@date_format}, as in '%d/%m/%Y' or '%m/%d/%Y'.",
            column,
            column=column.name,
        )
    numeric = month_first if only_month_first.any() else day_first
    return _or_else(numeric, _parse_any(text, *_NAMED_MONTHS))
