import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek

pytestmark = pytest.mark.stan

WIDE = ek.survival_priors(log_baseline_hazard=(0, 100), log_hazard_ratio=(0, 100))


def test_stan_agrees_with_a_fine_grid_under_the_same_prior(trial, kind, fit_quietly):
    prepared = trial(kind, people=40)
    # These priors are tight and off centre, so that a mistake in either would show.
    priors = ek.survival_priors(log_baseline_hazard=(-1, 0.4), log_hazard_ratio=(0.2, 0.6))
    fit = fit_quietly(prepared, breaks=[], priors=priors, iter_sampling=2500)
    log_rates, log_effects = np.linspace(-4, 1, 500), np.linspace(-4, 3, 500)
    grid = ek.enumerate_survival(
        prepared,
        rate_grid=np.exp(log_rates),
        effect_grid=np.exp(log_effects),
        rate_weights=stats.norm(-1, 0.4).pdf(log_rates),
        effect_weights=stats.norm(0.2, 0.6).pdf(log_effects),
    )
    draws = ek.posterior_draws(fit, format="draws_matrix").to_numpy()
    effective = fit.summary()[["ess_bulk", "ess_tail"]].min(axis="columns")
    logs = {"rate": np.log(draws[:, 0]), "effect": draws[:, 1]}
    for (name, drawn), size in zip(logs.items(), effective, strict=True):
        points, probability = grid.marginal(name).to_numpy().T
        mean = probability @ np.log(points)
        sd = np.sqrt(probability @ (np.log(points) - mean) ** 2)
        assert drawn.mean() == pytest.approx(mean, abs=4 * sd / np.sqrt(size))
        assert drawn.std() == pytest.approx(sd, rel=4 / np.sqrt(2 * size))


def test_flat_priors_give_each_period_its_gamma_posterior(fit_quietly):
    time = np.random.default_rng(0).weibull(2, 300) * 10
    prepared = ek.prepare_survival_data(pd.DataFrame({"time": time, "event": 1}))
    summary = fit_quietly(prepared, breaks=[5, 10], priors=WIDE).summary()
    labels = [f"baseline_hazard[{period}]" for period in ("0 to 5", "5 to 10", "after 10")]
    assert summary["variable"].tolist() == labels
    for row, start, end in zip(summary.itertuples(), (0, 5, 10), (5, 10, np.inf), strict=True):
        count = ((time > start) & (time <= end)).sum()
        law = stats.gamma(count, scale=1 / (np.clip(time, start, end) - start).sum())
        assert row.mean == pytest.approx(law.mean(), abs=4 * law.std() / np.sqrt(row.ess_bulk))
        assert row.sd == pytest.approx(law.std(), rel=4 / np.sqrt(2 * row.ess_tail))


def test_numeric_effects_are_per_original_unit(fit_quietly):
    rng = np.random.default_rng(0)
    age = rng.normal(60, 15, 1000)
    table = pd.DataFrame({"time": rng.exponential(50 / np.exp(0.04 * (age - age.mean())))})
    fit = fit_quietly(ek.prepare_survival_data(table.assign(age=age, event=1), formula="~ age"))
    summary = fit.summary()
    assert summary["variable"].tolist() == ["baseline_hazard", "log_hazard_ratio[age]"]
    assert (np.abs(summary["mean"] - [1 / 50, 0.04]) < 4 * summary["sd"]).all()
    assert summary["sd"][1] == pytest.approx(1 / (15 * np.sqrt(1000)), rel=0.15)


def test_anderson_with_wide_priors(dataset, fit_quietly):
    table = dataset("anderson")
    prepared = ek.prepare_survival_data(table, time="t", event="status", formula="~ Rx")
    row = fit_quietly(prepared, priors=WIDE).summary().set_index("variable").iloc[1]
    assert row.name == "log_hazard_ratio[Rx]"
    assert row["median"] == pytest.approx(1.53, abs=0.06)
    assert row["sd"] == pytest.approx(0.40, abs=0.03)


