"""Cut lines where they leave the data, so that the parts beyond can be drawn differently."""

from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans
from epikinetics_py.plots.library import p9

LINE_REMARK = "Dashed lines along a curve are extrapolated beyond the data."
THIN_LINE_REMARK = "Thin curves are extrapolated beyond the data."
POINT_REMARK = "Hollow points are extrapolated beyond the data."


def split_lines(table: pd.DataFrame, line: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows of the segments within the data, and of those that are ``extrapolated``.

    The column ``line`` identifies a line, whose rows are in order along it. Both results number
    their unbroken parts in ``segment``, and share the points at which they meet.
    """
    table = table.sort_values(line, kind="stable")
    is_marked, ids = table["extrapolated"].to_numpy(), table[line].to_numpy()
    is_joined, is_outside = ids[1:] == ids[:-1], is_marked[1:] | is_marked[:-1]

    def select(edges: Booleans) -> pd.DataFrame:
        has_next, has_previous = np.append(edges, False), np.append(False, edges)
        numbered = table.assign(segment=np.cumsum(has_next & ~has_previous))
        return numbered.take(np.flatnonzero(has_next | has_previous))

    return select(is_joined & ~is_outside), select(is_joined & is_outside)


def build_hollow_layers(y: str, group: str, position: Any) -> list[Any]:
    """Whiten the centre of each ``extrapolated`` point.

    All the points are drawn, the others unseen, so that each is dodged as the one below it is.
    """
    mapping = p9.aes("time", y, group=group, alpha="extrapolated * 1.0")
    style: dict[str, Any] = {"color": "white", "size": 2.2, "stroke": 0, "show_legend": False}
    return [
        p9.geom_point(mapping, position=position, inherit_aes=False, **style),
        p9.scale_alpha_identity(),
    ]
