"""Event times that the model would give, as the study would have recorded them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.inputs.groups import grouping_variables, groups_by
from epikinetics_py.survival.follow_up import FollowUp
from epikinetics_py.survival.periods import Periods
from epikinetics_py.survival.prepared import SurvivalData

_FURTHEST = 150  # in log hazard, which keeps draws from the widest priors finite


@dataclass(frozen=True, eq=False)
class PersonalHazards:
    """One draw's ``baseline`` hazard in each period, and each person's hazard ``ratio``."""

    periods: Periods
    baseline: Floats
    ratio: Floats

    @classmethod
    def of(cls, prepared: SurvivalData, shared: Floats) -> Self:
        """Read one draw of the sampler's parameters."""
        design, size = prepared.design, len(prepared.periods)
        logs = shared[:size] + np.log(prepared.crude_rate), design.distinct_matrix @ shared[size:]
        baseline, ratio = (np.exp(np.clip(log, -_FURTHEST, _FURTHEST)) for log in logs)
        return cls(prepared.periods, baseline, ratio[design.pattern])

    def cumulative(self, times: Floats) -> Floats:
        """Each person's cumulative hazard from 0 to their own time, or to one time for all."""
        period = self.periods.containing(times)
        into = times - self.periods.starts[period]
        return self.ratio * (self._at_starts[period] + self.baseline[period] * into)

    def time_at(self, cumulative: Floats) -> Floats:
        """The inverse of `cumulative`."""
        level = cumulative / self.ratio
        period = np.searchsorted(self._at_starts[1:], level)
        into = (level - self._at_starts[period]) / self.baseline[period]
        return self.periods.starts[period] + into

    def onsets(self, entry: Floats, rng: np.random.Generator) -> Floats:
        """Draw each person's event time, given that they were free of it at entry."""
        times = self.time_at(self.cumulative(entry) + rng.standard_exponential(len(entry)))
        return np.maximum(times, np.nextafter(entry, np.inf))

    @cached_property
    def _at_starts(self) -> Floats:
        return np.append(0, np.cumsum(self.baseline[:-1] * np.diff(self.periods.starts)))


def follow_up_of(prepared: SurvivalData) -> FollowUp:
    """Return the study's follow-up, which may differ between its groups."""
    design = prepared.design
    return FollowUp.of(
        prepared.events, groups_by(design, grouping_variables(design))[1][design.pattern]
    )


def replicate(
    prepared: SurvivalData, posterior: Posterior, draws: Integers, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Follow the same people again, once for each of these positions among the draws.

    Returns the lower and upper ends as in `Events`, each of shape (draw, row).
    """
    follow_up, entry = follow_up_of(prepared), prepared.events.entry
    lower, upper = np.empty((2, len(draws), len(entry)))
    for at, shared in enumerate(prepared.as_model().shared_draws(posterior)[draws]):
        events = follow_up.observe(PersonalHazards.of(prepared, shared).onsets(entry, rng), rng)
        lower[at], upper[at] = events.lower, events.upper
    return lower, upper
