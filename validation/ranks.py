"""Where the truth falls among one fit's draws, and how nearly independent those draws are."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.stats import rankdata

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.posterior import Posterior

DRAWS = 99

# A model's variables under a fit's names, each of shape (draw, ...). A truth has one draw.
Variables = Mapping[str, Floats]


class Simulated(Protocol):
    """One data set, with the truth that it came from."""

    @property
    def truth(self) -> Variables: ...

    def log_likelihood(self, variables: Variables) -> Floats:
        """The log-likelihood of all the data, in each draw."""
        ...


def monitored(
    simulated: Simulated, posterior: Posterior, effects: tuple[str, ...]
) -> tuple[list[str], Floats, Floats]:
    """The labels, truth and draws (chain, draw, quantity) of all that is checked.

    That is every shared parameter, the participant ``effects`` with these labels, and the
    log-likelihood, which exposes a posterior that ignores some of the data.
    """
    names = [*posterior.parameters, *posterior.own_effects]
    labels, draws = posterior.flattened(names)
    truth = np.concatenate([simulated.truth[name].ravel() for name in names])
    shared = [label for name in posterior.parameters for label in posterior.labels(name)]
    chosen = [labels.index(label) for label in (*shared, *effects)]
    fitted = simulated.log_likelihood({name: posterior.stacked(name) for name in names})
    return (
        [*shared, *effects, "log_likelihood"],
        np.append(truth[chosen], simulated.log_likelihood(simulated.truth)),
        np.dstack([draws[..., chosen], fitted.reshape(draws.shape[:2])]),
    )


def thinned_positions(size: int) -> Integers:
    """`DRAWS` evenly spaced positions among the chains, laid end to end.

    The spacing is even. Paths of a fixed length make draws negatively correlated at odd lags,
    which would narrow the ranks' spread, and so could hide a posterior that is too narrow.
    """
    if size < 2 * DRAWS:
        raise ValueError(f"Thinning needs {2 * DRAWS} draws, but there are {size}.")
    return 2 * (size // (2 * DRAWS)) * np.arange(DRAWS)


def rank_table(labels: list[str], truth: Floats, draws: Floats) -> pd.DataFrame:
    """A row a quantity. The rank is among the thinned draws, and the rest use all the draws."""
    if not (np.isfinite(truth).all() and np.isfinite(draws).all()):
        raise ValueError("The truth and the draws must be finite to be ranked.")
    stacked = draws.reshape(-1, len(labels))
    positions = thinned_positions(len(stacked))
    spacing, by_quantity = positions[1], np.moveaxis(draws, -1, 0)
    scores = rankdata(stacked, axis=0) - (len(stacked) + 1) / 2
    share_below = (stacked < truth).mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # Draws that never moved give NaN.
        return pd.DataFrame(
            {
                "quantity": labels,
                "rank": (stacked[positions] < truth).sum(axis=0),
                "within_50": np.abs(share_below - 0.5) <= 0.25,
                "within_95": np.abs(share_below - 0.5) <= 0.475,
                "ess_bulk": array_stats.ess(by_quantity, method="bulk"),
                "ess_tail": array_stats.ess(by_quantity, method="tail", prob=(0.05, 0.95)),
                "spacing": spacing,
                "autocorrelation": (scores[spacing:] * scores[:-spacing]).mean(axis=0)
                / scores.var(axis=0),
            }
        )
