"""Turn the cells of a file's column into numbers, or into text with one spelling a label."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Integers
from epikinetics_py.inputs.columns import Coded, code, label_keys, label_text
from epikinetics_py.inputs.rows import counted, refuse_rows
from epikinetics_py.inputs.separators import Written
from epikinetics_py.inputs.values import PLAIN_CHARACTERS
from epikinetics_py.messages import Argument, Message
from epikinetics_py.pandas_compat import copy_table, holds_text, make_text_array

_MISSING_WORDS = frozenset(("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."))
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))
# Text that a number would not give back: 007, or more digits than a float holds.
_NOT_A_QUANTITY = re.compile(r"\n(?:0\d+|\d{16,})(?=\n)")
_TENTH_LABEL = re.compile(r"^(\d+\.(\d*[1-9]))0$", re.M)
_MAX_LABELS = 1000
_WHOLE = re.compile(r"-?[1-9]\d{0,14}|0", re.ASCII)


def clean(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


@dataclass(eq=False)
class Cells:
    """A column being read: a code a row, and the distinct ``texts`` and ``stored`` numbers."""

    name: str
    codes: Integers
    texts: list[str]
    stored: dict[int, str]

    @classmethod
    def of(cls, name: str, cells: Any) -> "Cells":
        coded = code(pd.Series(cells, dtype=object, copy=False))
        texts, stored = coded.distinct.tolist(), {}
        if not holds_text(coded.distinct):
            # A workbook's own numbers are set aside, since no decimal mark applies to them.
            stored = {at: repr(cell) for at, cell in enumerate(texts) if isinstance(cell, float)}
            texts = ["" if at in stored else cell for at, cell in enumerate(texts)]
        joined = "".join(texts)
        if " " in joined or not (joined.isascii() and joined.isprintable()):
            texts = [clean(text) for text in texts]
        return cls(name, coded.codes, texts, stored)

    @property
    def whole(self) -> list[str]:
        """The distinct cells as text, stored numbers among them."""
        if not self.stored:
            return self.texts
        return [self.stored.get(at, text) for at, text in enumerate(self.texts)]

    @property
    def filled(self) -> Booleans:
        """Mark the rows that are not blank."""
        texts = self.whole
        if all(texts):
            return np.ones(len(self.codes), dtype=bool)
        return np.asarray(np.array(texts, dtype=object).astype(bool)[self.codes])

    def as_text(self) -> Any:
        codes = np.where(self.filled, self.codes, -1)
        return make_text_array(self.whole).take(codes, allow_fill=True)

    def as_numbers(self, *, label: bool, words: bool, required: bool = False) -> Any:
        """Return the column as numbers, or None if that would lose anything.

        A ``required`` column is needed as numbers, so 1.1 and 1.10 in it are not two labels.
        """
        texts = self.whole
        blanks = frozenset([""]) if label or words else _MISSING_WORDS | {""}
        try:
            numbers = np.array([np.nan if text in blanks else float(text) for text in texts])
        except ValueError:
            return None
        joined = "\n".join(["", *texts, ""])
        if "_" in joined or _NOT_A_QUANTITY.search(joined) or (words and "n" in joined.lower()):
            return None
        if not required and _has_numbered_labels(texts, joined):
            return None
        rows = numbers[self.codes]
        if not np.isnan(rows).any() and all(_WHOLE.fullmatch(text) for text in texts if text):
            return rows.astype(np.int64)
        return None if label else rows

    def refuse(self, texts: list[str], problem: str, remedy: str, index: pd.Index) -> None:
        column = pd.Series(self.as_text(), index, name=self.name)
        refuse_rows(
            column.isin(texts).to_numpy(),
            "{name!r} {problem}",
            remedy,
            column,
            name=self.name,
            problem=problem,
        )


def _has_numbered_labels(texts: list[str], joined: str) -> bool:
    """Say whether conversion would merge labels, such as 1.1 and 1.10, or 1E2 and 10E1."""
    if len(texts) > _MAX_LABELS:
        return False
    known = set(texts)
    if any(
        short in known and int(minor) <= max(20, len(known))
        for short, minor in ((m[1], m[2] + "0") for m in _TENTH_LABEL.finditer(joined))
    ):
        return True
    exponents = [text for text in known if re.fullmatch(r"\d+[eE]\d+", text)]
    return len({float(text) for text in exponents}) < len({text.upper() for text in exponents})


def settle_decimals(
    columns: list[Cells], wanted: list[str], decimal: str | None, wary: bool, index: pd.Index
) -> list[str]:
    """Rewrite the columns' numbers with a decimal point. Only ``wanted`` ones can stop the read."""
    written = {}
    for column in columns:
        text = "\n".join(column.texts)
        written[column] = Written(text if text.isascii() else text.translate(PLAIN_CHARACTERS))
    proved = [(column.name, mark) for column, cells in written.items() for mark in cells.evidence]
    peers = {mark for name, mark in proved if name in wanted}
    notes, commas = [], False
    for column, cells in written.items():
        mark = decimal or cells.decimal(peers, {mark for _, mark in proved}, wary=wary)
        if mark is not None and set(cells.evidence) <= {mark}:
            plain = cells.plain(mark)
            if plain != "\n".join(column.texts):
                column.texts = plain.split("\n")
            commas |= mark == "," and "," in cells.text
            continue
        column.texts = cells.text.split("\n")
        if column.name not in wanted:
            notes.append(f"The decimal mark in {column.name!r} is unclear, so it is as written.")
        elif cells.evidence:
            sets = [cells.needing(other) for other in cells.evidence if other != decimal]
            problem = "mixes decimal commas and points. The rarer is"
            if decimal:
                problem = Message("does not fit {given}", given=Argument("decimal", decimal))
            column.refuse(min(sets, key=len), problem, "Write every number the same way.", index)
        else:
            cell = cells.open_cells[0]
            column.refuse(
                cells.open_cells,
                f"is ambiguous: {cell[-4]!r} could mark decimals or thousands",
                Message(
                    "If {cell} means {whole}, pass {as_thousands}. Otherwise pass {as_decimal}.",
                    cell=cell,
                    whole=cell[:-4] + cell[-3:],
                    as_thousands=Argument("decimal", ".,".replace(cell[-4], "")),
                    as_decimal=Argument("decimal", cell[-4]),
                ),
                index,
            )
    return ["Commas in numbers were read as decimal marks."] * commas + notes


