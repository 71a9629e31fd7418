from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text

from epikinetics_py.plots.text import interval_name, number_labels, plain


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.text("$\\a_ \n"), st.none() | st.integers(1, 30))
def test_no_text_becomes_mathematics(text, width):
    assert not any(is_math_text(line) for line in plain(text, width).splitlines())


def test_text_wraps_by_line_and_stays_bounded():
    assert plain("one two three\nfour", 8) == "one two\nthree\nfour"
    assert len(plain("word " * 1000, 20)) < 130


def test_numbers_are_written_as_a_lab_would():
    values = [0, 0.0625, 2.5, 40.00000000000001, 2560, 2**20, 2**40, 2**-20]
    expected = ["0", "0.0625", "2.5", "40", "2,560", "1,048,576", "1.1e+12", "9.5e-7"]
    assert number_labels(values) == expected


def test_an_uneven_interval_gives_its_ends():
    assert interval_name((0.025, 0.975)) == "95% interval"
    assert interval_name((0.1, 0.95)) == "85% interval (10% to 95%)"


def test_no_word_is_left_alone_on_the_last_line():
    assert plain("against a latent IgG titre of 100", 30) == "against a latent IgG\ntitre of 100"
