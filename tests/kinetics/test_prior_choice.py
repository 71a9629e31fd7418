"""The priors that prepared data get: adapted, by biomarker, and checked against the data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.kinetics.adaptive_priors import centre_and_spread
from epikinetics_py.kinetics.curve import CURVES

COHORT = ek.simulate_cohort(seed=1)
NUMBERS = ["population_mean", "population_sd"]


def prepare(cohort=COHORT, *, days=1.0, unit=1.0, **options):
    """Prepare a simulated cohort, with its times in units of ``days`` and its values rescaled."""
    time = (cohort["day"] - cohort["last_exp_day"]).dt.days / days
    scaled = {name: cohort[name] * unit for name in ("value", "lower_limit", "upper_limit")}
    limits = {"lower_limit": "lower_limit", "upper_limit": "upper_limit"}
    return ek.prepare_data(cohort.assign(day=time, **scaled), exposure=None, **limits, **options)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(-20, 20), st.sampled_from([1 / 24, 7, 365.25]), st.sampled_from(list(CURVES)))
def test_adaptive_priors_follow_both_units(doublings, days, curve):
    options = {"priors": "adaptive", "curve": curve, "defaults": "r"}
    expected = prepare(**options).priors.summary()
    found = prepare(days=days, unit=2**doublings, **options).priors.summary()
    name = found["parameter"]
    baseline = name == "baseline"
    moved = found.loc[baseline, "population_mean"] - expected.loc[baseline, "population_mean"]
    np.testing.assert_allclose(moved, doublings, atol=0.0101)  # Both are rounded.
    found.loc[baseline, "population_mean"] -= moved
    found.loc[name.str.endswith("rate"), NUMBERS] /= days
    found.loc[name.str.endswith(("peak", "duration", "scale")), NUMBERS] *= days
    pd.testing.assert_frame_equal(found, expected, rtol=0.0101)


@pytest.mark.parametrize(("low", "high"), [(-np.inf, np.inf), (6, np.inf), (3, 7)])
def test_centre_and_spread_see_through_censoring(low, high):
    level = np.random.default_rng(1).normal(5, 3, 4000)
    lower = np.where(level < low, -np.inf, np.minimum(level, high))
    upper = np.where(level > high, np.inf, np.maximum(level, low))
    reference = stats.norm.fit(stats.CensoredData.interval_censored(lower, upper))
    # Pulling in the outer 1% of the values takes 2% off the SD, and more under censoring.
    np.testing.assert_allclose(centre_and_spread(lower, upper), reference, rtol=0.05)


def test_a_wholly_censored_biomarker_gets_a_wide_prior_below_its_limit():
    limits = {"Ancestral": 20, "Variant": 1e6}
    cohort = ek.simulate_cohort(lower_limit=limits, upper_limit=None, seed=1)
    prepared = ek.prepare_data(cohort, lower_limit=limits, priors="adaptive")
    mean, sd = prepared.priors.for_biomarker("Variant").population["baseline"]
    assert np.log2(1e6) - 15 < mean < np.log2(1e6) - 1
    assert 3 <= sd < 10


@pytest.mark.parametrize(
    ("visits", "rise", "peak", "early"),
    [
        ((0, 7, 14, 28, 56, 90, 150, 240), 4, 12, 0.025),
        ((0, 7, 14, 28, 56, 90, 150, 240), 11, 14, 0.12),
        (tuple(range(0, 29, 2)), 6, 12, 0.1),
        ((0, 28, 180, 365), 8, 25, 0.02),
        ((0, 7, 28, 180, 365, 1000, 2000), 5, 14, 0.02),
    ],
)
def test_adaptive_priors_leave_room_for_the_truth(visits, rise, peak, early):
    truth = {"baseline": -4, "time_to_peak": peak, "boost_rate": rise / peak}
    truth |= {"waning_duration": 60, "early_waning_rate": early, "late_waning_rate": 0.002}
    cohort = ek.simulate_cohort(
        population=truth, visits=visits, lower_limit=0.05, upper_limit=None, seed=1
    )
    priors = ek.prepare_data(cohort, lower_limit=0.05, priors="adaptive").priors
    visible = list(truth)[: 3 if max(visits) < 60 else None]
    for name in visible:
        mean, sd = priors.for_biomarker("Variant").population[name]
        assert abs(truth[name] - mean) < 2.5 * sd, name


def test_chosen_numbers_override_adapted_ones_and_survive_saving():
    adapted = prepare(priors="adaptive").priors
    chosen = {"time_to_peak": (14, 3), "baseline": {"Variant": {"sd": 9}}}
    prepared = prepare(priors=ek.epikinetics_priors(adaptive=True, **chosen))
    expected = adapted.summary().set_index(["biomarker", "parameter"])
    for label in prepared.biomarkers:
        expected.loc[(label, "time_to_peak"), NUMBERS] = 14, 3
    expected.loc[("Variant", "baseline"), "population_sd"] = 9
    restored = ek.PreparedData.from_record(*prepared.to_record()).priors
    pd.testing.assert_frame_equal(restored.summary(), expected.reset_index())
    assert restored == prepared.priors
    assert "adapted to the data" in repr(restored)


def test_priors_by_biomarker_reach_the_sampler():
    priors = ek.epikinetics_priors(
        baseline={"Variant": (4, 1)},
        participant_sd={"baseline": {"Ancestral": 2}},
        covariate_sd={"baseline": {"Variant": 3}},
        observation_sd={"Variant": 0.3},
    )
    options = {"noise_by_biomarker": True, "covariates_by_biomarker": True}
    layout = prepare(formula="~ group", priors=priors, **options).as_model().layout
    mean, sd = layout.split(layout.priors.mean), layout.split(layout.priors.sd)
    assert mean.population[0].tolist() == [6, 4]
    assert sd.participant_sd[0].tolist() == [2, 0.75]
    assert sd.beta[0, 0].tolist() == [0.5, 3]
    assert sd.observation_sd.tolist() == [1, 0.3]


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"baseline": {"variant": (4, 1)}}, "Did you mean 'Variant'"),
        ({"waning_rate": (0.008, 0.005)}, "belongs to curve='one_slope'"),
        ({"participant_sd": {"waning_scale": 1}}, "belongs to curve='power_law'"),
        ({"observation_sd": {"Variant": 1}}, "noise_by_biomarker=True"),
        ({"covariate_sd": {"baseline": {"Variant": 1}}}, "covariates_by_biomarker=True"),
    ],
)
def test_priors_that_do_not_suit_the_model_are_refused(entries, message, adaptive):
    with pytest.raises(ek.InputError, match=message):
        prepare(priors=ek.epikinetics_priors(adaptive=adaptive, **entries), defaults="r")


def test_settled_priors_serve_other_data_unchanged_or_are_refused():
    priors = prepare(priors="adaptive").priors
    other = ek.simulate_cohort(seed=2)
    assert prepare(other, priors=priors).priors == priors
    subset = other.query("titre_type == 'Variant'")
    assert prepare(subset, priors=priors).priors == priors.for_biomarker("Variant")
    with pytest.raises(ek.InputError, match="nothing for 'New'"):
        prepare(subset.assign(titre_type="New"), priors=priors)
    with pytest.raises(ek.InputError, match="curve='two_slopes'"):
        prepare(priors=priors, curve="one_slope")


def test_priors_adapt_to_the_level_without_any_follow_up():
    priors = prepare(COHORT[COHORT["day"] == COHORT["last_exp_day"]], unit=2**-12).priors
    mean, sd = priors.for_biomarker("Ancestral").population["baseline"]
    assert abs(mean - (6 - 12)) < sd


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unit": 1 / 1500}, "has a median of at most"),
        ({"unit": 1000}, "has a median of at least"),
        ({"days": 7}, "rises by at least .* unit of time"),
        ({"days": 365}, "unit of time"),
    ],
)
def test_data_outside_the_priors_give_a_warning_whose_fix_works(change, message, curve):
    with pytest.warns(ek.DataWarning, match=f"{message}.*priors='adaptive'"):
        prepare(**change, curve=curve, priors="standard")
    adapted = prepare(**change, curve=curve).priors
    assert adapted.adaptive
    prepare(**change, curve=curve, priors=adapted)  # Checked this time, and silent.


def test_a_limit_is_not_taken_for_a_reading():
    high = COHORT.assign(value=1e6, lower_limit=1e6, upper_limit=np.nan)
    prepare(high, defaults="r")  # Below a million agrees with any prior.
    with pytest.warns(ek.DataWarning, match="at least 1e"):
        prepare(high.assign(lower_limit=np.nan, upper_limit=1e6), defaults="r")


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("participants", [1, 10, 60, 3000])
def test_simulated_cohorts_raise_no_alarm(participants, curve, recwarn):
    for seed in range(5):
        cohort = ek.simulate_cohort(participants=participants, groups=None, seed=seed)
        prepare(cohort, curve=curve, defaults="r")
    assert not recwarn.list


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("name", ["delta", "ba2"])
def test_published_titres_raise_no_alarm(dataset, name, curve, recwarn):
    ek.prepare_data(dataset(name), lower_limit=40, upper_limit=2560, curve=curve, defaults="r")
    assert not recwarn.list
