"""Weigh all that a table says of each result: its value, mark, limits, status and bounds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.bounds import Bounds, check_within, read_bounds
from epikinetics_py.inputs.censoring import (
    INTERVAL,
    LEFT,
    NONE,
    RIGHT,
    Measurements,
    Scale,
    read_intervals,
    read_status,
    refuse_unlogged,
)
from epikinetics_py.inputs.columns import Coded
from epikinetics_py.inputs.dilution import Titres, read_dilution
from epikinetics_py.inputs.limits import Limit, read_limit
from epikinetics_py.inputs.ranges import assay_range
from epikinetics_py.inputs.rows import refuse_rows
from epikinetics_py.inputs.values import Values
from epikinetics_py.messages import Argument, Message

# A table may carry these arguments with it, each in a column of a fixed name.
CARRIED = {
    argument: f"value_{argument}"
    for argument in ("lower_limit", "upper_limit", "censoring", "lower_bound", "upper_bound")
}


@dataclass(frozen=True, eq=False)
class Results:
    """A table's results as given. ``limits`` holds one column for `LEFT` and one for `RIGHT`."""

    values: Values
    markers: Coded
    limits: dict[int, pd.Series]
    status: pd.Series | None
    bounds: Bounds | None

    @cached_property
    def bounded(self) -> Booleans:
        """Mark the rows that have bounds of their own."""
        return np.zeros_like(self.values.skipped) if self.bounds is None else self.bounds.given

    @cached_property
    def stated(self) -> Integers:
        """The censoring code that each row's mark or bounds give it."""
        side = self.values.side
        return side if self.bounds is None else np.where(self.bounded, self.bounds.kind, side)

    def has_marks(self, side: int) -> Booleans:
        """Mark the rows of each biomarker that has a mark on ``side``."""
        marker = self.markers.codes
        counts = np.bincount(marker[self.values.side == side], minlength=len(self.markers.distinct))
        return np.asarray((counts > 0)[marker])

    def censoring_codes(self) -> Integers:
        """Say how each row is censored, before any dilution steps."""
        stated, number = self.stated, self.values.number
        own = (stated != NONE) | self.bounded
        if self.status is not None:
            status = self.status.to_numpy()
            refuse_rows(
                own & (status != stated) & ~((stated == INTERVAL) & (status == NONE)),
                "{status!r} contradicts the value's own mark or bounds",
                "Correct one of them, or leave {@censoring} out.",
                self.status,
                *self._shown,
                status=self.status.name,
            )
            return np.where(own, stated, status)
        codes = stated.astype(np.int64)
        for side, limit in self.limits.items():
            beyond = side * (number - limit.to_numpy())
            codes[~own & ((beyond > 0) | ((beyond == 0) & ~self.has_marks(side)))] = side
        return codes

    @property
    def _shown(self) -> tuple[pd.Series, ...]:
        return (self.values.column, *(self.bounds.columns if self.bounds else ()))

    def intervals(self, scale: Scale, dilution: Limit, data: pd.DataFrame) -> "Intervals":
        """Give each row its interval, and what it takes to report another value as it would."""
        values, status = self.values, self.status
        fold = read_dilution(dilution, data, self.markers)
        if status is not None:
            spans = self.stated == INTERVAL
            refuse_rows(
                (status.to_numpy() == INTERVAL) & ~spans & (fold is None or np.isnan(fold)),
                "{status!r} says interval-censored, but nothing gives the interval,",
                "Give {@dilution}, or {@lower_bound} and {@upper_bound}.",
                values.column,
                status=status.name,
            )
        if fold is None and self.bounds is None and not values.side.any():
            lower, upper = self.limits.values()
            plain = read_intervals(values.column, lower, upper, status, scale, value=values.number)
            return Intervals(plain, {}, [])

        fold = np.full(len(data), np.nan) if fold is None else np.where(self.bounded, np.nan, fold)
        codes = self.censoring_codes()
        measured = self._measure(codes, fold, scale)
        titres = Titres(measured, fold, self.markers, scale)
        # A status records only the side. Without one, a value at its limit may be a real titre.
        unmarked = (self.stated == NONE) & (status is None)
        at_limit = unmarked & (measured.value == np.where(codes == LEFT, *self._given_limits))
        measured, notes = titres.widen(values.inclusive, unmarked, at_limit)
        if self.bounds is not None:
            measured = _with_bounds(measured, self.bounds, scale)
        self._check_marks(measured, scale)
        ranges = {
            name: assay_range(side, measured, self.stated == side, self.markers.codes, scale)
            for name, side in (("range_lower", LEFT), ("range_upper", RIGHT))
        }
        return Intervals(measured, {"dilution": fold, **ranges}, notes)

    @property
    def _given_limits(self) -> list[Floats]:
        return [limit.to_numpy() for limit in self.limits.values()]

    def _measure(self, codes: Integers, fold: Floats, scale: Scale) -> Measurements:
        """Put each mark's limit in place, and make the checks that plain numbers get."""
        column, stated = self.values.column, self.stated
        own = value = self.values.number
        if self.bounds is not None:
            check_within(self.values, self.bounds)
            own = np.where(self.bounded, self.bounds.end, own)
            unread = np.isnan(value) | (value == 0) | (self.values.side != NONE)
            value = np.where(unread, own, value)
        limits, readable = {}, {}
        for side, given in self.limits.items():
            marked = stated == side
            limits[side] = given.mask(marked & ~np.isnan(own), own)
            limit = limits[side].to_numpy()
            refuse_rows(
                marked & np.isnan(limit),
                "{column!r} refers to the assay's limit, but there is no {argument},",
                "Give {argument} for these rows.",
                column,
                argument=Argument(str(given.name)),
                column=column.name,
            )
            if scale.name == "natural":
                problem = Message(
                    "{column!r} has a mark whose limit is not positive", column=column.name
                )
                remedy = (
                    "Correct these. For values that are logarithms, give their base with {@scale}."
                )
                refuse_rows(marked & (own <= 0), problem, remedy, column)
            value = np.where(marked & np.isnan(value), limit, value)
            readable[side] = self.has_marks(side) | self.bounded | ~np.isnan(fold)
        name = "censoring" if self.status is None else self.status.name
        if self.status is None and self.bounds is not None:
            name = "lower_bound and upper_bound"
        status = pd.Series(np.where(codes == INTERVAL, NONE, codes), column.index, name=name)
        lower, upper = limits.values()
        return read_intervals(column, lower, upper, status, scale, value=value, readable=readable)

    def _check_marks(self, measured: Measurements, scale: Scale) -> None:
        """Require a given limit to be the mark's own, or the step at which the mark starts."""
        for side, given in self.limits.items():
            own, edge = measured.side(side)
            limit = given.to_numpy()
            rows = (self.stated == side) & ~np.isnan(limit)
            agrees = np.isclose(own[rows], limit[rows], rtol=1e-9, atol=0)
            if scale.name == "natural":
                limit = np.maximum(limit, 0)
            rows[rows] = ~(agrees | np.isclose(edge[rows], scale.to_model(limit[rows]), rtol=0))
            refuse_rows(
                rows,
                "The limit in the result itself contradicts {argument}",
                "Each mark or bound carries its own limit, so leave {argument} out, or give these "
                "rows the limit that they state.",
                *self._shown,
                given,
                argument=Argument(str(given.name)),
            )


