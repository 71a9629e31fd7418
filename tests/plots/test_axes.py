import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.plots.axes import log2_axis, titre_breaks


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ([], [32, 64, 128, 256]),
        ([40], [40, 80, 160]),
        ([100], [50, 100, 200]),
        ([37], [32, 64, 128, 256]),
    ],
)
def test_labels_follow_the_assays_dilution_series(limits, expected):
    assert log2_axis(limits).breaks((30, 300)) == expected


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.floats(-30, 30), st.floats(2, 200), st.integers(3, 12))
def test_a_wide_axis_has_a_few_evenly_spaced_labels(low, span, most):
    breaks = np.log2(titre_breaks((2**low, 2 ** (low + span + 0.01)), most=most))
    assert 2 <= len(breaks) <= most
    assert len(set(np.diff(breaks))) == 1
    assert low - 1e-9 <= breaks[0] < breaks[-1] <= low + span + 0.011


def test_a_narrow_axis_still_has_labels():
    assert sum(70 <= value <= 110 for value in titre_breaks((70, 110))) >= 3