def has_genotypes(labels: list[str]) -> bool:
    """Say whether labels include one such as Aa, so that their case is their meaning."""
    return any(re.fullmatch(r"(?i:(.)\1)(?<=[A-Z][a-z])", label) for label in labels)


def settle_labels(column: Cells, index: pd.Index) -> list[str]:
    """Give labels that differ only in case or spaces their commonest spelling."""
    texts, notes = column.texts, []
    if "NA" in texts:
        notes.append(f"'NA' in {column.name!r} is kept as a label. Leave a missing one blank.")
    keys = label_keys(texts)
    if not keys.has_duplicates or has_genotypes(texts):
        return notes
    counts = pd.Series(np.bincount(column.codes, minlength=len(texts)))
    counts = counts.groupby(np.array(texts, dtype=object), observed=True).transform("sum")
    column.texts = [
        texts[at] for at in counts.groupby(keys, observed=True).transform("idxmax").astype(int)
    ]
    changed = np.not_equal(column.texts, texts)[column.codes]
    if changed.any():
        # No label is quoted, since the column could hold people's names.
        notes.append(
            f"{counted(int(changed.sum()), 'label')} in {column.name!r} differed from a commoner "
            f"one only in case or spaces, and took its spelling (first on line "
            f"{label_text(index[int(changed.argmax())])})."
        )
    return notes


def find_missing_words(coded: Coded, declared: Collection[str] = ()) -> Booleans:
    """Mark the rows with a word such as ``NA``, unless its lower case is ``declared``."""
    # Any case counts, since `settle_labels` may have respelt the word.
    words = {word.casefold() for word in _MISSING_WORDS}.difference(declared)
    missing = [str(label).casefold() in words for label in coded.distinct.tolist()]
    return np.asarray(coded.spread(np.array(missing, dtype=bool), False))


def refuse_missing_words(coded: Coded, remedy: str, *, declared: Collection[str] = ()) -> None:
    """Stop a file's ``NA`` or ``NULL`` from passing for a group or an outcome.

    Such a word may be meant, so it is not read as a blank. It stands if its lower case is
    ``declared``, or if the column has been made categorical.
    """
    column = coded.column
    from_file = column.index.name == "line" or "renamed" in column.attrs
    if not from_file or isinstance(column.dtype, pd.CategoricalDtype):
        return
    refuse_rows(
        find_missing_words(coded, declared),
        "{column!r} has a word for a missing value",
        "Fill these in, or remove the rows. {remedy}",
        column,
        column=column.name,
        remedy=Message(remedy),
    )


def retyped(data: pd.DataFrame, labels: Collection[str], required: Collection[str]) -> pd.DataFrame:
    """Make numbers of the columns that were text only because of rows that have since gone."""
    data = copy_table(data)
    for at, (name, column) in enumerate(data.items()):
        if holds_text(column):
            cells = Cells.of(str(name), column.to_numpy(dtype=object, na_value=""))
            numbers = cells.as_numbers(label=name in labels, words=False, required=name in required)
            if numbers is not None:
                data.isetitem(at, numbers)
    return data
