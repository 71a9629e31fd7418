"""Turn values, assay limits and any recorded status into one interval a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.checks import check_choice, check_number
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import Coded, code, find_column, label_text, read_numbers
from epikinetics_py.inputs.limits import by_row
from epikinetics_py.inputs.rows import refuse_rows
from epikinetics_py.messages import Argument, to_argument

LEFT, NONE, RIGHT, INTERVAL = -1, 0, 1, 2
STATUS_NAMES = {LEFT: "left", NONE: "none", RIGHT: "right", INTERVAL: "interval"}
_STATUS_CODES = {
    **dict.fromkeys(("left", "lower", "-1", "<"), LEFT),
    **dict.fromkeys(("none", "uncensored", "0", "="), NONE),
    **dict.fromkeys(("right", "upper", "1", ">"), RIGHT),
    "interval": INTERVAL,
}
LOG_BASES = {"log2": 2.0, "log10": 10.0, "ln": np.e}
SCALES = ("natural", *LOG_BASES)
_LARGEST_LOG2 = 100  # 2**100 is about 1e30, which no assay reports.


@dataclass(frozen=True)
class Scale:
    """The scale that values come on, and the value that is 0 in the model's log2 units."""

    name: str
    reference_value: float

    @classmethod
    def checked(cls, name: object, reference_value: object) -> "Scale":
        """Make a scale from the user's arguments."""
        return cls(
            check_choice(name, "scale", SCALES),
            check_number(reference_value, "reference_value", above=0),
        )

    @property
    def doublings_per_unit(self) -> float:
        """The log2 units in one unit of a logarithmic scale."""
        return float(np.log2(LOG_BASES[self.name]))

    def to_model(self, values: Floats) -> Floats:
        """Convert to log2 units. On the natural scale, 0 becomes minus infinity."""
        if self.name != "natural":
            return values * self.doublings_per_unit
        with np.errstate(divide="ignore"):
            return np.asarray(np.log2(values / self.reference_value))


@dataclass(frozen=True, eq=False)
class Measurements:
    """Values and limits on the input's scale, each row's status, and its interval in log2 units."""

    value: Floats
    lower_limit: Floats
    upper_limit: Floats
    censoring_code: Integers
    interval_lower: Floats
    interval_upper: Floats

    def side(self, side: int) -> tuple[Floats, Floats]:
        """Return the limits on one side, and the end of the interval that is finite beyond them."""
        if side == LEFT:
            return self.lower_limit, self.interval_upper
        return self.upper_limit, self.interval_lower


def find_status_column(given: Any, data: pd.DataFrame) -> pd.Series:
    """Return the ``censoring`` argument as one status a row, as written."""
    if isinstance(given, str) and (given in data.columns or _status_code(given) is None):
        return find_column(data, given, "censoring")
    if not pd.api.types.is_scalar(given):
        column = by_row(given, "censoring", data)
        return column.rename(getattr(given, "name", None) or "censoring")
    if _status_code(given) is None:
        raise InputError(
            "{@censoring} cannot be {given!r}. Use 'left', 'none' or 'right', or -1, 0 or 1.",
            given=given,
        )
    constant: pd.Series = pd.Series(given, index=data.index, name="censoring")
    return constant


def parse_statuses(coded: Coded) -> Floats:
    """Return each row's key of `STATUS_NAMES`, or NaN if its status is not recognised."""
    statuses = np.array([_status_code(value) for value in coded.distinct], dtype=float)
    return np.asarray(coded.spread(statuses, np.nan))


def read_status(given: Any, data: pd.DataFrame) -> pd.Series:
    """Read the ``censoring`` argument as one of the keys of `STATUS_NAMES` a row."""
    column = find_status_column(given, data)
    status = parse_statuses(code(column))
    refuse_rows(
        np.isnan(status),
        "{column!r} is missing or not recognised",
        "Use 'left', 'none' or 'right', or -1, 0 or 1, or say which each code means with "
        "{@censoring_codes}.",
        column,
        column=column.name,
    )
    return pd.Series(status.astype(np.int64), index=data.index, name=column.name)


def translate_statuses(given: Any, codes: Mapping[Any, str], data: pd.DataFrame) -> pd.Series:
    """Replace the statuses that ``codes`` declares by their names. A blank becomes ``none``."""
    if given is None or not isinstance(codes, Mapping):
        raise InputError(
            "{@censoring_codes} says what the codes in {@censoring} mean, as in {example}, and "
            "needs that column too.",
            example=Argument("censoring_codes", {1: "left"}),
        )
    meanings = {
        _normalise_status(key): check_choice(
            name, to_argument("censoring_codes", key), STATUS_NAMES.values()
        )
        for key, name in codes.items()
    }
    coded = code(find_status_column(given, data))
    names = [meanings.get(_normalise_status(cell), label_text(cell)) for cell in coded.distinct]
    statuses = np.where(coded.blank(), "none", coded.spread(np.array(names, dtype=object), ""))
    return pd.Series(statuses, data.index, name=coded.column.name)


