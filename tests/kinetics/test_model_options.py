"""Each option of `prepare_data`: its checks, its description, and its place in a saved fit."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.kinetics.curve import CURVES

LIMITS = {"lower_limit": 32, "upper_limit": 512}
CHANGED = {
    "curve": "power_law",
    "noise": "student_t",
    "noise_by_biomarker": True,
    "covariates_by_biomarker": True,
    "biomarker_correlation": "fitted",
    "pre_exposure": "baseline",
}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curve": "power law"}, "Did you mean 'power_law'"),
        ({"noise": "student"}, "Did you mean 'student_t'"),
        ({"noise_by_biomarker": "yes"}, "True or False"),
        ({"biomarker_correlation": 0.5}, "'perfect', 'fitted'"),
        ({"pre_exposure": True}, "'refuse', 'baseline'"),
        ({"covariates_by_biomarker": True}, "no covariates"),
        ({"biomarker_correlation": "fitted", "participant_parameters": []}, "is empty"),
        (
            {"curve": "one_slope", "participant_parameters": ["late_waning_rate"]},
            "belongs to curve='two_slopes'.*boost_rate, waning_rate",
        ),
    ],
)
def test_refusals(small_study, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.prepare_data(small_study, **LIMITS, **options)


@pytest.mark.parametrize(
    "name", ["noise_by_biomarker", "covariates_by_biomarker", "biomarker_correlation"]
)
def test_one_biomarker_has_nothing_to_differ_from(small_study, name):
    alone = small_study[small_study["titre_type"] == "Variant"]
    with pytest.raises(ek.InputError, match=f"{name}.* two or more biomarkers"):
        ek.prepare_data(alone, "~ group", **LIMITS, **{name: CHANGED[name]})


def test_a_fitted_correlation_takes_48_effects_a_person():
    study = ek.simulate_cohort(participants=2, biomarkers=range(13), visits=[0, 20], seed=1)
    options = {"biomarker_correlation": "fitted", "lower_limit": 20, "upper_limit": 1280}
    ek.prepare_data(study[study["titre_type"] != "0"], **options)
    with pytest.raises(ek.InputError, match=r"52 effects \(4 parameters times 13 biomarkers\)"):
        ek.prepare_data(study, **options)


def test_samples_before_exposure_follow_the_option():
    study = ek.simulate_cohort(participants=3, visits=[-10, 20], visit_jitter=0, dropout=0, seed=1)
    limits = {"lower_limit": 20, "upper_limit": 1280}
    with pytest.raises(ek.InputError, match=r"(?s)before the exposure.*pre_exposure='baseline'"):
        ek.prepare_data(study, pre_exposure="refuse", **limits)
    prepared = ek.prepare_data(study, pre_exposure="baseline", **limits)
    assert set(prepared.observations["time_since_exposure"]) == {-10, 20}
    assert "a flat baseline, with 6 observations" in repr(prepared)
    with pytest.raises(ek.InputError, match="no response to fit"):
        ek.prepare_data(study[study["day"] < study["last_exp_day"]], pre_exposure="baseline")


@pytest.mark.parametrize("curve", CURVES)
def test_no_covariate_may_take_the_name_of_a_result(make_fit, small_study, curve):
    fit = make_fit(ek.prepare_data(small_study, curve=curve, **LIMITS))
    for name in ek.posterior_parameters(fit, summary=False, ndraws=2):
        study = small_study.assign(**{name: small_study["age"]})
        with pytest.raises(ek.InputError, match=name):
            ek.prepare_data(study, f"~ {name}", curve=curve, **LIMITS)


def test_printing_names_what_was_changed(small_study):
    plain = repr(ek.prepare_data(small_study, "~ group", **LIMITS))
    prepared = ek.prepare_data(small_study, "~ group", **LIMITS, **CHANGED)
    assert {name: prepared.specification[name] for name in CHANGED} == CHANGED
    for fact in (
        *("power law", "Student-t, with an SD for each biomarker", "differ by biomarker"),
        *("Biomarker correlation", "a flat baseline"),
    ):
        assert fact in repr(prepared)
        assert fact in prepared.summary()._repr_html_()
        assert fact not in plain


@pytest.mark.parametrize("options", [{"curve": "one_slope", "noise": "student_t"}, CHANGED])
def test_a_saved_fit_keeps_its_options(make_fit, small_study, tmp_path, options):
    fit = make_fit(ek.prepare_data(small_study, "~ group + age", **LIMITS, **options))
    fit.save(tmp_path / "fit.nc")
    loaded = ek.load_fit(tmp_path / "fit.nc")
    assert dict(loaded.prepared.specification) == dict(fit.prepared.specification)
    assert loaded.prepared.priors == fit.prepared.priors
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    for kind in ("individual", "new"):
        asked = {"type": kind, "times": [5, 90], "include_observation_noise": True, "seed": 1}
        pd.testing.assert_frame_equal(loaded.predict(**asked).data, fit.predict(**asked).data)


@pytest.mark.parametrize("options", [{}, CHANGED])
def test_made_up_fits_have_the_variables_of_real_ones(make_fit, small_study, options):
    prepared = ek.prepare_data(small_study, "~ group + age", **LIMITS, **options)
    model, made_up = prepared.as_model(), make_fit(prepared).posterior
    real = model.variables(
        np.ones((1, 2, len(model.priors.mean))), [np.ones((2, *model.effects_shape))]
    )
    assert real.dims == made_up.dims
    assert real.coords == made_up.coords