@dataclass(frozen=True, eq=False)
class Intervals:
    """Measurements, further columns on how they were reported, and the choices made, in words."""

    measurements: Measurements
    reporting: dict[str, Floats]
    notes: list[str]


def read_results(
    data: pd.DataFrame, values: Values, markers: Coded, *, natural: bool, **options: Any
) -> Results:
    """Read the arguments in `CARRIED`, given as ``options``, for a table's values."""
    censoring = options["censoring"]
    return Results(
        values,
        markers,
        {
            side: read_limit(options[name], name, data, markers)
            for side, name in ((LEFT, "lower_limit"), (RIGHT, "upper_limit"))
        },
        None if censoring is None else read_status(censoring, data),
        read_bounds(data, options["lower_bound"], options["upper_bound"], natural=natural),
    )


def _with_bounds(measured: Measurements, bounds: Bounds, scale: Scale) -> Measurements:
    spans = bounds.kind == INTERVAL
    lower, upper = (np.where(spans, end, np.nan) for end in (bounds.lower, bounds.upper))
    if scale.name != "natural":
        refuse_unlogged(scale.to_model(upper), bounds.columns[1])
    return replace(
        measured,
        censoring_code=np.where(spans, INTERVAL, measured.censoring_code),
        interval_lower=np.where(spans, scale.to_model(lower), measured.interval_lower),
        interval_upper=np.where(spans, scale.to_model(upper), measured.interval_upper),
    )