def test_days_and_years_give_the_same_hazard_ratios(trial, fit_quietly):
    days, years = (
        fit_quietly(trial("mixed", "~ arm + age", unit=unit), breaks=5 / unit) for unit in (1, 365)
    )
    pd.testing.assert_frame_equal(ek.hazard_ratios(days), ek.hazard_ratios(years), rtol=1e-4)
    hazards = [fit.hazards().baseline_hazard.mean(axis=0) for fit in (days, years)]
    assert hazards[1] == pytest.approx(365 * hazards[0], rel=1e-4)


@pytest.mark.parametrize("spared", ["vaccine", "active"])  # "active" sorts first: the reference
def test_an_arm_without_events_has_a_finite_interval_and_a_warning(fit_quietly, spared):
    table = pd.DataFrame(
        {
            "time": [*np.linspace(5, 95, 10), *[100] * 90],
            "event": [1] * 10 + [0] * 90,
            "arm": ["placebo"] * 50 + [spared] * 50,
        }
    )
    told = f"prior matters: there are no events with arm={spared}"
    with pytest.warns(ek.EpikineticsWarning, match=told):
        fit = fit_quietly(ek.prepare_survival_data(table, formula="~ arm"))
    with pytest.warns(ek.EpikineticsWarning, match=told):
        ends = np.log(ek.hazard_ratios(fit)[["lower", "upper"]].to_numpy())
    assert fit.converged
    assert np.isfinite(ends).all()
    assert (ends < 0).all() if spared == "vaccine" else (ends > 0).all()
    assert told in repr(fit)
    assert told in fit.plot().labels.caption


@pytest.mark.parametrize(
    ("columns", "options", "reason"),
    [
        ({"time": [1, 2, 3], "upper": [None] * 3}, {}, "there are no events"),
        ({"time": [None] * 3, "upper": [1, 2, 3]}, {}, "nobody was seen free"),
        ({"time": [1, 2, 9], "upper": [1, 2, None]}, {"breaks": 5}, "in the period after 5"),
    ],
)
def test_other_unbounded_hazards_are_reported(fit_quietly, columns, options, reason):
    prepared = ek.prepare_survival_data(pd.DataFrame(columns), time_upper="upper")
    with pytest.warns(ek.EpikineticsWarning, match=reason):
        fit = fit_quietly(prepared, **options)
    assert fit.converged
    assert np.isfinite(fit.median_survival()["upper"]).all()
    fit.plot().draw()


def test_nearly_identical_covariates_are_reported(study, fit_quietly):
    dose = np.tile([1.0, 2, 4], 4)
    table = study.assign(dose=dose, twin=dose + np.arange(12) % 2 / 1000)
    with pytest.warns(ek.EpikineticsWarning, match="say little about the hazard ratio of dose"):
        fit_quietly(ek.prepare_survival_data(table, formula="~ dose + twin"))


def test_one_columns_prior_can_be_set(trial, fit_quietly):
    priors = ek.survival_priors(by_column={"arm=vaccine": (1, 0.001)})
    summary = fit_quietly(trial("right", "~ arm + age"), breaks=[], priors=priors).summary()
    assert summary["mean"][1] == pytest.approx(1, abs=0.001)
    assert summary["sd"][2] > 0.005


def test_a_saved_fit_gives_the_same_results(piecewise, tmp_path):
    piecewise.save(tmp_path / "fit.nc")
    loaded = ek.load_fit(tmp_path / "fit.nc")
    assert repr(loaded) == repr(piecewise)
    pd.testing.assert_frame_equal(loaded.prepared.data, piecewise.prepared.data)
    pd.testing.assert_frame_equal(loaded.summary(), piecewise.summary())
    pd.testing.assert_frame_equal(loaded.predict().data, piecewise.predict().data)
    assert loaded.to_arviz()["posterior"]["log_hazard_ratio"].dims[-1] == "covariate"
