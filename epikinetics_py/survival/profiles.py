"""Name groups and profiles as the survival model's tables and messages do."""

import pandas as pd

from epikinetics_py.plots import labels


def settings(covariates: pd.DataFrame, *, digits: int = 8) -> list[str]:
    """Write each row as ``name=value`` for every column, which is empty if there are none."""
    return labels.settings(covariates, equals="=", digits=digits).tolist()
