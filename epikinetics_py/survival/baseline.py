"""The automatic choice between a constant and a piecewise-constant baseline hazard."""

from typing import TYPE_CHECKING

import numpy as np

from epikinetics_py.choices import AUTO
from epikinetics_py.inputs.rows import counted
from epikinetics_py.survival.breaks import CumulativeTotals, partition_follow_up
from epikinetics_py.survival.events import KINDS

if TYPE_CHECKING:
    from epikinetics_py.survival.prepared import SurvivalData

MAX_CELLS = 50_000_000  # distinct covariate patterns and windows, times parameters

# A needless break only widens intervals, whereas a missed trend biases them, so this is liberal.
_SIGNIFICANCE_LEVEL = 0.2
_MAX_PERIODS = 60
# The cost of a gradient is proportional to the cells. Above this, periods are limited to a floor.
_PREFERRED_MAX_CELLS, _PERIOD_LIMIT_FLOOR = 5_000_000, 16


def is_auto(breaks: object) -> bool:
    """Whether the argument ``breaks`` requests the automatic choice."""
    return isinstance(breaks, str) and breaks == AUTO


def choose_breaks(
    prepared: "SurvivalData", *, joint: bool = False
) -> tuple[tuple[float, ...], str]:
    """Return the breaks of the baseline hazard, and one sentence of evidence for them.

    A constant hazard is kept if a test does not reject it. In two cases no test can support it,
    and the hazard is piecewise wherever the events suffice. With ``joint``, a titre that changes
    over time acts on the hazard, and would absorb any trend that the test missed; breaks are then
    whole days. With one examination a person, the test has too little power.
    """
    from epikinetics_py.survival.constancy import MIN_P_VALUE, compute_constancy_p_value

    events, max_periods = prepared.events, _compute_max_periods(prepared)
    event_count = int(events.happened.sum())
    noun = "infection" if joint else "event"
    totals = CumulativeTotals.from_events(events, whole_units=joint)
    breaks = partition_follow_up(events, totals, max_periods)
    if not breaks:
        return (), f"With {counted(event_count, noun)}, the data can estimate only one period."
    outcome = f"so the hazard has {len(breaks) + 1} periods for {counted(event_count, noun)}."
    if joint:
        return breaks, f"A change in the rate of infection could be mistaken for waning, {outcome}"
    if np.count_nonzero(events.kinds == KINDS.index("left")) == event_count:
        return breaks, f"Left-censored times cannot confirm a constant hazard, {outcome}"
    p_value = compute_constancy_p_value(prepared, totals, max_periods)
    test = f"p < {MIN_P_VALUE}" if p_value < MIN_P_VALUE else f"p = {p_value:.2g}"
    if p_value < _SIGNIFICANCE_LEVEL:
        return breaks, (
            f"A test of a constant hazard gives {test}, below the {_SIGNIFICANCE_LEVEL} required "
            f"to keep it, {outcome}"
        )
    return (), f"The times of {counted(event_count, noun)} agree with a constant hazard ({test})."


def _compute_max_periods(prepared: "SurvivalData") -> int:
    """Limit the periods so that the likelihood's matrices stay within `MAX_CELLS`."""
    pattern_count, column_count = prepared.design.distinct_matrix.shape
    windows = prepared.events[prepared.events.windowed]
    distinct_windows = len(np.unique(windows.lower)) * len(np.unique(windows.upper))
    row_count = pattern_count + min(len(windows), pattern_count * distinct_windows)
    preferred = np.clip(_PREFERRED_MAX_CELLS // row_count, _PERIOD_LIMIT_FLOOR, _MAX_PERIODS)
    return max(3, min(int(preferred), MAX_CELLS // row_count - column_count))
