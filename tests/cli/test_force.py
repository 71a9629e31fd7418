"""``--force`` and ``overwrite=True`` replace only files that the package wrote."""

import shlex
import shutil
from pathlib import Path

import pytest

import epikinetics_py as ek

SAVED = Path(__file__).parents[1] / "saved" / "format-1" / "survival.nc"

pytestmark = pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")


def write_files(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine\n")


def read_files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original_report(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("report")
    ek.save_report(ek.load_fit(SAVED), output_directory)
    return output_directory


@pytest.fixture
def report(original_report):
    return shutil.copytree(original_report, Path("out"))


@pytest.mark.stan
def test_the_users_files_are_named_and_kept(run, dated_results):
    names = ["mine/report.html", "mine/tables/calendar.csv", "mine/plots/curves.png"]
    write_files(*names)
    stderr = run("report --out mine --force", dated_results, code=2).stderr
    with pytest.raises(ek.InputError) as caught:
        ek.save_report(ek.load_fit(dated_results), "mine", overwrite=True)
    assert all(name in stderr and name in str(caught.value) for name in names)
    assert read_files() == dict.fromkeys(names, b"mine\n")


def test_only_the_files_that_a_report_would_replace_are_refused(run):
    write_files("out/tables/curves.csv", "out/tables/notes.csv")
    stderr = run("report --out out --force", SAVED, code=2).stderr
    assert ("curves.csv" in stderr, "notes.csv" in stderr) == (True, False)
    assert len(read_files()) == 2


@pytest.mark.parametrize("name", ["tables/curves.csv", "report.html"])
def test_a_result_that_the_user_has_edited_is_kept(run, report, name):
    with (report / name).open("a") as file:
        file.write("Checked against the lab book.")
    before = read_files()
    assert name in run("report --out out --force", SAVED, code=2).stderr
    assert read_files() == before


@pytest.mark.parametrize("command", ["fit absent.csv", "survival absent.csv", "demo"])
def test_another_programs_fit_is_refused_before_sampling(run, command):
    write_files("out/fit.nc")
    assert "did not write 'out/fit.nc'" in run(f"{command} --out out --force", code=2).stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict {fit} --out", "titres.csv"),
        ("predict {fit} --plot", "figure.png"),
        ("report {fit} --out", "index.html"),
        ("compare {fit} other.nc --out", "titres.csv"),
    ],
)
def test_a_named_file_of_the_users_is_kept(run, command, name):
    Path(name).write_text("participant,time,biomarker,value\n")
    before, line = read_files(), command.format(fit=shlex.quote(str(SAVED)))
    assert f"did not write '{name}'" in run(f"{line} {name} --force", code=2).stderr
    assert read_files() == before


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_prediction_replaces_an_earlier_one(run, suffix):
    line = f"predict --out table.csv --plot plot.{suffix} --force"
    run(f"{line} --no-summary --ndraws 2", SAVED, code=3)
    before = read_files()
    run(line, SAVED, code=3)
    assert all(content != before[name] for name, content in read_files().items())


def test_results_with_a_manifest_of_names_alone_are_replaced(run, report):
    manifest = report / ".epikinetics-files"
    names = [line.split()[1] for line in manifest.read_text().splitlines()]
    manifest.write_text("\n".join([*names, "tables/stale.csv", "../outside.csv"]))
    write_files("out/tables/stale.csv", "outside.csv")
    run("report --out out --title Again --force", SAVED, code=3)
    assert "Again" in (report / "report.html").read_text(encoding="utf-8")
    assert (Path("out/tables/stale.csv").exists(), Path("outside.csv").exists()) == (False, True)


def test_a_fit_saved_from_python_counts_as_a_result(run, report):
    ek.load_fit(SAVED).save(report / "fit.nc")
    assert "absent.csv" in run("survival absent.csv --out out --force", code=2).stderr
