import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from epikinetics_py.engine.coordinates import NormalPriors, Softplus, Whitening

PRIORS = NormalPriors(np.array([6, 0.002, 0]), np.array([2, 0.005, 1]), np.array([0, 1, 1], bool))
PLAIN = Softplus(np.zeros(3, bool), np.ones(3))


def test_prior_quantiles_are_those_of_truncated_normals():
    expected = stats.truncnorm.ppf(0.2, [-np.inf, -0.4, 0], np.inf, PRIORS.mean, PRIORS.sd)
    np.testing.assert_allclose(PRIORS.quantile(np.full(3, 0.2)), expected)


@pytest.mark.parametrize(("scale", "floor"), [(1, 0.25), (3, 0.25), (0.1, 0.5)])
def test_a_floored_half_normal_has_an_inverse_gaussian_precision(scale, floor):
    priors = NormalPriors(np.zeros(1), np.array([scale]), np.ones(1, bool), np.array([floor]))
    precision = stats.invgauss(scale / floor, scale=scale**-2)
    probability = np.array([[0.001], [0.3], [0.999]])
    sd = priors.quantile(probability)
    np.testing.assert_allclose(sd, precision.isf(probability) ** -0.5, rtol=1e-6)
    expected = (precision.logpdf(sd**-2) - 3 * np.log(sd))[:, 0]
    np.testing.assert_allclose(np.diff(priors.log_density(sd)), np.diff(expected))


def test_newton_steps_reach_the_mode_of_a_floored_prior():
    priors = NormalPriors(np.zeros(1), np.ones(1), np.ones(1, bool), np.array([0.5]))
    softplus, free, grid = Softplus(priors.positive, priors.sd), np.array([-3.0]), np.c_[-3:3:1e-4]
    for _ in range(60):
        free = free + softplus.newton_step(priors, free, np.zeros(1), np.zeros((1, 1)))[0]
    density = priors.log_density(softplus.value(grid)) + softplus.log_jacobian(grid)
    np.testing.assert_allclose(free, grid[density.argmax()], atol=1e-3)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(-30, 30), min_size=3, max_size=3), st.floats(1e-4, 1e4))
def test_the_softplus_inverts_and_knows_its_jacobian(free, unit):
    softplus, free = Softplus(PRIORS.positive, np.full(3, unit)), np.array(free)
    np.testing.assert_allclose(softplus.free(softplus.value(free)), free, atol=1e-9)
    slopes = (softplus.value(free + 1e-5) - softplus.value(free - 1e-5)) / 2e-5
    assert softplus.log_jacobian(free) == pytest.approx(np.log(slopes).sum(), abs=1e-6)


def test_a_lognormal_gets_a_log_and_a_parameter_near_zero_does_not():
    normal = np.random.default_rng(1).standard_normal((2000, 3))
    draws = np.column_stack([normal[:, 0], np.exp(0.5 * normal[:, 1]), np.abs(1 + normal[:, 2])])
    free = Softplus.suited_to(PRIORS, draws).free(draws)
    assert np.abs(stats.skew(free)).max() < 0.5
    assert stats.skew(draws[:, 1]) > 1
    assert stats.skew(np.log(draws[:, 2])) < -1


def test_one_newton_step_solves_a_normal_model():
    priors = NormalPriors(PRIORS.mean, PRIORS.sd, PLAIN.positive)
    information, estimate = np.array([[4, 1, 0], [1, 9, 2], [0, 2, 1.0]]), np.array([1, 2, 3.0])
    step, covariance = PLAIN.newton_step(priors, np.zeros(3), information @ estimate, information)
    precision = information + np.diag(priors.sd**-2)
    np.testing.assert_allclose(covariance @ precision, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(
        precision @ step, information @ estimate + priors.mean / priors.sd**2
    )


def test_the_covariance_follows_evidence_and_not_noise():
    size = 30
    guess = Whitening(Softplus(np.zeros(size, bool), np.ones(size)), np.zeros(size), np.eye(size))
    noise = np.random.default_rng(1).standard_normal((4, 10, size))
    assert np.linalg.cond(np.cov(noise.reshape(-1, size).T)) > 20
    assert np.linalg.cond(guess.corrected_by(noise).covariance) < 2
    wide = np.random.default_rng(1).standard_normal((4, 500, size)) * np.r_[3, np.ones(size - 1)]
    assert guess.corrected_by(wide).covariance[0, 0] == pytest.approx(9, rel=0.2)


def test_only_a_steep_direction_is_narrowed():
    gradients = np.random.default_rng(1).standard_normal((5000, 3)) * [1, 16, 0.1]
    eased = Whitening(PLAIN, np.zeros(3), np.eye(3)).eased_by(gradients)
    np.testing.assert_allclose(eased.covariance, np.diag([1, 1 / 16, 1]), atol=0.01, rtol=0.05)
