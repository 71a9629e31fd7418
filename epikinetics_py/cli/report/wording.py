"""Numbers, lists and tables as the report writes them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.cli.report.blocks import Columns, Estimate, Table
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.design import Design

EXTRAPOLATED = "†"
BEYOND_DATA = f"{EXTRAPOLATED} marks an extrapolation beyond the data."

Format = Callable[[float], str]

_NAMES = {
    "baseline": "baseline titre",
    "baseline_response": "baseline titre",
    "peak_response": "peak titre",
    "waning_change_response": "titre at the waning change",
    "waning_change_time": "time of the waning change",
    "waning_change_share_of_peak": "share of the peak left",
    "early_waning_half_life": "early half-life",
    "late_waning_half_life": "late half-life",
    "waning_half_life": "half-life",
    "first_half_life": "first half-life",
    "days_above": "time above",
}
_USUAL_VISITS = (28, 90, 180, 365, 730)
_MOST_ANNOUNCED = 24


def number(value: float) -> str:
    """Write three significant figures, or a whole number from 100 up."""
    if math.isnan(value):
        return "\N{EN DASH}"
    size = abs(value)
    if math.isinf(size):
        text = "∞"
    elif size == 0 or 99.95 <= size < 1e7:
        text = f"{size:,.0f}"
    else:
        text = f"{size:#.3g}"
    return f"\N{MINUS SIGN}{text}" if value < 0 else text


def percent(share: float) -> str:
    """Write a share. Draws cannot show that one is exactly none or all."""
    if 0 <= share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share <= 1 else f"{share:,.0%}".replace("-", "\N{MINUS SIGN}")


def name_of(quantity: str) -> str:
    """Put a parameter or quantity into words."""
    return _NAMES.get(quantity, quantity.replace("_", " "))


def series(items: Iterable[str]) -> str:
    """Join words as in "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def estimates(
    table: pd.DataFrame,
    write: Format = number,
    columns: Sequence[str] = ("median", "lower", "upper"),
) -> list[Estimate]:
    """Write each row's estimate and interval, marking it if it is extrapolated."""
    beyond = table["extrapolated"] if "extrapolated" in table else np.zeros(len(table), bool)
    return [
        Estimate(write(middle) + EXTRAPOLATED * bool(late), _span(write(lower), write(upper)))
        for (middle, lower, upper), late in zip(
            table[list(columns)].to_numpy(), beyond, strict=True
        )
    ]


def figures(values: Iterable[float], write: Format) -> list[Estimate]:
    """Write numbers that have no interval."""
    return [Estimate(write(value)) for value in values]


def references(design: Design) -> str:
    """Say, in a sentence to follow another, what each category is compared with."""
    named = [f"{label_text(levels[0])} for {name}" for name, levels in design.levels.items()]
    return f" The reference category is {series(named)}." if named else ""


def subjects(table: pd.DataFrame, design: Design) -> dict[str, list[str]]:
    """Return the columns that say whom each row is about, less numbers that every row shares."""
    names = [
        name
        for name in ("participant", *design.variables, "biomarker")
        if name in table and (name not in design.continuous or table[name].nunique() > 1)
    ]
    return {
        name if name in design.variables else name.capitalize(): [*map(_label, table[name])]
        for name in names
    }


def held_fixed(table: pd.DataFrame, design: Design) -> str:
    """Say, in a sentence to follow another, which numbers `subjects` leaves out."""
    held = [name for name in design.continuous if name in table and table[name].nunique() == 1]
    settings = [f"{name} = {_label(table[name].iloc[0])}" for name in held]
    return f" Held fixed: {series(settings)}." if held else ""


def tabulate(
    caption: str, *parts: Columns, folded: bool = False, marks: str = BEYOND_DATA
) -> Table:
    """Set groups of columns side by side. Two groups may use the same header.

    ``marks`` joins the caption if any figure is extrapolated.
    """
    rows = list(zip(*(cells for part in parts for cells in part.values()), strict=True))
    if any(
        EXTRAPOLATED in cell.value for row in rows for cell in row if isinstance(cell, Estimate)
    ):
        caption = f"{caption} {marks}"
    return Table(caption, [header for part in parts for header in part], rows, folded)


def spread(
    caption: str,
    table: pd.DataFrame,
    design: Design,
    by: str,
    headers: Mapping[Any, str],
    write: Format = number,
    marks: str = BEYOND_DATA,
) -> Table:
    """Tabulate a row for each subject, and a column for each value of ``by`` in ``headers``."""
    parts = {header: table[table[by] == key] for key, header in headers.items()}
    columns = {header: estimates(rows, write) for header, rows in parts.items()}
    who = subjects(next(iter(parts.values())), design)
    return tabulate(caption + held_fixed(table, design), who, columns, marks=marks)


def announced(table: Table) -> Table:
    """Have a table printed in the terminal too, unless it is too long to take in there."""
    return replace(table, announced=len(table.rows) <= _MOST_ANNOUNCED)


def landmarks(last: float, *, in_days: bool) -> list[float]:
    """Choose a few round times within follow-up at which to quote a curve."""
    usual = [float(day) for day in _USUAL_VISITS if day <= last]
    if in_days and len(usual) > 1:
        return usual[-4:]
    if last <= 0:
        return [0.0]
    unit = 10 ** math.floor(math.log10(last / 3))
    step = max(digit * unit for digit in (1, 2, 2.5, 5) if digit * unit <= last / 3 * (1 + 1e-9))
    return [round(step * at, 12) for at in range(1, int(last / step + 1e-9) + 1)]


def at_times(times: Iterable[float], *, in_days: bool) -> dict[float, str]:
    """Head a column for each time."""
    return {time: f"{'Day' if in_days else 'Time'} {time:,g}" for time in times}


def _span(lower: str, upper: str) -> str:
    return "" if lower == upper else f"{lower} to {upper}"


def _label(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) and value % 1 else label_text(value)
