"""The covariate design: a formula applied to one row a unit, and replayed on new profiles."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Fields
from epikinetics_py.inputs.columns import check_table, find_column, first_positions, label_text
from epikinetics_py.inputs.covariates import read_categorical, read_continuous
from epikinetics_py.inputs.factors import Factor, parse_factor
from epikinetics_py.inputs.formula import Formula, Term
from epikinetics_py.inputs.rows import listing, refuse_rows, show
from epikinetics_py.pandas_compat import copy_table

MAX_DESIGN_COLUMNS = 200
MAX_PROFILES = 100_000

# A design column is a product of parts: a numeric factor, or one level (by position) of another.
_Column = tuple[tuple[Factor, int | None], ...]
_Array = TypeVar("_Array", Floats, Integers)


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Covariates coded for a model, with no intercept column.

    Categories are coded against their first level. Each numeric factor, unless it is 0/1, is
    centred and divided by its SD before interactions are formed. A row of zeros is therefore the
    reference group at the mean. Make one with `build_design`.
    """

    _formula: Formula
    _units: pd.DataFrame
    _standards: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Design({self.formula!r}, units={len(self._units)}, columns={list(self.names)})"

    @property
    def formula(self) -> str:
        """The formula's text."""
        return self._formula.text

    @property
    def terms(self) -> tuple[str, ...]:
        """The expanded terms, without the intercept."""
        return tuple(":".join(factor.name for factor in term) for term in self._formula.terms)

    @property
    def variables(self) -> tuple[str, ...]:
        """The table's columns that the formula reads."""
        return self._formula.variables

    @cached_property
    def levels(self) -> Mapping[str, tuple[Any, ...]]:
        """Each categorical variable's levels, the reference first."""
        names = self._units.select_dtypes("category").columns
        return Fields({name: tuple(self._units[name].cat.categories.tolist()) for name in names})

    @property
    def categorical(self) -> tuple[str, ...]:
        """The variables that are categories."""
        return tuple(self.levels)

    @property
    def continuous(self) -> tuple[str, ...]:
        """The variables that are numbers."""
        return tuple(name for name in self.variables if name not in self.levels)

    @property
    def units(self) -> pd.DataFrame:
        """The variables, one row a unit."""
        return copy_table(self._units)

    @cached_property
    def pattern(self) -> Integers:
        """Each unit's row in `distinct_matrix`."""
        return _read_only(_row_codes(self._units))

    @cached_property
    def distinct_matrix(self) -> Floats:
        """The rows of `matrix` for the distinct units alone, in order of appearance."""
        return _read_only(self._encode(self._units.iloc[first_positions(self.pattern)]))

    @cached_property
    def matrix(self) -> Floats:
        """The standardised design, one row a unit, as the sampler sees it."""
        return _read_only(self.distinct_matrix[self.pattern])

    @property
    def original_matrix(self) -> Floats:
        """The design in the covariates' own units, neither centred nor scaled."""
        return self._encode(self._units, standardise=False)

    @property
    def frame(self) -> pd.DataFrame:
        """Each factor after its transform, one row a unit."""
        units = self._units
        columns = {
            f.name: units[f.variables[0]] if self._levels_of(f) else f.evaluate(units, units)
            for f in self._formula.factors
        }
        return pd.DataFrame(columns, index=units.index)

    @property
    def scales(self) -> Floats:
        """What to divide each coefficient on `matrix` by, to have it per original unit."""
        return np.array(
            [math.prod(self._standard(f)[1] for f, _ in column) for column in self._columns], float
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names as R forms them, such as ``grouptreated:age``."""
        return tuple(
            ":".join(factor.name + self._level(factor, at) for factor, at in column)
            for column in self._columns
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns' names in a fit's summary, such as ``group=treated:age``."""
        return tuple(
            ":".join(
                factor.name if at is None else f"{factor.variables[0]}={self._level(factor, at)}"
                for factor, at in column
            )
            for column in self._columns
        )

    @property
    def columns(self) -> pd.DataFrame:
        """Each column's term and variables, and for a main effect its level and reference."""
        rows = []
        for column, name, label in zip(self._columns, self.names, self.labels, strict=True):
            (first, at), factors = column[0], [factor for factor, _ in column]
            variables = ", ".join(dict.fromkeys(v for factor in factors for v in factor.variables))
            level = reference = None
            if len(column) == 1 and at is not None:
                level, reference = self._level(first, at), self._level(first, 0)
            term = ":".join(factor.name for factor in factors)
            text = name if level is None else f"{label} (vs {reference})"
            rows.append((name, term, variables, level, reference, text))
        headings = ["design_column", "term", "variables", "level", "reference_level", "label"]
        return pd.DataFrame(rows, columns=headings, dtype="str")

    def encode(self, profiles: pd.DataFrame) -> Floats:
        """Code rows of raw covariates on the scale of `matrix`."""
        return self._encode(self._read(profiles))

    def grid(self, *, categorical: str = "observed", continuous: str = "median") -> pd.DataFrame:
        """Return the observed (or all) combinations of categories, with numbers held typical."""
        categorical = check_choice(categorical, "categorical", ("observed", "cartesian"))
        continuous = check_choice(continuous, "continuous", ("median", "mean"))
        table = self._units[list(self.categorical)]
        if categorical == "observed" or not self.categorical:
            table = table.iloc[first_positions(_row_codes(table))]
        else:
            sizes = [len(levels) for levels in self.levels.values()]
            if math.prod(sizes) > MAX_PROFILES:
                raise InputError(
                    "The levels have {combination_count:,} combinations, and the limit is "
                    "{max_profiles:,}. Use categorical='observed', or write the profiles out.",
                    combination_count=math.prod(sizes),
                    max_profiles=MAX_PROFILES,
                )
            codes = np.unravel_index(np.arange(math.prod(sizes)), sizes, order="F")
            table = pd.DataFrame(
                {
                    name: pd.Categorical.from_codes(code, table[name].cat.categories)
                    for name, code in zip(self.categorical, codes, strict=True)
                }
            )
        for name in self.continuous:
            table[name] = float(self._units[name].agg(continuous))
        return _numbered(table[list(self.variables)])

    def check_newdata(self, newdata: pd.DataFrame) -> pd.DataFrame:
        """Check the user's profiles, and return them in the form of `grid`."""
        table = self._read(newdata)
        self._encode(table)  # A transform may be undefined at a new value.
        return _numbered(table)

    def to_record(self) -> dict[str, Any]:
        """Describe the design in JSON's types. `from_record` needs this and `units`."""
        return {
            "formula": self.formula,
            "terms": [[factor.text for factor in term] for term in self._formula.terms],
            "levels": {name: list(levels) for name, levels in self.levels.items()},
            "centre_and_scale": {text: list(pair) for text, pair in self._standards.items()},
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], units: pd.DataFrame) -> "Design":
        """Restore a design from its record and a table that holds its variables."""
        factors = {text: parse_factor(text) for term in record["terms"] for text in term}
        terms = tuple(tuple(factors[text] for text in term) for term in record["terms"])
        formula = Formula(record["formula"], terms)
        table = _read_settled(units, formula, record["levels"], "formula")
        standards = {text: (c, s) for text, (c, s) in record["centre_and_scale"].items()}
        return cls(formula, table.reset_index(drop=True), standards)

    def _read(self, newdata: pd.DataFrame) -> pd.DataFrame:
        return _read_settled(check_table(newdata, "newdata"), self._formula, self.levels, "newdata")

    def _levels_of(self, factor: Factor) -> tuple[Any, ...]:
        return self.levels.get(factor.variables[0], ())

    def _level(self, factor: Factor, position: int | None) -> str:
        return "" if position is None else label_text(self._levels_of(factor)[position])

    def _standard(self, factor: Factor) -> tuple[float, float]:
        return self._standards.get(factor.text, (0.0, 1.0))

    @cached_property
    def _columns(self) -> tuple[_Column, ...]:
        terms = self._formula.terms
        choices = [
            [self._parts(factor, term, terms[:number]) for factor in term]
            for number, term in enumerate(terms)
        ]
        count = sum(math.prod(map(len, parts)) for parts in choices)
        if count > MAX_DESIGN_COLUMNS:
            sizes = ", ".join(f"{name!r} has {len(v):,} levels" for name, v in self.levels.items())
            raise InputError(
                "{@formula} gives {count:,} design columns, and the limit is "
                "{max_design_columns}{level_counts}. Merge levels, or use fewer terms.",
                count=count,
                max_design_columns=MAX_DESIGN_COLUMNS,
                level_counts=f" ({sizes})" if sizes else "",
            )
        # As in R, the first factor's levels change fastest.
        return tuple(
            column[::-1] for parts in choices for column in itertools.product(*parts[::-1])
        )

    def _parts(
        self, factor: Factor, term: Term, earlier: tuple[Term, ...]
    ) -> list[tuple[Factor, int | None]]:
        """Leave out a reference level only where an earlier term, or the intercept, covers it."""
        if not self._levels_of(factor):
            return [(factor, None)]
        rest = set(term) - {factor}
        covered = not rest or any(rest <= set(other) for other in earlier)
        return [(factor, at) for at in range(int(covered), len(self._levels_of(factor)))]

    def _encode(self, table: pd.DataFrame, *, standardise: bool = True) -> Floats:
        values: dict[Factor, Any] = {}
        for factor in self._formula.factors:
            if self._levels_of(factor):
                values[factor] = table[factor.variables[0]].cat.codes.to_numpy()
            else:
                centre, scale = self._standard(factor) if standardise else (0.0, 1.0)
                values[factor] = (_finite(factor, table, self._units) - centre) / scale
        matrix = np.ones((len(table), len(self._columns)))
        for position, column in enumerate(self._columns):
            for factor, at in column:
                matrix[:, position] *= values[factor] if at is None else values[factor] == at
        return matrix


