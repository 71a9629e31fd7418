"""The calibration's simulators describe the very models that are fitted to their data."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from validation import simulated_events, simulated_titres
from validation.calibration import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::epikinetics_py.DataWarning")


def as_posterior(truth):
    return SimpleNamespace(size=1, stacked=truth.__getitem__)


@pytest.mark.parametrize("name", ["kinetics", "dilution"])
@pytest.mark.parametrize("number", range(1, 7))
def test_the_titres_have_the_package_s_likelihood(name, number):
    cohort = MODELS[name].replicate(number)
    model, truth = MODELS[name].prepare(cohort).as_model(), as_posterior(cohort.truth)
    shared, z = model.shared_draws(truth)[0], model.effect_draws(truth, np.array([0]))[0]
    expected = model.layout.log_likelihood(shared, z).sum()
    assert cohort.log_likelihood(cohort.truth)[0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("number", range(1, 7))
def test_the_events_have_the_package_s_likelihood(number):
    simulated = MODELS["survival"].replicate(number)
    prepared, truth = simulated_events.prepare(simulated), simulated.truth
    ratios = dict(zip(prepared.design.labels, truth["log_hazard_ratio"][0], strict=True))
    expected = prepared.log_likelihood(truth["baseline_hazard"][0], ratios).sum()
    assert simulated.log_likelihood(truth)[0] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("name", ["kinetics", "survival"])
def test_truths_follow_the_priors_that_the_sampler_is_given(name):
    study = MODELS[name]
    model = study.prepare(study.replicate(1)).as_model()
    truths = (as_posterior(study.replicate(number).truth) for number in range(400))
    draws, priors = np.vstack([model.shared_draws(truth) for truth in truths]), model.priors
    quantiles = priors.quantile(np.linspace(0.0005, 0.9995, 1000)[:, None])
    shares = (quantiles < draws[:, None]).mean(axis=1)
    assert stats.kstest(shares, "uniform").pvalue.min() > 0.001 / draws.shape[1]


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("kinetics", "observation_sd"),
        ("dilution", "population_baseline"),
        ("survival", "baseline_hazard"),
    ],
)
def test_data_come_from_the_likelihood_that_is_monitored(name, variable):
    """If they do, its slope at the truth has mean 0."""
    slopes = []
    for number in range(300):
        simulated = MODELS[name].replicate(number)
        up, down = (
            simulated.log_likelihood(simulated.truth | {variable: simulated.truth[variable] * by})
            for by in (1 + 1e-6, 1 - 1e-6)
        )
        slopes.append((up - down)[0])
    assert stats.ttest_1samp(slopes, 0).pvalue > 0.001


def test_the_control_takes_the_same_values_as_exact():
    right, wrong = (
        MODELS[name].prepare(MODELS[name].replicate(1)).observations
        for name in ("kinetics", "control")
    )
    limits = [simulated_titres.LOWER_LIMIT, simulated_titres.UPPER_LIMIT]
    assert right["value"].equals(wrong["value"])
    assert right["value"].isin(limits).any()
    assert (right["value"].isin(limits) == (right["censoring"] != "none")).all()
    assert (wrong["censoring"] == "none").all()
