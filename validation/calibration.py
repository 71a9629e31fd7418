"""Simulation-based calibration: is a truth from the priors ranked uniformly among the draws?

    python -m validation.calibration --out FOLDER

The kinetics, dilution and survival models must stay within a band that is 99% simultaneous over
ranks and quantities. The control fits the kinetics model's data sets with their censored values
taken as exact, and must leave it. No data set is redrawn or dropped.

Each rank goes to FOLDER. The plots go to docs/figures, or to FOLDER with --replicates.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import epikinetics_py as ek
from epikinetics_py.plots.style import Notes
from validation import simulated_events as events
from validation import simulated_titres as titres
from validation.bands import Band, simultaneous_band
from validation.rank_plots import save_rank_plot
from validation.ranks import DRAWS, Simulated, monitored, rank_table
from validation.reporting import Criterion, conclude, print_table, print_trouble
from validation.running import Replicates, parser_for, positive, silence_warnings

SEED = 9
LEVEL = 0.99
FIGURES = Path(__file__).parents[1] / "docs" / "figures"


@dataclass(frozen=True)
class Model:
    """How to simulate and prepare a model's data. Those of one ``stream`` get the same data."""

    name: str
    title: str
    stream: int
    simulate: Callable[[np.random.Generator], Simulated]
    prepare: Callable[[Any], Any]
    replicates: int
    effects: tuple[str, ...] = ()
    is_control: bool = False

    def replicate(self, number: int) -> Simulated:
        return self.simulate(np.random.default_rng([SEED, self.stream, number]))


_KINETICS = Model(
    "kinetics",
    "The default kinetics model",
    stream=1,
    simulate=titres.continuous,
    prepare=titres.prepare_censored,
    replicates=200,
    effects=titres.MONITORED_EFFECTS,
)
MODELS = {
    model.name: model
    for model in (
        _KINETICS,
        replace(
            _KINETICS,
            name="dilution",
            title="The dilution model",
            stream=2,
            simulate=titres.diluted,
            prepare=titres.prepare_diluted,
        ),
        Model("survival", "The survival model", 3, events.follow_up, events.prepare, 1000),
        replace(
            _KINETICS,
            name="control",
            title="The control: censored values taken as exact",
            prepare=titres.prepare_as_exact,
            replicates=40,
            is_control=True,
        ),
    )
}


