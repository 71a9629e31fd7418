"""The joint posterior of two titres, as contours around their medians."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from contourpy import contour_generator
from scipy.stats import gaussian_kde

from epikinetics_py.arrays import Floats
from epikinetics_py.plots.estimates import axis, key_colours, keys_shown
from epikinetics_py.plots.extrapolation import POINT_REMARK
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Notes, Page, facets, finishing, legend

MASSES = (0.5, 0.8, 0.95)

_SHAPES = ("o", "^", "s", "D")
_FEWEST_DRAWS = 20
_GRID = 60  # Points along each side.


def plot_densities(draws: pd.DataFrame, limits: Sequence[float], notes: Notes) -> p9.ggplot:
    """Plot draws of ``x`` and ``y`` on log axes, by the Categoricals ``key`` and ``group``.

    A few groups share a panel and differ in their marker. More get a panel each. The assay's
    ``limits`` are dashed where they fall near the contours.
    """
    groups = list(draws["group"].cat.categories)
    overlaid = len(groups) <= len(_SHAPES)
    draws = draws.assign(panel=draws["group"])
    page = Page(height=5.6) if overlaid else Page.for_panels(groups, keys=keys_shown(draws))
    clouds = draws.groupby(["panel", "group", "key"], observed=True)
    medians = clouds.agg({"x": "median", "y": "median", "extrapolated": "any"}).reset_index()
    rings = [
        pd.DataFrame(np.exp2(ring), columns=["x", "y"]).assign(cloud=at)
        for at, (_, cloud) in enumerate(clouds)
        for ring in contours(np.log2(cloud[["x", "y"]].to_numpy()))
    ]
    parts: list[Any] = []
    seen = medians
    if rings:
        seen = pd.concat([ring.assign(ring=at) for at, ring in enumerate(rings)])
        seen = seen.join(medians[["panel", "key"]], on="cloud").reset_index(drop=True)
        outline = p9.aes(color="key", fill="key", group="ring")
        parts.append(p9.geom_polygon(outline, seen, alpha=0.16, size=0.35))
        shares = ", ".join(f"{mass:.0%}" for mass in MASSES)
        remark = f"Medians, in contours that hold {shares} of the posterior."
        notes = replace(notes, caption=f"{remark} {notes.caption}".strip())
    for name, geom in {"x": p9.geom_vline, "y": p9.geom_hline}.items():
        near = [at for at in limits if seen[name].min() / 2 <= at <= 2 * seen[name].max()]
        if near:
            line: dict[str, Any] = {f"{name}intercept": near, "linetype": "dashed"}
            parts.append(geom(color=GREY, size=0.4, **line))
            if "assay" not in notes.caption:
                notes = replace(notes, caption=f"{notes.caption} Dashed lines are assay limits.")
    if overlaid and any(groups):
        labels, guide = legend(groups, page, order=2)
        parts += [
            p9.geom_point(p9.aes(shape="group"), size=2.4),
            p9.scale_shape_manual(list(_SHAPES), limits=groups, labels=labels),
            p9.guides(shape=guide),
        ]
    else:
        parts += [p9.geom_point(size=2), *([facets(page)] if any(groups) else [])]
    if len(marked := medians[medians["extrapolated"]]):
        shape = p9.aes(shape="group") if overlaid and any(groups) else None
        parts.append(p9.geom_point(shape, marked, fill="white", size=2.4, show_legend=False))
        notes = replace(notes, caption=f"{notes.caption} {POINT_REMARK}".strip())
    scale = axis("titre", most=8 if overlaid else 4, through=limits[0] if len(limits) else 1)
    parts += [p9.scale_x_continuous(**scale), p9.scale_y_continuous(**scale)]
    parts += [*key_colours(draws, page, alpha=0.5), *finishing(notes, page)]
    plot: p9.ggplot = p9.ggplot(medians, p9.aes("x", "y")) + parts
    return plot


def contours(points: Floats) -> list[Floats]:
    """Outline the densest regions that hold each of `MASSES` of some (draw, 2) points."""
    if len(points) < _FEWEST_DRAWS or np.linalg.matrix_rank(np.cov(points.T)) < 2:
        return []
    density = gaussian_kde(points.T)
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    x, y = np.linspace(low - 0.25 * (high - low), high + 0.25 * (high - low), _GRID).T
    heights = density(np.reshape(np.meshgrid(x, y), (2, -1))).reshape(_GRID, _GRID)
    # Setting the levels by the draws' own densities undoes the widening that smoothing brings.
    levels = np.quantile(density(points.T), 1 - np.array(MASSES))
    lines = contour_generator(x, y, heights, line_type="Separate")
    return [np.asarray(ring) for level in levels for ring in lines.lines(level)]
