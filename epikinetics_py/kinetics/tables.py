"""Label arrays of results as long tables, and convert them to the user's scale."""

from collections.abc import Container, Iterable, Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_size, is_number
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.messages import Message, Wording


def to_response_in_place(level: Floats, reference_value: float) -> Floats:
    """Turn log2 levels into ``reference_value * 2**level``."""
    with np.errstate(over="ignore"):
        np.exp2(level, out=level)
        if reference_value != 1:
            level *= reference_value
    return level


def check_max_rows(max_rows: object) -> float:
    """Require a number above 0, which may be infinite."""
    if not is_number(max_rows) or not max_rows > 0:
        raise InputError(
            "{@max_rows} must be a number above 0, not {max_rows!r}.", max_rows=max_rows
        )
    return max_rows


def refuse_long_table(limit: float, **counts: int) -> None:
    """Refuse a table with a row for each combination of ``counts``, if that passes ``limit``."""
    summaries = Wording("summary=True", "summaries")
    fewer = Message("use {summaries} or fewer {@ndraws}, ", summaries=summaries)
    remedy = "Ask for less at a time, {fewer}or raise {@max_rows}."
    check_size(counts, limit, Message(remedy, fewer=fewer if "draws" in counts else ""))


def refuse_clashes(covariates: Iterable[Any], columns: Container[Any]) -> None:
    """Refuse to let a result's column overwrite a covariate of the same name."""
    for name in covariates:
        if name in columns:
            raise InputError(
                "The covariate {name!r} has the name of a column in this result. Rename it in the "
                "data, and fit again.",
                name=name,
            )


def biomarker_labels(effects: Effects) -> Any:
    """Name the chosen biomarkers, as categories in the order of all the fit's."""
    return pd.Categorical.from_codes(effects.biomarkers, pd.Index(effects.prepared.biomarkers))


def long_table(
    effects: Effects, subjects: Subjects, axes: Mapping[str, Any], values: Mapping[str, Floats]
) -> pd.DataFrame:
    """Flatten arrays of shape (subject, biomarker, ...), given the labels of their later axes.

    The columns are the subjects' ids, ``biomarker``, the covariates, the axes and the values.
    """
    shape = (len(subjects), len(effects.biomarkers), *map(len, axes.values()))

    def along(axis: int, labels: Any) -> Any:
        before, after = prod(shape[:axis]), prod(shape[axis + 1 :])
        column = pd.Series(labels)
        if isinstance(column.dtype, np.dtype):
            return np.tile(column.to_numpy().repeat(after), before)
        return column.array.take(np.tile(np.arange(len(column)).repeat(after), before))

    refuse_clashes(subjects.covariates, [*axes, *values])
    columns: dict[Any, Any] = {
        **{name: along(0, column) for name, column in subjects.ids.items()},
        "biomarker": along(1, biomarker_labels(effects)),
        **{name: along(0, column) for name, column in subjects.covariates.items()},
        **{name: along(axis, labels) for axis, (name, labels) in enumerate(axes.items(), 2)},
        **{name: array.reshape(-1) for name, array in values.items()},
    }
    return pd.DataFrame(columns, copy=False)
