"""Take the cells of one sheet from an xlsx workbook."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.grid import HEADER_SEARCH, Grid, check_bytes, check_cells, find_header
from epikinetics_py.inputs.headers import header_key
from epikinetics_py.inputs.rows import counted, listing
from epikinetics_py.messages import Argument

_MAX_SHEET_ROWS = 1_048_576  # As in Excel.
_ROW_TAG = re.compile(rb"<(?:\w+:)?row\b[^>]*>")
_ROW_NUMBER = re.compile(rb"""\sr=["'](\d+)""")
_HIDDEN = re.compile(rb""" (?:hidden=["'](?:1|true)|ht=["']0(?:\.0*)?["'])""")
_RECALCULATE = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
_NUMBER = re.compile(r"[<>]?[\d.]+")
_SHOWN_MARK = re.compile(r'["\\]?([<>≤≥]=?)[ "\\]*[0#G]')


@dataclass
class _Marks:
    """The row and column index of each cell that holds a formula, and of each struck-out one."""

    formulas: list[tuple[int, int]] = field(default_factory=list)
    struck: list[tuple[int, int]] = field(default_factory=list)


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Grid:
    """Read the named sheet, or else the only one whose header has the ``wanted`` names."""
    with _opened(path, formulas=True) as book:
        sheet, marks = _choose_sheet(book, wanted, sheet), _Marks()
        rows = list(_rows(book[sheet], marks))
        hidden = _list_hidden_lines(book[sheet])
    at, _ = find_header(rows[:HEADER_SEARCH], wanted)
    keys = set(map(header_key, wanted))
    required = {index for index, name in enumerate(rows[at]) if header_key(str(name)) in keys}
    if marks.formulas:
        with _opened(path, formulas=False) as book:
            _fill_in(rows, marks.formulas, book[sheet])
        at, _ = find_header(rows[:HEADER_SEARCH], wanted)
        _refuse_uncomputed(rows, marks.formulas, required, path)
    hidden += [row + 1 for row, column in marks.struck if column in required]
    while not rows[-1]:
        rows.pop()
    cells = np.full((len(rows) - at, max(map(len, rows[at:]))), "", dtype=object)
    for place, row in enumerate(rows[at:]):
        cells[place, : len(row)] = row
    header, lines = [str(name) for name in cells[0]], np.arange(at + 2, len(rows) + 1)
    return Grid(header, at + 1, list(cells[1:].T), lines, sheet=sheet, hidden_lines=hidden)


def _list_hidden_lines(page: Any) -> list[int]:
    """Read the rows' attributes from the sheet's XML, since openpyxl's fast mode drops them."""
    with page._get_source() as source:
        xml = source.read()
    lines, line = [], 0
    for tag in _ROW_TAG.findall(xml) if _HIDDEN.search(xml) else ():
        number = _ROW_NUMBER.search(tag)
        line = int(number[1]) if number else line + 1
        if _HIDDEN.search(tag):
            lines.append(line)
    return lines


def _refuse_uncomputed(
    rows: list[list[Any]], formulas: list[tuple[int, int]], required: set[int], path: Path
) -> None:
    """Refuse a column of formulas that a program saved with 0 in place of every result."""
    from openpyxl.utils import get_column_letter

    with zipfile.ZipFile(path) as archive:
        parts = [archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml")]
    # openpyxl reports this flag as set wherever it is absent.
    is_stale = any(_RECALCULATE.search(part) for part in parts)
    computed = {
        column
        for row, column in formulas
        if str(rows[row][column]).strip("0<>=") or not rows[row][column]
    }
    counts = Counter(column for _, column in formulas if column not in computed)
    cells = [
        f"{get_column_letter(column + 1)}{row + 1}"
        for row, column in formulas
        if column in counts and (is_stale or (column in required and counts[column] > 2))
    ]
    if cells:
        raise InputError(
            "{formula_count} in the cells {cells} have no computed result: each was saved as 0. "
            "Open the workbook in a spreadsheet program, recalculate it and save it again, or "
            "replace the formulas by their values.",
            formula_count=counted(len(cells), "formula"),
            cells=listing(cells),
        )


@contextmanager
def _opened(path: Path, *, formulas: bool) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            # zipfile never unpacks more of a member than the size that it declares.
            check_bytes(sum(part.file_size for part in archive.infolist()), "It unpacks to")
        with path.open("rb") as file, warnings.catch_warnings():
            # These are about styles and extensions that would be lost on saving.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(
                file, read_only=True, data_only=not formulas, keep_links=False
            )
            with closing(book):
                yield book
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise InputError(
            "It cannot be read as an xlsx workbook ({error}). It may be damaged or have a "
            "password. Open it and save it again, as xlsx or CSV UTF-8.",
            error=error,
        ) from error


