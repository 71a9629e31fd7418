"""Draws by chain, against each other, and over their priors. ``panel`` names the variable."""

import re
from dataclasses import replace
from itertools import combinations
from typing import Any

import pandas as pd
from mizani.breaks import breaks_extended

from epikinetics_py.arrays import Booleans
from epikinetics_py.plots.axes import linear_axis, time_axis
from epikinetics_py.plots.geoms import geom_draws
from epikinetics_py.plots.labels import in_order
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import GREY, PALETTE, Notes, Page, colour_scales, finishing, palette
from epikinetics_py.plots.text import characters, number_labels, plain

_TITLE_POINTS = 8


def plot_traces(table: pd.DataFrame, notes: Notes) -> p9.ggplot:
    """Plot ``value`` by ``iteration`` and ``chain``, with a tick wherever it is ``divergent``."""
    table, page = _laid_out(_by_chain(table))
    lines = p9.aes("iteration", "value", color="key", group="key")
    parts = [
        geom_draws(lines, size=0.25, alpha=0.7),
        time_axis(page.panel_width),
        linear_axis(most=6),
    ]
    if table["divergent"].any():
        ticks = table[table["divergent"]]
        parts.append(p9.geom_rug(p9.aes(x="iteration"), ticks, sides="b", size=0.4, length=0.05))
    return _finished(table, parts, notes, page, "free_y")


def plot_ranks(table: pd.DataFrame, even: float, notes: Notes) -> p9.ggplot:
    """Plot each ``chain``'s ``share`` by ``rank``, from 0 to 1, about the share that is even."""
    table, page = _laid_out(_by_chain(table))
    parts = [
        p9.geom_hline(yintercept=even, linetype="dashed", color=GREY, size=0.4),
        geom_draws(p9.aes("rank", "share", color="key", group="key"), size=0.6),
        p9.expand_limits(x=(0, 1), y=(0, 2 * even)),
        p9.scale_x_continuous(labels=_percentages),
        p9.scale_y_continuous(labels=_percentages),
    ]
    return _finished(table, parts, notes, page, "fixed")


def plot_overlaid(table: pd.DataFrame, notes: Notes) -> p9.ggplot:
    """Plot each ``key``'s ``density`` by ``value``, with the first in grey."""
    table, page = _laid_out(table.assign(key=in_order(table["key"])))
    area = p9.aes("value", ymax="density", color="key", fill="key")
    parts = [
        p9.geom_ribbon(area, ymin=0, alpha=0.3, size=0.5),
        time_axis(page.panel_width),
        p9.scale_y_continuous(breaks=[0, 0.5, 1], labels=number_labels),
    ]
    colours = dict(zip(table["key"].cat.categories, (GREY, PALETTE[0]), strict=True))
    return _finished(table, parts, notes, page, "free_x", colours)


def plot_scatters(draws: pd.DataFrame, marked: Booleans, notes: Notes) -> p9.ggplot:
    """Plot each pair of columns in a triangle of panels, with the ``marked`` rows on top."""
    names = list(draws)
    table = pd.concat(
        pd.DataFrame({"across": a, "up": b, "x": draws[a], "y": draws[b], "marked": marked})
        for a, b in combinations(names, 2)
    ).reset_index(drop=True)
    table = table.assign(across=in_order(table["across"]), up=in_order(table["up"]))
    side = max(7.2, 1.2 + 1.9 * (len(names) - 1))
    page = Page(side, side if len(names) > 2 else 5.6, len(names) - 1)
    look: dict[str, Any] = {"stroke": 0, "raster": True}
    titles: Any = p9.labeller(default=lambda name: _title(name, page))
    breaks: Any = breaks_extended(n=3, Q=(1, 2, 5))
    parts: list[Any] = [
        p9.geom_point(data=table[~table["marked"]], color=PALETTE[0], alpha=0.3, size=1.2, **look),
        p9.facet_grid("up", "across", scales="free", labeller=titles),
        p9.scale_x_continuous(breaks=breaks, labels=number_labels),
        linear_axis(most=5),
        *finishing(notes, page),
        p9.theme(strip_text=p9.element_text(size=_TITLE_POINTS)),
        p9.theme(strip_text_y=p9.element_text(linespacing=1.4)),
        p9.theme(panel_grid_major=p9.element_blank()),
    ]
    if marked.any():
        parts.append(p9.geom_point(data=table[table["marked"]], color=PALETTE[1], size=2, **look))
    plot: p9.ggplot = p9.ggplot(table, p9.aes("x", "y")) + parts
    return plot


def _percentages(shares: Any) -> list[str]:
    return [f"{100 * share:.3g}%" for share in shares]


def _by_chain(table: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([f"Chain {chain + 1}" for chain in range(table["chain"].max())])
    return table.assign(key=pd.Categorical.from_codes(table["chain"] - 1, names))


def _laid_out(table: pd.DataFrame) -> tuple[pd.DataFrame, Page]:
    """Use few columns, since labels are long and each panel has an axis of its own."""
    table = table.assign(panel=in_order(table["panel"]))
    count = len(table["panel"].cat.categories)
    columns = min(count, 2) if count <= 16 else 4
    rows = -(-count // columns)
    page = replace(Page(), height=min(max(4.0, 1.6 + 1.6 * rows), 25), columns=columns)
    return table, replace(page, width=page.width * max(1, columns / 2))


def _title(label: str, page: Page) -> str:
    """Put a label's index on a line of its own if the whole is too long."""
    room = characters(0.93 * page.panel_width, _TITLE_POINTS)
    if len(label) <= room:
        return plain(label)
    name, bracket, index = label.partition("[")
    if len(name) > room:
        name = re.sub(rf"^(.{{1,{room - 1}}}_)", "\\1\n", name)
    return plain(f"{name}\n{bracket}{index}", room)


def _finished(
    table: pd.DataFrame,
    parts: list[Any],
    notes: Notes,
    page: Page,
    scales: Any,
    colours: dict[str, str] | None = None,
) -> p9.ggplot:
    keys = list(table["key"].cat.categories)
    titles: Any = p9.labeller(panel=lambda label: _title(label, page))
    parts += [
        p9.facet_wrap("panel", ncol=page.columns, scales=scales, labeller=titles),
        *colour_scales(colours or palette(keys), keys, page, size=1),
        *finishing(notes, page),
        p9.theme(strip_text=p9.element_text(size=_TITLE_POINTS)),
    ]
    plot: p9.ggplot = p9.ggplot(table) + parts
    return plot
