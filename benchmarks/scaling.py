"""Fit ever larger cohorts with the default settings, and time all that surrounds the fit.

    python benchmarks/scaling.py [participants ...]

It prints a Markdown table with a column for each size. Each size runs in a fresh process, on Linux.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import cpu_seconds, like_delta, measured_fit

import epikinetics_py as ek


def seconds(work):
    """The CPU time of a second call, by which the libraries that it needs are loaded."""
    work()
    start = cpu_seconds()
    work()
    return f"{cpu_seconds() - start:.2f} s"


def one_size(participants, folder):
    prepared = like_delta(participants)
    fit, run = measured_fit(prepared, seed=1)
    python = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    path, picture = folder / "fit.nc", folder / "plot.png"
    table = prepared.input_data
    steps = {
        "`prepare_data`": lambda: ek.prepare_data(
            table, "~ group", lower_limit=40, upper_limit=2560
        ),
        "`fit.summary`": fit.summary,
        "`predict`, population": fit.predict,
        "`predict`, new individuals": lambda: fit.predict(type="new"),
        "`predict`, all individuals, 500 draws": lambda: fit.predict(type="individual", ndraws=500),
        "`posterior_parameters`, participants": lambda: ek.posterior_parameters(
            fit, level="participant"
        ),
        "`fit.plot`, saved": lambda: fit.plot().save(picture, verbose=False),
        "`fit.save`": lambda: fit.save(path, overwrite=True),
        "`load_fit` and its verdict": lambda: ek.load_fit(path).converged,
    }
    return {
        "Rows": f"{len(table):,}",
        "Converged": "yes" if fit.converged else "no",
        "Draws a chain": f"{fit.computation.iter_sampling:,}",
        "Leapfrogs a draw": f"{fit.posterior.sample_stats['n_steps'].mean():.0f}",
        "Fit, CPU": f"{run['cpu_s']:,.0f} s",
        "CPU a leapfrog": f"{run['us_per_leapfrog']:,.0f} µs",
        "Python's peak memory in the fit": f"{python:.2f} GB",
        **{name: seconds(work) for name, work in steps.items()},
        "Saved file": f"{path.stat().st_size / 1e6:,.0f} MB",
    }


def main():
    if sys.argv[1:2] == ["--one"]:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(one_size(int(sys.argv[2]), Path(folder))))
        return
    sizes = [int(size) for size in sys.argv[1:]] or [335, 3350]
    columns = [
        json.loads(subprocess.check_output([sys.executable, __file__, "--one", str(size)]))
        for size in sizes
    ]
    print("| Participants |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
