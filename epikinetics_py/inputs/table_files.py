"""Read a CSV, TSV or xlsx file, as people really save it, into a table indexed by line."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans
from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import find_column
from epikinetics_py.inputs.delimited import read_delimited
from epikinetics_py.inputs.file_columns import Cells, clean, settle_decimals, settle_labels
from epikinetics_py.inputs.grid import Grid, check_bytes
from epikinetics_py.inputs.headers import respell
from epikinetics_py.inputs.rows import listing, refuse_rows
from epikinetics_py.inputs.separators import looks_numeric
from epikinetics_py.inputs.workbook import read_workbook
from epikinetics_py.messages import Argument, Message, join_messages

File = str | os.PathLike[str]

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz", ".pdf", ".sav", ".dta")


@dataclass(frozen=True, eq=False)
class FileTable:
    """A file's table, whose index ``line`` makes later errors cite the file's lines.

    ``empty_rows`` counts the rows skipped within it, and ``notes`` gives the choices made.
    """

    data: pd.DataFrame
    name: str
    empty_rows: int
    notes: list[str]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError("{file}: {error}", error=error.message, file=name) from error.__cause__


def read_table(
    path: File,
    *,
    columns: Sequence[str] = (),
    labels: Sequence[str] = (),
    results: Sequence[str] = (),
    optional: Sequence[str] = (),
    advice: Mapping[str, str] | None = None,
    sheet: str | None = None,
    hidden_rows: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> FileTable:
    """Read a table with a header.

    Columns of numbers become numbers, with NaN for a blank or ``NA``. All others, dates among
    them, become text without stray spaces, in which any number has a decimal point.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file.
    columns, labels, results
        The columns that must be there. They locate the header, match it whatever its case and
        spaces, and come back spelt as given here. ``labels`` (ids) are kept as written. In
        ``results``, ``NA`` stays a word. Elsewhere, labels that differ only in case or spaces get
        their commonest spelling.
    optional, advice
        Those of them that may be absent, and what to tell the user if another is.
    sheet
        A workbook's sheet. By default, the only one that has those columns.
    hidden_rows
        ``"read"`` or ``"skip"``, for a sheet with hidden or struck-out rows.
    decimal
        ``"."`` or ``","``, where the file does not show which.
    encoding
        A text file's encoding.

    Examples
    --------
    >>> read_table("trial.csv", columns=["time", "event"]).data  # doctest: +SKIP
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            "{@path} must name a file, not be a {type_name}.", type_name=type(path).__name__
        )
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","))
    if hidden_rows is not None:
        check_choice(hidden_rows, "hidden_rows", ("read", "skip"))
    path, wanted = Path(path), [*labels, *columns, *results]
    with naming(path.name or str(path)):
        grid = _read_grid(path, wanted, sheet, encoding)
        names = respell([clean(name) for name in grid.header], wanted)
        cells = [Cells.of(name, column) for name, column in zip(names, grid.columns, strict=True)]
        filled = np.logical_or.reduce([column.filled for column in cells])
        repeated = _repeats_header(cells, grid) & filled
        hidden = np.isin(grid.lines, grid.hidden_lines) & filled & ~repeated
        hidden_notes = _describe_hidden_rows(hidden, cells, grid, wanted, hidden_rows)
        skipped = repeated | (hidden & (hidden_rows == "skip"))
        if skipped.any():
            filled &= ~skipped
            cells = [
                Cells.of(name, np.where(skipped, "", column))
                for name, column in zip(names, grid.columns, strict=True)
            ]
        for at, column in enumerate(cells):
            column.codes = column.codes[filled]
            if not column.name and any(column.texts + list(column.stored.values())):
                column.name = f"column_{at + 1}"
        cells = [column for column in cells if column.name]
        header = pd.DataFrame(columns=[column.name for column in cells])
        for name in wanted:
            if name in header or name not in optional:
                _require(header, name, grid, (advice or {}).get(name, ""))
        if not filled.any():
            raise InputError(
                "It has no rows below its header, on line {header_line}.",
                header_line=grid.header_line,
            )

        index = pd.Index(grid.lines[filled], name="line")
        notes = [] if grid.sheet is None else [f"The table is on the sheet {grid.sheet!r}."]
        if grid.header_line > 1:
            notes.append(f"The header is on line {grid.header_line}. Lines above it were skipped.")
        if grid.footer_line:
            notes.append(f"The text from line {grid.footer_line} on was skipped as a footnote.")
        if repeated.any():
            lines = grid.lines[repeated].tolist()
            notes.append(f"Lines that repeat the header were skipped: {listing(lines)}.")
        notes += hidden_notes
        numeric = [c for c in cells if c.name not in labels]
        numeric = [c for c in numeric if c.name in results or looks_numeric(c.texts)]
        notes += settle_decimals(numeric, wanted, decimal, grid.separator == ";", index)
        arrays = []
        for column in cells:
            array = column.as_numbers(
                label=column.name in labels,
                words=column.name in results,
                required=column.name in wanted,
            )
            if array is None:
                if column.name not in (*labels, *results):
                    notes += settle_labels(column, index)
                array = column.as_text()
            arrays.append(array)
    data = pd.DataFrame(dict(enumerate(arrays)), index=index, copy=False)
    data.columns = header.columns
    data.attrs["renamed"] = {}  # This lets `with_names` match the headers loosely.
    inner = len(filled) - int(filled[::-1].argmax())
    return FileTable(data, path.name, inner - len(index) - int(skipped[:inner].sum()), notes)


