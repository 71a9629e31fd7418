"""Survival, hazards and their summaries for covariate profiles, from a fit's draws."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_size
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Displayed
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.rows import counted, listing
from epikinetics_py.messages import Argument, Wording
from epikinetics_py.pandas_compat import copy_table
from epikinetics_py.survival.extrapolation import mark_extrapolated
from epikinetics_py.survival.prepared import SurvivalData

if TYPE_CHECKING:
    from plotnine import ggplot

TYPES = ("survival", "hazard", "cumulative_hazard", "cumulative_incidence")
MAX_TIMES = 100_000
MAX_ROWS = 20_000_000
_BLOCK = 2**20  # values worked on at a time
_DEFAULT_TIMES = 101


@dataclass(frozen=True, eq=False)
class Hazards:
    """Draws of ``baseline_hazard`` (draw, period) and ``log_hazard_ratio`` (draw, column)."""

    prepared: SurvivalData
    baseline_hazard: Floats
    log_hazard_ratio: Floats

    def __len__(self) -> int:
        return len(self.baseline_hazard)

    def log_ratios(self, coded: Floats) -> Floats:
        """The log hazard ratio (..., draw) of rows of the standardised design."""
        return coded @ (self.log_hazard_ratio * self.prepared.design.scales).T

    def of(self, coded: Floats) -> Floats:
        """The hazard (draw, period) of one row of the standardised design."""
        return np.asarray(self.baseline_hazard * np.exp(self.log_ratios(coded))[:, None])

    def curve(self, coded: Floats, type: str, times: Floats, start: float) -> Floats:
        """One of `TYPES` for one row of the standardised design: shape (time, draw)."""
        periods, hazard = self.prepared.periods, self.of(coded)
        if type == "hazard":
            return hazard.T[periods.containing(times)]
        total = periods.cumulative_hazard(hazard, start, times)
        if type == "cumulative_hazard":
            return total
        return np.asarray(np.exp(-total) if type == "survival" else -np.expm1(-total))


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalPrediction(Displayed):
    """Curves from a survival fit's ``predict``. The table is `data`, and `plot` draws it.

    Attributes
    ----------
    type
        The quantity that was asked for.
    start
        The time at which everyone is taken to be free of the event.
    probs
        The ends of the interval.
    profiles
        The covariate profiles, one a row.
    hazards
        The draws that were used.
    caveat
        None, or sentences saying that the fit failed its checks or that its prior matters.

    Examples
    --------
    >>> fit.predict(times=[180, 365]).data  # doctest: +SKIP
    """

    type: str
    start: float
    probs: tuple[float, float]
    profiles: pd.DataFrame
    hazards: Hazards
    caveat: str | None
    _table: pd.DataFrame

    @property
    def data(self) -> pd.DataFrame:
        """One row for each profile, time and (unsummarised) draw."""
        return copy_table(self._table)

    @property
    def quantity(self) -> str:
        """The quantity's name, which says so if it is cause-specific."""
        return quantity_name(self.hazards.prepared, self.type.replace("_", " "))

    def plot(self, *, show_data: bool = True) -> "ggplot":
        """Plot the median curves and their bands, over each group's own steps.

        The steps are Kaplan-Meier's, or Turnbull's where events lie in windows. A hazard has none.

        Examples
        --------
        >>> fit.predict(type="cumulative_incidence").plot().save("risk.png")  # doctest: +SKIP
        """
        from epikinetics_py.survival.plotting import plot_prediction

        return plot_prediction(self, show_data=show_data)

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        times = self._table["time"]
        facts = {
            "Rows": f"{len(times):,} in .data, for {counted(len(self.profiles), 'profile')}",
            "Times": f"{times.min():g} to {times.max():g}",
            "Given": f"no event by time {self.start:g}" if self.start else "",
            "Warning": self.caveat or "",
        }
        shown = {label: fact for label, fact in facts.items() if fact}
        return f"Predicted {self.quantity}", shown, self._table.head(6)


def hazard_draws(posterior: Posterior, design: Design) -> tuple[Floats, Floats]:
    """All the baseline hazards (draw, period) and log hazard ratios (draw, column)."""
    baseline = posterior.stacked("baseline_hazard").reshape(posterior.size, -1)
    return baseline, posterior.stacked("log_hazard_ratio") if design.names else baseline[:, :0]


