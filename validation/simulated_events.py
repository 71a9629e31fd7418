"""Event times drawn from fixed survival priors, for calibration, without the package's hazards."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.arrays import Floats
from validation.ranks import Variables

PEOPLE = 120
BREAKS = (60, 120)
FOLLOW_UP = 180
# The defaults, except that the baseline's mean is stated and is not the data's crude rate.
PRIORS = ek.survival_priors(log_baseline_hazard={"mean": np.log(0.005)})

_VISIT_GAP = 30
_STARTS, _ENDS = np.array([0, *BREAKS]), np.array([*BREAKS, np.inf])
_PERSON = np.arange(PEOPLE)
_TREATED = _PERSON % 2 == 1
_SEEN_AT_VISITS = _PERSON // 2 % 2 == 1
# A third enter late. Some do so after the last break, which therefore lies within the follow-up
# however early the events come, as `with_model` requires.
_ENTRY = np.where(_PERSON % 3 == 2, np.linspace(0, 150, PEOPLE).round(), 0)
_AGE = 20.0 + 7 * _PERSON % 61
_DESIGN = np.array([_TREATED, _AGE - _AGE.mean()])


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A truth, and a row a person whose event lies between ``time`` and ``time_upper``."""

    truth: Variables
    table: pd.DataFrame

    def log_likelihood(self, variables: Variables) -> Floats:
        lower, upper = self.table[["time", "time_upper"]].to_numpy().T
        exact, window = lower == upper, (lower < upper) & np.isfinite(upper)
        hazard = _hazard(variables)
        at_event = hazard[:, exact, np.searchsorted(BREAKS, lower[exact])]
        across = _integral(hazard[:, window], lower[window], upper[window])
        return (
            np.log(at_event).sum(axis=1)
            + np.log(-np.expm1(-across)).sum(axis=1)
            - _integral(hazard, _ENTRY, lower).sum(axis=1)
        )


def follow_up(rng: np.random.Generator) -> FollowUp:
    """Half of the people have their events timed exactly, and half are only seen at visits."""
    per_sd = stats.norm.rvs(*PRIORS.log_hazard_ratio, (1, 2), random_state=rng)
    truth = {
        "baseline_hazard": np.exp(
            stats.norm.rvs(*PRIORS.log_baseline_hazard, (1, 3), random_state=rng)
        ),
        "log_hazard_ratio": per_sd / [1, _AGE.std(ddof=1)],
    }
    # Waiting times have no memory, so each period has its own, and the first to end in time counts.
    arrivals = np.maximum(_ENTRY[:, None], _STARTS) + rng.exponential(1 / _hazard(truth)[0])
    onset = np.where(arrivals <= _ENDS, arrivals, np.inf).min(axis=1)
    end = np.minimum(_ENTRY + _VISIT_GAP * rng.integers(1, 13, PEOPLE), FOLLOW_UP)
    visit_before = _ENTRY + _VISIT_GAP * np.floor((onset - _ENTRY) / _VISIT_GAP)
    lower = np.where(_SEEN_AT_VISITS, visit_before, onset)
    upper = np.where(_SEEN_AT_VISITS, np.minimum(visit_before + _VISIT_GAP, end), onset)
    table = pd.DataFrame(
        {
            "entry": _ENTRY,
            "time": np.where(onset <= end, lower, end),
            "time_upper": np.where(onset <= end, upper, np.inf),
            "arm": np.where(_TREATED, "treated", "control"),
            "age": _AGE,
        }
    )
    return FollowUp(truth, table)


def prepare(simulated: FollowUp) -> ek.SurvivalData:
    prepared = ek.prepare_survival_data(
        simulated.table, formula="~ arm + age", time_upper="time_upper", entry="entry"
    )
    return prepared.with_model(breaks=BREAKS, priors=PRIORS)


def _hazard(variables: Variables) -> Floats:
    """Events a day (draw, person, period)."""
    ratio = np.exp(variables["log_hazard_ratio"] @ _DESIGN)
    return ratio[:, :, None] * variables["baseline_hazard"][:, None]


def _integral(hazard: Floats, start: Floats, end: Floats) -> Floats:
    days = np.clip(end[:, None], _STARTS, _ENDS) - np.clip(start[:, None], _STARTS, _ENDS)
    return (hazard * days).sum(axis=2)
