"""Each variable's sensitivity to the priors and to the data."""

from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.plots.estimates import key_colours
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, Notes, Page, finishing
from epikinetics_py.plots.text import number_labels, plain

MOST_ROWS = 60

_KEYS = {"prior": "All priors", "own_prior": "Its own prior", "likelihood": "The data"}
_LABEL_WIDTH = 48


def plot_sensitivity(
    table: pd.DataFrame, threshold: float, title: str, caveat: str | None
) -> p9.ggplot:
    """Plot the first rows' three sensitivities by ``variable``, with a panel a ``diagnosis``."""
    shown = table.head(MOST_ROWS).assign(row=lambda rows: np.arange(len(rows)).astype(str))
    names = dict(zip(shown["row"], map(_label, shown["variable"]), strict=True))
    points = shown.melt(
        ["variable", "row", "diagnosis"], list(_KEYS), "key", "sensitivity"
    ).dropna()
    points = points.assign(
        key=pd.Categorical(points["key"].map(_KEYS), list(_KEYS.values())),
        row=pd.Categorical(points["row"], list(names)[::-1]),
        diagnosis=points["diagnosis"].cat.remove_unused_categories(),
    )
    counts = shown["diagnosis"].value_counts(sort=False)
    heights = [max(count, 1.6) for count in counts if count]
    lines = 1 + max(name.count("\n") for name in names.values())
    page = Page(8.5, min(2.0 + (0.08 + 0.11 * lines) * sum(heights) + 0.1 * len(heights), 25))
    left_out = f"{len(table) - len(shown):,} more are in the table." * (len(table) > len(shown))
    notes = Notes(
        x="Sensitivity to power scaling (square-root scale)",
        y="",
        title=title,
        subtitle=f"The dashed line is the threshold, {threshold:g}",
        caption=" ".join(filter(None, [left_out, caveat])),
    )
    parts: list[Any] = [
        p9.geom_vline(xintercept=threshold, color=GREY, linetype="dashed", size=0.4),
        p9.geom_point(size=2.6, stroke=0, alpha=0.85),
        *key_colours(points, page),
        p9.scale_shape_manual(["o", "D", "s"], limits=list(_KEYS.values()), guide=None),
        p9.guides(color=p9.guide_legend(override_aes={"shape": ["o", "D", "s"]})),
        p9.scale_x_sqrt(
            limits=(0, max(points["sensitivity"].max(), 2 * threshold)), labels=number_labels
        ),
        p9.scale_y_discrete(labels=lambda rows: [names[row] for row in rows]),
        p9.facet_grid("diagnosis", scales="free_y", space={"x": [1], "y": heights}),
        *finishing(notes, page),
        p9.theme(
            strip_text_y=p9.element_text(angle=0),
            plot_title_position="plot",
            plot_caption_position="plot",
        ),
    ]
    return p9.ggplot(points, p9.aes("sensitivity", "row", color="key", shape="key")) + parts


def _label(variable: str) -> str:
    """Break a long label at its bracket, and not within a word."""
    long = len(variable) > _LABEL_WIDTH
    return plain(variable.replace("[", "\n[", 1) if long else variable, _LABEL_WIDTH + 8)
