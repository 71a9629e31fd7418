"""Time each answer on the Delta data against the fit itself, and at ten times the participants.

Run ``python benchmarks/answers.py`` on a quiet Linux or macOS machine. It prints a Markdown table.
The larger fit is the first one with every participant and their draws repeated, since an answer's
cost depends on the sizes alone. Each answer runs on a loaded fit in a fresh process, whose peak
memory includes Python, the fit and its convergence checks.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import epikinetics_py as ek

DRAWS, COPIES, REPEATS = 250, 10, 3
DATES = pd.date_range("2021-03-01", periods=151)
ANSWERS = {
    "`time_to_threshold`, profiles": partial(ek.time_to_threshold, threshold=160),
    "`time_to_threshold`, individuals": partial(
        ek.time_to_threshold, threshold=160, type="individual"
    ),
    "`share_above`, profiles": partial(ek.share_above, threshold=160),
    "`share_above`, cohort, measured": partial(
        ek.share_above, threshold=160, by="cohort", include_observation_noise=True
    ),
    "`contrast`": partial(ek.contrast, threshold=160),
    "`contrast`, averaged over people": partial(ek.contrast, average_over_people=True),
    "`cohort_trajectory`": partial(ek.cohort_trajectory, dates=DATES),
    "`cohort_trajectory`, 11 shifts": partial(
        ek.cohort_trajectory, dates=DATES, exposure_shift=range(-75, 76, 15)
    ),
}


def prepare(data):
    """The quicker of Delta's two fits, which also has as many draws as a real fit at 10x keeps."""
    with warnings.catch_warnings(action="ignore", category=ek.DataWarning):
        return ek.prepare_data(data, "~ infection_history", lower_limit=5, upper_limit=2560)


def cpu_seconds():
    return sum(os.times()[:4])


def save_fits(small, large):
    """Fit Delta, save it at both sizes, and return the fit's CPU time."""
    data = ek.load_dataset("delta")
    prepared = prepare(data)
    start = cpu_seconds()
    fit = ek.fit_epikinetics(prepared, seed=1, progress=False)
    seconds = cpu_seconds() - start
    fit.save(small)

    step, posterior = data["pid"].max(), fit.posterior
    copies = [data.assign(pid=data["pid"] + copy * step) for copy in range(COPIES)]
    prepared = prepare(pd.concat(copies, ignore_index=True))
    own = {name: np.tile(posterior.variables[name], COPIES) for name in posterior.own_effects}
    ids = [str(label) for label in prepared.participants["participant"]]
    posterior = replace(
        posterior,
        variables={**posterior.variables, **own},
        coords={**posterior.coords, "participant": ids},
    )
    ek.KineticsFit(posterior=posterior, prepared=prepared).save(large)
    return seconds


def measure(path, name):
    """Return the CPU time of loading and checking a fit, the answer's least, and the peak MB."""
    start = time.process_time()
    fit = ek.load_fit(path)
    fit.warn_if_unconverged()
    loading, times = time.process_time() - start, []
    for _ in range(REPEATS):
        start = time.process_time()
        ANSWERS[name](fit, ndraws=DRAWS)
        times.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return loading, min(times), peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main():
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, **fresh) as pool:
        paths = Path(folder, "small.nc"), Path(folder, "large.nc")
        fitting = pool.submit(save_fits, *paths).result()
        print(f"The fit took {fitting:.1f} CPU s. Answers use {DRAWS} draws.\n")
        print("| Answer | CPU s | Share of the fit | CPU s at 10x | Growth | Peak MB at 10x |")
        print("|---|--:|--:|--:|--:|--:|")
        for name in ANSWERS:
            (loading, small, _), (loading_large, large, peak) = (
                pool.submit(measure, path, name).result() for path in paths
            )
            print(
                f"| {name} | {small:.3f} | {small / fitting:.2%} | {large:.3f} "
                f"| {large / small:.1f} | {peak:.0f} |",
                flush=True,
            )
        print(
            f"\nLoading a fit and checking its convergence, which is done once, took "
            f"{loading:.1f} CPU s, and {loading_large:.1f} at 10x."
        )


if __name__ == "__main__":
    main()
