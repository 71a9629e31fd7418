"""Single numbers that stand for a measurement's interval, where a summary needs one."""

import numpy as np

from epikinetics_py.arrays import Floats


def placed_level(lower: Floats, upper: Floats) -> Floats:
    """An interval's middle, or its finite end if it has only one."""
    middle = (lower + upper) / 2
    return np.where(np.isinf(lower), upper, np.where(np.isinf(upper), lower, middle))


def written_level(lower: Floats, upper: Floats) -> Floats:
    """What a lab would write: the reading, the limit, or the step that was reached."""
    return np.where(np.isfinite(lower), lower, upper)
