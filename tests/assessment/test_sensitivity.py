"""Power scaling, against posteriors that are known exactly."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.assessment.power_scaling import sensitivity
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.protection.fit import ProtectionFit

SHAPE = (4, 5000)
LABEL = "log_hazard_ratio[arm=$b_c$]"


def fit_of(prepared, shared, kind=ek.SurvivalFit):
    """Wrap independent draws of the shared parameters as a fit."""
    model, rng = prepared.as_model(), np.random.default_rng(0)
    z = [np.zeros((SHAPE[1], *model.effects_shape))] * SHAPE[0]
    named = model.variables(shared.reshape(*SHAPE, -1), z)
    health = {"acceptance_rate": 0.9, "step_size": 0.1, "tree_depth": 4, "n_steps": 15}
    sample_stats = {k: np.full(SHAPE, v) for k, v in (health | {"diverging": False}).items()}
    sample_stats |= {name: rng.normal(size=SHAPE) for name in ("lp", "energy")}
    run = {"seed": 1, "max_treedepth": 12, "adapt_delta": 0.9}
    posterior = Posterior(named.values, named.dims, named.coords, sample_stats, run)
    return kind(posterior=posterior, prepared=prepared)


def conjugate(estimate, error, correlation=0.0):
    """Two parameters with N(0, 1) priors. The data measure the first well, and the second thus."""
    table = pd.DataFrame({"time": [1.0, 2, 3, 4], "event": 1, "arm": ["a", "a", "$b_c$", "$b_c$"]})
    table["arm"] = pd.Categorical(table["arm"], ["a", "$b_c$"])
    priors = ek.survival_priors(log_baseline_hazard={"sd": 1}, log_hazard_ratio=(0, 1))
    prepared = ek.prepare_survival_data(table, formula="~ arm").with_model(priors=priors)
    errors = np.array([0.05, error])
    information = np.linalg.inv(np.outer(errors, errors) * [[1, correlation], [correlation, 1]])
    covariance = np.linalg.inv(information + np.eye(2))
    mean = covariance @ information @ [0, estimate]
    return fit_of(prepared, np.random.default_rng(1).multivariate_normal(mean, covariance, SHAPE))


def exact_sensitivity(estimate, error, scaled):
    """Integrate the paper's distance between the exact Normal posteriors, at powers 1 and 1.01."""

    def posterior(prior=1, likelihood=1):
        precision = prior + likelihood / error**2
        return stats.norm(likelihood * estimate / error**2 / precision, precision**-0.5)

    base, moved = posterior(), posterior(**{scaled: 1.01})
    # The distance depends on where the integral stops, which is at the extreme draws.
    grid = np.linspace(*base.ppf([1 / np.prod(SHAPE), 1 - 1 / np.prod(SHAPE)]), 4001)
    distances = []
    for p, q in ((base.cdf(grid), moved.cdf(grid)), (base.sf(grid), moved.sf(grid))):
        divergence = p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))
        distances.append(np.sqrt(divergence.sum() / (p + q).sum()))
    return max(distances) / np.log2(1.01)


@pytest.mark.parametrize(
    ("estimate", "error", "diagnosis"),
    [
        (0.5, 0.05, "robust"),
        (0, 10, "weak data"),
        (1.5, 1, "informative prior"),
        (4, 1, "conflict"),
        (-3, 0.3, "conflict"),
    ],
)
def test_a_conjugate_posterior(estimate, error, diagnosis):
    row = ek.prior_sensitivity(conjugate(estimate, error)).data.set_index("variable").loc[LABEL]
    for scaled in ("prior", "likelihood"):
        exact = exact_sensitivity(estimate, error, scaled)
        assert row[scaled] == pytest.approx(exact, rel=0.1, abs=0.015)
    precision = 1 + error**-2
    slope = -estimate / error**2 / precision**2
    assert row["shift"] == pytest.approx(np.log(2) * slope * precision**0.5, rel=0.05, abs=0.03)
    assert row["diagnosis"] == diagnosis


