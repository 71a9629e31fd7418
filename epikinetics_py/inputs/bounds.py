"""Read a pair of columns that bound each result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.censoring import INTERVAL, LEFT, NONE, RIGHT
from epikinetics_py.inputs.columns import find_columns, read_numbers
from epikinetics_py.inputs.rows import refuse_rows
from epikinetics_py.inputs.values import Values
from epikinetics_py.messages import Message


@dataclass(frozen=True, eq=False)
class Bounds:
    """The ends of each row's interval on the input's scale, infinite where open."""

    lower: Floats
    upper: Floats
    columns: tuple[pd.Series, ...]

    @property
    def given(self) -> Booleans:
        """Mark the rows with at least one end."""
        return np.asarray(np.isfinite(self.lower) | np.isfinite(self.upper))

    @property
    def kind(self) -> Integers:
        """Each row's censoring code, which is `NONE` for equal ends and for no ends."""
        exact = ~self.given | (self.lower == self.upper)
        cases = [exact, np.isinf(self.lower), np.isinf(self.upper)]
        return np.select(cases, [NONE, LEFT, RIGHT], INTERVAL)

    @property
    def end(self) -> Floats:
        """The lower end if there is one, or else the upper."""
        return np.where(np.isfinite(self.lower), self.lower, self.upper)


def read_bounds(
    data: pd.DataFrame, lower: str | None, upper: str | None, *, natural: bool
) -> Bounds | None:
    """Read two columns of bounds. A blank or infinite end is open, and so is a ``natural`` 0."""
    if lower is None and upper is None:
        return None
    if lower is None or upper is None:
        raise InputError(
            "{@lower_bound} and {@upper_bound} go together. Name both columns, and leave an open "
            "end blank. For an assay's limit, use {@lower_limit} or {@upper_limit}."
        )
    columns = tuple(find_columns(data, {"lower_bound": lower, "upper_bound": upper}).values())
    ends = []
    for column, open_end in zip(columns, (-np.inf, np.inf), strict=True):
        end = read_numbers(column, "Give a number, or leave an open end blank.", allow=open_end)
        if natural:
            remedy = "Give a positive bound, or 0 or a blank for an open end."
            refuse_rows(
                np.isfinite(end) & (end < 0),
                "{column!r} is negative",
                remedy,
                column,
                column=column.name,
            )
        ends.append(np.where(np.isnan(end) | (natural & (end == 0)), open_end, end))
    problem = Message("{lower!r} is above {upper!r}", lower=lower, upper=upper)
    refuse_rows(ends[0] > ends[1], problem, "Check that the two are not swapped.", *columns)
    return Bounds(ends[0], ends[1], columns)


def check_within(values: Values, bounds: Bounds) -> None:
    """Require any value that stands beside bounds to agree with them."""
    number, side = values.number, values.side
    placeholder = (number == 0) & (bounds.kind != NONE)
    outside = ((number < bounds.lower) & (side != RIGHT)) | (number > bounds.upper)
    outside |= (side == RIGHT) & (number > bounds.lower)
    refuse_rows(
        bounds.given & ((outside & ~placeholder) | ((side != NONE) & (side != bounds.kind))),
        "{column!r} contradicts its bounds",
        "Correct the value or the bounds. A row with bounds may leave its value blank.",
        values.column,
        *bounds.columns,
        column=values.column.name,
    )
