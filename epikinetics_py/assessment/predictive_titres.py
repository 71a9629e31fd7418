"""The predictive check of measurements, before fitting and after."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.assessment.predictive_bins import Bins, compared
from epikinetics_py.assessment.predictive_evidence import (
    Evidence,
    Question,
    Residuals,
    findings_table,
    prior_finding,
)
from epikinetics_py.assessment.predictive_lockstep import Lockstep
from epikinetics_py.assessment.predictive_misfit import Draw, Misfit
from epikinetics_py.assessment.predictive_result import PredictiveCheck
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.intervals import placed_level
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.replicates import Assay
from epikinetics_py.kinetics.tables import to_response_in_place

QUANTILES = {"quantile_10": 0.1, "quantile_50": 0.5, "quantile_90": 0.9}
SHARES = ("share_below", "share_above")

_ROWS_IN_A_BIN = 20
_FURTHEST = 400  # log2 units, which keeps titres from the widest priors finite


class _Statistics:
    """The `SHARES` and `QUANTILES` of the rows in each group that has any."""

    def __init__(self, group: Integers) -> None:
        self.groups, self._group, self.rows = np.unique(
            group, return_inverse=True, return_counts=True
        )
        self._order, self._ends = np.argsort(group), np.append(0, self.rows.cumsum())
        # Each quantile is one of the results, so that it is either censored or not.
        self._ranks = np.ceil(np.outer(self.rows, list(QUANTILES.values()))).astype(int) - 1
        self.replicated: list[Floats] = []

    def of(self, lower: Floats, upper: Floats) -> Floats:
        """Return an array (group, statistic)."""
        counts = [np.bincount(self._group, np.isinf(end)) for end in (lower, upper)]
        level = placed_level(lower, upper)[self._order]
        quantiles = [
            np.sort(level[start:end])[ranks]
            for (start, end), ranks in zip(pairwise(self._ends), self._ranks, strict=True)
        ]
        return np.column_stack([*(count / self.rows for count in counts), quantiles])

    def table(
        self, places: pd.DataFrame, lower: Floats, upper: Floats, reference: float
    ) -> pd.DataFrame:
        """Compare the observed intervals with the replicates, as shares and as titres."""
        names, both = [*SHARES, *QUANTILES], np.array([self.of(lower, upper), *self.replicated])
        to_response_in_place(both[..., len(SHARES) :], reference)
        side = np.isinf(upper).astype(int) - np.isinf(lower)
        ordered = side[np.lexsort((side, placed_level(lower, upper), self._group))]
        sides = np.pad(ordered[self._ends[:-1, None] + self._ranks], ((0, 0), (len(SHARES), 0)))
        long = places.assign(rows=self.rows).loc[places.index.repeat(len(names))]
        long = long.reset_index(drop=True).assign(statistic=np.tile(names, len(places)))
        table = compared(long, both[0].ravel(), both[1:].reshape(len(both) - 1, -1))
        return table.assign(censoring=np.array(["left", "none", "right"])[sides.ravel() + 1])


class TitreCheck:
    """Gathers one set of measurements' replicates, and then reports on them."""

    def __init__(self, prepared: PreparedData, breaks: Floats | None) -> None:
        self._prepared, self._layout = prepared, Layout.of(prepared)
        self._assay, k = Assay.of(prepared), len(prepared.biomarkers)
        self._time = time = prepared.observations["time_since_exposure"].to_numpy(float)
        self._bins = Bins.of(time, len(time) // (k * _ROWS_IN_A_BIN), breaks, time)
        marker = self._layout.series % k
        self._cell = marker * len(self._bins) + self._bins.containing(time)
        self._by_cell, self._by_marker = _Statistics(self._cell), _Statistics(marker)

    def prior(self, draws: Floats, rng: np.random.Generator) -> PredictiveCheck:
        """Check draws (draw, G) from the priors, with new participants for each."""
        layout, names, spans = self._layout, self._prepared.biomarkers, self._bins.labels
        for shared in draws:
            with np.errstate(over="ignore", invalid="ignore"):
                level = layout.level(shared, layout.draw_effects(shared, rng))
            self._replicate(shared, np.nan_to_num(level).clip(-_FURTHEST, _FURTHEST), rng)
        cells, markers = (
            np.array([statistics.of(layout.lower, layout.upper), *statistics.replicated])
            for statistics in (self._by_cell, self._by_marker)
        )
        remedy = "Give prepare_data `priors` that suit this assay and this unit of time"
        level_question = Question(
            "level",
            "Results for {place} are {way} than the priors expect",
            f"{remedy}, starting with the population's baseline and rates.",
            [f"{names[c // len(spans)]} {spans[c % len(spans)]}" for c in self._by_cell.groups],
        )
        spread_question = Question(
            "spread",
            "Results for {place} vary {way} than the priors expect",
            f"{remedy}, starting with `participant_sd` and `observation_sd`.",
            [names[marker] for marker in self._by_marker.groups],
            ("less", "more"),
        )
        # A median that is censored says little, so the shares censored count beside it.
        share_question = Question(
            "censoring",
            "{way} results for {place} than the priors expect",
            f"{remedy}, and see that the limits are right.",
            [f"{n} lie {w} the limit" for n in spread_question.places for w in ("below", "above")],
            ("Fewer", "More"),
        )
        medians, shares = cells[..., -2], markers[..., : len(SHARES)].reshape(len(markers), -1)
        spreads = np.log2(markers[..., -1] - markers[..., -3] + 0.1)
        found = [
            prior_finding(level_question, medians[0], medians[1:], 0.5),
            prior_finding(spread_question, spreads[0], spreads[1:], 0.5),
        ]
        if shares.any():
            found.append(prior_finding(share_question, shares[0], shares[1:], 0.1))
        return PredictiveCheck(
            "prior",
            self._statement("new participants with the same covariates, under the priors"),
            ("quantiles", "censoring"),
            self._tables() | {"findings": findings_table(found)},
        )

    def posterior(
        self, draws: Iterable[tuple[int, Floats, Floats]], rng: np.random.Generator, *, new: bool
    ) -> PredictiveCheck:
        """Check draws, each a position, shared parameters and effects."""
        layout = self._layout
        evidence = Evidence(Misfit(self._prepared, layout, self._assay, self._bins).tests())
        residuals, censored = Residuals(len(self._time)), layout.lower != layout.upper
        lockstep = Lockstep(layout, self._prepared.biomarkers)
        for position, shared, z in draws:
            lockstep.add(shared, z)
            level, sd = layout.level(shared, z), layout.noise_sd(shared)
            start, end = (layout.lower - level) / sd, (layout.upper - level) / sd
            near = layout.noise.log_cdf(np.minimum(end, -start))
            far = near.copy()
            far[censored] = layout.noise.log_cdf(np.minimum(start, -end)[censored])
            residual = residuals.add(position, near, far, end > -start, rng)
            evidence.add(Draw(residual, level, sd, z, shared))
            if new:
                level = layout.level(shared, layout.draw_effects(shared, rng))
            self._replicate(shared, level.clip(-_FURTHEST, _FURTHEST), rng)
        tables = self._tables() | {
            "findings": findings_table(evidence.findings()),
            "residuals": residuals.table(self._rows()),
            "qq": residuals.ordered(),
        }
        whom = "new participants with the same covariates" if new else "the same participants"
        kinds = ("quantiles", "censoring", "residuals", "qq")
        return PredictiveCheck(
            "posterior", self._statement(whom), kinds, tables, hint=lockstep.hint()
        )

    def _replicate(self, shared: Floats, level: Floats, rng: np.random.Generator) -> None:
        ends = self._assay.measure(self._layout, shared, level, rng)
        for statistics in (self._by_cell, self._by_marker):
            statistics.replicated.append(statistics.of(*ends))

    def _statement(self, whom: str) -> str:
        replicates = counted(len(self._by_cell.replicated), "replicate")
        return f"{counted(len(self._time), 'result')} against {replicates}, for {whom}."

    def _tables(self) -> dict[str, pd.DataFrame]:
        def named(markers: Integers) -> pd.DataFrame:
            labels = pd.Index(self._prepared.biomarkers)
            return pd.DataFrame({"biomarker": pd.Categorical.from_codes(markers, labels)})

        marker, span = np.divmod(self._by_cell.groups, len(self._bins))
        typical = pd.Series(self._time).groupby(self._cell, observed=True).median().to_numpy()
        cells = named(marker).assign(**self._bins.columns(span), time=typical)
        data = self._layout.lower, self._layout.upper, self._prepared.reference_value
        return {
            "data": self._by_cell.table(cells, *data),
            "totals": self._by_marker.table(named(self._by_marker.groups), *data),
        }

    def _rows(self) -> pd.DataFrame:
        """Each row under the names by which its owner can find it."""
        rows = self._prepared.observations
        table = rows[["source_row", "participant", "biomarker", "value", "censoring"]]
        table.insert(3, "time", self._time)
        if (lines := self._prepared.input_data.index).name == "line":
            table.insert(0, "line", lines.to_numpy()[rows["source_row"] - 1])
        return table
