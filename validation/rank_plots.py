"""Plots of each quantity's rank ECDF, less the uniform one, over the simultaneous band."""

import io
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from epikinetics_py.files import writing
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import PALETTE, Notes, Page, finishing
from validation.bands import Band, cumulative_counts, uniform_shares

_COLOURS = {"Inside the band": PALETTE[0], "Leaves the band": PALETTE[1]}
_BREAK = re.compile(r"^(population|participant_sd)_|(?=\[.{4,})")  # Where a title wraps.


def save_rank_plot(ranks: pd.DataFrame, band: Band, notes: Notes, path: Path) -> None:
    """Draw a panel for each column of ``ranks``, which has a row a replicate."""
    shares = uniform_shares(band.draws)
    counts = cumulative_counts(ranks.to_numpy(), band.draws)
    titles = [_BREAK.sub(r"\g<0>\n", name) for name in ranks]

    def each_panel(values: np.ndarray) -> np.ndarray:
        """Every ECDF starts at 0."""
        return np.pad(np.broadcast_to(values, counts.shape), [(0, 0), (1, 0)]).ravel()

    verdicts = np.where(band.holds(ranks.to_numpy()), *_COLOURS)
    table = pd.DataFrame(
        {
            "panel": pd.Categorical(np.repeat(titles, len(shares) + 1), titles),
            "verdict": np.repeat(verdicts, len(shares) + 1),
            "share": each_panel(shares),
            "difference": each_panel(counts / band.replicates - shares),
            "lower": each_panel(band.lower / band.replicates - shares),
            "upper": each_panel(band.upper / band.replicates - shares),
        }
    )
    columns = 5 if len(titles) > 6 else 3
    page = Page(9, 1.9 + 1.25 * math.ceil(len(titles) / columns), columns)
    plot = (
        p9.ggplot(table, p9.aes("share"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill="#DDDDDD")
        + p9.geom_hline(yintercept=0, color="white")
        + p9.geom_line(p9.aes(y="difference", color="verdict"), size=0.6)
        + p9.scale_color_manual(values=_COLOURS, limits=list(_COLOURS))
        + p9.scale_x_continuous(breaks=[0, 0.5, 1], labels=["0", "0.5", "1"])
        + p9.facet_wrap("panel", ncol=columns)
        + finishing(notes, page)
        + p9.theme(panel_grid_major=p9.element_blank(), strip_text=p9.element_text(size=8))
    )
    full_colour = io.BytesIO()
    plot.save(full_colour, format="png", dpi=120, verbose=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path, overwrite=True) as temporary:
        # A palette makes the file a third of the size.
        image = Image.open(full_colour).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
        image.save(temporary, format="png", optimize=True)
