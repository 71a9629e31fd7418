"""A file's cells before any are interpreted, the limits on their number, and finding the header."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from epikinetics_py.arrays import Integers
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.headers import header_key

MAX_BYTES = 200_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 16_384  # As in Excel.
HEADER_SEARCH = 100  # The header must be among this many rows.


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells under a header, one array a column.

    Each cell is text, except that a workbook's fractional numbers are floats. Any notes that
    were left out below the table start on ``footer_line``. ``hidden_lines`` are a workbook's
    hidden or struck-out rows.
    """

    header: list[str]
    header_line: int
    columns: list[NDArray[Any]]
    lines: Integers
    separator: str | None = None
    sheet: str | None = None
    footer_line: int | None = None
    hidden_lines: Sequence[int] = ()


def check_bytes(size: int, what: str) -> None:
    """Refuse more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise InputError(
            "{what} {size:,.0f} MB, and the limit is {max_bytes:,.0f} MB. Remove the columns or "
            "sheets that are not needed, or split it.",
            what=what,
            size=size / 1000000.0,
            max_bytes=MAX_BYTES / 1000000.0,
        )


def check_cells(rows: int, columns: int) -> None:
    """Refuse more than `MAX_CELLS` or `MAX_COLUMNS`."""
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise InputError(
            "The table spans at least {row_count:,} rows by {columns:,} columns, and the limits "
            "are {max_cells:,} cells and {max_columns:,} columns. Remove what is not needed.",
            row_count=rows,
            columns=columns,
            max_cells=MAX_CELLS,
            max_columns=MAX_COLUMNS,
        )


def find_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, int]:
    """Return the header's position among the first ``rows``, and how many ``wanted`` names it has.

    It is the first row with the most such names. If none has any, it is the first row that is
    about as full as those below, which a title is not.
    """
    keys = {header_key(name) for name in wanted}
    cells = [[text for cell in row if (text := header_key(str(cell)))] for row in rows]
    matches = [len(keys.intersection(row)) for row in cells]
    if any(matches):
        return matches.index(max(matches)), max(matches)
    filled = sorted(len(row) for row in cells if row)
    if not filled:
        raise InputError("It is empty. It needs a row of column names, and data below that.")
    usual = filled[len(filled) // 2]
    return next(at for at, row in enumerate(cells) if len(row) > 0.7 * usual), 0
