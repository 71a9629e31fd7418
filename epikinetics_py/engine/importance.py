"""Leave-one-out estimates from pointwise log likelihoods, by importance sampling."""

import numpy as np

from epikinetics_py.arrays import Floats

_FLAT = 0.25  # A range of log weights within which no draw can dominate.


def log_mean_exp(values: Floats) -> Floats:
    """The log of the mean, over the first axis, of numbers that are given as logs."""
    top = values.max(axis=0)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(values - top).mean(axis=0)))


def leave_out(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Each unit's expected log predictive density and Pareto k, given (unit, draw).

    Weights that are all but equal need no smoothing, and their k is NaN. Since k ignores scale, it
    would raise false alarms about them, as for a row far below its limit. This also keeps a
    million rows from needing a million tail fits.
    """
    from arviz_stats.base import array_stats

    lowest = log_likelihood.min(axis=1)
    with np.errstate(invalid="ignore"):
        weights = lowest[:, None] - log_likelihood
        uneven = np.flatnonzero(~(weights.min(axis=1) > -_FLAT))
        elpd = lowest - np.log(np.exp(weights, out=weights).mean(axis=1))
    pareto_k = np.full(len(elpd), np.nan)
    for unit in uneven:
        try:
            with np.errstate(all="ignore"):
                smoothed, k, _ = array_stats.loo(log_likelihood[unit][None])
        except ValueError:  # The largest weights are all equal, as when a chain is stuck.
            smoothed, k = elpd[unit], np.inf
        if np.isfinite(smoothed) and np.isfinite(k):
            elpd[unit], pareto_k[unit] = smoothed, k
        else:
            pareto_k[unit] = np.inf
    return elpd, pareto_k


def highest_good_k(draws: int) -> float:
    """The Pareto k above which this many draws give no reliable estimate, as in ArviZ."""
    return float(min(1 - 1 / np.log10(draws), 0.7))
