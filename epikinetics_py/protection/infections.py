"""Draw infection times from stated truth, by thinning, which integrates nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import (
    check_choice,
    check_entries,
    check_flag,
    check_number,
    is_number,
)
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.dates import read_times
from epikinetics_py.kinetics.curve import Curve, CurveParameters
from epikinetics_py.messages import Argument, to_argument

_STEP = 1.0  # Days over which one bound on the hazard holds.
_MOST = {"hazard_ratio_per_doubling": 100, "follow_up": 36_500, "boost": 100}


@dataclass(frozen=True, kw_only=True)
class Infections:
    """The truth about infections. `simulate_cohort` describes the fields."""

    biomarker: str
    follow_up: float | None = None
    hazard_ratio_per_doubling: float = 0.6
    baseline_hazard: float = 0.002
    reference_titre: float = 100
    group_hazard_ratios: Mapping[str, float]
    wave_peak: float | None = None
    wave_width: float = 20
    wave_height: float = 10
    entry: float = 0
    between_visits: bool = False
    boost: float = 3

    @classmethod
    def checked(
        cls, given: Any, biomarkers: list[str], groups: list[str], first_exposure: pd.Timestamp
    ) -> Self:
        """Read the user's settings. The wave's peak becomes days from the first exposure."""
        names = [part.name for part in fields(cls)]
        own = {} if given is True else check_entries(given, "infections", names)
        own = {name: value for name, value in own.items() if value is not None}
        label = partial(to_argument, "infections")
        for name in ("wave_width", "wave_height"):
            if name in own and "wave_peak" not in own:
                raise InputError(
                    "{argument} needs a wave. Give 'wave_peak' too.", argument=label(name)
                )
        if "group_hazard_ratios" in own and not groups:
            raise InputError(
                "{argument} needs {@groups}. Name them.",
                argument=label("group_hazard_ratios"),
            )

        marker = label_text(own.pop("biomarker", biomarkers[0]))
        argument = label("group_hazard_ratios")
        ratios = check_entries(own.pop("group_hazard_ratios", None), argument, groups)
        settled: dict[str, Any] = {
            "biomarker": check_choice(marker, label("biomarker"), biomarkers),
            "group_hazard_ratios": {
                k: check_number(v, argument, above=0) for k, v in ratios.items()
            },
            "between_visits": check_flag(own.pop("between_visits", False), label("between_visits")),
        }
        if "wave_peak" in own:
            settled["wave_peak"] = _day(own.pop("wave_peak"), first_exposure, label("wave_peak"))
        for name, value in own.items():
            bound = {"at_least": 0} if name in ("entry", "boost") else {"above": 0}
            settled[name] = check_number(value, label(name), **bound)
            if settled[name] > _MOST.get(name, np.inf):
                raise InputError(
                    "{argument} must be at most {most:,}, not {value:g}.",
                    argument=label(name),
                    most=_MOST[name],
                    value=value,
                )
        return cls(**settled)

    def log_baseline(self, day: Floats) -> Floats:
        """The log hazard at the reference titre, on days from the first exposure."""
        wave = np.zeros_like(day)
        if self.wave_peak is not None:
            wave = np.exp(-0.5 * ((day - self.wave_peak) / self.wave_width) ** 2)
        return np.asarray(np.log(self.baseline_hazard) + np.log1p((self.wave_height - 1) * wave))

    def draw(
        self,
        curve: Curve,
        parameters: CurveParameters,
        exposed: Floats,
        ratios: Floats,
        end: float,
        rng: np.random.Generator,
    ) -> Floats:
        """Return each person's infection, in days since exposure, or infinity if none by ``end``.

        Candidates arrive at a rate that bounds the hazard over the coming day, and each is accepted
        with the hazard's share of that bound. Both the curve and the wave turn only once, so each
        is at its extreme at an end of the day or at its peak.
        """
        alpha, level = np.log(self.hazard_ratio_per_doubling), np.log2(self.reference_titre)
        onset = np.full(len(exposed), np.inf)
        people, now = np.arange(len(exposed)), np.full(len(exposed), float(self.entry))
        while len(people):
            own = {name: values[people] for name, values in parameters.items()}
            offset, until = exposed[people], np.minimum(now + _STEP, end)
            peaks = [own["time_to_peak"], (self.wave_peak or 0) - offset]
            extremes = np.array([now, until, *np.clip(peaks, now, until)])
            bound = (alpha * (curve.level(own, extremes) - level)).max(axis=0)
            bound += self.log_baseline(offset + extremes).max(axis=0)
            with np.errstate(over="ignore"):
                wait = rng.standard_exponential(len(people)) * np.exp(-bound) / ratios[people]
            arrived, now = now + wait < until, np.minimum(now + wait, until)
            hazard = alpha * (curve.level(own, now) - level) + self.log_baseline(offset + now)
            infected = arrived & (rng.random(len(people)) < np.exp(hazard - bound))
            onset[people[infected]] = now[infected]
            going = ~infected & (now < end)
            people, now = people[going], now[going]
        return onset


def _day(given: Any, first: pd.Timestamp, name: Argument) -> float:
    if is_number(given):
        return check_number(given, name)
    (read,) = read_times(pd.Series([given], name=name))
    if read.kind != "dates" or read.missing.any():
        raise InputError(
            "{argument} must be a date, or days from {@first_exposure}, not {given!r}.",
            argument=name,
            given=given,
        )
    return float((pd.Timestamp(read.values[0]) - first) / pd.Timedelta(days=1))
