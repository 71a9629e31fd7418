"""Are default kinetics fits right, whether or not the truth lies near R's priors?

    python -m validation.default_kinetics --out DIRECTORY

Each data set is prepared with its formula and no option. No data set is redrawn or dropped.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

import epikinetics_py as ek
from validation.reporting import Criterion, conclude, print_table, print_trouble
from validation.running import Replicates, parser_for, positive, silence_warnings
from validation.varied_cohorts import ARMS, VariedCohort, simulate_varied_cohort

SEED = 15
REPLICATES = 200
QUANTITIES = {"peak": "Peak", "last_level": "Level at the last visit", "share": "Share above"}
MIN_CONVERGED_SHARE = 0.97
MIN_COVERAGE, MAX_COVERAGE = 0.90, 0.99
_SHARE_RESOLUTION = 0.001  # Both the true and the fitted share are numerical integrals.


def simulate_replicate(number: int, seed: int = SEED) -> VariedCohort:
    return simulate_varied_cohort(np.random.default_rng([seed, number]))


def prepare_cohort(cohort: VariedCohort) -> ek.PreparedData:
    return ek.prepare_data(cohort.table, cohort.formula, exposure=None)


def score_fit(cohort: VariedCohort, fit: ek.KineticsFit) -> dict[str, Any]:
    """Return the share of the cohort's curves whose 95% interval covers each true answer."""
    estimates = {
        "peak": ek.posterior_parameters(fit, level="profile").query("parameter == 'peak_response'"),
        "last_level": fit.predict(times=[cohort.last_time]).data,
        "share": ek.share_above(fit, cohort.thresholds, times=[cohort.share_time]).data,
    }
    scores: dict[str, Any] = {"converged": fit.converged}
    for name, table in estimates.items():
        keys = zip(table.get("arm", [ARMS[0]] * len(table)), table["biomarker"], strict=True)
        truth = cohort.answers.loc[list(keys), name].to_numpy()
        margin = _SHARE_RESOLUTION * (name == "share")
        scores[name] = (
            (table["lower"] - margin <= truth) & (truth <= table["upper"] + margin)
        ).mean()
    prepared = fit.prepared
    chosen = {
        "Chose standard priors": not prepared.priors.adaptive,
        "Chose adaptive priors": prepared.priors.adaptive,
        "Chose a fitted correlation": prepared.biomarker_correlation == "fitted",
        "Chose noise by biomarker": prepared.noise_by_biomarker,
        "Chose effects by biomarker": prepared.covariates_by_biomarker,
    }
    return scores | {"All": True} | cohort.features | chosen


def summarise_subset(label: str, scores: pd.DataFrame) -> dict[str, Any]:
    counts = {"Data sets": label, "Count": len(scores), "Converged": scores["converged"].sum()}
    return counts | {title: f"{scores[name].mean():.1%}" for name, title in QUANTITIES.items()}


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--replicates", type=positive, default=REPLICATES)
    options = parser.parse_args()
    silence_warnings()
    replicates = Replicates.of(
        "default-kinetics",
        options.replicates,
        lambda number: prepare_cohort(simulate_replicate(number)),
    )
    batch = replicates.fit(SEED, options)
    print_trouble([batch])
    scores = pd.DataFrame(
        score_fit(simulate_replicate(replicates.numbers[name]), fit) for name, fit in batch.items()
    )
    labels = scores.columns.difference(["converged", *QUANTITIES], sort=False)
    print_table([summarise_subset(label, scores[scores[label]]) for label in labels])
    converged = scores["converged"].sum() / len(replicates)
    criteria = [
        Criterion(
            "At least 97% converge", f"{converged:.1%}", bool(converged >= MIN_CONVERGED_SHARE)
        )
    ]
    for name, title in QUANTITIES.items():
        coverage = float(scores[name].sum() / len(replicates))
        is_met = MIN_COVERAGE <= coverage <= MAX_COVERAGE
        criteria.append(Criterion(f"{title}: coverage is 90% to 99%", f"{coverage:.1%}", is_met))
    return conclude(criteria)


if __name__ == "__main__":
    sys.exit(main())
