import tracemalloc

import numpy as np
import pandas as pd
import pytest

from epikinetics_py.errors import ConvergenceWarning, InputError
from epikinetics_py.kinetics import predict
from epikinetics_py.kinetics.prepare import prepare_data

TIMES = [0, 5.5, 30, 200]
PROFILES = pd.DataFrame({"group": ["Primed", "Naive", "Primed"], "age": [30, 55, 30], "x": 1})


def test_population_draws_equal_hand_arithmetic(known_fit, by_hand, level_by_hand):
    table = known_fit.predict(PROFILES, times=TIMES, summary=False, ndraws=5).data
    assert list(table) == [
        *("profile", "biomarker", "group", "age"),
        *("draw", "time", "estimate", "extrapolated"),
    ]
    assert table["draw"].unique().tolist() == [1, 401, 800, 1200, 1600]
    order = ["profile", "biomarker", "time", "draw"]
    assert len(table.drop_duplicates(order)) == 3 * 2 * 4 * 5
    assert table.sort_values(order).index.is_monotonic_increasing
    expected = [
        4 * 2 ** level_by_hand(row.time, *by_hand(row.draw, row.biomarker, row.group, row.age))
        for row in table.itertuples()
    ]
    np.testing.assert_allclose(table["estimate"], expected, rtol=1e-12)


@pytest.mark.parametrize("biomarkers", [None, "Variant"])
def test_individual_draws_equal_hand_arithmetic(known_fit, by_hand, level_by_hand, biomarkers):
    table = known_fit.predict(
        type="participant",
        participants=["505", 202.0],
        biomarkers=biomarkers,
        times=TIMES,
        summary=False,
        ndraws=5,
        scale="model",
    ).data
    people = table[["participant", "group", "age"]].drop_duplicates()
    assert people.to_numpy().tolist() == [[202, "Naive", 24], [505, "Primed", 45]]
    assert list(table["biomarker"].cat.categories) == ["Ancestral", "Variant"]
    expected = [
        level_by_hand(r.time, *by_hand(r.draw, r.biomarker, r.group, r.age, r.participant))
        for r in table.itertuples()
    ]
    np.testing.assert_allclose(table["estimate"], expected, rtol=1e-12)


@pytest.mark.parametrize("kind", ["population", "individual", "new"])
@pytest.mark.parametrize("noise", [False, True])
def test_summaries_are_those_of_the_transformed_draws(known_fit, kind, noise):
    options = {"type": kind, "times": TIMES, "include_observation_noise": noise, "seed": 1}
    summary = known_fit.predict(probs=(0.1, 0.8), **options).data
    draws = known_fit.predict(summary=False, **options).data["estimate"].to_numpy()
    draws = draws.reshape(len(summary), -1)
    limits = ["probability_below_limit", "probability_above_limit"] * noise
    expected = ["time", "estimate", "mean", "median", "lower", "upper", *limits, "extrapolated"]
    assert list(summary)[-len(expected) :] == expected
    np.testing.assert_allclose(summary["mean"], draws.mean(axis=1), rtol=1e-12)
    np.testing.assert_allclose(
        summary[["estimate", "median", "lower", "upper"]].T,
        np.quantile(draws, [0.5, 0.5, 0.1, 0.8], axis=1),
        rtol=1e-12,
    )


@pytest.mark.parametrize("kind", ["individual", "new"])
@pytest.mark.parametrize("block", [1, 150, 700])
def test_results_do_not_depend_on_how_the_work_is_split(known_fit, monkeypatch, kind, block):
    options = {"times": TIMES, "ndraws": 50, "include_observation_noise": True, "seed": 2}
    whole = known_fit.predict(type=kind, **options).data
    monkeypatch.setattr(predict, "_BLOCK_VALUES", block)
    for chunk_size in (1, 4):
        split = known_fit.predict(type=kind, chunk_size=chunk_size, **options).data
        pd.testing.assert_frame_equal(split, whole, rtol=1e-12)


def assert_standard_normal(values):
    """Allow four standard errors."""
    assert abs(values.mean()) < 4 / np.sqrt(values.size)
    assert abs(values.std() - 1) < 4 / np.sqrt(2 * values.size)


def log2_draws(fit, **options):
    """Shape (profile, biomarker, time, draw), at times 0 and 1."""
    table = fit.predict(times=[0, 1], summary=False, scale="model", **options).data
    return table["estimate"].to_numpy().reshape(2, 2, 2, -1)


def test_a_new_individual_has_one_fresh_deviation_for_all_biomarkers(known_fit):
    typical, new = log2_draws(known_fit), log2_draws(known_fit, type="new", seed=1)
    sd = {
        n: known_fit.posterior.stacked(f"participant_sd_{n}").T for n in ("baseline", "boost_rate")
    }
    baseline = (new - typical)[:, :, 0] / sd["baseline"]
    boost = np.log(np.diff(new, axis=2) / np.diff(typical, axis=2))[:, :, 0] / sd["boost_rate"]
    for z in (baseline, boost):
        np.testing.assert_allclose(z[:, 0], z[:, 1], atol=1e-9)
        assert_standard_normal(z[:, 0])
    correlations = np.corrcoef([*baseline[:, 0], *boost[:, 0]])
    assert np.abs(correlations - np.eye(4)).max() < 4 / np.sqrt(1600)


