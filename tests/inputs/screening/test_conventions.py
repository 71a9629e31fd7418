"""Codes whose direction is a convention, and results that would vanish."""

import numpy as np
import openpyxl
import pytest
from openpyxl.styles import Font

import epikinetics_py as ek
from epikinetics_py.messages import Argument


def test_a_column_named_alive_is_not_read_as_deaths(people, catch_error):
    people["Alive"] = np.where(people.pop("event"), "no", "yes")
    error = catch_error(ek.prepare_survival_data, people, event="Alive")
    assert error.remedies == (Argument("event_value", "no"), Argument("event_value", "yes"))
    prepared = ek.prepare_survival_data(people, event="Alive", event_value="no")
    assert prepared.events.happened.sum() == 18


def test_events_that_all_fall_on_the_last_day_are_censoring(people, titres, prepare, catch_error):
    people["event"] = 1 - people["event"]
    assert "end of follow-up" in str(catch_error(ek.prepare_survival_data, people))
    assert catch_error(ek.prepare_protection_data, prepare(titres), people).column == "event"
    assert ek.prepare_survival_data(people, event_value=1).events.happened.sum() == 22


def test_a_description_that_contradicts_the_event_code_is_refused(people, catch_error):
    people["time"] -= people.index * (people["event"] == 0)
    people["outcome"] = np.where(people["event"], "Infected", "Censored")
    assert ek.prepare_survival_data(people).events.happened.sum() == 18
    error = catch_error(ek.prepare_survival_data, people.assign(event=1 - people["event"]))
    assert "'outcome' describes" in str(error)


def test_monolix_statuses_are_refused_with_their_translation(titres, prepare, catch_error):
    below, above = titres["value"] < 12, titres["value"] > 900
    table = titres.assign(value=titres["value"].clip(12, 900), cens=below * 1 - above * 1)
    options = {"censoring": "cens", "lower_limit": 12, "upper_limit": 900}
    for values in (table["value"], table["value"].mask(below | above)):
        error = catch_error(prepare, table.assign(value=values), **options)
        assert error.remedies[0].value == {1: "left", -1: "right"}
        prepared = prepare(
            table.assign(value=values), censoring_codes={1: "left", -1: "right"}, **options
        )
        counts = prepared.account.censoring
        assert (counts["left"], counts["right"]) == (below.sum(), above.sum())


def test_a_flag_that_marks_detected_results_is_refused(titres, prepare, catch_error):
    detected = titres["value"] >= 12
    table = titres.assign(value=titres["value"].where(detected, 0), detected=detected * 1)
    options = {"censoring": "detected", "lower_limit": 12}
    error = catch_error(prepare, table, **options)
    assert (error.column, error.remedies[0].value) == ("detected", {0: "left", 1: "none"})
    prepared = prepare(table, censoring_codes={0: "left", 1: "none"}, **options)
    assert prepared.account.censoring["left"] == (~detected).sum()


@pytest.mark.parametrize(
    ("name", "flagged", "unflagged"),
    [("comment", "Below LLOQ", ""), ("qualifier", "<", "="), ("BLQ", 1, 0), ("call", "neg", "pos")],
)
def test_a_blank_that_another_column_explains_is_never_skipped(
    titres, tmp_path, prepare, catch_error, name, flagged, unflagged
):
    below, path = titres["value"] < 12, tmp_path / "titres.csv"
    titres[name] = np.where(below, flagged, unflagged)
    titres.assign(value=titres["value"].mask(below)).to_csv(path, index=False)
    error = catch_error(ek.read_measurements, path, exposure=None)
    assert error.rows == (titres.index[below] + 2).tolist()
    remedies = {remedy.name: remedy.value for remedy in error.remedies if remedy.name != "confirm"}
    table = ek.read_measurements(path, exposure=None, lower_limit=12, **remedies)
    assert prepare(table).account.censoring["left"] == below.sum()


def test_a_substituted_value_with_a_flag_is_not_a_reading(titres, prepare, catch_error):
    below = titres["value"].rank() <= 2  # Too few to pile up.
    table = titres.assign(value=titres["value"].mask(below, 1.5), flag=np.where(below, "<LOD", ""))
    assert catch_error(prepare, table).rows == titres.index[below].tolist()


def test_labels_that_only_look_like_marks_pass(titres, tmp_path):
    titres["age_group"] = np.repeat(np.resize(["<18", "18-64", ">65"], 40), 5)
    titres["side"] = np.resize(["left", "right"], 200)
    titres.assign(value=titres["value"].mask(titres.index % 11 == 0)).to_csv(tmp_path / "a.csv")
    table = ek.read_measurements(tmp_path / "a.csv", exposure=None)
    assert ek.prepare_data(table).account.blank_results == 19


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    return book


def list_rows(table):
    return [list(table), *table.to_numpy().tolist()]


def test_struck_out_and_collapsed_rows_need_a_choice(people, tmp_path, catch_error):
    book, path = make_workbook(Events=list_rows(people)), tmp_path / "events.xlsx"
    book["Events"]["B5"].font = Font(strike=True)
    book["Events"].row_dimensions.group(10, 11, hidden=True)
    book.save(path)
    assert catch_error(ek.read_follow_up, path).rows == [5, 10, 11]
    assert len(ek.read_follow_up(path, hidden_rows="read")) == 40
    kept = ek.read_follow_up(path, hidden_rows="skip")
    assert kept["pid"].tolist() == people["pid"].drop([3, 8, 9]).tolist()


@pytest.mark.parametrize("form", ["hidden", "headless"])
def test_a_second_sheet_of_results_is_never_passed_over(titres, tmp_path, catch_error, form):
    rest = list_rows(titres[100:])[form == "headless" :]
    book = make_workbook(Spring=list_rows(titres[:100]), Autumn=rest)
    book["Autumn"].sheet_state = "hidden" if form == "hidden" else "visible"
    book.save(tmp_path / "a.xlsx")
    error = catch_error(ek.read_measurements, tmp_path / "a.xlsx", exposure=None)
    assert error.values == ["Spring", "Autumn"]


def test_sheets_of_other_tables_need_no_choice(titres, people, tmp_path):
    book = make_workbook(Notes=[["Read me"]], Sheet1=list_rows(titres), Sheet2=list_rows(people))
    book.save(tmp_path / "a.xlsx")
    assert len(ek.read_measurements(tmp_path / "a.xlsx", exposure=None)) == 200
    assert len(ek.read_follow_up(tmp_path / "a.xlsx", id="pid")) == 40
