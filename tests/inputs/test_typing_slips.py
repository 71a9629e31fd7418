"""What a lab is told about the slips that creep into a typed sheet."""

import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.errors import DataWarning, InputError


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        path = tmp_path / "sheet.csv"
        path.write_text("\n".join(["pid,day,last_exp_day,H1", *rows]))
        return ek.read_measurements(path, wide=["H1"], quiet=True)

    return read


@pytest.mark.parametrize(
    ("row", "remedy"),
    [
        ("1,2024-10-13,2024-09-15,320*", "move units and remarks"),
        ("1,2024-10-13,2024-09-15,40/80", "one result in a cell"),
        ("1,2024-10-13,2024-09-15,1940-01-01", "1/40 for dates"),
        ("1,45578,2024-09-15,40", "a spreadsheet's date"),
        ("1,2024-10-13,,40", "merged cell"),
    ],
)
def test_the_remedy_fits_the_slip(read, row, remedy):
    with pytest.raises(InputError, match=f"(?s)line 4.*{remedy}"):
        read("1,2024-09-15,2024-09-15,<10", "1,2024-09-22,2024-09-15,20", row)


def test_dates_as_people_write_them(read):
    table = read("1,1st August 2024,1 Aug 2024,10", "1,22nd Sept. 2024,1 Aug 2024,80")
    assert table["day"].tolist() == [pd.Timestamp(2024, 8, 1), pd.Timestamp(2024, 9, 22)]


def test_an_id_that_lost_its_zeros_is_pointed_out_but_not_named(read):
    table = read("007,0,0,10", "070,0,0,10", "7,28,0,80")
    assert table["pid"].tolist() == ["007", "070", "7"]
    (note,) = ek.account_of(table).file_notes
    assert "leading zeros" in note
    assert "line 4" in note
    assert "7" not in note
    assert ek.account_of(read("007,0,0,10", "007,9,0,10", "070,0,0,10")).file_notes == []


def test_a_titre_off_the_series_is_pointed_out(read):
    rows = [f"{pid},0,0,{10 * 2 ** (pid % 6)}" for pid in range(100)]
    options = {"dilution": 2, "lower_limit": False, "upper_limit": False}
    ek.prepare_data(read(*rows, "1,9,0,57"), **options)  # The geometric mean of 40 and 80.
    with pytest.warns(DataWarning, match=r"off the steps.*\(32 for 'H1'\)"):
        prepared = ek.prepare_data(read(*rows, "1,9,0,32"), **options)
    assert "off the steps" in prepared.account.notes[-1]
