"""The options that the data decide, with the truth on each side of every decision."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epikinetics_py as ek

CASES = Path(__file__).parents[1] / "cases"
R_VALUES = {
    "biomarker_correlation": "perfect",
    "noise_by_biomarker": False,
    "covariates_by_biomarker": False,
    "priors": "standard",
}


def simulate_table(**truth):
    """Simulate uncensored titres, with the time since exposure in ``day``."""
    cohort = ek.simulate_cohort(**{"lower_limit": None, "upper_limit": None, "seed": 1} | truth)
    return cohort.assign(day=(cohort["day"] - cohort["last_exp_day"]).dt.days)


def prepare_table(table, formula="~ group", **options):
    return ek.prepare_data(table, formula, exposure=None, **options)


def get_values(prepared):
    return {choice.option: choice.value for choice in prepared.choices}


def fit_case(name, formula="~ 1"):
    table = ek.read_measurements(CASES / name, exposure=None, quiet=True)
    fit = ek.fit_epikinetics(ek.prepare_data(table, formula), seed=1, progress=False)
    assert fit.converged
    return fit


@pytest.mark.parametrize("seed", range(3))
def test_data_that_agree_with_r_keep_its_model(seed):
    prepared = prepare_table(simulate_table(seed=seed))
    assert get_values(prepared) == R_VALUES
    assert prepared.priors == ek.epikinetics_priors()


@pytest.mark.filterwarnings("ignore:.*looks like a code")
@pytest.mark.parametrize("lower_limit", [5, 40])
@pytest.mark.parametrize("formula", ["~ 1", "~ infection_history"])
@pytest.mark.parametrize("name", ["delta", "ba2"])
def test_the_published_studies_keep_r_s_model(dataset, name, formula, lower_limit):
    prepared = ek.prepare_data(dataset(name), formula, lower_limit=lower_limit, upper_limit=2560)
    assert get_values(prepared).items() <= R_VALUES.items()


@pytest.mark.parametrize(
    ("truth", "option", "value"),
    [
        ({"biomarker_correlation": 0.3}, "biomarker_correlation", "fitted"),
        ({"observation_sd": {"Ancestral": 0.3, "Variant": 0.9}}, "noise_by_biomarker", True),
        (
            {"group_effects": {"Primed": {"baseline": {"Ancestral": 0, "Variant": 1.5}}}},
            "covariates_by_biomarker",
            True,
        ),
        ({"population": {"baseline": -5}}, "priors", "adaptive"),
        ({"population": {"boost_rate": 0.9}}, "priors", "adaptive"),
        ({"population": {"time_to_peak": 56, "boost_rate": 0.07}}, "priors", "adaptive"),
        ({"participant_sd": {"baseline": 4}}, "priors", "adaptive"),
        ({"group_effects": {"Primed": {"baseline": 5}}}, "priors", "adaptive"),
    ],
)
def test_one_contradiction_changes_one_option(truth, option, value):
    table = simulate_table(groups=["Naive", "Primed"], **truth)
    chosen = prepare_table(table)
    assert get_values(chosen) == R_VALUES | {option: value}
    explicit = prepare_table(table, **get_values(chosen))
    assert explicit.choices == ()
    np.testing.assert_equal(ek.stan_data(explicit), ek.stan_data(chosen))


@pytest.mark.filterwarnings("ignore:The data for .* lie outside the priors")
def test_explicit_arguments_and_r_s_defaults_are_obeyed():
    noise = {"Ancestral": 0.3, "Variant": 1.2}
    table = simulate_table(
        biomarker_correlation=0, observation_sd=noise, population={"baseline": -5}
    )
    assert len(get_values(prepare_table(table)).items() - R_VALUES.items()) == 3
    explicit, as_in_r = prepare_table(table, **R_VALUES), prepare_table(table, defaults="r")
    for prepared in (explicit, as_in_r):
        assert (prepared.biomarker_correlation, prepared.noise_by_biomarker) == ("perfect", False)
        assert prepared.choices == ()
    assert explicit.priors == ek.epikinetics_priors()
    assert as_in_r.priors == ek.epikinetics_priors(observation_sd_floor=0)
    assert prepare_table(table, defaults="r", noise_by_biomarker=True).noise_by_biomarker


def test_priors_by_biomarker_select_the_option_that_they_need():
    priors = ek.epikinetics_priors(observation_sd={"Variant": 0.5})
    assert prepare_table(simulate_table(), priors=priors).noise_by_biomarker


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.floats(-20, 20), st.sampled_from([1 / 24, 7, 365.25]), st.integers(0, 100))
def test_the_structure_is_independent_of_units_and_row_order(doublings, days, seed):
    table = simulate_table(biomarker_correlation=0.2, participants=40)
    changed = table.assign(value=table["value"] * 2**doublings, day=table["day"] / days)
    values = get_values(prepare_table(changed.sample(frac=1, random_state=seed)))
    assert values == R_VALUES | {"biomarker_correlation": "fitted", "priors": "adaptive"}


def test_a_large_table_is_decided_from_a_fixed_sample():
    table = simulate_table(participants=5000, biomarker_correlation=0.3)
    first, second = prepare_table(table), prepare_table(table)
    assert first.choices == second.choices
    assert get_values(first) == R_VALUES | {"biomarker_correlation": "fitted"}


def test_too_many_uncorrelated_biomarkers_are_refused():
    labels = [f"M{index}" for index in range(13)]
    table = simulate_table(biomarkers=labels, biomarker_correlation=0, participants=30)
    with pytest.raises(ek.InputError, match=r"52 effects.*biomarker_correlation='perfect'"):
        prepare_table(table, "~ 1")


def test_a_mostly_censored_biomarker_follows_the_others_dilution_series():
    titres = simulate_table(dilution=2, lower_limit=5, upper_limit=20480)
    scarce = titres.query("titre_type == 'Variant'").assign(titre_type="Scarce")
    scarce["value"] = np.where(np.arange(len(scarce)) < 4, "10", "<5")
    continuous = simulate_table(biomarkers=["IgG"]).astype({"value": str})
    prepared = prepare_table(pd.concat([titres, scarce, continuous], ignore_index=True))
    expected = {"Ancestral": 2, "Variant": 2, "Scarce": 2, "IgG": None}
    assert get_values(prepared)["dilution"] == expected


def test_a_screening_visit_measures_the_baseline():
    table = simulate_table(visits=(-14, 0, 7, 14, 28, 90))
    assert get_values(prepare_table(table))["pre_exposure"] == "baseline"
    with pytest.raises(ek.InputError, match="before the exposure"):
        prepare_table(table, defaults="r")


@pytest.mark.parametrize(
    ("shift_days", "doubt"),
    [
        (lambda table: table["day"] - 14, "flat baseline"),  # The exposure is a second dose.
        (lambda table: table["day"].mask(table["day"] == 0, -365), "365 days"),
        (lambda table: table["day"].mask(table.index == 5, -table["day"]), "So few"),
        (lambda table: -table["day"], "swapped"),
    ],
)
def test_doubtful_samples_before_the_exposure_are_refused(shift_days, doubt):
    table = simulate_table(visit_jitter=0)
    with pytest.raises(ek.InputError, match=f"(?s)row .*{doubt}.*pre_exposure='baseline'"):
        prepare_table(table.assign(day=shift_days(table)))


def test_the_joint_model_decides_from_the_retained_samples():
    table = simulate_table(groups=None)
    is_infected = table["pid"] % 2 == 0
    is_boosted = is_infected & (table["day"] > 40) & (table["titre_type"] == "Variant")
    titres = prepare_table(table.assign(value=table["value"] * 40.0**is_boosted), "~ 1")
    assert not get_values(titres).items() <= R_VALUES.items()
    events = pd.DataFrame({"pid": table["pid"].unique()})
    events["event"] = (events["pid"] % 2 == 0).astype(int)
    events["time"] = np.where(events["event"], 40, 400)
    joint = ek.prepare_protection_data(titres, events, biomarker="Variant")
    assert get_values(joint.kinetics).items() <= R_VALUES.items()
    assert joint.priors == ek.epikinetics_priors()


def test_a_large_fast_response_is_recovered_and_its_choice_is_kept(tmp_path):
    fit = fit_case("b15_large_response.csv")
    estimates = ek.posterior_parameters(fit).set_index("parameter")
    for name, truth in {"peak_response": 3500, "fold_rise": 200}.items():
        assert truth / 2 < estimates.loc[name, "lower"] < truth
        assert truth < estimates.loc[name, "upper"] < 2 * truth
    fit.save(tmp_path / "fit.nc")
    (choice,) = ek.load_fit(tmp_path / "fit.nc").choices
    assert (choice,) == fit.choices
    assert choice.evidence in repr(fit)
    ek.save_report(fit, tmp_path / "report")
    page = html.unescape((tmp_path / "report" / "report.html").read_text(encoding="utf-8"))
    assert choice.evidence in page
    assert "priors='adaptive'" in page


def test_independent_biomarkers_keep_their_own_spread():
    fit = fit_case("b20_independent.csv")
    shares = ek.share_above(fit, 160, times=0).data
    assert ((shares["lower"] < 0.135) & (shares["upper"] > 0.135)).all()
    summary = fit.summary().set_index("variable")
    for name, truth in {"participant_sd_baseline[IgA]": 1.2, "observation_sd": 0.4}.items():
        assert 0.75 * truth < summary.loc[name, "lower"] < truth < summary.loc[name, "upper"]


def test_a_placebo_arm_has_no_rise():
    estimates = ek.posterior_parameters(fit_case("b21_placebo.csv", "~ arm"), level="profile")
    rise = estimates.query("parameter == 'fold_rise'").set_index("arm")
    assert rise.loc["placebo", "lower"] <= 1.03
    assert rise.loc["placebo", "upper"] < 1.2
    assert rise.loc["vaccine", "lower"] < 2 ** (0.28 * 14) < rise.loc["vaccine", "upper"]