@dataclass(frozen=True, eq=False)
class Calibration:
    """The `rank_table` of each of the ``replicates`` that has a fit, named in ``replicate``."""

    model: Model
    replicates: int
    table: pd.DataFrame

    @property
    def ranks(self) -> pd.DataFrame:
        """A row a replicate, and a column a quantity."""
        wide = self.table.pivot(index="replicate", columns="quantity", values="rank")
        return wide[self.table["quantity"].unique()]

    @property
    def band(self) -> Band:
        fitted, quantities = self.ranks.shape
        return simultaneous_band(fitted, DRAWS, quantities, LEVEL)

    @property
    def inside(self) -> pd.Series:
        return pd.Series(self.band.holds(self.ranks.to_numpy()), self.ranks.columns)

    def criteria(self) -> list[Criterion]:
        name, fitted, outside = self.model.name.capitalize(), len(self.ranks), (~self.inside).sum()
        found = f"{outside} of {len(self.inside)} outside"
        if self.model.is_control:
            return [Criterion(f"{name}: some quantity leaves the band", found, bool(outside))]
        return [
            Criterion(f"{name}: every quantity stays in the band", found, not outside),
            Criterion(
                f"{name}: every replicate has a fit",
                f"{fitted} of {self.replicates}",
                fitted == self.replicates,
            ),
        ]

    def summary(self) -> dict[str, Any]:
        return {
            "Model": self.model.name.capitalize(),
            "Replicates ranked": f"{len(self.ranks)} of {self.replicates}",
            "Quantities in the band": f"{self.inside.sum()} of {len(self.inside)}",
        } | {
            f"{level}% coverage: mean (range)": "{:.1%} ({:.1%} to {:.1%})".format(
                *self._means[f"within_{level}"].agg(["mean", "min", "max"])
            )
            for level in (50, 95)
        }

    def thinning(self) -> dict[str, Any]:
        columns = ["spacing", "ess_bulk", "ess_tail"]
        least = self.table.fillna(0).groupby("replicate")[columns].min()
        spacing, bulk, tail = (
            f"{least[name].median():,.0f} ({least[name].min():,.0f})" for name in columns
        )
        short = least.index[least[columns[1:]].min(axis="columns") < DRAWS]
        correlation = max(self._means["autocorrelation"], key=abs)
        return {
            "Model": self.model.name.capitalize(),
            "Draws apart": spacing,
            "Least bulk ESS": bulk,
            "Least tail ESS": tail,
            "Autocorrelation": f"{correlation:+.3f}",
            f"Fits with an ESS under {DRAWS}": ", ".join(f"`{name}`" for name in short) or "none",
        }

    def by_quantity(self) -> list[dict[str, Any]]:
        inside = self.inside
        return [
            {
                "Quantity": f"`{quantity}`",
                "In the band": bool(inside[quantity]),
                "50% coverage": f"{row['within_50']:.1%}",
                "95% coverage": f"{row['within_95']:.1%}",
            }
            for quantity, row in self._means.iterrows()
        ]

    def save_plot(self, folder: Path) -> None:
        notes = Notes(
            x="Rank of the truth, as a share of the draws",
            y="ECDF less the uniform",
            title=self.model.title,
            subtitle=f"{len(self.ranks)} replicates of {DRAWS} draws. The grey band is {LEVEL:.0%} "
            "simultaneous over all ranks and panels.",
        )
        save_rank_plot(self.ranks, self.band, notes, folder / f"calibration-{self.model.name}.png")

    @property
    def _means(self) -> pd.DataFrame:
        return self.table.groupby("quantity", sort=False).mean(numeric_only=True)


def calibrate(model: Model, options: argparse.Namespace) -> Calibration | None:
    """Fit, rank and report one model's replicates. The result is None if none has a fit."""
    count = options.replicates or model.replicates
    replicates = Replicates.of(
        model.name, count, lambda number: model.prepare(model.replicate(number))
    )
    batch = replicates.fit(SEED, options)
    print(f"### {model.title}\n")
    print_trouble([batch])
    if not batch:
        return None
    tables, kinds = [], []
    for name, fit in batch.items():
        simulated = model.replicate(replicates.numbers[name])
        table = rank_table(*monitored(simulated, fit.posterior, model.effects))
        tables.append(table.assign(replicate=name))
        rows = fit.prepared.data if isinstance(fit, ek.SurvivalFit) else fit.prepared.observations
        kinds.append(rows["censoring"])
    shares = pd.concat(kinds).value_counts(normalize=True)
    listed = ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items() if share)
    print(f"Censoring of the rows, as fitted: {listed}.\n")

    result = Calibration(model, count, pd.concat(tables, ignore_index=True))
    print_table(result.by_quantity())
    result.table.to_csv(options.out / f"ranks-{model.name}.csv", index=False)
    result.save_plot(options.out if options.replicates else FIGURES)
    return result


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--model", choices=MODELS, action="append", help="repeatable (default: all)"
    )
    parser.add_argument(
        "--replicates", type=positive, help="of each (default: as in docs/validation.md)"
    )
    options = parser.parse_args()
    silence_warnings()
    results, criteria = [], []
    for name in options.model or MODELS:
        if result := calibrate(MODELS[name], options):
            results.append(result)
            criteria += result.criteria()
        else:
            criteria.append(Criterion(f"{name.capitalize()}: replicates have fits", "none", False))
    if results:
        print("### Summary\n\nCoverage is of central intervals, over the quantities.\n")
        print_table([result.summary() for result in results])
        print(
            f"Each fit is thinned to {DRAWS} draws. Spacing and effective sample sizes (ESS) are "
            "medians over fits, with the least in brackets. The autocorrelation is at that "
            "spacing, averaged over fits, for the quantity where it is strongest.\n"
        )
        print_table([result.thinning() for result in results])
    return conclude(criteria)


if __name__ == "__main__":
    sys.exit(main())
