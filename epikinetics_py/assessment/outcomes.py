"""What a fit was asked to predict. Only fits with the same outcomes can be compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.rows import listing, show
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.survival.fit import SurvivalFit

_EVENTS = ["entry", "lower", "upper"]
_TOLERANCE = 1e-9  # Another reference value moves a log by a rounding error.
_REORDERED = "their rows have no ids to pair them by, and are in different orders"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A fit's outcomes, in an order that does not depend on how the data were prepared.

    Attributes
    ----------
    model
        The kind of fit.
    people, rows
        The positions in the fit of its participants and of its measurements, in that order.
    ids
        The participants' ids as text. Survival data have none.
    measurements, events
        Tables in that order, where the model has them. Values are plain log2.
    covariates
        Those of survival data, which are the only other clue to who a row is.
    """

    model: str
    people: Integers
    rows: Integers | None = None
    ids: pd.Index | None = None
    measurements: pd.DataFrame | None = None
    events: pd.DataFrame | None = None
    covariates: pd.DataFrame | None = None

    @classmethod
    def of(cls, fit: KineticsFit | SurvivalFit) -> Self:
        if isinstance(fit, SurvivalFit):
            table = pd.DataFrame(vars(fit.prepared.events), copy=False)
            units = fit.prepared.design.units
            return cls(fit.model, np.arange(len(table)), events=table, covariates=units)
        prepared, term = fit.prepared, fit.event_term
        observed, ids = prepared.observations, pd.Index(fit.posterior.coords["participant"])
        natural = prepared.specification.scale == "natural"
        shift = np.log2(prepared.reference_value) if natural else 0
        table = pd.DataFrame(
            {
                "participant": ids[observed["participant_index"].to_numpy() - 1],
                "biomarker": observed["biomarker"].astype(str),
                "time": observed["time_since_exposure"].astype(float),
                "lower": observed["interval_lower"] + shift,
                "upper": observed["interval_upper"] + shift,
            }
        ).sort_values(["participant", "biomarker", "time", "lower", "upper"])
        people = ids.argsort()
        events = pd.DataFrame(term.outcomes[people], columns=_EVENTS) if term else None
        return cls(fit.model, people, table.index.to_numpy(), ids[people], table, events)

    def folds(self, count: int, rng: np.random.Generator) -> Integers:
        """Deal the participants into folds, with events spread evenly. The order is the fit's."""
        dealt = rng.permutation(len(self.people))
        if self.events is not None:
            happened = np.isfinite(self.events["upper"].to_numpy())
            dealt = dealt[np.argsort(happened[dealt], kind="stable")]
        fold = np.empty(len(dealt), dtype=np.intp)
        fold[self.people[dealt]] = np.arange(len(dealt)) % count
        return fold

    def by_person(self, values: Floats, unit: str) -> Floats:
        """Add up values that are in the fit's order, for each participant in this order."""
        if unit == "participant" or self.measurements is None or self.ids is None:
            return values[self.people]
        person = self.ids.get_indexer(pd.Index(self.measurements["participant"]))
        return np.bincount(person, values[self.rows], len(self.people)).astype(float)

    def difference_from(self, other: Self) -> str | None:
        """Say how the other outcomes differ from these, if they do."""
        if self.model != other.model:
            return f"one is a {self.model} fit, and the other a {other.model} fit"
        if self.ids is not None and other.ids is not None and not self.ids.equals(other.ids):
            unshared = list(self.ids.symmetric_difference(other.ids))
            return f"only one has the participants {listing(unshared)}"
        if reason := _between_measurements(self.measurements, other.measurements):
            return reason
        if self.events is not None and other.events is not None:
            return self._between_events(self.events, other.events) or self._shuffled(other)
        return None

    def _between_events(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> str | None:
        if len(ours) != len(theirs):
            return f"one has {len(ours):,} people, and the other {len(theirs):,}"
        if not (differ := _unequal(ours, theirs)).any():
            return None
        if self.ids is not None:
            return f"the events or follow-up differ for {listing(list(self.ids[differ]))}"
        if not _unequal(ours.sort_values(_EVENTS), theirs.sort_values(_EVENTS)).any():
            return _REORDERED
        rows = listing(np.flatnonzero(differ).tolist())
        return f"the times or their censoring differ in the rows at positions {rows}"

    def _shuffled(self, other: Self) -> str | None:
        """Notice rows with tied times that have changed places, by a covariate that both have."""
        ours, theirs = self.covariates, other.covariates
        if ours is None or theirs is None:
            return None
        for name in ours.columns.intersection(theirs.columns):
            a, b = (pd.Series(np.asarray(table[name])) for table in (ours, theirs))
            if not a.equals(b) and a.value_counts().to_dict() == b.value_counts().to_dict():
                return f"{_REORDERED}, to judge by {name!r}"
        return None


def _between_measurements(ours: pd.DataFrame | None, theirs: pd.DataFrame | None) -> str | None:
    if ours is None or theirs is None:
        return None
    if len(ours) != len(theirs):
        return f"one has {len(ours):,} measurements, and the other {len(theirs):,}"
    if not (differ := _unequal(ours, theirs)).any():
        return None
    first = " in one, but ".join(_described(table[differ].iloc[0]) for table in (ours, theirs))
    return (
        f"they differ in the time, value or censoring of {differ.sum():,} of their measurements. "
        f"The first is {first} in the other"
    )


def _described(row: pd.Series) -> str:
    lower, upper = (f"{2.0 ** min(row[end], 1000):.6g}" for end in ("lower", "upper"))
    if np.isinf(row["upper"] - row["lower"]):
        value = f"below {upper}" if np.isinf(row["lower"]) else f"above {lower}"
    else:
        value = lower if row["lower"] == row["upper"] else f"{lower} to {upper}"
    where = f"participant {row['participant']}, {row['biomarker']}, time {show(row['time'])}"
    return f"{value} ({where})"


def _unequal(ours: pd.DataFrame, theirs: pd.DataFrame) -> Booleans:
    """Mark the rows at which two tables of one shape differ."""
    differ = np.zeros(len(ours), dtype=bool)
    for name in ours:
        a, b = ours[name].to_numpy(), theirs[name].to_numpy()
        near = np.isclose(a, b, _TOLERANCE, _TOLERANCE) if a.dtype.kind == "f" else a == b
        differ |= ~near
    return differ
