"""The simulated trials and the criteria of the study of baseline hazards."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from validation.hazards import TIME_LABELS, judge_scores, score_trial
from validation.simulated_hazards import DESIGNS, SHAPES, simulate_trial


@pytest.mark.parametrize("shape", SHAPES)
def test_the_stated_risks_are_those_of_the_simulated_times(shape):
    """Compare with SciPy's Kaplan-Meier estimate, averaged over trials with exact times."""
    errors = []
    for number in range(0, 800, len(DESIGNS)):
        if SHAPES[number % len(SHAPES)] == shape:
            trial = simulate_trial(1, number)
            control = trial.table.query("arm == 'control'")
            sample = stats.CensoredData.right_censored(
                control["time"], np.isinf(control["time_upper"])
            )
            errors.append(stats.ecdf(sample).cdf.evaluate(trial.times) - trial.risks)
    assert (stats.ttest_1samp(errors, 0).pvalue > 0.001).all()
    assert np.abs(errors).mean() < 0.03


@pytest.mark.parametrize(
    ("covered_count", "converged_count", "expected"),
    [(95, 97, True), (89, 100, False), (100, 100, False), (95, 96, False)],
)
def test_criteria_bound_coverage_on_both_sides(covered_count, converged_count, expected):
    scores = pd.DataFrame(dict.fromkeys(TIME_LABELS, np.arange(100) < covered_count))
    scores = scores.assign(shape="rising", converged=np.arange(100) < converged_count)
    assert all(criterion.met for criterion in judge_scores(scores, scores.tail(20))) is expected


def test_a_failed_fit_neither_converges_nor_covers():
    score = score_trial(simulate_trial(1, 1), None)
    assert not any(score[name] for name in ["converged", *TIME_LABELS])
