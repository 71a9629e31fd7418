"""Raised errors, formatted for the command line."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epikinetics_py as ek
from epikinetics_py.cli.messages import for_command_line
from epikinetics_py.messages import Argument, Message

TABLE = pd.DataFrame({"pid": [1, 2], "day": [0, 7], "titre_type": "H1", "value": [40, 80]})


def format_raised_error(function, *arguments, **options):
    with pytest.raises(ek.InputError) as caught:
        function(*arguments, **options)
    return for_command_line(caught.value.message)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (TABLE, {}, "with --exposure, or pass --no-exposure if"),
        (TABLE, {"exposure": None, "lower_limit": -1}, "--lower-limit is not positive"),
        (TABLE, {"exposure": None, "lower_limit": {"H1": "x"}}, "--lower-limit for 'H1' must"),
        (TABLE, {"exposure": None, "dilution": 1}, "or none for a continuous"),
        (TABLE.assign(value="not done"), {"exposure": None}, "--codes 'not done=skip'"),
        (TABLE.assign(value="not done"), {"exposure": None}, "--codes 'not done=<10'"),
        (TABLE.assign(day="1 2 3"), {"exposure": None}, "--date-format %d/%m/%y"),
    ],
)
def test_arguments_become_options(table, options, expected):
    assert expected in format_raised_error(ek.prepare_data, table, **options)


def test_priors_become_settings_of_one_option():
    text = format_raised_error(ek.epikinetics_priors, baseline={"sd": -1})
    assert text.startswith("--priors baseline.sd must be above 0")


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (Argument("overwrite", True), "--force"),
        (Argument("dilution", False), "--dilution none"),
        (Argument("breaks", [30, 62.5]), "--breaks 30,62.5"),
        (Argument("breaks", []), "--breaks none"),
        (Argument("date_format", "%d %b %Y"), "--date-format '%d %b %Y'"),
        (Argument("executor"), "`executor`"),
    ],
)
def test_values_are_written_as_typed_in_a_shell(argument, expected):
    assert for_command_line(Message("{argument}", argument=argument)) == expected


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(["`time`", "seed=1", "{@id}", "'", '"', "\\", " ", "{", "}"])))
def test_a_users_text_is_never_reworded(parts):
    label = "".join(parts)
    message = Message("It has {label}. Check {@id}.", label=label)
    assert for_command_line(message) == f"It has {label}. Check --id."
