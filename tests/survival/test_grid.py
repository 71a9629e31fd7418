import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import epikinetics_py as ek

RATES = [*np.arange(1, 11) * 0.05, 0.6, 0.7, 0.8]
EFFECTS = [*np.cumsum([0.1] * 10), 1.2, 1.5, 2.0]  # The tenth is a hair under 1.


@pytest.fixture
def prepared(study):
    return ek.prepare_survival_data(study, formula="~ arm")


def exact(prepared, **options):
    return ek.enumerate_survival(prepared, **{"rate_grid": RATES, "effect_grid": EFFECTS} | options)


@pytest.mark.parametrize("arms", [("control", "treatment"), (0, 1), (1, 2), (False, True)])
@pytest.mark.parametrize("order", [1, -1])
def test_the_worked_study(study, arms, order):
    table = study.assign(arm=np.repeat(arms, 6))[::order]
    posterior = exact(ek.prepare_survival_data(table, formula="~ arm"))
    assert posterior.means["rate"] == pytest.approx(0.1998428549, abs=1e-9)
    assert posterior.means["effect"] == pytest.approx(0.4386025807, abs=1e-9)
    assert posterior.probability_of_benefit == pytest.approx(0.9424537035, abs=1e-9)
    assert posterior.meanings["rate"] == f"hazard with arm={arms[0]}"


def test_tables_agree_with_each_other(prepared):
    posterior = exact(prepared)
    table = posterior.data
    assert list(table) == ["rate", "effect", "probability"]
    assert table["probability"].sum() == pytest.approx(1)
    for name in ("rate", "effect"):
        summed = table.groupby(name, as_index=False, observed=True)["probability"].sum()
        pd.testing.assert_frame_equal(posterior.marginal(name), summed)
        law = stats.rv_discrete(values=(summed[name], summed["probability"]))
        row = posterior.summary(probs=(0.1, 0.8)).set_index("variable").loc[name]
        assert row.tolist() == pytest.approx(
            [law.mean(), law.median(), law.std(), *law.ppf([0.1, 0.8])]
        )
    assert "0.9425" in repr(posterior)


def test_weights_give_the_conjugate_posterior_in_any_order(prepared):
    rates = np.random.default_rng(0).permutation(np.linspace(0, 1, 4001))
    prior = stats.gamma(3, scale=1 / 10).pdf(rates)
    grids = {"rate_grid": rates, "effect_grid": [2, 0.5]}
    posterior = exact(prepared, **grids, rate_weights=prior, effect_weights=[0, 5])
    assert posterior.means["rate"] == pytest.approx((3 + 6) / (10 + 20.8 + 0.5 * 38))
    joint = exact(prepared, **grids, weights=np.outer(prior, [0, 1]))
    assert joint.probability == pytest.approx(posterior.probability)


def test_each_kind_of_censoring_matches_a_sum_over_rows(trial, kind):
    prepared = trial(kind, people=400)
    rates, effects = np.geomspace(0.02, 2, 60), np.geomspace(0.05, 5, 50)
    rows = prepared.data
    power = (rows["arm"] == "vaccine").to_numpy()
    rate = rates[:, None, None] * effects[:, None] ** power
    entry, lower, upper = rows[["entry", "lower", "upper"]].to_numpy().T
    ending = np.where(lower == upper, rate, -np.expm1(-rate * (upper - lower)))
    log_likelihood = (np.log(ending) - rate * (lower - entry)).sum(axis=-1)
    found = exact(prepared, rate_grid=rates, effect_grid=effects).probability
    assert found == pytest.approx(special.softmax(log_likelihood), rel=1e-9, abs=1e-300)


def test_many_rows_do_not_underflow(trial):
    grids = {"rate_grid": np.linspace(0, 0.4, 401), "effect_grid": np.linspace(0, 1, 201)}
    summary = exact(trial("mixed", people=100_000), **grids).summary()
    assert (np.abs(summary["mean"] - [0.2, 0.5]) < 4 * summary["sd"]).all()
    assert (summary["sd"] < 0.005).all()


def test_a_grid_that_misses_the_peak_is_reported(prepared):
    with pytest.warns(ek.EpikineticsWarning, match="end of `rate_grid`"):
        exact(prepared, rate_grid=[0.001, 0.002, 0.003], effect_grid=1)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"rate_grid": []}, "empty"),
        ({"rate_grid": [-1, 1]}, "at least 0"),
        ({"rate_grid": [0]}, "No point"),
        ({"effect_grid": [0.3, 0.1 + 0.2]}, "repeats"),
        ({"rate_grid": range(6000), "effect_grid": range(6000)}, "limit"),
        ({"rate_weights": [1, 2]}, "has 2 values"),
        ({"effect_weights": [0] * 13}, "No point"),
        ({"weights": np.ones(13)}, "13 by 13"),
        ({"weights": np.ones((13, 13)), "rate_weights": RATES}, "not both"),
    ],
)
def test_bad_grids_are_refused(prepared, options, problem):
    with pytest.raises(ek.InputError, match=problem):
        exact(prepared, **options)


@pytest.mark.parametrize("formula", ["~ 1", "~ age", "~ arm + age"])
def test_it_needs_two_groups(trial, formula):
    with pytest.raises(ek.InputError, match="two groups"):
        exact(trial("right", formula))
