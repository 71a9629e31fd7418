"""The pieces of a section. Any text may be a `Message`, and the template escapes it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from epikinetics_py.messages import Message
from epikinetics_py.pandas_compat import copy_table

if TYPE_CHECKING:
    from plotnine import ggplot


class Estimate(NamedTuple):
    """A table's cell: a figure, with its interval in smaller type."""

    value: str
    interval: str = ""

    def as_text(self) -> str:
        """Write it on one line, without the signs that a Windows code page lacks."""
        text = f"{self.value} ({self.interval})" if self.interval else self.value
        return text.translate({0x2212: "-", 0x221E: "inf", 0x0A: "; "})


ALERT = "alert"  # Text in this style is repeated at the top of the page, and in the terminal.

Columns = Mapping[str, Iterable[str | Estimate]]


@dataclass(frozen=True)
class Text:
    """A paragraph. Its ``style`` may be heading, note, passed, failed, caveat, alert or command."""

    text: str
    style: str = ""


@dataclass(frozen=True)
class Facts:
    """Short facts under labels."""

    facts: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Table:
    """Cells of text or `Estimate` under headers. A ``folded`` table is shown on a click.

    One that is ``announced`` answers the study's question, and is also printed in the terminal.
    """

    caption: str
    headers: list[str]
    rows: list[tuple[str | Estimate, ...]]
    folded: bool = False
    announced: bool = False

    def as_text(self) -> str:
        """Lay out the table for a terminal."""
        rows = [[c if isinstance(c, str) else c.as_text() for c in row] for row in self.rows]
        grid = pd.DataFrame(rows, columns=self.headers).to_string(index=False)
        return f"{self.caption}\n{grid}\n"


@dataclass(frozen=True)
class Figure:
    """A plot, in the page and as ``plots/<name>.png``. The name is never the user's text."""

    name: str
    caption: str
    draw: Callable[[], "ggplot"]


@dataclass(frozen=True, eq=False)
class Export:
    """A table at full precision, as ``tables/<name>.csv`` and not in the page."""

    name: str
    data: pd.DataFrame


Block = Text | Facts | Table | Figure | Export
Blocks = Iterator[Block]


def rewrite_block(block: Block, rewrite: Callable[[str], str]) -> Block:
    """Apply ``rewrite`` to each text in a block. A command that was typed is left unchanged."""

    def rewrite_cell(cell: Any) -> Any:
        if isinstance(cell, Estimate):
            return Estimate(*map(rewrite, cell))
        return rewrite(cell) if isinstance(cell, str) else cell

    match block:
        case Text():
            is_typed = block.style == "command" and not isinstance(block.text, Message)
            return block if is_typed else replace(block, text=rewrite(block.text))
        case Facts():
            return Facts({label: rewrite_cell(fact) for label, fact in block.facts.items()})
        case Table():
            rows = [tuple(map(rewrite_cell, row)) for row in block.rows]
            headers = list(map(rewrite, block.headers))
            return replace(block, caption=rewrite(block.caption), headers=headers, rows=rows)
        case Figure():
            return replace(block, caption=rewrite(block.caption))
        case Export():
            table = copy_table(block.data)
            for name, column in table.items():
                if column.dtype.kind == "O":
                    table[name] = column.map(rewrite_cell)
            return replace(block, data=table)
