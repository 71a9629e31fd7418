"""The survival command, on real fits."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.cli.report import page as assembly
from epikinetics_py.cli.report.blocks import Figure, Text
from epikinetics_py.cli.report.request import Request
from epikinetics_py.messages import PYTHON

pytestmark = pytest.mark.stan


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(1)
    arm = np.repeat(["control", "vaccine"], 60)
    time = rng.exponential(np.where(arm == "control", 4, 10)).round(2) + 0.01
    return pd.DataFrame({"time": time.clip(max=9).round(2), "event": time < 9, "arm": arm})


@pytest.fixture(scope="module")
def results(run, study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    sheet = study.assign(event=np.where(study["event"], "Ill", "Well"))
    sheet.columns = ["Follow Up", "Outcome", " ARM"]
    text = sheet.to_csv(sep=";", decimal=",", index=False)
    (folder / "my trial.csv").write_text(f"A trial\n\n{text}", encoding="utf-8-sig")
    result = run(
        "survival --time follow_up --event outcome --event-value ill --formula '~ arm' --breaks 3 "
        "--priors log_hazard_ratio=0,10 --horizon 5 --seed 1 --quiet --out",
        *(folder / "out", folder / "my trial.csv"),
    )
    assert result.stderr == ""
    return folder / "out"


def test_a_labs_file_gives_pythons_fit(results, study, page):
    prepared = ek.prepare_survival_data(study, formula="~ arm")
    priors = ek.survival_priors(log_hazard_ratio=(0, 10))
    fit = ek.fit_survival(prepared, breaks=[3], priors=priors, seed=1, progress=False)
    ratios = pd.read_csv(results / "tables/hazard-ratios.csv")
    pd.testing.assert_frame_equal(ratios, ek.hazard_ratios(fit))
    report = page(results / "report.html")
    assert f"{ratios['hazard_ratio'][0]:.3f}" in report.sections["hazard-ratios"]
    assert "Restricted mean to 5" in report.sections["survival"]
    assert "breaks at 3" in report.sections["methods"]


def test_the_reports_command_repeats_a_fit_that_was_given_no_seed(run, results, page):
    shutil.copy(results.parent / "my trial.csv", ".")
    # So few draws always fail the checks, whichever seed is chosen.
    line = "survival 'my trial.csv' --time follow_up --event outcome --event-value ill"
    run(f"{line} --chains 1 --iter-sampling 20", code=3)
    (command,) = page(Path("my trial-results/report.html")).commands
    run(command.removeprefix("epikinetics"), code=3)
    first, second = (path.read_text() for path in Path().glob("*/tables/summary.csv"))
    assert first == second


def test_where_everyone_enters_late_results_start_at_the_first_entry(run, study, page):
    study.assign(entry=60, time=study["time"] + 60).to_csv("a.csv")
    run("survival a.csv --entry entry --seed 1 --quiet")
    assert "before time 60" in page(Path("a-results/report.html")).sections["survival"]
    median = pd.read_csv("a-results/tables/median-survival.csv").iloc[0]
    rate = study["event"].sum() / study["time"].sum()
    assert median["lower"] < 60 + np.log(2) / rate < median["upper"]


def test_predict(run, results):
    out = run("predict --type cumulative_incidence --times 2,4", results).stdout
    expected = ek.load_fit(results / "fit.nc").predict(type="cumulative_incidence", times=[2, 4])
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["median"], expected.data["median"])
    assert "survival fit" in run("predict --biomarkers A", results, code=2).stderr
    assert "survival fit" in run("report --threshold 40 --out a", results, code=2).stderr


def test_a_misfit_is_reported_with_an_option_that_compare_then_prefers(run, page):
    time = np.random.default_rng(1).weibull(3, 150).round(3) * 10
    pd.DataFrame({"time": time, "event": 1}).to_csv("a.csv", index=False)
    out = run(
        "survival a.csv --breaks none --priors log_baseline_hazard=-4,0.1 --seed 1 --out flat"
    ).stdout
    report = page(Path("flat/report.html"))
    for text in (out, report.sections[""], report.sections["model-checks"]):
        assert "1 problem found by" in text
        assert "conflict with the prior of 1 parameter" in text
    assert Path("flat/plots/check-event-times-events.png").exists()

    (remedy,) = re.findall(r"--breaks [\d.,]*\d", report.sections["model-checks"])
    run(f"survival a.csv {remedy} --seed 1 --out steps")
    out = run("compare flat steps --out ranking.csv").stdout
    assert "'steps' is preferred, by more than two standard errors" in out
    expected = ek.compare({name: ek.load_fit(f"{name}/fit.nc") for name in ("flat", "steps")})
    pd.testing.assert_frame_equal(pd.read_csv("ranking.csv"), expected.data)
    assert "--force" in run("compare flat steps --out ranking.csv", code=2).stderr


def test_the_report_gives_the_option_that_repeats_the_chosen_breaks(run, page):
    time = np.random.default_rng(1).weibull(3, 60) / 7
    pd.DataFrame({"time": time, "event": 1}).to_csv("a.csv", index=False)
    assert "Auto breaks" in run("survival a.csv --breaks auto --seed 1 --out auto").stdout
    methods = page(Path("auto/report.html")).sections["methods"]
    (breaks,) = re.findall(r"--breaks\s+([\d.,]*\d)", methods)
    expected = ek.load_fit("auto/fit.nc").prepared.periods.breaks
    assert tuple(map(float, breaks.split(","))) == expected


def test_compare_needs_two_different_fits(run, results):
    for fits in ([results], [results, results / "fit.nc"]):
        assert "two or more" in run("compare", *fits, code=2).stderr


def outline(monkeypatch, blocks):
    sections = [assembly.Section("Extra", blocks)]
    monkeypatch.setitem(assembly.OUTLINES, "survival", assembly.Outline("A", repr, sections))


def test_a_plot_past_its_limit_gives_way_to_a_note(results, page, monkeypatch):
    def too_large():
        raise ek.InputError("Too many panels.")

    outline(monkeypatch, lambda fit, request: [Figure("a", "A", too_large), Text("The rest.")])
    with pytest.warns(ek.EpikineticsWarning, match="left out"):
        assembly.write_report(ek.load_fit(results / "fit.nc"), Request(), Path(), PYTHON)
    assert "Too many panels. The rest." in page(Path("report.html")).sections["extra"]


def test_a_failed_report_does_not_cost_the_fit(run, study, monkeypatch):
    def broken(fit, request):
        raise OSError("No space left on device")

    outline(monkeypatch, broken)
    study.to_csv("a.csv")
    message = run("survival a.csv --seed 1 --quiet", code=1).stderr
    assert "the fit is saved" in message
    names = {path.name for path in Path("a-results").glob("[!.]*")}
    assert names == {"fit.nc", "checkpoint.sqlite"}
    assert ek.load_fit("a-results/fit.nc").seed == 1


@pytest.mark.parametrize(("censored", "competing"), [("well,moved", False), ("well", True)])
def test_the_report_keeps_the_files_account_and_its_codes(run, study, page, censored, competing):
    sheet = study.assign(event=np.where(study["event"], "ill", ["well", "moved"] * 60))
    sheet.loc[1, "arm"] = "Control"
    header, *rows = sheet.to_csv(index=False).splitlines()
    Path("a.csv").write_text("\n".join(["A trial", header, *rows[:9], "", *rows[9:]]))
    codes = f"--event-value ill --censored-value {censored}"
    out = run(f"survival a.csv --formula '~ arm' {codes} --seed 1 --quiet").stdout
    assert ("'moved', unless --censored-value" in out) == competing
    report = page(Path("a-results/report.html"))
    assert ("not the real risk" in report.sections["survival"]) == competing
    for text in (report.text, repr(ek.load_fit("a-results").prepared)):
        for fact in ("a.csv", "Empty rows skipped", "header is on line 2", "1 label in 'arm'"):
            assert fact in " ".join(text.split())
