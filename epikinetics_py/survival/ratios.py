"""The table of hazard ratios, for any model that has them."""

from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_probs
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.design import Design
from epikinetics_py.pandas_compat import make_text_array


@runtime_checkable
class HazardFit(Protocol):
    """A fit of a proportional hazards model."""

    def log_hazard_ratios(self) -> tuple[list[str], str, Floats]:
        """The labels, the name and the draws (draw, label) that `hazard_ratios` summarises."""

    @property
    def group_contrasts(self) -> Booleans:
        """Mark the `log_hazard_ratios` that compare two groups, and so have an efficacy."""

    def warn_if_unconverged(self) -> None: ...

    def warn_if_prior_matters(self) -> None: ...


def mark_group_contrasts(design: Design) -> Booleans:
    """Mark the main effects whose column takes two values that are one original unit apart."""
    columns = design.distinct_matrix * design.scales
    low, high = columns.min(axis=0), columns.max(axis=0)
    is_binary = ((columns == low) | (columns == high)).all(axis=0) & np.isclose(high - low, 1)
    return np.asarray(is_binary & design.columns["term"].isin(design.frame.columns).to_numpy())


def hazard_ratios(fit: HazardFit, *, probs: tuple[float, float] = (0.025, 0.975)) -> pd.DataFrame:
    """Summarise each design column's hazard ratio, against its reference level or per unit.

    Parameters
    ----------
    fit
        The result of `fit_survival`, or of `fit_protection`, whose first row is the ratio per
        doubling of the titre.
    probs
        The ends of the intervals.

    Returns
    -------
    pandas.DataFrame
        A row for each ``covariate``, with the median ``hazard_ratio`` and its ``lower`` and
        ``upper`` ends, the same for ``efficacy`` (1 - HR), and ``probability_of_benefit``, which
        is that of a ratio below 1. ``quantity`` says if the ratio is cause-specific. Efficacy
        compares two groups, so it is NaN for a ratio per doubling or per unit, and for an
        interaction.

    Examples
    --------
    >>> hazard_ratios(fit).set_index("covariate")["efficacy"]  # doctest: +SKIP
    """
    if not isinstance(fit, HazardFit):
        raise InputError(
            "Expected a survival fit, not {type_name}. Make one with fit_survival, or with "
            "fit_protection.",
            type_name=type(fit).__name__,
        )
    labels, quantity, draws = fit.log_hazard_ratios()
    log_ratio = draws.T.copy()
    summary = summarise_in_place(log_ratio, check_probs(probs))
    with np.errstate(over="ignore"):  # A covariate's unit may be far larger than its range.
        median, lower, upper = (np.exp(summary[name]) for name in ("median", "lower", "upper"))
    efficacy = np.where(fit.group_contrasts, 1 - np.array([median, upper, lower]), np.nan)
    fit.warn_if_unconverged()
    fit.warn_if_prior_matters()
    return pd.DataFrame(
        {
            "covariate": make_text_array(labels),
            "hazard_ratio": median,
            "lower": lower,
            "upper": upper,
            "efficacy": efficacy[0],
            "efficacy_lower": efficacy[1],
            "efficacy_upper": efficacy[2],
            "probability_of_benefit": (log_ratio < 0).mean(axis=1),
            "quantity": quantity,
        }
    )
