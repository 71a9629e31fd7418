"""Name covariate profiles, and keep labels in the order in which they come."""

import pandas as pd

from epikinetics_py.inputs.columns import label_text
from epikinetics_py.pandas_compat import holds_text


def settings(
    covariates: pd.DataFrame, separator: str = ", ", *, equals: str = " = ", digits: int = 4
) -> pd.Series:
    """Write each row as ``name = value`` for every column, which is empty if there are none."""
    parts = [
        [f"{name}{equals}{text}" for text in _texts(column, digits)]
        for name, column in covariates.items()
    ]
    texts = [separator.join(part[at] for part in parts) for at in range(len(covariates))]
    return pd.Series(texts, dtype="str")


def speaks_for_itself(column: pd.Series) -> bool:
    """Words make a title alone, but True or 2 needs the covariate's name."""
    return isinstance(column.dtype, pd.CategoricalDtype) and holds_text(column.cat.categories)


def in_order(labels: pd.Series) -> pd.Categorical:
    """Make categories that sort as they first appear."""
    return pd.Categorical(labels, categories=labels.unique())


def _texts(column: pd.Series, digits: int) -> list[str]:
    """Write values, rounding numbers only if that keeps them apart."""
    if column.dtype.kind == "f":
        rounded = [
            label_text(float(f"{v:.{digits}g}") if abs(v) < 10 ** (digits - 1) else round(v))
            for v in column
        ]
        if len(set(rounded)) == column.nunique():
            return rounded
    return [label_text(value) for value in column]
