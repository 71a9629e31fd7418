"""Does the joint model recover a correlate of protection, and at what cost?

    python -m validation.protection --out FOLDER

effect  40 trials with a hazard ratio of 0.6 per doubling: coverage and bias.
wave    20 trials with no effect and a late epidemic wave: coverage of 0.
time    CPU time against the kinetics fit alone. These fits run one at a time, and are not kept.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import epikinetics_py as ek
from benchmarks.measure import cpu_seconds
from epikinetics_py.arrays import Floats
from validation.reporting import Criterion, conclude, print_table, print_trouble
from validation.running import Replicates, parser_for, positive, silence_warnings
from validation.trials import EFFECT, WAVE, Scenario

SEED = 8
MOST_BIAS = 0.1  # as a share of alpha
MOST_TIME_RATIO = 4
TIMED_TRIALS = 3


@dataclass(frozen=True)
class Analysis:
    """A way to estimate the log hazard ratio per doubling, which its fit calls ``label``."""

    name: str
    title: str
    label: str
    prepare: Callable[[ek.ProtectionData], Any]


JOINT = Analysis("joint", "Joint model", "log_hazard_ratio_per_doubling", lambda trial: trial)
CARRIED = Analysis(
    "carried", "Carried forward", "log_hazard_ratio[log2_titre]", ek.prepare_carried_forward
)
CONSTANT = Analysis(
    "constant",
    "Carried forward, constant baseline",
    CARRIED.label,
    lambda trial: ek.prepare_carried_forward(trial.with_model(breaks=[])),
)


@dataclass(frozen=True)
class Estimates:
    """The lower end, median and upper end (trial, 3) from each of the ``trials`` that has a fit."""

    quantiles: Floats
    truth: float
    trials: int

    @property
    def covering(self) -> int:
        lower, _, upper = self.quantiles.T
        return int(np.sum((lower <= self.truth) & (self.truth <= upper)))

    @property
    def bias(self) -> float:
        return _mean(self.quantiles[:, 1]) - self.truth

    def row(self) -> dict[str, str]:
        lower, median, upper = self.quantiles.T
        error = median.std(ddof=1) / math.sqrt(len(median)) if len(median) > 1 else math.nan
        return {
            "Hazard ratio (geometric mean)": f"{math.exp(_mean(median)):.3f}",
            "Mean signed error of its log (MCSE)": f"{self.bias:+.3f} ({error:.3f})",
            "Mean width of the log's interval": f"{_mean(upper - lower):.3f}",
            "95% intervals that cover": f"{self.covering} of {self.trials}",
        }


def judge(scenario: Scenario, joint: Estimates) -> list[Criterion]:
    """A shortened run must cover in the same share of trials. A failed trial does not cover."""
    least = math.ceil(scenario.least_covering * joint.trials / scenario.trials)
    fitted, name = len(joint.quantiles), scenario.name.capitalize()
    criteria = [
        Criterion(
            f"{name}: every trial has a joint fit",
            f"{fitted} of {joint.trials}",
            fitted == joint.trials,
        ),
        Criterion(
            f"{name}: at least {least} intervals cover the truth",
            f"{joint.covering} of {joint.trials}",
            joint.covering >= least,
        ),
    ]
    if joint.truth:
        share = joint.bias / abs(joint.truth)
        requirement = f"{name}: the mean signed error is under {MOST_BIAS:.0%} of alpha"
        criteria.append(Criterion(requirement, f"{share:+.1%}", abs(share) < MOST_BIAS))
    return criteria


def recovery(
    scenario: Scenario, others: list[Analysis], options: argparse.Namespace
) -> list[Criterion]:
    count = min(options.trials or scenario.trials, scenario.trials)
    analyses = [JOINT, *others]
    batches, estimates = zip(
        *(_estimate(scenario, analysis, count, options) for analysis in analyses), strict=True
    )
    print(f"### {scenario.name.capitalize()}\n")
    if batches[0]:
        realised = np.mean([_realised(fit.prepared) for fit in batches[0].values()], axis=0)
        print(
            f"{count} trials, with a true hazard ratio of {math.exp(scenario.alpha):g} per "
            "doubling. On average they had {:.0f} people and {:.1f} infections, and {:.1%} of the "
            "retained titres were censored.\n".format(*realised)
        )
    print_table([{"Analysis": a.title} | e.row() for a, e in zip(analyses, estimates, strict=True)])
    print_trouble(batches)
    return judge(scenario, estimates[0])


def timing(options: argparse.Namespace) -> list[Criterion]:
    # Importing would otherwise be charged to whichever fit came first.
    import arviz_stats.base  # noqa: F401

    import epikinetics_py.engine.sampling  # noqa: F401

    rows, ratios, converged = [], [], []
    for number in range(1, min(options.trials or TIMED_TRIALS, TIMED_TRIALS) + 1):
        trial = EFFECT.trial(number)
        alone, alone_converged = _timed(ek.fit_epikinetics, trial.kinetics, number)
        joint, joint_converged = _timed(ek.fit_protection, trial, number)
        ratios.append(joint / alone)
        converged.append(joint_converged)
        rows.append(
            {
                "Trial": number,
                "Kinetics, CPU s": f"{alone:.1f}",
                "Kinetics converged": alone_converged,
                "Joint, CPU s": f"{joint:.1f}",
                "Joint converged": joint_converged,
                "Ratio": f"{ratios[-1]:.2f}",
            }
        )
    print("### Time\n")
    print_table(rows)
    return [
        Criterion(
            "Time: every joint fit converges", f"{sum(converged)} of {len(rows)}", all(converged)
        ),
        Criterion(
            f"Time: each takes at most {MOST_TIME_RATIO} times the CPU time of its kinetics fit",
            f"at most {max(ratios):.2f}",
            max(ratios) <= MOST_TIME_RATIO,
        ),
    ]


PARTS = {
    "effect": lambda options: recovery(EFFECT, [CARRIED], options),
    "wave": lambda options: recovery(WAVE, [CARRIED, CONSTANT], options),
    "time": timing,
}


def _estimate(
    scenario: Scenario, analysis: Analysis, count: int, options: argparse.Namespace
) -> tuple[ek.Batch, Estimates]:
    batch = Replicates.of(
        f"{scenario.name}-{analysis.name}",
        count,
        lambda number: analysis.prepare(scenario.trial(number)),
    ).fit(SEED, options)
    quantiles = [
        np.quantile(ek.posterior_draws(fit, analysis.label), [0.025, 0.5, 0.975])
        for fit in batch.values()
    ]
    return batch, Estimates(np.reshape(quantiles, (-1, 3)), scenario.alpha, count)


def _realised(trial: ek.ProtectionData) -> tuple[int, int, float]:
    """The people, the infections, and the share of the retained titres that are censored."""
    censored = trial.observations["censoring"] != "none"
    return len(trial.participants), int(np.isfinite(trial.events.upper).sum()), censored.mean()


def _timed(fitting: Callable[..., Any], prepared: Any, seed: int) -> tuple[float, bool]:
    start = cpu_seconds()
    fit = fitting(prepared, seed=seed, progress=False)
    return cpu_seconds() - start, bool(fit.converged)


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else math.nan


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="repeatable (default: all)")
    parser.add_argument("--trials", type=positive, help="run only the first few of each part")
    options = parser.parse_args()
    silence_warnings()
    return conclude([found for part in options.part or PARTS for found in PARTS[part](options)])


if __name__ == "__main__":
    sys.exit(main())
