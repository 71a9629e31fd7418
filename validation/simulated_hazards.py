"""Trials under constant, rising, falling and seasonal hazards, without the package's hazards."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

import epikinetics_py as ek
from epikinetics_py.arrays import Floats

SHAPES = ("constant", "rising", "falling", "seasonal")
DESIGNS = ("exact", "whole days", "delayed entry", "visits", "one examination")
# The length of follow-up in years, months, weeks, days and hours.
DURATIONS = (1.0, 12.0, 52.0, 365.0, 8760.0)
RISK_TIMES = np.array([0.1, 0.25, 0.5, 0.9])  # as fractions of follow-up

_GRID = np.linspace(0, 1, 20_001) ** 2
_DAYS = 360


@dataclass(frozen=True, eq=False)
class Trial:
    """A row a person, and the control arm's true ``risks`` by ``times``."""

    shape: str
    design: str
    table: pd.DataFrame
    formula: str
    times: Floats
    risks: Floats

    def prepare(self) -> ek.SurvivalData:
        return ek.prepare_survival_data(
            self.table, self.formula, time_upper="time_upper", entry="entry"
        )


def simulate_trial(seed: int, number: int) -> Trial:
    """Simulate one trial. Consecutive values of ``number`` cycle through shapes and designs."""
    rng = np.random.default_rng([seed, number])
    shape, design = SHAPES[number % len(SHAPES)], DESIGNS[number % len(DESIGNS)]
    size = round(_draw_log_uniform(rng, 80, 3000))
    final_risk = rng.uniform(max(0.05, 20 / size), 0.9)
    profile = _draw_cumulative_profile(shape, rng)(_GRID)
    cumulative = -np.log1p(-final_risk) * (profile - profile[0]) / (profile[-1] - profile[0])
    treated = (np.arange(size) % 2 == 1) & (rng.random() < 0.5)
    ratio = np.where(treated, rng.uniform(0.3, 1), 1)

    entry = np.zeros(size)
    if design == "delayed entry":
        entry = rng.uniform(0, 0.6, size) * (rng.random(size) < 0.6)
    level = np.interp(entry, _GRID, cumulative) + rng.exponential(size=size) / ratio
    onset = np.interp(level, cumulative, _GRID, right=2)
    end = np.minimum(entry + rng.exponential(1 / rng.uniform(0.01, 1), size), 1)
    lower, upper, end = _record_events(design, onset, end, rng)

    duration, observed = rng.choice(DURATIONS), upper <= end
    table = pd.DataFrame(
        {
            "entry": duration * entry,
            "time": duration * np.where(observed, lower, end),
            "time_upper": duration * np.where(observed, upper, np.inf),
            "arm": np.where(treated, "treated", "control"),
        }
    )
    risks = -np.expm1(-np.interp(RISK_TIMES, _GRID, cumulative))
    formula = "~ arm" if treated.any() else "~ 1"
    return Trial(shape, design, table, formula, duration * RISK_TIMES, risks)


def _draw_cumulative_profile(shape: str, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """Return a cumulative hazard on [0, 1], up to a shift and a factor.

    The weakest trends and seasons are too weak for most of the trials to detect.
    """
    if shape == "constant":
        return lambda time: time
    use_first_family = rng.random() < 0.5
    if shape == "seasonal" and use_first_family:  # An epidemic, over a background rate.
        peak, width = rng.uniform(0.2, 0.8), rng.uniform(0.04, 0.15)
        epidemic_share = rng.uniform(0.3, 0.95)
        return lambda time: (
            (1 - epidemic_share) * time + epidemic_share * ndtr((time - peak) / width)
        )
    if shape == "seasonal":  # A sinusoid, with one or two cycles.
        frequency, phase = 2 * np.pi * rng.integers(1, 3), rng.uniform(0, 2 * np.pi)
        amplitude = rng.uniform(0.3, 1)
        return lambda time: time + amplitude * np.sin(frequency * time + phase) / frequency
    sign = 1 if shape == "rising" else -1
    if use_first_family:  # Weibull.
        power = _draw_log_uniform(rng, 1.15, 3.5) ** sign
        return lambda time: time**power
    slope = sign * rng.uniform(0.5, 4)  # Gompertz.
    return lambda time: np.expm1(slope * time) / slope


def _record_events(
    design: str, onset: Floats, end: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return the lower and upper bounds of each ``onset``, and the last time of observation."""
    if design == "whole days":
        day = np.ceil(onset * _DAYS) / _DAYS
        return day, day, np.ceil(end * _DAYS) / _DAYS
    if design == "one examination":
        examination = rng.uniform(0.02, 1, len(onset))
        return np.zeros(len(onset)), np.where(onset <= examination, examination, 2), examination
    if design == "visits":
        count = rng.choice([4, 6, 12])
        jitter = rng.choice([0, 0.3]) * rng.uniform(-1, 0, (len(onset), count))
        visits = np.pad((np.arange(1, count + 1) + jitter) / count, ((0, 0), (1, 0)))
        lower = np.where(visits < onset[:, None], visits, 0).max(axis=1)
        upper = np.where(visits >= onset[:, None], visits, 2).min(axis=1)
        return lower, upper, np.where(visits <= end[:, None], visits, 0).max(axis=1)
    return onset, onset, end


def _draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
