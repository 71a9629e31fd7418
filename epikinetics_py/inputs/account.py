"""An account of what became of every row."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Integers
from epikinetics_py.fields import Display, Displayed
from epikinetics_py.inputs.censoring import INTERVAL, LEFT, NONE, RIGHT, STATUS_NAMES
from epikinetics_py.inputs.rows import counted


@dataclass(frozen=True, repr=False, kw_only=True)
class Account(Displayed):
    """What was read, skipped and censored. It names no participant.

    Attributes
    ----------
    file
        The file's name without its folder, or None for a table that came from no file.
    rows_read, empty_rows
        The rows below the header that hold something, and those among them that do not.
    results
        The cells that could hold a result: one a row, or in a wide file one for each biomarker.
    blank_results
        Those skipped for being blank.
    not_measured, recoded
        How many results each declared code skipped, and how many each replaced.
    censoring
        The results kept, by kind: ``none``, ``left``, ``right`` and ``interval``.
    duplicates
        The results kept that repeat another's participant, time, biomarker, value and status.
    duplicates_dropped
        The results that ``duplicates="drop"`` left out.
    file_notes, notes
        The choices made in reading the file, and in preparing its results.

    Examples
    --------
    >>> prepared.account.censoring  # doctest: +SKIP
    """

    file: str | None = None
    rows_read: int
    empty_rows: int = 0
    results: int
    blank_results: int = 0
    not_measured: dict[str, int] = field(default_factory=dict)
    recoded: dict[str, int] = field(default_factory=dict)
    censoring: dict[str, int] = field(default_factory=dict)
    duplicates: int = 0
    duplicates_dropped: int = 0
    file_notes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> int:
        """The number of results kept."""
        return sum(self.censoring.values())

    @property
    def removed(self) -> int:
        """The results taken out of the table between reading and preparing, less any added."""
        skipped = self.blank_results + sum(self.not_measured.values()) + self.duplicates_dropped
        return self.results - skipped - self.kept

    def facts(self) -> dict[str, str]:
        """Put the account into words, as plain text under labels."""
        facts = {} if self.file is None else {"File": self.file}
        facts["Rows read"] = f"{self.rows_read:,}"
        if self.results != self.rows_read:
            facts["Rows read"] += f", with room for {counted(self.results, 'result')}"
        if self.empty_rows:
            facts["Empty rows skipped"] = f"{self.empty_rows:,}"
        if self.file is not None:
            facts["Blank results skipped"] = f"{self.blank_results:,}"
        facts |= self.code_facts()
        if self.removed:
            change = "Removed" if self.removed > 0 else "Added"
            facts[f"{change} after reading"] = f"{abs(self.removed):,}"
        facts["Results kept"] = f"{self.kept:,}"
        facts["Censoring"] = ", ".join(f"{n:,} {kind}" for kind, n in self.censoring.items())
        facts["Exact duplicates"] = f"{self.duplicates:,}" + (", kept" if self.duplicates else "")
        return facts | numbered([*self.file_notes, *self.notes])

    def code_facts(self) -> dict[str, str]:
        """Say what the declared codes and ``duplicates`` did, if anything."""
        dropped = {"Duplicates dropped": f"{self.duplicates_dropped:,}"}
        kinds = {"Not measured, skipped": self.not_measured, "Codes read": self.recoded}
        return {
            label: ", ".join(f"{name} ({count:,})" for name, count in counts.items())
            for label, counts in kinds.items()
            if counts
        } | (dropped if self.duplicates_dropped else {})

    def to_record(self) -> dict[str, Any]:
        """Return JSON-able fields, from which ``Account(**record)`` restores this."""
        return asdict(self)

    def _display(self) -> Display:
        return "Account of the data", self.facts()


@dataclass(frozen=True)
class Source:
    """A table's file, without its folder, the empty rows skipped, and the choices in reading it.

    ``lines`` has each person's line in it, in the order of the prepared data.
    """

    file: str
    empty_rows: int
    notes: list[str]
    lines: list[int] = field(default_factory=list, repr=False)

    def cited(self, people: pd.DataFrame) -> pd.DataFrame:
        """Put each person's ``line`` before their row, if it is known."""
        return people.assign(line=self.lines)[["line", *people]] if self.lines else people

    def around(self, facts: dict[str, str]) -> dict[str, str]:
        """Put the file's name before some facts about its table, and its notes after them."""
        skipped = {"Empty rows skipped": f"{self.empty_rows:,}"} if self.empty_rows else {}
        return {"File": self.file} | facts | skipped | numbered(self.notes)


def numbered(notes: list[str]) -> dict[str, str]:
    """Label notes for display among other facts."""
    return {f"Note {number}": note for number, note in enumerate(notes, start=1)}


def count_censoring(codes: Integers) -> dict[str, int]:
    """Count censoring codes by name."""
    counts = np.bincount(codes - LEFT, minlength=len(STATUS_NAMES))
    return {STATUS_NAMES[kind]: int(counts[kind - LEFT]) for kind in (NONE, LEFT, RIGHT, INTERVAL)}


def account_of(table: pd.DataFrame) -> Account | None:
    """Return the account of a table from `read_measurements`, or None for any other table.

    Examples
    --------
    >>> account_of(read_measurements("results.csv")).blank_results  # doctest: +SKIP
    >>> account_of(simulate_cohort(seed=1)) is None
    True
    """
    record = table.attrs.get("account")
    is_ours = isinstance(record, Mapping) and set(record) == set(Account.__dataclass_fields__)
    return Account(**table.attrs["account"]) if is_ours else None
