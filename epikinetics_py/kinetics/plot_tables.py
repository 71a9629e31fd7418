"""Place observations and limits in a plot's panels, and name its axes."""

import numpy as np
import pandas as pd

from epikinetics_py.kinetics.measured import distinct_limits, plotted_ends
from epikinetics_py.kinetics.prepared import PreparedData


def one_panel(rows: pd.DataFrame) -> "pd.Categorical[str]":
    """Return a ``panel`` column that puts every row in one untitled panel."""
    return pd.Categorical.from_codes(np.zeros(len(rows), dtype=int), pd.Index([""]))


def point_table(prepared: PreparedData, rows: pd.DataFrame, scale: str) -> pd.DataFrame:
    """Tabulate observations that have a ``panel``, with one-sided ones at their finite end."""
    value, top = plotted_ends(prepared, rows, scale)
    return rows[["panel", "biomarker", "censoring"]].assign(
        time=rows["time_since_exposure"], value=value, top=top
    )


def limit_table(prepared: PreparedData, rows: pd.DataFrame, scale: str) -> pd.DataFrame:
    """Tabulate the limits of observations that have a ``panel``."""
    return distinct_limits(prepared, rows, scale, ["panel", "biomarker"])


def time_title(prepared: PreparedData) -> str:
    """Name the x axis. Times given as numbers may be in any unit."""
    dated = prepared.observations["observation_time"].dtype.kind == "M"
    return f"{'Days' if dated else 'Time'} since exposure"


def level_title(scale: str, reference_value: float) -> str:
    """Name the y axis."""
    if scale == "response":
        return "Titre (log₂ scale)"
    return "log₂ titre" if reference_value == 1 else f"log₂ (titre / {reference_value:g})"
