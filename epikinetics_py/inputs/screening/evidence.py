"""Evidence that several checks use: words in names and cells, outliers and missing-value codes."""

import re

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.columns import Coded, label_text

MAX_P_VALUE = 1e-4  # For a suspicion that rests on chance alone.
MAX_OUTLIER_SHARE = 0.02  # Of participants. A larger group is a feature of the design.

_MIN_TAIL_SAMPLE = 16
_MISSING_CODE = re.compile(r"-?(?:9*[789]|7+|8+)(?:\.9+)?|-1")
_TRUE_WORDS = "1|y|yes|true|t|x"


def match_name(name: object, words: str) -> str | None:
    """Return the first whole word of a column's name that matches the pattern ``words``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(name)).casefold()
    found = re.search(rf"(?<![a-z\d])(?:{words})(?![a-z])", spaced)
    return found.group() if found else None


def match_cells(coded: Coded, pattern: str) -> Booleans:
    """Mark the rows whose whole cell matches ``pattern``, in any case."""
    match = re.compile(pattern, re.IGNORECASE).fullmatch
    found = [match(label_text(cell).strip()) is not None for cell in coded.distinct.tolist()]
    rows: Booleans = coded.spread(np.array(found, dtype=bool), False)
    return rows


def match_flags(coded: Coded) -> Booleans:
    """Mark the rows in which a column of flags is set."""
    return match_cells(coded, _TRUE_WORDS)


def is_missing_code(number: float) -> bool:
    """Say whether ``number`` is one of the usual codes for no value, such as 999, 88 or -9."""
    return _MISSING_CODE.fullmatch(label_text(float(number))) is not None


def find_upper_outliers(values: Floats, owners: Integers | None, min_gap: float) -> Booleans:
    """Mark a few values that a gap of at least ``min_gap`` separates from the rest.

    The gap must also have a probability below `MAX_P_VALUE` if the top quarter of the values had
    an exponential tail, so that a skewed distribution passes. ``owners`` gives each value's
    participant, where one may have several. NaN is ignored.
    """
    ordered = np.sort(values[~np.isnan(values)])[::-1]
    tail = ordered[: len(ordered) // 4 + 1]
    outliers = np.zeros(len(values), dtype=bool)
    if len(ordered) < _MIN_TAIL_SAMPLE:
        return outliers
    owner_count = len(ordered) if owners is None else int(owners.max()) + 1
    for index in np.flatnonzero(tail[:-2] - tail[1:-1] >= min_gap):
        beyond = values >= tail[index]
        count = index + 1 if owners is None else len(pd.unique(owners[beyond]))
        if count > max(np.clip(owner_count // 10, 1, 3), MAX_OUTLIER_SHARE * owner_count):
            break
        # Scaled by their ranks, the spacings of an exponential tail are independent and alike.
        gap, spread = tail[index] - tail[index + 1], tail[index + 1] - tail[-1]
        rates = np.arange(index + 2, len(tail))
        with np.errstate(divide="ignore"):
            if np.prod(rates / (rates + gap / spread)) < MAX_P_VALUE:
                outliers = beyond
    return outliers
