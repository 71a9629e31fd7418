"""The record of an automatic choice."""

import json

import pytest

from epikinetics_py.choices import Choice, decode_choices, encode_choices, format_choices


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (True, "yes"),
        (False, "no"),
        ("fitted", "fitted"),
        ((30.0, 182.625), "30, 182.625"),
        ((), "none"),
        ({"H1": 2.0, "IgG": None}, "H1=2, IgG=none"),
    ],
)
def test_a_choice_survives_json_and_is_printed(value, expected):
    choices = (Choice("option", value, "The evidence."),)
    restored = decode_choices(json.loads(json.dumps({"choices": encode_choices(choices)})))
    assert restored == choices
    assert format_choices(restored) == {"Auto option": f"{expected}. The evidence."}


def test_metadata_without_choices_decode_to_none():
    assert decode_choices({"curve": "two_slopes"}) == ()
