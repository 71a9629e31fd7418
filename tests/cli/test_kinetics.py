"""The kinetics commands, on real fits."""

import io
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.cli.report import any_model
from epikinetics_py.cli.report.request import Request
from epikinetics_py.engine.sources import stan_directory

pytestmark = pytest.mark.stan

LABELS = ("<b>x</b>", "=1+1", "$a_b$", "../x")


@pytest.fixture(scope="module")
def saved(demo_fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    demo_fit.save(path)
    return path


@pytest.fixture(scope="module")
def hasty(run, tmp_path_factory):
    """A fit too short to converge, of awkward labels, in a folder that must stay private."""
    folder = tmp_path_factory.mktemp("Private Study")
    cohort = ek.simulate_cohort(participants=8, biomarkers=LABELS[:2], groups=LABELS[2:], seed=1)
    cohort = cohort.assign(
        pid="SECRET-" + cohort["pid"].astype(str),
        day=(cohort["day"] - cohort["last_exp_day"]).dt.days,
    )
    cohort.drop(columns="last_exp_day").to_csv(folder / "titres.csv", index=False)
    result = run(
        "fit --no-exposure --formula '~ group' --lower-limit 20 --upper-limit 1280 --chains 2 "
        "--iter-warmup 100 --iter-sampling 10 --priors time_to_peak.mean=12 --seed 1 --out",
        *(folder / "out", folder / "titres.csv"),
        code=3,
    )
    return folder / "out", result


@pytest.mark.slow
@pytest.mark.cmdstan
def test_setup_compiles_every_program(run):
    out = run("setup").stdout
    assert [line.split()[1] for line in out.splitlines()] == [
        path.stem for path in sorted(stan_directory().glob("*.stan"))
    ]


def test_demo_writes_a_full_report_beside_an_earlier_one(run, page, demo_fit):
    Path("epikinetics-demo").mkdir()
    result, out = run("demo"), Path("epikinetics-demo-2")
    assert list(Path("epikinetics-demo").iterdir()) == []
    assert "population_baseline[Ancestral]" in result.stdout
    assert "Sampling" in result.stderr
    assert "Warning" not in result.stderr
    pd.testing.assert_frame_equal(ek.load_fit(out / "fit.nc").summary(), demo_fit.summary())
    pd.testing.assert_frame_equal(pd.read_csv(out / "tables/summary.csv"), demo_fit.summary())

    report = page(out / "report.html")
    assert list(report.sections)[1:] == [
        *("convergence", "data-and-censoring", "curves", "peak-and-half-life"),
        *("covariate-effects", "time-above-the-threshold", "share-above-the-threshold"),
        *("contrasts", "the-cohort-on-the-calendar", "model-checks", "methods"),
        "reproducing-this-report",
    ]
    assert "passed every" in report.sections["convergence"]
    assert "left out" not in report.text
    assert not (out / "plots/trace.png").exists()
    assert "No problem was found" in report.sections["model-checks"]
    assert ek.prior_sensitivity(demo_fit).verdict in report.sections["model-checks"]
    peaks = ek.posterior_parameters(demo_fit, "profile").query("parameter == 'peak_response'")
    for peak in peaks.itertuples():
        cell = f"{peak.median:,.0f} {peak.lower:,.0f} to {peak.upper:,.0f}"
        row = report.sections["peak-and-half-life"].split(f"{peak.group} {peak.biomarker} ")[1]
        assert cell in row
    for ratio in ek.contrast(demo_fit, times=180).over_time["median"]:
        assert f"{ratio:#.3g} " in report.sections["contrasts"]
        assert f"{ratio:#.3g} (" in result.stdout
    assert "Fold drop" in report.sections["contrasts"]
    assert "Time above" in result.stdout
    assert "GMT" not in report.text

    links = [a[key] for _, a in report.elements for key in ("src", "href") if key in a]
    assert all(link.startswith(("data:image/png;base64,iVBOR", "#")) for link in links)
    assert sum(tag == "img" for tag, _ in report.elements) == len(list(out.glob("plots/*.png")))
    assert not {"script", "link"} & {tag for tag, _ in report.elements}


def test_an_unconverged_fit_says_so_once_and_beside_every_result(hasty, page):
    out, result = hasty
    assert result.stderr.count("failed its convergence checks") == 1
    assert "Leave out --iter-sampling" in result.stderr
    report = page(out / "report.html")
    assert "Do not rely" in report.sections["convergence"]
    assert (out / "plots/trace.png").exists()
    assert "a larger --iter-sampling" in report.sections["model-checks"]
    for name in ("curves", "peak-and-half-life", "covariate-effects", "contrasts", "model-checks"):
        assert "Not reliable" in report.sections[name]
    assert pd.read_csv(out / "tables/parameters.csv")["caveat"].str.contains("Not reliable").all()
    assert "the-cohort-on-the-calendar" not in report.sections


def test_labels_stay_text(hasty, page):
    out, _ = hasty
    report = page(out / "report.html")
    assert all(label in report.sections["peak-and-half-life"] for label in LABELS)
    assert "b" not in {tag for tag, _ in report.elements}
    assert set(pd.read_csv(out / "tables/curves.csv")["biomarker"]) == {"<b>x</b>", "'=1+1"}
    assert sorted(path.name for path in out.parent.iterdir()) == ["out", "titres.csv"]


def test_no_id_or_folder_is_given_away(hasty, page):
    out, result = hasty
    assert "SECRET" in result.stderr  # The verdict names the worst of the participants' effects.
    report = page(out / "report.html")
    for text in (report.text, *(path.read_text() for path in out.glob("tables/*"))):
        assert "SECRET" not in text
        assert "Private" not in text
    assert report.commands[0].startswith("epikinetics fit titres.csv --no-exposure")
    fit = ek.load_fit(out / "fit.nc")
    assert fit.prepared.priors.population["time_to_peak"] == (12, 5)
    assert "SECRET" in str(list(any_model.verdict(fit, Request(participant_ids=True))))


def test_a_report_alone_with_ids_and_one_threshold(run, page, hasty):
    line = "report --participant-ids --threshold =1+1=100 --title '<i>Mine</i>' --out page.html"
    run(line, hasty[0], code=3)
    assert [path.name for path in Path().iterdir()] == ["page.html"]
    report = page(Path("page.html"))
    assert "<i>Mine</i>" in report.sections[""]
    assert "SECRET-8" in report.sections["participants"]
    assert "=1+1" in report.sections["time-above-the-threshold"]
    assert "<b>x</b>" not in report.sections["time-above-the-threshold"]
    assert "left out" not in report.text
    assert "Private" not in report.text
    assert [command.split()[1] for command in report.commands] == ["fit", "report"]
    assert "--force" in run(line, hasty[0], code=2).stderr
    assert "--force" in run("report", hasty[0], code=2).stderr


def test_predictions_are_pythons(run, saved, demo_fit):
    Path("who.csv").write_text("Group\nPrimed\n")
    out = run("predict --times 28,180 --newdata who.csv --type new --seed 3", saved).stdout
    expected = demo_fit.predict(
        pd.DataFrame({"group": ["Primed"]}), times=[28, 180], type="new", seed=3
    )
    columns = ["time", "median", "lower", "upper"]
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out))[columns], expected.data[columns])


def test_predictions_go_to_files_together_or_not_at_all(run, saved):
    line = "predict --type individual --participants 1,2 --times 0:14:7 --out a.csv --plot a.pdf"
    Path("a.pdf").write_text("mine")
    assert "--force" in run(line, saved.parent, code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["a.pdf"]
    Path("a.pdf").unlink()
    run(f"{line} --force", saved.parent)
    assert len(pd.read_csv("a.csv")) == 2 * 2 * 3
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--start 3", "--start does not apply to a kinetics fit"),
        ("--participants 1", "unless --type individual"),
        ("--out fit.nc --force", "must end in .csv"),
        ("--decimal ,", "--newdata"),
    ],
)
def test_predict_refuses_irrelevant_options(run, saved, extra, message):
    assert message in run(f"predict {extra}", saved, code=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(number, demo_fit):
    # A shell's background job starts with Ctrl-C ignored, which a terminal's does not.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from epikinetics_py.cli.main import app; app()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, "demo"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        seen = b""
        while b"Warming up" not in seen and (chunk := process.stderr.read1()):
            seen += chunk
        process.send_signal(number)
        seen += process.stderr.read()
    assert process.returncode == 130, seen
    assert b"Traceback" not in seen
    assert list(Path().iterdir()) == []
