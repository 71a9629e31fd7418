"""Error messages that point at the rows at fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans
from epikinetics_py.errors import InputError
from epikinetics_py.messages import Message, ValueList

SHOWN = 5
_MAX_CITED_ROWS = 12  # After those that are quoted.
_LONGEST_TEXT = 60


def show(value: Any) -> str:
    """Write one cell as a message should quote it."""
    if isinstance(value, np.generic):
        value = value.item()
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "blank"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(values: Sequence[Any], most: int = SHOWN) -> ValueList:
    """Quote the first few values, and say how many more there are."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    text = ValueList(", ".join(show(value) for value in values[:most]) + rest)
    text.values = values
    return text


def describe_rows(selected: Booleans, *columns: pd.Series) -> Message:
    """Count the ``selected`` rows, and quote ``columns`` for the first few, one row a line.

    Rows go by their index labels. An index named ``line`` holds a file's line numbers.
    """
    positions, index = np.flatnonzero(selected), columns[0].index
    noun = "line" if index.name == "line" else "row"
    if noun == "line":  # A line of a wide file gives several rows.
        positions = positions[~index[positions].duplicated()]
    lines = [
        f"  {noun} {show(index[position])}: "
        + ", ".join(f"{column.name} = {show(column.iloc[position])}" for column in columns)
        for position in positions[:SHOWN]
    ]
    if len(rest := index[positions[SHOWN:]]):
        labels = [show(label) for label in rest[:_MAX_CITED_ROWS]]
        if len(rest) > _MAX_CITED_ROWS:
            labels[-2:] = ["...", show(rest[-1])]
        lines.append(f"  and {len(rest):,} more: {', '.join(labels)}")
    return Message(
        "{row_count}:\n{quoted_rows}",
        row_count=counted(len(positions), noun),
        quoted_rows="\n".join(lines),
        column=columns[0].name,
        rows=index[positions],
        row_values=columns[0].iloc[positions],
    )


def refuse_rows(
    bad: Booleans, problem: str, remedy: str, /, *columns: pd.Series, **fields: Any
) -> None:
    """Raise `InputError` if any row is ``bad``, quoting ``columns`` for the first few.

    ``problem`` and ``remedy`` are messages, or templates that share ``fields``.
    """
    if bad.any():
        raise InputError(
            "{problem} in {rows}\n{remedy}",
            problem=Message(problem, **fields),
            rows=describe_rows(bad, *columns),
            remedy=Message(remedy, **fields),
        )