def test_a_parameter_moved_by_another_s_prior_names_it():
    result = ek.prior_sensitivity(conjugate(4, 0.5, correlation=0.9))
    assert result.flagged[["variable", "diagnosis", "driver"]].to_numpy().tolist() == [
        [LABEL, "conflict", LABEL],
        ["baseline_hazard", "another prior", LABEL],
    ]
    text = " ".join(repr(result).split())
    assert "widen or" in text
    assert "driver" not in text
    assert "For 1 of them the cause is the prior of another" in text
    assert "affect 2 of the 2" in result._repr_html_()
    plot = result.plot()
    drawn = plot.data.query("key == 'The data'").set_index("variable")["sensitivity"]
    assert drawn.to_dict() == result.data.set_index("variable")["likelihood"].to_dict()
    plot.save(io.BytesIO(), format="png", verbose=False)


@pytest.mark.parametrize("kind", [ek.KineticsFit, ProtectionFit])
def test_a_posterior_that_is_the_prior_has_weak_data_throughout(kind):
    cohort, events = ek.simulate_cohort(participants=60, infections=True, seed=1)
    options = {"lower_limit": 20, "upper_limit": 1280, "participant_parameters": []}
    prepared = ek.prepare_data(cohort, "~ group", priors="adaptive", **options)
    if kind is ProtectionFit:
        prepared = ek.prepare_protection_data(prepared, events, biomarker="Variant")
    priors = prepared.as_model().priors
    shared = priors.quantile(np.random.default_rng(1).random((*SHAPE, len(priors.mean))))
    table = ek.prior_sensitivity(fit_of(prepared, shared, kind)).data.set_index("variable")
    derived = table.index.str.contains("change_time")
    assert set(table["diagnosis"][~derived]) == {"weak data"}
    assert table["likelihood"].isna().tolist() == derived.tolist()
    driver = table.loc["population_waning_change_time[Variant]", "driver"]
    assert driver == "population_waning_duration[Variant]"


def test_weights_stay_even_under_an_extreme_density():
    draws = np.random.default_rng(1).normal(size=4000)
    # The derivative is linear in the log density. Powers of 0.99 and 1.01 would saturate.
    assert sensitivity(draws, 1e4 * draws) == pytest.approx(1e4 * sensitivity(draws, draws), 0.02)


def test_an_unconverged_fit_says_so():
    fit = conjugate(0, 0.05)
    sample_stats = fit.posterior.sample_stats | {"diverging": np.full(SHAPE, True)}
    with pytest.warns(ek.ConvergenceWarning):
        result = ek.prior_sensitivity(
            replace(fit, posterior=replace(fit.posterior, sample_stats=sample_stats))
        )
    assert "Not reliable" in repr(result)


def test_refusals():
    fit = conjugate(0, 1)
    with pytest.raises(ek.InputError, match="Expected a fit"):
        ek.prior_sensitivity(fit.prepared)
    with pytest.raises(ek.InputError, match="`threshold` must be above 0"):
        ek.prior_sensitivity(fit, threshold=0)


@pytest.mark.stan
def test_a_real_fit_in_conflict():
    cohort = ek.simulate_cohort(participants=30, seed=1)
    priors = ek.epikinetics_priors(baseline={"Variant": (5.5, 0.15)})  # The truth is 4.5.
    prepared = ek.prepare_data(cohort, lower_limit=20, upper_limit=1280, priors=priors)
    fit = ek.fit_epikinetics(prepared, seed=1, progress=False)
    table = ek.prior_sensitivity(fit).data.set_index("variable")
    assert table.index.tolist() == fit.summary()["variable"].tolist()
    assert table.loc["population_baseline[Variant]", "diagnosis"] == "conflict"
    assert table.loc["population_baseline[Variant]", "shift"] > 0
    assert table.loc["population_baseline[Ancestral]", "own_prior"] < 0.05
