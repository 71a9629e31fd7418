"""Execute the notebooks in vignettes/ with this Python, and store their output in place.

    python scripts/run_notebooks.py [name ...]      with no name, runs them all

A notebook that fails, or whose output is unfit to publish, is left as it was.
"""

import argparse
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from epikinetics_py.files import writing

VIGNETTES = Path(__file__).resolve().parent.parent / "vignettes"
LOCAL_PATH = re.compile(r"(?<![\w.:/<])/(home|Users|root|tmp|var|usr|opt|work)/|\b[A-Z]:\\")


def read(path: Path) -> nbformat.NotebookNode:
    return nbformat.read(path, as_version=4)


def code_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]


def execute(notebook: nbformat.NotebookNode, folder: Path, *, quick: bool) -> None:
    """Run a notebook in ``folder``, at reduced size if ``quick``, and replace its output."""
    environment = {name: text for name, text in os.environ.items() if name != "EPIKINETICS_QUICK"}
    if quick:
        environment["EPIKINETICS_QUICK"] = "1"
    # With no folders of kernels to search, "python3" can only mean the running interpreter.
    kernels = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=kernels)
    manager.transport_encryption = "auto"  # Without it, the kernel warns each time that it starts.
    client = NotebookClient(
        notebook,
        km=manager,
        # plotnine otherwise draws at twice the resolution, which swells the file.
        extra_arguments=["--InlineBackend.figure_format=png"],
        record_timing=False,
        coalesce_streams=True,
    )
    client.execute(cwd=str(folder), env=environment, cleanup_kc=True)


def blemishes(notebook: nbformat.NotebookNode) -> list[str]:
    """List whatever makes a notebook's output unfit to publish."""
    found = []
    for number, cell in enumerate(code_cells(notebook), start=1):
        if cell.execution_count != number:
            found.append(f"code cell {number} was not run in order")
        for output in cell.outputs:
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            if output.output_type == "error":
                found.append(f"code cell {number} raised {output.ename}")
            elif output.get("name") == "stderr":
                found.append(f"code cell {number} shows a warning or progress: {text[:300]}")
            elif LOCAL_PATH.search(text):
                found.append(f"code cell {number} shows a local path")
    if not any(cell.outputs for cell in code_cells(notebook)):
        found.append("it has no output")
    return found


def main() -> None:
    paths = {path.stem: path for path in sorted(VIGNETTES.glob("*.ipynb"))}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=", ".join(paths))
    names = [Path(name).stem for name in parser.parse_args().names] or list(paths)
    if unknown := [name for name in names if name not in paths]:
        parser.error(f"no notebook {', '.join(unknown)}; there are {', '.join(paths)}")
    for name in names:
        notebook = read(paths[name])
        with TemporaryDirectory() as folder:
            execute(notebook, Path(folder), quick=False)
        if found := blemishes(notebook):
            sys.exit(f"{name} was not stored: {'; '.join(found)}")
        with writing(paths[name], overwrite=True) as draft:
            nbformat.write(notebook, draft)
        print(f"{name}: {paths[name].stat().st_size / 1000:.0f} kB", flush=True)


if __name__ == "__main__":
    main()
