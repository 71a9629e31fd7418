"""Measurements that the model would give, as each row's own assay would have reported them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.kinetics.intervals import written_level
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.kinetics.prepared import PreparedData


@dataclass(frozen=True, eq=False)
class Assay:
    """How each row turns a level into an interval. All is in log2 units.

    Attributes
    ----------
    range_lower, range_upper
        A level below the first, or from the second up, is censored there.
    stepped
        The rows that report any other level as a step: those of a dilution series, and those that
        came as an interval, whose steps are taken to be as wide as that interval.
    origin, width
        For each of those rows, one end of a step and the distance between steps.
    """

    range_lower: Floats
    range_upper: Floats
    stepped: Integers
    origin: Floats
    width: Floats

    @classmethod
    def of(cls, prepared: PreparedData) -> Self:
        names = ["interval_lower", "interval_upper", "range_lower", "range_upper", "dilution"]
        rows = prepared.observations
        lower, upper, low, high, fold = (rows[name].to_numpy(float) for name in names)
        width = np.where(np.isnan(fold), upper - lower, np.log2(fold))
        stepped = np.flatnonzero((width > 0) & (width < np.inf))
        origin = written_level(lower, upper)
        return cls(low, high, stepped, origin[stepped], width[stepped])

    def report(self, level: Floats) -> tuple[Floats, Floats]:
        """Return the ends of each row's interval, given its level with noise."""
        lower, upper, low, high = level.copy(), level.copy(), self.range_lower, self.range_upper
        step = np.floor((level[self.stepped] - self.origin) / self.width)
        lower[self.stepped] = self.origin + step * self.width
        upper[self.stepped] = self.origin + (step + 1) * self.width
        below, above = level < low, level >= high
        return (
            np.where(below, -np.inf, np.where(above, high, np.maximum(lower, low))),
            np.where(above, np.inf, np.where(below, low, np.minimum(upper, high))),
        )

    def measure(
        self, layout: Layout, shared: Floats, level: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Add one draw's noise to each row's latent level, and `report` it."""
        return self.report(level + layout.noise_sd(shared) * layout.noise.draw(rng, len(level)))


def replicate(
    prepared: PreparedData, posterior: Posterior, draws: Integers, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Measure the fitted participants again, once for each of these positions among the draws.

    Returns the lower and upper ends in log2 units, each of shape (draw, row), with the rows in the
    order of ``prepared.observations``.
    """
    model, assay = prepared.as_model(), Assay.of(prepared)
    layout, chosen = model.layout, np.asarray(draws)
    lower, upper = np.empty((2, len(chosen), len(layout.time)))
    effects = model.effect_draws(posterior, chosen)
    for at, shared in enumerate(model.shared_draws(posterior)[chosen]):
        lower[at], upper[at] = assay.measure(layout, shared, layout.level(shared, effects[at]), rng)
    return lower, upper
