"""A posterior with a funnel is either sampled correctly or reported as unconverged."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp, ndtr

import epikinetics_py as ek
from epikinetics_py.engine import sampling

pytestmark = [
    pytest.mark.stan,
    pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning"),
]

# P(noise SD < 0.03) under R's half-Normal prior, by numerical integration.
EXACT_PROBABILITY = 0.160
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 11))]


def prepare_funnel(**options):
    """A curve can pass through every dilution interval, so the data allow a noise SD of 0."""
    settings = {"curve": "one_slope", "dilution": 2, "lower_limit": 5, "upper_limit": 20480}
    cohort = ek.simulate_cohort(
        seed=8,
        participants=6,
        biomarkers=["H1"],
        groups=None,
        visits=(0, 7, 14, 60, 180),
        dropout=0,
        observation_sd=0.22,
        participant_sd={"baseline": 0.8, "boost_rate": 0, "waning_rate": 0},
        **settings,
    )
    return ek.prepare_data(cohort, participant_parameters=["baseline"], **settings, **options)


@pytest.mark.parametrize("seed", SEEDS)
def test_under_rs_prior_the_fit_is_right_or_unconverged(seed):
    fit = ek.fit_epikinetics(prepare_funnel(defaults="r"), seed=seed, progress=False)
    is_small = (fit.posterior.variables["observation_sd"] < 0.03).astype(float)
    if fit.converged:
        error = array_stats.mcse(is_small, method="mean")
        assert is_small.mean() == pytest.approx(EXACT_PROBABILITY, abs=3 * error)
    else:
        assert "diverged" in ek.diagnose_epikinetics(fit, quiet=True).verdict


@pytest.fixture(scope="module")
def integrated_noise_sd():
    """The posterior mean of the noise SD under the default prior, and its standard error.

    It is found by importance sampling, with each participant's baseline integrated on a grid.
    """
    prepared = prepare_funnel()
    fit = ek.fit_epikinetics(prepared, seed=99, progress=False)  # Only shapes the proposal.
    model, rows = prepared.as_model(), prepared.observations
    logs = np.log(model.shared_draws(fit.posterior))
    proposal = stats.multivariate_t(logs.mean(axis=0), np.cov(logs.T), df=4, seed=1)
    shared = np.exp(points := proposal.rvs(10_000))
    baseline, peak, boost, waning, spread, noise = shared.T[..., None]
    log_weight = model.priors.log_density(shared) + points.sum(axis=1) - proposal.logpdf(points)
    for _, person in rows.groupby("participant_index", observed=True):
        grid = person["interval_lower"].iloc[0] + np.linspace(-2, 3, 101)
        likelihood = stats.norm.pdf(grid, baseline, spread)
        for row in person.itertuples():
            time = row.time_since_exposure
            level = grid + boost * np.minimum(time, peak) - waning * np.maximum(time - peak, 0)
            ends = (row.interval_upper, row.interval_lower)
            likelihood *= np.subtract(*(ndtr((end - level) / noise) for end in ends))
        log_weight += np.log(likelihood.sum(axis=1) + 1e-300)
    weight = np.exp(log_weight - logsumexp(log_weight))
    mean = weight @ noise[:, 0]
    return mean, np.linalg.norm(weight * (noise[:, 0] - mean))


@pytest.mark.parametrize("seed", SEEDS)
def test_under_the_default_prior_the_fit_converges_and_is_right(seed, integrated_noise_sd):
    fit = ek.fit_epikinetics(prepare_funnel(), seed=seed, progress=False)
    draws, (expected, expected_error) = (
        fit.posterior.variables["observation_sd"],
        integrated_noise_sd,
    )
    error = np.hypot(array_stats.mcse(draws, method="mean"), expected_error)
    assert fit.converged
    assert error < 0.05 * expected
    assert draws.mean() == pytest.approx(expected, abs=4 * error)


def test_the_kept_draws_are_the_last_segments_of_one_kernel(monkeypatch):
    """After a restart, no earlier draw is kept and no later one is dropped."""
    run_segments, calls = sampling.SegmentRunner.run_segments, []

    def record_segments(self, segments):
        calls.append((segments, run_segments(self, segments)))
        return calls[-1][1]

    monkeypatch.setattr(sampling.SegmentRunner, "run_segments", record_segments)
    monkeypatch.setattr(sampling, "ACCEPTANCE", 0.2)
    fit = ek.fit_epikinetics(prepare_funnel(), iter_sampling=500, seed=1, progress=False)
    assert fit.computation.divergence_restarts > 0
    kept = calls[-4:]  # 500 draws of two iterations each, in blocks of 250 iterations
    kernels = {(segment.data, segment.step_size) for segments, _ in kept for segment in segments}
    assert len(kernels) == 1
    expected = np.hstack([[trace.stats["lp"] for trace in traces] for _, traces in kept])
    np.testing.assert_array_equal(fit.posterior.sample_stats["lp"], expected)
