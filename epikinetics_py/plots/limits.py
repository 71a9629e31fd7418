"""Dashed lines at assay limits, drawn only where they apply."""

from typing import Any

import pandas as pd

from epikinetics_py.plots.geoms import geom_limit
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY

MOST_LINES = 3  # For one side of one biomarker in one panel.


def drawable_limits(limits: pd.DataFrame) -> pd.DataFrame:
    """Leave out limits that vary so much from row to row that their lines would flood a panel."""
    lines = limits.groupby(["panel", "biomarker", "bound"], observed=True)["value"].transform(
        "size"
    )
    return limits[lines <= MOST_LINES]


def limit_layers(limits: pd.DataFrame, present: pd.DataFrame) -> list[Any]:
    """Return the lines for a table of ``panel, biomarker, value``.

    ``present`` lists the biomarkers in each panel. A limit that several share is grey if it holds
    for all of them. Otherwise its dashes take the colours of those that have it, in turn.
    """
    lines = limits.drop_duplicates(["panel", "biomarker", "value"])
    sharers = lines.groupby(["panel", "value"], observed=True)["biomarker"]
    lines = lines.assign(turn=sharers.cumcount(), sharing=sharers.transform("size"))
    everyone = present["panel"].value_counts().reindex(lines["panel"]).to_numpy()
    common = (lines["sharing"] > 1) & (lines["sharing"] == everyone)
    style: dict[str, Any] = {"size": 0.4, "alpha": 0.8, "show_legend": False, "linetype": "dashed"}
    layers = []
    if common.any():
        grey = lines.loc[common & (lines["turn"] == 0), ["panel", "value"]]
        layers.append(geom_limit(p9.aes(yintercept="value"), grey, color=GREY, **style))
    if not common.all():
        mapping = p9.aes(yintercept="value", color="biomarker", turn="turn", sharing="sharing")
        layers.append(geom_limit(mapping, lines[~common], **style))
    return layers
