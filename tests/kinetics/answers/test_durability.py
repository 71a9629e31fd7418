import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import epikinetics_py as ek
from epikinetics_py.kinetics import effects
from epikinetics_py.kinetics.curve import TWO_SLOPES


@pytest.fixture(scope="module")
def by_roots(level_by_hand):
    """Find a curve's crossings numerically, and name the case."""

    def solve(six, level):
        def gap(time):
            return level_by_hand(time, *six) - level

        peak_time = six[1]
        if gap(peak_time) <= 0:
            return (np.inf, 0, 0), {"never"}
        rises = 0 if gap(0) >= 0 else brentq(gap, 0, peak_time, xtol=1e-10)
        falls = brentq(gap, peak_time, 1e9, xtol=1e-10)
        cases = {"rises" if rises else "starts", "early" if falls < sum(six[1:3]) else "late"}
        return (rises, falls, falls - rises), cases

    return solve


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    six=st.tuples(
        st.floats(-5, 10),
        st.floats(0.5, 40),
        st.floats(0.5, 200),
        st.floats(0.01, 2),
        st.floats(1e-3, 0.5),
        st.floats(1e-4, 0.5),
    ),
    level=st.floats(-8, 20),
)
def test_any_curve_crosses_at_its_roots(by_roots, six, level):
    parameters = dict(zip(TWO_SLOPES.parameters, np.array(six), strict=True))
    expected = by_roots(six, level)[0][:2]
    np.testing.assert_allclose(TWO_SLOPES.crossings(parameters, level), expected, atol=1e-6, rtol=0)


def test_a_curve_that_stops_waning_never_falls():
    parameters = dict(zip(TWO_SLOPES.parameters, np.array([5, 10, 50, 0.5, 0.02, 0]), strict=True))
    assert TWO_SLOPES.crossings(parameters, 6) == (2, np.inf)


@pytest.mark.parametrize("kind", ["population", "individual"])
def test_draws_match_root_finding_in_every_case(known_fit, by_hand, by_roots, kind):
    seen = set()
    for threshold in (20, 400, 1500, 2500, 1e6):
        draws = ek.time_to_threshold(known_fit, threshold, type=kind, summary=False, ndraws=5).data
        for _, rows in draws.groupby([draws.columns[0], "biomarker", "draw"], observed=True):
            row = rows.iloc[0]
            who = row.filter(["group", "age", "participant"])
            six = by_hand(row["draw"], row["biomarker"], **who)
            expected, cases = by_roots(six, np.log2(threshold / 4))
            assert rows["quantity"].tolist() == ["rises_above", "falls_below", "days_above"]
            np.testing.assert_allclose(rows["estimate"], expected, atol=1e-6, rtol=0)
            seen |= cases
    assert seen == {"never", "starts", "rises", "early", "late"}


def test_summaries_keep_the_draws_that_never_reach_it(known_fit, monkeypatch):
    peaks = ek.posterior_parameters(known_fit, "participant", summary=False)
    threshold = peaks["peak_response"].median()
    draws = ek.time_to_threshold(known_fit, threshold, type="individual", summary=False).data
    monkeypatch.setattr(effects, "_CHUNK_VALUES", 7000)
    table = ek.time_to_threshold(known_fit, threshold, type="individual", probs=(0.1, 0.8)).data
    keys = ["participant", "biomarker"]
    never = (
        (peaks["peak_response"] <= threshold)
        .groupby([peaks[key] for key in keys], observed=True)
        .mean()
    )
    days = table[table["quantity"] == "days_above"]
    assert never.between(0.1, 0.9).any()
    np.testing.assert_allclose(days["probability_never_above"], never)
    groups = draws[draws["quantity"] == "days_above"].groupby(keys, observed=True)["estimate"]
    for name, prob in {"lower": 0.1, "median": 0.5, "upper": 0.8}.items():
        np.testing.assert_allclose(days[name], groups.quantile(prob))
    assert table.notna().all(axis=None)


