"""Plots of draws: the tables behind them, and that they render."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import epikinetics_py as ek

pytestmark = pytest.mark.stan

PLOTS = (ek.plot_trace, ek.plot_rank, ek.plot_pairs, ek.plot_prior_posterior)


@pytest.fixture(scope="module")
def stuck(demo_fit):
    """The fit with one chain's noise SD set apart, and three divergences."""
    posterior = demo_fit.posterior
    noise, diverging = (
        posterior.variables["observation_sd"].copy(),
        posterior.sample_stats["lp"] > 1e99,
    )
    noise[1] += 1
    diverging[0, [3, 5, 8]] = True
    changed = replace(
        posterior,
        variables={**posterior.variables, "observation_sd": noise},
        sample_stats={**posterior.sample_stats, "diverging": diverging},
    )
    return replace(demo_fit, posterior=changed)


@pytest.mark.parametrize("plot", PLOTS)
def test_a_failed_fit_says_so_and_shows_its_worst_parameter(plot, stuck):
    with pytest.warns(ek.ConvergenceWarning):
        figure = plot(stuck)
    assert "Not reliable" in figure.labels.subtitle
    if plot is not ek.plot_prior_posterior:
        assert figure.data["across" if plot is ek.plot_pairs else "panel"][0] == "observation_sd"
    figure.draw()


@pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")
def test_traces_ranks_and_pairs_hold_the_draws(stuck):
    trace = ek.plot_trace(stuck, "observation_sd").data
    second = trace.query("chain == 2")["value"]
    np.testing.assert_array_equal(second, stuck.posterior.variables["observation_sd"][1])
    assert trace.query("divergent")["iteration"].tolist() == [4, 6, 9]
    ranks = ek.plot_rank(stuck, "observation_sd").data.query("chain == 2")
    np.testing.assert_allclose(ranks["share"], [0] * 15 + [0.2] * 5, atol=0.002)
    pairs = ek.plot_pairs(stuck, ["population_baseline", "observation_sd"]).data
    assert pairs.groupby(["across", "up"], observed=True)["marked"].sum().tolist() == [3, 3, 3]


def test_priors_are_drawn_as_they_are_set(demo_fit):
    priors = demo_fit.prepared.priors
    laws = {
        "population_baseline[Variant]": stats.norm(*priors.population["baseline"]),
        "participant_sd_baseline[Variant]": stats.halfnorm(scale=priors.participant_sd["baseline"]),
        "z_baseline[3]": stats.norm(),
    }
    table = ek.plot_prior_posterior(demo_fit, list(laws)).data
    for label, law in laws.items():
        prior = table[(table["panel"] == label) & (table["key"] == "Prior")]
        expected = law.pdf(prior["value"])
        np.testing.assert_allclose(prior["density"], expected / expected.max(), atol=0.03)
        posterior = table[(table["panel"] == label) & (table["key"] == "Posterior")]
        draws = ek.posterior_draws(demo_fit, label)[label].astype(float)
        mean = np.average(posterior["value"], weights=posterior["density"])
        assert mean == pytest.approx(draws.mean(), abs=0.05 * draws.std())


def test_bad_choices_are_refused(demo_fit):
    with pytest.raises(ek.InputError, match="two variables or more"):
        ek.plot_pairs(demo_fit, "observation_sd")
    with pytest.raises(ek.InputError, match="takes up to 60"):
        ek.plot_trace(demo_fit, ["z_baseline", "z_boost_rate"])
    with pytest.raises(ek.InputError, match="Did you mean 'observation_sd'"):
        ek.plot_rank(demo_fit, "observation_sdd")
    for plot in PLOTS:
        with pytest.raises(ek.InputError, match="Expected a fit"):
            plot(demo_fit.prepared)
