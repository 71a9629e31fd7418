"""Titres from a dilution series, each of which stands for the span up to the next step."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.censoring import INTERVAL, LEFT, NONE, RIGHT, Measurements, Scale
from epikinetics_py.inputs.columns import Coded, label_text
from epikinetics_py.inputs.limits import Limit, read_limit
from epikinetics_py.inputs.rows import listing, refuse_rows, show
from epikinetics_py.messages import Message, Wording

_MOST_NOTES = 12
_FOLDS = (10, 5, 4, 3, 2)  # Widest first, since a four-fold series also lies on two-fold steps.
_LEAST_TITRES = 12
_MOST_STRAYS = 0.02  # A greater share of titres off the steps is a second series, not a slip.
_ROUNDING = 0.05  # log2 units, which lets 12.5 be written as 12.8 or 62.5 as 63.


def read_dilution(given: Limit, data: pd.DataFrame, biomarkers: Coded) -> Floats | None:
    """Return each row's fold between steps, with NaN for a continuous assay, or None for all."""
    if given is None or given is False:
        return None
    fold = read_limit(given, "dilution", data, biomarkers)
    remedy = Message(
        "Give the fold between steps, such as 2, or {none} for a continuous assay.",
        none=Wording("None", "none"),
    )
    refuse_rows(fold.to_numpy() <= 1, "{@dilution} is not above 1", remedy, fold)
    return fold.to_numpy()


@dataclass(frozen=True, eq=False)
class Titres:
    """Measurements that are still points and limits, with each row's ``fold`` between steps."""

    measured: Measurements
    fold: Floats
    markers: Coded
    scale: Scale

    def widen(
        self, inclusive: Booleans, unmarked: Booleans, at_limit: Booleans
    ) -> tuple[Measurements, list[str]]:
        """Turn titres into intervals, and say where each censored kind was taken to start.

        ``inclusive`` marks ``≤`` and ``≥``. ``unmarked`` rows are censored only by a given limit,
        and those ``at_limit`` equal it.
        """
        measured, diluted = self.measured, ~np.isnan(self.fold)
        if not diluted.any():
            return measured, []
        value, low, high = measured.value, measured.lower_limit, measured.upper_limit
        left, titre, right = (diluted & (measured.censoring_code == c) for c in (LEFT, NONE, RIGHT))
        # Rows censored by one limit must share one bound, or the bound itself would be evidence.
        lumped = self._among(left & unmarked, low, left & at_limit, value)
        below_next = (left & inclusive) | lumped
        strict = right & ~inclusive & ~at_limit
        # A reading under a higher limit than this row's comes from another run of the assay.
        from_next = self._among(strict & ~unmarked, high, titre, value)
        from_next |= self._among(strict & unmarked, high, titre & ~(high > value), value)
        upper = np.where(titre, self._next(value), np.where(below_next, self._next(low), np.nan))
        stepped = titre | below_next
        widened = replace(
            measured,
            censoring_code=np.where(titre, INTERVAL, measured.censoring_code),
            interval_lower=np.where(from_next, self._level(high), measured.interval_lower),
            interval_upper=np.where(stepped, self.scale.to_model(upper), measured.interval_upper),
        )
        notes = [
            *self._notes(
                from_next,
                high,
                "'>{limit}' starts at {step} for {names}, as a plain {limit} is also reported.",
            ),
            *self._notes(
                strict & ~from_next,
                high,
                "'>{limit}' starts at {limit} for {names}, as no plain {limit} is reported.",
            ),
            *self._notes(
                lumped,
                low,
                "Titres of {limit} or less are taken as below {step} for {names}. If {limit} is a "
                "reading, declare the lower values with {@codes}, as '<{limit}'.",
            ),
        ]
        return widened, notes

    def _next(self, values: Floats) -> Floats:
        if self.scale.name == "natural":
            return values * self.fold
        return np.asarray(values + np.log2(self.fold) / self.scale.doublings_per_unit)

    def _level(self, values: Floats) -> Floats:
        return self.scale.to_model(self._next(values))

    def _among(self, rows: Booleans, limit: Floats, others: Booleans, value: Floats) -> Booleans:
        """Mark the ``rows`` whose limit is the value of one of the same biomarker's ``others``."""
        marker, found = self.markers.codes, rows.copy()
        found[rows] = np.isin(marker[rows] + 1j * limit[rows], marker[others] + 1j * value[others])
        return found

    def _notes(self, rows: Booleans, limit: Floats, sentence: str) -> list[str]:
        cases = pd.DataFrame(
            {"at": limit[rows], "next": self._next(limit)[rows], "marker": self.markers.codes[rows]}
        ).drop_duplicates()
        notes: list[str] = []
        for (at, following), group in cases.groupby(["at", "next"], observed=True):
            if len(notes) == _MOST_NOTES:
                return [*notes, "The same goes for further limits."]
            names = sorted(label_text(self.markers.distinct[marker]) for marker in group["marker"])
            notes.append(
                Message(sentence, limit=show(at), step=show(following), names=listing(names))
            )
        return notes


def apparent_fold(levels: Floats) -> int | None:
    """Return the fold of the dilution series that readings in log2 units seem to come from."""
    distinct, counts = np.unique(levels, return_counts=True)
    if len(levels) < max(_LEAST_TITRES, 2 * len(distinct)):
        return None
    for fold in _FOLDS:
        steps = (distinct - distinct[counts.argmax()]) / np.log2(fold)
        on_step = np.abs(steps - np.rint(steps)) * np.log2(fold) < _ROUNDING
        # A few may be the geometric means of duplicates, which fall between steps.
        if len(set(np.rint(steps[on_step]))) >= 3 and counts[on_step].sum() >= 0.9 * len(levels):
            return fold
    return None


def strays(levels: Floats, fold: float) -> Booleans:
    """Mark the odd titres, in log2 units, that are off a series which the rest follow."""
    distinct, counts = np.unique(levels, return_counts=True)
    half = np.log2(fold) / 2  # The geometric mean of duplicates may fall halfway between steps.
    steps = (levels - distinct[counts.argmax()]) / half
    off = np.abs(steps - np.rint(steps)) * half >= _ROUNDING
    return np.asarray(off & (off.mean() <= _MOST_STRAYS))


def too_fine(levels: Floats, fold: float) -> bool:
    """Say whether readings take far more values than a series of this ``fold`` has steps."""
    return bool(len(np.unique(levels)) > 4 * (np.ptp(levels) / np.log2(fold) + 3))


def last_step(levels: Floats, origin: Floats, fold: Floats) -> Integers:
    """Count the whole steps from ``origin`` up to each level, both in log2 units."""
    # A level that is on a step must not slip to the one below through rounding.
    return np.asarray(np.floor((levels - origin) / np.log2(fold) + 1e-9), dtype=np.int64)
