"""Read results as a lab types them: numbers, ``1:40``, ``<10``, ``>ULOQ`` and declared codes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.checks import is_number
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.censoring import LEFT, NONE, RIGHT
from epikinetics_py.inputs.columns import Coded, code, holds_numbers, label_text, read_numbers
from epikinetics_py.inputs.rows import listing, refuse_rows, show
from epikinetics_py.messages import Argument, Message, Wording, to_argument
from epikinetics_py.pandas_compat import holds_text, make_text_array

Codes = Mapping[Any, str | float | None]

# Unicode's own compatibility forms would also turn a superscript into a digit.
PLAIN_CHARACTERS = {point + 0xFEE0: point for point in range(0x21, 0x7F)} | str.maketrans(
    "\u2212\u2236\u2a7d\u2266\u2a7e\u2267", "-:≤≤≥≥"
)
_MARKS: dict[str | None, tuple[int, bool]] = {
    None: (NONE, False),
    "<": (LEFT, False),
    ">": (RIGHT, False),
    "≤": (LEFT, True),
    "<=": (LEFT, True),
    "=<": (LEFT, True),
    "≥": (RIGHT, True),
    ">=": (RIGHT, True),
    "=>": (RIGHT, True),
}
_LIMIT_WORDS = {LEFT: "LLOQ", RIGHT: "ULOQ"}
_VALUE = re.compile(
    r"(?:(?P<mark>[<>]=?|=[<>]|[≤≥]) ?)?(?:(?P<word>[LU]LOQ)|(?P<ratio>1 ?[:/] ?(?![-+0]))?"
    r"(?P<number>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:E[-+]?[0-9]+)?))"
)
_SKIP = Wording("None", "skip")
_FORMS = "a number, or a result such as '<10', '≤10', '>2560', '1:40' or '<LLOQ'"


@dataclass(frozen=True)
class Value:
    """One result.

    Attributes
    ----------
    number
        The reading, or the mark's limit. It is NaN for ``<LLOQ`` and ``>ULOQ``.
    side
        `LEFT` or `RIGHT` for a mark, and otherwise `NONE`.
    inclusive
        Whether the mark includes its limit, as ``≤10`` does.
    """

    number: float
    side: int = NONE
    inclusive: bool = False

    def __str__(self) -> str:
        mark = next(mark for mark, kind in _MARKS.items() if kind == (self.side, self.inclusive))
        number = _LIMIT_WORDS[self.side] if math.isnan(self.number) else label_text(self.number)
        return (mark or "") + number


def parse_value(text: str) -> Value:
    """Read one result, or raise `InputError`.

    Examples
    --------
    >>> parse_value("< 1:10")
    Value(number=10.0, side=-1, inclusive=False)
    """
    value = _parse(text)
    if value is None:
        raise InputError("{text} is not {forms}.", text=show(text), forms=_FORMS)
    return value


def _spelling(text: str) -> str:
    return " ".join(text.translate(PLAIN_CHARACTERS).upper().split())


def _parse(text: str) -> Value | None:
    match = _VALUE.fullmatch(_spelling(text))
    if match is None:
        return None
    side, inclusive = _MARKS[match["mark"]]
    if match["word"]:
        return Value(math.nan, side, inclusive) if match["word"] == _LIMIT_WORDS.get(side) else None
    number = float(match["number"])
    return Value(number, side, inclusive) if math.isfinite(number) else None


@dataclass(frozen=True, eq=False)
class Values:
    """A column of results, with the fields of `Value` as arrays. A blank's number is NaN.

    ``skipped`` marks the rows that a code declares not measured. ``not_measured`` and ``recoded``
    count the rows under each code.
    """

    column: pd.Series
    number: Floats
    side: Integers
    inclusive: Booleans
    skipped: Booleans
    not_measured: dict[str, int]
    recoded: dict[str, int]
    _coded: Coded | None = None
    _respelt: Mapping[int, Value] | None = None

    @property
    def blank(self) -> Booleans:
        """Mark the rows with nothing in them."""
        return np.asarray(np.isnan(self.number) & (self.side == NONE) & ~self.skipped)

    def only(self, kept: Booleans) -> "Values":
        """Keep some rows, and the counts of all."""
        coded = self._coded and replace(self._coded, codes=self._coded.codes[kept])
        arrays = ("column", "number", "side", "inclusive", "skipped")
        return replace(self, _coded=coded, **{name: getattr(self, name)[kept] for name in arrays})

    def tidy(self) -> Any:
        """Return numbers if there are no marks, and else text with one spelling for each mark."""
        if self._coded is None or not self.side.any():
            return self.number
        distinct = self._coded.distinct
        texts = distinct.tolist() if holds_text(distinct) else list(map(label_text, distinct))
        for position, value in (self._respelt or {}).items():
            texts[position] = str(value)
        codes = np.where(self.blank, -1, self._coded.codes)
        return make_text_array(texts).take(codes, allow_fill=True)


def read_values(column: pd.Series, codes: Codes | None = None) -> Values:
    """Read a column of results, after replacing any ``codes``."""
    declared, count = _read_codes(codes), len(column)
    if holds_numbers(column) and not declared:
        never = np.zeros(count, dtype=bool)
        return Values(column, read_numbers(column), np.zeros(count, np.int8), never, never, {}, {})

    coded = code(column)
    cells = coded.distinct.tolist()
    if not holds_text(coded.distinct):
        cells = [label_text(cell) for cell in cells]
    number = np.array([_plain_number(cell) for cell in cells], dtype=float)
    side = np.zeros(len(cells), dtype=np.int8)
    inclusive, skipped, unread = np.zeros((3, len(cells)), dtype=bool)
    rows = np.bincount(coded.codes + 1, minlength=len(cells) + 1)[1:]
    not_measured: dict[str, int] = {}
    recoded: dict[str, int] = {}
    respelt: dict[int, Value] = {}
    sentinels = [key for key in declared if isinstance(key, float)]
    for at in np.flatnonzero(~np.isfinite(number) | np.isin(number, sentinels)).tolist():
        value, number[at] = _parse(cells[at]), np.nan
        if declared and (key := _key(cells[at])) in declared:
            name, value = declared[key]
            counts = not_measured if value is None else recoded
            name = name if value is None else f"{name} as {value}"
            counts[name] = counts.get(name, 0) + int(rows[at])
            skipped[at] = value is None
        elif value is None:
            unread[at] = bool(cells[at].strip())
        if value is not None:
            number[at], side[at], inclusive[at] = value.number, value.side, value.inclusive
            respelt[at] = value
    if unread.any():
        words = [cells[at] for at in np.flatnonzero(unread)]
        problem = Message(
            "{column!r} holds {words}, which is not a number or a mark,",
            column=column.name,
            words=listing(words, 10),
        )
        refuse_rows(coded.spread(unread, False), problem, _remedy(words), column)
    return Values(
        column,
        coded.spread(number, np.nan),
        coded.spread(side, np.int8(NONE)),
        coded.spread(inclusive, False),
        coded.spread(skipped, False),
        not_measured,
        recoded,
        coded,
        respelt,
    )


def is_declared(cells: Coded, codes: Codes | None) -> Booleans:
    """Mark the rows that hold one of the words in ``codes``."""
    words = {key for key in _read_codes(codes) if isinstance(key, str)}
    found = [bool(words) and _spelling(label_text(cell)) in words for cell in cells.distinct]
    return np.asarray(cells.spread(np.array(found, dtype=bool), False))


def _plain_number(text: str) -> float:
    """Read the commonest kind of cell far faster than the full grammar does."""
    try:
        return float(text) if "_" not in text else math.nan
    except ValueError:
        return math.nan


def _key(text: str) -> float | str:
    """Make 5 and "5.0" the same code, and "nd" the same as "ND"."""
    value = _parse(text)
    if value is None:
        return _spelling(text)
    return value.number if value.side == NONE else str(value)


def _read_codes(codes: Codes | None) -> dict[float | str, tuple[str, Value | None]]:
    if codes is None:
        return {}
    if not isinstance(codes, Mapping):
        raise InputError(
            "{@codes} must be a mapping, such as {{5: '<40', 'ND': None}}, not {codes!r}.",
            codes=codes,
        )
    declared: dict[float | str, tuple[str, Value | None]] = {}
    for given, meaning in codes.items():
        name = label_text(given).strip()
        if not name or not (isinstance(given, str) or (is_number(given) and math.isfinite(given))):
            raise InputError(
                "A key of {@codes} must be a word or a number, not {given!r}.", given=given
            )
        value = None if meaning is None else _parse(label_text(meaning))
        if value is None and meaning is not None:
            raise InputError(
                "{argument} cannot be {meaning!r}. Give {skip} for not measured, {forms}.",
                meaning=meaning,
                forms=_FORMS,
                argument=to_argument("codes", given),
                skip=_SKIP,
            )
        first, other = declared.setdefault(_key(name), (name, value))
        if str(other) != str(value):
            raise InputError(
                "{@codes} gives two meanings to {first!r} and {name!r}. Keep one.",
                first=first,
                name=name,
            )
    return declared


def _remedy(words: list[str]) -> str:
    def seen(pattern: str) -> bool:
        return any(re.fullmatch(pattern, _spelling(word)) for word in words[:100])

    if seen(r"[-+]?INF(INITY)?"):
        return "A result cannot be infinite. For one above the assay's range, write as in '>2560'."
    if seen(r"[<>≤≥=:. 0-9]*,[0-9.,]+"):
        return Message(
            "A comma could mark decimals or thousands. Write numbers without one, or {how}.",
            how=Wording(
                "read the file with read_measurements, where {comma} or {point} settles it",
                "pass {comma} or {point}",
            ),
            comma=Argument("decimal", ","),
            point=Argument("decimal", "."),
        )
    if seen(r"01:\d\d|\d?\d:\d\d:\d\d( [AP]M)?"):
        return (
            "A spreadsheet seems to have taken titres such as 1:40 for times of day. It turns "
            "1:80 into 0.097, so format the column as text and enter the titres again."
        )
    if seen(r"\d{4}-\d\d-\d\d"):
        return (
            "A spreadsheet seems to have taken titres such as 1/40 for dates. Format the column "
            "as text and enter the titres again."
        )
    word = words[0][:60]
    if re.search(r"\d", word) and not word.startswith("#"):
        return Message(
            "Keep one result in a cell, and move units and remarks to another column. Or say "
            "what each stands for, as in {example}, with {skip} for not measured.",
            example=Argument("codes", {word: 40}),
            skip=_SKIP,
        )
    return Message(
        "A word could mean not done or not detected, so say which with {@codes}: {censored} "
        "reads it as below 10, and {skipped} skips it as not measured. Otherwise give {forms}.",
        censored=Argument("codes", {word: "<10"}),
        skipped=Argument("codes", {word: None}),
        forms=_FORMS,
    )
