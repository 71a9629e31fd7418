"""Results are marked where a profile's own group has no data."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.survival.extrapolation import mark_extrapolated


@pytest.fixture(scope="module")
def fit(fit_quietly):
    """Arm a is followed from 0 to 100, arm b from 0 to 30, and arm c from 40 to 100."""
    rng, arm = np.random.default_rng(1), np.tile(["a", "b", "c"], 100)
    entry, end = np.where(arm == "c", 40, 0), np.where(arm == "b", 30, 100)
    onset = entry + rng.exponential(70, 300)
    table = pd.DataFrame({"time": np.minimum(onset, end), "event": onset <= end, "arm": arm})
    table = table.assign(joined=entry, age=np.linspace(20, 60, 300))
    return fit_quietly(ek.prepare_survival_data(table, "~ arm + age", entry="joined"))


def get_marks(table):
    return table["extrapolated"].to_numpy().reshape(3, -1).astype(int).tolist()


@pytest.mark.stan
def test_every_result_is_marked_by_group(fit):
    times = [0, 30, 50, 101]
    assert get_marks(fit.predict(times=times).data) == [[0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
    assert get_marks(fit.predict(times=times, type="hazard").data)[2] == [1, 1, 0, 1]
    assert get_marks(fit.predict(times=50, start=40).data) == [[0], [1], [0]]
    draws = fit.predict(times=[30, 50], summary=False, ndraws=2).data
    assert get_marks(draws) == [[0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]]
    assert get_marks(fit.median_survival()) == [[0], [1], [1]]
    assert get_marks(fit.restricted_mean(horizon=30)) == [[0], [0], [1]]
    assert get_marks(fit.restricted_mean()) == [[0], [1], [1]]
    ages = pd.DataFrame({"arm": "a", "age": [10, 60, 90]})
    assert get_marks(fit.predict(ages, times=10).data) == [[1], [0], [1]]


@pytest.mark.stan
def test_the_plot_is_dashed_where_the_table_is_marked(fit):
    plot = fit.plot()
    [dashed] = [
        layer.geom.data
        for layer in plot.layers
        if layer.geom.aes_params.get("linetype") == "dashed"
    ]
    assert dashed.groupby("curve", observed=True)["time"].min().to_dict() == pytest.approx(
        {"arm=b": 30, "arm=c": 0}, abs=1
    )
    plot.draw()


@pytest.mark.stan
def test_only_a_comparison_of_groups_has_an_efficacy(fit):
    table = ek.hazard_ratios(fit).set_index("covariate")
    assert table.loc["age", ["efficacy", "efficacy_lower", "efficacy_upper"]].isna().all()
    assert table.loc["arm=b", "efficacy"] == 1 - table.loc["arm=b", "hazard_ratio"]


def test_gaps_unobserved_combinations_and_an_age_scale():
    table = pd.DataFrame(
        {
            "joined": [60, 60.5, 80, 60],
            "time": [70, 70, 90, 90],
            "event": 1,
            "dose": [0, 1, 1, 0],
            "site": ["x", "x", "x", "y"],
        }
    )
    prepared = ek.prepare_survival_data(table, "~ dose + site", entry="joined")
    design = prepared.design
    profiles = design.check_newdata(pd.DataFrame({"dose": [1, 0.9, 1], "site": ["x", "x", "y"]}))
    start, end = np.array([[60, 59, 60, 80], [70, 70, 75, 90]])
    marks = mark_extrapolated(prepared.events, design, profiles, start, end)
    assert marks.astype(int).tolist() == [[0, 1, 1, 0], [0, 1, 1, 0], [1, 1, 1, 1]]
