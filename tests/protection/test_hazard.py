"""The closed-form hazard and the likelihood, against numerical integration."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.protection.hazard import weighted_time
from epikinetics_py.protection.likelihood import event_log_likelihood
from epikinetics_py.protection.pieces import Pieces
from epikinetics_py.protection.reference import correlate_effects
from epikinetics_py.survival.periods import Periods

RATES = {
    "baseline": 4.0,
    "boost_rate": 0.1,
    "early_waning_rate": 0.03,
    "late_waning_rate": 0.004,
    "waning_rate": 0.02,
    "waning_exponent": 0.8,
    "waning_scale": 20.0,
}


def level(curve, p, time):
    """The three curves, written out afresh."""
    rise, since = p["boost_rate"] * min(time, p["time_to_peak"]), max(time - p["time_to_peak"], 0)
    early = min(since, p["waning_duration"])
    fall = {
        "two_slopes": p["early_waning_rate"] * early + p["late_waning_rate"] * (since - early),
        "one_slope": p["waning_rate"] * since,
        "power_law": p["waning_exponent"] * np.log2(1 + since / p["waning_scale"]),
    }
    return p["baseline"] + rise - fall[curve]


def both_ways(curve, p, alpha, entry, exit, breaks=()):
    baseline, offset = np.array([0.002, 0.03, 0.0005]), 17.0
    periods = Periods(tuple(cut + offset for cut in breaks))
    pieces = Pieces.of(periods, np.array([offset]), np.array([entry]), np.array([exit]))
    arrays = {name: np.array(value) for name, value in p.items()}
    days = weighted_time(CURVES[curve], arrays, np.array(alpha), 6, pieces.start, pieces.end)

    def hazard(time):
        period = sum(time > cut for cut in breaks)
        return baseline[period] * np.exp(alpha * (level(curve, p, time) - 6))

    corners = (*breaks, p["time_to_peak"], p["time_to_peak"] + p["waning_duration"])
    inside = [time for time in corners if entry < time < exit] or None
    numerical = quad(hazard, entry, exit, points=inside, epsabs=0, epsrel=1e-11, limit=200)[0]
    return days @ baseline[pieces.period], numerical


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("times", [(3, 11, 30, 75, 140, 260), (0, 0, 30, 30, 140, 140)])
def test_every_ordering_of_entry_exit_knots_and_breaks(curve, times):
    orders = {o for o in permutations(map(float, times)) if all(np.less_equal(o[::2], o[1::2]))}
    assert len(orders) == (90 if times[0] else 21)
    for entry, exit, peak, change, *breaks in orders:
        p = RATES | {"time_to_peak": peak, "waning_duration": change - peak}
        closed, numerical = both_ways(curve, p, -0.6, entry, exit, breaks)
        assert closed == pytest.approx(numerical, rel=1e-8, abs=0)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("small", [0, 1e-300, 1e-15, 1e-12, 1e-9, 1e-6, 1e-3])
def test_flat_exponents_keep_their_precision(curve, small):
    p = RATES | {"time_to_peak": 12, "waning_duration": 60}
    flat = p | {name: small for name in p if name.endswith(("rate", "exponent"))}
    # Under the power law, this alpha makes the waning hazard proportional to 1 / time.
    logarithmic = np.log(2) / p["waning_exponent"] + small
    for own, alpha in ((p, small), (p, -small), (flat, -0.6), (p, logarithmic)):
        closed, numerical = both_ways(curve, own, alpha, 2, 300)
        assert closed == pytest.approx(numerical, rel=1e-8, abs=0)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(CURVES)),
    st.floats(-3, 3),
    st.lists(st.integers(1, 800), min_size=6, max_size=6),
)
def test_any_curve_agrees_with_quadrature(curve, alpha, quarters):
    entry, stay, peak, duration, first, gap = np.array(quarters) / 4
    p = RATES | {"time_to_peak": peak, "waning_duration": duration}
    closed, numerical = both_ways(curve, p, alpha, entry, entry + stay, (first, first + gap))
    assert closed == pytest.approx(numerical, rel=1e-8, abs=0)


def test_a_steep_fall_from_a_finite_hazard_does_not_overflow():
    p = {"baseline": 0, "time_to_peak": 10, "boost_rate": 1e3, "waning_rate": 1e3}
    p = {name: np.array(float(value)) for name, value in p.items()}
    assert weighted_time(CURVES["one_slope"], p, -1.0, 0, 0.0, 20.0) == pytest.approx(2e-3)


def test_each_persons_term_is_the_probability_of_what_was_seen(joint_fit, hazard_by_hand):
    prepared, effects = joint_fit.prepared, correlate_effects(joint_fit, 3)
    assert set(prepared.follow_up["censoring"]) >= {"none", "right", "interval"}
    ((_, parameters),) = effects.participants(np.arange(30)).chunks()
    parameters = {name: values[:, 0] for name, values in parameters.items()}
    hazards = joint_fit.hazards(effects.draws)
    terms = event_log_likelihood(prepared, parameters, hazards)
    for person, row in prepared.follow_up.iterrows():
        hazard, integral, _ = hazard_by_hand(person, effects.draws[1])
        chance = np.exp(-integral(row["entry"], row["lower"]))
        if row["censoring"] == "none":
            chance *= hazard(row["lower"])
        elif row["censoring"] != "right":
            chance -= np.exp(-integral(row["entry"], row["upper"]))
        assert terms[person, 1] == pytest.approx(np.log(chance), abs=1e-8)

    some = np.array([7, 0, 7, 3])
    own = {name: values[some] for name, values in parameters.items()}
    np.testing.assert_allclose(event_log_likelihood(prepared, own, hazards, some), terms[some])

    model, draw = prepared.as_model(), effects.draws[1:2]
    shared = model.shared_draws(joint_fit.posterior)[draw[0]]
    z = model.effect_draws(joint_fit.posterior, draw)[0]
    np.testing.assert_allclose(joint_fit.event_term.log_likelihood(shared, z), terms[:, 1], 1e-6)


def test_many_sets_of_effects_give_the_terms_that_each_gives_alone(joint_fit):
    model, term = joint_fit.prepared.as_model(), joint_fit.event_term.log_likelihood
    shared = model.shared_draws(joint_fit.posterior)[0]
    z = np.random.default_rng(1).standard_normal((5, *model.effects_shape))
    np.testing.assert_allclose(term(shared, z), [term(shared, each) for each in z], 1e-12)


def test_with_no_effect_of_titre_it_is_the_survival_likelihood(small_trial, make_joint_fit):
    from epikinetics_py.protection.priors import protection_priors

    prepared = small_trial.with_model(priors=protection_priors(log_hazard_ratio_per_doubling=0))
    hazards = make_joint_fit(prepared).hazards(np.array([5]))
    curve = {name: np.array(3.0) for name in prepared.curve.parameters}
    ratios = dict(zip(prepared.hazard_design.labels, hazards.log_hazard_ratio[0], strict=True))
    np.testing.assert_allclose(
        event_log_likelihood(prepared, curve, hazards)[:, 0],
        prepared.survival.log_likelihood(hazards.baseline_hazard[0], ratios),
    )
