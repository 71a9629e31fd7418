"""Do default fits agree with the posteriors of the R package's own Stan program?

    python -m validation.reference

tests/kinetics/test_reference.py says where the references come from, and holds the tolerances.
"""

from pathlib import Path

import pandas as pd

import epikinetics_py as ek
from validation.reporting import print_table
from validation.running import silence_warnings

REFERENCES = Path(__file__).parents[1] / "tests" / "kinetics" / "reference"
STUDIES = {"delta": ("~ infection_history", 5), "ba2": ("~ 1", 40)}


def agreement(name: str, formula: str, lower_limit: float) -> dict[str, object]:
    table = ek.load_dataset(name)
    prepared = ek.prepare_data(table, formula, lower_limit=lower_limit, upper_limit=2560)
    ours = ek.fit_epikinetics(prepared, seed=1, progress=False).summary().set_index("variable")
    theirs = pd.read_csv(REFERENCES / f"{name}.csv", index_col=0)
    distance = ((ours["mean"] - theirs["mean"]) / theirs["sd"]).abs()
    ratio = ours["sd"] / theirs["sd"]
    return {
        "Data": f"`{name}`, `{formula}`",
        "Parameters": len(theirs),
        "Largest gap between means, in SDs": f"{distance.max():.2f}",
        "Ratios of SDs": f"{ratio.min():.2f} to {ratio.max():.2f}",
    }


if __name__ == "__main__":
    silence_warnings()
    print_table([agreement(name, *setting) for name, setting in STUDIES.items()])
