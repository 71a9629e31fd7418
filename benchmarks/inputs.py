"""Time reading and preparing data against a plain pandas.read_csv, and print a Markdown table.

Run it as ``python benchmarks/inputs.py``. Each figure is the least CPU time of several runs.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from epikinetics_py.inputs.measurements import read_measurements
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.simulate import simulate_cohort

ROWS_EACH = 16  # Eight visits and two biomarkers.
RUNS = 7


def study(rows: int, **options: object) -> pd.DataFrame:
    cohort = simulate_cohort(participants=rows // ROWS_EACH, dropout=0, seed=1, **options)
    return cohort.drop(columns=["lower_limit", "upper_limit"])


def row(task: str, work: Callable[[], object], path: Path, target: int) -> str:
    """Time ``work`` in turn with read_csv, so that both meet the same load on the machine."""
    times: list[list[float]] = [[], []]
    for _ in range(RUNS):
        for record, job in zip(times, (work, partial(pd.read_csv, path)), strict=True):
            start = time.process_time()
            job()
            record.append(time.process_time() - start)
    ours, plain = map(min, times)
    return f"| {task} | {ours:.3f} | {plain:.3f} | {ours / plain:.1f} | {target} |"


def main() -> None:
    print("| Task | Seconds | `read_csv` | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "study.csv"
        continuous = {"Ancestral": None, "Variant": None}
        for kind, dilution in (("titres", 2), ("continuous values", continuous)):
            study(100_000, dilution=dilution).to_csv(path, index=False)
            read = partial(read_measurements, path, quiet=True)
            print(row(f"`read_measurements`, 100,000 typed {kind}", read, path, 5))
        study(1_000_000).to_csv(path, index=False)
        table = pd.read_csv(path)
        prepare = partial(prepare_data, table, "~ group", lower_limit=20, upper_limit=1280)
        print(row("`prepare_data`, 1,000,000 plain rows", prepare, path, 3))


if __name__ == "__main__":
    main()
