"""Find a table's columns, and read them as numbers or as labels.

Text is slow to work on, so it is coded once and only its distinct values are examined.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.checks import suggestion
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import counted, listing, refuse_rows
from epikinetics_py.messages import Argument, Message, Wording
from epikinetics_py.pandas_compat import holds_text

MAX_ROWS = 10_000_000
_FEW = 1024  # pandas would otherwise size each hash table for every row being distinct.


def check_table(data: object, name: str = "data") -> pd.DataFrame:
    """Require a DataFrame with at least one row and at most `MAX_ROWS`."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            "{argument} must be a pandas DataFrame, not {type_name}. Make one with "
            "pandas.DataFrame(...) or pandas.read_csv(...).",
            argument=Argument(name),
            type_name=type(data).__name__,
        )
    if len(data) == 0:
        raise InputError(
            "{argument} has no rows. Check any filter that was applied to it.",
            argument=Argument(name),
        )
    if len(data) > MAX_ROWS:
        raise InputError(
            "{argument} has {row_count:,} rows, and the limit is {max_rows:,}. Analyse it in "
            "parts.",
            argument=Argument(name),
            row_count=len(data),
            max_rows=MAX_ROWS,
        )
    return data


def find_column(data: pd.DataFrame, name: object, argument: str) -> pd.Series:
    """Return the one column that ``argument`` names. A `Message` describes any other user."""
    user = argument if isinstance(argument, Message) else Argument(argument)
    if not isinstance(name, str) or not name.strip():
        raise InputError(
            "{argument} must be the name of a column, not {name!r}.",
            argument=user,
            name=name,
        )
    names = list(data.columns)
    if name not in names:
        raise InputError(
            "{argument} needs the column {column!r}, which the table lacks.{suggestion} Its "
            "columns are {names}.",
            argument=user,
            suggestion=suggestion(name, names),
            names=listing(names, 20) or "none",
            column=name,
        )
    if names.count(name) > 1:
        raise InputError(
            "The table has {count} columns called {name!r}. Keep one.",
            count=names.count(name),
            name=name,
        )
    return data[name]


def find_columns(data: pd.DataFrame, names: Mapping[str, object]) -> dict[str, pd.Series]:
    """Return a different column for each argument in ``names``."""
    found: dict[str, pd.Series] = {}
    for argument, name in names.items():
        column = find_column(data, name, argument)
        for other in found:
            if names[other] == name:
                raise InputError(
                    "{argument} and {other_argument} both name the column {name!r}. Give each a "
                    "column of its own.",
                    argument=Argument(other),
                    other_argument=Argument(argument),
                    name=name,
                )
        found[argument] = column
    return found


