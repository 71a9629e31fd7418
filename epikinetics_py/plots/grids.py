"""Probabilities on a grid: two marginals side by side, or the joint as a map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, PALETTE, Notes, Page, finishing
from epikinetics_py.plots.text import number_labels

_MOST_STEMS = 60  # Past this many points, a marginal is drawn as an area.
_MOST_CELLS = 100  # along each side of a map


def plot_marginals(table: pd.DataFrame, lines: Mapping[str, float], notes: Notes) -> p9.ggplot:
    """Plot ``probability`` against ``value`` in each ``panel``, some with a dashed line."""
    titles = table["panel"].unique().tolist()
    page = Page.for_panels(titles, size=(Page().width, 3.6))
    table = table.assign(panel=pd.Categorical(table["panel"], categories=titles))
    marked = pd.DataFrame({"panel": pd.Categorical(list(lines), titles), "at": lines.values()})
    many = table.groupby("panel", observed=True)["value"].transform("size") > _MOST_STEMS
    colour = PALETTE[0]
    parts: list[Any] = [p9.geom_vline(p9.aes(xintercept="at"), marked, color=GREY, linetype="--")]
    if many.any():
        area = p9.aes(ymin=0, ymax="probability")
        parts.append(p9.geom_ribbon(area, table[many], fill=colour, alpha=0.25, colour="none"))
        parts.append(p9.geom_line(data=table[many], color=colour, size=0.8))
    if not many.all():
        parts.append(p9.geom_segment(p9.aes(xend="value", yend=0), table[~many], color=colour))
        parts.append(p9.geom_point(data=table[~many], color=colour, size=1.6))
    labeller: Any = p9.labeller(panel=page.panel_title)
    parts += [
        p9.facet_wrap("panel", scales="free", labeller=labeller),
        p9.scale_x_continuous(labels=number_labels),
        p9.scale_y_continuous(labels=number_labels),
        *finishing(notes, page),
        p9.theme(panel_spacing_x=0.02),
    ]
    plot: p9.ggplot = p9.ggplot(table, p9.aes("value", "probability")) + parts
    return plot


def plot_joint(x: Floats, y: Floats, probability: Floats, line: float, notes: Notes) -> p9.ggplot:
    """Shade each point's cell by its ``probability`` (x, y), with a dashed line at one y.

    On a fine grid, neighbouring points share a cell, which shows their mean.
    """
    (x_edges, x_starts), (y_edges, y_starts) = _cells(x), _cells(y)
    total = np.add.reduceat(np.add.reduceat(probability, x_starts, axis=0), y_starts, axis=1)
    points = np.outer(np.diff(x_starts, append=len(x)), np.diff(y_starts, append=len(y)))
    column, row = np.indices(total.shape).reshape(2, -1)
    table = pd.DataFrame(
        {
            "xmin": x_edges[column],
            "xmax": x_edges[column + 1],
            "ymin": y_edges[row],
            "ymax": y_edges[row + 1],
            "probability": (total / points).ravel(),
        }
    )
    highest = table["probability"].max()
    cell = p9.aes(xmin="xmin", xmax="xmax", ymin="ymin", ymax="ymax", fill="probability")
    parts: list[Any] = [
        p9.geom_rect(cell, size=0, raster=True),
        p9.geom_hline(yintercept=line, color=GREY, linetype="--"),
        p9.scale_fill_gradient(
            low="white",
            high=PALETTE[0],
            limits=(0, highest),
            name="Probability",
            labels=number_labels,
        ),
        p9.scale_x_continuous(labels=number_labels, expand=(0, 0)),
        p9.scale_y_continuous(labels=number_labels, expand=(0, 0)),
        *finishing(notes, Page()),
        p9.theme(
            legend_position="right",
            legend_title=p9.element_text(size=9),
            legend_key_height=140,
            legend_key_width=12,
        ),
    ]
    plot: p9.ggplot = p9.ggplot(table) + parts
    return plot


def _cells(points: Floats) -> tuple[Floats, Integers]:
    """The edges of the cells, midway between points, and the first point in each."""
    gaps = np.diff(points) if len(points) > 1 else np.array([points[0] / 5 or 1])
    inner = (points[:-1] + points[1:]) / 2
    edges = np.concatenate([[max(points[0] - gaps[0] / 2, 0)], inner, [points[-1] + gaps[-1] / 2]])
    starts = np.arange(0, len(points), -(-len(points) // _MOST_CELLS))
    return np.append(edges[starts], edges[-1]), starts
