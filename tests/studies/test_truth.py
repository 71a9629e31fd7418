"""A replicate's true fit is the truth that its data came from."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.studies.candidates import candidates
from epikinetics_py.studies.questions import questions
from epikinetics_py.studies.replicate import Replicate
from epikinetics_py.studies.truth import Truth

made_up_fit = runpy.run_path(str(Path(__file__).parents[1] / "kinetics" / "conftest.py"))[
    "made_up_fit"
]
UNLIMITED = {"none": {"lower_limit": None, "upper_limit": None, "dilution": None}}
EVERY_OPTION = {
    "curve": "power_law",
    "noise": "student_t",
    "noise_by_biomarker": True,
    "covariates_by_biomarker": True,
    "biomarker_correlation": "fitted",
    "reference_value": 5,
}


def replicate(truth, participants=9, visits=(0, 14, 60, 200), assays=None, **changes):
    (design,) = candidates(participants, visits, assays, dropout=0.1, visit_jitter=0.1)
    return Replicate(truth, design, changes, seed=1)


def pilot(formula="~ group * age", dilution=None, **options):
    table = ek.simulate_cohort(participants=14, dilution=dilution, seed=2)
    table["age"] = 20.0 + table["pid"] * 37 % 50
    limits = {"lower_limit": 20, "upper_limit": 1280, "dilution": dilution}
    return made_up_fit(ek.prepare_data(table, formula, **limits, **options))


def true_value(one, answer):
    (question,) = questions(answer, None)
    return question.of(one.true_fit())


TRUTHS = {
    "default": lambda: Truth.assumed({}),
    "plain": lambda: Truth.assumed({"groups": None, "biomarkers": ["A"], "curve": "one_slope"}),
    "by biomarker": lambda: Truth.assumed(
        {
            "groups": {"b": 2, "a": 1},
            "group_effects": {
                "b": {"boost_rate": 0.1},
                "a": {"baseline": {"Ancestral": 1, "Variant": 2}},
            },
            "participant_sd": {"baseline": {"Ancestral": 0, "Variant": 1}, "time_to_peak": 0.1},
            "observation_sd": {"Ancestral": 0.2, "Variant": 0.6},
            "biomarker_correlation": 0.4,
        }
    ),
    "pilot": lambda: Truth.fitted(pilot()),
    "pilot without covariates": lambda: Truth.fitted(pilot("~ 1", participant_parameters=[])),
    "pilot with every option": lambda: Truth.fitted(pilot(**EVERY_OPTION), 7),
}


@pytest.mark.parametrize("name", TRUTHS)
def test_the_true_fit_has_each_simulated_persons_curve(name):
    truth = TRUTHS[name]()
    one = replicate(truth, visits=[-7, 14, 60, 200])
    fit, table = one.true_fit(), truth.cohort(one.candidate, one.seed)
    model = fit.prepared.as_model()
    shared, z = model.shared_draws(fit.posterior)[0], model.effect_draws(fit.posterior, [0])[0]
    with np.errstate(divide="ignore"):  # The layout takes the log of an SD of 0.
        titres = fit.prepared.reference_value * 2 ** model.layout.level(shared, z)
    rows = fit.prepared.observations["source_row"] - 1
    np.testing.assert_allclose(titres, table[".latent_value"].take(rows), rtol=1e-5)
    assert "from 9 participants" in repr(fit)
    assert one.stand_in(fit).prepared.observations.equals(fit.prepared.observations)


def test_true_answers_match_their_closed_forms():
    stated = {
        "biomarkers": ["IgG"],
        "curve": "one_slope",
        "population": {"baseline": 4, "time_to_peak": 10, "boost_rate": 0.5, "waning_rate": 0.02},
        "group_effects": {"Primed": {"baseline": 1, "waning_rate": np.log(0.5)}},
    }
    one = replicate(Truth.assumed(stated))

    def falls(fit):
        table = ek.time_to_threshold(fit, 2**7, summary=False).data
        return table.query("group == 'Primed' and quantity == 'falls_below'")

    def row(fit):
        return fit.summary().set_index("variable").loc["observation_sd"]

    assert true_value(one, "beta_baseline") == pytest.approx((1, 1, 1, 0))
    assert true_value(one, falls).median == pytest.approx(10 + (10 - 7) / 0.01)
    assert true_value(one, row).median == pytest.approx(0.4)
    ratio = true_value(one, lambda fit: ek.contrast(fit, times=[110]).over_time)
    assert ratio == pytest.approx((4, 4, 4, 1))
    half_life = true_value(one, lambda fit: 1 / fit.posterior.variables["population_waning_rate"])
    assert half_life.median == pytest.approx(50)


def test_an_earlier_fits_curves_survive_a_new_cohorts_centring():
    earlier = pilot(**EVERY_OPTION)
    fit = replicate(Truth.fitted(earlier, 7)).true_fit()
    assert fit.prepared.participant_data["age"].mean() != pytest.approx(
        earlier.prepared.participant_data["age"].mean()
    )
    new = pd.DataFrame({"group": ["Naive", "Primed"], "age": [30, 60]})
    was, now = (
        x.predict(new, times=[5, 90], summary=False).data.query("draw == 8")["estimate"]
        for x in (earlier, fit)
    )
    np.testing.assert_allclose(now, was, rtol=1e-8)
    for name in ("observation_sd", "biomarker_correlation", "participant_sd_baseline"):
        np.testing.assert_allclose(
            fit.posterior.stacked(name)[0], earlier.posterior.stacked(name)[7]
        )


def test_an_earlier_fits_model_and_assay_carry_over():
    earlier = pilot(dilution=2, covariate_parameters="baseline", **EVERY_OPTION)
    truth = Truth.fitted(earlier)
    was, now = earlier.prepared, replicate(truth, participants=28).prepared()
    old, new = was.to_record()[1], now.to_record()[1]
    for name in (*EVERY_OPTION, "priors", "covariate_parameters", "participant_parameters"):
        assert new[name] == old[name]
    assay = ["range_lower", "range_upper", "dilution"]
    np.testing.assert_allclose(*(x.observations[assay].drop_duplicates() for x in (was, now)))
    assert now.participant_data.value_counts().to_dict() == (
        (2 * was.participant_data.value_counts()).to_dict()
    )
    other = replicate(truth, assays=UNLIMITED, curve="one_slope").prepared()
    assert other.curve.name == "one_slope"
    assert set(other.observations["censoring"]) == {"none"}


def test_the_default_analysis_is_the_default_model():
    prepared = replicate(Truth.assumed({})).prepared()
    usual = ek.prepare_data(ek.simulate_cohort(), "~ group", lower_limit=20, upper_limit=1280)
    new, old = prepared.to_record()[1], usual.to_record()[1]
    assert {name for name in old if new[name] != old[name]} <= {"columns", "account", "choices"}


def test_another_curve_keeps_what_was_chosen_for_the_shared_parameters():
    priors = ek.epikinetics_priors(
        baseline={"Variant": (5, 1.5)}, waning_duration=(70, 9), observation_sd=0.7
    )
    lists = {
        "participant_parameters": ["time_to_peak", "late_waning_rate"],
        "covariate_parameters": ["baseline"],
    }
    prepared = replicate(Truth.fitted(pilot(priors=priors, **lists)), curve="power_law").prepared()
    assert prepared.participant_parameters == ("time_to_peak", "waning_exponent")
    assert prepared.covariate_parameters == ("baseline",)
    expected = ek.epikinetics_priors(baseline={"Variant": (5, 1.5)}, observation_sd=0.7)
    assert prepared.priors == pilot(priors=expected, curve="power_law").prepared.priors


def test_another_curve_keeps_priors_adaptive():
    priors = ek.epikinetics_priors(adaptive=True, time_to_peak=(14, 3), waning_duration=(70, 9))
    prepared = replicate(Truth.fitted(pilot(priors=priors)), curve="one_slope").prepared()
    assert prepared.priors.adaptive
    assert prepared.priors.population["time_to_peak"] == (14, 3)
