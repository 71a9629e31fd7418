"""Fit the same posteriors with this package and with PyMC and nutpie, in turn, on one core.

    python benchmarks/against_peer.py

It prints a Markdown table of medians over five seeds, and each run on standard error. The peer is
installed in a temporary environment, with the Python 3.12 that ``--python`` names, unless that
Python has it already. Run nothing else meanwhile.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from measure import measured_fit

import epikinetics_py as ek

PEER = Path(__file__).parent / "peer"
SEEDS = [1, 2, 3, 4, 5]


def simulated():
    """Unlike the others: fewer people, seen more often, in three groups, with four biomarkers."""
    return ek.simulate_cohort(
        participants=150,
        biomarkers=["A", "B", "C", "D"],
        groups=["first", "second", "third"],
        visits=[0, 10, 28, 90, 180],
        dropout=0.1,
        seed=2027,
    )


# The table, its covariate, and its limits.
STUDIES = {
    "Delta": lambda: (ek.load_dataset("delta"), "infection_history", 5, 2560),
    "BA.2": lambda: (ek.load_dataset("ba2"), "infection_history", 40, 2560),
    "Simulated": lambda: (simulated(), "group", 20, 1280),
}


def peer_python(python, folder):
    if subprocess.run([python, "-c", "import nutpie, pymc"], capture_output=True).returncode == 0:
        return python
    subprocess.run([python, "-m", "venv", folder / "peer"], check=True)
    python = folder / "peer" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--quiet", "-r", PEER / "requirements.txt"]
    subprocess.run(install, check=True, stdout=sys.stderr)
    return python


def theirs(python, folder, table, covariate, lower, upper):
    table.to_csv(folder / "study.csv", index=False)
    options = ["--covariate", covariate, "--lower", lower, "--upper", upper, "--seeds", *SEEDS]
    command = [python, PEER / "pymc_nutpie.py", folder / "study.csv", *map(str, options)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def ours(table, covariate, lower, upper):
    with warnings.catch_warnings(action="ignore", category=ek.DataWarning):
        prepared = ek.prepare_data(table, f"~ {covariate}", lower_limit=lower, upper_limit=upper)
    return [measured_fit(prepared, seed=seed, parallel_chains=1)[1] for seed in SEEDS]


def medians(runs):
    runs = pd.DataFrame(runs)
    print(runs.round(3).to_string(index=False), file=sys.stderr, flush=True)
    rates = runs[["min_ess", "median_ess"]].div(runs["cpu_s"], axis="index").add_suffix("_rate")
    return runs.join(rates).median()


def row(study, program, x):
    return (
        f"| {study} | {program} | {x.cpu_s:.1f} | {x.us_per_leapfrog:.0f} | {x.min_ess:.0f} "
        f"| {x.max_rhat:.3f} | {x.min_ess_rate:.1f} | {x.median_ess_rate:.1f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default="python3.12", help="a Python 3.12 for the peer")
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    arguments = parser.parse_args()
    print(
        "| Study | Program | CPU s | µs a leapfrog | Min ESS | Max R-hat | Min ESS/s "
        "| Median ESS/s |\n|---|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as name:
        python = peer_python(arguments.python, Path(name))
        for study in arguments.studies:
            setting = STUDIES[study]()
            own, peer = medians(ours(*setting)), medians(theirs(python, Path(name), *setting))
            ratio = own / peer.where(peer > 0)
            print(row(study, "epikinetics-py", own), row("", "PyMC and nutpie", peer), sep="\n")
            print(
                f"| | **Ratio** | | {ratio.us_per_leapfrog:.2f} | | | **{ratio.min_ess_rate:.2f}** "
                f"| **{ratio.median_ess_rate:.2f}** |",
                flush=True,
            )


if __name__ == "__main__":
    main()
