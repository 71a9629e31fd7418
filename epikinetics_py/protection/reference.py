"""The titres that the data speak for, and the one that protection is measured against."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_number
from epikinetics_py.kinetics.answers.answer import provenance
from epikinetics_py.kinetics.effects import Effects
from epikinetics_py.kinetics.selection import choose_effects
from epikinetics_py.protection.fit import ProtectionFit
from epikinetics_py.protection.measured import rounded_level, samples_of

_DRAWS = 101
_LOW_SHARE = 0.025  # of people, whose titre falls below the default reference
_SLACK = 1e-9  # Doublings. A limit must lie within the data, however its logarithm rounds.


@dataclass(frozen=True)
class Support:
    """Log2 levels of the correlate.

    Attributes
    ----------
    low, high
        The range that people's fitted curves cover while at risk, cut to what the assay measured.
    reference
        The level that has no protection by definition.
    """

    low: float
    high: float
    reference: float

    @classmethod
    def of(cls, fit: ProtectionFit, reference_titre: float | None) -> Self:
        """Find the range, and take the user's reference or else one at its low end."""
        prepared, curve = fit.prepared, fit.prepared.curve
        at_risk = np.flatnonzero(prepared.events.exit > prepared.events.entry)
        events, ends = prepared.events[at_risk], np.empty((2, len(at_risk)))
        for run, parameters in correlate_effects(fit, _DRAWS).participants(at_risk).chunks():
            entry, exit = events.entry[run, None, None], events.exit[run, None, None]
            lowest = np.minimum(curve.level(parameters, entry), curve.level(parameters, exit))
            highest = curve.level(parameters, np.clip(parameters["time_to_peak"], entry, exit))
            ends[:, run] = np.median([lowest, highest], axis=-1)[..., 0]
        measured = samples_of(prepared.observations, prepared.biomarker)["level"]
        low, high = np.clip([ends[0].min(), ends[1].max()], measured.min(), measured.max())
        if reference_titre is None:
            usual = float(np.quantile(ends[0], _LOW_SHARE))
            reference = np.clip(rounded_level(usual, prepared.reference_value), low, high)
        else:
            titre = check_number(reference_titre, "reference_titre", above=0)
            reference = np.log2(titre / prepared.reference_value)
        return cls(float(low), float(high), float(reference))

    def outside(self, levels: Floats | float) -> Booleans:
        """Mark the levels that lie beyond the data."""
        return np.asarray((levels < self.low - _SLACK) | (levels > self.high + _SLACK))

    def relies_on_more(self, levels: Floats) -> Booleans:
        """Mark the levels whose comparison with the reference reaches beyond the data."""
        return self.outside(levels) | self.outside(self.reference)


def correlate_effects(fit: ProtectionFit, ndraws: int | None) -> Effects:
    """Return a fit's effects on the correlate alone, for evenly spaced draws."""
    return choose_effects(fit, ndraws, [fit.prepared.biomarker])


def protection_from(log_hazard_ratio: Floats) -> Floats:
    """One minus the hazard ratio."""
    with np.errstate(over="ignore"):
        return np.asarray(0 - np.expm1(log_hazard_ratio))


def titre_at(level: float, reference_value: float) -> float:
    """The titre at a log2 level, without the error that turns 40 into 40.00000000000001."""
    return float(f"{reference_value * 2**level:.12g}")


def titre_text(titre: float) -> str:
    """Write a titre for a sentence."""
    return f"{float(f'{titre:.4g}'):,.10g}"


def hazard_provenance(
    fit: ProtectionFit, effects: Effects, probs: tuple[float, float]
) -> dict[str, Any]:
    """Return the fields that an answer takes from its fit, with any caveat on its priors."""
    fit.warn_if_prior_matters()
    caveat = " ".join(filter(None, [fit.caveat, fit.prior_caveat])) or None
    return provenance(fit, effects, probs) | {"caveat": caveat}