def build_design(formula: Formula, covariates: pd.DataFrame) -> Design:
    """Build and check a design from `read_covariates`' table, with one row a unit."""
    for name, column in covariates.items():
        values = column.cat.codes if isinstance(column.dtype, pd.CategoricalDtype) else column
        if values.min() == values.max():
            raise InputError(
                "The covariate {name!r} is {value} for everyone, so its effect cannot be "
                "estimated. Remove it from {@formula}.",
                name=name,
                value=show(column.iloc[0]),
            )
    standards = {}
    for factor in formula.factors:
        if not isinstance(covariates[factor.variables[0]].dtype, pd.CategoricalDtype):
            numbers = _finite(factor, covariates, covariates)
            if np.ptp(numbers) > 0 and not ((numbers == 0) | (numbers == 1)).all():
                standards[factor.text] = (float(numbers.mean()), float(numbers.std(ddof=1)))
    design = Design(formula, covariates.reset_index(drop=True), standards)
    for names in (design.names, design.labels):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise InputError(
                "{@formula} gives two design columns the name {repeated}. Rename one of the "
                "covariates.",
                repeated=listing(repeated),
            )
    _check_rank(design)
    return design


def _check_rank(design: Design) -> None:
    """Name the first column that the intercept and the columns before it determine."""
    matrix = np.column_stack([np.ones(len(design.distinct_matrix)), design.distinct_matrix])
    lengths = np.linalg.norm(matrix, axis=0)
    triangle = np.asarray(np.linalg.qr(matrix / np.where(lengths > 0, lengths, 1), mode="r"))
    names = ["the intercept", *map(repr, design.names)]
    for at in range(1, len(names)):
        if at < len(triangle) and abs(triangle[at, at]) > 1e-7:
            continue
        weights = np.linalg.solve(triangle[:at, :at], triangle[:at, at])
        others = [names[position] for position in np.flatnonzero(np.abs(weights) > 1e-6)]
        cause = f"is determined by {', '.join(others)}" if others else "is 0 for everyone"
        raise InputError(
            "The design column {name} {cause}, so its effect cannot be estimated. Remove a term "
            "from {@formula} or merge levels. For an interaction, write a*b and not a:b alone.",
            name=names[at],
            cause=cause,
        )


def _finite(factor: Factor, table: pd.DataFrame, fitted: pd.DataFrame) -> Floats:
    values = factor.evaluate(table, fitted)
    refuse_rows(
        ~np.isfinite(values),
        "The term {text} is not a finite number",
        "Correct these values, or use another transform.",
        *(table[name] for name in factor.variables),
        text=factor.text,
    )
    return values


def _read_settled(
    data: pd.DataFrame, formula: Formula, levels: Mapping[str, Any], argument: str
) -> pd.DataFrame:
    columns = {name: find_column(data, name, argument) for name in formula.variables}
    read = {
        name: read_categorical(column, levels[name]) if name in levels else read_continuous(column)
        for name, column in columns.items()
    }
    return pd.DataFrame(read, index=data.index)


def _row_codes(table: pd.DataFrame) -> Integers:
    """Number a table's distinct rows in order of appearance."""
    codes: Integers = np.zeros(len(table), dtype=np.intp)
    for _, column in table.items():
        own, distinct = pd.factorize(column)
        codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    table.insert(0, "profile", np.arange(1, len(table) + 1))
    return table


def _read_only(array: _Array) -> _Array:
    array.flags.writeable = False
    return array
