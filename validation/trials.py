"""The simulated trials of the protection study.

The hazards and limits were set by simulation alone, on other seeds and before any fit, to give
about 100 infections and a fifth of the retained titres censored.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import epikinetics_py as ek

PEOPLE = 400
VISITS = (0, 7, 21, 75, 150)
FOLLOW_UP = 240  # days since exposure; exposures are spread over 90 days
LIMITS = {"lower_limit": 60, "upper_limit": 1100}
POPULATION = {"late_waning_rate": 0.008}  # The rest of the curve is `simulate_cohort`'s default.


@dataclass(frozen=True)
class Scenario:
    """The truth about infections, and the seed from which trials are numbered."""

    name: str
    trials: int
    least_covering: int
    seed: int
    infections: Mapping[str, Any]

    @property
    def alpha(self) -> float:
        """The true log hazard ratio per doubling."""
        return float(np.log(self.infections["hazard_ratio_per_doubling"]))

    def trial(self, number: int) -> ek.ProtectionData:
        cohort, events = ek.simulate_cohort(
            participants=PEOPLE,
            biomarkers=["IgG"],
            groups=None,
            population=POPULATION,
            visits=VISITS,
            infections={**self.infections, "follow_up": FOLLOW_UP},
            seed=self.seed + number,
            **LIMITS,
        )
        return ek.prepare_protection_data(ek.prepare_data(cohort, **LIMITS), events)


EFFECT = Scenario(
    "effect",
    trials=40,
    least_covering=35,
    seed=81_000,
    infections={"hazard_ratio_per_doubling": 0.6, "baseline_hazard": 0.002},
)
# The wave peaks 150 to 240 days after each person's exposure, when their titre has waned.
WAVE = Scenario(
    "wave",
    trials=20,
    least_covering=17,
    seed=82_000,
    infections={
        "hazard_ratio_per_doubling": 1,
        "baseline_hazard": 0.00026,
        "wave_peak": 240,
        "wave_width": 20,
        "wave_height": 20,
    },
)
