"""Observed statistics over their replicates, and residuals.

Every table but that of `plot_qq` has the Categorical ``panel``.
"""

from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.plots.axes import calendar_axis, linear_axis, log2_axis, time_axis
from epikinetics_py.plots.geoms import geom_draws
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import (
    GREY,
    PALETTE,
    Notes,
    Page,
    colour_scales,
    facets,
    finishing,
    legend,
    palette,
)
from epikinetics_py.plots.text import plain

_SHAPES = {"none": "o", "interval": "s", "left": "v", "right": "^"}
_BOUNDS = {"none": "Within the limits", "left": "Below the limit", "right": "Above the limit"}
_REACH = 2.0**12  # How far past the data the view follows a band of titres.
_MANY_POINTS = 20_000


def plot_bands(
    table: pd.DataFrame, quantity: str, notes: Notes, origin: pd.Timestamp | None = None
) -> p9.ggplot:
    """Plot ``observed`` over ``median``, ``lower`` and ``upper``, by ``time`` and ``key``.

    ``quantity`` is ``"titre"`` or ``"share"``. An optional ``censoring`` gives the points' shapes.
    Times are labelled as dates if they are days from an ``origin``.
    """
    keys = [key for key in table["key"].cat.categories if (table["key"] == key).any()]
    page = _page(table, keys)
    alone = table.groupby(["panel", "key"], observed=True)["time"].transform("size") == 1
    ends = {"ymin": "lower", "ymax": "upper"}
    parts: list[Any] = []
    if not alone.all():
        parts += [
            p9.geom_ribbon(p9.aes(**ends, fill="key"), table[~alone], alpha=0.2, colour="none"),
            p9.geom_path(p9.aes(y="median", color="key"), table[~alone], size=0.5),
        ]
    if alone.any():  # A band needs two times.
        parts.append(
            p9.geom_linerange(p9.aes(**ends, color="key"), table[alone], size=4, alpha=0.3)
        )
    table = table.assign(censoring=table.get("censoring", "none"))
    dots = p9.aes(y="observed", color="key", shape="censoring")
    size = 3.2 if len(table) / table["panel"].nunique() / len(keys) < 15 else 1.8
    parts += [p9.geom_point(dots, table, size=size, stroke=0), *_shapes(table, page)]
    parts += colour_scales(palette(list(table["key"].cat.categories)), keys, page)
    if keys == [""]:
        parts.append(p9.theme(legend_position="none"))
    if quantity == "titre":
        limits = table.loc[table["censoring"] != "none", "observed"].tolist()
        low = max(table["lower"].min(), table["observed"].min() / _REACH)
        high = min(table["upper"].max(), table["observed"].max() * _REACH)
        view = min(low, table["observed"].min()), max(high, table["observed"].max())
        parts += [log2_axis(limits, most=7), p9.coord_cartesian(ylim=view)]
    else:
        top = float(table[["observed", "upper"]].to_numpy().max())
        parts += [
            p9.scale_y_continuous(labels=lambda shares: [f"{100 * s:.3g}%" for s in shares]),
            p9.expand_limits(y=(0, max(top, 0.05))),
        ]
    return _finished(table, parts, notes, page, origin)


def plot_spans(table: pd.DataFrame, notes: Notes, origin: pd.Timestamp | None = None) -> p9.ggplot:
    """Plot the same columns as boxes, each from ``time_from`` to ``time_to``."""
    page = _page(table)
    table = table.assign(time=(table["time_from"] + table["time_to"]) / 2)
    box = p9.aes(xmin="time_from", xmax="time_to", ymin="lower", ymax="upper")
    middle = p9.aes(x="time_from", xend="time_to", y="median", yend="median")
    parts = [
        p9.geom_rect(box, fill=PALETTE[0], alpha=0.2, color="white", size=0.4),
        p9.geom_segment(middle, color=PALETTE[0], size=0.6),
        p9.geom_point(p9.aes(y="observed"), size=2.8, stroke=0),
        p9.expand_limits(y=0),
        linear_axis(),
    ]
    return _finished(table, parts, notes, page, origin)


