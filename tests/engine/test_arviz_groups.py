"""What `to_arviz` gives beside the draws."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.engine import fit as fit_module

pytestmark = pytest.mark.stan

SMALL = {"posterior", "sample_stats", "prior", "log_prior", "observed_data", "constant_data"}


@pytest.fixture(scope="module")
def tree(demo_fit):
    return demo_fit.to_arviz(ndraws=800)


def test_every_group_has_the_same_draws_and_rows(tree, demo_fit):
    assert set(tree.children) == SMALL | {"log_likelihood", "posterior_predictive"}
    rows = len(demo_fit.prepared.observations)
    for group in ("log_likelihood", "posterior_predictive"):
        assert tree[group]["log2_value"].sizes == {"chain": 4, "draw": 200, "observation": rows}
    assert tree["posterior"].sizes["draw"] == tree["log_prior"].sizes["draw"] == 200


@pytest.mark.filterwarnings("ignore:Not reliable")
def test_arviz_finds_the_same_elpd_as_loo(tree, demo_fit):
    pointwise = tree["log_likelihood"]["log2_value"].transpose("observation", ...).to_numpy()
    ours = ek.loo(demo_fit, unit="measurement", ndraws=800)
    assert array_stats.loo(pointwise)[0].sum() == pytest.approx(ours.elpd, abs=0.01)


def test_replicates_pile_up_at_the_limits_as_the_data_do(tree):
    seen, again = (tree[group]["log2_value"] for group in ("observed_data", "posterior_predictive"))
    for limit, side in ((20, "left"), (1280, "right")):
        censored = (tree["constant_data"]["censoring"] == side).to_numpy()
        np.testing.assert_array_equal(np.isclose(seen, np.log2(limit)), censored)
        assert np.isclose(again, np.log2(limit)).mean() == pytest.approx(censored.mean(), abs=0.02)
    assert np.corrcoef(seen, again.mean(["chain", "draw"]))[0, 1] > 0.9


def test_the_prior_is_the_documented_one(tree):
    prior = tree["prior"]
    baseline = prior["population_baseline"].sel(biomarker="Variant")
    assert stats.kstest(baseline.to_numpy().ravel(), stats.norm(6, 2).cdf).pvalue > 0.001
    grid = np.linspace(1e-3, 6, 6000)
    mass = np.cumsum(stats.halfnorm.pdf(grid) * np.exp(-((0.25 / grid) ** 2) / 2))
    noise = prior["observation_sd"].to_numpy().ravel()
    assert stats.kstest(noise, lambda sd: np.interp(sd, grid, mass / mass[-1])).pvalue > 0.001
    assert "z_baseline" not in prior


def test_a_large_fit_leaves_out_the_largest_groups_and_says_how_to_get_them(demo_fit, monkeypatch):
    monkeypatch.setattr(fit_module, "_MOST_POINTWISE", 50 * len(demo_fit.prepared.observations))
    with pytest.warns(ek.EpikineticsWarning, match="ndraws=50 "):
        assert set(demo_fit.to_arviz().children) == SMALL
    assert "log_likelihood" in demo_fit.to_arviz(ndraws=50).children
    assert set(demo_fit.to_arviz(pointwise=False).children) == SMALL


def test_a_survival_fit_has_the_groups_too():
    people = pd.DataFrame({"time": np.arange(1, 41), "event": np.arange(40) % 2})
    fit = ek.fit_survival(ek.prepare_survival_data(people), breaks=[], seed=1, progress=False)
    tree = fit.to_arviz(ndraws=100)
    hazard = tree["posterior"]["baseline_hazard"].to_numpy()
    time, event = people.to_numpy().T
    expected = event * np.log(hazard[..., None]) - time * hazard[..., None]
    np.testing.assert_allclose(tree["log_likelihood"]["time"], expected)
    np.testing.assert_array_equal(tree["observed_data"]["time"], time)
    np.testing.assert_array_equal(tree["constant_data"]["event"], event)
    assert tree["posterior_predictive"]["time"].shape == (4, 25, 40)
    prior = fit.prepared.as_model().priors
    density = stats.norm(prior.mean, prior.sd).logpdf(np.log(hazard / fit.prepared.crude_rate))
    assert np.ptp(tree["log_prior"]["parameters"].to_numpy() - density) < 1e-9
