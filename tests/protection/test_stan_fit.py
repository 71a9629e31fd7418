"""Real joint fits."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.engine.guide import climb, dispersed_points

pytestmark = pytest.mark.stan


@pytest.fixture(scope="module")
def trial():
    settings = {"baseline_hazard": 0.01, "group_hazard_ratios": {"Primed": 0.6}}
    cohort, events = ek.simulate_cohort(
        participants=80, biomarkers=["IgG"], infections=settings, lower_limit=80, seed=1
    )
    titres = ek.prepare_data(cohort, "~ group", lower_limit=80, upper_limit=1280)
    return ek.prepare_protection_data(titres, events, formula="~ group")


def test_with_no_link_the_halves_are_the_separate_fits(trial):
    unlinked = trial.with_model(priors=ek.protection_priors(log_hazard_ratio_per_doubling=0))
    fits = [
        ek.fit_protection(unlinked, seed=1, progress=False),
        ek.fit_epikinetics(unlinked.kinetics, seed=2, progress=False),
        ek.fit_survival(unlinked.survival, seed=3, progress=False),
    ]
    joint, *halves = (fit.summary().set_index("variable") for fit in fits)
    apart = pd.concat(halves)
    assert sorted(joint.index) == sorted(apart.index)
    assert len(trial.periods) > 1
    apart = apart.loc[joint.index]

    # Four Monte Carlo errors, with no credit for the fixed paths' anticorrelated draws.
    error = np.sqrt(sum(1 / half[["ess_bulk", "ess_tail"]].min(axis=1) for half in (joint, apart)))
    assert ((joint["mean"] - apart["mean"]).abs() / apart["sd"] < 4 * error).all()
    assert (np.log(joint["sd"] / apart["sd"]).abs() < 4 * error).all()


@pytest.fixture(scope="module")
def fit(trial):
    return ek.fit_protection(trial, seed=1, progress=False)


def test_a_fit_recovers_the_link_and_reopens(trial, fit, tmp_path):
    alpha = fit.summary().set_index("variable").loc["log_hazard_ratio_per_doubling"]
    assert abs(alpha["mean"] - np.log(0.6)) < 3 * alpha["sd"] < 0.6
    fit.save(tmp_path / "fit.nc")
    reopened = ek.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ek.hazard_ratios(reopened), ek.hazard_ratios(fit))

    model = trial.as_model()
    named = model.variables(model.shared_draws(fit.posterior)[None], [np.zeros((1, 80, 4))])
    for name in fit.posterior.parameters:
        np.testing.assert_allclose(named.values[name][0], fit.posterior.stacked(name))


def test_each_fitting_function_points_to_the_other(trial):
    with pytest.raises(ek.InputError, match="fit_protection"):
        ek.fit_epikinetics(trial)
    with pytest.raises(ek.InputError, match="prepare_protection_data"):
        ek.fit_protection(trial.kinetics)


def test_the_search_finds_the_hazard_from_any_start(trial, fit):
    wide = ek.protection_priors(
        log_hazard_ratio_per_doubling=(0, 10), log_baseline_hazard={"sd": 20}
    )
    model, rng = trial.with_model(priors=wide).as_model(), np.random.default_rng(1)
    alpha = fit.summary().set_index("variable").loc["log_hazard_ratio_per_doubling"]
    assert alpha["mean"] + 1.5 * alpha["sd"] < -0.05  # So a search that finds no effect fails.
    for start in dispersed_points(model, 4, rng):
        assert climb(model, start, rng).anchor[-1] == pytest.approx(
            alpha["mean"], abs=1.5 * alpha["sd"]
        )
