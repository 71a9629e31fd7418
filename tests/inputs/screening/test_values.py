"""Codes and typing errors, pile-ups, and what spreadsheets do to values."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.messages import Argument


@pytest.mark.parametrize("day", [1800, 28 + 365, 28 - 365])
def test_one_mistyped_day_is_refused(titres, prepare, catch_error, day):
    titres.loc[17, "day"] = day
    error = catch_error(prepare, titres, pre_exposure="baseline")
    assert (error.rows, error.remedies) == ([17], (Argument("confirm", "outlying_times"),))
    prepared = prepare(titres, pre_exposure="baseline", confirm="outlying_times")
    assert "outlying_times" in prepared.account.notes[-1]


def test_a_code_for_every_censored_time_is_refused(people, catch_error):
    people["time"] = people["time"].where(people["event"] == 1, 9999)
    assert catch_error(ek.prepare_survival_data, people).values == [9999] * 22


@pytest.mark.parametrize(("code", "scale"), [(99999, "natural"), (999, "natural"), (-99, "log2")])
def test_a_code_among_results_is_refused(titres, prepare, catch_error, code, scale):
    values = titres["value"] if scale == "natural" else np.log2(titres["value"])
    table = titres.assign(value=values.mask(titres.index % 20 == 3, code))
    error = catch_error(prepare, table, scale=scale)
    assert error.remedies[0] == Argument("codes", {code: None})
    assert len(prepare(table, scale=scale, codes={code: None}).data) == 190


@pytest.mark.parametrize("factor", [1000, 1e-4])
def test_a_misplaced_decimal_mark_is_refused(titres, prepare, catch_error, factor):
    titres.loc[41, "value"] *= factor
    assert catch_error(prepare, titres).rows == [41]


@pytest.mark.parametrize(
    ("values", "code"),
    [([1, 2], 9), ([22.5, 31.2, 27.9, 24.4], 99.9), ([0, 3, 12, 25, 40], -9), ([34, 51, 62], 450)],
)
def test_a_code_in_a_covariate_is_refused_by_every_model(
    titres, people, prepare, catch_error, values, code
):
    people["x"] = np.where(people.index.isin([5, 6, 30]), code, np.resize(values, 40))
    assert catch_error(ek.prepare_survival_data, people, "~ x").rows == [5, 6, 30]
    assert catch_error(ek.prepare_protection_data, prepare(titres), people, formula="~ x").rows == [
        5,
        6,
        30,
    ]
    assert set(catch_error(prepare, titres.merge(people[["pid", "x"]]), "~ x").values) == {code}


def test_one_person_aged_99_passes(people):
    people["age"] = np.append(np.linspace(20, 85, 39).round(), 99)
    assert len(ek.prepare_survival_data(people, "~ age").data) == 40


@pytest.mark.parametrize(("name", "values"), [("site_no", [101, 102, 205]), ("v", [0, 1, 2, 3])])
def test_numbered_groups_do_not_get_a_slope(titres, prepare, catch_error, name, values):
    titres[name] = np.repeat(np.resize(values, 40), 5)
    formula, confirm = catch_error(prepare, titres, f"~ {name}").remedies
    assert len(prepare(titres, formula.value).design.names) == len(values) - 1
    assert len(prepare(titres, f"~ {name}", confirm=confirm.value).design.names) == 1


@pytest.mark.parametrize(
    ("name", "values"), [("n_doses", [1, 2, 3]), ("vaccine_dose", [10, 30, 100])]
)
def test_counts_and_amounts_get_a_slope(people, name, values):
    people[name] = np.resize(values, 40)
    assert ek.prepare_survival_data(people, f"~ {name}").design.names == (name,)


def test_a_covariate_that_restates_the_outcome_is_refused(people, titres, prepare, catch_error):
    people["severity"] = np.where(people["event"], np.resize(["mild", "severe"], 40), "none")
    people["months_followed"] = (people["time"] / 30.4).round(1)
    for name in ("severity", "months_followed"):
        assert catch_error(ek.prepare_survival_data, people, f"~ arm + {name}").column == name
    error = catch_error(ek.prepare_protection_data, prepare(titres), people, formula="~ severity")
    assert error.column == "severity"


def test_a_fully_effective_vaccine_is_not_the_outcome(people):
    people["arm"] = np.where(people["event"], "placebo", "vaccine")
    assert ek.prepare_survival_data(people, "~ arm").summary()["events"].tolist() == [18, 0]


def test_a_pile_up_is_prepared_as_exact_and_refused_by_every_fit(titres, people, catch_error):
    with pytest.warns(ek.DataWarning, match="pile up"):
        prepared = ek.prepare_data(
            titres.assign(value=titres["value"].clip(upper=500)), exposure=None
        )
    assert set(prepared.data["censoring"]) == {"none"}
    for error in (
        catch_error(ek.fit_epikinetics, prepared),
        catch_error(ek.fit_protection, ek.prepare_protection_data(prepared, people)),
        catch_error(ek.fit_many, {"a": prepared}),
    ):
        assert error.remedies == (Argument("upper_limit", 500), Argument("upper_limit", False))


def test_half_the_limit_is_not_proposed_as_the_limit(titres, prepare, catch_error):
    table = titres.assign(value=titres["value"].mask(titres["value"] < 20, 10))
    assert catch_error(prepare, table).remedies[0] == Argument("codes", {10: "<20"})


def test_the_last_dilution_piles_up(titres, prepare, catch_error):
    steps = 10 * 2 ** np.floor(np.log2(titres["value"] / 10))
    prepare(titres.assign(value=steps), dilution=2)
    error = catch_error(prepare, titres.assign(value=steps.clip(upper=320)), dilution=2)
    assert error.remedies[0] == Argument("upper_limit", 320)


def test_one_person_on_the_last_dilution_is_no_pile_up(titres, prepare):
    steps = (10 * 2 ** np.floor(np.log2(titres["value"] / 10))).mask(titres.index < 5, 10240)
    assert prepare(titres.assign(value=steps), dilution=2).account.censoring["interval"] == 200


def test_each_biomarker_has_its_own_pile_up(titres, tmp_path, prepare, catch_error):
    clipped = titres.assign(titre_type="H3", value=titres["value"].clip(lower=25))
    pd.concat([titres, clipped]).to_csv(tmp_path / "a.csv", index=False)
    table = ek.read_measurements(tmp_path / "a.csv", exposure=None)
    assert catch_error(prepare, table).remedies[0].value == {"H1": None, "H3": 25}
    for exact in (False, {"H1": None, "H3": False}):
        prepare(table, lower_limit=exact)
        prepare(ek.read_measurements(tmp_path / "a.csv", exposure=None, lower_limit=exact))


def test_rounded_day_fractions_among_marks_are_refused(titres, prepare, catch_error):
    steps = 10 * 2 ** np.floor(np.log2(titres["value"] / 10))
    typed = ((60 + steps) / 1440).round(3).astype(str).mask(steps < 10, "<10")
    codes = catch_error(prepare, titres.assign(value=typed)).remedies[0].value
    restored = prepare(titres.assign(value=typed), codes=codes, dilution=2).data
    assert restored["value"].tolist() == steps.clip(lower=10).tolist()


def test_titres_that_became_dates_are_refused(titres, prepare, catch_error):
    steps = 10 * 2 ** np.floor(np.log2(titres["value"] / 10)).clip(lower=2)
    table = titres.assign(value=steps.replace({40: 14611, 80: 29221}))
    assert catch_error(prepare, table).remedies[0].value == {14611: 40, 29221: 80}


def test_thousands_marks_among_continuous_results_are_refused(
    titres, tmp_path, prepare, catch_error
):
    whole = (titres["value"] * 3).round().astype(int)
    marked = titres.assign(value=[f"{value:,}".replace(",", ".") for value in whole])
    marked.assign(day=titres["day"] + 0.5).to_csv(tmp_path / "a.csv", index=False)
    assert (
        "decimal" in catch_error(ek.read_measurements, tmp_path / "a.csv", exposure=None).arguments
    )
    assert len(catch_error(prepare, pd.read_csv(tmp_path / "a.csv")).rows) == (whole >= 1000).sum()


@pytest.mark.parametrize("first_day", [45_300, 23_400])  # In Excel's numbering, and in SAS's.
def test_serial_sample_dates_need_an_exposure(titres, prepare, catch_error, first_day):
    table = titres.assign(day=titres["day"] + first_day, dosed=first_day)
    assert "exposure" in catch_error(prepare, table).arguments
    assert prepare(table, exposure="dosed").data["time_since_exposure"].max() == 180


@pytest.mark.parametrize(("cached", "is_refused"), [(0, True), (30, False)])
def test_event_times_from_formulas_need_computed_results(tmp_path, catch_error, cached, is_refused):
    book = openpyxl.Workbook()
    for row in [["time", "event"], *[["=15*2", 1]] * 4]:
        book.active.append(row)
    book.calculation.fullCalcOnLoad = None
    book.save(tmp_path / "source.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "source.xlsx") as source,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w") as target,
    ):
        for name in source.namelist():
            xml = source.read(name).decode()
            target.writestr(name, re.sub(r"</f><v ?/>|</f><v></v>", f"</f><v>{cached}</v>", xml))
    if is_refused:
        assert catch_error(ek.read_follow_up, tmp_path / "a.xlsx").values == [
            "A2",
            "A3",
            "A4",
            "A5",
        ]
    else:
        assert ek.read_follow_up(tmp_path / "a.xlsx")["time"].tolist() == [30] * 4


def test_confirm_takes_only_the_names_of_checks(titres, prepare, catch_error):
    assert "Did you mean 'mixed_units'" in str(catch_error(prepare, titres, confirm="mixed_unit"))
