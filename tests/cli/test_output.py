import csv
import io
from pathlib import Path

import pandas as pd
import pytest

from epikinetics_py import InputError
from epikinetics_py.cli.csv_tables import as_csv, write_csv
from epikinetics_py.cli.messages import for_command_line
from epikinetics_py.cli.output import Output, new_folder

NAMES = ("fit.nc", "report.html", "tables", "plots")


def contents():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path.as_posix(): path.read_text() for path in files if "-files" not in path.name}


def publish(files, *, force=False, failure=None):
    with Output(Path("a/b"), NAMES, force).writing() as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        if failure:
            raise failure


def test_nothing_is_replaced_without_force():
    publish({"report.html": "old"})
    with pytest.raises(InputError) as refusal:
        publish({"report.html": "new"})
    assert for_command_line(refusal.value.message).endswith(
        "Choose another folder with --out, or replace the results there with --force."
    )
    assert contents() == {"a/b/report.html": "old"}


def test_force_removes_stale_results_but_not_the_users_files():
    publish({"fit.nc": "fit", "report.html": "old", "tables/stale.csv": "old"})
    Path("a/b/tables/mine.csv").write_text("mine")
    publish({"report.html": "new"}, force=True)
    assert contents() == {
        "a/b/fit.nc": "fit",
        "a/b/report.html": "new",
        "a/b/tables/mine.csv": "mine",
    }


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_changes_nothing(failure):
    with pytest.raises(failure):
        publish({"report.html": "half"}, failure=failure)
    assert list(Path().iterdir()) == []
    publish({"report.html": "old"})
    with pytest.raises(failure):
        publish({"report.html": "half", "plots/a.png": "half"}, force=True, failure=failure)
    assert contents() == {"a/b/report.html": "old"}


@pytest.mark.parametrize(
    ("out", "message"),
    [("taken", "It is a file"), ("taken/below", "Cannot write in"), (". --force", "not a file")],
)
def test_an_unusable_folder_is_found_before_the_data_are_read(run, out, message):
    Path("taken").touch()
    Path("report.html").mkdir()
    assert message in run(f"fit absent.csv --out {out}", code=2).stderr


def test_each_demo_gets_its_own_folder():
    with new_folder("demo") as first, new_folder("demo") as second:
        assert (first.name, second.name) == ("demo", "demo-2")
        (first / "report.html").touch()
    assert list(Path().iterdir()) == [first]


def test_formulas_stay_text_and_numbers_stay_numbers():
    labels = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-3.5", "a=b", None]
    table = pd.DataFrame({"=x": labels, "kind": pd.Categorical(labels), "value": -1.5e-7})
    header, *rows = csv.reader(io.StringIO(as_csv(table, None)))
    assert header == ["'=x", "kind", "value"]
    expected = ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "' =1", "-3.5", "a=b", ""]
    assert rows == [[text, text, "-1.5e-07"] for text in expected]


def test_labels_that_become_alike_and_accents_survive():
    write_csv(pd.DataFrame({"label": ["=é", "'=é"]}), Path("a.csv"), "Not reliable.")
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert pd.read_csv("a.csv").to_numpy().tolist() == [["'=é", "Not reliable."]] * 2
