import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import epikinetics_py as ek
from epikinetics_py.survival.model import SurvivalModel
from epikinetics_py.survival.periods import Periods

MODELS = [("~ 1", []), ("~ arm", [4]), ("~ arm * age", [2, 4.5, 8])]
# Halves make times fall on breaks, and on each other.
times = st.integers(0, 20).map(lambda half: half / 2)
periods = st.sets(times.filter(bool), max_size=4).map(lambda cuts: Periods(tuple(sorted(cuts))))
quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in moves])


def row_by_row(prepared, shared):
    """The log likelihood at the sampler's parameters, in the sampler's unit of time."""
    count, design = len(prepared.periods), prepared.design
    ratios = dict(zip(design.labels, shared[count:] / design.scales, strict=True))
    rows = prepared.log_likelihood(np.exp(shared[:count]) * prepared.crude_rate, ratios or None)
    return rows.sum() - prepared.events.exact.sum() * np.log(prepared.crude_rate)


def test_rows_match_scipy(trial, kind):
    prepared = trial(kind)
    rows = prepared.data
    law = stats.expon(scale=1 / np.where(rows["arm"] == "vaccine", 0.3 * np.exp(-1), 0.3))
    exact = rows["lower"] == rows["upper"]
    chance = np.where(exact, law.pdf(rows["lower"]), law.sf(rows["lower"]) - law.sf(rows["upper"]))
    expected = np.log(chance / law.sf(rows["entry"]))
    assert prepared.log_likelihood(0.3, {"arm=vaccine": -1}) == pytest.approx(expected, abs=1e-10)


def test_an_event_on_a_break_belongs_to_the_earlier_period():
    table = pd.DataFrame({"time": [2, 3, 1], "upper": [2, 3, 4]})
    prepared = ek.prepare_survival_data(table, time_upper="upper").with_model(breaks=2)
    expected = [np.log(0.1) - 0.2, np.log(0.5) - 0.7, np.log(np.exp(-0.1) - np.exp(-1.2))]
    assert prepared.log_likelihood([0.1, 0.5]) == pytest.approx(expected)


def test_ovarian_matches_r(dataset):
    prepared = ek.prepare_survival_data(
        dataset("ovarian"), time="futime", event="fustat", formula="~ ecog.ps + rx"
    )
    ratios = {"ecog.ps": 0.4331347, "rx": -0.5815027}
    rows = prepared.log_likelihood(np.exp(-6.9618376), ratios, centred=False)
    assert rows.sum() == pytest.approx(-97.19804, abs=5e-6)
    at_means = -6.9618376 + prepared.model_matrix.mean() @ pd.Series(ratios)
    assert prepared.log_likelihood(np.exp(at_means), ratios) == pytest.approx(rows)


@quick
@given(periods, st.lists(st.tuples(times, times, st.integers(0, 2)), min_size=1, max_size=12))
def test_total_time_is_the_sum_of_each_spans(periods, spans):
    first, second, group = (np.array(column) for column in zip(*spans, strict=True))
    start, end = np.minimum(first, second), np.maximum(first, second)
    each = periods.time_in(start, end)
    assert each.sum(axis=1) == pytest.approx(end - start)
    expected = np.array([each[group == at].sum(axis=0) for at in range(3)])
    assert periods.total_time_in(start, end, group, 3) == pytest.approx(expected)


@quick
@given(periods, times, times, st.lists(st.floats(0.01, 2), min_size=5, max_size=5))
def test_closed_forms_match_numerical_integration(periods, start, length, rates):
    hazard, end = np.array([rates[: len(periods)]]), start + length

    def area(function, end):
        return integrate.quad(function, start, end, points=periods.breaks or None)[0]

    def rate(time):
        return rates[sum(time > cut for cut in periods.breaks)]

    def total(time):
        return periods.cumulative_hazard(hazard, start, np.array([time])).item()

    assert total(end) == pytest.approx(area(rate, end))
    assert area(rate, periods.time_to_reach(hazard, start, 0.7).item()) == pytest.approx(0.7)
    mean = area(lambda time: np.exp(-total(time)), end)
    assert periods.restricted_mean(hazard, start, end).item() == pytest.approx(mean)


@pytest.mark.parametrize(("formula", "breaks"), MODELS)
def test_sufficient_statistics_give_the_rows_likelihood_and_slopes(trial, kind, formula, breaks):
    prepared = trial(kind, formula).with_model(breaks=breaks)
    model = SurvivalModel(prepared)
    point = np.random.default_rng(0).normal(0, 0.5, len(model.priors.mean))
    score, information = model.likelihood.marginal(point)
    assert model.likelihood.log_likelihood(point) == pytest.approx(row_by_row(prepared, point))
    assert score == pytest.approx(differences(lambda x: row_by_row(prepared, x), point), abs=1e-6)
    curvature = differences(lambda x: model.likelihood.marginal(x)[0], point)
    assert information == pytest.approx(-curvature, abs=1e-6)


def test_stans_data_do_not_grow_with_rows_that_share_visits(trial):
    few, many = (
        SurvivalModel(trial("right", people=n).with_model(breaks=[])).stan_data()
        for n in (100, 10_000)
    )
    assert {k: np.shape(v) for k, v in few.items()} == {k: np.shape(v) for k, v in many.items()}
    visits = pd.DataFrame({"time": [0, 30, 60, 90] * 500, "upper": [30, 60, 90, None] * 500})
    totals = ek.prepare_survival_data(visits, time_upper="upper").with_model(breaks=[]).totals
    assert totals.window_count.tolist() == [1500]


@pytest.mark.stan
@pytest.mark.parametrize(("formula", "breaks"), MODELS)
def test_stans_density_and_gradient_match_numpy(trial, kind, formula, breaks, evaluate_program):
    prepared = trial(kind, formula).with_model(breaks=breaks)
    model, rng = SurvivalModel(prepared), np.random.default_rng(0)
    size = len(model.priors.mean)
    unit, centre = rng.uniform(0.5, 1, size), rng.normal(0, 0.3, size)
    whitening = rng.normal(0, 0.3, (size, size))
    coordinates = {"unit": unit, "centre": centre, "whitening": whitening}
    data = model.stan_data() | coordinates | {"typical_log_likelihood": 7}
    points = rng.normal(size=(3, size))

    def density(raw):
        shared = unit * (centre + whitening @ raw)
        return row_by_row(prepared, shared) + model.priors.log_density(shared) - 7

    for point, value, gradient in zip(
        points, *evaluate_program("survival", data, points), strict=True
    ):
        assert value == pytest.approx(density(point), rel=1e-10)
        assert gradient == pytest.approx(differences(density, point), rel=1e-6, abs=1e-6)
