"""Protection, which is one minus a hazard ratio, against titre or time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.plots.axes import time_axis
from epikinetics_py.plots.estimates import axis, draw_dashed_lines, key_colours, keys_shown
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, PALETTE, Notes, Page, facets, finishing
from epikinetics_py.plots.text import number_labels

_FLOOR = -1.0  # Protection has no lower bound, so the view stops at twice the hazard.
_MOST_OVERLAID = 4
_DILUTION = 10  # The titres' labels follow the commonest series: 10, 20, 40.


def plot_against_titre(table: pd.DataFrame, thresholds: pd.DataFrame, notes: Notes) -> p9.ggplot:
    """Plot `_curves` against titres ``x``.

    ``thresholds`` has the ``median, lower, upper`` titres of each ``protection``.
    """
    page, ends = Page(), (table["x"].min(), table["x"].max())
    parts, notes = _curves(table, notes, page)
    shown = thresholds[thresholds["median"].between(*ends)]
    if len(shown):
        shown = shown.assign(**{end: shown[end].clip(*ends) for end in ("lower", "upper")})
        style: dict[str, Any] = {"color": PALETTE[1], "inherit_aes": False}
        bars = p9.aes("lower", "protection", xend="upper", yend="protection")
        fills = np.where(shown["extrapolated"], "white", PALETTE[1]).tolist()
        parts += [
            p9.geom_segment(bars, shown, size=0.8, **style),
            p9.geom_point(p9.aes("median", "protection"), shown, size=2.6, fill=fills, **style),
        ]
    parts += [p9.scale_x_continuous(**axis("titre", most=9, through=_DILUTION))]
    plot: p9.ggplot = p9.ggplot(table) + parts + finishing(notes, page)
    return plot


def plot_against_time(table: pd.DataFrame, notes: Notes) -> p9.ggplot:
    """Plot `_curves` against times ``x``: a few in colours, or each of many in a panel."""
    keys = keys_shown(table)
    split = len(keys) > _MOST_OVERLAID
    page = Page.for_panels(keys) if split else Page.for_panels([""], keys=keys)
    if split:
        table = table.assign(panel=table["key"], key=pd.Categorical([""] * len(table)))
    parts, notes = _curves(table, notes, page)
    only = table["x"].iloc[0] if table["x"].nunique() == 1 else None
    parts += [time_axis(page.panel_width, only=only), *([facets(page)] if split else [])]
    plot: p9.ggplot = p9.ggplot(table) + parts + finishing(notes, page)
    return plot


def _curves(table: pd.DataFrame, notes: Notes, page: Page) -> tuple[list[Any], Notes]:
    """Draw ``median, lower, upper`` by the Categorical ``key``, dashed where ``extrapolated``."""
    bottom = float(np.clip(table["lower"].min(), _FLOOR, 0))
    table = table.assign(
        **{end: table[end].clip(10 * _FLOOR) for end in ("median", "lower", "upper")}
    )
    band = p9.aes("x", "median", ymin="lower", ymax="upper", fill="key")
    parts: list[Any] = [p9.geom_hline(yintercept=0, color=GREY, size=0.4)]
    if table["x"].nunique() == 1:
        bars = p9.aes(**band, color="key")
        parts.append(p9.geom_pointrange(bars, table, position=p9.position_dodge(width=0.3)))
    else:
        parts.append(p9.geom_ribbon(band, table, alpha=0.18, colour="none"))
        parts += draw_dashed_lines(table, "x", "median", size=0.9)
    step = 0.5 if bottom < -0.5 or page.columns > 1 else 0.25
    breaks = np.arange(_FLOOR, 1.01, step)
    labels = [f"{label}%" for label in number_labels(100 * breaks)]
    parts += [
        p9.scale_y_continuous(breaks=breaks.tolist(), labels=labels, expand=(0.02, 0)),
        p9.coord_cartesian(ylim=(bottom, 1)),
        *key_colours(table, page),
    ]
    if table["extrapolated"].any():
        remark = "Dashes rely" if table["x"].nunique() > 1 else "Some of these rely"
        notes = replace(notes, caption=f"{notes.caption} {remark} on values beyond the data.")
    return parts, notes
