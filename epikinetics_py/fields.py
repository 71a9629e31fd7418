"""Read-only named values, and their display as text and in notebooks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from html import escape
from typing import TypeVar

import pandas as pd

Value = TypeVar("Value")
Display = tuple[str, Mapping[str, str], *tuple[pd.DataFrame, ...]]


class Fields(Mapping[str, Value]):
    """A read-only mapping whose entries are also attributes, much like a list in R."""

    __slots__ = ("_entries",)

    def __init__(self, entries: Mapping[str, Value]) -> None:
        self._entries = dict(entries)

    def __getitem__(self, name: str) -> Value:
        return self._entries[name]

    def __getattr__(self, name: str) -> Value:
        if name.startswith("_") or name not in self._entries:
            raise AttributeError(f"There is no field {name!r}.")
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._entries]

    def __repr__(self) -> str:
        return repr(self._entries)


class Displayed(ABC):
    """An object that shows the same title, facts and tables as text and in a notebook."""

    __slots__ = ()

    @abstractmethod
    def _display(self) -> Display:
        """The title, the labelled facts, and any tables."""

    def __repr__(self) -> str:
        return as_text(*self._display())

    def _repr_html_(self) -> str:
        return as_html(*self._display())


def as_text(title: str, facts: Mapping[str, str], *tables: pd.DataFrame) -> str:
    """Lay out a title, any tables, and labelled facts."""
    width = max(map(len, facts)) + 1
    lines = [f"  {label + ':':<{width}} {fact}" for label, fact in facts.items()]
    return "\n".join([title, *(table.to_string(index=False) for table in tables), *lines])


def as_html(title: str, facts: Mapping[str, str], *tables: pd.DataFrame) -> str:
    """Lay out the same as `as_text` for a notebook, with users' text kept as text."""
    left = 'style="text-align: left"'
    rows = "".join(
        f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(fact)}</td></tr>"
        for label, fact in facts.items()
    )
    grids = "".join(table.to_html(index=False, border=0) for table in tables)
    # These classes stop a notebook from typesetting a label such as $a_b$.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{escape(title)}</strong>'
        f"{grids}<table>{rows}</table></div>"
    )
