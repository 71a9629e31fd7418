"""Titres with a file of infections: reading them, and one real joint fit."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

FILES = "titres.csv --id subject --wide IgG,IgA --lower-limit 10 --upper-limit 5120"
JOINT = f"{FILES} --events ill.csv --event-time ended --correlate IgG"
SLIP = 17.25  # In place of a titre of hundreds.


@pytest.fixture(scope="module")
def trial():
    cohort, events = ek.simulate_cohort(
        participants=40,
        biomarkers=["IgG", "IgA"],
        lower_limit=10,
        upper_limit=5120,
        infections={"baseline_hazard": 0.01},
        seed=1,
    )
    cohort, events = (t.assign(pid="SECRET-" + t["pid"].astype(str)) for t in (cohort, events))
    return cohort, events


def write(folder, cohort, events):
    """Save a wide file under a title, and the events in another order and spelling."""
    keys = ["pid", "day", "last_exp_day", "group"]
    wide = cohort.pivot(index=keys, columns="titre_type", values="value").reset_index()
    text = wide.rename(columns={"pid": "Subject"}).to_csv(index=False)
    (folder / "titres.csv").write_text(f"A trial\n\n{text}")
    events = events.rename(columns={"pid": "SUBJECT", "time": "Ended"})[::-1]
    events.to_csv(folder / "ill.csv", index=False)
    return events


@pytest.fixture
def events(trial, tmp_path):
    return write(tmp_path, *trial)


def test_check_accounts_for_the_infections(run, trial, events):
    cohort, truth = trial
    out = " ".join(
        run(f"check {JOINT} --breaks 2024-04-01 --hazard-formula '~ group'").stdout.split()
    )
    ended = cohort["pid"].map(truth[truth["event"] == 1].set_index("pid")["time"])
    late = ((cohort["day"] - cohort["last_exp_day"]).dt.days >= ended).sum()
    assert f"Infections: {truth['event'].sum()}" in out
    assert f"Samples kept out: {late} measurements" in out
    assert "2 periods on the calendar" in out
    assert "Baseline hazard: constant" in " ".join(
        run(f"check {JOINT} --breaks none").stdout.split()
    )


def test_dates_sheets_and_ids_give_the_same_account(run, trial, events):
    def account(line):
        out = run(f"check {line}").stdout.split("The infections")[1]
        return [row.split() for row in out.splitlines() if "Events:" not in row]

    events = events.assign(Ended=np.ceil(events["Ended"]))
    events.to_csv("ill.csv", index=False)
    expected = account(JOINT)
    assert account(f"{JOINT} --date-format %Y-%m-%d") == expected  # The events have no dates.

    exposed = events["SUBJECT"].map(trial[0].groupby("pid", observed=True)["last_exp_day"].first())
    dates = (exposed + pd.to_timedelta(events["Ended"], "D")).dt.strftime("%d/%m/%Y")
    with pd.ExcelWriter("study.xlsx") as book:
        pd.read_csv("titres.csv", skiprows=2).to_excel(book, sheet_name="Lab", index=False)
        clinic = {"Who": events["SUBJECT"], "time": dates, "event": events["event"]}
        pd.DataFrame(clinic).to_excel(book, sheet_name="Clinic", index=False)
    line = f"{FILES.replace('titres.csv', 'study.xlsx')} --sheet Lab --event-sheet Clinic"
    assert (
        account(f"{line} --event-id who --event-date-format %d/%m/%Y --correlate IgG") == expected
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FILES} --events ill.csv --event-time ended", "with --correlate: one of 'IgG', 'IgA'"),
        (f"{FILES} --events ill.csv --correlate IgG", "Name the right one with --event-time."),
        (f"{JOINT} --event-id who", "Name the right one with --event-id."),
        (f"{JOINT} --hazard-formula '~ event'", "--hazard-formula uses 'event'"),
        (f"{JOINT} --breaks 2030-01-01", "--breaks has 2030-01-01"),
        (f"{JOINT} --priors log_hazard_ratio_per_dubling=0,1", "'log_hazard_ratio_per_doubling'"),
        (f"{FILES} --correlate IgG", "--correlate does not apply without --events"),
        (f"{FILES} --priors log_hazard_ratio=0,1", "so it needs --events"),
    ],
)
def test_slips_are_named_by_their_options(run, events, line, message):
    assert message in run(f"check {line}", code=2).stderr


def test_a_bad_row_of_events_is_cited_by_its_line(run, events):
    events.iloc[3, events.columns.get_loc("Ended")] = -2
    events.to_csv("ill.csv", index=False)
    message = run(f"check {JOINT}", code=2).stderr
    assert "ill.csv: " in message
    assert "line 5: " in message


def test_a_reference_titre_is_checked_before_sampling(run, events):
    assert "--events" in run(f"fit {FILES} --reference-titre 40", code=2).stderr
    assert "--reference-titre" in run(f"fit {JOINT} --reference-titre 0", code=2).stderr


@pytest.fixture(scope="module")
def joint(run, trial, tmp_path_factory):
    folder, (cohort, events) = tmp_path_factory.mktemp("joint"), trial
    well = cohort["pid"].isin(events.loc[events["event"] == 0, "pid"])
    highest = cohort.loc[well, "value"].idxmax()
    write(folder, cohort.assign(value=cohort["value"].mask(cohort.index == highest, SLIP)), events)
    line = (
        f"fit {JOINT} --formula '~ group' --hazard-formula '~ group' --seed 1 "
        "--priors log_hazard_ratio_per_doubling=0,2 --priors time_to_peak.mean=12 "
        "--reference-titre 100 --quiet"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = run(line)
    out = folder / "titres-results"
    return out, ek.load_fit(out / "fit.nc"), result


@pytest.mark.stan
def test_the_report_gives_pythons_protection(joint, page):
    out, fit, result = joint
    assert fit.prepared.hazard_priors.log_hazard_ratio_per_doubling == (0, 2)
    assert fit.prepared.priors.population["time_to_peak"][0] == 12
    assert "IgG titre, per doubling" in result.stdout
    curve = ek.protection_curve(fit, reference_titre=100)
    over_time = ek.protection_over_time(fit, reference_titre=100)
    for name, table in {
        "hazard-ratios": ek.hazard_ratios(fit),
        "protection-titres": curve.thresholds,
        "protection-curve": curve.data,
        "protection-over-time": over_time.data,
    }.items():
        written = pd.read_csv(out / f"tables/{name}.csv")
        np.testing.assert_allclose(written[["lower", "upper"]], table[["lower", "upper"]])

    report = page(out / "report.html")
    ratio = np.exp(np.median(fit.posterior.stacked("log_hazard_ratio_per_doubling")))
    for phrase in (
        *(f"hazard ratio of {ratio:#.3g}", "an association, not proof of cause"),
        *("against a titre of 100.", f"50% {curve.thresholds['median'][0]:,.0f}", "Day 180"),
    ):
        assert phrase in report.sections["protection"]
    assert f"{len(fit.prepared.kept_out)} measurements" in report.sections["infections"]
    primed = fit.prepared.follow_up.query("group == 'Primed'")
    infected = (primed["censoring"] != "right").sum()
    assert f"Primed ({infected} of {len(primed)})" in report.sections["infections"]
    assert f"after infection {len(fit.prepared.kept_out)} " in report.sections["data-and-censoring"]
    assert "log_hazard_ratio_per_doubling Normal(0, 2)" in report.sections["methods"]
    assert "checks of the infections" in report.sections["model-checks"]
    assert "--events ill.csv --event-time ended" in report.commands[0]
    assert "left out." not in report.text
    for text in (report.text, *(path.read_text() for path in out.glob("tables/*"))):
        assert "SECRET" not in text


@pytest.mark.stan
def test_a_slip_is_found_by_its_line_in_a_wide_file(joint, page):
    out, fit, result = joint
    lines = (out.parent / "titres.csv").read_text().splitlines()
    (line,) = [at for at, text in enumerate(lines, 1) if str(SLIP) in text.split(",")]
    first = pd.read_csv(out / "tables/check-titres-outliers.csv").iloc[0]
    assert (first["line"], first["value"]) == (line, SLIP)
    report = page(out / "report.html")
    assert f"{line} {first['biomarker']}" in report.sections["model-checks"]
    assert "--noise student_t" in report.sections["model-checks"]
    assert "prepare_data" not in report.text
    for text in (report.sections[""], result.stdout):
        assert "among the titres should be checked" in text

    ids = pd.read_csv(out.parent / "ill.csv")["SUBJECT"]
    people = ek.predictive_check(fit, ndraws=20).events.residuals
    assert people["participant"].tolist() == ids[people["line"] - 2].tolist()


@pytest.mark.stan
def test_a_saved_joint_fit_predicts_and_reports(run, joint, page):
    out, fit, _ = joint
    for line, expected in {
        "--times 28": fit.predict(times=28),
        "--type protection --times 28,90 --reference-titre 50": ek.protection_over_time(
            fit, times=[28, 90], reference_titre=50
        ),
        "--type average_protection --times 28 --against group=Naive": ek.protection_over_time(
            fit, times=28, type="average", against={"group": "Naive"}
        ),
        "--type risk --window 30": ek.infection_risk(fit, window=30),
    }.items():
        table = pd.read_csv(io.StringIO(run(f"predict {line}", out).stdout))
        np.testing.assert_allclose(table["median"], expected.data["median"])
    assert "to --type population" in run("predict --window 30", out, code=2).stderr
    assert "COLUMN=VALUE" in run("predict --type protection --against Naive", out, code=2).stderr
    assert "'protection'" in run("predict --type protectoin", out, code=2).stderr

    run("report --participant-ids --out page.html", out)
    report = page(Path("page.html"))
    assert "chosen near the low end" in report.sections["protection"]
    assert "SECRET" in report.sections["model-checks"]
