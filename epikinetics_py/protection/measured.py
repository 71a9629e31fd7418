"""The correlate as it was measured: its samples, and the spans over which each is the latest."""

import numpy as np
import pandas as pd

from epikinetics_py.kinetics.intervals import placed_level
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.survival.events import Events

SLACK = 1e-9  # Days. A sample and a visit on one day must agree, however a subtraction rounds.


def samples_of(rows: pd.DataFrame, biomarker: str) -> pd.DataFrame:
    """Reduce one biomarker's observations to ``person, time, level, below, above``.

    The level is in log2 units: a reading, the limit of a censored one, or an interval's middle.
    """
    rows = rows[rows["biomarker"] == biomarker]
    lower, upper = rows["interval_lower"].to_numpy(), rows["interval_upper"].to_numpy()
    return pd.DataFrame(
        {
            "person": rows["participant_index"].to_numpy() - 1,
            "time": rows["time_since_exposure"].to_numpy(),
            "level": placed_level(lower, upper),
            "below": np.isinf(lower),
            "above": np.isinf(upper),
        }
    )


def latest_spans(samples: pd.DataFrame, events: Events) -> pd.DataFrame:
    """Give each visit's mean ``level`` the time at risk, ``start`` to ``end``, before the next.

    ``last`` marks the span in which a person's follow-up ends. Empty spans are left out.
    """
    visits = samples.groupby(["person", "time"], as_index=False, observed=True)[["level"]].mean()
    own = events[visits["person"].to_numpy()]
    # A sample taken as follow-up ends says nothing of any time at risk, unless a window follows.
    visits = visits[visits["time"] < own.lower + np.where(own.windowed, SLACK, 0)]
    own = events[visits["person"].to_numpy()]
    following = visits.groupby("person", observed=True)["time"].shift(-1).to_numpy()
    spans = visits.assign(
        start=np.clip(visits["time"], own.entry, own.lower),
        end=np.fmin(following, own.lower),
        last=np.isnan(following),
    )
    return spans[(spans["end"] > spans["start"]) | spans["last"]].reset_index(drop=True)


def typical_level(prepared: PreparedData, biomarker: str, events: Events) -> float:
    """The mean measured log2 level over the time at risk, as a titre of two significant digits."""
    samples = samples_of(prepared.observations, biomarker)
    spans = latest_spans(samples, events)
    days = spans["end"] - spans["start"]
    level = np.average(spans["level"], weights=days) if days.any() else samples["level"].mean()
    return rounded_level(float(level), prepared.reference_value)


def rounded_level(level: float, reference_value: float) -> float:
    """Move a log2 level to the nearest titre of two significant digits."""
    return float(np.log2(float(f"{reference_value * 2**level:.2g}") / reference_value))
