"""How draws respond when a density is raised to a power near 1 (Kallioinen et al. 2023)."""

import numpy as np

from epikinetics_py.arrays import Floats

_STEP = 0.01  # ArviZ's powers are 0.99 and 1.01.
_WIDEST_LOG_WEIGHT = 0.5


def sensitivity(draws: Floats, log_density: Floats) -> float:
    """Return the cumulative Jensen-Shannon distance that draws move, per doubling of the power.

    It is a derivative, so a shorter step serves where the usual one would give uneven importance
    weights. No weight then passes 1.65 times the typical one, and none needs Pareto smoothing.
    """
    from arviz_stats.base import array_stats

    centred = (log_density - log_density.mean())[None]
    step = _WIDEST_LOG_WEIGHT / max(np.abs(centred).max(), _WIDEST_LOG_WEIGHT / _STEP)
    weights = np.exp(-step * centred), np.exp(step * centred)
    return float(array_stats.power_scale_sense(draws[None], *weights, 1 - step, 1 + step))


def integrated_log_likelihood(draws: Floats, log_prior: Floats) -> Floats:
    """Estimate one parameter's log likelihood at its draws, with all else integrated out.

    Its prior is independent of the others, so that is its posterior density over its prior's.
    The likelihood given the participants' effects would not do. Scaling it moves the balance of
    noise and effects, and so even parameters of which the data say nothing seem to respond.
    """
    from arviz_stats.base import array_stats

    # The estimate is reflected at the extreme draws, which suits a posterior piled against 0.
    grid, density, _ = array_stats.kde(draws, bw="silverman")
    estimate: Floats = np.log(np.interp(draws, grid, density)) - log_prior
    return estimate


def shift(draws: Floats, log_density: Floats) -> Floats:
    """Return how far the means of draws (draw, V) move per doubling of the power, in their SDs."""
    moves: Floats = np.log(2) * (log_density - log_density.mean()) @ standardised(draws)
    return moves / len(draws)


def standardised(columns: Floats) -> Floats:
    """Give each column a mean of 0, and an SD of 1 unless it is constant."""
    sd = columns.std(axis=0)
    scaled: Floats = (columns - columns.mean(axis=0)) / np.where(sd > 0, sd, 1)
    return scaled
