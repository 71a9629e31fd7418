"""Forest plots: a median and an interval on each row."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.errors import InputError
from epikinetics_py.plots.estimates import axis, key_colours, keys_shown
from epikinetics_py.plots.extrapolation import POINT_REMARK
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Notes, Page, finishing
from epikinetics_py.plots.text import plain

MOST_ROWS = 30

_TALLEST = 25  # Inches.
_REACH = 1.5  # The view follows an interval beyond the medians by this many times their span.


def plot_intervals(
    table: pd.DataFrame,
    notes: Notes,
    *,
    log: bool,
    neutral: float,
    free: bool = False,
    ceiling: float = np.inf,
) -> p9.ggplot:
    """Plot ``median, lower, upper`` by the Categoricals ``panel``, ``row`` and ``key`` (colour).

    Points are hollow where ``extrapolated``. The view includes the ``neutral`` value, which has
    a line, and each panel has its own view if ``free``. A linear view stops at ``ceiling``. More
    than `MOST_ROWS` rows are unlabelled, and sorted within each panel.
    """
    titles, rows = list(table["panel"].cat.categories), list(table["row"].cat.categories)
    keys, crowded = keys_shown(table), len(rows) > MOST_ROWS
    page = _page(titles, keys, 12 if crowded else len(rows) * (1 + 0.6 * len(keys)) / 1.2)
    if crowded:
        place = table.groupby("panel", observed=True)["median"].rank(method="first").to_numpy()
    else:
        beside = pd.Index(keys).get_indexer(pd.Index(table["key"])) - (len(keys) - 1) / 2
        place = -table["row"].cat.codes.to_numpy() - beside * min(0.22, 0.7 / len(keys))
    groups = table.assign(place=place).groupby(
        "panel" if free else np.zeros(len(table)), observed=True
    )
    table = pd.concat([_in_view(part, neutral, ceiling, log=log) for _, part in groups])

    parts: list[Any] = [
        p9.geom_vline(xintercept=neutral, color=GREY, size=0.4),
        p9.geom_segment(
            p9.aes(x="lower", xend="upper", yend="place"),
            size=0.25 if crowded else 0.8,
            alpha=0.4 if crowded else 1,
            show_legend=False,
        ),
    ]
    size = 1.0 if crowded else 2.6
    points = table[~table["off_scale"]]
    marks: list[tuple[pd.DataFrame, str, dict[str, Any]]] = [
        (table[table["cut_lower"]], "lower", {"shape": "<", "stroke": 0, "size": 1.3 * size}),
        (table[table["cut_upper"]], "upper", {"shape": ">", "stroke": 0, "size": 1.3 * size}),
        (points[points["extrapolated"]], "median", {"fill": "white", "stroke": size / 3.5}),
        (points[~points["extrapolated"]], "median", {"stroke": size / 3.5}),
    ]
    for own, x, style in marks:
        if len(own):
            parts.append(
                p9.geom_point(p9.aes(x=x), own, show_legend=False, **{"size": size} | style)
            )
    # Unseen points give every key the same entry in the legend, whichever marks it has.
    parts.append(p9.geom_point(p9.aes(x="median"), alpha=0, size=2.6))
    remarks = {
        POINT_REMARK: points["extrapolated"].any(),
        "Arrows mark intervals that run off the scale.": table[["cut_lower", "cut_upper"]]
        .to_numpy()
        .any(),
    }
    caption = " ".join([notes.caption, *(text for text, needed in remarks.items() if needed)])
    labelled = any(rows) and not crowded
    if not labelled:
        parts.append(p9.scale_y_continuous(breaks=[], expand=(0.02, 0.3)))
    else:
        labels = [plain(row, 24) for row in rows]
        breaks, ends = [-at for at in range(len(rows))], (0.5 - len(rows), 0.5)
        parts.append(
            p9.scale_y_continuous(breaks=breaks, labels=labels, limits=ends, expand=(0, 0))
        )
    most = 7 if page.columns == 1 else 4
    parts += [p9.scale_x_continuous(**axis("ratio" if log else "linear", most=most))]
    parts += key_colours(table, page, alpha=1)
    if any(titles):
        narrow: Any = p9.labeller(
            panel=replace(page, width=page.width - (1 if labelled else -0.5)).panel_title
        )
        scales: Any = "free_x" if free else "fixed"
        parts.append(p9.facet_wrap("panel", ncol=page.columns, labeller=narrow, scales=scales))
    parts += finishing(replace(notes, caption=caption.strip()), page)
    parts.append(p9.theme(panel_grid_major_y=p9.element_blank(), plot_title_position="plot"))
    parts.append(p9.theme(plot_caption_position="plot", panel_spacing_x=0.3 / page.width))
    if keys == titles:
        parts.append(p9.theme(legend_position="none"))
    plot: p9.ggplot = p9.ggplot(table, p9.aes(y="place", color="key", fill="key")) + parts
    return plot


def _page(titles: list[str], keys: list[str], lines: float) -> Page:
    page = Page.for_panels(titles, keys=keys)
    columns = min(page.columns, 3) if len(titles) != 4 else 2
    height = 1.9 + -(-len(titles) // columns) * (0.45 + 0.23 * lines)
    if height > 2 * _TALLEST:
        raise InputError("The plot would have too many rows to read. Ask for less at a time.")
    return Page(height=min(height, _TALLEST), columns=columns)


def _in_view(table: pd.DataFrame, neutral: float, ceiling: float, *, log: bool) -> pd.DataFrame:
    """Cut intervals short where a far or infinite end would flatten everything else."""
    names = ["median", "lower", "upper"]
    with np.errstate(divide="ignore"):
        values = np.log2(table[names].to_numpy()) if log else table[names].to_numpy()
        origin = np.log2(neutral) if log else neutral
    finite = np.where(np.isfinite(values), values, origin)
    core, ends = np.append(finite[:, 0], origin), np.append(finite, origin)
    # The usual interval's width sets the scale where the medians all lie near the neutral value.
    span = max(np.ptp(core) / 2, np.median(finite[:, 2] - finite[:, 1]), 1 if log else 0) or 1
    margin = 0.08 * (np.ptp(ends) or 1)
    low = ends.min() - margin * np.isneginf(values).any()
    high = ends.max() + margin * np.isposinf(values).any()
    low, high = max(low, core.min() - _REACH * span), min(high, core.max() + _REACH * span, ceiling)
    seen = values.clip(low, high)
    cut = seen != values
    table = table.assign(
        off_scale=cut[:, 0], cut_lower=values[:, 1] < low, cut_upper=values[:, 2] > high
    )
    table[names] = np.exp2(seen) if log else seen
    return table
