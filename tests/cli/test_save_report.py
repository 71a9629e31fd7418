"""The report, from Python."""

from pathlib import Path

import pytest

import epikinetics_py as ek

SAVED = Path(__file__).parents[1] / "saved" / "format-1"

# The saved fits are too short to converge.
pytestmark = pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")


@pytest.fixture(scope="module")
def fit():
    return ek.load_fit(SAVED / "survival.nc")


def test_python_writes_the_commands_report(fit, run, page):
    written = ek.save_report(fit, "ours", title="<b>A</b>", horizon=50)
    run("report --title '<b>A</b>' --horizon 50 --out its", SAVED / "survival.nc", code=3)
    assert written == Path("ours/report.html")
    ours, its = (page(Path(folder, "report.html")).sections for folder in ("ours", "its"))
    assert "<b>A</b>" in ours[""]
    assert {name for name in its if ours[name] != its[name]} == {
        "model-checks",
        "convergence",
        "reproducing-this-report",
    }
    assert "`iter_sampling`" in ours["convergence"]
    assert "--iter-sampling" in its["convergence"]
    assert "--" not in " ".join(ours.values())
    assert "`" not in " ".join(its.values())
    tables = [{p.name: p.read_text() for p in Path(f, "tables").iterdir()} for f in ("ours", "its")]
    assert tables[0] == tables[1] != {}


@pytest.mark.parametrize("name", ["page.html", "folder/report.html"])
def test_a_report_is_replaced_only_when_asked(fit, name):
    old, path = Path(name), name.removesuffix("/report.html")
    old.parent.mkdir(exist_ok=True)
    ek.save_report(fit, old, title="Earlier")
    with pytest.raises(ek.InputError, match="overwrite=True"):
        ek.save_report(fit, path)
    assert "Earlier" in old.read_text(encoding="utf-8")
    assert ek.save_report(fit, path, overwrite=True) == old
    assert "Survival analysis" in old.read_text(encoding="utf-8")


def test_a_slip_is_refused_before_anything_is_written(fit):
    with pytest.raises(ek.InputError, match="Expected a fit"):
        ek.save_report(fit.prepared, "out")
    with pytest.raises(ek.InputError, match=r"threshold.*survival fit"):
        ek.save_report(fit, "out", threshold=40)
    assert list(Path().iterdir()) == []
