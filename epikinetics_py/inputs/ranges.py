"""The range within which each row's assay would have given a reading."""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.censoring import Measurements, Scale


def assay_range(
    side: int, measured: Measurements, marked: Booleans, marker: Integers, scale: Scale
) -> Floats:
    """Return the level, in log2 units, past which each row would be censored on ``side``.

    A row with no limit takes that of its biomarker's ``marked`` rows: the commonest of those that
    its own result lies within. With none, the level is infinite.
    """
    limit, edge = measured.side(side)
    censored = measured.censoring_code == side
    # Turned so that outwards is upwards on either side.
    reach = side * np.where(censored, edge, measured.side(-side)[1])
    level = side * scale.to_model(limit)
    if censored.any():
        # A dilution step may have moved the edge of the rows that share this limit.
        keys = marker + 1j * limit
        edges = pd.Series(reach[censored]).groupby(keys[censored], observed=True).first()
        moved = edges.reindex(keys).to_numpy()
        level = np.where(np.isnan(moved), level, moved)
    level = np.where(censored, reach, np.where(np.isnan(limit), np.inf, np.maximum(level, reach)))

    for biomarker in np.unique(marker[marked]):
        own = marker == biomarker
        marks, counts = np.unique(reach[own & marked], return_counts=True)
        # For each mark, the commonest among it and those further out.
        ranks = np.maximum.accumulate((counts * len(marks) + np.arange(len(marks)))[::-1])[::-1]
        commonest = np.append(marks[ranks % len(marks)], np.inf)
        rows = own & np.isnan(limit)
        level[rows] = commonest[np.searchsorted(marks, reach[rows] - 1e-9)]
    return side * level
