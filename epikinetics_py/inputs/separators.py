"""Decide whether a column's commas and points mark decimals or thousands.

A column's distinct cells are examined as one text, a cell a line, which is far faster than one
by one.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

_START = r"^(?:[<>≤≥=]{1,2} ?)?(?:1 ?[:/] ?)?[-+]?"
_OTHER = {".": ",", ",": "."}
_SPACERS = " '\u2019"
_SAMPLE = 200


def _grouped(mark: str) -> str:
    return rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}]\d{{3}})+"


def _number(mark: str) -> str:
    return rf"(?:\d+|{_grouped(mark)}|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$"


_NUMERIC = re.compile(rf"{_START}(?:{_number('.')}|{_number(',')})")
# Cells that are numbers only with this decimal mark, and those with thousands marked under it.
_DECISIVE = {m: re.compile(rf"{_START}(?!{_number(_OTHER[m])}){_number(m)}", re.M) for m in _OTHER}
_GROUPED = {m: re.compile(rf"({_START})({_grouped(m)})(?=(?:[{m}]\d*)?$)", re.M) for m in _OTHER}
_OPEN = re.compile(rf"{_START}[1-9]\d{{0,2}}[.,]\d{{3}}$", re.M)


def looks_numeric(cells: list[str]) -> bool:
    """Say whether most of the first cells are numbers or marks, in either convention."""
    sample = [cell for cell in cells[:_SAMPLE] if cell]
    return 2 * sum(bool(_NUMERIC.match(cell)) for cell in sample) >= len(sample)


@dataclass(frozen=True, eq=False)
class Written:
    """A column's distinct cells, as one text."""

    text: str

    @cached_property
    def evidence(self) -> dict[str, str]:
        """For each decimal mark that some cell proves, the first such cell."""
        used = [mark for mark in _OTHER if mark in self.text]
        found = {mark: cell for mark in used if (cell := self._proof(mark))}
        if len(used) == 1 and not found and (cell := self._proof(_OTHER[used[0]])):
            return {_OTHER[used[0]]: cell}  # As in 1,234,567.
        return found

    def _proof(self, mark: str) -> str | None:
        match = _DECISIVE[mark].search(self.text)
        return match.group() if match else None

    def needing(self, mark: str) -> list[str]:
        """Return the cells that are numbers only with this decimal mark."""
        return _DECISIVE[mark].findall(self.text)

    @cached_property
    def open_cells(self) -> list[str]:
        """The cells such as 10,240, which are numbers with either decimal mark."""
        return _OPEN.findall(self.text) if "," in self.text or "." in self.text else []

    def decimal(self, peers: Collection[str], others: Collection[str], *, wary: bool) -> str | None:
        """Return the decimal mark, or None if that is ambiguous.

        ``peers`` are the marks proved in the columns being analysed, and ``others`` in any column.
        A stray column may confirm a decimal mark, but never turns one into a thousands mark, and
        no column makes 1.280 a decimal among whole numbers. With no proof a point is decimal,
        unless ``wary``.
        """
        if self.evidence:
            return next(iter(self.evidence)) if len(self.evidence) == 1 else None
        if not self.open_cells:
            return "."
        used = {cell[-4] for cell in self.open_cells}
        if len(peers) == 1 and used.isdisjoint(peers):
            return next(iter(peers))
        whole = self.text.count("\n") + 1 - len(self.open_cells)
        if whole > 2 or len(used) > 1:
            return None
        if used in (set(peers), set(others)):
            return used.pop()
        return "." if used == {"."} and not wary else None

    def plain(self, mark: str) -> str:
        """Rewrite the numbers with a decimal point and no thousands marks."""
        text = self.text
        if any(spacer in text for spacer in _OTHER[mark] + _SPACERS):
            text = _GROUPED[mark].sub(lambda match: match[1] + re.sub(r"\D", "", match[2]), text)
        return re.sub(r",(?=\d)", ".", text) if mark == "," else text
