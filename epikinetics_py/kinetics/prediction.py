"""Predicted curves, with what is needed to read and plot them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from epikinetics_py.checks import check_flag
from epikinetics_py.fields import Displayed
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.measured import distinct_limits
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.pandas_compat import copy_table

if TYPE_CHECKING:
    from plotnine import ggplot

_SUBJECTS = {
    "population": "the typical participant",
    "individual": "fitted individuals",
    "new": "a new individual",
}
_ROWS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Displayed):
    """Curves from ``fit.predict``. The table is `data`, and `plot` draws it.

    Attributes
    ----------
    type
        ``"population"``, ``"individual"`` or ``"new"``.
    scale
        ``"response"`` for titres, or ``"model"`` for log2 units.
    summarised
        Whether a row summarises the draws, or is one draw.
    probs, ndraws
        The ends of the interval, and the number of draws used.
    include_observation_noise
        Whether these are future measurements, and not latent curves.
    grid_is_default
        Whether the profiles are those of `prediction_grid`.
    caveat
        None, or a sentence saying that the fit failed its checks.
    subjects
        The profiles or participants, one a row, with their covariates.
    prepared
        The data that were fitted.

    Examples
    --------
    >>> fit.predict(times=[28, 180]).data  # doctest: +SKIP
    """

    type: str
    scale: str
    summarised: bool
    probs: tuple[float, float]
    ndraws: int
    include_observation_noise: bool
    grid_is_default: bool
    caveat: str | None
    subjects: pd.DataFrame
    prepared: PreparedData
    _table: pd.DataFrame

    @property
    def data(self) -> pd.DataFrame:
        """One row for each profile or participant, biomarker, time and (unsummarised) draw."""
        return copy_table(self._table)

    @property
    def uncertainty(self) -> str:
        """What the interval is about: ``"latent curve"`` or ``"future measurement"``."""
        return "future measurement" if self.include_observation_noise else "latent curve"

    @property
    def central(self) -> str | None:
        """The summary that the column ``estimate`` holds, or None if it holds draws."""
        return "median" if self.summarised else None

    @property
    def biomarker_order(self) -> tuple[str, ...]:
        """All the fit's biomarkers, predicted or not."""
        return self.prepared.biomarkers

    @property
    def formula(self) -> str:
        """The fit's formula."""
        return self.prepared.design.formula

    @property
    def formula_variables(self) -> tuple[str, ...]:
        """The covariates."""
        return self.prepared.design.variables

    @property
    def categorical_covariates(self) -> tuple[str, ...]:
        """The covariates that are categories."""
        return self.prepared.design.categorical

    @property
    def continuous_covariates(self) -> tuple[str, ...]:
        """The covariates that are numbers."""
        return self.prepared.design.continuous

    @property
    def prediction_grid(self) -> pd.DataFrame | None:
        """The profiles, or None for fitted individuals."""
        return None if self.type == "individual" else copy_table(self.subjects)

    @property
    def categorical_rule(self) -> str | None:
        """How the default grid chose its categories, or None if it was not used."""
        return "observed" if self.grid_is_default else None

    @property
    def continuous_rule(self) -> str | None:
        """Where the default grid held numeric covariates, or None if it was not used."""
        return "median" if self.grid_is_default else None

    @property
    def observations(self) -> pd.DataFrame | None:
        """The predicted individuals' own measurements, or None for the other types."""
        return self.source_rows() if self.type == "individual" else None

    @property
    def censoring_limits(self) -> pd.DataFrame:
        """Where censoring starts, on this scale, as ``biomarker, bound, value``."""
        return distinct_limits(self.prepared, self.source_rows(), self.scale, ["biomarker"])

    def plot(self, *, central: str = "median", show_observations: bool = True) -> "ggplot":
        """Plot the curves with their band and limits, or one faint line a draw if unsummarised.

        Parameters
        ----------
        central
            The line is the ``"median"`` or the ``"mean"``.
        show_observations
            Show fitted individuals' own measurements, within the predicted times.

        Examples
        --------
        >>> fit.predict(type="new", seed=1).plot().save("new.png")  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.prediction_plots import plot_prediction

        shown = check_flag(show_observations, "show_observations") and self.type == "individual"
        return plot_prediction(self, central=central, show_observations=shown)

    def source_rows(self) -> pd.DataFrame:
        """Return the observations of the predicted biomarkers and, if fitted, individuals."""
        rows = self.prepared.observations
        if self.type == "individual":
            rows = rows[rows["participant"].isin(self.subjects["participant"])]
        return rows[rows["biomarker"].isin(self._table["biomarker"].unique())].reset_index(
            drop=True
        )

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        table, times = self._table, self._table["time"]
        noun = "participant" if self.type == "individual" else "profile"
        lower, upper = (f"{100 * prob:g}%" for prob in self.probs)
        facts = {
            "Rows": f"{len(table):,} in .data, for {counted(len(self.subjects), noun)}",
            "Biomarkers": ", ".join(table["biomarker"].unique()),
            "Times": f"{times.min():g} to {times.max():g}",
            "Values": f"{self.uncertainty}, "
            + ("as titres" if self.scale == "response" else "in log2 units"),
            "Draws": f"{self.ndraws:,}, "
            + (f"as their median and {lower} to {upper}" if self.summarised else "unsummarised"),
        }
        if count := int(table["extrapolated"].sum()):
            facts["Extrapolated"] = f"{counted(count, 'row')}, outside the data"
        if self.caveat:
            facts["Warning"] = self.caveat
        return f"Prediction for {_SUBJECTS[self.type]}", facts, table.head(_ROWS_SHOWN)
