"""The groups that a design has, and the profiles that results are given for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Integers
from epikinetics_py.inputs.columns import first_positions
from epikinetics_py.inputs.design import Design


def grouping_variables(design: Design) -> list[str]:
    """The categories, and the numbers that take two values: trials often code arms 0/1 or 1/2."""
    patterns = design.units.iloc[first_positions(design.pattern)]
    return [n for n in design.variables if n in design.levels or patterns[n].nunique() == 2]


def groups_by(design: Design, names: Sequence[str]) -> tuple[pd.DataFrame, Integers]:
    """The observed combinations of some variables, reference first, and each pattern's group."""
    if not names:
        return pd.DataFrame(index=range(1)), np.zeros(len(design.distinct_matrix), dtype=np.intp)
    patterns = design.units.iloc[first_positions(design.pattern)][list(names)]
    group = patterns.groupby(list(names), observed=True).ngroup().to_numpy()
    table = patterns.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True)
    return table, group


def group_profiles(design: Design, newdata: pd.DataFrame | None) -> pd.DataFrame:
    """The user's profiles, or else each observed group with other numbers at their medians."""
    if newdata is None:
        newdata = groups_by(design, grouping_variables(design))[0]
        for name in design.continuous:
            if name not in newdata:
                newdata[name] = float(design.units[name].median())
    return design.check_newdata(newdata)
