"""The parts of a table that the checks examine. Each column has the name that its file gave it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.censoring import NONE, Scale
from epikinetics_py.inputs.columns import Coded, code, label_text
from epikinetics_py.inputs.dates import Times
from epikinetics_py.inputs.formula import Formula
from epikinetics_py.inputs.results import Results
from epikinetics_py.inputs.values import Values

BIOMARKER_SEPARATOR = " + "  # Between the names of the columns that make up a biomarker.


@dataclass(frozen=True, eq=False)
class OtherColumns:
    """The columns of ``table`` that no argument names, coded on first use."""

    table: pd.DataFrame
    used_names: frozenset[object]

    def __iter__(self) -> Iterator[pd.Series]:
        return (column for name, column in self.table.items() if name not in self.used_names)

    @cached_property
    def texts(self) -> list[Coded]:
        """Those that hold text or categories. A column of lists is no evidence, and is left out."""
        return [
            code(column)
            for column in self
            if column.dtype.kind in "OUT"
            and (column.dtype != object or pd.api.types.infer_dtype(column) != "mixed")
        ]


@dataclass(frozen=True, eq=False)
class ResultCells:
    """A table's results before any row is skipped. ``omitted`` marks the rows that will be."""

    values: Values
    omitted: Booleans
    people: Coded
    markers: Coded
    others: OtherColumns


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of a table of measurements that are kept.

    Attributes
    ----------
    times
        The sample times, followed by the exposure times if there are any.
    elapsed
        Each row's time since exposure, in days.
    order
        The positions that sort the rows by participant, time and biomarker.
    status_column
        The censoring statuses as written, unless ``censoring_codes`` says what they mean.
    exact_extremes
        For ``lower_limit`` and ``upper_limit``, the biomarkers for which it is False.
    is_decimal_declared
        Whether the table's file was read with ``decimal``.
    time_unit, duplicates
        As given to `prepare_data`.
    """

    results: Results
    people: Coded
    times: list[Times]
    elapsed: Floats
    order: Integers
    scale: Scale
    status_column: pd.Series | None
    exact_extremes: Mapping[str, Collection[str]]
    is_decimal_declared: bool
    time_unit: str | None
    duplicates: str | None
    others: OtherColumns

    @property
    def values(self) -> Values:
        """The results as typed."""
        return self.results.values

    @property
    def markers(self) -> Coded:
        """The biomarker of each row."""
        return self.results.markers

    @property
    def biomarker_names(self) -> list[str]:
        """The columns that name the biomarker."""
        return str(self.markers.column.name).split(BIOMARKER_SEPARATOR)

    @property
    def biomarker_labels(self) -> list[str]:
        """The biomarkers, in order of appearance."""
        return [label_text(label) for label in self.markers.distinct]

    @property
    def identifying_columns(self) -> list[pd.Series]:
        """The columns of ids, times, biomarkers and results."""
        return [self.people.column, self.times[0].column, self.markers.column, self.values.column]

    @cached_property
    def levels(self) -> Floats:
        """Each uncensored reading in log2 units, and NaN for any other row."""
        number = self.values.number
        is_reading = self.results.censoring_codes() == NONE
        if self.scale.name == "natural":
            is_reading &= number > 0
        return self.scale.to_model(np.where(is_reading, number, np.nan))

    @cached_property
    def readings(self) -> Mapping[str, Integers]:
        """The positions of each biomarker's uncensored readings."""
        rows = np.flatnonzero(~np.isnan(self.levels))
        labels = self.biomarker_labels
        groups = split_by_code(self.markers.codes[rows], len(labels))
        return {label: rows[at] for label, at in zip(labels, groups, strict=True) if len(at)}

    @cached_property
    def sample_codes(self) -> Integers:
        """A number for each combination of participant, time and biomarker."""
        keys = [key[self.order] for key in (self.people.codes, self.elapsed, self.markers.codes)]
        is_new = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
        codes = np.zeros(len(self.order), dtype=np.intp)
        codes[self.order[1:]] = is_new.cumsum()
        return codes

    @cached_property
    def replicated_rows(self) -> Integers:
        """The positions of the rows that share their participant, time and biomarker."""
        return np.flatnonzero(np.bincount(self.sample_codes)[self.sample_codes] > 1)

    @cached_property
    def duplicated(self) -> Booleans:
        """Mark the rows that repeat an earlier row's sample and result."""
        rows, values, bounds = self.replicated_rows, self.values, self.results.bounds
        parts = [self.sample_codes, values.number, values.inclusive, self.results.censoring_codes()]
        parts += [] if bounds is None else [bounds.lower, bounds.upper]
        mask = np.zeros(len(self.order), dtype=bool)
        mask[rows] = pd.DataFrame(dict(enumerate(part[rows] for part in parts))).duplicated()
        return mask

    def mark_rows(self, positions: Integers) -> Booleans:
        """Return the mask of the rows at ``positions``."""
        mask = np.zeros(len(self.order), dtype=bool)
        mask[positions] = True
        return mask


@dataclass(frozen=True, eq=False)
class Covariates:
    """A formula's variables in each row, and the position of each participant's first row."""

    table: pd.DataFrame
    formula: Formula
    first_rows: Integers | slice

    def select_numeric(self) -> Iterator[tuple[pd.Series, Floats]]:
        """Yield each numeric column, and its value for each participant."""
        for _, column in self.table.items():
            if column.dtype.kind in "iuf":
                yield column, column.to_numpy(dtype=float)[self.first_rows]


@dataclass(frozen=True, eq=False)
class People:
    """A table's column of ids, and each row's time at risk, which by default all rows share."""

    table: pd.DataFrame
    ids: pd.Series
    time_column: pd.Series
    entry: Floats | float = 0
    exit: Floats | float = 1


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A table with one row a person.

    Attributes
    ----------
    times
        The columns of times, by the name of their argument.
    entry, exit
        The start of each person's time at risk and the last time seen, measured from the origin.
    had_event
        Marks the rows that are not right-censored.
    event_column
        The event codes, unless ``event_value`` or ``time_upper`` says what they mean.
    """

    table: pd.DataFrame
    times: Mapping[str, Times]
    entry: Floats
    exit: Floats
    had_event: Booleans
    event_column: pd.Series | None
    others: OtherColumns


@dataclass(frozen=True, eq=False)
class Outcome:
    """Follow-up, and the covariates of any part of the model, with the same rows."""

    follow_up: FollowUp
    covariates: pd.DataFrame


@dataclass(frozen=True, eq=False)
class JoinedTables:
    """Follow-up, and the samples of the biomarker that acts on the hazard.

    Attributes
    ----------
    person, elapsed, levels
        Each sample's row in ``follow_up``, days since exposure and log2 level, in that order.
    exposures
        The titres' own exposure times, if they have any.
    sample_unit, event_unit
        The ``time_unit`` of each table, or None where none was given and the times are numbers.
    """

    follow_up: FollowUp
    person: Integers
    elapsed: Floats
    levels: Floats
    exposures: Times | None
    sample_unit: str | None
    event_unit: str | None


def split_by_code(codes: Integers, code_count: int) -> list[Integers]:
    """Return the positions that hold each of the codes 0 to ``code_count - 1``."""
    order = np.argsort(codes.astype(np.min_scalar_type(code_count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=code_count))[:-1])
