"""The result of a predictive check."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from epikinetics_py.assessment.predictive_evidence import LEVEL
from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Display, Displayed
from epikinetics_py.inputs.rows import SHOWN, counted, show
from epikinetics_py.pandas_compat import copy_table

if TYPE_CHECKING:
    from plotnine import ggplot


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Displayed):
    """Data beside a model's replicates of them. Make it with `predictive_check`.

    Attributes
    ----------
    source
        ``"posterior"`` for a fit, and ``"prior"`` for prepared data.
    statement
        A sentence that says what was replicated.
    kinds
        The plots that `plot` can draw, with its default first.
    clock
        What the times in the tables are.
    hint
        None, or advice that comes from the fitted parameters and not from a test.
    caveat
        None, or the fit's own caveat.
    events
        For a joint fit, the check of its event times. Otherwise None.
    origin
        The date of time 0, where the times are days on a calendar. Otherwise None.

    Examples
    --------
    >>> predictive_check(fit).findings  # doctest: +SKIP
    """

    source: str
    statement: str
    kinds: tuple[str, ...]
    _tables: Mapping[str, pd.DataFrame]
    clock: str = "Time since exposure"
    hint: str | None = None
    caveat: str | None = None
    events: "PredictiveCheck | None" = None
    origin: pd.Timestamp | None = None

    @property
    def data(self) -> pd.DataFrame:
        """One row for each biomarker (or group), span of time and ``statistic``.

        Beside ``observed`` are the replicates' ``median`` and 95% interval, ``lower`` to ``upper``.
        """
        return self._table("data")

    @property
    def totals(self) -> pd.DataFrame:
        """The same as `data`, over the whole of follow-up."""
        return self._table("totals")

    @property
    def findings(self) -> pd.DataFrame:
        """One row a ``check``, with ``flagged, p_value, finding, remedy``.

        The p-values allow for the number of checks, so a right model has any flag in at most
        about 5% of studies.
        """
        return self._table("findings")

    @property
    def passed(self) -> bool:
        """Whether no check is flagged."""
        own = not self.findings["flagged"].any()
        return own and (self.events is None or self.events.passed)

    @property
    def residuals(self) -> pd.DataFrame:
        """Every row's randomised quantile residual, under the one joint ``draw``.

        ``source_row`` is the row's position in the input table, from 1, and ``line`` is its line
        in the file, if it was read from one.
        Under a right model ``quantile`` is uniform and ``residual`` is standard Normal.
        ``p_value`` is the chance of a result so far out, over all the draws, and ``outlying``
        marks those below 0.05 divided by the number of rows. ``mean_residual`` is over all too.
        """
        return self._table("residuals")

    @property
    def outliers(self) -> pd.DataFrame:
        """The outlying rows of `residuals`, the furthest first."""
        rows = self.residuals
        return rows[rows["outlying"]].sort_values("p_value", kind="stable", ignore_index=True)

    @property
    def qq(self) -> pd.DataFrame:
        """Up to 20 draws' sorted residuals, beside those ``expected`` and their 95% interval."""
        return self._table("qq")

    def plot(self, kind: str | None = None) -> "ggplot":
        """Draw one of `kinds`.

        Parameters
        ----------
        kind
            For titres, ``"quantiles"`` (the default), ``"censoring"``, ``"residuals"`` or
            ``"qq"``. For event times, ``"survival"`` (the default), ``"events"`` or ``"qq"``.
            A prior check has no residuals, and so no ``"qq"``.

        Examples
        --------
        >>> predictive_check(fit).plot("censoring")  # doctest: +SKIP
        """
        from epikinetics_py.assessment.predictive_plots import plot_check

        return plot_check(
            self, check_choice(self.kinds[0] if kind is None else kind, "kind", self.kinds)
        )

    def facts(self) -> dict[str, str]:
        """Say what looks wrong and what to try, as labelled text."""
        findings = self.findings
        flagged = findings[findings["flagged"]].sort_values("p_value", kind="stable")
        found = counted(len(flagged), "problem") if len(flagged) else "No problem"
        verdict = f"{found} found by {counted(len(findings), 'check')}"
        facts = {"Warning": self.caveat} if self.caveat else {}
        facts |= {
            "Compared": self.statement,
            "Verdict": f"{verdict}, with the chance of any false alarm held to {LEVEL:.0%}.",
        }
        for row in flagged.to_dict("records"):
            p_value = "p < 0.0001" if row["p_value"] < 1e-4 else f"p = {row['p_value']:.2g}"
            label = row["check"].replace("_", " ").capitalize()
            facts[label] = f"{row['finding']} ({p_value}). {row['remedy']}"
        if self.hint:
            facts["Hint"] = self.hint
        if self.source == "posterior":
            facts["Outliers"] = self._outlier_text()
        if self.events is not None:
            facts |= {f"Events, {k.lower()}": text for k, text in self.events.facts().items()}
            facts.pop("Events, warning", None)
        return facts

    def _display(self) -> Display:
        return f"{self.source.capitalize()} predictive check", self.facts()

    def _table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            raise InputError(
                "A prior check has no residuals. Fit the model, and pass the fit to "
                "predictive_check."
            )
        return copy_table(self._tables[name])

    def _outlier_text(self) -> str:
        outliers = self.outliers
        if outliers.empty:
            return "None."
        about = {"line": "line"} if "line" in outliers else {"source_row": "row"}
        about |= {"participant": "participant", "biomarker": "biomarker"}
        about |= {"time": "time", "value": "value"}
        named = [
            ", ".join(f"{word} {_short(row[name])}" for name, word in about.items() if name in row)
            for row in outliers.head(SHOWN).to_dict("records")
        ]
        rest = f"; and {len(outliers) - SHOWN:,} more in .outliers" if len(outliers) > SHOWN else ""
        by_row = "source_row" in about and "source_row" in outliers
        counting = " Rows count from 1 in the input table." * by_row
        return f"Check these against their source: {'; '.join(named)}{rest}.{counting}"


def _short(value: object) -> str:
    return show(float(f"{value:.5g}") if isinstance(value, float) else value)
