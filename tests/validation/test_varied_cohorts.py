"""The true answers of the default-fit study agree with the package's curve and with the data."""

import numpy as np
import pytest

from epikinetics_py.kinetics.curve import CURVES
from validation.default_kinetics import simulate_replicate
from validation.varied_cohorts import draw_truth


@pytest.mark.parametrize("seed", range(5))
def test_the_simulated_curve_is_the_package_s(seed):
    truth, days = draw_truth(np.random.default_rng(seed), is_near=False), np.arange(-7.0, 300)
    parameters = {
        "baseline": truth.baseline[0],
        "time_to_peak": truth.peak_day[0],
        "waning_duration": np.array(truth.waning_duration),
        "boost_rate": truth.rise[0] / truth.peak_day[0],
        "early_waning_rate": truth.early_waning_rate[0],
        "late_waning_rate": truth.late_waning_rate[0],
    }
    expected = CURVES["two_slopes"].level(parameters, days[:, None])
    np.testing.assert_allclose(truth.compute_level(0, days, np.zeros((4, 1, 1, 1)))[0], expected)


def test_the_true_last_level_is_the_median_of_the_last_visit():
    is_above = []
    for number in range(30):
        cohort = simulate_replicate(number, seed=1)
        if cohort.features["A dilution series"]:
            continue
        rows = cohort.table[cohort.table["day"] > 0.7 * cohort.last_time]
        truth = cohort.answers.loc[list(zip(rows["arm"], rows["titre_type"], strict=True))]
        values = rows["value"].str.lstrip("<>").astype(float).to_numpy()
        is_exact = (
            rows["value"]
            .str[0]
            .str.isdigit()
            .groupby(rows["titre_type"], observed=True)
            .transform("all")
        )
        is_above += (values > truth["last_level"].to_numpy())[is_exact].tolist()
    assert len(is_above) > 200
    assert np.mean(is_above) == pytest.approx(0.5, abs=0.1)
