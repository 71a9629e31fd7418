"""Does the default survival model give the right risk, whatever the shape of the hazard?

    python -m validation.hazards --out DIRECTORY

Each trial is prepared and fitted with no options. The first trials are also fitted with a constant
hazard, as a control that must fail.
"""

import argparse
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import epikinetics_py as ek
from validation.reporting import Criterion, conclude, print_table, print_trouble
from validation.running import Replicates, parser_for, positive, silence_warnings
from validation.simulated_hazards import RISK_TIMES, Trial, simulate_trial

SEED = 15_000
TRIAL_COUNT, CONTROL_COUNT = 300, 40
MIN_CONVERGED, MIN_COVERAGE, MAX_COVERAGE = 0.97, 0.90, 0.99

TIME_LABELS = [f"{fraction:.0%}" for fraction in RISK_TIMES]
JUDGED_TIMES = TIME_LABELS[1:]  # By the first time, many trials expect less than one event.


def score_trial(trial: Trial, fit: ek.SurvivalFit | None) -> dict[str, Any]:
    """Return whether ``fit`` converged, and covers each true risk. A missing fit does neither."""
    covered = np.zeros(len(trial.risks), dtype=bool)
    if fit is not None:
        control = pd.DataFrame({"arm": ["control"]}) if fit.prepared.design.names else None
        risks = fit.predict(control, times=trial.times, type="cumulative_incidence").data
        covered = ((risks["lower"] <= trial.risks) & (trial.risks <= risks["upper"])).to_numpy()
    return {
        "shape": trial.shape,
        "design": trial.design,
        "converged": fit is not None and fit.converged,
        "piecewise": fit is not None and bool(fit.prepared.periods.breaks),
        **dict(zip(TIME_LABELS, covered, strict=True)),
    }


def judge_scores(scores: pd.DataFrame, control: pd.DataFrame) -> list[Criterion]:
    """Judge convergence, and the coverage at each time and for each shape."""
    converged = scores["converged"].mean()
    coverage = {f"at {label} of follow-up": scores[label].mean() for label in JUDGED_TIMES}
    for shape, rows in scores.groupby("shape"):
        coverage[f"under a {shape} hazard"] = _compute_coverage(rows)
    control_coverage = _compute_coverage(control)
    return [
        Criterion(
            f"At least {MIN_CONVERGED:.0%} converge",
            f"{converged:.1%}",
            bool(converged >= MIN_CONVERGED),
        ),
        *(
            Criterion(
                f"Coverage {label} is {MIN_COVERAGE:.0%} to {MAX_COVERAGE:.0%}",
                f"{share:.1%}",
                bool(MIN_COVERAGE <= share <= MAX_COVERAGE),
            )
            for label, share in coverage.items()
        ),
        Criterion(
            f"The control's coverage is under {MIN_COVERAGE:.0%}",
            f"{control_coverage:.1%}",
            control_coverage < MIN_COVERAGE,
        ),
    ]


def _compute_coverage(scores: pd.DataFrame) -> float:
    return float(scores[JUDGED_TIMES].to_numpy().mean())


def _fit_trials(
    label: str, count: int, prepare: Callable[[Trial], ek.SurvivalData], options: argparse.Namespace
) -> tuple[ek.Batch, pd.DataFrame]:
    replicates = Replicates.of(
        label, count, lambda number: prepare(simulate_trial(options.seed, number))
    )
    batch = replicates.fit(options.seed, options)
    scores = [
        score_trial(simulate_trial(options.seed, number), batch.get(name))
        for name, number in replicates.numbers.items()
    ]
    return batch, pd.DataFrame(scores)


def _print_scores(title: str, groups: Mapping[Any, pd.DataFrame]) -> None:
    print_table(
        [
            {
                title: label.capitalize(),
                "Trials": len(rows),
                "Converged": int(rows["converged"].sum()),
                "Piecewise": int(rows["piecewise"].sum()),
                **{f"Covered at {time}": f"{rows[time].mean():.1%}" for time in TIME_LABELS},
            }
            for label, rows in groups.items()
        ]
    )


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=positive, default=TRIAL_COUNT)
    parser.add_argument("--seed", type=positive, default=SEED, help="of the data and the fits")
    options = parser.parse_args()
    silence_warnings()
    batch, scores = _fit_trials("hazard", options.trials, Trial.prepare, options)
    control_batch, control = _fit_trials(
        "hazard-control",
        min(options.trials, CONTROL_COUNT),
        lambda trial: trial.prepare().with_model(breaks=[]),
        options,
    )
    by_shape, by_design = (dict(list(scores.groupby(name))) for name in ("shape", "design"))
    _print_scores("Hazard", {**by_shape, "all": scores, "control": control})
    _print_scores("Observation", by_design)
    print_trouble([batch, control_batch])
    return conclude(judge_scores(scores, control))


if __name__ == "__main__":
    sys.exit(main())
