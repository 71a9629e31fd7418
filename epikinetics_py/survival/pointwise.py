"""A survival fit's log likelihood, a person at a time."""

from collections.abc import Iterator

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.survival.likelihood import pointwise_log_likelihood
from epikinetics_py.survival.predict import Hazards
from epikinetics_py.survival.prepared import SurvivalData

_BLOCK = 2**17  # values worked on at a time, which stay in the processor's cache


def row_log_likelihood(prepared: SurvivalData, hazards: Hazards, rows: slice | Integers) -> Floats:
    """The log likelihood (row, draw) of these rows, under draws that may be from another fit."""
    design = prepared.design
    ratios = hazards.log_ratios(design.distinct_matrix[design.pattern[rows]])
    return pointwise_log_likelihood(
        prepared.events[rows], prepared.periods, hazards.baseline_hazard, ratios
    )


def row_blocks(prepared: SurvivalData, hazards: Hazards, rows: Integers) -> Iterator[Floats]:
    """Yield `row_log_likelihood` for a few of these rows at a time."""
    size = max(1, _BLOCK // len(hazards))
    for start in range(0, len(rows), size):
        yield row_log_likelihood(prepared, hazards, rows[start : start + size])
