"""The little of the data that priors are adapted to and checked against."""

from typing import NamedTuple

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.inputs.limit_warnings import rows_by_biomarker
from epikinetics_py.kinetics.prepared import PreparedData

MOST_ROWS = 5000  # A biomarker. More would not change summaries as coarse as these.


class Readings(NamedTuple):
    """One biomarker's times, with 0 before the exposure, and intervals in log2 units."""

    time: Floats
    lower: Floats
    upper: Floats


def readings_of(prepared: PreparedData) -> dict[str, Readings]:
    """Return each biomarker's rows, or a sample of them that is the same every time."""
    # The public table would first join every covariate to every row.
    table = prepared._rows
    time, lower, upper = (
        table[name].to_numpy(float)
        for name in ("time_since_exposure", "interval_lower", "interval_upper")
    )
    groups = rows_by_biomarker(table["biomarker_index"].to_numpy() - 1, prepared.biomarkers)
    readings = {}
    for label, rows in groups.items():
        if len(rows) > MOST_ROWS:
            # Every nth row could be the same visit of each person.
            rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
        readings[label] = Readings(np.maximum(time[rows], 0), lower[rows], upper[rows])
    return readings
