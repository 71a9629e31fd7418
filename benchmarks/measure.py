"""What the benchmarks of fitting share: a cohort of any size, and a measured fit."""

import os
import time

import epikinetics_py as ek


def cpu_seconds():
    """User and system time of this process and its finished children."""
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def like_delta(participants):
    """A simulated cohort with Delta's three biomarkers, two groups and seven rows a person."""
    cohort = ek.simulate_cohort(
        participants=participants,
        biomarkers=["A", "B", "C"],
        participant_sd={"baseline": 1.2, "early_waning_rate": 0.6, "late_waning_rate": 0.6},
        observation_sd=0.8,
        visits=[12, 45, 110, 200],
        visit_jitter=0.5,
        dropout=0.37,
        lower_limit=40,
        upper_limit=2560,
        seed=1,
    )
    return ek.prepare_data(cohort, "~ group", lower_limit=40, upper_limit=2560)


def measured_fit(prepared, **options):
    """A fit, and its figures under the names that the peer's script uses."""
    start = cpu_seconds()
    fit = ek.fit_epikinetics(prepared, progress=False, **options)
    cpu = cpu_seconds() - start
    summary = fit.summary()
    sampled = summary[~summary["variable"].str.contains("waning_change_time")]
    stats, run = fit.posterior.sample_stats, fit.computation
    # Iterations that are not kept have paths of about the same length as those that are.
    leapfrogs = stats["n_steps"].sum() * (1 + run.iter_warmup / (run.iter_sampling * run.thin))
    return fit, {
        "seed": fit.seed,
        "cpu_s": cpu,
        "us_per_leapfrog": 1e6 * cpu / leapfrogs,
        "min_ess": sampled["ess_bulk"].min(),
        "median_ess": sampled["ess_bulk"].median(),
        "max_rhat": sampled["rhat"].max(),
        "divergences": int(stats["diverging"].sum()),
    }
