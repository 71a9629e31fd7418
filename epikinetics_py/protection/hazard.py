"""The hazard ``h0(t) exp(x gamma + alpha (mu(t) - centre))``, and its integral in closed form."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.kinetics.curve import POWER_LAW, Curve, CurveParameters
from epikinetics_py.protection.pieces import Pieces
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.priors import PER_DOUBLING
from epikinetics_py.survival.predict import hazard_draws

_BLOCK = 2**15  # Values worked on at a time, which then stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class HazardParameters:
    """Draws of the hazard's parameters, as a fit reports them.

    Attributes
    ----------
    baseline_hazard
        Infections per day at the centre titre: shape (draw, period).
    log_hazard_ratio
        Per original unit of each design column: shape (draw, column).
    per_doubling
        The log hazard ratio per doubling of the titre, alpha: shape (draw,).
    """

    baseline_hazard: Floats
    log_hazard_ratio: Floats
    per_doubling: Floats

    @classmethod
    def of(
        cls, prepared: ProtectionData, posterior: Posterior, draws: Integers | None = None
    ) -> Self:
        """Take some of a posterior's draws, by position from 0, or all of them."""
        baseline, ratios = hazard_draws(posterior, prepared.hazard_design)
        fixed = prepared.fixed_per_doubling
        alpha = posterior.stacked(PER_DOUBLING) if fixed is None else np.full(len(baseline), fixed)
        chosen = slice(None) if draws is None else draws
        return cls(baseline[chosen], ratios[chosen], alpha[chosen])

    def __len__(self) -> int:
        return len(self.per_doubling)

    def direct(self, prepared: ProtectionData, coded: Floats) -> Floats:
        """The log hazard ratio (row, draw) of rows of the hazard's standardised design."""
        return coded @ (self.log_hazard_ratio * prepared.hazard_design.scales).T


def weighted_time(
    curve: Curve,
    parameters: CurveParameters,
    alpha: Floats,
    centre: float,
    start: Floats,
    end: Floats,
) -> Floats:
    """Integrate ``exp(alpha (level - centre))`` over days since exposure. The arrays broadcast.

    On each phase of the curve the exponent is a straight line, so its values at the two ends give
    the integral exactly. Under a power law that holds of the waning in the variable
    ``v = log(scale + time since the peak)``, whose Jacobian adds ``v`` to the exponent.
    """
    peak = parameters["time_to_peak"]
    knots = (
        np.clip(knot, start, end) for knot in (peak, *curve.derived_times(parameters).values())
    )
    times = [start, *knots, end]
    exponents = [alpha * (curve.level(parameters, time) - centre) for time in times]
    widths = [later - earlier for earlier, later in pairwise(times)]
    phases = list(pairwise(exponents))
    if curve is POWER_LAW:
        age = parameters["waning_scale"] + np.maximum(times[1] - peak, 0)
        stretch = np.log1p(widths[1] / age)
        widths[1], phases[1] = age * stretch, (exponents[1], exponents[2] + stretch)
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [
            np.where(width > 0, width * _mean_exponential(*ends), 0)
            for width, ends in zip(widths, phases, strict=True)
        ]
    return np.asarray(sum(parts))


def _mean_exponential(first: Floats, last: Floats) -> Floats:
    """Average ``exp`` along a straight line, from its higher end so that neither factor overflows.

    ``expm1(x) / x`` keeps its precision as the line flattens, and is 1 for the least of falls.
    """
    fall = np.minimum(-np.abs(last - first), -1e-300)
    return np.asarray(np.exp(np.maximum(first, last)) * (np.expm1(fall) / fall))


def cumulative_hazard(
    prepared: ProtectionData,
    parameters: CurveParameters,
    hazards: HazardParameters,
    people: Integers,
    start: Floats,
    end: Floats,
) -> Floats:
    """Integrate some people's hazards, each over a span of days since exposure: (person, draw).

    ``people`` holds positions among the participants. ``parameters`` holds their curves for the
    correlate, in arrays that broadcast to (person, draw).
    """
    shape = (len(people), len(hazards))
    parameters = {name: np.broadcast_to(values, shape) for name, values in parameters.items()}
    pieces = Pieces.of(prepared.periods, prepared.clock.offsets[people], start, end)
    total, step = np.zeros(shape), max(1, _BLOCK // len(hazards))
    for at in range(0, len(pieces), step):
        some = pieces[at : at + step]
        own = {name: values[some.person] for name, values in parameters.items()}
        span = some.start[:, None], some.end[:, None]
        days = weighted_time(prepared.curve, own, hazards.per_doubling, prepared.centre, *span)
        whose, first = np.unique(some.person, return_index=True)
        total[whose] += np.add.reduceat(days * hazards.baseline_hazard.T[some.period], first)
    return total * np.exp(hazards.direct(prepared, prepared.hazard_design.matrix[people]))
