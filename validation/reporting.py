"""Markdown for the studies' results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import epikinetics_py as ek


class Criterion(NamedTuple):
    requirement: str
    found: str
    met: bool


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    lines = [list(rows[0]), *(row.values() for row in rows)]
    text = ["| " + " | ".join(map(_cell, line)) + " |" for line in lines]
    print(text[0], "|---" * len(rows[0]) + "|", *text[1:], sep="\n", end="\n\n", flush=True)


def print_trouble(batches: Iterable[ek.Batch]) -> None:
    """Name every replicate that failed or did not converge."""
    status = [row for batch in batches for row in batch.status.itertuples()]
    troubled = [
        {"Replicate": f"`{row.name}`", "Status": row.status, "Reason": row.message}
        for row in status
        if row.status != "converged"
    ]
    if troubled:
        print("Unconverged fits count in every figure. Failed ones have no draws.\n")
        print_table(troubled)
    else:
        print(f"All {len(status):,} fits converged.\n")


def conclude(criteria: Sequence[Criterion]) -> int:
    """Print the criteria, and return the exit status."""
    print("### Criteria\n")
    print_table([{"Criterion": c.requirement, "Found": c.found, "Met": c.met} for c in criteria])
    return int(not all(criterion.met for criterion in criteria))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    return " ".join(str(value).split()).replace("|", r"\|")
