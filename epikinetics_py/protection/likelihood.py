"""The likelihood of each person's infection, or of their escaping one, given their curve."""

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.kinetics.curve import CurveParameters
from epikinetics_py.protection.hazard import HazardParameters, cumulative_hazard
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.survival.likelihood import window_log_probability


def event_log_likelihood(
    prepared: ProtectionData,
    parameters: CurveParameters,
    hazards: HazardParameters,
    people: Integers | None = None,
) -> Floats:
    """Return each person's term, given that they were free of infection at entry: (person, draw).

    Parameters
    ----------
    parameters
        Their curves for the correlate, in arrays that broadcast to (person, draw).
    hazards
        The hazard's parameters in the same draws.
    people
        Positions among the participants, from 0, which may repeat. By default, everyone.
    """
    people = np.arange(len(prepared.events)) if people is None else people
    events, shape = prepared.events[people], (len(people), len(hazards))
    result = -cumulative_hazard(prepared, parameters, hazards, people, events.entry, events.lower)

    if (windowed := events.windowed).any():
        across = cumulative_hazard(prepared, parameters, hazards, people, events.lower, events.exit)
        result[windowed] += window_log_probability(across[windowed])

    if (exact := events.exact).any():
        own = {name: np.broadcast_to(values, shape)[exact] for name, values in parameters.items()}
        level = prepared.curve.level(own, events.lower[exact, None])
        period = prepared.periods.containing(prepared.survival.events.lower[people[exact]])
        result[exact] += (
            np.log(hazards.baseline_hazard).T[period]
            + hazards.direct(prepared, prepared.hazard_design.matrix[people[exact]])
            + hazards.per_doubling * (level - prepared.centre)
        )
    return result