def test_the_chance_of_starting_above_is_that_of_the_baseline(known_fit):
    starts = ek.posterior_parameters(known_fit, "profile", summary=False)
    threshold = starts["baseline_response"].median()
    above = starts["baseline_response"] > threshold
    table = ek.time_to_threshold(known_fit, threshold).data.query("quantity == 'rises_above'")
    expected = above.groupby([starts["profile"], starts["biomarker"]], observed=True).mean()
    np.testing.assert_allclose(table["probability_starts_above"], expected)


def test_new_individuals_are_those_that_predict_draws(known_fit):
    options = {"type": "new", "summary": False, "ndraws": 200, "seed": 5}
    draws = ek.time_to_threshold(known_fit, 900, **options).data
    rises, falls, _ = (
        rows["estimate"].to_numpy()
        for _, rows in draws.groupby("quantity", sort=False, observed=True)
    )
    for day in (6, 40, 150):
        above = known_fit.predict(times=day, **options).data["estimate"] > 900
        assert 0 < above.mean() < 1
        np.testing.assert_array_equal(above, (rises <= day) & (day < falls))


@pytest.mark.parametrize(("kind", "key"), [("population", "group"), ("individual", "participant")])
def test_answers_past_the_subjects_own_data_are_marked(known_fit, kind, key):
    last = known_fit.prepared.observations.groupby([key, "biomarker"], observed=True)[
        "time_since_exposure"
    ].max()
    marks = set()
    for threshold in (20, 900, 1e6):
        table = ek.time_to_threshold(known_fit, threshold, type=kind).data
        table = table.set_index(["quantity", key, "biomarker"]).sort_index()
        falls = table.loc["falls_below"]
        np.testing.assert_array_equal(falls["last_observed_time"], last)
        assert falls["extrapolated"].tolist() == (falls["median"] > last).tolist()
        assert table.loc["days_above", "extrapolated"].equals(falls["extrapolated"])
        assert not table.loc["rises_above", "extrapolated"].any()
        draws = ek.time_to_threshold(known_fit, threshold, type=kind, summary=False).data
        draws = draws.query("quantity == 'falls_below'").join(last, on=[key, "biomarker"])
        late = draws.eval("late = estimate > time_since_exposure").groupby(
            [key, "biomarker"], observed=True
        )
        np.testing.assert_allclose(falls["probability_extrapolated"], late["late"].mean())
        marks |= set(falls["extrapolated"])
    assert marks == {True, False}


def test_a_mapping_gives_each_biomarker_its_own_threshold(known_fit):
    both = ek.time_to_threshold(known_fit, {"Variant": 300, "Ancestral": 900}).data
    for name, titre in {"Variant": 300, "Ancestral": 900}.items():
        own = both[both["biomarker"] == name].reset_index(drop=True)
        scalar = ek.time_to_threshold(known_fit, titre, biomarkers=name).data
        pd.testing.assert_frame_equal(own, scalar)
        pd.testing.assert_frame_equal(own, ek.time_to_threshold(known_fit, {name: titre}).data)


@pytest.mark.parametrize(
    ("threshold", "options", "message"),
    [
        (0, {}, "above 0"),
        ("40", {}, "one finite number"),
        ([40, 80], {}, "one finite number"),
        ({}, {}, "empty"),
        ({"Varient": 40}, {}, "Did you mean 'Variant'"),
        ({"Variant": np.nan}, {}, r"threshold\['Variant'\]"),
        ({"Variant": 40}, {"biomarkers": "Ancestral"}, "no titre for 'Ancestral'"),
        (40, {"seed": 1}, "`seed` does not apply"),
        (40, {"participants": [101]}, "`participants` does not apply"),
    ],
)
def test_bad_input_is_refused(known_fit, threshold, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.time_to_threshold(known_fit, threshold, **options)
