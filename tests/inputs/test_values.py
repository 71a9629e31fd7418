import math

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.values import Value, parse_value, read_values

QUICK = settings(derandomize=True, max_examples=200, deadline=None)
MARKS = {
    "": (0, False),
    "<": (-1, False),
    "\uff1c": (-1, False),
    ">": (1, False),
    "≤": (-1, True),
    "<=": (-1, True),
    "≥": (1, True),
    ">=": (1, True),
}


def through_a_column(text):
    values = read_values(pd.Series([text], name="titre"))
    return Value(float(values.number[0]), int(values.side[0]), bool(values.inclusive[0]))


@QUICK
@given(
    st.sampled_from(list(MARKS)),
    st.sampled_from(["", " ", "\xa0", "  "]),
    st.sampled_from(["", "1:", "1/", "1 : "]),
    st.floats(1, 1e30),
)
def test_any_spelling_gives_its_number_and_side(mark, gap, ratio, number):
    text = f"{gap}{mark}{gap}{ratio}{number!r}{gap}"
    assert parse_value(text) == through_a_column(text) == Value(number, *MARKS[mark])


@QUICK
@given(st.text() | st.text("<>≤=1024.:/,_ eE-+LOQUnaif²", max_size=7))
def test_any_text_gives_a_value_or_our_error(text):
    try:
        value = parse_value(text)
    except InputError:
        if text.strip():
            with pytest.raises(InputError):
                through_a_column(text)
        return
    assert math.isfinite(value.number) or "LOQ" in text.upper()
    assert str(parse_value(str(value))) == str(through_a_column(text)) == str(value)


@pytest.mark.parametrize(
    "text",
    [
        *("10²", "1_0", "nan", "inf", "1e999", "2:40", "1:0", "1:-4", "<", "<<10", "<>10"),
        *("40-80", "LLOQ", ">LLOQ", "<ULOQ", "<LOD", "10 240", "40*", "01:40", "0x10"),
    ],
)
def test_what_is_not_a_result(text):
    with pytest.raises(InputError):
        through_a_column(text)


def test_codes_match_numbers_by_value_and_words_in_any_case():
    column = pd.Series([5, "5.0", " nd", "ND", "neg", 50, None], name="titre")
    values = read_values(column, {5: "<40", "ND": None, "NEG": "<LLOQ", "unused": 1})
    assert values.side.tolist() == [-1, -1, 0, 0, -1, 0, 0]
    assert values.number[[0, 1, 5]].tolist() == [40, 40, 50]
    assert values.blank.tolist() == [False] * 6 + [True]
    assert values.not_measured == {"ND": 2}
    assert values.recoded == {"5 as <40": 2, "NEG as <LLOQ": 1}


@pytest.mark.parametrize(
    ("cells", "codes", "message"),
    [
        (["ND", "QNS", "ND"], None, "(?s)'ND', 'QNS'.* in 3 rows.*not done or not detected"),
        (["10,240"], None, "decimals or thousands"),
        (["01:40:00"], None, "times of day"),
        ([1], ["ND"], "must be a mapping"),
        ([1], {"ND": "low"}, "cannot be 'low'"),
        ([1], {"": None}, "a word or a number"),
        ([1], {"ND": None, "nd": "<10"}, "two meanings"),
    ],
)
def test_refusals(cells, codes, message):
    with pytest.raises(InputError, match=message):
        read_values(pd.Series(cells, name="titre"), codes)
