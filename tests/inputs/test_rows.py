import pandas as pd
import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import refuse_rows


def test_the_message_counts_all_rows_and_quotes_the_first_five():
    column = pd.Series([1, *range(-7, 0)], index=list("abcdefgh"), name="titre")
    with pytest.raises(InputError) as caught:
        refuse_rows((column < 0).to_numpy(), "It is negative", "Fix it.", column)
    lines = str(caught.value).splitlines()
    assert lines[:2] == ["It is negative in 7 rows:", "  row 'b': titre = -7"]
    assert lines[6:] == ["  and 2 more: 'g', 'h'", "Fix it."]


def test_an_index_of_line_numbers_is_quoted_as_lines():
    column = pd.Series([None], index=pd.Index([12], name="line"), name="titre")
    with pytest.raises(InputError, match="in 1 line:\n  line 12: titre = blank"):
        refuse_rows(column.isna().to_numpy(), "It is missing", "Fix it.", column)
