"""Each option is recovered, is preferred where it is true, and gains nothing where it is not.

The designs and seeds were fixed before the first run. Pass ``-s`` to see the figures.
"""

import warnings
from functools import cache

import numpy as np
import pytest

import epikinetics_py as ek

pytestmark = [
    pytest.mark.slow,
    pytest.mark.stan,
    # A wrong model need not suit its priors or converge. The true one is checked below.
    pytest.mark.filterwarnings("ignore::epikinetics_py.EpikineticsWarning"),
]

MARKERS = ("Ancestral", "Variant")
NO_LIMITS = {"lower_limit": None, "upper_limit": None}
RISE = {
    "population_baseline[Ancestral]": 6,
    "population_baseline[Variant]": 4.5,
    **{f"population_time_to_peak[{marker}]": 12 for marker in MARKERS},
    **{f"population_boost_rate[{marker}]": 0.32 for marker in MARKERS},
}


def each(name, value):
    return {f"{name}[{marker}]": value for marker in MARKERS}


# For each: the option of prepare_data, the simulation, and the truth that is particular to it.
CASES = {
    "noise by biomarker": (
        {"noise_by_biomarker": True},
        {"observation_sd": {"Ancestral": 0.25, "Variant": 0.7}},
        {"observation_sd[Ancestral]": 0.25, "observation_sd[Variant]": 0.7},
    ),
    # With four degrees of freedom a row gains only 0.08 on average, so this needs more people.
    "Student-t": (
        {"noise": "student_t"},
        {"noise": "student_t", "participants": 150},
        {"observation_sd": 0.4},
    ),
    "covariates by biomarker": (
        {"covariates_by_biomarker": True},
        {"group_effects": {"Primed": {"baseline": {"Ancestral": 0.6, "Variant": -0.6}}}},
        {"beta_baseline[group=Primed,Ancestral]": 0.6, "beta_baseline[group=Primed,Variant]": -0.6},
    ),
    "fitted correlation": (
        {"biomarker_correlation": "fitted"},
        {"biomarker_correlation": 0.3},
        {"biomarker_correlation": 0.3},
    ),
    # Two slopes can mimic one, unless its rate is far outside their priors, as this IgM-like one
    # is. So the gain here owes much to the wider prior: a later test has the default priors.
    "one slope": (
        {"curve": "one_slope", "priors": ek.epikinetics_priors(waning_rate=(0.01, 0.03))},
        {
            "curve": "one_slope",
            "population": {"waning_rate": 0.05},
            "participant_sd": {"waning_rate": 0.3},
            **NO_LIMITS,
        },
        each("population_waning_rate", 0.05) | each("participant_sd_waning_rate", 0.3),
    ),
    # Only long, close follow-up shows that the curve keeps bending.
    "power law": (
        {"curve": "power_law"},
        {
            "curve": "power_law",
            "population": {"waning_exponent": 1.0, "waning_scale": 15},
            "visits": (0, 7, 14, 21, 35, 60, 100, 180, 365, 730),
            "observation_sd": 0.25,
            **NO_LIMITS,
        },
        each("population_waning_exponent", 1.0) | each("population_waning_scale", 15),
    ),
}


def fitted(cohort, **options):
    limits = {name: name for name in NO_LIMITS if cohort[name].notna().any()}
    prepared = ek.prepare_data(cohort, "~ group", defaults="r", **limits, **options)
    return ek.fit_epikinetics(prepared, seed=1, progress=False)


@cache
def scored(fit, folds):
    return ek.loo(fit, folds=folds, progress=False)


def gain(title, option, default):
    """The option's gain in elpd over the default, in standard errors."""
    for folds in (None, 5):
        results = {"option": scored(option, folds), "default": scored(default, folds)}
        if all(result.unreliable.empty for result in results.values()):
            break
    with warnings.catch_warnings(action="ignore"):
        table = ek.compare(results).data.set_index("model")
    difference = table["elpd_diff"]["option"] - table["elpd_diff"]["default"]
    error = table["se_diff"].max()
    converged = [result.converged for result in results.values()]
    print(f"\n{title}: {difference:.1f} (SE {error:.1f}), folds {folds}, converged {converged}")
    return difference / error


def errors(fit, truth):
    """How many posterior SDs each posterior mean lies from the truth."""
    draws = {name: ek.posterior_draws(fit, name).iloc[:, 0] for name in truth}
    found = {name: (x.mean() - truth[name]) / x.std() for name, x in draws.items()}
    for name, x in draws.items():
        print(f"  {name}: true {truth[name]}, found {x.mean():.3g} (SD {x.std():.2g})")
    return np.abs(list(found.values()))


@pytest.fixture(scope="module")
def plain():
    cohort = ek.simulate_cohort(seed=100)
    return cohort, fitted(cohort)


@pytest.mark.parametrize("name", CASES)
def test_an_option_that_is_true_is_recovered_and_preferred(name):
    option, simulation, truth = CASES[name]
    cohort = ek.simulate_cohort(**simulation, seed=101 + list(CASES).index(name))
    fit = fitted(cohort, **option)
    lead = gain(f"{name}, where true", fit, fitted(cohort))
    own, rest = errors(fit, truth), errors(fit, RISE)
    assert fit.converged
    assert own.max() < 3
    assert rest.max() < 3.5  # There are 36 of these in all.
    assert lead > 2


@pytest.mark.parametrize("name", CASES)
def test_an_option_gains_nothing_on_data_from_the_default_model(name, plain):
    cohort, default = plain
    assert gain(f"{name}, on default data", fitted(cohort, **CASES[name][0]), default) < 2


def test_one_slope_at_a_usual_rate_is_no_worse_than_the_two_that_mimic_it():
    cohort = ek.simulate_cohort(curve="one_slope", seed=107)
    fit = fitted(cohort, curve="one_slope")
    assert gain("one slope at a usual rate", fit, fitted(cohort)) > -2
    assert errors(fit, each("population_waning_rate", 0.01)).max() < 3


def test_samples_from_before_the_exposure_narrow_the_baseline():
    cohort = ek.simulate_cohort(visits=(-30, -7, 7, 14, 28, 56, 90, 150, 240), dropout=0, seed=108)
    with_them = fitted(cohort, pre_exposure="baseline")
    without = fitted(cohort[cohort["day"] >= cohort["last_exp_day"]])
    truth = {name: value for name, value in RISE.items() if "baseline" in name}
    narrow, wide = (
        fit.summary().set_index("variable").loc[list(truth)].eval("upper - lower")
        for fit in (with_them, without)
    )
    print(f"\nThe baseline's 95% widths: {narrow.round(2).tolist()}, from {wide.round(2).tolist()}")
    assert with_them.converged
    assert errors(with_them, truth).max() < 3
    assert (narrow < 0.9 * wide).all()
