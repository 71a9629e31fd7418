"""R-hat and effective sample sizes, and the bar that they must meet."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.posterior import Posterior

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_OWN_RHAT = 1.05
STUCK_RHAT = 1.1  # Above this, chains disagree by more than a longer run is likely to mend.
_SUSPECTS = 4


@dataclass(frozen=True, eq=False)
class Convergence:
    """How well the chains have mixed.

    Attributes
    ----------
    table
        ``rhat``, ``ess_bulk`` and ``ess_tail`` of each parameter, indexed by its label.
    own_rhat
        The highest R-hats among the participants' own effects, by label.
    """

    table: pd.DataFrame
    own_rhat: "pd.Series[float]"

    @classmethod
    def of(cls, posterior: Posterior, *, hurried: bool = False) -> Self:
        """If ``hurried``, leave out the participants' effects when the rest fail already."""
        from arviz_stats.base import array_stats

        labels, draws = posterior.flattened(posterior.parameters)
        draws = np.ascontiguousarray(np.moveaxis(draws, -1, 0))
        own: dict[str, float] = {}
        with np.errstate(divide="ignore", invalid="ignore"):  # A chain that never moved gives NaN.
            columns = {
                "rhat": _rhat(draws),
                "ess_bulk": array_stats.ess(draws, method="bulk"),
                "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
            }
            checks = cls(pd.DataFrame(columns, index=labels), pd.Series(dtype=float))
            for name in posterior.own_effects if checks.mixed or not hurried else ():
                effects = posterior.variables[name].reshape(*draws.shape[1:], -1)
                worst = _suspects(effects)
                rhat = _rhat(np.moveaxis(effects[..., worst], -1, 0).astype(float))
                own.update(zip(np.array(posterior.labels(name))[worst].tolist(), rhat, strict=True))
        return cls(checks.table, pd.Series(own, dtype=float))

    @property
    def high_rhat(self) -> "pd.Series[float]":
        rhat = self.table["rhat"]
        return rhat[~(rhat <= MAX_RHAT)].sort_values(ascending=False, na_position="first")

    @property
    def low_ess(self) -> "pd.Series[float]":
        ess = self.table[["ess_bulk", "ess_tail"]].min(axis="columns", skipna=False)
        return ess[~(ess >= MIN_ESS)].sort_values(na_position="first")

    @property
    def least_ess(self) -> float:
        """The lowest bulk or tail ESS, where one that cannot be computed counts as 0."""
        return float(self.table[["ess_bulk", "ess_tail"]].fillna(0).to_numpy().min())

    @property
    def high_own_rhat(self) -> "pd.Series[float]":
        rhat = self.own_rhat
        return rhat[~(rhat <= MAX_OWN_RHAT)].sort_values(ascending=False, na_position="first")

    @property
    def mixed(self) -> bool:
        return self.high_rhat.empty and self.low_ess.empty and self.high_own_rhat.empty

    @property
    def stuck(self) -> bool:
        return not (self.table["rhat"] <= STUCK_RHAT).all()


def _rhat(draws: Floats) -> Floats:
    """Rank-normalised split R-hat of (quantity, chain, draw). One chain counts as two halves."""
    from arviz_stats.base import array_stats

    if draws.shape[1] == 1:
        half = draws.shape[2] // 2
        draws = draws[..., : 2 * half].reshape(len(draws), 2, half)
    rhat: Floats = array_stats.rhat(draws)
    return rhat


def _suspects(effects: Floats) -> list[int]:
    """The effects of (chain, draw, effect) whose half-chains differ most in place or spread.

    Ranking the draws of thousands of effects would take longer than the fit. These moments are
    what R-hat compares, and for nearly Normal effects ranking changes them little.
    """
    halves = [half for chain in effects for half in np.array_split(chain, 2)]
    means = np.array([half.mean(axis=0) for half in halves])
    centre = means.mean(axis=0)
    spreads = np.array([np.abs(half - centre).mean(axis=0) for half in halves])
    scores = (moment.std(axis=0) / spreads.mean(axis=0) for moment in (means, spreads))
    return sorted({int(i) for score in scores for i in np.argsort(score)[-_SUSPECTS:]})
