"""Scales, units of results and of time, and the clock of a joined table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epikinetics_py as ek
from epikinetics_py.messages import Argument

LOGARITHMS = {"log2": np.log2, "log10": np.log10, "ln": np.log}
INTERVAL = ["interval_lower", "interval_upper"]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=3, max_size=8), st.sampled_from(list(LOGARITHMS)))
def test_every_scale_gives_the_same_intervals(steps, scale):
    table = pd.DataFrame({"pid": 1, "day": range(len(steps)), "titre_type": "H1"})
    values, logarithm = 5 * 2.0 ** np.array(steps), LOGARITHMS[scale]
    options = {"exposure": None, "dilution": 2, "confirm": "all"}
    natural = ek.prepare_data(table.assign(value=values), lower_limit=8, **options)
    logged = ek.prepare_data(
        table.assign(value=logarithm(values)), lower_limit=logarithm(8), scale=scale, **options
    )
    np.testing.assert_allclose(logged.data[INTERVAL], natural.data[INTERVAL])


@pytest.mark.parametrize("scale", LOGARITHMS)
def test_logarithms_of_a_dilution_series_are_recognised(titres, prepare, catch_error, scale):
    logs = LOGARITHMS[scale](10 * 2 ** np.floor(np.log2(titres["value"]) - 1)).round(2)
    assert catch_error(prepare, titres.assign(value=logs)).remedies[0] == Argument("scale", scale)


@pytest.mark.parametrize(
    ("name", "unit", "scales"),
    [("lnTitre", "", ["ln"]), ("Log titer", "", list(LOGARITHMS)), ("x", "log10 IU/mL", ["log10"])],
)
def test_a_name_or_unit_that_says_logarithm_is_refused(
    titres, prepare, catch_error, name, unit, scales
):
    table = titres.assign(**{name: np.log(titres.pop("value")), "units": unit})
    error = catch_error(prepare, table, value=name)
    assert [remedy.value for remedy in error.remedies if remedy.name == "scale"] == scales


def test_each_biomarker_has_one_unit(titres, prepare, catch_error):
    spellings = np.resize(["µg/mL", "ug/ml", "mcg/mL"], 200)
    second = titres.assign(titre_type="H3", UOM="IU/mL")
    prepare(pd.concat([titres.assign(UOM=spellings), second], ignore_index=True))
    mixed = titres.assign(reported_in=np.where(titres.index < 30, "mIU/mL", "IU/mL"))
    assert catch_error(prepare, mixed).rows == list(range(30))


@pytest.mark.parametrize(("unit", "days"), [("weeks", 7), ("months", 30.4375), ("years", 365.25)])
def test_a_time_unit_converts_both_tables_to_days(titres, people, prepare, unit, days):
    expected = ek.prepare_protection_data(prepare(titres), people)
    converted = prepare(titres.assign(day=titres["day"] / days), time_unit=unit)
    events = people.assign(time=people["time"] / days)
    joined = ek.prepare_protection_data(converted, events, time_unit=unit)
    np.testing.assert_allclose(
        joined.data["time_since_exposure"], expected.data["time_since_exposure"]
    )
    np.testing.assert_allclose(joined.events.exit, people["time"])


def test_times_named_for_another_unit_need_that_unit(titres, prepare, catch_error):
    table = titres.assign(VisitWeek=titres.pop("day") / 7)
    error = catch_error(prepare, table, time="VisitWeek")
    assert error.remedies == (Argument("time_unit", "weeks"), Argument("time_unit", "days"))
    assert prepare(table, time="VisitWeek", time_unit="days").data["observation_time"].max() < 26


def test_a_time_unit_is_refused_for_dates(catch_error):
    error = catch_error(ek.prepare_data, ek.simulate_cohort(seed=1), time_unit="weeks")
    assert error.arguments == ("time_unit",)


def test_ranges_in_different_units_are_refused(titres, people, prepare, catch_error):
    weekly = people.assign(time=people["time"] / 7)
    error = catch_error(ek.prepare_protection_data, prepare(titres), weekly)
    assert error.remedies[0] == Argument("time_unit", "weeks")
    in_weeks = titres.assign(day=titres["day"] / 7)
    error = catch_error(ek.prepare_protection_data, prepare(in_weeks), people)
    assert "prepare_data(..., time_unit='weeks')" in str(error)
    declared = prepare(in_weeks, time_unit="weeks")
    assert "time_unit" in catch_error(ek.prepare_protection_data, declared, weekly).arguments


def test_study_days_in_both_tables_need_an_origin(titres, people, prepare, catch_error):
    dosed = 3 * people.index.to_numpy()
    cohort = titres.assign(dosed=np.repeat(dosed, 5)).eval("day = day + dosed")
    prepared = prepare(cohort, exposure="dosed")
    events = people.assign(time=people["time"] + dosed)
    assert "origin" in catch_error(ek.prepare_protection_data, prepared, events).arguments
    joined = ek.prepare_protection_data(prepared, events.assign(dosed=dosed), origin="dosed")
    assert joined.events.exit.tolist() == people["time"].tolist()


def test_an_exposure_is_not_subtracted_from_time_since_it(titres, prepare, catch_error):
    table = titres.assign(days_post_vaccination=titres.pop("day") + 7, dose=7)
    error = catch_error(prepare, table, time="days_post_vaccination", exposure="dose")
    assert error.remedies[0] == Argument("exposure", None)


def test_a_sample_date_counts_from_the_date_of_a_timed_exposure(titres, prepare):
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(titres["day"], "D")
    prepared = prepare(titres.assign(day=dates, dosed="2024-03-01 14:30"), exposure="dosed")
    assert prepared.data["time_since_exposure"].tolist() == titres["day"].tolist()


def test_an_event_on_the_date_of_a_timed_origin_has_time_zero():
    people = pd.DataFrame({"end": ["2024-03-01", "2024-03-11"], "event": [1, 0]})
    prepared = ek.prepare_survival_data(people, time="end", origin="2024-03-01 14:30")
    assert prepared.events.exit.tolist() == [0, 10]


def test_a_timed_sample_on_the_date_of_a_negative_visit_stays(titres, people, prepare):
    start = pd.Timestamp("2024-03-01")
    sampled = start + pd.to_timedelta(titres["day"] + 0.4, "D")
    prepared = prepare(titres.assign(day=sampled, dosed=start), exposure="dosed")
    events = people[["pid"]].assign(time="2024-03-29", time_upper="2024-05-30")
    joined = ek.prepare_protection_data(prepared, events, time_upper="time_upper")
    assert sorted(joined.data["time_since_exposure"].round().unique()) == [0, 14, 28]
