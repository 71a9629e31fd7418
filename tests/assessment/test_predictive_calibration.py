"""Residuals and flags of real fits, under the true model and under wrong ones."""

import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek

# Short runs keep the studies cheap. They give ample draws for a check, but not for the verdict.
pytestmark = [
    pytest.mark.stan,
    pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning"),
]

LEVEL = 0.05
LIMIT = 200  # This censors 40% of the results.

# Each has the changes to the simulation, and the check that should notice them.
FAULTS = {
    "unequal noise": (
        {"observation_sd": {"Ancestral": 0.15, "Variant": 0.9}},
        "noise_by_biomarker",
    ),
    "heavy tails": ({"noise": "student_t"}, "heavy_tails"),
    "uncorrelated biomarkers": ({"biomarker_correlation": 0}, "correlation_advised"),
}


def uniformity(quantiles):
    return stats.kstest(quantiles, "uniform").pvalue


def study(seeds, **changes):
    """Fit R's model to each seed's cohort, and test one draw's residuals."""
    rows = []
    for seed in seeds:
        cohort = ek.simulate_cohort(
            participants=40, lower_limit=LIMIT, upper_limit=None, seed=seed, **changes
        )
        prepared = ek.prepare_data(cohort, "~ group", lower_limit=LIMIT, defaults="r")
        fit = ek.fit_epikinetics(prepared, chains=1, iter_sampling=200, seed=seed, progress=False)
        check = ek.predictive_check(fit, ndraws=100)
        by_biomarker = check.residuals.groupby("biomarker", observed=True)["quantile"]
        rows.append(
            {
                "censored": (cohort["value"] <= LIMIT).mean(),
                "p_value": uniformity(check.residuals["quantile"]),
                "rejected_by_biomarker": 2 * min(uniformity(r) for _, r in by_biomarker) < LEVEL,
                "any_flag": not check.passed,
                "hint": check.hint is not None,
                "correlation_advised": "biomarker_correlation='fitted'" in repr(check),
                "any_outlier": len(check.outliers) > 0,
                **check.findings.set_index("check")["flagged"],
            }
        )
    return pd.DataFrame(rows).assign(rejected=lambda table: table["p_value"] < LEVEL)


def test_a_right_model_passes_and_a_wrong_one_does_not():
    right = study(range(3))
    assert right["censored"].mean() == pytest.approx(0.4, abs=0.05)
    assert right["p_value"].min() > 0.01 / len(right)
    assert not right[["any_flag", "hint"]].any(axis=None)
    wrong = study([3], **FAULTS["unequal noise"][0])
    assert wrong[["noise_by_biomarker", "rejected_by_biomarker"]].all(axis=None)


@pytest.mark.slow
def test_the_true_model_has_uniform_residuals_and_few_alarms():
    right = study(range(100, 160))
    print(right.mean().round(3).to_string(), stats.kstest(right["p_value"], "uniform").pvalue)
    assert right["censored"].mean() == pytest.approx(0.4, abs=0.02)
    assert stats.kstest(right["p_value"], "uniform").pvalue > 0.01
    most = stats.binom.ppf(0.99, len(right), LEVEL)
    assert (
        right[["rejected", "rejected_by_biomarker", "any_flag", "any_outlier", "hint"]].sum()
        <= most
    ).all()


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_model_is_noticed(fault):
    changes, check = FAULTS[fault]
    wrong = study(range(200, 210), **changes)
    print(fault, wrong.mean().round(3).to_string())
    assert wrong[check].mean() >= 0.5
    if fault == "unequal noise":
        # Pooled, one biomarker's narrow residuals make up for much of the other's wide ones.
        assert wrong["rejected_by_biomarker"].mean() >= 0.8
