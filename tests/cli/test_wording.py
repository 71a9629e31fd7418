import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.cli.report.wording import landmarks, number, percent


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-9, 1e12))
def test_numbers_keep_three_figures(value):
    text = number(value)
    assert float(text.replace(",", "")) == pytest.approx(value, rel=0.005)
    assert not text.endswith(".")


def test_shares_are_never_rounded_to_certainty():
    assert [*map(percent, (0, 0.004, 0.5, 0.996))] == ["<1%", "<1%", "50%", ">99%"]


@settings(derandomize=True, deadline=None)
@given(st.floats(0.01, 1e5), st.booleans())
def test_quoted_times_are_few_and_within_follow_up(last, in_days):
    times = landmarks(last, in_days=in_days)
    assert 2 <= len(times) <= 6
    assert 0 < times[0] < times[-1] <= last * (1 + 1e-6)
