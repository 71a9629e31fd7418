"""Split a text file into cells, and keep the line on which each row starts."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Integers
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.grid import HEADER_SEARCH, Grid, check_cells, find_header
from epikinetics_py.inputs.rows import counted
from epikinetics_py.messages import Argument

_SEPARATORS = ",;\t|"
_HEAD = 1_000_000  # Characters in which to look for the header.


@dataclass(frozen=True)
class _Layout:
    """How the top of a file reads with one separator. A higher ``score`` is a better fit."""

    separator: str
    header: list[str]
    first_line: int
    last_line: int
    score: tuple[int, float]

    @cached_property
    def least(self) -> int:
        """The cells that a row needs, which is as far as the header's last name."""
        return max((at for at, name in enumerate(self.header, 1) if name.strip()), default=1)

    def is_short(self, row: list[str]) -> bool:
        """Say whether a row holds something, but too few cells to tell which are missing."""
        return len(row) < self.least and bool("".join(row).strip())


def read_delimited(path: Path, wanted: Sequence[str], encoding: str) -> Grid:
    """Read CSV and its kin. The separator is the one under which the header has ``wanted``."""
    text = _read_text(path, encoding)
    head = list(islice(_lines(text[:_HEAD]), 2 * HEADER_SEARCH))
    layouts = [_layout(head, separator, wanted) for separator in _SEPARATORS]
    if all(len(layout.header) < 2 for layout in layouts):
        layouts.append(_layout([line.strip() + "\n" for line in head], " ", wanted))
    layout = max(layouts, key=lambda layout: layout.score)

    body = text[sum(map(len, head[: layout.last_line])) :].rstrip("\n")
    del text
    body, footer_line = _without_footer(body, layout)
    count, width = body.count("\n") + 1, len(layout.header)
    check_cells(count, width)
    lines: Integers = np.arange(count) + layout.last_line + 1
    table = None
    with suppress(pd.errors.ParserError):
        table = _split(body, layout.separator, width)
    if table is None or len(table) != count or _has_short_row(body, table, layout):
        lines, most = _trace(body, layout)
        check_cells(count, most)
        table = _split(body, layout.separator, most)
    columns = [table[at].to_numpy() for at in range(width)]
    return Grid(
        layout.header, layout.first_line, columns, lines, layout.separator, None, footer_line
    )


def _without_footer(body: str, layout: _Layout) -> tuple[str, int | None]:
    """Take off last lines of one cell each that are notes, and say where they start."""
    end = body.find("\n", max(0, body.rfind(layout.separator)))
    if end < 0 or layout.least == 1 or '"' in (footer := body[end + 1 :]) or not footer.strip():
        return body, None
    # A row cut off in its first cell is not set apart by an empty line, nor is it a phrase.
    if len(footer.partition("\n")[0].split()) in (1, 2):
        return body, None
    start = len(body) - len(footer.lstrip())
    return body[:end], layout.last_line + body.count("\n", 0, start) + 1


def _read_text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except (LookupError, TypeError):
        raise InputError(
            "{@encoding} cannot be {example!r}. Give one such as 'cp1252'.", example=encoding
        ) from None
    except UnicodeError as error:
        raise InputError(
            "It is not {encoding} text ({error}). Save it as CSV UTF-8 or xlsx, or say how it was "
            "saved: Excel's plain CSV is often {example}, and its Unicode text 'utf-16'.",
            example=Argument("encoding", "cp1252"),
            encoding=encoding,
            error=error,
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            "Line {line} has a NUL character, so the file is damaged or is not {encoding} text. "
            "Save it as CSV UTF-8, or say how it was saved, as in {example}.",
            example=Argument("encoding", "utf-16-le"),
            line=line,
            encoding=encoding,
        )
    return text


def _lines(text: str) -> Iterator[str]:
    # str.splitlines would also break at form feeds and the like, as no editor does.
    return (match.group() for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _layout(head: list[str], separator: str, wanted: Sequence[str]) -> _Layout:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):  # A fault further down is reported later, with its line.
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    if not rows and head:
        raise InputError("Line 1 is too long to be a header or a title. Check that it is a table.")
    at, matches = find_header(rows, wanted)
    width = len(rows[at])
    regular = sum(len(row) == width for row in rows[at:]) if width > 1 else 0
    return _Layout(separator, rows[at], ends[at] + 1, ends[at + 1], (matches, regular * width))


def _split(body: str, separator: str, width: int) -> pd.DataFrame:
    # Given a first row that is too long, pandas would make an index of it without a word.
    first = separator.join(['""'] * width) + "\n"
    table = pd.read_csv(
        io.BytesIO((first + body + "\n").encode()),
        sep=separator,
        header=None,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        # In chunks, it does not check the length of each chunk's first row.
        low_memory=False,
    )
    return table.iloc[1:]


def _has_short_row(body: str, table: pd.DataFrame, layout: _Layout) -> bool:
    """Look for a row that pandas padded with blanks, in a table of one line a row."""
    padded = table[layout.least - 1].to_numpy() == ""
    if not padded.any():
        return False
    # No row is too long, so without quotes or runs of spaces a count shows that all are full.
    countable = layout.separator != " " and '"' not in body
    if countable and body.count(layout.separator) == len(table) * (len(layout.header) - 1):
        return False
    lines = compress(body.split("\n"), padded.tolist())
    rows = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    try:
        return any(map(layout.is_short, rows))
    except csv.Error:
        return True


def _trace(body: str, layout: _Layout) -> tuple[Integers, int]:
    """Return each row's line and the most cells in any, or name the line that is at fault."""
    # A space after a closing quote is harmless, though the strict reader would refuse it.
    spaces = rf'"[^\S\n{layout.separator}]+(?=[{layout.separator}\n])'
    tidy = re.sub(spaces, '"', body + "\n")
    reader = csv.reader(
        _lines(tidy), delimiter=layout.separator, skipinitialspace=True, strict=True
    )
    width = most = len(layout.header)
    starts = [layout.last_line + 1]
    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    "Line {line} has {cell_count} cells, but the header on line {first_line} has "
                    "{width}. Put quotes round any cell that holds {separator!r}, or name the "
                    "extra column.",
                    line=starts[-1],
                    cell_count=len(row),
                    first_line=layout.first_line,
                    width=width,
                    separator=layout.separator,
                )
            if layout.is_short(row):
                raise InputError(
                    "Line {line} has {cell_count}, but the header on line {first_line} has "
                    "{header_width}. The file may be cut short, or a cell left out. Give each "
                    "blank cell its {separator!r}, and remove any line of notes.",
                    line=starts[-1],
                    cell_count=counted(len(row), "cell"),
                    first_line=layout.first_line,
                    header_width=layout.least,
                    separator=layout.separator,
                )
            most = max(most, len(row))
            starts.append(layout.last_line + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(
            "The row that starts on line {line} cannot be read ({error}). Look for a quotation "
            "mark that is not closed.",
            line=starts[-1],
            error=error,
        ) from None
    return np.array(starts[:-1]), most
