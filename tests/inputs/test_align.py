import datetime as dt

import numpy as np
import pandas as pd
import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.align import align_time_to_reference


@pytest.fixture
def visits():
    return pd.DataFrame(
        {
            "id": ["a", "a", "b", "b"],
            "day": ["2024-01-08", "2024-01-17", "2024-01-30", "2024-02-15"],
            "dose": ["2024-01-10", "2024-01-10", "2024-02-01", "2024-02-01"],
        },
        index=[7, 7, 3, 1],
    )


def test_a_column_of_references(visits):
    aligned = align_time_to_reference(visits, "day", "dose", id="id")
    assert aligned["time_since_reference"].tolist() == [-2, 7, -2, 14]
    pd.testing.assert_frame_equal(aligned.iloc[:, :-1], visits)


@pytest.mark.parametrize("date", ["2024-01-01", dt.date(2024, 1, 1), np.datetime64("2024-01-01")])
def test_one_reference(visits, date):
    assert align_time_to_reference(visits, "day", date, time="t")["t"].tolist() == [7, 16, 29, 45]


def test_missing_dates_are_counted_or_kept(visits):
    visits["dose"] = [None, "2024-01-10", "", ""]
    with pytest.raises(InputError, match="0 measurement dates and 3 reference dates"):
        align_time_to_reference(visits, "day", "dose")
    kept = align_time_to_reference(visits, "day", "dose", id="id", missing="keep", time="t")
    np.testing.assert_array_equal(kept["t"], [np.nan, 7, np.nan, np.nan])
    blank = visits.assign(dose=np.nan)
    kept = align_time_to_reference(blank, "day", "dose", id="id", missing="keep", time="t")
    assert kept["t"].isna().all()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"time": "day"}, "already has"),
        ({}, {"reference": "dsoe"}, "Did you mean 'dose'"),
        ({}, {"reference": None}, "one date"),
        ({"id": "a"}, {"id": "id"}, r"varies within 1 participant \('a'\)"),
        ({"id": None}, {"id": "id"}, "'id' is missing"),
        ({"day": "2024-01-08 09:30"}, {}, "time of day"),
    ],
)
def test_refusals(visits, changes, options, message):
    with pytest.raises(InputError, match=message):
        align_time_to_reference(visits.assign(**changes), "day", **{"reference": "dose", **options})
