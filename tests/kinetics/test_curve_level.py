import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.kinetics.curve import TWO_SLOPES

rate, span = st.floats(0, 3), st.floats(0, 300)
curves = st.tuples(st.floats(-10, 10), span, span, rate, rate, rate)


def test_published_values():
    parameters = dict(zip(TWO_SLOPES.parameters, (6, 10, 50, 0.25, 0.02, 0.002), strict=True))
    levels = TWO_SLOPES.level(parameters, np.array([0, 10, 60, 100]))
    np.testing.assert_allclose(levels, [6, 8.5, 7.5, 7.42])
    assert np.isclose(TWO_SLOPES.level(parameters, 60), 7.5)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(curves, min_size=1, max_size=4), st.lists(st.floats(0, 900), min_size=1, max_size=6)
)
def test_every_layout_of_arrays_gives_the_piecewise_curve(level_by_hand, draws, times):
    expected = np.array([[level_by_hand(time, *draw) for draw in draws] for time in times])
    flat = dict(zip(TWO_SLOPES.parameters, np.array(draws).T, strict=True))
    column = np.array(times)[:, None]
    for shape in [(-1,), (1, -1), (1, 1, -1)]:
        levels = TWO_SLOPES.level({name: v.reshape(shape) for name, v in flat.items()}, column)
        np.testing.assert_allclose(levels.reshape(expected.shape), expected, atol=1e-10)
