"""The leapfrog integrator and the HMC and NUTS transitions, on densities with known properties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from epikinetics_py.engine.backends import hmc, nuts

PRECISION = np.linalg.inv([[1, 0.6], [0.6, 1]])


def evaluate_normal(position):
    return -0.5 * position @ PRECISION @ position, -PRECISION @ position


def evaluate_logistic(position):
    return -2 * np.logaddexp(position / 2, -position / 2).sum(), -np.tanh(position / 2)


def evaluate_log_gamma(position):
    return (2 * position - np.exp(position)).sum(), 2 - np.exp(position)


def evaluate_half_normal(position):
    return (-0.5 * position @ position if (position > 0).all() else -np.inf), -position


def make_state(evaluate, position):
    position = np.array(position, dtype=float)
    return hmc.State(position, *evaluate(position))


def run_chain(evaluate, start, step_size, length, iteration_count, sampler=hmc):
    rng, state, draws, transitions = np.random.default_rng(1), make_state(evaluate, start), [], []
    for _ in range(iteration_count):
        with np.errstate(over="ignore", invalid="ignore"):
            state, transition = sampler.run_transition(evaluate, state, step_size, length, rng)
        draws.append(state.position)
        transitions.append(transition)
    return np.array(draws), hmc.Transition(*np.array(transitions).T)


PHASE_POINTS = st.lists(st.floats(-3, 3), min_size=4, max_size=4).map(np.array)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(PHASE_POINTS, st.floats(0.01, 0.8), st.integers(1, 20))
def test_leapfrog_is_reversible_and_preserves_volume(point, step_size, step_count):
    def integrate(point):
        start = make_state(evaluate_logistic, point[:2])
        end, momentum = hmc.integrate_leapfrog(
            evaluate_logistic, start, point[2:], step_size, step_count
        )
        return np.append(end.position, -momentum)

    np.testing.assert_allclose(integrate(integrate(point)), point, atol=1e-9)
    jacobian = [(integrate(point + h) - integrate(point - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    assert abs(np.linalg.det(jacobian)) == pytest.approx(1, abs=1e-5)


def test_leapfrog_converges_at_second_order_to_the_harmonic_oscillator():
    errors = []
    for step_count in (20, 40):
        start = make_state(lambda q: (-0.5 * q @ q, -q), [1])
        end, momentum = hmc.integrate_leapfrog(
            lambda q: (-0.5 * q @ q, -q), start, np.zeros(1), 2 / step_count, step_count
        )
        errors.append(np.hypot(end.position[0] - np.cos(2), momentum[0] + np.sin(2)))
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(
    ("evaluate", "distribution", "step_size"),
    [
        (evaluate_normal, stats.norm(), 1.0),
        (evaluate_logistic, stats.logistic(), 1.8),
        (evaluate_log_gamma, stats.loggamma(2), 0.8),
        (evaluate_half_normal, stats.halfnorm(), 0.3),
    ],
)
@pytest.mark.parametrize(("sampler", "length"), [(hmc, 2), (nuts, 5)])
def test_draws_follow_a_known_distribution(evaluate, distribution, step_size, sampler, length):
    draws, transitions = run_chain(evaluate, [0.5, 0.5], step_size, length, 20_000, sampler)
    assert transitions.acceptance_rate.mean() < 0.9
    for column in draws[::15].T:
        assert stats.kstest(column, distribution.cdf).pvalue > 0.001
    assert draws.std() == pytest.approx(distribution.std(), rel=0.03)


def test_an_unstable_step_diverges_and_is_rejected():
    draws, transitions = run_chain(evaluate_normal, [0.5, 0.5], 5, 400, 20)
    assert transitions.diverging.all()
    assert (draws == 0.5).all()
    assert not run_chain(evaluate_normal, [0.5, 0.5], 0.5, 400, 20)[1].diverging.any()


def test_nuts_stops_at_a_u_turn_or_at_the_maximum_depth():
    def evaluate(position):
        return -0.5 * position @ position, -position

    # Every trajectory of a standard Normal turns after a time of pi, which is 39 steps here.
    draws, transitions = run_chain(evaluate, np.ones(200), 0.08, 10, 300, nuts)
    assert set(transitions.n_steps[20:]) == {63}
    assert draws[20:].std() == pytest.approx(1, abs=0.02)
    _, transitions = run_chain(evaluate, np.ones(200), 0.08, 3, 20, nuts)
    assert set(zip(transitions.tree_depth, transitions.n_steps, strict=True)) == {(3, 7)}


@pytest.mark.parametrize("sampler", [hmc, nuts])
def test_the_kinetic_energy_of_the_kept_state_has_its_chi_squared_mean(sampler):
    _, transitions = run_chain(evaluate_normal, [0, 0], 1.0, 2, 10_000, sampler)
    assert (transitions.energy + transitions.lp).mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("step_size", [1e-3, 100])
def test_adaptation_reaches_the_target_acceptance(step_size):
    rng, state = np.random.default_rng(1), make_state(evaluate_logistic, np.zeros(30))
    rates = []
    for iteration in range(600):
        state, transition = hmc.run_transition(evaluate_logistic, state, step_size, 5, rng)
        step_size = hmc.adapt_step_size(step_size, transition.acceptance_rate, 0.8, iteration)
        rates.append(transition.acceptance_rate)
    assert np.mean(rates[200:]) == pytest.approx(0.8, abs=0.03)
