"""Reading event times from a file in Python."""

import pandas as pd
import pytest

import epikinetics_py as ek

UNTIDY = "Autumn trial\n\nPID; Time ;EVENT;Arm\n007;10,5;yes;A\n\n010;30;no;B\n011;12;yes;B\n"


def test_an_untidy_file_joins_the_titres(tmp_path, capsys):
    (tmp_path / "events.csv").write_text(UNTIDY)
    rows = [f"{pid},{day},IgG,{60 + day}" for pid in ("007", "010", "011") for day in (0, 7)]
    (tmp_path / "titres.csv").write_text("\n".join(["pid,day,titre_type,value", *rows]))
    events = ek.read_follow_up(tmp_path / "events.csv", id="pid", formula="~ arm")
    assert events.index.tolist() == [4, 6, 7]
    assert "events.csv" in capsys.readouterr().out

    titres = ek.read_measurements(tmp_path / "titres.csv", exposure=None, quiet=True)
    joined = ek.prepare_protection_data(
        ek.prepare_data(titres, exposure=None), events, formula="~ arm"
    ).follow_up
    assert joined["participant"].tolist() == ["007", "010", "011"]
    assert joined["lower"].tolist() == [10.5, 30, 12]


def test_windows_need_no_column_of_events(tmp_path):
    table = pd.DataFrame({"well": [0, 30], "ill": [30, None]})
    table.to_excel(tmp_path / "visits.xlsx", index=False)
    columns = {"time": "well", "time_upper": "ill"}
    read = ek.read_follow_up(tmp_path / "visits.xlsx", quiet=True, **columns)
    pd.testing.assert_frame_equal(
        ek.prepare_survival_data(read, **columns).data,
        ek.prepare_survival_data(table, **columns).data,
    )


def test_a_missing_column_names_its_argument(tmp_path):
    (tmp_path / "events.csv").write_text("days,event\n3,1\n")
    with pytest.raises(ek.InputError, match="Name the right one with `time`"):
        ek.read_follow_up(tmp_path / "events.csv")


def test_columns_named_only_in_preparation_are_found_in_any_case(tmp_path):
    (tmp_path / "a.csv").write_text("TIME,EVENT,Dosed,ARM\n15,1,5,a\n30,0,10,b\n")
    table = ek.read_follow_up(tmp_path / "a.csv", quiet=True)
    prepared = ek.prepare_survival_data(table, "~ arm", origin="dosed")
    assert prepared.data[["lower", "arm"]].to_numpy().tolist() == [[10, "a"], [20, "b"]]
