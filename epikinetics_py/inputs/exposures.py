"""Join a second table, of one exposure a participant, to a table of measurements."""

from typing import Any

import pandas as pd

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import (
    check_table,
    code,
    find_columns,
    label_text,
    read_labels,
    refuse_blanks,
    refuse_variation,
)
from epikinetics_py.inputs.dates import as_column, read_times
from epikinetics_py.inputs.headers import header_key, respell
from epikinetics_py.inputs.rows import counted, listing, refuse_rows
from epikinetics_py.inputs.table_files import File, naming, read_table
from epikinetics_py.messages import Message


def join_exposures(
    data: pd.DataFrame,
    name: str,
    source: File | pd.DataFrame,
    *,
    id: str,
    exposure_id: str,
    exposure: str,
    date_format: str | None,
    **file_options: Any,
) -> tuple[pd.DataFrame, list[str]]:
    """Add the second table's columns to ``data``, from the file ``name``. Return it, and notes."""
    other: str
    if isinstance(source, pd.DataFrame):
        other, notes = Message("{@exposures}"), []
        table = check_table(source, "exposures")
        headers = respell([str(header) for header in table.columns], [exposure_id, exposure])
        table = table.set_axis(headers, axis="columns")
    else:
        read = read_table(source, labels=[exposure_id], columns=[exposure], **file_options)
        table, other = read.data, read.name
        notes = [f"Exposures: {note}" for note in read.notes]

    with naming(name):
        people = code(data[id])
        refuse_blanks(people.blank(), data[id])
    ids = pd.Index([label_text(label) for label in people.distinct])
    with naming(other):
        find_columns(table, {"exposure_id": exposure_id, "exposure": exposure})
        keys = table[exposure_id].map(lambda label: label_text(label).strip())
        used = keys.isin(ids).to_numpy()
        unused = keys[~used].nunique()
        table = table[used]
    with naming(name):
        refuse_rows(
            people.spread(~ids.isin(keys), False),
            "{id!r} is not among the ids in {other}",
            "Give everyone an exposure. Ids must match as written, so '007' is not '7'.",
            data[id],
            id=id,
            other=other,
        )
    known = {header_key(header) for header in data.columns}
    if header_key(exposure) in known:
        raise InputError(
            "Both {name} and {other} have {exposure!r}. Keep it in one of them.",
            name=name,
            other=other,
            exposure=exposure,
        )
    with naming(other):
        listed = read_labels(keys[used])
        is_text = table[exposure].dtype.kind not in "mM"
        (times,) = read_times(table[exposure], date_format=date_format if is_text else None)
        refuse_blanks(times.missing, times.column)
        refuse_variation(times.values, times.column, listed, "Keep one exposure a participant.")
        table = table.assign(**{exposure: as_column(times)}).drop(columns=exposure_id)
        shared = [header for header in table.columns if header_key(header) in known]
        table = table.drop(columns=shared)
        if len(listed.distinct) < len(table):
            for _, column in table.items():
                refuse_variation(code(column).codes, column, listed, "Keep one row a participant.")

    rows = listed.first_rows[listed.distinct.get_indexer(ids)][people.codes]
    notes.append(f"Exposures were joined from {other}.")
    if unused:
        notes.append(f"{counted(unused, 'participant')} in {other} had no results.")
    if shared:
        notes.append(f"Both tables have {listing(shared)}. The results' own was kept.")
    return pd.concat([data, table.iloc[rows].set_axis(data.index)], axis="columns"), notes
