"""A DataFrame as numeric arrays and a JSON description, from which it is rebuilt exactly.

netCDF has no categories, missing integers or mixed types, and cannot hold all text. So only
numbers go in arrays; anything else is stored as codes, with its distinct values in the description.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epikinetics_py.engine.cells import from_json, to_json
from epikinetics_py.errors import InputError

Arrays = dict[str, NDArray[Any]]
Description = dict[str, Any]


def encode_table(table: pd.DataFrame) -> tuple[Description, Arrays]:
    """Split a table into its description and its one-dimensional arrays."""
    arrays: Arrays = {}
    columns = []
    for position, (label, column) in enumerate(table.items()):
        try:
            columns.append(_encode(column, f"column_{position}", arrays))
        except InputError as error:
            raise InputError(
                "Column {label!r} cannot be saved: {error}", label=label, error=error.message
            ) from None
    try:
        index = _encode_index(table.index, "index", arrays)
        labels = _encode_index(table.columns, "labels", arrays)
    except InputError as error:
        raise InputError("A table's index cannot be saved: {error}", error=error.message) from None
    return {"index": index, "labels": labels, "columns": columns}, arrays


def decode_table(description: Description, arrays: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    """The inverse of `encode_table`."""
    index = _decode_index(description["index"], arrays)
    columns = {place: _decode(part, arrays) for place, part in enumerate(description["columns"])}
    table = pd.DataFrame(columns, index=pd.RangeIndex(len(index)))
    table.index = index
    table.columns = _decode_index(description["labels"], arrays)
    return table


def _encode_index(index: "pd.Index[Any]", key: str, arrays: Arrays) -> Description:
    names = [to_json(name) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = [
        _encode(pd.Series(level, dtype=level.dtype), f"{key}_{position}", arrays)
        for position, level in enumerate(map(index.get_level_values, range(index.nlevels)))
    ]
    spaced = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
    return {
        "names": names,
        "levels": levels,
        "multi": isinstance(index, pd.MultiIndex),
        "frequency": getattr(index, "freqstr", None) if spaced else None,
    }


def _decode_index(part: Description, arrays: Mapping[str, NDArray[Any]]) -> "pd.Index[Any]":
    names = [from_json(name) for name in part["names"]]
    if "range" in part:
        return pd.RangeIndex.from_range(range(*part["range"]), name=names[0])
    levels = [_decode(level, arrays) for level in part["levels"]]
    indexes = [pd.Index(level, dtype=level.dtype, tupleize_cols=False) for level in levels]
    if part["multi"]:
        return pd.MultiIndex.from_arrays(indexes, names=names)
    index: Any = indexes[0]
    index.name = names[0]
    if part["frequency"]:
        index.freq = part["frequency"]
    return index  # type: ignore[no-any-return]


def _encode(column: "pd.Series[Any]", key: str, arrays: Arrays) -> Description:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        arrays[key] = column.cat.codes.to_numpy()
        categories = _encode_index(dtype.categories, f"{key}_categories", arrays)
        return {"array": key, "categories": categories, "ordered": bool(dtype.ordered)}
    part = {"array": key, "dtype": _dtype_name(dtype)}
    if isinstance(dtype, pd.DatetimeTZDtype):
        arrays[key] = column.dt.tz_convert(None).to_numpy().view(np.int64)
    elif not isinstance(dtype, np.dtype):
        arrays[key], distinct = column.array.factorize()
        return part | {"values": [to_json(value) for value in distinct.tolist()]}
    elif dtype.kind in "mM":
        arrays[key] = column.to_numpy().view(np.int64)
    elif dtype.kind in "biuf":
        # netCDF has no half precision.
        arrays[key] = column.to_numpy(np.float32 if dtype == np.float16 else None)
    else:
        # Told apart by their JSON, since 1, 1.0 and True are equal in Python.
        texts = np.array([json.dumps(to_json(value)) for value in column.to_numpy()], dtype=object)
        arrays[key], distinct_texts = pd.factorize(texts)
        return part | {"values": [json.loads(text) for text in distinct_texts]}
    return part


def _decode(part: Description, arrays: Mapping[str, NDArray[Any]]) -> "pd.Series[Any]":
    stored = arrays[part["array"]]
    if "categories" in part:
        categories = pd.CategoricalDtype(_decode_index(part["categories"], arrays), part["ordered"])
        return pd.Series(pd.Categorical.from_codes(stored, dtype=categories))
    dtype = pd.api.types.pandas_dtype(part["dtype"])
    if "values" in part:
        values = np.fromiter(map(from_json, part["values"]), dtype=object)
        distinct = pd.Series(values, dtype=dtype).array
        return pd.Series(distinct.take(stored, allow_fill=True), dtype=dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        moments = pd.DatetimeIndex(stored.view(f"M8[{dtype.unit}]"), tz="UTC")
        return pd.Series(moments.tz_convert(dtype.tz))
    return pd.Series(stored.astype(part["dtype"]))


def _dtype_name(dtype: Any) -> str:
    """A name from which pandas makes the same type again."""
    # Which library holds the text is the reader's choice.
    if dtype.type is str:
        return "str" if dtype.name == "str" else "string"
    with suppress(TypeError):
        # Names are compared, because pandas 2 reads a zoneinfo zone's name as a pytz zone.
        if str(pd.api.types.pandas_dtype(str(dtype))) == str(dtype):
            return str(dtype)
    raise InputError(
        "its type, {dtype}, has no name that pandas can read back. Convert it to a plain type, "
        "and give any time zone by name, such as 'Europe/London'.",
        dtype=dtype,
    )
