"""Observations and assay limits on the scale of a result."""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.inputs.censoring import LEFT, RIGHT
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.tables import to_response_in_place


def plotted_ends(prepared: PreparedData, rows: pd.DataFrame, scale: str) -> tuple[Floats, Floats]:
    """Return the ends of each observation's interval. An open end takes the other's place."""
    lower, upper, code = rows["interval_lower"], rows["interval_upper"], rows["censoring_code"]
    ends = np.where(code == LEFT, upper, lower), np.where(code == RIGHT, lower, upper)
    if scale == "response":
        for end in ends:
            to_response_in_place(end, prepared.reference_value)
    return ends


def distinct_limits(
    prepared: PreparedData, rows: pd.DataFrame, scale: str, by: list[str]
) -> pd.DataFrame:
    """Return each group of observations' distinct ``bound`` (lower or upper) and ``value``.

    A limit is where censoring starts, which in a dilution series may be a step past the mark.
    """
    sides = [
        rows[by].assign(bound=bound, value=rows[f"range_{bound}"]) for bound in ("lower", "upper")
    ]
    limits = pd.concat([side.loc[side["value"].abs() < np.inf].drop_duplicates() for side in sides])
    if scale == "response":
        titres = limits["value"].to_numpy(copy=True)
        to_response_in_place(titres, prepared.reference_value)
        # The trip through log2 turns 40 into 40.00000000000001.
        limits["value"] = np.array([f"{titre:.13g}" for titre in titres], dtype=float)
    return limits.drop_duplicates().sort_values([*by, "bound", "value"], ignore_index=True)
