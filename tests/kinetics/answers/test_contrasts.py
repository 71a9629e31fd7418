import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import epikinetics_py as ek


@pytest.mark.parametrize(
    ("of", "against", "key"),
    [("Primed", "Naive", "group"), ("Variant", "Ancestral", "biomarker"), (30, 25, "age")],
)
def test_draws_equal_hand_arithmetic(known_fit, by_hand, level_by_hand, of, against, key):
    def quantity(row, value):
        who = {name: row.get(name) for name in ("biomarker", "group", "age")} | {key: value}
        b, tp, _, rb, re, rl = six = by_hand(row["draw"], **who)
        if row["quantity"] == "geometric_mean_ratio":
            return 2 ** level_by_hand(row["time"], *six)
        assert b > 3  # So it starts above the threshold, and crosses once.
        return {
            "peak_response": 4 * 2 ** (b + rb * tp),
            "fold_rise": 2 ** (rb * tp),
            "early_waning_half_life": 1 / re,
            "late_waning_half_life": 1 / rl,
            "fold_drop": 2 ** (level_by_hand(28, *six) - level_by_hand(180, *six)),
            "days_above": brentq(lambda time: level_by_hand(time, *six) - 3, tp, 1e6),
        }[row["quantity"]]

    sides = ({key: of}, {key: against}) if key == "age" else (of, against)
    options = {"threshold": 32, "times": [0, 9, 40, 300], "ndraws": 3, "summary": False}
    draws = ek.contrast(known_fit, *sides, fold_drop=(28, 180), **options).data
    assert key not in draws
    assert len(draws) == (4 if key == "age" else 2) * (2 * 6 + 4) * 3
    for row in draws.to_dict("records"):
        a, b = quantity(row, of), quantity(row, against)
        assert row["estimate"] == pytest.approx(a / b if row["measure"] == "ratio" else a - b)


def test_summaries_are_those_of_the_draws(known_fit):
    options = {"threshold": 900, "times": [3, 900]}
    result = ek.contrast(known_fit, **options)
    draws = ek.contrast(known_fit, summary=False, **options).data["estimate"]
    draws, table = draws.to_numpy().reshape(-1, 1600), result.data
    neutral = (table["measure"] == "ratio").to_numpy()[:, None]
    np.testing.assert_allclose(table["median"], np.median(draws, axis=1))
    np.testing.assert_allclose(table["probability_higher"], (draws > neutral).mean(axis=1))
    np.testing.assert_allclose(table["probability_lower"], (draws < neutral).mean(axis=1))
    assert result.over_time["extrapolated"].tolist() == [False, True] * 2
    for column, group in {"of_median": "Primed", "against_median": "Naive"}.items():
        curves = known_fit.predict(times=[3, 900]).data
        np.testing.assert_allclose(
            result.over_time[column], curves["median"][curves["group"] == group]
        )
        days = ek.time_to_threshold(known_fit, 900).data.query("quantity == 'days_above'")
        own = result.features.query("quantity == 'days_above' and measure == 'ratio'")
        np.testing.assert_allclose(own[column], days["median"][days["group"] == group])


def test_a_fold_drop_needs_two_days_in_order_and_may_be_extrapolated(known_fit):
    for days in (28, (180, 28), (28, 28), (7, 28, 180), (-1, 28)):
        with pytest.raises(ek.InputError, match="fold_drop"):
            ek.contrast(known_fit, fold_drop=days)
    for last, beyond in {30: set(), 900: {"fold_drop"}}.items():
        rows = ek.contrast(known_fit, fold_drop=(14, last), ndraws=5).features
        assert set(rows.loc[rows["extrapolated"], "quantity"]) == beyond


def test_default_times_span_the_data_and_chosen_ones_are_printed(known_fit):
    last = known_fit.prepared.observations["time_since_exposure"].max()
    assert last > 180
    for answer in (ek.contrast(known_fit, ndraws=5), ek.share_above(known_fit, 99, ndraws=2)):
        assert {0, 28, 180, last} <= set(answer.data["time"])
        assert answer.data["time"].max() == last
    assert repr(ek.contrast(known_fit, times=[28, 180])).count("geometric_mean_ratio") == 4
    assert "geometric_mean_ratio" not in repr(ek.contrast(known_fit, ndraws=5))


def test_sides_that_never_reach_the_threshold_tie(known_fit):
    days = ek.contrast(known_fit, threshold=1e9).features.query("quantity == 'days_above'")
    assert days["median"].tolist() == [1, 0, 1, 0]
    assert not days[["probability_higher", "probability_lower", "of_median"]].any(axis=None)


