"""A posterior on a grid of rates and effects, with its summaries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_probs
from epikinetics_py.fields import Displayed, Fields
from epikinetics_py.inputs.groups import groups_by
from epikinetics_py.messages import Argument, Message, join_messages
from epikinetics_py.survival.predict import quantity_name
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.profiles import settings

if TYPE_CHECKING:
    from plotnine import ggplot

VARIABLES = ("rate", "effect")
_ROUNDING = 1e-12  # Steps of 0.1 can add up to 0.9999999999999999, which is meant as 1.


@dataclass(frozen=True, eq=False, repr=False)
class GridPosterior(Displayed):
    """The exact posterior of two groups' hazards. Make it with `enumerate_survival`.

    Attributes
    ----------
    prepared
        The data.
    rates, effects
        The grids, in increasing order.
    probability
        The posterior, with a row a rate and a column an effect.

    Examples
    --------
    >>> posterior.means, posterior.probability_of_benefit  # doctest: +SKIP
    """

    prepared: SurvivalData
    rates: Floats
    effects: Floats
    probability: Floats

    @property
    def data(self) -> pd.DataFrame:
        """A row for each point, with its ``rate``, ``effect`` and ``probability``."""
        return pd.DataFrame(
            {
                "rate": self.rates.repeat(len(self.effects)),
                "effect": np.tile(self.effects, len(self.rates)),
                "probability": self.probability.ravel(),
            }
        )

    @property
    def means(self) -> Fields[float]:
        """The posterior means of ``rate`` and ``effect``."""
        return Fields({name: float(np.dot(*self._marginal(name))) for name in VARIABLES})

    @property
    def probability_of_benefit(self) -> float:
        """The probability that ``effect`` is below 1."""
        effects, probability = self._marginal("effect")
        return float(probability[effects < 1 - _ROUNDING].sum())

    @property
    def meanings(self) -> dict[str, str]:
        """What ``rate`` and ``effect`` stand for in these data."""
        prepared, design = self.prepared, self.prepared.design
        table, group = groups_by(design, design.variables)
        reference, other = settings(table.iloc[group[np.argsort(design.distinct_matrix[:, 0])]])
        return {
            "rate": f"{quantity_name(prepared, 'hazard')} with {reference}",
            "effect": f"{quantity_name(prepared, 'hazard ratio')} of {other} to {reference}",
        }

    @property
    def caveat(self) -> str | None:
        """A sentence to show beside the numbers, if the posterior peaks at an end of a grid."""
        ends = []
        for name in VARIABLES:
            points, probability = self._marginal(name)
            if len(points) > 2 and (peak := probability.argmax()) in (0, len(points) - 1):
                ends.append(
                    Message(
                        "{name} ({value:g}) is at an end of {grid}",
                        name=name,
                        value=points[peak],
                        grid=Argument(f"{name}_grid"),
                    )
                )
        if not ends:
            return None
        return Message(
            "The prior matters: the most probable {ends}. Widen the grid, unless values beyond it "
            "are impossible.",
            ends=join_messages(ends, ", and the most probable "),
        )

    def marginal(self, variable: str) -> pd.DataFrame:
        """Return the ``probability`` of each value of ``"rate"`` or of ``"effect"``.

        Examples
        --------
        >>> posterior.marginal("effect")  # doctest: +SKIP
        """
        points, probability = self._marginal(check_choice(variable, "variable", VARIABLES))
        return pd.DataFrame({variable: points, "probability": probability})

    def summary(self, *, probs: tuple[float, float] = (0.025, 0.975)) -> pd.DataFrame:
        """Return the ``mean, median, sd, lower, upper`` of ``rate`` and ``effect``.

        A quantile is the first grid point at which the cumulative probability reaches it, so an
        interval holds at least the probability that ``probs`` asks for.

        Examples
        --------
        >>> posterior.summary(probs=(0.05, 0.95))  # doctest: +SKIP
        """
        levels, rows = np.array([0.5, *check_probs(probs)]), []
        for name, mean in self.means.items():
            points, probability = self._marginal(name)
            total = probability.cumsum()
            reached = np.searchsorted(total / total[-1], np.maximum(levels - _ROUNDING, 1e-300))
            median, lower, upper = points[reached]
            sd = np.sqrt(probability @ (points - mean) ** 2)
            rows.append((name, mean, median, sd, lower, upper))
        return pd.DataFrame(rows, columns=["variable", "mean", "median", "sd", "lower", "upper"])

    def plot(self, *, type: str = "marginals") -> "ggplot":
        """Plot the two ``"marginals"``, or the ``"joint"`` posterior.

        Examples
        --------
        >>> posterior.plot(type="joint").save("joint.png")  # doctest: +SKIP
        """
        from epikinetics_py.survival.plotting import plot_grid

        return plot_grid(self, check_choice(type, "type", ("marginals", "joint")))

    def _marginal(self, name: str) -> tuple[Floats, Floats]:
        if name == "rate":
            return self.rates, self.probability.sum(axis=1)
        return self.effects, self.probability.sum(axis=0)

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        facts = self.meanings | {
            "P(effect < 1)": f"{self.probability_of_benefit:.4f}",
            "Grid": f"{len(self.rates):,} rates by {len(self.effects):,} effects",
        }
        if self.caveat:
            facts["Warning"] = self.caveat
        return "Exact posterior on a grid", facts, self.summary()
