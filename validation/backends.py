"""Do the embedded and CmdStan backends give the same posterior, within Monte Carlo error?

    python -m validation.backends [case ...]

Each parameter's mean, 5% quantile and 95% quantile are compared. A z-score is the difference
between the backends over its Monte Carlo standard error.
"""

import sys

import numpy as np
import pandas as pd

import epikinetics_py as ek
from validation.reporting import Criterion, conclude
from validation.running import silence_warnings

# A Normal z-score exceeds this with probability 7e-6, and all the cases make about 350 of them.
MAX_Z_SCORE = 4.5
CURVES = ("two_slopes", "one_slope", "power_law")
NOISES = ("normal", "student_t")
CASES = (*(f"{curve}-{noise}" for curve in CURVES for noise in NOISES), "survival", "protection")


def compare_fits(first: ek.KineticsFit, second: ek.KineticsFit) -> pd.DataFrame:
    """Return the z-scores, with a row for each parameter and a column for each statistic."""
    from arviz_stats.base import array_stats

    estimates, variances = [], []
    for fit in (first, second):
        labels, draws = fit.posterior.flattened(fit.posterior.parameters)
        draws = np.moveaxis(draws, -1, 0)
        estimates.append([draws.mean(axis=(1, 2)), *np.quantile(draws, [0.05, 0.95], axis=(1, 2))])
        errors = [array_stats.mcse(draws, method="mean")]
        errors += [array_stats.mcse(draws, method="quantile", prob=p) for p in (0.05, 0.95)]
        variances.append(np.square(errors))
    z_scores = np.subtract(*estimates) / np.sqrt(np.add(*variances))
    return pd.DataFrame(z_scores.T, labels, ["mean", "q5", "q95"])


def fit_case(case: str, backend: str) -> ek.KineticsFit:
    options = {"backend": backend, "seed": 1, "progress": False, "parallel_chains": 1}
    limits = {"lower_limit": 40, "upper_limit": 640}
    cohort_options = {"participants": 40, "biomarkers": ["IgG"], "seed": 1, **limits}
    if case in ("survival", "protection"):
        cohort, events = ek.simulate_cohort(infections={"baseline_hazard": 0.01}, **cohort_options)
        if case == "survival":
            return ek.fit_survival(
                ek.prepare_survival_data(events, "~ group"), breaks=[60], **options
            )
        titres = ek.prepare_data(cohort, "~ group", **limits)
        return ek.fit_protection(ek.prepare_protection_data(titres, events), **options)
    curve, noise = case.split("-")
    cohort = ek.simulate_cohort(curve=curve, **cohort_options)
    prepared = ek.prepare_data(cohort, "~ group", curve=curve, noise=noise, **limits)
    return ek.fit_epikinetics(prepared, **options)


def check_case(case: str) -> Criterion:
    fits = [fit_case(case, backend) for backend in ("embedded", "cmdstan")]
    z_scores = compare_fits(*fits).to_numpy()
    unconverged = [fit.computation.backend for fit in fits if not fit.converged]
    largest = np.abs(z_scores).max()
    found = (
        f"{z_scores.size} z-scores, root mean square {np.sqrt(np.mean(z_scores**2)):.2f}, "
        f"largest {largest:.2f}; unconverged: {', '.join(unconverged) or 'none'}"
    )
    print(case, found, file=sys.stderr, flush=True)
    requirement = f"`{case}`: both converge, and every z-score is under {MAX_Z_SCORE}"
    return Criterion(requirement, found, bool(not unconverged and largest < MAX_Z_SCORE))


if __name__ == "__main__":
    silence_warnings()
    sys.exit(conclude([check_case(case) for case in sys.argv[1:] or CASES]))
