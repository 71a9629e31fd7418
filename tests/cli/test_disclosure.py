"""A report made without ``participant_ids`` gives nobody's dates."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.cli.report import page as report_page

pytestmark = [
    pytest.mark.stan,
    pytest.mark.filterwarnings("ignore::epikinetics_py.EpikineticsWarning"),
]

DATE = re.compile(r"\d{4}-\d\d-\d\d")
START = pd.Timestamp("2023-01-03")
SHORT = {"chains": 2, "iter_warmup": 100, "iter_sampling": 50, "seed": 1, "progress": False}


@pytest.fixture
def plots(monkeypatch):
    """Collect each plot by name in place of rendering it."""
    collected = {}

    def collect_plot(plot, path, **_):
        collected[path.stem] = plot
        path.touch()

    monkeypatch.setattr(report_page, "save_plot", collect_plot)
    return collected


def assert_coarse(path):
    table = pd.read_csv(path, parse_dates=["calendar_date"])
    assert set(table["calendar_date"].dt.day) == {1, 15}
    assert not (table[["people", "people_extrapolated"]] % 5).any(axis=None)
    assert table["median"].notna().equals(table["people"] >= 5)
    return table


def move_exposures(titres, exposures):
    exposed = titres["pid"].map(exposures)
    return titres.assign(
        day=exposed + (titres["day"] - titres["last_exp_day"]), last_exp_day=exposed
    )


def test_the_command_coarsens_the_calendar(dated_results):
    table = assert_coarse(dated_results / "tables" / "calendar.csv").dropna(subset="median")
    exact = ek.cohort_trajectory(ek.load_fit(dated_results), dates=table["calendar_date"]).data
    np.testing.assert_allclose(table["median"], exact["median"])
    assert (exact["people"] - table["people"].to_numpy()).between(0, 4).all()


def test_python_coarsens_the_calendar_unless_ids_are_requested(dated_results, plots):
    fit = ek.load_fit(dated_results)
    ek.save_report(fit, "published")
    assert_coarse("published/tables/calendar.csv")
    assert set(plots["calendar"].data["x"].dt.day) == {1, 15}
    ek.save_report(fit, "private", participant_ids=True)
    people = pd.read_csv("private/tables/calendar.csv")["people"]
    assert people.tolist() == ek.cohort_trajectory(fit).data["people"].tolist()


def test_a_cohort_of_four_has_no_calendar(plots, page):
    titres = ek.simulate_cohort(seed=2, participants=4, biomarkers=["H1"], groups=None)
    exposures = {pid: START + pd.Timedelta(days=9 * i) for i, pid in enumerate(set(titres["pid"]))}
    prepared = ek.prepare_data(
        move_exposures(titres, exposures), lower_limit="lower_limit", upper_limit="upper_limit"
    )
    text = page(ek.save_report(ek.fit_epikinetics(prepared, **SHORT), "out")).text
    assert "This study has no such date" in text
    assert not DATE.search(text)
    assert [*Path("out").rglob("calendar.*")] == []


def test_a_hazard_on_the_calendar_gives_no_date_of_exposure_or_infection(plots, page):
    titres = ek.simulate_cohort(seed=3, participants=40, biomarkers=["H1"], groups=None)
    rng, ids = np.random.default_rng(3), titres["pid"].unique()
    exposures = pd.Series(START + pd.to_timedelta(rng.permutation(len(ids)), unit="D"), ids)
    events = pd.DataFrame({"pid": ids, "event": np.arange(len(ids)) % 4 > 0})
    events["time"] = exposures.to_numpy() + pd.to_timedelta(rng.integers(40, 200, len(ids)), "D")
    prepared = ek.prepare_data(
        move_exposures(titres, exposures), lower_limit="lower_limit", upper_limit="upper_limit"
    )
    fit = ek.fit_protection(
        ek.prepare_protection_data(prepared, events), breaks=["2023-04-17"], **SHORT
    )

    text = page(ek.save_report(fit, "published")).text
    assert "early Jan 2023" in text
    tables = [p.read_text() for p in Path("published/tables").iterdir() if p.name != "calendar.csv"]
    assert DATE.findall(" ".join([text, *tables])) == []
    assert {"trace", "check-infections-survival"} < set(plots)
    for name, plot in plots.items():
        layers = [plot.data, *(layer.geom.data for layer in plot.layers)]
        for table in (layer for layer in layers if isinstance(layer, pd.DataFrame)):
            assert name == "calendar" or not DATE.search(f"{plot.labels} {table.to_csv()}"), name

    assert "2023-01-03" in page(ek.save_report(fit, "private", participant_ids=True)).text
