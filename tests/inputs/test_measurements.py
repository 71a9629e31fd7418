import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.account import account_of
from epikinetics_py.inputs.measurements import read_measurements
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.simulate import simulate_cohort

DILUTION = {"Ancestral": 2, "Variant": None}
STUDY = simulate_cohort(participants=12, dilution=DILUTION, seed=1).iloc[:, :6]
STUDY = STUDY.astype({"group": "str"}).drop_duplicates(["pid", "day", "titre_type"])
CLEAN = STUDY.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
WIDE = STUDY.pivot(
    index=["pid", "day", "last_exp_day", "group"], columns="titre_type", values="value"
).reset_index()


def assert_is_the_study(table):
    got, expected = (prepare_data(t, "~ group", dilution=DILUTION) for t in (table, STUDY))
    pd.testing.assert_frame_equal(got.observations, expected.observations, check_exact=True)
    assert repr(got) == repr(expected)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "study.csv"
        path.write_bytes(text.encode())
        return read_measurements(path, **options)

    return read


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "headers": " PID,Day ,Last Exp Day,TITRE_TYPE, Value ,GROUP\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n", 5),
    "title": 'Flu study, "2024"\nExported by the lab,,\n\n' + CLEAN,
    "labels": CLEAN.replace("Variant", " variant", 2).replace("Primed", "PRIMED ", 3),
    "wide letters": CLEAN.replace("Naive", "\uff2eaive", 1),
    "footer": CLEAN + "Checked by the lab\n",
    "ratios": CLEAN.replace(",160,", ",1:160,").replace("<20", "< 1:20"),
    **{
        spelling: STUDY.to_csv(index=False, date_format=spelling)
        for spelling in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_text_gives_the_same_prepared_data(read, form):
    assert_is_the_study(read(FORMS[form]))


def test_wide_files_and_workbooks_give_the_same_prepared_data(read, tmp_path):
    antigens, book = ["Ancestral", "Variant"], tmp_path / "study.xlsx"
    assert_is_the_study(read(WIDE.to_csv(index=False), wide=antigens))
    stored = WIDE.assign(Variant=[v if v[0] in "<>" else float(v) for v in WIDE["Variant"]])
    people = ["last_exp_day", "group"]
    with pd.ExcelWriter(book) as writer:
        stored.drop(columns=people).to_excel(writer, sheet_name="HI", index=False, startrow=2)
        stored[["pid", *people]].drop_duplicates().to_excel(writer, sheet_name="Who", index=False)
    assert_is_the_study(read_measurements(book, wide=antigens, exposure_sheet="Who"))


def test_exposures_are_joined_from_a_file_or_a_table(read, tmp_path):
    people = STUDY[["pid", "last_exp_day", "group"]].drop_duplicates()[::-1]
    people = people.rename(columns={"pid": "Subject"})
    people.to_csv(tmp_path / "people.csv", index=False, sep=";")
    text = STUDY.drop(columns=["last_exp_day", "group"]).to_csv(index=False)
    for source in (people, tmp_path / "people.csv"):
        assert_is_the_study(read(text, exposures=source, exposure_id="subject"))
    twice = pd.concat([people, people[:1].assign(last_exp_day=pd.Timestamp("2020-01-01"))])
    for source, message in [
        (people[:-1], "(?s)study.csv: 'pid' is not among.*line 2: pid = 1"),
        (twice, "`exposures`: 'last_exp_day' varies within 1 participant"),
    ]:
        with pytest.raises(InputError, match=message):
            read(text, exposures=source, exposure_id="subject")


SMALL = """Results
Who,Days,Antigen,Titre,Flag,Lo,Hi
007,0,H1,,left,,
007,7,H1,40,none,,

7,0,H1,,,40,80
7,7,H1,,none,,
7,9,H1,ND,,,
007,7,H1,40,none,,
"""
UNFLAGGED = SMALL.replace("left", "")
NAMES = {"id": "Who", "time": "Days", "exposure": None, "biomarker": "Antigen", "value": "Titre"}
NAMES |= {"codes": {"ND": None}}


def test_the_account_covers_every_row_and_reaches_the_prepared_data(read, capsys):
    table = read(SMALL, **NAMES, censoring="Flag", lower_limit=10)
    account = account_of(table)
    assert capsys.readouterr().out == f"{account}\n"
    assert (account.rows_read, account.empty_rows, account.blank_results) == (6, 1, 2)
    assert (account.not_measured, account.duplicates, account.removed) == ({"ND": 1}, 1, 0)
    assert account.censoring == {"none": 2, "left": 1, "right": 0, "interval": 0}
    assert prepare_data(table).account == account
    assert prepare_data(table[:2]).account.facts()["Removed after reading"] == "1"
    assert "007" not in repr(account.to_record())


def test_a_limit_alone_never_makes_a_blank_censored(read, capsys):
    assert read(UNFLAGGED, **NAMES, lower_limit=10, quiet=True).index.tolist() == [4, 9]
    assert capsys.readouterr().out == ""


def test_a_blank_with_bounds_is_kept_and_ids_stay_distinct(read):
    table = read(UNFLAGGED, **NAMES, lower_bound="lo", upper_bound="hi")
    rows = prepare_data(table.merge(pd.DataFrame({"pid": ["007", "7"]}))).observations
    assert rows["participant"].tolist() == ["007", "007", "7"]
    assert rows["censoring"].tolist() == ["none", "none", "interval"]


def test_bounds_need_no_column_of_values(read):
    table = read(
        "pid,day,titre_type,lo,hi\n1,0,A,0,10\n", exposure=None, lower_bound="lo", upper_bound="hi"
    )
    assert prepare_data(table).observations["interval_upper"].tolist() == [np.log2(10)]


def test_a_skipped_row_does_not_turn_numbers_into_categories(read):
    table = read("pid,day,titre_type,value,age\n,days,,,years\n1,0,A,40,34.5\n", exposure=None)
    assert table["age"].tolist() == [34.5]


def test_logarithms_are_never_taken_for_titres(read):
    with pytest.raises(InputError, match="was read with scale='log2'"):
        prepare_data(read(UNFLAGGED, **NAMES, scale="log2"))


def test_the_files_own_names_still_work(read):
    options = {"censoring": "Flag", "lower_limit": 10}
    prepared = prepare_data(read(SMALL, **NAMES, **options), **NAMES, **options)
    assert prepared.observations["censoring"].tolist() == ["left", "none", "none"]


def test_later_errors_cite_the_files_lines(read):
    table = read("Title\n\npid,day,last_exp_day,A,B\n1,5,0,8,8\n\n2,5,9,8,8\n", wide=["A", "B"])
    with pytest.raises(InputError, match="before the exposure in 1 line:\n  line 6: day = 5"):
        prepare_data(table)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("1,03/04/2021,01/02/2021,A,40", {}, "(?s)ambiguous.*line 2.*`date_format`"),
        ('1,5,0,A,"10,240"', {}, "(?s)ambiguous.*line 2.*decimal="),
        ("1,5,0,A,NA", {}, "(?s)study.csv: 'value' holds 'NA'.*`codes`"),
        ("1,5,0,A,", {}, "Every result is blank"),
        (",5,0,A,40", {}, "'pid' is missing"),
        ("1,5,0,A,40", {"time": "pid"}, "both name"),
        ("1,5,0,A,40", {"exposure": "dose"}, "'dose', which the table lacks.*exposure=None"),
        ("1,5,0,A,40", {"wide": "value"}, "must be a list"),
        ("1,5,0,A,40", {"wide": ["value"], "censoring": "x"}, "is for long files"),
        ("1,5,0,A,40", {"exposure_id": "x"}, "is not given"),
    ],
)
def test_refusals(read, row, options, message):
    with pytest.raises(InputError, match=message):
        read(f"pid,day,last_exp_day,titre_type,value\n{row}\n", **options)


def test_dates_that_a_spreadsheet_half_converted_are_refused(read):
    days = [f"2021-0{day}-04" for day in range(1, 5)] + [f"2{day}/04/2021" for day in range(4)]
    text = STUDY[:8].assign(day=days).to_csv(index=False)
    with pytest.raises(InputError, match="swapped the day and the month"):
        read(text)


def test_delta_reads_as_pandas_reads_it(dataset):
    delta = dataset("delta")
    path = Path(os.environ["EPIKINETICS_DATA_DIR"]) / "delta.csv"
    table = read_measurements(path, lower_limit=40, upper_limit=2560)
    expected = prepare_data(delta, lower_limit=40, upper_limit=2560)
    pd.testing.assert_frame_equal(prepare_data(table).observations, expected.observations)
    assert account_of(table).censoring == {"none": 2003, "left": 126, "right": 126, "interval": 0}