def test_noise_is_independent_and_has_each_draws_sd(known_fit):
    noisy = log2_draws(known_fit, type="new", seed=1, include_observation_noise=True)
    noise = noisy - log2_draws(known_fit, type="new", seed=1)
    z = (noise / known_fit.posterior.stacked("observation_sd")).reshape(8, -1)
    assert_standard_normal(z)
    assert np.abs(np.corrcoef(z) - np.eye(8)).max() < 4 / np.sqrt(1600)


def test_only_a_seed_repeats_new_individuals(known_fit):
    first, again, other = (log2_draws(known_fit, type="new", seed=s) for s in (1, 1, None))
    assert (first == again).all()
    assert (first != other).all()


def test_without_effects_everyone_is_typical(make_fit, small_study):
    fit = make_fit(
        prepare_data(small_study, participant_parameters=[], lower_limit=32, upper_limit=512)
    )
    typical = fit.predict().data
    assert list(typical)[:3] == ["profile", "biomarker", "time"]
    assert typical["time"].unique().tolist() == list(range(151))
    for options in ({"type": "new"}, {"type": "individual", "participants": 303}):
        np.testing.assert_array_equal(fit.predict(**options).data["upper"], typical["upper"])


def test_times_are_sorted_and_distinct(known_fit):
    assert known_fit.predict(times=[9, 2, 9]).data["time"].tolist()[:3] == [2, 9, 2]
    assert set(known_fit.predict(times=28).data["time"]) == {28}


def test_limits_and_observations_stay_attached(known_fit, small_study):
    prediction = known_fit.predict(type="individual", participants=[202], biomarkers=["Variant"])
    assert prediction.censoring_limits.to_numpy().tolist() == [
        ["Variant", "lower", 32],
        ["Variant", "upper", 512],
    ]
    own = small_study.query("pid == 202 and titre_type == 'Variant'")
    assert prediction.observations["value"].tolist() == own["value"].tolist()
    assert prediction.prediction_grid is None
    typical = known_fit.predict(scale="model")
    assert typical.censoring_limits["value"].tolist() == [3, 7, 3, 7]
    assert typical.prediction_grid["age"].tolist() == [32.5, 32.5]
    assert typical.observations is None
    assert known_fit.predict().data["upper"].max() > 512


def test_changing_the_table_leaves_the_prediction(known_fit):
    prediction = known_fit.predict(times=0)
    table = prediction.data
    table.loc[:, "median"] = 0.0
    assert (prediction.data["median"] > 0).all()


def test_a_failed_fit_says_so_once_and_in_the_result(make_fit, known_fit):
    fit = make_fit(known_fit.prepared, diverging=True)
    with pytest.warns(ConvergenceWarning) as caught:
        prediction = fit.predict(times=0)
    assert len(caught) == 1
    assert fit.caveat in repr(prediction)


def test_html_keeps_labels_as_text(make_fit, small_study):
    study = small_study.replace({"titre_type": {"Ancestral": "<b>x</b>"}})
    html = make_fit(prepare_data(study, lower_limit=32, upper_limit=512)).predict()._repr_html_()
    assert "<b>" not in html
    assert "&lt;b&gt;x" in html


def test_memory_does_not_follow_the_number_of_values(known_fit):
    tracemalloc.start()
    known_fit.predict(type="individual", times=range(1000))  # 154 MB of values.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "individuals"}, "Did you mean 'individual'"),
        ({"type": "individual", "newdata": PROFILES}, "`newdata` does not apply"),
        ({"participants": [101]}, "`participants` does not apply"),
        ({"type": "individual", "participants": [101, 7]}, "has 7, which is not among 101"),
        ({"type": "individual", "participants": [101, "101"]}, "101 more than once"),
        ({"type": "individual", "participants": []}, "is empty"),
        ({"biomarkers": "variant"}, "Did you mean 'Variant'"),
        ({"times": [1, -1]}, "has -1"),
        ({"times": [np.nan]}, "`times` must be finite"),
        ({"times": "28"}, "`times` must be finite"),
        ({"times": np.array([1], dtype="timedelta64[h]")}, "`times` must be finite"),
        ({"times": range(10**12)}, "more than 1,000,000"),
        ({"ndraws": 0}, "`ndraws`"),
        ({"summary": "no"}, "`summary`"),
        ({"max_rows": np.nan}, "`max_rows`"),
        ({"newdata": PROFILES.assign(group="Other")}, "Other"),
        ({"type": "individual", "summary": False, "max_rows": 1000}, "2,899,200 rows"),
        ({"summary": False, "times": range(10_000)}, "limit is 50,000,000"),
    ],
)
def test_bad_options_are_refused(known_fit, options, message):
    with pytest.raises(InputError, match=message):
        known_fit.predict(**options)
