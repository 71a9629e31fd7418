import numpy as np
import pandas as pd
import pytest
from scipy import stats

from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.curve import TWO_SLOPES
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.simulate import simulate_cohort


def test_with_no_variation_the_titres_are_the_curve():
    cohort = simulate_cohort(
        participants=1,
        biomarkers=["IgG"],
        population=dict(zip(TWO_SLOPES.parameters, (6, 10, 50, 0.25, 0.02, 0.002), strict=True)),
        participant_sd=0,
        observation_sd=0,
        groups=None,
        visits=[0, 10, 60, 100],
        visit_jitter=0,
        dropout=0,
        exposure_window=0,
        lower_limit=None,
        upper_limit=None,
    )
    np.testing.assert_allclose(np.log2(cohort["value"]), [6, 8.5, 7.5, 7.42])
    assert cohort["day"].iloc[1] == pd.Timestamp("2024-01-18")
    assert "group" not in cohort


def test_people_and_noise_follow_the_stated_distributions():
    cohort = simulate_cohort(
        participants=3000,
        population={"baseline": {"Ancestral": 7, "Variant": 3}, "boost_rate": 0.3},
        participant_sd={"baseline": 0.5, "boost_rate": 0.2},
        observation_sd={"Ancestral": 0.3, "Variant": 0.6},
        groups={"z": 2, "a": 1},
        group_effects={"a": {"boost_rate": 0.4}},
        truth=True,
        seed=0,
    )
    first, second = (rows for _, rows in cohort.groupby("titre_type", observed=True))
    people = first.drop_duplicates("pid")
    assert people["group"].value_counts().to_dict() == {"z": 2000, "a": 1000}
    np.testing.assert_allclose(first["true_baseline"] - 4, second["true_baseline"])
    for standard in (
        (people["true_baseline"] - 7) / 0.5,
        (np.log(people["true_boost_rate"] / 0.3) - 0.4 * (people["group"] == "a")) / 0.2,
        np.log2(first["uncensored_value"] / first["latent_value"]) / 0.3,
        np.log2(second["uncensored_value"] / second["latent_value"]) / 0.6,
    ):
        assert stats.kstest(standard, "norm").pvalue > 0.001
    completers = int((first.groupby("pid", observed=True).size() == 8).sum())
    assert stats.binomtest(completers, 3000, 0.97**7).pvalue > 0.001


@pytest.mark.parametrize("seed", range(5))
def test_the_default_cohort_is_censored_at_both_ends(seed):
    cohort = simulate_cohort(truth=True, seed=seed)
    assert cohort["value"].equals(cohort["uncensored_value"].clip(20, 1280))
    prepared = prepare_data(cohort, "~ group", lower_limit="lower_limit", upper_limit="upper_limit")
    assert set(prepared.observations["censoring"]) == {"left", "none", "right"}
    assert prepared.design.labels == ("group=Primed",)
    assert prepared.participants["exposure_time"].nunique() > 20


@pytest.mark.parametrize(
    ("curve", "waning", "levels"),
    [
        ("one_slope", {"waning_rate": 0.02}, [8.1, 7.3]),
        ("power_law", {"waning_exponent": 0.5, "waning_scale": 20}, [8, 7.5]),
    ],
)
def test_other_curves_and_visits_before_exposure(curve, waning, levels):
    cohort = simulate_cohort(
        participants=1,
        biomarkers=["IgG"],
        curve=curve,
        population={"baseline": 6, "time_to_peak": 10, "boost_rate": 0.25, **waning},
        participant_sd=0,
        observation_sd=0,
        groups=None,
        visits=[-30, 4, 30, 70],
        visit_jitter=0,
        dropout=0,
    )
    np.testing.assert_allclose(np.log2(cohort["value"]), [6, 7, *levels])
    assert (cohort["day"] - cohort["last_exp_day"]).dt.days.tolist() == [-30, 4, 30, 70]


def test_student_t_noise_has_the_stated_sd():
    cohort = simulate_cohort(participants=1500, noise="student_t", truth=True, seed=0)
    errors = np.log2(cohort["uncensored_value"] / cohort["latent_value"]) / 0.4
    assert stats.kstest(errors, stats.t(4, scale=0.5**0.5).cdf).pvalue > 0.001
    assert stats.kstest(errors, "norm").pvalue < 0.001


MATRIX = np.array([[1, 0.7, -0.2], [0.7, 1, 0.1], [-0.2, 0.1, 1]])
LABELLED = pd.DataFrame(MATRIX, list("abc"), list("abc")).iloc[::-1, [1, 2, 0]]


@pytest.mark.parametrize(
    ("given", "matrix"),
    [(MATRIX.tolist(), MATRIX), (LABELLED, MATRIX), (-0.5, 1.5 * np.eye(3) - 0.5)],
)
def test_people_have_the_stated_correlation(given, matrix):
    cohort = simulate_cohort(
        participants=20_000,
        biomarkers=list("abc"),
        biomarker_correlation=given,
        groups=None,
        visits=[0],
        truth=True,
        seed=0,
    )
    baseline = cohort["true_baseline"].to_numpy().reshape(-1, 3) / 0.8
    boost = np.log(cohort["true_boost_rate"].to_numpy()).reshape(-1, 3) / 0.15
    # An entry's standard error is at most 0.01.
    covariance = np.cov(np.hstack([baseline, boost]).T)
    np.testing.assert_allclose(covariance, np.kron(np.eye(2), matrix), atol=0.04)


def test_a_seed_fixes_the_cohort_and_its_people():
    assert simulate_cohort(seed=3).equals(simulate_cohort(seed=3))
    assert not simulate_cohort(seed=3).equals(simulate_cohort(seed=4))
    one, other = (simulate_cohort(visits=days, truth=True, seed=3) for days in ([0], [5, 9]))
    assert set(one["true_baseline"]) == set(other["true_baseline"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"participants": 10**7}, "limit"),
        ({"biomarkers": "IgG"}, "must be a list"),
        ({"biomarkers": ["a", "a"]}, "different names"),
        ({"population": {"peak": 1}}, "'peak'"),
        ({"population": {"boost_rate": -1}}, "at least 0"),
        ({"population": {"baseline": {"Variant": 1}}}, "'Ancestral'"),
        ({"group_effects": {"Primd": {}}}, "Did you mean 'Primed'"),
        ({"groups": None, "group_effects": {"a": {}}}, "Name the groups"),
        ({"visits": [0.5]}, "whole days"),
        ({"curve": "powerlaw"}, "Did you mean 'power_law'"),
        ({"noise": "t"}, "'student_t'"),
        ({"curve": "one_slope", "population": {"waning_duration": 9}}, "takes only"),
        ({"curve": "power_law", "population": {"waning_scale": 0}}, "above 0"),
        ({"biomarker_correlation": 1.1}, "from -1 to 1"),
        ({"biomarker_correlation": -0.6, "biomarkers": ["a", "b", "c"]}, "from -0.5 to 1"),
        ({"biomarker_correlation": [[1, 0.2], [0.3, 1]]}, "symmetric"),
        ({"biomarker_correlation": [[2, 0], [0, 2]]}, "diagonal"),
        ({"biomarker_correlation": pd.DataFrame(np.eye(2))}, "labelled by biomarker"),
        ({"biomarker_correlation": "fitted"}, "2 by 2"),
        ({"biomarker_correlation": 0.5, "biomarkers": ["a"]}, "two or more"),
        ({"dropout": 10}, "at most 1"),
        ({"first_exposure": 3}, "must be a date"),
        ({"lower_limit": 2000}, "not below"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        simulate_cohort(**options)