def _read_grid(path: Path, wanted: list[str], sheet: str | None, encoding: str) -> Grid:
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            raise InputError(
                "There is no file at {path!r}. Check the name and the folder.", path=str(path)
            )
        check_bytes(path.stat().st_size, "It is")
        if suffix in _WORKBOOKS:
            return read_workbook(path, wanted, sheet)
        if suffix in _OTHER_FORMATS:
            raise InputError(
                "A {suffix} file cannot be read. Save it as xlsx or CSV UTF-8.", suffix=suffix
            )
        if sheet is not None:
            raise InputError("{@sheet} is for xlsx workbooks, and this is not one. Leave it out.")
        return read_delimited(path, wanted, encoding)
    except OSError as error:
        raise InputError("It cannot be opened: {strerror}.", strerror=error.strerror) from None


def _describe_hidden_rows(
    hidden: Booleans, cells: list[Cells], grid: Grid, required: list[str], choice: str | None
) -> list[str]:
    """Return a note on what became of any ``hidden`` rows, or raise if the user has not chosen."""
    if not hidden.any():
        return []
    if choice is None:
        index = pd.Index(grid.lines, name="line")
        shown = [column for column in cells if column.name in required] or cells[:3]
        refuse_rows(
            hidden,
            "The sheet {sheet!r} has data that are hidden or struck out",
            "They may have been rejected, or only filtered from view. Pass {skip} to leave these "
            "rows out, or {read} to use them.",
            *(pd.Series(column.as_text(), index, name=column.name) for column in shown),
            sheet=grid.sheet,
            skip=Argument("hidden_rows", "skip"),
            read=Argument("hidden_rows", "read"),
        )
    action = "skipped" if choice == "skip" else "read"
    return [f"Hidden or struck-out lines were {action}: {listing(grid.lines[hidden].tolist())}."]


def _repeats_header(cells: list[Cells], grid: Grid) -> Booleans:
    """Mark the rows that give the header again, as where one run is pasted below another."""
    # With one column, such a row could as well be a label.
    same = np.full(len(grid.lines), len(cells) > 1)
    for column, name in zip(cells, map(clean, grid.header), strict=True):
        if name not in column.texts:
            return np.zeros_like(same)
        same &= np.array([text == name for text in column.whole])[column.codes]
    return same


def _require(header: pd.DataFrame, name: str, grid: Grid, advice: str) -> None:
    try:
        find_column(header, name, Message("The analysis"))
    except InputError as error:
        location = f"The header was taken from line {grid.header_line}."
        raise InputError(join_messages([error.message, location, advice])) from None