def plot_residuals(
    rows: pd.DataFrame, means: pd.DataFrame, named: pd.DataFrame, notes: Notes
) -> p9.ggplot:
    """Plot each ``residual`` by ``time``, with a line of ``means`` and some rows' ``name``."""
    page, crowd = _page(rows), np.log10(rows["panel"].value_counts().max())
    rows = rows.assign(censoring=rows["censoring"].astype(str).replace("interval", "none"))
    look: dict[str, Any] = {
        "size": float(np.interp(crowd, (1.5, 4), (2.6, 0.9))),
        "alpha": float(np.interp(crowd, (1.5, 4), (0.7, 0.2))),
        "raster": len(rows) > _MANY_POINTS,
    }
    height = p9.aes(y="residual")
    parts: list[Any] = [
        p9.geom_hline(yintercept=[-1.96, 1.96], linetype="dashed", color=GREY, size=0.4),
        p9.geom_hline(yintercept=0, color=GREY, size=0.4),
        p9.geom_point(p9.aes(y="residual", shape="censoring"), color=PALETTE[0], stroke=0, **look),
        *_shapes(rows, page),
        linear_axis(),
    ]
    if (joined := means.duplicated("panel", keep=False)).any():
        parts.append(p9.geom_path(height, means[joined], size=0.8))
    if len(named):
        rings = rows[rows["outlying"]]
        parts.append(p9.geom_point(height, rings, color=PALETTE[1], fill="none", size=2.6))
        parts += _names(named, rows)
    return _finished(rows, parts, notes, page)


def plot_qq(table: pd.DataFrame, notes: Notes) -> p9.ggplot:
    """Plot each ``draw``'s ``residual`` against that ``expected``, in ``lower`` to ``upper``."""
    band = table[table["draw"] == table["draw"].iloc[0]]
    parts = [
        p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), band, fill=GREY, alpha=0.2),
        p9.geom_abline(color=GREY, size=0.4, linetype="dashed"),
        geom_draws(p9.aes(y="residual", group="draw"), color=PALETTE[0], alpha=0.4, size=0.4),
        time_axis(Page().panel_width),
        linear_axis(),
        *finishing(notes, Page()),
    ]
    plot: p9.ggplot = p9.ggplot(table, p9.aes("expected")) + parts
    return plot


def _names(named: pd.DataFrame, rows: pd.DataFrame) -> list[Any]:
    """Write names on the side with more room, passing over any that would cover one before."""
    across, up = np.ptp(rows["time"]), np.ptp(rows["residual"])
    kept: list[dict[Any, Any]] = []
    for row in named.to_dict("records"):
        if not any(
            row["panel"] == other["panel"]
            and abs(row["time"] - other["time"]) <= 0.4 * across
            and abs(row["residual"] - other["residual"]) < 0.06 * up
            for other in kept
        ):
            kept.append(row | {"name": f"  {plain(row['name'], 30)}  "})
    table = pd.DataFrame(kept).astype({"panel": rows["panel"].dtype})
    table["side"] = np.where(table["time"] > rows["time"].min() + across / 2, "right", "left")
    # Ordinary points lie towards 0, so each name goes on the far side of its ring.
    table["residual"] += 0.035 * up * np.sign(table["residual"])
    return [p9.geom_text(p9.aes(y="residual", label="name", ha="side"), table, size=7)]


def _shapes(table: pd.DataFrame, page: Page) -> list[Any]:
    shown = [name for name in _BOUNDS if (table["censoring"] == name).any()]
    keys = {"alpha": 1, "size": 3, "color": GREY, "fill": GREY}
    labels, guide = legend([_BOUNDS[name] for name in shown], page, order=3, override_aes=keys)
    scale = p9.scale_shape_manual(_SHAPES, limits=shown, labels=labels)
    return [scale, p9.guides(shape="none" if shown == ["none"] else guide)]


def _page(table: pd.DataFrame, keys: list[str] | None = None) -> Page:
    return Page.for_panels(list(table["panel"].unique()), keys=keys or ())


def _finished(
    table: pd.DataFrame,
    parts: list[Any],
    notes: Notes,
    page: Page,
    origin: pd.Timestamp | None = None,
) -> p9.ggplot:
    only = table["time"].iloc[0] if table["time"].nunique() == 1 else None
    width = page.panel_width
    axis = time_axis(width, only=only) if origin is None else calendar_axis(width, origin)
    frame = [facets(page), axis, *finishing(notes, page)]
    plot: p9.ggplot = p9.ggplot(table, p9.aes("time")) + frame + parts
    return plot
