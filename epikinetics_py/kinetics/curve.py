"""The shape of one person's response over time, in log2 units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from epikinetics_py.arrays import Floats

CurveParameters = Mapping[str, Floats]


@dataclass(frozen=True)
class Curve:
    """A curve shape: a straight rise from the baseline to one peak, and then waning.

    Attributes
    ----------
    name
        What ``prepare_data(curve=...)`` calls it.
    parameters
        Its parameters' names, in order. The first is the baseline, on which effects add. The
        others are positive, and effects multiply them.
    varying
        The parameters that vary between participants by default.
    after_exposure
        `level`, for times from 0.
    derived_times
        Times that follow from the parameters, which fits report beside them.
    waning_time
        ``waning_time(parameters, drop)`` is how long after the peak the level has fallen by
        ``drop`` log2 units, which is at least 0. It is exact.
    half_lives
        The times that the titre takes to halve, under names that end in ``half_life``. Under a
        power law each halving takes longer than the last, so it gives the first, from the peak.
    """

    name: str
    parameters: tuple[str, ...]
    varying: tuple[str, ...]
    after_exposure: Callable[[CurveParameters, Floats], Floats]
    derived_times: Callable[[CurveParameters], dict[str, Floats]]
    waning_time: Callable[[CurveParameters, Floats], Floats]
    half_lives: Callable[[CurveParameters], dict[str, Floats]]

    def level(self, parameters: CurveParameters, time: Floats) -> Floats:
        """Return the log2 level, which is flat before the exposure. The arrays broadcast."""
        return self.after_exposure(parameters, np.asarray(np.maximum(time, 0), dtype=float))

    def shifted(self, name: str, value: Floats, shift: Floats) -> Floats:
        """Apply covariate or participant effects to the parameter called ``name``."""
        return value + shift if name == self.parameters[0] else value * np.exp(shift)

    def peak(self, parameters: CurveParameters) -> Floats:
        """Return the highest log2 level."""
        return parameters["baseline"] + parameters["boost_rate"] * parameters["time_to_peak"]

    def turning_levels(self, parameters: CurveParameters) -> dict[str, Floats]:
        """Return the log2 level at each of `derived_times`, named without its ``_time``."""
        return {
            name.removesuffix("_time"): self.level(parameters, time)
            for name, time in self.derived_times(parameters).items()
        }

    def crossings(self, parameters: CurveParameters, level: Floats) -> tuple[Floats, Floats]:
        """Return the time from which the curve is above a log2 level, and from which it is below.

        A curve that starts above rises at 0, though it is above before then too. One that never
        gets above rises at infinity, and is below from 0.
        """
        drop = self.peak(parameters) - level
        never = drop <= 0
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            rises = np.fmax((level - parameters["baseline"]) / parameters["boost_rate"], 0)
            falls = parameters["time_to_peak"] + self.waning_time(parameters, np.maximum(drop, 0))
        return np.where(never, np.inf, rises), np.where(never, 0, falls)


def _crossed(parameter: Floats, time: Floats) -> bool:
    """Say whether a column of times meets rows of draws, as it does in predictions."""
    return time.ndim == 2 and time.shape[1] == 1 and parameter.shape[-2:-1] == (1,)


def _line(intercept: Floats, slope: Floats, time: Floats) -> Floats:
    """Return ``intercept + slope * time``, given an intercept and a slope of one shape."""
    if _crossed(slope, time):
        # A matrix product takes one pass, and a third of the time that broadcasting does.
        powers = np.concatenate([np.ones_like(time), time], axis=1)
        line: Floats = powers @ np.concatenate([intercept, slope], axis=-2)
        return line
    return intercept + slope * time


def _two_slope_level(parameters: CurveParameters, time: Floats) -> Floats:
    """Take the lower of the rising line and the bent waning line, which cross at the peak."""
    baseline, peak_time, duration, boost, early, late = np.broadcast_arrays(
        *(parameters[name] for name in TWO_SLOPES.parameters)
    )
    level = rising = np.asarray(np.minimum(time, peak_time + duration))
    level *= late - early
    level += _line(baseline + (boost + early) * peak_time, -late, time)
    if _crossed(boost, time):
        # Most times lie after every peak, where the rising line has no say.
        count = np.flatnonzero(time < np.fmax.reduce(peak_time, axis=None)).max(initial=0) + 1
        rising, time = level[..., :count, :], time[:count]
    np.minimum(rising, _line(baseline, boost, time), out=rising)
    return level


def _two_slope_times(parameters: CurveParameters) -> dict[str, Floats]:
    return {"waning_change_time": parameters["time_to_peak"] + parameters["waning_duration"]}


def _two_slope_waning_time(parameters: CurveParameters, drop: Floats) -> Floats:
    early, duration = parameters["early_waning_rate"], parameters["waning_duration"]
    left = drop - early * duration
    return np.where(left > 0, duration + left / parameters["late_waning_rate"], drop / early)


def _two_slope_half_lives(parameters: CurveParameters) -> dict[str, Floats]:
    with np.errstate(divide="ignore", over="ignore"):
        return {
            f"{phase}_waning_half_life": 1 / parameters[f"{phase}_waning_rate"]
            for phase in ("early", "late")
        }


def _risen(parameters: CurveParameters, time: Floats) -> tuple[Floats, Floats]:
    """Return the level without any waning, and the time since the peak."""
    rising = np.minimum(time, parameters["time_to_peak"])
    return parameters["baseline"] + parameters["boost_rate"] * rising, time - rising


def _one_slope_level(parameters: CurveParameters, time: Floats) -> Floats:
    level, waning = _risen(parameters, time)
    return level - parameters["waning_rate"] * waning


def _power_law_level(parameters: CurveParameters, time: Floats) -> Floats:
    level, waning = _risen(parameters, time)
    return level - parameters["waning_exponent"] * np.log2(1 + waning / parameters["waning_scale"])


def _one_slope_waning_time(parameters: CurveParameters, drop: Floats) -> Floats:
    with np.errstate(divide="ignore", over="ignore"):
        return drop / parameters["waning_rate"]


def _power_law_waning_time(parameters: CurveParameters, drop: Floats) -> Floats:
    with np.errstate(divide="ignore", over="ignore"):
        growth = np.expm1(float(np.log(2)) * drop / parameters["waning_exponent"])
        return parameters["waning_scale"] * growth


TWO_SLOPES = Curve(
    name="two_slopes",
    parameters=(
        "baseline",
        "time_to_peak",
        "waning_duration",
        "boost_rate",
        "early_waning_rate",
        "late_waning_rate",
    ),
    varying=("baseline", "boost_rate", "early_waning_rate", "late_waning_rate"),
    after_exposure=_two_slope_level,
    derived_times=_two_slope_times,
    waning_time=_two_slope_waning_time,
    half_lives=_two_slope_half_lives,
)
ONE_SLOPE = Curve(
    name="one_slope",
    parameters=("baseline", "time_to_peak", "boost_rate", "waning_rate"),
    varying=("baseline", "boost_rate", "waning_rate"),
    after_exposure=_one_slope_level,
    derived_times=lambda _: {},
    waning_time=_one_slope_waning_time,
    half_lives=lambda given: {"waning_half_life": _one_slope_waning_time(given, np.ones(()))},
)
POWER_LAW = Curve(
    name="power_law",
    parameters=("baseline", "time_to_peak", "boost_rate", "waning_exponent", "waning_scale"),
    varying=("baseline", "boost_rate", "waning_exponent"),
    after_exposure=_power_law_level,
    derived_times=lambda _: {},
    waning_time=_power_law_waning_time,
    half_lives=lambda given: {"first_half_life": _power_law_waning_time(given, np.ones(()))},
)
CURVES = {curve.name: curve for curve in (TWO_SLOPES, ONE_SLOPE, POWER_LAW)}
