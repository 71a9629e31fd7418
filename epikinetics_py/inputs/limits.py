"""Expand an argument given once, by biomarker, by row or as a column into one value a row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_number, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import Coded, find_column, label_text, read_numbers
from epikinetics_py.inputs.rows import listing, refuse_rows
from epikinetics_py.messages import Argument, to_argument

Limit = (
    float | str | Mapping[Any, float | None] | Sequence[float | None] | Floats | pd.Series | None
)


def by_row(given: Any, name: str, data: pd.DataFrame) -> pd.Series:
    """Match a Series to the table's rows by its index, and a list or array by position."""
    if not isinstance(given, pd.Series):
        is_array = isinstance(given, np.ndarray) and given.ndim == 1
        values = given if is_array else check_sequence(given, name)
        if len(values) != len(data):
            raise InputError(
                "{argument} has {value_count:,} values, but the table has {row_count:,} rows. "
                "Give one for each row, or one for all.",
                argument=to_argument(name),
                value_count=len(values),
                row_count=len(data),
            )
        return pd.Series(values, index=data.index, name=name)
    if not given.index.equals(data.index):
        if not given.index.is_unique or given.index.nlevels != data.index.nlevels:
            raise InputError(
                "{argument} is a Series whose index repeats labels or has other levels than the "
                "table's, so it cannot be matched to the rows. Make it a column, and pass its "
                "name.",
                argument=to_argument(name),
            )
        positions = given.index.get_indexer(data.index)
        refuse_rows(
            positions < 0,
            "{argument} is a Series, which is matched to the table by index, and it has no entry",
            "Give it an entry for every row, or make it a column and pass the column's name.",
            pd.Series(np.nan, index=data.index, name=name),
            argument=to_argument(name),
        )
        given = given.iloc[positions]
    aligned: pd.Series = given.set_axis(data.index).rename(name)
    return aligned


def for_rows(given: Any, name: str, data: pd.DataFrame, kept: Booleans) -> Any:
    """Narrow an argument that has one value a row to the ``kept`` rows, and leave any other."""
    if isinstance(given, pd.Series):
        return given[kept] if given.index.equals(data.index) else given
    if given is None or isinstance(given, Mapping) or pd.api.types.is_scalar(given):
        return given
    return by_row(given, name, data)[kept]


def by_biomarker(
    given: Mapping[Any, Any], name: str | Argument, biomarkers: Sequence[object]
) -> list[Any]:
    """Look up each biomarker's entry. Entries for other biomarkers are ignored."""
    entries = {label_text(key): value for key, value in given.items()}
    labels = [label_text(biomarker) for biomarker in biomarkers]
    absent = [label for label in labels if label not in entries]
    if absent:
        raise InputError(
            "{argument} has no entry for the biomarkers {absent}; it has {entries}. Give one for "
            "each biomarker.",
            argument=to_argument(name),
            absent=listing(absent),
            entries=listing(list(entries)) or "none",
        )
    return [entries[label] for label in labels]


def read_limit(given: Limit, name: str, data: pd.DataFrame, biomarkers: Coded) -> pd.Series:
    """Return one limit a row, with NaN where there is none."""
    limits: Any
    if isinstance(given, pd.Series) and _is_by_biomarker(given, data, biomarkers):
        given = given.to_dict()
    if isinstance(given, str):
        limits = read_numbers(find_column(data, given, name), _LIMIT_REMEDY)
    elif isinstance(given, Mapping):
        labels = biomarkers.distinct.tolist()
        entries = zip(labels, by_biomarker(given, name, labels), strict=True)
        limits = biomarkers.spread([_one(v, to_argument(name, k)) for k, v in entries], np.nan)
    elif given is None or pd.api.types.is_scalar(given):
        limits = _one(given, name)
    else:
        limits = read_numbers(by_row(given, name, data), _LIMIT_REMEDY)
    return pd.Series(limits, index=data.index, name=name, dtype=float)


def list_exact_biomarkers(given: Any, biomarkers: Coded) -> list[str]:
    """Return the biomarkers whose limit is False, which says that their extremes are readings."""
    if hasattr(given, "items") and len(given) <= 10 * len(biomarkers.distinct):
        return [label_text(label) for label, limit in given.items() if limit is False]
    return [label_text(label) for label in biomarkers.distinct] if given is False else []


_LIMIT_REMEDY = "Give a number, or leave it blank where there is no limit."


def _one(limit: Any, name: str | Argument) -> float:
    absent = limit is False or (pd.api.types.is_scalar(limit) and pd.isna(limit))
    return np.nan if absent else check_number(limit, name)


def _is_by_biomarker(given: pd.Series, data: pd.DataFrame, biomarkers: Coded) -> bool:
    index = given.index
    if not index.is_unique:
        return False
    if index.name == biomarkers.column.name:
        return True
    if index.equals(data.index):
        return False
    labels = {label_text(label) for label in biomarkers.distinct}
    if index.dtype.kind in "iuf":
        # Numbers could as well be row labels, so they must be the biomarkers and no more.
        return len(index) == len(labels) and {label_text(key) for key in index} == labels
    return bool(index.isin(labels).any())
