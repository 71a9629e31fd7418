"""What a check returns when it suspects a misread."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from epikinetics_py.arrays import Booleans


@dataclass(frozen=True, eq=False)
class Finding:
    """A suspected misread.

    Attributes
    ----------
    problem
        What was found, as a clause that "in 3 rows" completes.
    rows, columns
        The mask of the rows concerned, and the columns to quote for them.
    remedy
        The other reading of the data, and the argument for it.
    confirmable
        Whether the error offers ``confirm``. False where ``remedy`` gives an argument for each
        reading.
    """

    problem: str
    rows: Booleans
    columns: Sequence[pd.Series]
    remedy: str
    confirmable: bool = True