def test_means_over_people_follow_the_lognormal_formula(fit_of, level_by_hand):
    fit, times = fit_of(), [5, 60, 300]
    options = {"times": times, "summary": False, "ndraws": 4}
    draws = ek.contrast(fit, average_over_people=True, **options).data.dropna(subset="time")
    typical = ek.contrast(fit, **options).data.dropna(subset="time")

    def mean_level(draw, marker, time):
        # The level is linear in the rates, so its mean has each rate's mean in the rate's place.
        at = {name: fit.posterior.stacked(name)[draw - 1] for name in fit.posterior.parameters}
        six = [
            at[f"population_{name}"][marker]
            * (np.exp(at[f"participant_sd_{name}"][marker] ** 2 / 2) if "rate" in name else 1)
            for name in fit.prepared.curve.parameters
        ]
        return level_by_hand(time, *six)

    cells = list(zip(draws["draw"], draws["time"], strict=True))
    expected = [
        2 ** (mean_level(draw, 1, time) - mean_level(draw, 0, time)) for draw, time in cells
    ]
    np.testing.assert_allclose(draws["estimate"], expected, rtol=0.005)
    assert not np.allclose(typical["estimate"], expected, rtol=0.02)


def test_every_way_to_name_the_sides_agrees(known_fit):
    expected, grid = ek.contrast(known_fit, times=9).data, ek.prediction_grid(known_fit)
    for sides in [("Primed", "Naive"), ({"group": "Primed"}, {"group": "Naive"})]:
        pd.testing.assert_frame_equal(ek.contrast(known_fit, *sides, times=9).data, expected)
    rows = (grid[grid["group"] == group].iloc[0] for group in ("Primed", "Naive"))
    pd.testing.assert_frame_equal(
        ek.contrast(known_fit, *rows, times=9).data, expected.drop(columns="age")
    )


def test_newdata_sets_the_other_covariates(known_fit):
    result = ek.contrast(known_fit, newdata=pd.DataFrame({"age": [25, 50]}), times=9)
    assert result.over_time["age"].tolist() == [25, 25, 50, 50]
    assert result.over_time["median"].nunique() == 4


@pytest.mark.parametrize(
    ("sides", "options", "message"),
    [
        (["Primed"], {}, "Give `of` and `against`"),
        (["Primd", "Naive"], {}, "Did you mean 'Primed'"),
        (["Primed", "Variant"], {}, "neither two biomarkers"),
        (["Naive", "Naive"], {}, "both Naive"),
        (["Variant", "Variant"], {}, "both Variant"),
        ([{"age": 30}, {"group": "Naive"}], {}, "the same covariates"),
        ([{"aeg": 30}, {"aeg": 20}], {}, "takes only"),
        ([{"age": [30, 40]}, {"age": 20}], {}, "one value"),
        ([{"group": "Other"}, {"group": "Naive"}], {}, "Other"),
        ([], {"newdata": pd.DataFrame({"group": ["Naive"], "age": [30]})}, "only the other"),
        (["Variant", "Ancestral"], {"biomarkers": "Variant"}, "does not apply"),
        (["Variant", "Ancestral"], {"threshold": {"Variant": 40}}, "no titre for 'Ancestral'"),
    ],
)
def test_bad_input_is_refused(known_fit, sides, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.contrast(known_fit, *sides, **options)


def test_an_unclear_contrast_must_be_named(fit_of, small_study):
    data = small_study.assign(
        a=np.where(small_study["pid"] < 300, "yes", "no"),
        b=np.where(small_study["pid"] % 2, "yes", "no"),
    )
    fit = fit_of("~ a + b", data)
    with pytest.raises(ek.InputError, match="no one obvious contrast"):
        ek.contrast(fit)
    with pytest.raises(ek.InputError, match="Say which"):
        ek.contrast(fit, "yes", "no")


def test_a_label_that_is_a_biomarker_and_a_level_must_be_explained(fit_of, small_study):
    data = small_study.assign(strain=np.where(small_study["pid"] % 2, "Variant", "Ancestral"))
    fit = fit_of("~ strain", data)
    with pytest.raises(ek.InputError, match="each of 'biomarker', 'strain'"):
        ek.contrast(fit, "Variant", "Ancestral")
    for key, other in (("biomarker", "strain"), ("strain", "biomarker")):
        table = ek.contrast(fit, {key: "Variant"}, {key: "Ancestral"}, times=28).data
        assert other in table
        assert key not in table
    with pytest.raises(ek.InputError, match="both a biomarker and covariates"):
        ek.contrast(fit, *[{"biomarker": x, "strain": x} for x in ("Variant", "Ancestral")])


def test_biomarkers_may_be_mappings_without_any_covariate(fit_of):
    fit = fit_of()
    named = ek.contrast(fit, {"biomarker": "Variant"}, {"biomarker": "Ancestral"}, times=28)
    pd.testing.assert_frame_equal(named.data, ek.contrast(fit, times=28).data)
