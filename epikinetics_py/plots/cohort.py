"""A cohort's mean titre against the date or a shift, above the number of people averaged."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.plots.estimates import axis, key_colours, keys_shown
from epikinetics_py.plots.extrapolation import split_lines
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Notes, Page, facets, finishing
from epikinetics_py.plots.text import number_labels

_MOST_BARS = 15  # Past this many points, bars give way to a band.


def plot_cohort_means(table: pd.DataFrame, notes: Notes) -> p9.ggplot:
    """Plot ``median, lower, upper`` and ``people`` against ``x``, by ``panel`` and ``key``.

    Rows are in order of ``x`` within each line, which breaks where there are no people.
    """
    titles = list(table["panel"].cat.categories)
    page = Page.for_panels(titles, keys=keys_shown(table))
    gaps = (table["people"] == 0).groupby([table["panel"], table["key"]], observed=True).cumsum()
    table = table.assign(line=table.groupby(["panel", "key", gaps], observed=True).ngroup())
    table = table[table["people"] > 0]
    xs = table["x"].drop_duplicates()
    counts, bars = table["people"], len(xs) <= _MOST_BARS
    strips = pd.Index([notes.y, "People"])
    means = table.dropna(subset="median")
    means = means.assign(part=pd.Categorical.from_codes(np.zeros(len(means), int), strips))

    interval = p9.aes(ymin="lower", ymax="upper", fill="key")
    joined = means.groupby("line", observed=True)["x"].transform("size") > 1
    parts: list[Any] = []
    drawn = _dodge_keys(means, xs) if bars and xs.dtype.kind != "M" else means
    if joined.any():
        if not bars:
            parts.append(p9.geom_ribbon(interval, means[joined], alpha=0.18, colour="none"))
        for rows, style in zip(split_lines(drawn, "line"), ("solid", "dashed"), strict=True):
            if len(rows):
                look = {"size": 0.7, "linetype": style, "show_legend": style == "solid"}
                parts.append(p9.geom_line(p9.aes(color="key", group="segment"), rows, **look))
    if bars or not joined.all():
        points = drawn if bars else drawn[~joined]
        bar = p9.aes(**interval, color="key")
        parts.append(p9.geom_pointrange(bar, points, size=0.6, fatten=3))
        if len(marked := points[points["extrapolated"]]):
            parts.append(p9.geom_point(data=marked, color="white", size=1.6, stroke=0))
    if means["extrapolated"].any():
        remark = "Where dashed or hollow, most people's curves are extrapolated beyond their data."
        notes = replace(notes, caption=f"{notes.caption} {remark}".strip())

    if counts.nunique() == 1:
        people = f"{counts.iloc[0]:,} {'person' if counts.iloc[0] == 1 else 'people'}"
        notes = replace(notes, caption=f"Each point averages {people}. {notes.caption}".strip())
        parts += [facets(page)] if any(titles) else []
    else:
        heads = table.assign(part=pd.Categorical.from_codes(np.ones(len(table), int), strips))
        parts += _count_layers(heads, labelled=bars and len(titles) == 1)
        page = Page(max(page.width, min(1 + 1.8 * len(titles), 25)), 5.6, len(titles))
        names: Any = p9.labeller(cols=page.panel_title)
        columns, space = "panel" if any(titles) else None, {"x": [1] * len(titles), "y": [7, 2]}
        grid: dict[str, Any] = {"scales": "free_y", "space": space, "labeller": names}
        parts.append(p9.facet_grid("part", columns, **grid))
        notes = replace(notes, y="")
    parts += [
        p9.scale_y_continuous(**axis("titre", most=6)),
        _x_axis(xs, page),
        *key_colours(table, page),
        *finishing(notes, page),
    ]
    plot: p9.ggplot = p9.ggplot(means, p9.aes("x", "median", group="line")) + parts
    return plot


def _dodge_keys(means: pd.DataFrame, xs: pd.Series) -> pd.DataFrame:
    """Move each key's points a little along ``x``, so that their bars do not hide one another."""
    width = 0.25 * np.diff(np.sort(xs)).min(initial=np.ptp(xs) or 1)
    by_panel = means["key"].cat.codes.groupby(means["panel"], observed=True)
    position = (by_panel.rank(method="dense") - 0.5) / by_panel.transform("nunique") - 0.5
    return means.assign(x=means["x"] + width * position)


def _count_layers(heads: pd.DataFrame, *, labelled: bool) -> list[Any]:
    """Draw the counts in grey, or in the keys' colours where they differ between keys."""
    style: dict[str, Any]
    if heads.groupby(["panel", "x"], observed=True)["people"].nunique().max() > 1:
        mapping, style = p9.aes(y="people", color="key"), {"show_legend": False}
    else:
        heads, mapping = heads.drop_duplicates(["panel", "x"]), p9.aes(y="people")
        style = {"color": GREY}
    joined = heads.groupby("line", observed=True)["x"].transform("size") > 1
    layers: list[Any] = []
    if joined.any():
        layers.append(p9.geom_line(mapping, heads[joined], size=0.6, **style))
    if labelled:
        text = p9.aes(y="people", label="people")
        layers += [
            p9.geom_label(text, heads, size=8, label_size=0, label_padding=0.15, color="#333333"),
            p9.geom_blank(p9.aes(y="people * 1.4"), heads),
            p9.geom_blank(p9.aes(y="people / 1.4"), heads),
        ]
    elif not joined.all():
        layers.append(p9.geom_point(mapping, heads[~joined], size=1.2, **style))
    return layers


def _x_axis(xs: pd.Series, page: Page) -> Any:
    most = int(np.clip(1.3 * page.panel_width, 2, 8))
    if xs.dtype.kind != "M":
        if len(xs) <= 2 * most:
            return p9.scale_x_continuous(breaks=sorted(xs), labels=number_labels)
        return p9.scale_x_continuous(**axis("linear", most=most + 1))
    months = pd.date_range(xs.min(), xs.max(), freq="MS", normalize=True)
    if len(months) >= 3:
        step = next((n for n in (1, 2, 3, 4, 6) if len(months) <= n * most), None)
        step = step or 12 * -(-len(months) // (12 * most))
        breaks, form = months[(12 * months.year + months.month - 1) % step == 0], "%b\n%Y"
    else:
        days = pd.DatetimeIndex(xs.sort_values())
        breaks, form = days[:: -(-len(days) // most)], "%d %b\n%Y"
    ticks: Any = list(breaks)
    return p9.scale_x_datetime(breaks=ticks, labels=list(breaks.strftime(form)))
