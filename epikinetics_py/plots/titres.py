"""Titres over time: curves with their bands, censored observations, and assay limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.errors import warn
from epikinetics_py.plots.axes import linear_axis, log2_axis, time_axis
from epikinetics_py.plots.extrapolation import (
    LINE_REMARK,
    POINT_REMARK,
    THIN_LINE_REMARK,
    build_hollow_layers,
    split_lines,
)
from epikinetics_py.plots.geoms import geom_draws
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.limits import drawable_limits, limit_layers
from epikinetics_py.plots.observations import observation_layers
from epikinetics_py.plots.style import (
    GREY,
    Notes,
    Page,
    colour_scales,
    facets,
    finishing,
    legend,
    palette,
)

LINE_STYLES = ("solid", "dashed", "dotted", "dashdot", (0, (8, 2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)))

_MANY_COLOURS = 12
_TAIL = 6  # Doublings by which a band may pass everything else before the view stops following it.
_DRAWABLE = (2.0**-500, 2.0**500)


@dataclass(frozen=True, eq=False)
class Titres:
    """The tables behind a plot. Each has the Categorical columns ``panel`` and ``biomarker``.

    Attributes
    ----------
    biomarkers
        Every biomarker of the study, shown or not, which fixes the colours. With none, all is
        drawn in one colour and has no legend.
    log2
        Whether the values are titres, to be drawn on a log2 axis.
    curves
        ``curve`` (a number for each line), ``time`` and ``estimate``. With ``lower`` and ``upper``
        the lines have bands, and without them they are faint draws. An optional Categorical,
        ``style``, names each line's style, and an optional ``extrapolated`` marks points.
    points
        ``time``, ``value`` and ``censoring`` (``"none"``, ``"left"``, ``"right"`` or
        ``"interval"``). An interval runs from ``value`` to ``top``.
    limits
        Distinct rows of ``bound`` (``"lower"`` or ``"upper"``) and ``value``.
    panels_name_biomarkers
        Whether the panels' titles make a legend of colours needless.
    """

    biomarkers: Sequence[str]
    log2: bool
    curves: pd.DataFrame | None = None
    points: pd.DataFrame | None = None
    limits: pd.DataFrame | None = None
    panels_name_biomarkers: bool = False


def plot_titres(titres: Titres, notes: Notes, page: Page) -> p9.ggplot:
    """Draw the tables. A lone panel whose title is empty gets no strip."""
    curves, points, limits = titres.curves, titres.points, titres.limits
    if curves is not None and titres.log2:
        # An extreme draw can overflow to 0 or infinity, which have no place on a log axis.
        ends = [name for name in ("estimate", "lower", "upper") if name in curves]
        curves = curves.assign(**{name: curves[name].clip(*_DRAWABLE) for name in ends})
    main = points if curves is None else curves
    assert main is not None
    present = main[["panel", "biomarker"]].drop_duplicates()
    shown = [name for name in titres.biomarkers if name in set(present["biomarker"])]
    panels = main["panel"].cat.categories

    parts: list[Any] = []
    marked: list[float] = []
    remarks, fixed = [notes.caption], []
    if main["time"].min() < 0 <= main["time"].max():
        parts.append(p9.geom_vline(xintercept=0, color=GREY, size=0.3))  # The exposure.
    if limits is not None:
        lines = drawable_limits(limits)
        if len(lines) < len(limits):
            remark = "Limits that vary from row to row are marked only by their censored points."
            remarks.append(remark)
        parts += limit_layers(lines, present) if len(lines) else []
        marked = lines["value"].tolist()
        fixed.append(lines["value"])
    if points is not None and len(points):
        layers, remark = observation_layers(points, page, faint=curves is not None)
        parts += layers
        remarks.append(remark)
        fixed += [points["value"], points["top"]]
    if curves is not None:
        layers, remark = _curve_layers(curves, page)
        parts += layers
        remarks.append(remark)
    notes = replace(notes, caption="\n".join(filter(None, remarks)))
    if shown:
        keys = {} if "lower" in main else {"alpha": 1, "size": 3 if curves is None else 0.9}
        parts += colour_scales(palette(titres.biomarkers), shown, page, **keys)
        if titres.panels_name_biomarkers:
            parts.append(p9.guides(color="none", fill="none"))
        elif len(shown) > _MANY_COLOURS:
            warn(
                "{shown_count} colours are hard to tell apart. Plot a few biomarkers at a time.",
                shown_count=len(shown),
            )
    else:
        colour = list(palette([""]).values())
        parts += [
            p9.scale_color_manual(colour, guide=None),
            p9.scale_fill_manual(colour, guide=None),
        ]
    if any(panels):
        parts.append(facets(page))
    rows = -(-len(panels) // page.columns)
    most = int(np.clip(4.5 * ((page.height - 1.6) / rows - 0.3), 3, 12))
    if not marked and points is not None:
        marked = points.loc[points["censoring"] == "interval", "value"].mode().tolist()
    parts.append(log2_axis(marked, most=most) if titres.log2 else linear_axis(most=most))
    if curves is not None:
        parts.append(p9.coord_cartesian(ylim=_view(curves, fixed, log2=titres.log2)))
    only = main["time"].iloc[0] if main["time"].nunique() == 1 else None
    parts += [time_axis(page.panel_width, only=only), *finishing(notes, page)]
    return p9.ggplot(main) + parts


def _curve_layers(curves: pd.DataFrame, page: Page) -> tuple[list[Any], str]:
    """Return the layers, and the caption's remark on any extrapolation."""
    line = {"x": "time", "y": "estimate", "color": "biomarker", "group": "curve"}
    parts: list[Any] = []
    if "style" in curves:
        styles = list(curves["style"].cat.categories)
        labels, guide = legend(styles, page, order=2, override_aes={"alpha": 1, "color": GREY})
        line["linetype"] = "style"
        parts += [
            p9.scale_linetype_manual(list(LINE_STYLES), limits=styles, labels=labels),
            p9.guides(linetype=guide),
        ]
    has_band, alpha = "lower" in curves, 1.0
    is_marked = "extrapolated" in curves and bool(curves["extrapolated"].any())
    if not has_band:
        draws = curves.groupby(["panel", "biomarker"], observed=True)["curve"].nunique().max()
        alpha = float(np.clip(4 / draws, 0.08, 0.8))  # A few lines would vanish at 0.08.
    if curves["time"].nunique() == 1:
        beside = p9.position_dodge(width=0.5)
        if has_band:
            bars = p9.aes(**line, ymin="lower", ymax="upper")
            parts.append(p9.geom_pointrange(bars, position=beside, size=0.7))
        else:
            line = {"x": "time", "y": "estimate", "color": "biomarker", "group": "biomarker"}
            parts = [p9.geom_point(p9.aes(**line), alpha=alpha, stroke=0, size=3, position=beside)]
        if not is_marked:
            return parts, ""
        return [*parts, *build_hollow_layers(line["y"], line["group"], beside)], POINT_REMARK

    if has_band:
        ribbon = p9.aes("time", ymin="lower", ymax="upper", fill="biomarker", group="curve")
        parts.append(p9.geom_ribbon(ribbon, alpha=0.18, outline_type="full"))
    geom, size = (p9.geom_line, 0.9) if has_band else (geom_draws, 0.4)
    if not is_marked:
        return [*parts, geom(p9.aes(**line), alpha=alpha, size=size)], ""
    # Where line styles tell profiles apart, dashes cannot also mean extrapolation.
    look: dict[str, Any] = {"size": size / 3} if "style" in curves else {"linetype": "dashed"}
    inside, outside = split_lines(curves, "curve")
    mapping = p9.aes(**line | {"group": "segment"})
    if len(inside):
        parts.append(geom(mapping, inside, alpha=alpha, size=size))
    look = {"size": size, "show_legend": False if len(inside) else None} | look
    parts.append(geom(mapping, outside, alpha=alpha, **look))
    return parts, THIN_LINE_REMARK if "style" in curves else LINE_REMARK


def _view(
    curves: pd.DataFrame, fixed: list[pd.Series], *, log2: bool
) -> tuple[float, float] | None:
    """Return the y range to zoom to, if a far tail would otherwise flatten everything else."""
    if "lower" in curves:
        centre, tails = curves["estimate"], curves[["lower", "upper"]]
    else:
        centre = curves.groupby(["panel", "biomarker", "time"], observed=True)["estimate"].median()
        tails = curves[["estimate"]]
    core, outer = np.concatenate([centre, *fixed]), tails.to_numpy()
    ends = np.array([core.min(), core.max(), outer.min(), outer.max()])
    low, high, lowest, highest = np.log2(ends) if log2 else ends
    if low - _TAIL <= lowest and highest <= high + _TAIL:
        return None
    view = np.array([np.clip(lowest, low - _TAIL, low), np.clip(highest, high, high + _TAIL)])
    bottom, top = np.exp2(view) if log2 else view
    return float(bottom), float(top)
