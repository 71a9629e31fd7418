"""Turn calendar dates into time since a reference date."""

from datetime import date

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import (
    check_table,
    code,
    find_column,
    find_columns,
    read_labels,
    refuse_variation,
)
from epikinetics_py.inputs.dates import elapsed, read_times
from epikinetics_py.inputs.rows import counted, refuse_rows


def align_time_to_reference(
    data: pd.DataFrame,
    measurement_date: str,
    reference: str | date | np.datetime64 | float,
    *,
    id: str | None = None,
    time: str = "time_since_reference",
    missing: str = "error",
    date_format: str | None = None,
) -> pd.DataFrame:
    """Add a column of days since a reference date, negative before it.

    Parameters
    ----------
    data
        The table, which is left unchanged.
    measurement_date
        The column of sample dates, or of day numbers.
    reference
        The column of reference dates, or one date for every row.
    id
        The column of participant ids. If given, nobody may have two reference dates.
    time
        The name of the new column.
    missing
        ``"error"`` refuses missing dates, and ``"keep"`` gives their rows a missing time.
    date_format
        How dates are written, such as ``"%d/%m/%Y"``, where that is ambiguous.

    Examples
    --------
    >>> visits = pd.DataFrame({"day": ["2024-01-08", "2024-01-17"]})
    >>> align_time_to_reference(visits, "day", "2024-01-10")["time_since_reference"].tolist()
    [-2.0, 7.0]
    """
    data = check_table(data)
    missing = check_choice(missing, "missing", ("error", "keep"))
    if not isinstance(time, str) or not time.strip():
        raise InputError("{@time} must be a name for the new column, not {time!r}.", time=time)
    if time in data.columns:
        raise InputError(
            "The table already has a column {time!r}. Give {@time} another name.", time=time
        )
    if not pd.api.types.is_scalar(reference) or pd.isna(reference):
        raise InputError(
            "{@reference} must be a column name or one date, not {reference!r}.",
            reference=reference,
        )

    names: dict[str, object] = {"measurement_date": measurement_date}
    if isinstance(reference, str) and (reference in data.columns or not _has_year(reference)):
        names["reference"] = reference
    columns = find_columns(data, names)
    if "reference" not in columns:
        columns["reference"] = pd.Series(reference, index=data.index, name="reference")
    end, start = read_times(*columns.values(), date_format=date_format)

    for times in (end, start):
        if times.kind != "numbers":
            refuse_rows(
                (times.values != times.values.astype("datetime64[D]")) & ~times.missing,
                "{column!r} has a time of day",
                "Give dates alone, as with .dt.date, or let prepare_data subtract the date-times.",
                times.column,
                column=times.column.name,
            )
    if missing == "error":
        refuse_rows(
            end.missing | start.missing,
            "{measurement_date_count} and {reference_date_count} are missing",
            "Fill these in, or pass missing='keep' to give them a missing time.",
            end.column,
            start.column,
            measurement_date_count=counted(int(end.missing.sum()), "measurement date"),
            reference_date_count=counted(int(start.missing.sum()), "reference date"),
        )
    if id is not None:
        ids, known = read_labels(find_column(data, id, "id")).column, ~start.missing
        remedy = "Give each participant one reference date."
        refuse_variation(start.values[known], start.column[known], code(ids[known]), remedy)
    aligned = data.copy()
    aligned[time] = elapsed(end, start)
    return aligned


def _has_year(text: str) -> bool:
    """Tell a written date from a misspelt column name, so that each gets its own error."""
    return sum(character.isdigit() for character in text) >= 4