def plain_copy(data: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Copy some columns without the index, and with any Python objects in them as text."""
    table = data[list(dict.fromkeys(names))].reset_index(drop=True).rename_axis(columns=None)
    table = table.infer_objects()
    table.attrs = {}
    for name in table.columns:
        column = table[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            # Unused categories could name people who were left out of the analysis.
            column = column.cat.remove_unused_categories()
            table[name] = column.cat.rename_categories(list(plain_labels(column.cat.categories)))
        elif column.dtype == object:
            coded = code(column)
            table[name] = coded.distinct.astype("str").array.take(coded.codes, allow_fill=True)
        elif not isinstance(column.dtype, pd.StringDtype):
            # Copy-on-write guards against edits to the table, but not to an array that it wraps.
            table[name] = column.copy()
    return table


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its distinct values, in order of appearance, and a code a row (-1 if missing)."""

    column: pd.Series
    codes: Integers
    distinct: pd.Index

    def spread(self, values: Any, missing: Any) -> Any:
        """Turn one value for each distinct value into one for each row."""
        return np.append(np.asarray(values), missing)[self.codes]

    def blank(self) -> Booleans:
        """Mark the rows that are missing or hold only spaces."""
        if self.distinct.dtype.kind in "biufmM":
            return self.codes < 0
        empty = [isinstance(value, str) and not value.strip() for value in self.distinct.tolist()]
        rows: Booleans = self.spread(np.array(empty, dtype=bool), True)
        return rows

    @cached_property
    def first_rows(self) -> Integers:
        """The position at which each distinct value first appears."""
        return first_positions(self.codes)


def first_positions(codes: Integers) -> Integers:
    """Find where each code first appears, given codes numbered in order of appearance."""
    highest = np.maximum.accumulate(codes)
    return np.searchsorted(highest, np.arange(codes.max(initial=-1) + 1))


def _factorize(column: pd.Series) -> tuple[Integers, pd.Index]:
    if column.dtype != object and getattr(column.dtype, "storage", None) != "python":
        return pd.factorize(column, size_hint=_FEW)
    # Repeated text is mostly one object repeated, and addresses hash far faster than text.
    addresses = np.frombuffer(np.asarray(column).tobytes(), dtype=np.intp)
    objects = pd.factorize(addresses, size_hint=_FEW)[0]
    codes, distinct = pd.factorize(column.iloc[first_positions(objects)])
    return codes[objects], distinct


def code(column: pd.Series) -> Coded:
    """Code a column by its distinct values."""
    try:
        codes, distinct = _factorize(column)
    except TypeError:
        nested = ~column.map(pd.api.types.is_scalar).to_numpy(dtype=bool)
        problem = Message("{column!r} holds a list or other collection", column=column.name)
        refuse_rows(nested, problem, "Put one value in each cell.", column)
        raise
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories.take(distinct.codes)
    return Coded(column, codes, distinct.infer_objects())


def refuse_blanks(blank: Booleans, column: pd.Series) -> None:
    """Refuse the ``blank`` rows of a column that every row needs."""
    remedy = "Fill these in, or remove the rows."
    if column.index.name == "line":
        remedy += " A merged cell fills only its first line: unmerge it, and fill down."
    refuse_rows(blank, "{column!r} is missing", remedy, column, column=column.name)


def label_text(value: object) -> str:
    """Write a label as text, so that 2, 2.0 and "2" agree."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def plain_labels(labels: pd.Index) -> pd.Index:
    """Keep labels that are all numbers or all booleans, and make any others text."""
    values, numeric = labels.tolist(), labels.dtype.kind in "biuf"
    plain: pd.Index = pd.Index(values if numeric else [label_text(value) for value in values])
    return plain


def label_keys(labels: Iterable[str]) -> pd.Index:
    """Reduce labels so that those which differ only in case or spaces agree."""
    return pd.Index(
        ["".join(normalize("NFKC", label).casefold().split()) for label in labels], dtype=object
    )


def read_labels(column: pd.Series) -> Coded:
    """Read ids, biomarkers or groups. None may be blank, or differ from another only by spaces."""
    coded = code(column)
    refuse_blanks(coded.blank(), column)
    labels = plain_labels(coded.distinct)
    if holds_text(labels):
        alike = labels.str.strip().duplicated(keep=False)
        if alike.any():
            raise InputError(
                "{column!r} has labels that differ only in spaces or in type: {distinct}. Spell "
                "each one way{how}.",
                column=column.name,
                distinct=listing(coded.distinct[alike].tolist()),
                how=Wording(", as with data[{column!r}].astype(str).str.strip()", " in the file"),
            )
    return Coded(column, coded.codes, labels)


def holds_numbers(column: pd.Series | pd.Index) -> bool:
    """Say whether a column's type is numeric, which booleans are not."""
    return column.dtype.kind in "iuf"


def as_numbers(distinct: pd.Index) -> Floats:
    """Convert values to floats, with NaN for any that is neither a number nor a number's text."""
    if not holds_numbers(distinct):
        distinct = pd.Index(pd.to_numeric(pd.Series(distinct.astype("str")), errors="coerce"))
    return distinct.to_numpy(dtype=float, na_value=np.nan)


def read_numbers(
    column: pd.Series, remedy: str = "Give plain numbers.", *, allow: float | None = None
) -> Floats:
    """Read finite numbers, with NaN for blanks. ``allow`` lets one of the infinities through."""
    numbers: Floats
    if holds_numbers(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        coded = code(column)
        numbers = coded.spread(as_numbers(coded.distinct), np.nan)
        unread = np.isnan(numbers) & ~coded.blank()
        refuse_rows(unread, "{column!r} is not a number", remedy, column, column=column.name)
    infinite = np.isinf(numbers) if allow is None else numbers == -allow
    refuse_rows(
        infinite, "{column!r} is infinite", "Give finite numbers.", column, column=column.name
    )
    return numbers


def refuse_variation(values: Any, column: pd.Series, people: Coded, remedy: str) -> None:
    """Require ``values``, one a row, to be the same in all of a participant's rows."""
    first = people.first_rows
    differs = values != values[first][people.codes]
    if differs.any():
        ids = people.distinct[np.unique(people.codes[differs])].tolist()
        refuse_rows(
            differs,
            "{column!r} varies within {participant_count} ({ids}). It differs from the "
            "participant's first row",
            remedy,
            people.column,
            column,
            column.iloc[first[people.codes]].set_axis(column.index).rename("first"),
            column=column.name,
            participant_count=counted(len(ids), "participant"),
            ids=listing(ids),
        )
