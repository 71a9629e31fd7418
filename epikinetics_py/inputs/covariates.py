"""Read the columns that a formula uses, each as numbers or as categories in a settled order."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.checks import suggestion
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import (
    Coded,
    as_numbers,
    code,
    find_column,
    holds_numbers,
    label_text,
    plain_labels,
    read_labels,
    read_numbers,
    refuse_blanks,
)
from epikinetics_py.inputs.file_columns import refuse_missing_words
from epikinetics_py.inputs.formula import Formula
from epikinetics_py.inputs.rows import listing, refuse_rows
from epikinetics_py.messages import Message, Wording

_MOST_NUMERIC_LEVELS = 8


def read_covariates(
    data: pd.DataFrame, formula: Formula, reserved: Collection[str] = ()
) -> pd.DataFrame:
    """Return the formula's variables, as Categoricals (reference level first) or numbers.

    ``reserved`` holds the names that the model's own tables use.
    """
    for name in formula.mentioned:
        find_column(data, name, "formula")
    clashes = [name for name in formula.variables if name in {"profile", *reserved}]
    if clashes:
        raise InputError(
            "The covariate {clashes} has the name of a column in this package's results. Rename "
            "it{how}.",
            clashes=listing(clashes),
            first=clashes[0],
            how=Wording(
                ", as with data.rename(columns={{{first!r}: '{first}_covariate'}})", " in the file"
            ),
        )
    columns = {name: _read_variable(data[name], formula) for name in formula.variables}
    return pd.DataFrame(columns, index=data.index)


def _read_variable(column: pd.Series, formula: Formula) -> Any:
    name = column.name
    factors = [factor for factor in formula.factors if name in factor.variables]
    declared = [factor for factor in factors if factor.as_category]
    if declared and len(factors) > 1:
        raise InputError(
            "{@formula} uses {name!r} in more than one way: {factors}. Write it the same way "
            "throughout.",
            name=name,
            factors=", ".join(factor.text for factor in factors),
        )
    if column.dtype == object:
        column = column.infer_objects()
    if not declared and column.dtype.kind in "mM":
        raise InputError(
            "The covariate {name!r} holds dates or durations. Convert it to a number of days, or "
            "to labels.",
            name=name,
        )
    if not declared and (holds_numbers(column) or not all(f.is_column for f in factors)):
        return read_continuous(column)

    coded = read_labels(column)
    refuse_missing_words(
        coded,
        Message(
            "If it is a real level, spell it out in the file, as 'North America' for NA{declare}.",
            declare=Wording(
                ", or declare it with data[{name!r}] = data[{name!r}].astype('category')", ""
            ),
            name=name,
        ),
    )
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = plain_labels(column.cat.remove_unused_categories().cat.categories).tolist()
    else:
        if not declared:
            _refuse_numbers_as_text(coded)
        levels = sorted(coded.distinct.tolist(), key=_alphabetical)
    if declared and (reference := declared[0].reference) is not None:
        labels = [label_text(level) for level in levels]
        if reference not in labels:
            raise InputError(
                "{@formula} makes {reference!r} the reference level of {name!r}, whose levels are "
                "{levels}.{suggestion}",
                reference=reference,
                name=name,
                levels=listing(levels, 20),
                suggestion=suggestion(reference, labels),
            )
        levels.insert(0, levels.pop(labels.index(reference)))
    return _categories(coded, levels)


def _alphabetical(level: Any) -> Any:
    # R sorts "placebo" before "Vaccine", and the first level is the reference.
    return (level.casefold(), level.swapcase()) if isinstance(level, str) else level


def _refuse_numbers_as_text(coded: Coded) -> None:
    """Stop one stray word in a column of ages from making every age a category."""
    numeric = np.isfinite(as_numbers(coded.distinct))
    if numeric.sum() > max(_MOST_NUMERIC_LEVELS, len(numeric) / 2):
        name = coded.column.name
        refuse_rows(
            coded.spread(numeric if numeric.all() else ~numeric, False),
            "The covariate {name!r} looks numeric, but holds text",
            "Make it numeric{how}, or write factor({name}) for categories.",
            coded.column,
            name=name,
            how=Wording(", as with pandas.to_numeric", ""),
        )


def read_continuous(column: pd.Series) -> Any:
    """Read a numeric covariate, which may have no blanks. Whole-number types stay whole."""
    numbers = read_numbers(column, "The formula uses it as a number, so give plain numbers.")
    refuse_blanks(np.isnan(numbers), column)
    return column.to_numpy(dtype=np.int64) if column.dtype.kind == "i" else numbers


def read_categorical(column: pd.Series, levels: Sequence[Any]) -> pd.Categorical:
    """Read a covariate whose levels are settled already."""
    coded = code(column)
    refuse_blanks(coded.blank(), column)
    return _categories(coded, levels)


def _categories(coded: Coded, levels: Sequence[Any]) -> pd.Categorical:
    positions = {label_text(level): position for position, level in enumerate(levels)}
    found = [positions.get(label_text(value), -1) for value in coded.distinct.tolist()]
    codes = coded.spread(found, -1)
    refuse_rows(
        codes < 0,
        "{column!r} has a level that the model was not given",
        "Use one of {levels}.",
        coded.column,
        column=coded.column.name,
        levels=listing(levels, 20),
    )
    return pd.Categorical.from_codes(codes, pd.Index(levels))
