"""Shares and ratios over time, each a median with its band."""

from dataclasses import replace
from typing import Any

import pandas as pd

from epikinetics_py.plots.axes import time_axis
from epikinetics_py.plots.estimates import axis, draw_dashed_lines, key_colours, keys_shown
from epikinetics_py.plots.extrapolation import (
    LINE_REMARK,
    POINT_REMARK,
    build_hollow_layers,
)
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Notes, Page, facets, finishing


def plot_bands(table: pd.DataFrame, notes: Notes, *, ratio: bool) -> p9.ggplot:
    """Plot ``median, lower, upper`` against ``time``, by the Categoricals ``panel`` and ``key``.

    The values are shares, or else ratios on a log axis. Lines are dashed where ``extrapolated``.
    """
    titles = list(table["panel"].cat.categories)
    page = Page.for_panels(titles, keys=keys_shown(table))
    parts: list[Any] = [p9.geom_hline(yintercept=1, color=GREY, size=0.4)] if ratio else []
    only = table["time"].iloc[0] if table["time"].nunique() == 1 else None
    band = p9.aes(ymin="lower", ymax="upper", fill="key")
    if only is not None:
        beside, remark = p9.position_dodge(width=0.5), POINT_REMARK
        parts.append(p9.geom_pointrange(band, position=beside, size=0.7))
        parts += build_hollow_layers("median", "key", beside) * bool(table["extrapolated"].any())
    else:
        parts.append(p9.geom_ribbon(band, alpha=0.18, colour="none"))
        parts += draw_dashed_lines(table, "time", "median", size=0.9)
        remark = LINE_REMARK
    if table["extrapolated"].any():
        notes = replace(notes, caption=f"{notes.caption} {remark}".strip())
    most = 8 if len(titles) <= page.columns else 4
    parts += [
        p9.scale_y_continuous(**axis("ratio" if ratio else "share", most=most)),
        time_axis(page.panel_width, only=only),
        *key_colours(table, page),
        *([facets(page)] if any(titles) else []),
        *finishing(notes, page),
    ]
    if titles == keys_shown(table):
        parts.append(p9.theme(legend_position="none"))
    plot: p9.ggplot = p9.ggplot(table, p9.aes("time", "median", color="key")) + parts
    return plot
