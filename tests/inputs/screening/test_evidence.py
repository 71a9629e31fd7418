"""Each check finds its kind from weaker evidence too, and passes the clean table nearest to it."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.messages import Argument


def get_check_name(error):
    return dict(error.message.collect_fields())["check"]


def test_reversed_events_are_found_by_a_suffix_a_window_or_a_reason(people, catch_error):
    censored = 1 - people.pop("event")
    staggered = people.assign(time=people["time"] - 4 * people.index * censored)
    reason = np.where(censored, "Completed study", "Confirmed infection")
    for table, name in (
        (staggered.assign(PFSCNSR=censored), "PFSCNSR"),
        (
            people.assign(status=censored, time=people["time"] + people.index % 7 * censored),
            "status",
        ),
        (staggered.assign(status=censored, reason=reason), "status"),
    ):
        error = catch_error(ek.prepare_survival_data, table, event=name)
        assert error.remedies[0] == Argument("event_value", 0)


def test_seroconversion_found_mostly_at_the_last_visit_passes():
    people = pd.DataFrame({"time": [7] * 8 + [14] * 18 + [28] * 34, "event": [0] * 2 + [1] * 58})
    assert ek.prepare_survival_data(people).events.happened.sum() == 58


@pytest.mark.parametrize("flag", ["Below Fit Curve Range", "OOR <"])
def test_an_instruments_flag_explains_a_blank(titres, tmp_path, catch_error, flag):
    below = titres["value"] < 12
    table = titres.assign(value=titres["value"].mask(below), note=np.where(below, flag, "In range"))
    table.to_csv(tmp_path / "a.csv", index=False)
    error = catch_error(ek.read_measurements, tmp_path / "a.csv", exposure=None)
    assert error.remedies[1].value == {flag: "left", "In range": "none"}


def test_ids_under_any_name_may_not_repeat_an_outcome(people, catch_error):
    table = people.loc[people.index.repeat(2)].assign(tissue=["lung", "spleen"] * 40)
    error = catch_error(ek.prepare_survival_data, table.rename(columns={"pid": "Mouse"}))
    assert error.column == "Mouse"


def test_cases_and_controls_are_the_outcome_under_an_arms_name(people, catch_error):
    people["group"] = np.where(people["event"], "case", "control")
    assert catch_error(ek.prepare_survival_data, people, "~ group").column == "group"


def test_a_column_of_units_or_visit_numbers_is_not_days(titres, prepare, catch_error):
    weeks = titres.assign(time=titres["day"] / 7, time_unit="weeks")
    assert catch_error(prepare, weeks, time="time").remedies[0] == Argument("time_unit", "weeks")
    visits = titres.assign(VISITNUM=titres["day"].rank(method="dense"))
    assert get_check_name(catch_error(prepare, visits, time="VISITNUM")) == "time_unit"


def test_follow_up_in_years_is_offered_years(titres, people, prepare, catch_error):
    years = people.assign(time=people["time"] / 365.25)
    error = catch_error(ek.prepare_protection_data, prepare(titres), years)
    assert error.remedies[0] == Argument("time_unit", "years")


def test_ids_that_lost_their_zeros_are_not_new_people(titres, prepare, catch_error):
    ids = "0" + titres["pid"].str[1:]
    table = titres.assign(pid=ids.mask(titres["day"] > 28, ids.str.lstrip("0")))[5:]
    assert get_check_name(catch_error(prepare, table)) == "label_variants"


def test_ids_that_two_sites_share_are_not_offered_as_biomarkers(titres, prepare, catch_error):
    table = titres.assign(
        pid=np.tile(titres["pid"][:100], 2), site=np.repeat(["Lyon", "Lille"], 100)
    )
    assert catch_error(prepare, table).remedies == (Argument("confirm", "split_biomarker"),)


def test_rows_of_means_are_derived(titres, prepare, catch_error):
    means = (
        titres.groupby(["day", "titre_type"], as_index=False, observed=True)["value"]
        .mean()
        .assign(pid="GMT")
    )
    table = pd.concat([titres, means], ignore_index=True)
    assert catch_error(prepare, table).rows == list(range(200, 205))


def test_a_second_lots_limit_is_found_above_the_stated_one(titres, prepare, catch_error):
    limits = np.where(titres.index < 20, 4, 30)
    table = titres.assign(value=np.maximum(titres["value"], limits), limit=limits)
    assert set(catch_error(prepare, table, lower_limit=4).values) == {30}
    prepare(table, lower_limit="limit")


def test_the_limit_over_root_two_is_traced_to_its_limit(titres, prepare, catch_error):
    table = titres.assign(value=titres["value"].mask(titres["value"] < 10, 7.07))
    assert catch_error(prepare, table).remedies[0] == Argument("codes", {7.07: "<10"})


@pytest.mark.parametrize("wrong", [0, 1.72])
def test_a_height_of_zero_or_in_metres_is_refused(people, catch_error, wrong):
    people["height"] = np.where(people.index < 2, wrong, 150 + people.index)
    assert catch_error(ek.prepare_survival_data, people, "~ height").rows == [0, 1]


def test_ordinary_features_of_a_study_pass(titres, prepare):
    late = titres[(titres["day"] == 180) & (titres.index < 15)].assign(day=730, value=[40, 55, 61])
    table = pd.concat([titres, late], ignore_index=True)
    person = table["pid"].str[1:].astype(int)
    table["unit"] = np.array(["ICU", "Dialysis"])[person % 2]
    table["charlson"] = np.digitize(person, [16, 30, 37, 39])
    assert len(prepare(table, "~ charlson").data) == 203
