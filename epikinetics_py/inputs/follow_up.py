"""Read a file with a row a person: when their event happened, or their follow-up ended."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from epikinetics_py.checks import check_flag
from epikinetics_py.fields import as_text
from epikinetics_py.files import PathLike
from epikinetics_py.inputs.account import Source
from epikinetics_py.inputs.formula import parse_formula
from epikinetics_py.inputs.headers import with_names
from epikinetics_py.inputs.screening.checks import Confirm, Screen
from epikinetics_py.inputs.screening.subjects import People
from epikinetics_py.inputs.table_files import FileTable, naming, read_table
from epikinetics_py.messages import Argument, Message


def read_follow_up(
    path: PathLike,
    *,
    id: str | None = None,
    time: str = "time",
    event: str | None = "event",
    time_upper: str | None = None,
    entry: str | None = None,
    formula: str = "~ 1",
    sheet: str | None = None,
    hidden_rows: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    confirm: Confirm = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Read event times from a CSV, TSV or xlsx file, as `read_measurements` reads titres.

    Parameters
    ----------
    id
        The column of ids, for `prepare_protection_data`. They are read as the titres' are, so
        ``007`` stays ``007``. Without ``entry``, an id may not be repeated.
    time, event, time_upper, entry, formula
        As in `prepare_survival_data`. The columns are found whatever their case and spaces, and
        come back spelt as given here. Times are numbers in any unit, or dates.
    sheet, hidden_rows, decimal, encoding, confirm
        As in `read_measurements`.
    quiet
        Do not print what was read.

    Returns
    -------
    pandas.DataFrame
        All the file's columns, indexed by ``line``. Dates stay text until they are prepared.

    Examples
    --------
    >>> events = read_follow_up("study.xlsx", sheet="Infections", id="pid")  # doctest: +SKIP
    >>> prepare_protection_data(prepared, events)  # doctest: +SKIP
    """
    quiet = check_flag(quiet, "quiet")
    named = {"time": time, "time_upper": time_upper, "entry": entry, "formula": formula}
    if event != "event":
        named["event"] = event
    reading = {"sheet": sheet, "decimal": decimal, "encoding": encoding, "hidden_rows": hidden_rows}
    screen = Screen.from_arguments(confirm, {})
    read = follow_up_table(path, named, reading, id)
    read.data.attrs |= {"id_column": id, "confirmed": list(screen.confirmed)}
    if id is not None and entry is None:
        with naming(read.name):
            screen.check(People(read.data, read.data[id], read.data[time]))
    if not quiet:
        source = Source(read.name, read.empty_rows, read.notes)
        print(as_text("Account of the file", source.around({"Rows": f"{len(read.data):,}"})))
    return read.data


def follow_up_table(
    path: PathLike, preparing: Mapping[str, Any], reading: Mapping[str, Any], id: str | None = None
) -> FileTable:
    """Read a row a person, under the names that the arguments for ``preparing`` them use."""
    named = {"time": "time", "event": "event", **preparing}
    roles = {named[k]: k for k in ("time", "event", "time_upper", "entry") if named.get(k)}
    ids = {id: "id"} if id else {}
    read = read_table(
        path,
        labels=list(ids),
        columns=list(roles),
        optional=["event"] if named.get("time_upper") and "event" not in preparing else [],
        advice={
            name: Message("Name the right one with {argument}.", argument=Argument(k))
            for name, k in (ids | roles).items()
        },
        **reading,
    )
    loose = [*parse_formula(named.get("formula", "~ 1")).mentioned, named.get("origin")]
    with naming(read.name):
        return replace(read, data=with_names(read.data, [*ids, *roles, *filter(None, loose)]))