def quantity_name(prepared: SurvivalData, name: str) -> str:
    """Mark a quantity as cause-specific where follow-up could end in other events."""
    coding = prepared.coding
    marked = coding.cause_specific if "hazard" in name else bool(coding.competing)
    return f"cause-specific {name}" if marked else name


def check_type(prepared: SurvivalData, type: object) -> str:
    """Require one of `TYPES` that these data can give."""
    chosen, coding = check_choice(type, "type", TYPES), prepared.coding
    if chosen == "cumulative_incidence" and coding.competing:
        raise InputError(
            "Cumulative incidence is refused, since {competing} among the event codes may be a "
            "competing event, and one cause's hazard would then overstate the risk. If the other "
            "codes all mean censoring, declare them {when} with {censored_value}.",
            censored_value=Argument("censored_value", list(coding.other)),
            competing=listing(coding.competing),
            when=Wording("in prepare_survival_data", "when fitting,"),
        )
    return chosen


def default_times(prepared: SurvivalData, start: float) -> Floats:
    """Even steps from ``start`` to the end of follow-up, and the breaks, where curves bend."""
    if start >= prepared.last_time:
        raise InputError(
            "{@start} is {start:g}, but follow-up ends at {last_time:g}. Give an earlier one, or "
            "say which later times you want.",
            start=start,
            last_time=prepared.last_time,
        )
    breaks = [cut for cut in prepared.periods.breaks if cut > start]
    return np.union1d(np.linspace(start, prepared.last_time, _DEFAULT_TIMES), breaks)


def curve_table(
    hazards: Hazards,
    profiles: pd.DataFrame,
    type: str,
    times: Floats,
    start: float,
    probs: tuple[float, float],
    draws: Any = None,
) -> pd.DataFrame:
    """Tabulate curves: summarised or, given the numbers of the ``draws``, draw by draw."""
    each = 1 if draws is None else len(draws)
    counts = {"profiles": len(profiles), "times": len(times)}
    counts |= {} if draws is None else {"draws": each}
    rows = check_size(counts, MAX_ROWS, "Ask for fewer profiles, {@times} or {@ndraws}.")
    blocks = np.array_split(times, -(-len(times) * len(hazards) // _BLOCK))
    curves = (
        hazards.curve(coded, type, block, start)
        for coded in hazards.prepared.design.encode(profiles)
        for block in blocks
    )
    at = np.tile(times.repeat(each), len(profiles))
    values: dict[str, Any]
    if draws is None:
        values = _joined([summarise_in_place(curve, probs) for curve in curves])
    else:
        estimate = np.concatenate([curve.ravel() for curve in curves])
        values = {"draw": np.tile(draws, rows // each), "estimate": estimate}
    prepared = hazards.prepared
    # A hazard relies on its own time alone, and the other curves on every time since the start.
    earliest = times if type == "hazard" else start
    outside = mark_extrapolated(prepared.events, prepared.design, profiles, earliest, times)
    columns = {"time": at, **values, "start": float(start), "extrapolated": outside.repeat(each)}
    return _labelled(prepared, profiles, type.replace("_", " "), columns)


def summary_table(
    hazards: Hazards,
    profiles: pd.DataFrame,
    name: str,
    quantity: Callable[[Floats], Floats],
    probs: tuple[float, float],
) -> pd.DataFrame:
    """Summarise, for each profile, a ``quantity`` of its hazard (draw, period)."""
    coded = hazards.prepared.design.encode(profiles)
    parts = [summarise_in_place(quantity(hazards.of(row))[None], probs) for row in coded]
    return _labelled(hazards.prepared, profiles, name, _joined(parts))


def _joined(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {"estimate": columns["median"], **columns}


def _labelled(
    prepared: SurvivalData, profiles: pd.DataFrame, name: str, columns: Mapping[str, Any]
) -> pd.DataFrame:
    rows = np.arange(len(profiles)).repeat(len(columns["estimate"]) // len(profiles))
    names = pd.Index([quantity_name(prepared, name)])
    quantity = pd.Categorical.from_codes(np.zeros(len(rows), dtype=np.int8), names)
    return profiles.take(rows).reset_index(drop=True).assign(quantity=quantity, **columns)
