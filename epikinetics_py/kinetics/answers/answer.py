"""What every answer has: a table, a statement of what it refers to, and a plot."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_size
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.fields import Displayed
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.tables import long_table
from epikinetics_py.messages import Message
from epikinetics_py.pandas_compat import copy_table
from epikinetics_py.plots.text import interval_name

if TYPE_CHECKING:
    from plotnine import ggplot

    from epikinetics_py.kinetics.fit import KineticsFit

MAX_VALUES = 50_000_000  # Held at once, at 8 bytes each.
MAX_ROWS = 10_000_000
_ROWS_SHOWN = 36


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer(Displayed):
    """A result with a table, `data`, and a `plot`.

    Attributes
    ----------
    title
        A heading for this kind of answer.
    statement
        One line that says what the numbers refer to.
    probs, ndraws
        The ends of the intervals, and the number of draws used.
    caveat
        None, or a sentence saying that the fit failed its checks.
    prepared
        The data that were fitted.
    """

    title: ClassVar[str]
    statement: str
    probs: tuple[float, float]
    ndraws: int
    caveat: str | None
    prepared: PreparedData
    _summary: pd.DataFrame
    _draws: pd.DataFrame | None = None

    @property
    def data(self) -> pd.DataFrame:
        """The tidy table: summaries, or with ``summary=False`` a row for each draw."""
        return copy_table(self._summary if self._draws is None else self._draws)

    @abstractmethod
    def plot(self) -> "ggplot":
        """Plot the medians and intervals."""

    def _headline(self) -> pd.DataFrame:
        """The rows of the summary to show first."""
        return self._summary

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        table = self._headline()
        # Both ends of a long table say more than its top does.
        shown = (
            table if len(table) <= _ROWS_SHOWN else table.iloc[[*range(5), *range(-5, 0)]]
        ).copy()
        for name in shown.select_dtypes(float):
            if name in ("time", "threshold", "calendar_date", "exposure_shift", "per"):
                shown[name] = shown[name].map("{:g}".format, na_action="ignore").fillna("")
            else:
                shown[name] = shown[name].map(
                    lambda x: f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"
                )
        kind = "" if self._draws is None else " of draws"
        facts = {
            "Refers to": self.statement,
            "Shown": f"the median and {interval_name(self.probs)} of {self.ndraws:,} draws, in "
            f"{len(shown):,} of {len(self._summary):,} rows",
            "Table": f"{len(self.data):,} rows{kind} in .data",
        }
        if self.caveat:
            facts["Warning"] = self.caveat
        return self.title, facts, shown.drop(columns=["profile", "mean"], errors="ignore")


def provenance(fit: "KineticsFit", effects: Effects, probs: tuple[float, float]) -> dict[str, Any]:
    """Return the fields that every answer takes from its fit, and warn if that fit failed."""
    fit.warn_if_unconverged()
    ndraws = len(effects.draws)
    return {"probs": probs, "ndraws": ndraws, "caveat": fit.caveat, "prepared": fit.prepared}


def interval(draws: Floats, probs: tuple[float, float]) -> dict[str, Floats]:
    """Return the ``median``, ``lower`` and ``upper`` of draws, which are left sorted."""
    summary = summarise_in_place(draws, probs)
    return {name: summary[name] for name in ("median", "lower", "upper")}


def directed_interval(
    draws: Floats, neutral: float, probs: tuple[float, float]
) -> dict[str, Floats]:
    """Return `interval`, and the shares of draws above and below the value of no difference."""
    return {
        **interval(draws, probs),
        "probability_higher": (draws > neutral).mean(axis=-1),
        "probability_lower": (draws < neutral).mean(axis=-1),
    }


def draws_table(
    effects: Effects, subjects: Subjects, axes: Mapping[str, Any], draws: Floats
) -> pd.DataFrame:
    """Tabulate a copy of draws shaped (subject, biomarker, ..., draw) as ``estimate``."""
    axes = {**axes, "draw": effects.draws + 1}
    return long_table(effects, subjects, axes, {"estimate": draws.copy()})


def refuse_large(effects: Effects, *, summary: bool, held: bool = True, **counts: int) -> None:
    """Refuse too long a table or, where every draw is ``held`` at once, too many values."""
    counts["biomarkers"] = len(effects.biomarkers)
    with_draws = {**counts, "draws": len(effects.draws)}
    limits = [(counts if summary else with_draws, MAX_ROWS, "rows")]
    if held:
        limits.append((with_draws, MAX_VALUES, "values"))
    for sizes, limit, noun in limits:
        fewer = Message(", or use fewer {@ndraws}") if "draws" in sizes else ""
        check_size(sizes, limit, Message("Ask for less at a time{fewer}.", fewer=fewer), noun)
