"""The simultaneous band has the level that it claims, and the power that the study needs."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from validation.bands import Band, cumulative_counts, simultaneous_band


def test_counts_are_of_ranks_at_most_each_value():
    assert cumulative_counts(np.array([[0, 3], [2, 3], [2, 1]]), 3).tolist() == [
        [1, 1, 3, 3],
        [0, 1, 1, 3],
    ]


@pytest.mark.parametrize("error", [0.05, 0.3])
def test_the_level_equals_a_count_of_every_outcome(error):
    band = Band.pointwise(6, 3, error)
    inside = band.holds(np.array(list(product(range(4), repeat=6))).T)
    assert 0 < inside.mean() < 1
    assert band.level() == pytest.approx(inside.mean(), abs=1e-12)


def test_uniform_ranks_fail_one_study_in_a_hundred():
    studies, quantities, rng = 6000, 6, np.random.default_rng(1)
    band = simultaneous_band(200, 99, quantities, 0.99)
    inside = band.holds(rng.integers(100, size=(200, studies * quantities), dtype=np.int8))
    failing = 1 - inside.reshape(studies, quantities).all(axis=1).mean()
    assert failing == pytest.approx(0.01, abs=3 * np.sqrt(0.01 * 0.99 / studies))


def test_the_band_is_valid_and_no_wider_than_it_need_be():
    assert 0.009 < 35 * (1 - simultaneous_band(200, 99, 35, 0.99).level()) <= 0.01


@pytest.mark.parametrize(("shift", "spread"), [(0.5, 1), (-0.5, 1), (0, 1.7), (0, 0.5)])
def test_a_posterior_that_is_biased_or_of_the_wrong_width_fails(shift, spread):
    rng = np.random.default_rng(2)
    ranks = rng.binomial(99, norm.cdf(rng.normal(shift, spread, (200, 100))))
    assert simultaneous_band(200, 99, 35, 0.99).holds(ranks).mean() < 0.1
