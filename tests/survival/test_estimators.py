import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import isotonic_regression

import epikinetics_py as ek
from epikinetics_py.survival.estimators import kaplan_meier, turnbull
from epikinetics_py.survival.events import Events

INF = np.inf
quick = settings(derandomize=True, max_examples=80, deadline=None, database=None)
whole = st.integers(0, 6)


def events_of(rows):
    return Events(*np.array(rows, dtype=float).T)


def people(entries, widths):
    rows = st.lists(st.tuples(entries, whole, st.sampled_from(widths)), min_size=1, max_size=25)
    return rows.map(lambda rows: events_of([(e, e + t, e + t + w) for e, t, w in rows]))


def survival_at(steps, times):
    return np.append(1, steps["survival"])[np.searchsorted(steps["time"], times, side="right")]


@quick
@given(people(st.just(0), [0, INF]))
def test_kaplan_meier_matches_scipy(events):
    sample = stats.CensoredData.right_censored(events.lower, ~events.exact)
    expected = stats.ecdf(sample).sf.evaluate(np.arange(8))
    assert survival_at(kaplan_meier(events), np.arange(8)) == pytest.approx(expected)


def test_risk_sets_honour_entry():
    events = events_of([(0, 2, 2), (0, 6, INF), (2, 5, 5), (1, 4, INF), (5, 7, 7), (3, 9, INF)])
    steps = kaplan_meier(events)
    assert steps["at_risk"].tolist() == [3, 3, 2]
    assert steps["survival"].tolist() == pytest.approx([2 / 3, 4 / 9, 2 / 9])
    assert kaplan_meier(events, start=2)["survival"].tolist() == pytest.approx([2 / 3, 1 / 3])


def test_kaplan_meier_refuses_windows():
    with pytest.raises(ek.InputError, match="Turnbull"):
        kaplan_meier(events_of([(0, 1, 2)]))


@quick
@given(people(whole, [0, INF]), whole)
def test_turnbull_is_kaplan_meier_without_windows(events, start):
    found, expected = (
        survival_at(estimate(events, start=start), np.arange(14))
        for estimate in (turnbull, kaplan_meier)
    )
    assert found == pytest.approx(expected, abs=1e-6)


def test_turnbull_matches_the_self_consistent_iteration():
    rng = np.random.default_rng(0)
    lower = rng.integers(0, 8, 200)
    upper = lower + rng.choice([1, 2, 3, INF], 200)
    # Summing each person's shares of the unit intervals is Turnbull's own iteration.
    holds = (lower[:, None] <= np.arange(11)) & (np.arange(11) < upper[:, None])
    mass = np.full(11, 1 / 11)
    for _ in range(20_000):
        mass *= (1 / (holds @ mass)) @ holds / 200
    steps = turnbull(Events(np.zeros(200), lower.astype(float), upper))
    assert survival_at(steps, np.arange(1, 11)) == pytest.approx(1 - mass.cumsum()[:10], abs=1e-5)


def test_turnbull_is_isotonic_regression_for_one_visit_each():
    rng = np.random.default_rng(0)
    visit = np.sort(rng.uniform(0, 3, 2000))
    positive = rng.exponential(size=2000) < visit
    events = Events(np.zeros(2000), np.where(positive, 0, visit), np.where(positive, visit, INF))
    expected = 1 - isotonic_regression(positive.astype(float)).x
    assert survival_at(turnbull(events), visit) == pytest.approx(expected, abs=1e-6)


def test_no_hazard_anywhere_improves_turnbull_under_delayed_entry(trial):
    events = trial("mixed", people=300).events
    # Someone who is well throughout keeps every hazard finite.
    events = events_of([*zip(*vars(events[~events.exact]).values(), strict=True), (0, 20, INF)])
    steps = turnbull(events)

    def total(times):
        return -np.log(survival_at(steps, times))

    # The likelihood is concave in the hazard, so these slopes prove a maximum.
    times = np.unique([events.entry, events.exit, events.lower])[:, None]
    hit = events[events.happened]
    gain = ((hit.lower < times) & (times <= hit.upper)) @ (
        1 / np.expm1(total(hit.upper) - total(hit.lower))
    )
    slope = gain - ((events.entry < times) & (times <= events.lower)).sum(axis=1)
    assert slope.max() < 1e-3
    assert slope[np.isin(times[:, 0], steps["time"])] == pytest.approx(0, abs=1e-3)
