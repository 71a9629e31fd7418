"""What plots of estimates share: colours by key, and axes for ratios, shares and amounts."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from mizani.breaks import breaks_extended

from epikinetics_py.plots.axes import titre_breaks
from epikinetics_py.plots.extrapolation import split_lines
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import Page, colour_scales, palette
from epikinetics_py.plots.text import number_labels

_NO_KEY = "#30405A"  # Outside the palette, so that it is not taken for a biomarker.


def keys_shown(table: pd.DataFrame) -> list[str]:
    """Return the labels in the Categorical column ``key`` that have rows, in order."""
    return list(table["key"].cat.remove_unused_categories().cat.categories)


def key_colours(table: pd.DataFrame, page: Page, **fixed: Any) -> list[Any]:
    """Colour by ``key``. Its unused categories keep their colours, and "" has no legend."""
    keys: Sequence[str] = list(table["key"].cat.categories)
    if keys == [""]:
        one = [_NO_KEY]
        return [p9.scale_color_manual(one, guide=None), p9.scale_fill_manual(one, guide=None)]
    return colour_scales(palette(keys), keys_shown(table), page, **fixed)


def draw_dashed_lines(table: pd.DataFrame, x: str, y: str, *, size: float) -> list[Any]:
    """Draw a line for each ``key`` and any ``panel``, dashed where it is ``extrapolated``."""
    lines = table.groupby([name for name in ("panel", "key") if name in table], observed=True)
    parts = split_lines(table.assign(line=lines.ngroup()), "line")
    line = p9.aes(x, y, color="key", group="segment")
    return [
        p9.geom_line(line, rows, size=size, linetype=style, show_legend=style == "solid")
        for rows, style in zip(parts, ("solid", "dashed"), strict=True)
        if len(rows)
    ]


def _ratio_breaks(ends: tuple[float, float], *, most: int) -> list[float]:
    """Label doublings from 1, or as fine fractions of a doubling as there is room for."""
    low, high = map(math.log2, ends)
    for parts in (8, 4, 2):
        rungs = range(math.ceil(low * parts), math.floor(high * parts) + 1)
        if 3 <= len(rungs) <= most:
            return [float(f"{2 ** (rung / parts):.2g}") for rung in rungs]
    return titre_breaks(ends, most=most)


def axis(kind: str, *, most: int = 7, through: float = 1) -> dict[str, Any]:
    """Return a scale's options for a ``"titre"``, ``"ratio"``, ``"share"`` or ``"linear"`` axis."""
    if kind in ("titre", "ratio"):
        rungs = _ratio_breaks if kind == "ratio" else partial(titre_breaks, through=through)
        breaks = partial(rungs, most=most)
        return {"trans": "log2", "breaks": breaks, "labels": number_labels}
    if kind == "share":
        percent = range(0, 101, 25 if most > 4 else 50)
        return {
            "limits": (0, 1),
            "breaks": [value / 100 for value in percent],
            "labels": [f"{value}%" for value in percent],
            "expand": (0.02, 0),
        }
    return {"breaks": breaks_extended(n=min(most, 6), Q=(1, 2, 5)), "labels": number_labels}
