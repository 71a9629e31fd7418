"""The joint model's hazards, in the form that the check of event times takes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.assessment.predictive_events import EventCheck
from epikinetics_py.kinetics.curve import CurveParameters
from epikinetics_py.protection.hazard import HazardParameters, cumulative_hazard
from epikinetics_py.protection.prepared import ProtectionData

_STEPS = 24


@dataclass(frozen=True, eq=False)
class JointHazard:
    """One draw of the curves (person, 1) and of the hazard. Times are on the hazard's clock."""

    prepared: ProtectionData
    curves: CurveParameters
    parameters: HazardParameters

    @property
    def titres(self) -> Floats:
        """Each person's log2 level at one time since exposure, typical of the time at risk."""
        events = self.prepared.events
        typical = np.median((events.entry + events.exit) / 2)
        return self.prepared.curve.level(self.curves, np.array(typical))[:, 0]

    def cumulative(self, times: Floats) -> Floats:
        entry = self.prepared.survival.events.entry
        return self._across(np.arange(len(entry)), entry, np.maximum(times, entry))

    def onsets(self, entry: Floats, rng: np.random.Generator) -> Floats:
        """Draw exactly which step of a grid holds each onset, and take the hazard as flat in it."""
        last = self.prepared.survival.last_time
        level = rng.standard_exponential(len(entry))
        totals = self.cumulative(np.array(last))
        # The hazard carries on at its mean after follow-up, which matters only if none is censored.
        onsets = entry + (last - entry) * level / np.maximum(totals, 1e-100)
        people = np.flatnonzero(level < totals)
        grid = np.union1d(np.linspace(entry.min(), last, _STEPS + 1), self.prepared.breaks)
        knots = np.maximum(grid, entry[people, None])
        start, end = knots[:, :-1], knots[:, 1:]
        steps = self._across(people.repeat(len(grid) - 1), start.ravel(), end.ravel())
        steps = steps.reshape(start.shape)
        left = level[people, None] - (steps.cumsum(axis=1) - steps)
        share = left.clip(0, steps) / np.maximum(steps, 1e-300)
        onsets[people] = entry[people] + (share * (end - start)).sum(axis=1)
        return np.maximum(onsets, np.nextafter(entry, np.inf))

    def _across(self, people: Integers, start: Floats, end: Floats) -> Floats:
        offset = self.prepared.clock.offsets[people]
        own = {name: values[people] for name, values in self.curves.items()}
        # Draws from wide priors may overflow, and a hazard of 1e6 means the same as any above it.
        with np.errstate(over="ignore", invalid="ignore"):
            span = start - offset, end - offset
            total = cumulative_hazard(self.prepared, own, self.parameters, people, *span)
        return np.fmin(total[:, 0], 1e6)


def infection_check(prepared: ProtectionData) -> EventCheck:
    """Return the check of a joint model's event times."""
    clock = prepared.clock
    origin = clock.texts([0])[0] if clock.dated else "the first exposure"
    people, source = prepared.participants[["participant"]], prepared.events_source
    return EventCheck(
        prepared.survival.events,
        prepared.hazard_design,
        source.cited(people) if source else people,
        # On a calendar of numbers, breaks count from its own 0, and these times do not.
        suggest_breaks=not prepared.breaks and (clock.dated or not clock.origin),
        clock="Days since exposure" if clock.name == "exposure" else f"Days since {origin}",
        origin=clock.origin if clock.dated else None,
    )


def joint_hazards(
    prepared: ProtectionData, draws: Iterable[tuple[int, Floats, Floats]]
) -> Iterator[tuple[int, JointHazard]]:
    """Turn draws, each a position, shared parameters and effects, into hazards."""
    model = prepared.as_model()
    for at, shared, z in draws:
        curves = model.correlate_curves(shared, z)
        yield at, JointHazard(prepared, curves, model.hazards(shared[None]))
