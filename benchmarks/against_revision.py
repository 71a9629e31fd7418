"""Compare effective draws per CPU second with an earlier revision of this package.

    python benchmarks/against_revision.py 236a118

Both run at once, each on one core, and fit R's model to the same data from five seeds. A
parameter's ESS is the smaller of its bulk and tail ESS. The earlier revision must be able to run
in this environment. Run nothing else meanwhile.
"""

import argparse
import inspect
import json
import os
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from measure import cpu_seconds

import epikinetics_py as ek

ROOT = Path(__file__).resolve().parents[1]
STUDIES = {"delta": ("~ infection_history", 5), "ba2": ("~ 1", 40)}
SEEDS = range(1, 6)


def measure_fits():
    """Print a line of JSON for each fit, made with the package that is on ``PYTHONPATH``."""
    warnings.simplefilter("ignore", ek.EpikineticsWarning)
    has_defaults = "defaults" in inspect.signature(ek.prepare_data).parameters
    options = {"upper_limit": 2560} | ({"defaults": "r"} if has_defaults else {})
    for study, (formula, limit) in STUDIES.items():
        prepared = ek.prepare_data(ek.load_dataset(study), formula, lower_limit=limit, **options)
        reference = pd.read_csv(ROOT / f"tests/kinetics/reference/{study}.csv", index_col=0)
        if study == "delta":  # Import and compile before the clock starts.
            ek.fit_epikinetics(prepared, iter_warmup=1, iter_sampling=8, progress=False)
        for seed in SEEDS:
            start = cpu_seconds()
            fit = ek.fit_epikinetics(prepared, seed=seed, parallel_chains=1, progress=False)
            seconds, summary = cpu_seconds() - start, fit.summary().set_index("variable")
            rates = summary[["ess_bulk", "ess_tail"]].min(axis="columns") / seconds
            sd_ratios = summary["sd"] / reference["sd"]
            result = {
                "study": study,
                "cpu_s": seconds,
                "min_ess_per_s": rates.min(),
                "median_ess_per_s": rates.median(),
                "converged": fit.converged,
                "mean_gap": ((summary["mean"] - reference["mean"]) / reference["sd"]).abs().max(),
                "min_sd_ratio": sd_ratios.min(),
                "max_sd_ratio": sd_ratios.max(),
            }
            print(json.dumps(result), flush=True)
            print(Path(ek.__file__).parents[1].name, seed, result, file=sys.stderr, flush=True)


def run_checkout(directory):
    environment = os.environ | {"PYTHONPATH": str(directory)}
    command = [sys.executable, __file__]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    runs = pd.DataFrame(map(json.loads, output.splitlines()))
    return runs.groupby("study")[["cpu_s", "min_ess_per_s", "median_ess_per_s"]].median()


def compare_revisions(revision):
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(2) as pool:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", revision])
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
        current, earlier = pool.map(run_checkout, [ROOT, directory])
    table = pd.concat({"current": current, revision: earlier, "ratio": current / earlier})
    print(table.round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("revision", nargs="?", help="without one, only measure this package")
    if revision := parser.parse_args().revision:
        compare_revisions(revision)
    else:
        measure_fits()
