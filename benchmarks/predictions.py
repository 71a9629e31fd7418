"""Time importing, and predicting all of Delta's individuals against NumPy sorting as many values.

    python benchmarks/predictions.py

It prints a Markdown table. Predictions are made from a loaded fit in a fresh process, on Linux.
"""

import resource
import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np

import epikinetics_py as ek

DRAWS, DAYS = 500, 151


def seconds(work):
    return min(timeit.repeat(work, number=1, repeat=3))


def from_saved(path):
    fit = ek.load_fit(path)
    every = seconds(lambda: fit.predict(type="individual"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    some = seconds(lambda: fit.predict(type="individual", ndraws=DRAWS))
    series = len(fit.prepared.participants) * len(fit.prepared.biomarkers)
    values = np.random.default_rng(1).normal(size=(series * DAYS, DRAWS))
    sorting = seconds(lambda: np.sort(values))
    print(f"| All individuals, {DRAWS} draws | {some:.2f} s |")
    print(f"| `np.sort` of as many values, {DRAWS} at a time | {sorting:.2f} s |")
    print(f"| Ratio | {some / sorting:.2f} |")
    print(f"| All individuals, all {fit.posterior.size:,} draws | {every:.1f} s |")
    print(f"| Peak memory of that process | {peak:.2f} GB |")


def main():
    if sys.argv[1:]:
        from_saved(sys.argv[1])
        return
    importing = seconds(lambda: subprocess.run([sys.executable, "-c", "import epikinetics_py"]))
    print(f"| Task | Cost |\n|---|---|\n| Python and the import | {importing:.2f} s |", flush=True)
    with warnings.catch_warnings(action="ignore", category=ek.DataWarning):
        prepared = ek.prepare_data(
            ek.load_dataset("delta"), "~ infection_history", lower_limit=5, upper_limit=2560
        )
    with tempfile.TemporaryDirectory() as folder:
        ek.fit_epikinetics(prepared, seed=1, progress=False).save(Path(folder, "fit.nc"))
        subprocess.run([sys.executable, __file__, Path(folder, "fit.nc")], check=True)


if __name__ == "__main__":
    main()
