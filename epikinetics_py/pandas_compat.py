"""What differs between pandas 2 and 3: the dtype of text, and copy-on-write."""

from typing import Any

import pandas as pd

_HAS_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def holds_text(values: "pd.Series[Any] | pd.Index[Any]") -> bool:
    """Return whether ``values`` has pandas 3's ``str`` dtype, or only strings as objects."""
    if values.dtype == object:
        return pd.api.types.infer_dtype(values, skipna=True) == "string"
    return bool(values.dtype == "str")


def make_text_array(values: Any) -> Any:
    """Return ``values`` as a pandas array of the default text dtype. Missing values stay so."""
    return pd.Series(values, dtype="str").array


def copy_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy whose edits do not reach ``table``. Under pandas 3 no data are copied."""
    return table.copy(deep=not _HAS_COPY_ON_WRITE)
