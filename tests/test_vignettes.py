"""Every notebook runs at reduced size, and is stored with output that is fit to publish."""

import os
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from nbclient.exceptions import CellExecutionError
from nbformat import v4, validate

runner = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "run_notebooks.py"))
)
each_notebook = pytest.mark.parametrize(
    "path", sorted(runner.VIGNETTES.glob("*.ipynb")), ids=lambda path: path.stem
)


@each_notebook
def test_stored_output_is_complete_and_clean(path):
    notebook = runner.read(path)
    validate(notebook)
    assert runner.blemishes(notebook) == []


@pytest.mark.stan
@each_notebook
def test_notebook_runs_at_reduced_size(path, tmp_path):
    notebook = runner.read(path)
    cells = runner.code_cells(notebook)
    needs_data = any("load_dataset(" in cell.source for cell in cells)
    if needs_data and not os.environ.get("EPIKINETICS_DATA_DIR"):
        pytest.skip("EPIKINETICS_DATA_DIR does not name a folder of the public data sets")
    runner.execute(notebook, tmp_path, quick=True)
    # Other text may reach standard error, such as the notice that Stan is being installed.
    stderr = [out.text for cell in cells for out in cell.outputs if out.get("name") == "stderr"]
    assert [text for text in stderr if re.search(r"\w+Warning\b", text)] == []


def test_the_kernel_is_this_python_and_an_error_stops_it(tmp_path):
    report = "import os, sys; print(sys.prefix, os.getcwd(), os.environ['EPIKINETICS_QUICK'])"
    notebook = v4.new_notebook(cells=[v4.new_code_cell(report), v4.new_code_cell("1 / 0")])
    with pytest.raises(CellExecutionError, match="ZeroDivisionError"):
        runner.execute(notebook, tmp_path, quick=True)
    assert notebook.cells[0].outputs[0].text == f"{sys.prefix} {tmp_path.resolve()} 1\n"


@pytest.mark.parametrize(
    ("count", "outputs", "complaint"),
    [
        (1, [], "no output"),
        (2, [v4.new_output("stream", text="fine")], "not run in order"),
        (1, [v4.new_output("stream", name="stderr", text="Sampling: 10%")], "warning or progress"),
        (1, [v4.new_output("stream", text="Wrote /home/me/fit.nc")], "local path"),
        (1, [v4.new_output("error", ename="KeyError")], "raised KeyError"),
    ],
)
def test_blemishes_are_found(count, outputs, complaint):
    cell = v4.new_code_cell("fit", execution_count=count, outputs=outputs)
    (found,) = runner.blemishes(v4.new_notebook(cells=[cell]))
    assert complaint in found
