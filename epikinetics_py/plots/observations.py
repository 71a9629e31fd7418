"""Observations as circles, triangles and boxes."""

from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.plots.geoms import geom_span
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Page, legend

_SHAPES = {"none": "o", "interval": "s", "left": "v", "right": "^"}
_NAMES = {
    "none": "Uncensored",
    "interval": "Interval-censored",
    "left": "Left-censored",
    "right": "Right-censored",
}
_MANY_POINTS = 20_000  # Beyond this, a PDF holds the points as an image and stays quick to open.
_CROWDS = (1.5, 3, 4.5)  # The log10 of the marks in a panel, at which their looks are set.
_WIDEST = 0.035  # The share of a panel's width that coinciding boxes may take.


def observation_layers(points: pd.DataFrame, page: Page, *, faint: bool) -> tuple[list[Any], str]:
    """Return the layers for `Titres.points`, and any remark that the caption needs."""
    crowd = np.log10(points["panel"].value_counts().max())
    size = float(np.interp(crowd, _CROWDS, (2.6, 1.8, 0.8)))
    alpha = float(np.interp(crowd, _CROWDS, (0.8, 0.3 if faint else 0.5, 0.15)))
    kind = points["censoring"]
    look: dict[str, Any] = {
        "stroke": 0,
        "raster": len(points) > _MANY_POINTS,
        "show_legend": {"color": not faint},
    }
    layers: list[Any] = []
    remark = ""
    if (kind == "interval").any():
        single = float(np.interp(crowd, _CROWDS, (4, 0.8, 0.3)))
        boxes = _boxes(points[kind == "interval"], single, _WIDEST * 72 * page.panel_width)
        ends = {name: name for name in ("left", "right")} | {"ymin": "value", "ymax": "top"}
        mapping = p9.aes("time", "value", color="biomarker", shape="censoring", **ends)
        # Boxes that coincide are drawn once, so fewer are left to hide one another.
        drawn = np.log10(boxes["panel"].value_counts().max())
        shade = float(np.interp(drawn, _CROWDS, (0.8, 0.35 if faint else 0.55, 0.15)))
        layers.append(geom_span(mapping, boxes, alpha=shade, **look))
        if boxes["count"].max() > 1:
            remark = "Each box spans a result's interval, and is wider where more results share it."
    # A triangle needs more room than a circle for its direction to show.
    for kinds, own_size in ((["none"], size), (["left", "right"], 1.2 * size + 0.8)):
        if len(rows := points[kind.isin(kinds)]):
            mapping = p9.aes("time", "value", color="biomarker", shape="censoring")
            layers.append(p9.geom_point(mapping, rows, size=own_size, alpha=alpha, **look))

    shown = [name for name in _SHAPES if (kind == name).any()]
    keys = {"alpha": 1, "size": 3, "color": GREY, "fill": GREY}
    labels, guide = legend([_NAMES[name] for name in shown], page, order=3, override_aes=keys)
    scale = p9.scale_shape_manual(_SHAPES, limits=shown, labels=labels)
    return [*layers, scale, p9.guides(shape="none" if shown == ["none"] else guide)], remark


def _boxes(intervals: pd.DataFrame, single: float, widest: float) -> pd.DataFrame:
    """Merge equal intervals, and set biomarkers that share one side by side about its time.

    ``left`` and ``right`` are in points from that time, as are the widths ``single`` and
    ``widest``. Width grows in step with the count, or as a power of it where that would not fit.
    """
    place = ["panel", "time", "value", "top"]
    boxes = (
        intervals.groupby([*place, "biomarker", "censoring"], observed=True)
        .size()
        .reset_index(name="count")
    )
    together = boxes.groupby(place, observed=True)["count"]
    total, through = together.transform("sum"), together.cumsum()
    power = min(1, np.log(max(widest / single, 2)) / np.log(max(total.max(), 2)))
    each = single * total ** (power - 1)
    right = (through - total / 2) * each
    return boxes.assign(left=right - boxes["count"] * each, right=right)
