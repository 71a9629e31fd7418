"""Each result marks what lies outside the samples of its own group and biomarker."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.kinetics.coverage import mark_parameters
from epikinetics_py.kinetics.selection import choose_effects
from epikinetics_py.plots.extrapolation import split_lines

# The visits of each arm and biomarker. The made-up curves peak near day 12 and slow near day 72.
VISITS = {
    (0, "IgA"): (0, 28),
    (0, "IgG"): (0, 28, 200),
    (1, "IgA"): (),
    (1, "IgG"): (40, 120),
}
TIMES = [0, 28, 40, 100, 150, 300]
ARMS = pd.DataFrame({"arm": [0, 1], "age": 35.0})


def mark_expected(table):
    visits = [VISITS[key] for key in zip(table["arm"], table["biomarker"], strict=True)]
    pairs = zip(visits, table["time"], strict=True)
    return [not (own and own[0] <= time <= own[-1]) for own, time in pairs]


def list_line_styles(plot):
    return [layer.geom.aes_params.get("linetype") for layer in plot.layers]


@pytest.fixture(scope="module")
def fit(make_fit):
    rng = np.random.default_rng(1)
    rows = [
        (f"P{arm}{index}", arm, 30.0 + 3 * index, biomarker, day, 2 ** rng.normal(7, 1))
        for (arm, biomarker), days in VISITS.items()
        for index in range(5)
        for day in days
    ]
    table = pd.DataFrame(rows, columns=["pid", "arm", "age", "titre_type", "day", "value"])
    return make_fit(
        ek.prepare_data(table, "~ arm + age", exposure=None, defaults="r", confirm="all")
    )


@pytest.mark.parametrize("summary", [True, False])
@pytest.mark.parametrize("kind", ["population", "new", "individual"])
def test_predictions_are_marked_by_arm_and_biomarker(fit, kind, summary):
    newdata = None if kind == "individual" else ARMS
    table = fit.predict(newdata, type=kind, times=TIMES, summary=summary, ndraws=3).data
    assert table["extrapolated"].tolist() == mark_expected(table)


def test_shares_are_marked_by_arm_and_biomarker(fit):
    table = ek.share_above(fit, 100, times=TIMES, newdata=ARMS, ndraws=2).data
    assert table["extrapolated"].tolist() == mark_expected(table)


def test_a_contrast_is_marked_where_either_side_is(fit):
    result = ek.contrast(fit, {"arm": 1}, {"arm": 0}, times=TIMES, fold_drop=(40, 100))
    inside = result.over_time.query("not extrapolated")
    assert inside[["biomarker", "time"]].to_numpy().tolist() == [["IgG", 40], ["IgG", 100]]
    supported = result.features.query("measure == 'ratio' and not extrapolated")
    assert set(supported["biomarker"]) == {"IgG"}
    assert set(supported["quantity"]) == {
        "early_waning_half_life",
        "late_waning_half_life",
        "fold_drop",
    }


def test_an_age_outside_the_study_is_marked(fit):
    ages = pd.DataFrame({"arm": 0, "age": [29.0, 30.0, 42.0, 90.0]})
    table = fit.predict(ages, times=28, biomarkers="IgG").data
    assert table["extrapolated"].tolist() == [True, False, False, True]


def test_a_parameter_is_marked_if_no_sample_reaches_its_phase(fit):
    table = ek.posterior_parameters(fit, "profile", newdata=ARMS)
    table = table.assign(marked=mark_parameters(choose_effects(fit, 1), table))
    marked = table.set_index(["parameter", "arm", "biomarker"])["marked"]
    assert marked["baseline_response"].tolist() == [False, False, True, True]
    assert marked["early_waning_half_life"].tolist() == [False, False, True, False]
    assert marked["late_waning_half_life"].tolist() == [True, False, True, False]
    change = ek.peak_against_waning_change(fit, newdata=ARMS, ndraws=30)
    marks = change.data["extrapolated"].to_numpy().reshape(4, 3)[:, :2]
    assert marks.tolist() == [[False, True], [False, False], [True, True], [True, False]]
    assert "Hollow points" in change.plot().labels.caption


def test_a_crossing_before_the_first_sample_is_marked(fit):
    table = ek.time_to_threshold(fit, {"IgG": 100}, newdata=ARMS).data
    rises = table[table["quantity"] == "rises_above"]
    assert rises["median"].between(0, 28).all()
    assert rises["extrapolated"].tolist() == [False, True]


def test_plots_dash_only_what_is_extrapolated(fit):
    naive = {"newdata": ARMS.head(1), "biomarkers": "IgG"}
    assert "extrapolated" not in fit.plot(times=range(200), **naive).labels.caption
    plot = fit.plot(times=range(300), **naive)
    assert "Dashed lines along a curve are extrapolated" in plot.labels.caption
    dashed = plot.layers[list_line_styles(plot).index("dashed")].geom.data
    assert dashed["time"].tolist() == list(range(200, 300))


def test_lines_are_split_where_they_leave_the_data():
    marks = [True, False, False, True, True, False, False]
    table = pd.DataFrame({"line": [0] * 5 + [1] * 2, "x": range(7), "extrapolated": marks})
    inside, outside = (
        rows.groupby("segment")["x"].agg(list).tolist() for rows in split_lines(table, "line")
    )
    assert (inside, outside) == ([[1, 2], [5, 6]], [[0, 1], [2, 3, 4]])
