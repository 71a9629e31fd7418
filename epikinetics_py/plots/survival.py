"""Model curves with bands, over steps and censoring marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from epikinetics_py.plots.axes import time_axis
from epikinetics_py.plots.estimates import draw_dashed_lines
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import Notes, Page, colour_scales, facets, finishing, palette
from epikinetics_py.plots.text import number_labels

_MOST_OVERLAID = 4  # More bands than this in one panel hide each other.


@dataclass(frozen=True, eq=False)
class SurvivalLayers:
    """What a survival plot shows. Each table has a column ``curve``, which holds the labels.

    Attributes
    ----------
    labels
        The curves' names, in order.
    curves
        The model's ``time, estimate, lower, upper``, and ``extrapolated``, which is dashed.
    observed
        The ``time`` and ``value`` of the steps' corners in order and, where ``mark``, of ticks.
    probability
        Whether the values lie between 0 and 1.
    """

    labels: Sequence[str]
    curves: pd.DataFrame | None
    observed: pd.DataFrame | None
    probability: bool


def plot_survival(layers: SurvivalLayers, notes: Notes) -> p9.ggplot:
    """Overlay a few curves in colours, or give each of many a panel."""
    labels = list(layers.labels)
    split = len(labels) > _MOST_OVERLAID
    page = Page.for_panels(labels) if split else Page.for_panels([""], keys=labels)
    keys = [""] if split else labels

    def placed(table: pd.DataFrame) -> pd.DataFrame:
        curve = pd.Categorical(table["curve"], categories=labels)
        return table.assign(panel=curve, key="" if split else curve)

    tables = [placed(table) for table in (layers.curves, layers.observed) if table is not None]
    parts: list[Any] = []
    if layers.curves is not None:
        band = p9.aes(ymin="lower", ymax="upper", fill="key")
        parts.append(p9.geom_ribbon(band, alpha=0.16, colour="none"))
    if layers.observed is not None:
        observed, value = tables[-1], p9.aes(y="value", color="key")
        steps, marks = observed[~observed["mark"]], observed[observed["mark"]]
        alone = layers.curves is None
        if len(steps):
            parts.append(p9.geom_path(value, steps, size=0.7 if alone else 0.45, show_legend=alone))
        if len(marks):
            parts.append(p9.geom_point(value, marks, shape="|", size=2.6, show_legend=False))
    if layers.curves is not None:
        parts += draw_dashed_lines(tables[0], "time", "estimate", size=1)
    parts += colour_scales(palette(keys), keys, page)
    parts += [time_axis(page.panel_width), p9.scale_y_continuous(labels=number_labels)]
    if not layers.probability:
        parts.append(p9.expand_limits(y=0))
    if split:
        parts.append(facets(page))
    parts += finishing(notes, page)
    if keys == [""]:
        parts.append(p9.theme(legend_position="none"))
    plot: p9.ggplot = p9.ggplot(tables[0], p9.aes(x="time")) + parts
    return plot