def _choose_sheet(book: Any, wanted: Sequence[str], sheet: str | None) -> str:
    if sheet is not None:
        return check_choice(sheet, "sheet", [page.title for page in book.worksheets])
    tops = {}
    for page in book.worksheets:
        if any(top := list(islice(_rows(page, _Marks()), HEADER_SEARCH))):
            index, match_count = find_header(top, wanted)
            keys = [header_key(str(name)) for name in top[index]]
            has_data = any(top[index + 1 :])
            tops[page.title] = _Header(has_data, match_count, page.sheet_state == "visible", keys)
    if not tops:
        raise InputError("It is empty. It needs a row of column names, and data below that.")
    best: str = max(tops, key=lambda title: tops[title][:3])
    if others := [title for title in tops if title != best and _is_similar(title, best, tops)]:
        raise InputError(
            "The table could be on any of the sheets {sheets}. If it continues from one to "
            "another, put all its rows on one sheet. Otherwise say which to read, as in "
            "{remedy}.",
            sheets=listing([title for title in tops if title in (best, *others)], 20),
            remedy=Argument("sheet", best),
        )
    return best


class _Header(NamedTuple):
    """How well a sheet's header suits the table, best last, and the keys of its names."""

    has_data: bool
    match_count: int
    is_visible: bool
    keys: list[str]


def _is_similar(title: str, chosen_title: str, headers: dict[str, _Header]) -> bool:
    """Say whether a sheet may hold more of the chosen sheet's table."""
    other, chosen = headers[title], headers[chosen_title]
    if not other.has_data:
        return False
    stems = {re.sub(r"[\d\W]+", "", name.casefold()) for name in (title, chosen_title)}
    is_numbered = len(stems) == 1 and stems.isdisjoint(
        ("sheet", "tabelle", "feuil", "hoja", "blad")
    )
    # A table may continue with no header, in which case its first row holds numbers.
    is_headless = len(other.keys) == len(chosen.keys) and any(map(_NUMBER.fullmatch, other.keys))
    return (
        other.match_count >= min(chosen.match_count, max(3, chosen.match_count - 1))
        or len(set(other.keys) & set(chosen.keys)) > 0.7 * len(set(chosen.keys))
        or (is_numbered and other.match_count > 0)
        or (is_headless and other.match_count == 0)
    )


def _rows(page: Any, marks: _Marks) -> Iterator[list[Any]]:
    """Yield each row without its trailing blanks, and add its cells to ``marks``."""
    page.reset_dimensions()  # Programs write wrong ones, and openpyxl would stop at them.
    width = 0
    for at, cells in enumerate(page.iter_rows()):
        width = max(width, len(cells))
        check_cells(at + 1, width)
        if at >= _MAX_SHEET_ROWS:
            raise InputError(
                "The sheet has more than {max_sheet_rows:,} rows. Save it as CSV.",
                max_sheet_rows=_MAX_SHEET_ROWS,
            )
        for index, cell in enumerate(cells):
            if cell.data_type == "f":
                marks.formulas.append((at, index))
            if cell.value is not None and cell.has_style and cell.font.strike:
                marks.struck.append((at, index))
        row = [_content(cell) for cell in cells]
        while row and row[-1] == "":
            row.pop()
        yield row


def _fill_in(rows: list[list[Any]], formulas: list[tuple[int, int]], page: Any) -> None:
    """Replace formulas by the results that were saved with them."""
    page.reset_dimensions()
    saved, cells = enumerate(page.iter_rows()), ()
    reached = -1
    for at, place in formulas:
        while reached < at:
            reached, cells = next(saved)
        cell: Any = list(cells)[place]
        # A result of "" is typed as text, and a missing one is not.
        if cell.value is None and cell.data_type == "n":
            raise InputError(
                "Cell {coordinate} holds a formula whose result was never saved. Open the "
                "workbook in a spreadsheet program and save it again.",
                coordinate=cell.coordinate,
            )
        rows[at][place] = _content(cell)


def _content(cell: Any) -> str | float:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # A number's format may show what the number lacks: an id's zeros, or a mark.
    shown = cell.number_format
    if mark := _SHOWN_MARK.match(shown):
        return f"{mark[1]}{value:.15e}" if value % 1 else f"{mark[1]}{label_text(value)}"
    if value % 1:
        return float(value)
    return label_text(value).zfill(0 if shown.strip("0") else len(shown))
