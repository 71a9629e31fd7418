"""Write tables as CSV in which a spreadsheet finds no formula."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from epikinetics_py.pandas_compat import copy_table

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_csv(table: pd.DataFrame, caveat: str | None) -> str:
    """Return CSV text. A fit's ``caveat`` goes on every row, so that it stays with the numbers."""
    table = copy_table(table)
    for name, column in table.items():
        if column.dtype.kind == "O":
            table[name] = column.astype("category").map(_as_text, na_action="ignore")
    if caveat:
        table.insert(table.shape[1], "caveat", caveat, allow_duplicates=True)
    return table.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path, caveat: str | None) -> None:
    """Write `as_csv` to a file."""
    text = as_csv(table, caveat)
    # Excel needs a byte-order mark to read accents, but some other programs trip over one.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
