"""The dilution steps and limits through which a future measurement would be reported."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.kinetics.coverage import match_groups
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.replicates import Assay

_TOLERANCE = 1e-9  # log2 units
_ROUNDING = 0.05  # log2 units, within which a written step such as 63 is the step 62.5
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class FutureAssays:
    """Gives each future measurement the assay of one observation, in the observed proportions.

    A subject's observations are those of its group and biomarker, or else of the biomarker.

    Attributes
    ----------
    lower, upper
        Each observation's range of readings, in log2 units.
    origin, width
        One of its steps and the distance between steps. They are NaN for a continuous assay.
    order, starts, counts
        Each (subject, biomarker) has the ``counts`` observations from ``order[starts]``.
    """

    lower: Floats
    upper: Floats
    origin: Floats
    width: Floats
    biomarker: Integers
    order: Integers
    starts: Integers
    counts: Integers

    @classmethod
    def from_subjects(cls, effects: Effects, subjects: Subjects) -> Self:
        """Collect the assays of the observations that bear on each subject."""
        prepared, assay = effects.prepared, Assay.of(effects.prepared)
        rows, biomarker_count = prepared.observations, len(prepared.biomarkers)
        participant, biomarker = rows[["participant_index", "biomarker_index"]].to_numpy().T - 1
        origin, width = np.full((2, len(rows)), np.nan)
        origin[assay.stepped], width[assay.stepped] = assay.origin, assay.width
        # A limit need not be a step, so a censored row takes its biomarker's commonest reading.
        is_reading = np.isfinite(rows["interval_upper"] - rows["interval_lower"]).to_numpy()
        for index in range(biomarker_count):
            steps = pd.Series(origin[is_reading & (biomarker == index)]).mode()
            if len(steps):
                origin[~is_reading & (biomarker == index) & (width > 0)] = steps.iloc[0]

        observed, requested = match_groups(prepared, subjects)
        # Each row is listed twice: for its biomarker alone (as group -1), and for its group.
        keys = np.append(biomarker, (observed[participant] + 1) * biomarker_count + biomarker)
        order = np.argsort(keys, kind="stable")
        keys, own = keys[order], (requested[:, None] + 1) * biomarker_count + effects.biomarkers
        own = np.where(np.isin(own, keys), own, effects.biomarkers)
        starts = keys.searchsorted(own)
        counts = keys.searchsorted(own, side="right") - starts
        ranges = assay.range_lower, assay.range_upper
        return cls(*ranges, origin, width, biomarker, order % len(rows), starts, counts)

    @cached_property
    def has_steps(self) -> bool:
        """Whether any observation comes from a dilution series, or is an interval."""
        return bool((self.width > 0).any())

    def select_rows(self, curves: Integers, count: int) -> Integers:
        """Spread ``count`` measurements evenly over each curve's observations: (curve, count).

        ``curves`` are flat indices of (subject, biomarker).
        """
        starts, counts = (values.reshape(-1, 1)[curves] for values in (self.starts, self.counts))
        fractions = (0.5 + _GOLDEN_RATIO * np.arange(count)) % 1
        rows: Integers = self.order[starts + (fractions * counts).astype(np.intp)]
        return rows

    def round_down(self, levels: Floats, rows: Integers) -> Floats:
        """Return the step that each level has reached, or the level if its assay has no steps."""
        if not self.has_steps:
            return levels
        origin, width = self.origin[rows], self.width[rows]
        return np.where(width > 0, origin + width * np.floor((levels - origin) / width), levels)

    def compute_cutoffs(self, thresholds: Floats) -> Floats:
        """Return the level from which each observation's assay reports its threshold or more.

        ``thresholds`` has a log2 level for each observation. One between two steps is met from the
        next step, and one below the lower limit from that limit. One above the upper limit cannot
        be met, and gives infinity.
        """
        is_written = np.abs(self.origin - thresholds) < _TOLERANCE
        is_step = np.isin(self.biomarker, self.biomarker[is_written])
        tolerance = np.where(is_step, _ROUNDING, _TOLERANCE)
        steps = np.ceil((thresholds - tolerance - self.origin) / self.width)
        cutoffs = np.where(self.width > 0, self.origin + steps * self.width, thresholds)
        cutoffs = np.where(thresholds <= self.lower + _TOLERANCE, self.lower, cutoffs)
        return np.where(thresholds > self.upper + _TOLERANCE, np.inf, cutoffs.clip(max=self.upper))
