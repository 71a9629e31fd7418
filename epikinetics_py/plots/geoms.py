"""Geoms that plotnine lacks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import IdentityTransform, blended_transform_factory

from epikinetics_py.plots.library import p9

_POINTS = np.sqrt(np.pi)  # In plotnine's unit of size.
_DASH, _GAP = 4, 3  # In line widths.


class geom_draws(p9.geom_path):
    """Draw one line a group, all at once. plotnine's own lines cost milliseconds each."""

    def handle_na(self, data: pd.DataFrame) -> pd.DataFrame:
        return data  # Matplotlib leaves a gap at a missing value by itself.

    def draw_panel(self, data: pd.DataFrame, panel_params: Any, coord: Any, ax: Any) -> None:
        data = coord.transform(data, panel_params).sort_values("group", kind="stable")
        starts = np.flatnonzero(np.diff(data["group"], prepend=-1))
        first = data.iloc[starts]
        lines = LineCollection(
            np.split(data[["x", "y"]].to_numpy(), starts[1:]),
            colors=first["color"].tolist(),
            alpha=first["alpha"].to_numpy(),
            linewidths=first["size"].to_numpy() * _POINTS,
            linestyles=first["linetype"].tolist(),
            zorder=self.params["zorder"],
        )
        ax.add_collection(lines)


class geom_span(p9.geom_point):
    """Draw boxes from ``ymin`` to ``ymax``, with sides ``left`` and ``right`` points from ``x``."""

    REQUIRED_AES = p9.geom_point.REQUIRED_AES | {"ymin", "ymax", "left", "right"}

    def draw_panel(self, data: pd.DataFrame, panel_params: Any, coord: Any, ax: Any) -> None:
        data = coord.transform(data, panel_params)
        inches = data[["left", "right", "right", "left"]].to_numpy() / 72
        heights = data[["ymin", "ymin", "ymax", "ymax"]].to_numpy()
        colours: Any = data["color"].tolist()
        # The outline parts each step of a dilution series from the next.
        boxes = PolyCollection(
            list(np.stack([inches, heights], axis=-1)),
            transform=blended_transform_factory(ax.figure.dpi_scale_trans, ax.transData),
            offsets=np.column_stack([data["x"], np.zeros(len(data))]),
            offset_transform=blended_transform_factory(ax.transData, IdentityTransform()),
            facecolors=to_rgba_array(colours, 0.5 * data["alpha"].to_numpy()),
            edgecolors=to_rgba_array(colours, data["alpha"].to_numpy()),
            linewidths=0.5,
            zorder=self.params["zorder"],
            rasterized=self.params["raster"],
        )
        ax.add_collection(boxes, autolim=False)


class geom_limit(p9.geom_hline):
    """Draw dashed horizontal lines. Where ``sharing`` coincide, each takes its ``turn`` to dash."""

    DEFAULT_AES = p9.geom_hline.DEFAULT_AES | {"turn": 0, "sharing": 1}

    def draw_panel(self, data: pd.DataFrame, panel_params: Any, coord: Any, ax: Any) -> None:
        for line in data.to_dict("records"):
            period = line["sharing"] * (_DASH + _GAP)
            ax.axhline(
                line["yintercept"],
                color=line["color"],
                alpha=line["alpha"],
                linewidth=line["size"] * _POINTS,
                linestyle=(-line["turn"] * (_DASH + _GAP) % period, (_DASH, period - _DASH)),
                zorder=self.params["zorder"],
            )
