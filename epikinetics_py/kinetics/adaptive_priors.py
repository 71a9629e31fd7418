"""Weakly informative priors, scaled to each assay and to the follow-up.

They see the values and the times apart, and so know nothing of the response's shape. Only the
prior of a covariate's effect looks further, and only to widen.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from epikinetics_py.arrays import Floats
from epikinetics_py.kinetics.curve import Curve
from epikinetics_py.kinetics.intervals import placed_level
from epikinetics_py.kinetics.prior_evidence import Readings
from epikinetics_py.kinetics.prior_settings import Setting, Settings, settings_from

LEAST_SPREAD = 1.5  # In log2 units, so that a flat or mostly censored series leaves room to rise.
_MOST_STEPS = 200
_ASSUMED_VISITS = np.array([14.0, 28, 90, 180])  # For data with no sample after the exposure.


class Schedule(NamedTuple):
    """Three time scales of the samples after exposure, in the data's unit."""

    rise: float
    typical: float
    follow_up: float

    @classmethod
    def of(cls, times: Floats) -> "Schedule":
        times = times[times > 0]
        if not len(times):
            times = _ASSUMED_VISITS
        quartile, median, follow_up = np.quantile(times, [0.25, 0.5, 0.95])
        # A sample minutes after the exposure would otherwise drag a geometric mean to nothing.
        typical = np.exp(np.log(np.clip(times, median / 30, follow_up)).mean())
        return cls(np.clip(quartile, typical / 12, typical / 4), typical, follow_up)


def centre_and_spread(lower: Floats, upper: Floats) -> tuple[float, float]:
    """Fit one Normal to intervals by EM, taking those with two ends at their midpoints."""
    side = np.isinf(upper).astype(float) - np.isinf(lower)
    ends = placed_level(lower, upper)
    anchor = np.median(ends)
    ends = np.clip(ends, *np.quantile(ends, [0.01, 0.99])) - anchor
    exact, limits, side = ends[side == 0], ends[side != 0], side[side != 0]
    # One made-up reading about the median keeps the fit finite when every row is censored.
    count, total, squares = len(ends) + 1, exact.sum(), exact @ exact + LEAST_SPREAD**2
    mean, sd = 0.0, LEAST_SPREAD
    for _ in range(_MOST_STEPS):
        beyond = side * (limits - mean) / sd
        mills = np.sqrt(2 / np.pi) / erfcx(beyond / np.sqrt(2))
        expected = mean + side * sd * mills
        unknown = sd**2 * np.sum(1 + mills * (beyond - mills))
        before, mean = (mean, sd), (total + expected.sum()) / count
        sd = np.sqrt((squares + expected @ expected + unknown) / count - mean**2)
        if abs(mean - before[0]) + abs(sd - before[1]) < 1e-4:
            break
    return float(anchor + mean), float(sd)


def adapted_settings(
    readings: Mapping[str, Readings], curve: Curve, effect_sizes: Mapping[str, float]
) -> Settings:
    """Return every number for each biomarker, and under no biomarker for their average.

    The SD of a parameter's covariate effects is at least its entry in ``effect_sizes``.
    """
    schedule = Schedule.of(np.concatenate([own.time for own in readings.values()]))
    scales: dict[str | None, tuple[float, float]] = {}
    for label, own in readings.items():
        centre, spread = centre_and_spread(own.lower, own.upper)
        scales[label] = centre, max(spread, LEAST_SPREAD)
    centres, spreads = np.array(list(scales.values())).T
    scales[None] = centres.mean(), spreads.mean()
    # Biomarkers may share the noise and the covariate effects, so those suit the widest.
    widest = _rounded(spreads.max())
    settings: Settings = {}
    for name, (centre, spread) in scales.items():
        settings |= settings_from(_table(centre, spread, widest, schedule), widest, curve, name)
        for parameter, size in effect_sizes.items():
            key = Setting("covariate_sd", parameter, name)
            settings[key] = max(settings[key], round(size, 1))
    return settings


def _table(
    centre: float, spread: float, widest: float, schedule: Schedule
) -> dict[str, list[float]]:
    """The counterpart of `prior_settings.DEFAULTS`. ``docs/priors.md`` shows it too."""
    rise, typical, follow_up = schedule
    # Early waning of almost no duration could take any rate, in a mode that traps the chains.
    duration = 0.75 * np.sqrt(typical * follow_up)
    rows = {
        "baseline": (0, 2 * spread, spread, widest),
        "time_to_peak": (typical / 4, typical / 2, 0.5, 0.5),
        "boost_rate": (spread / rise, 2 * spread / rise, 0.5, 0.5),
        "waning_duration": (duration, duration / 2.75, 0.5, 0.5),
        "early_waning_rate": (0, spread / typical, 0.75, 0.75),
        "late_waning_rate": (0, 2 * spread / follow_up, 0.75, 0.75),
        "waning_rate": (0, 4 * spread / follow_up, 1, 0.75),
        "waning_exponent": (spread / 3, 2 * spread / 3, 1, 0.75),
        "waning_scale": (typical / 2, typical, 1, 0.75),
    }
    table = {name: [_rounded(value) for value in row] for name, row in rows.items()}
    table["baseline"][0] = round(centre - spread, 2)
    return table


def _rounded(value: float) -> float:
    """Keep three figures, so that the printed priors are exactly the ones in use."""
    return float(f"{value:.3g}")
