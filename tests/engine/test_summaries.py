import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from epikinetics_py.engine.summaries import select_draws, summarise_in_place

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.mark.parametrize(
    ("size", "ndraws", "expected"),
    [
        (20, 5, [1, 6, 10, 15, 20]),
        (4, 3, [1, 2, 4]),
        (20, 1, [1]),
        (3, None, [1, 2, 3]),
        (3, 9, [1, 2, 3]),
    ],
)
def test_draws_are_evenly_spaced_with_ties_to_even(size, ndraws, expected):
    assert (select_draws(size, ndraws) + 1).tolist() == expected


@quick
@given(st.integers(1, 5000), st.integers(1, 5000))
def test_chosen_draws_are_distinct(size, ndraws):
    assert len(np.unique(select_draws(size, ndraws))) == min(size, ndraws)


@quick
@given(
    arrays(float, array_shapes(min_side=2, max_side=9), elements=st.floats(-1e3, 1e3)),
    st.floats(0, 0.49),
    st.floats(0.5, 1),
)
def test_summaries_equal_numpys(draws, lower, upper):
    expected = {
        "mean": draws.mean(axis=-1),
        "median": np.median(draws, axis=-1),
        "sd": draws.std(axis=-1, ddof=1),
        "lower": np.quantile(draws, lower, axis=-1),
        "upper": np.quantile(draws, upper, axis=-1),
    }
    summary = summarise_in_place(draws.copy(), (lower, upper), sd=True)
    assert list(summary) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(summary[name], values, atol=1e-10)


def test_one_draw_has_no_sd():
    summary = summarise_in_place(np.array([[3.0]]), (0.1, 0.9), sd=True)
    assert np.isnan(summary.pop("sd"))
    assert all(values == 3 for values in summary.values())


def test_infinite_draws_stay_infinite_and_nan_spreads():
    draws = np.array([[1, 2, np.inf, np.inf, 3], [1, np.nan, 2, 3, 4]])
    summary = summarise_in_place(draws, (0.125, 0.9))
    assert [summary[name][0] for name in summary] == [np.inf, 3, 1.5, np.inf]
    assert all(np.isnan(values[1]) for values in summary.values())
