"""Find the observations that bear on each curve, and so where a result is extrapolated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.groups import grouping_variables
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.prepared import PreparedData


def match_groups(
    prepared: PreparedData, subjects: Subjects, names: list[str] | None = None
) -> tuple[Integers, Integers]:
    """Return a group index for each participant, and for each of ``subjects``.

    A fitted individual is a group of one. A profile's group has its values of ``names``, by default
    its categories and its arms. The index of a group that has no participant is -1.
    """
    if "participant" in subjects.ids:
        ids = pd.Index(prepared.participants["participant"])
        return np.arange(len(ids)), ids.get_indexer(pd.Index(subjects.ids["participant"]))
    units, profiles = prepared.design.units, subjects.covariates
    codes = np.zeros(len(units) + len(profiles), dtype=np.intp)
    for name in _list_grouping_names(prepared, subjects) if names is None else names:
        own, levels = pd.factorize(pd.concat([units[name], profiles[name]]))
        codes = np.unique(codes * len(levels) + own, return_inverse=True)[1]
    observed, requested = np.split(codes, [len(units)])
    return observed, np.where(np.isin(requested, observed), requested, -1)


@dataclass(frozen=True, eq=False)
class Coverage:
    """The span of time since exposure in which each curve has data.

    Attributes
    ----------
    first, last
        The times of the first and last samples: (subject, biomarker). They are infinite, with
        ``first > last``, for a curve that has none.
    """

    first: Floats
    last: Floats

    @classmethod
    def from_subjects(cls, effects: Effects, subjects: Subjects) -> Self:
        """Take each subject's span from the samples of its group, as in `match_groups`.

        A combination of levels that nobody has takes the span that all those levels share. A
        profile with a numeric covariate outside the participants' range has none.
        """
        prepared = effects.prepared
        observed, requested = match_groups(prepared, subjects)
        bounds = _compute_bounds(prepared, observed, requested)
        if (is_empty := requested < 0).any():
            bounds[:, is_empty] = _compute_bounds(prepared, 0 * observed, 0 * requested[is_empty])
            for name in _list_grouping_names(prepared, subjects):
                members, level = match_groups(prepared, subjects, [name])
                # An arm coded as a number has no level between its two values.
                rows = is_empty & ((level >= 0) | (name in prepared.design.levels))
                own = _compute_bounds(prepared, members, level[rows])
                bounds[:, rows] = np.minimum(bounds[:, rows], own)
        for name in set(prepared.design.continuous).intersection(subjects.covariates):
            known = prepared.design.units[name]
            is_inside = subjects.covariates[name].between(known.min(), known.max()).to_numpy()
            bounds[:, ~is_inside] = -np.inf
        return cls(-bounds[0][:, effects.biomarkers], bounds[1][:, effects.biomarkers])

    def mark_times(self, times: Floats) -> Booleans:
        """Mark the ``times`` outside the span. They broadcast with (subject, biomarker, time)."""
        return (times < self.first[..., None]) | (times > self.last[..., None])

    def mark_quantities(self, medians: Mapping[str, Floats]) -> dict[str, Booleans]:
        """Mark each quantity whose time, or whose whole phase of the curve, is outside the span.

        ``medians`` has (subject, biomarker) arrays of `derived_quantities` and the parameters.
        """

        def misses(start: Floats | float, end: Floats | float) -> Booleans:
            return (end < self.first) | (start > self.last) | (self.first > self.last)

        peak = medians["time_to_peak"]
        change = medians.get("waning_change_time", peak)
        halved = peak + medians.get("first_half_life", 0)
        at_exposure, at_peak = misses(-np.inf, 0), misses(peak, peak)
        by_prefix = {
            "baseline": at_exposure,
            "boost_rate": misses(0, peak),
            "fold_rise": at_exposure | at_peak,
            "time_to_peak": at_peak,
            "peak": at_peak,
            "first_half_life": at_peak | misses(halved, halved),
            "early_waning": misses(peak, change),
            "waning_change_share": at_peak | misses(change, change),
            "waning_change": misses(change, change),
            "waning_duration": at_peak | misses(change, change),
            "": misses(change, np.inf),  # The last phase of waning.
        }
        return {
            name: next(marks for prefix, marks in by_prefix.items() if name.startswith(prefix))
            for name in medians
        }

    def select(self, subjects: slice) -> Self:
        """Return the spans of a chunk of the subjects."""
        return type(self)(self.first[subjects], self.last[subjects])


def compute_medians(quantities: Mapping[str, Floats]) -> dict[str, Floats]:
    """Reduce (subject, biomarker, draw) arrays to what `Coverage.mark_quantities` takes."""
    return {name: np.median(draws, axis=-1) for name, draws in quantities.items()}


def mark_parameters(effects: Effects, table: pd.DataFrame) -> Booleans:
    """Mark the extrapolated rows of `posterior_parameters`, for profiles or all participants."""
    if "participant" in table:
        subjects = effects.participants(np.arange(len(effects.prepared.participants)))
    else:
        subjects = effects.profiles(table.drop_duplicates("profile"))
    medians = table["median"].to_numpy().reshape(len(subjects), len(effects.biomarkers), -1)
    by_name = dict(zip(table["parameter"].unique(), np.moveaxis(medians, -1, 0), strict=True))
    marks = Coverage.from_subjects(effects, subjects).mark_quantities(by_name)
    return np.stack(list(marks.values()), axis=-1).ravel()


def _list_grouping_names(prepared: PreparedData, subjects: Subjects) -> list[str]:
    return [name for name in grouping_variables(prepared.design) if name in subjects.covariates]


def _compute_bounds(prepared: PreparedData, observed: Integers, requested: Integers) -> Floats:
    """Return minus the first time, and the last, of each requested group: (2, group, biomarker)."""
    rows = prepared.observations
    times = rows["time_since_exposure"].to_numpy(float)
    # The extra row, which the index -1 selects, stays empty.
    bounds = np.full((2, observed.max() + 2, len(prepared.biomarkers)), -np.inf)
    participant, biomarker = rows[["participant_index", "biomarker_index"]].to_numpy().T - 1
    for bound, values in zip(bounds, (-times, times), strict=True):
        np.maximum.at(bound, (observed[participant], biomarker), values)
    return bounds[:, requested]
