import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.dates import elapsed, read_times

SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d %H:%M:%S", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%d%b%Y", "%d/%m/%Y %H:%M", " %Y-%m-%d "),
]


def read(values, **options):
    return read_times(pd.Series(values, name="day"), **options)[0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.dates(dt.date(1950, 1, 1), dt.date(2100, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(SPELLINGS),
)
def test_dates_are_read_rightly_or_called_ambiguous(dates, spelling):
    text = [date.strftime(spelling) for date in dates]
    expected = np.array(dates, dtype="datetime64[us]")
    swappable = all(d.day <= 12 for d in dates) and any(d.day != d.month for d in dates)
    if swappable and "%m" in spelling and not spelling.strip().startswith("%Y"):
        with pytest.raises(InputError, match="ambiguous"):
            read(text)
    else:
        np.testing.assert_array_equal(read(text).values, expected)
    np.testing.assert_array_equal(read(text, date_format=spelling.strip()).values, expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2021-03-01", "2021-03-02", "2021-02-30"], "row 2: day = '2021-02-30'"),
        (["2021-03-01", "2021-03"], "row 1"),
        (["2021-03-01", "today"], "row 1"),
        (["2021-03-01", "0221-03-01"], "row 1"),
        (["15/04/21"], "date_format"),
        (["15/04/2021", "16/04/2021", "04/17/2021"], "(?s)mixes.*row 2"),
        (["1", "2", "soon"], "(?s)not a number.*row 2"),
        ([20210228, 20210301], "%Y%m%d"),
        (["2021-03-01T00:00Z", "2021-03-02T00:00"], "time zone"),
        ([True, False], "not a date"),
    ],
)
def test_doubtful_times_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        read(values)


@pytest.mark.parametrize(
    ("end", "start", "options", "days"),
    [
        (12.5, 2, {}, 10.5),
        ("12", 2, {}, 10),
        (pd.Timedelta(hours=36), 0, {}, 1.5),
        (dt.date(2024, 3, 1), "2024-02-28", {}, 2),
        (pd.Timestamp("2024-01-02 06:00"), dt.date(2024, 1, 1), {}, 1.25),
        ("2024-01-02T06:00+06:00", pd.Timestamp("2024-01-01", tz="UTC"), {}, 1),
        (20210301, 20210228, {"date_format": "%Y%m%d"}, 1),
        ("03/04/2021", "2021-04-01", {"date_format": "%d/%m/%Y"}, 2),
    ],
)
def test_elapsed_days(end, start, options, days):
    assert elapsed(*read_times(pd.Series([end]), pd.Series([start]), **options)) == [days]


@pytest.mark.parametrize("start", [3, pd.Timestamp("2024-01-01", tz="UTC")])
def test_kinds_of_time_cannot_be_mixed(start):
    with pytest.raises(InputError, match="same form"):
        read_times(pd.Series(["2024-01-02"]), pd.Series([start]))


@pytest.mark.parametrize("date_format", ["dd/mm/yyyy", "%d/%M/%Y", "mixed", "%d/%m/%Y%Q", 3])
def test_unusable_formats(date_format):
    with pytest.raises(InputError, match="date_format"):
        read(["01/02/2021"], date_format=date_format)