def _normalise_status(value: object) -> str:
    return label_text(value).strip().lower().removesuffix(".0")


def _status_code(value: object) -> int | None:
    return _STATUS_CODES.get(_normalise_status(value))


def read_intervals(
    column: pd.Series,
    lower: pd.Series,
    upper: pd.Series,
    status: pd.Series | None,
    scale: Scale,
    *,
    value: Floats | None = None,
    readable: Mapping[int, Booleans] | None = None,
) -> Measurements:
    """Check values against their limits, and give each its interval.

    With no ``status``, a value at or beyond a limit is censored. ``value`` holds the column's
    numbers if they are read already. ``readable`` marks, for each side, the rows that may be
    uncensored at the limit itself.
    """
    value = read_numbers(column) if value is None else value
    low, high = lower.to_numpy(), upper.to_numpy()
    check_limits(lower, upper, scale)
    if status is None:
        codes = (value >= high).astype(np.int64) - (value <= low)
    else:
        codes = status.to_numpy()
        _check_status(value, column, lower, upper, status, readable)
    left, exact, right = codes == LEFT, codes == NONE, codes == RIGHT
    refuse_rows(
        np.isnan(value) & exact,
        "{column!r} is missing",
        "Remove rows that were not measured. Mark those beyond a limit with {@censoring}.",
        column,
        column=column.name,
    )
    if scale.name == "natural":
        refuse_rows(
            (value < 0) | ((value == 0) & exact),
            "{column!r} is not positive",
            "If 0 means too low to measure, set {@lower_limit}. Declare other codes with "
            "{@codes}. For values that are logarithms already, give their base with {@scale}: "
            "log10, ln or log2.",
            column,
            column=column.name,
        )
    else:
        refuse_unlogged(scale.to_model(np.where(exact, value, 0)), column)
    level = scale.to_model(np.where(left, low, np.where(right, high, value)))
    return Measurements(
        value, low, high, codes, np.where(left, -np.inf, level), np.where(right, np.inf, level)
    )


def refuse_unlogged(values: Floats, column: pd.Series) -> None:
    """Refuse log2 levels of values that are said to be logarithms, but are too large for that."""
    refuse_rows(
        np.abs(values) > _LARGEST_LOG2,
        "{column!r} is too large to be a logarithm",
        "On a logarithmic scale, values and limits are both logarithms. Otherwise leave {@scale} "
        "out.",
        column,
        column=column.name,
    )


def check_limits(lower: pd.Series, upper: pd.Series, scale: Scale) -> None:
    """Require limits that suit the scale, with the lower below the upper."""
    for limit in (lower, upper):
        if scale.name == "natural":
            remedy = "Give a positive limit, or a missing value where there is none."
            refuse_rows(
                limit.to_numpy() <= 0,
                "{argument} is not positive",
                remedy,
                limit,
                argument=Argument(str(limit.name)),
            )
        else:
            refuse_unlogged(scale.to_model(limit.to_numpy()), limit)
    refuse_rows(
        lower.to_numpy() >= upper.to_numpy(),
        "{@lower_limit} is not below {@upper_limit}",
        "Check that the two are not swapped.",
        lower,
        upper,
    )


def _check_status(
    value: Floats,
    column: pd.Series,
    lower: pd.Series,
    upper: pd.Series,
    status: pd.Series,
    readable: Mapping[int, Booleans] | None,
) -> None:
    codes = status.to_numpy()
    for side, limit, inside in ((LEFT, lower, "above"), (RIGHT, upper, "below")):
        bound, name = limit.to_numpy(), STATUS_NAMES[side]
        refuse_rows(
            (codes == side) & np.isnan(bound),
            "{status!r} says {name}-censored, but there is no {argument},",
            "Give {argument} for these rows.",
            column,
            argument=Argument(str(limit.name)),
            status=status.name,
            name=name,
        )
        beyond = side * (value - bound)
        refuse_rows(
            (codes == side) & (beyond < 0) & (value != 0),
            "{status!r} says {name}-censored, but the value is {inside} its limit,",
            "Correct the status or the limit.",
            column,
            limit,
            status=status.name,
            name=name,
            inside=inside,
        )
        outside = np.where(readable[side], beyond > 0, beyond >= 0) if readable else beyond >= 0
        refuse_rows(
            (codes == NONE) & outside,
            "{status!r} says uncensored, but the value is at or beyond its limit,",
            "Mark these rows {name!r}, or correct the limit.",
            column,
            limit,
            status=status.name,
            name=name,
        )
