"""The performance of candidate designs against sample size."""

from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.plots.estimates import axis, key_colours, keys_shown
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Notes, Page, finishing
from epikinetics_py.plots.text import number_labels


def plot_performance(table: pd.DataFrame, notes: Notes, *, row_of: int) -> p9.ggplot:
    """Plot ``value, lower, upper`` by ``participants``, ``panel`` and the Categorical ``key``.

    Each panel shows 0, and 1 as well if it holds a ``share``. Any ``target`` has a dashed line.
    """
    titles, keys = list(table["panel"].unique()), keys_shown(table)
    page = Page.for_panels(titles, keys=keys, row_of=row_of)
    sizes = np.unique(table["participants"])
    gap = np.diff(sizes).min() if len(sizes) > 1 else 1
    beside = pd.Index(keys).get_indexer(pd.Index(table["key"])) - (len(keys) - 1) / 2
    table = table.assign(
        panel=pd.Categorical(table["panel"], titles),
        place=table["participants"] + beside * gap * min(0.07, 0.4 / len(keys)),
    )
    joined = table[table.groupby(["panel", "key"], observed=True)["value"].transform("size") > 1]
    targets = table.dropna(subset="target").drop_duplicates("panel")
    ends = pd.concat([table.assign(value=0.0), table[table["share"]].assign(value=1.0)])
    parts: list[Any] = [p9.geom_blank(data=ends)]
    if len(targets):
        line = p9.aes(yintercept="target")
        parts.append(p9.geom_hline(line, targets, color=GREY, size=0.4, linetype="dashed"))
    if len(joined):
        parts.append(p9.geom_line(data=joined, size=0.6, show_legend=False))
    wrapped: Any = p9.labeller(panel=page.panel_title)
    parts += [
        p9.geom_linerange(p9.aes(ymin="lower", ymax="upper"), size=0.5, show_legend=False),
        p9.geom_point(size=1.8),
        p9.scale_x_continuous(breaks=list(sizes), labels=number_labels, expand=(0.03, 0.1 * gap)),
        p9.scale_y_continuous(**axis("linear")),
        p9.facet_wrap("panel", ncol=page.columns, labeller=wrapped, scales="free_y"),
        *key_colours(table, page),
        *finishing(notes, page),
    ]
    plot: p9.ggplot = p9.ggplot(table, p9.aes("place", "value", color="key", fill="key")) + parts
    return plot
