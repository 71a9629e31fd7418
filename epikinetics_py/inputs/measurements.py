"""Read a lab's file of results into the long table that `prepare_data` takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Integers
from epikinetics_py.checks import check_choice, check_flag, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.account import Account, count_censoring
from epikinetics_py.inputs.censoring import SCALES, translate_statuses
from epikinetics_py.inputs.columns import (
    MAX_ROWS,
    check_table,
    code,
    find_columns,
    label_text,
    read_labels,
    refuse_blanks,
)
from epikinetics_py.inputs.dates import as_column, read_times
from epikinetics_py.inputs.exposures import join_exposures
from epikinetics_py.inputs.file_columns import retyped
from epikinetics_py.inputs.headers import header_key
from epikinetics_py.inputs.limits import Limit, for_rows, list_exact_biomarkers
from epikinetics_py.inputs.results import CARRIED, Results, read_results
from epikinetics_py.inputs.samples import (
    add_biomarker_column,
    list_biomarker_columns,
    read_result_cells,
)
from epikinetics_py.inputs.screening.checks import Confirm, Screen
from epikinetics_py.inputs.screening.subjects import OtherColumns, ResultCells
from epikinetics_py.inputs.table_files import File, naming, read_table
from epikinetics_py.inputs.values import Codes
from epikinetics_py.messages import Argument, Message
from epikinetics_py.pandas_compat import holds_text, make_text_array

# The columns that `prepare_data` looks for by default.
STANDARD = {
    "id": "pid",
    "time": "day",
    "exposure": "last_exp_day",
    "biomarker": "titre_type",
    "value": "value",
}
_ALTERNATIVES = {
    "exposure": Message(
        ", give a second table as {@exposures}, or pass {aligned} if the times are since exposure "
        "already",
        aligned=Argument("exposure", None),
    ),
    **dict.fromkeys(
        ("biomarker", "value"), Message(", or list a column for each biomarker in {@wide}")
    ),
}


def read_measurements(
    path: File,
    *,
    id: str = "pid",
    time: str = "day",
    exposure: str | None = "last_exp_day",
    biomarker: str | Sequence[str] = "titre_type",
    value: str | None = "value",
    wide: Sequence[str] | None = None,
    codes: Codes | None = None,
    lower_limit: Limit = None,
    upper_limit: Limit = None,
    censoring: str | None = None,
    censoring_codes: Mapping[Any, str] | None = None,
    lower_bound: str | None = None,
    upper_bound: str | None = None,
    scale: str = "natural",
    exposures: File | pd.DataFrame | None = None,
    exposure_id: str | None = None,
    exposure_sheet: str | None = None,
    sheet: str | None = None,
    hidden_rows: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    confirm: Confirm = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Read results from a CSV, TSV or xlsx file, and print an account of every row.

    Parameters
    ----------
    path
        The file, of at most 200 MB (for a workbook, once unpacked).
    id, time, exposure, biomarker, value
        The file's columns, in any case or spacing. With ``exposure=None``, ``time`` is the time
        since exposure. A file with bounds needs no ``value``. ``biomarker`` may list several
        columns, such as an antigen and an isotype.
    wide
        The columns of a wide file that each hold one biomarker's results, in place of
        ``biomarker`` and ``value``.
    codes, lower_limit, upper_limit, censoring, censoring_codes, lower_bound, upper_bound, confirm
        As in `prepare_data`. The table carries them, so they need not be given again. A blank
        result is skipped, unless the ``censoring`` column or the bounds say that it is censored.
    scale
        ``"log10"``, ``"ln"`` or ``"log2"`` if the results are logarithms, so that a bound of 0 is
        not an open end. `prepare_data` needs it too.
    exposures, exposure_id, exposure_sheet
        A second file or a DataFrame that holds ``exposure`` and any covariates for each
        participant; its column of ids, if not called ``id`` too; and its sheet.
        ``exposure_sheet`` alone means a sheet of the same workbook.
    sheet
        The workbook's sheet. By default, the only one that has the columns.
    hidden_rows
        ``"read"`` or ``"skip"``. A sheet with hidden or struck-out rows is refused without it.
    date_format, decimal
        How dates are written (``"%d/%m/%Y"``) and the decimal mark (``"."`` or ``","``), where
        the file is ambiguous.
    encoding
        A text file's encoding.
    quiet
        Do not print the account. `account_of` returns it either way.

    Returns
    -------
    DataFrame
        One row a result, indexed by its line in the file, with the columns ``pid, day,
        last_exp_day, titre_type, value`` and then the file's others.

    Examples
    --------
    >>> table = read_measurements("hi.xlsx", id="Subject", wide=["H1N1", "H3N2"])  # doctest: +SKIP
    >>> prepare_data(table, dilution=2)  # doctest: +SKIP
    """
    quiet = check_flag(quiet, "quiet")
    natural = check_choice(scale, "scale", SCALES) == "natural"
    screen, parts = Screen.from_arguments(confirm, {}), list_biomarker_columns(biomarker)
    options: dict[str, Any] = {
        **{"lower_limit": lower_limit, "upper_limit": upper_limit, "censoring": censoring},
        **{"lower_bound": lower_bound, "upper_bound": upper_bound},
    }
    given = {"id": id, "time": time, "exposure": exposure, "biomarker": parts[0], "value": value}
    names, antigens = _plan(given, options, wide)
    if exposures is None and exposure_sheet is not None:
        exposures = path
    if exposures is None and exposure_id is not None:
        raise InputError("{@exposure_id} names a column of {@exposures}, which is not given.")
    if exposures is not None and exposure is None:
        raise InputError("With {@exposures}, name its column of exposure times with {@exposure}.")

    own = {k: name for k, name in names.items() if k != "exposure" or exposures is None}
    file_options: dict[str, Any] = {
        "decimal": decimal,
        "encoding": encoding,
        "hidden_rows": hidden_rows,
    }
    read = read_table(
        path,
        labels=[id],
        results=[*antigens, *(name for k, name in own.items() if k == "value")],
        columns=[*(name for k, name in own.items() if k not in ("id", "value")), *parts[1:]],
        optional=["value"] if lower_bound else [],
        advice={
            n: Message(
                "Name the right one with {argument}{alternative}.",
                argument=Argument(k),
                alternative=_ALTERNATIVES.get(k, ""),
            )
            for k, n in own.items()
        },
        sheet=sheet,
        **file_options,
    )
    data, notes = read.data, read.notes
    data.attrs = {}
    if "value" in own and own["value"] not in data:
        del own["value"], names["value"]
    with naming(read.name):
        find_columns(data, own | {f"wide[{at}]": name for at, name in enumerate(antigens)})
        if antigens:
            data = _lengthen(data, antigens, names)
        cells = data[names["value"]] if "value" in names else pd.Series(np.nan, data.index)
        if censoring_codes is not None:
            data[censoring] = translate_statuses(censoring, censoring_codes, data)
        cells = cells.rename(names.get("value", "value"))
        values, blank = read_result_cells(cells, codes, data, options, natural)
        kept = ~blank & ~values.skipped
        if not kept.any():
            raise InputError("Every result is blank or not measured. Check the columns named.")
        if not kept.all():
            ids, labels = code(data[id]), code(data[names["biomarker"]])
            others = OtherColumns(data, frozenset(names.values()) - {censoring})
            screen.check(ResultCells(values, ~kept, ids, labels, others))
            options = {k: for_rows(option, k, data, kept) for k, option in options.items()}
            data = retyped(data[kept], [id, names["biomarker"]], names.values())
            values = values.only(kept)
        data, names["biomarker"] = add_biomarker_column(data, [names["biomarker"], *parts[1:]])
        markers = read_labels(data[names["biomarker"]])
        results = read_results(data, values, markers, natural=natural, **options)
        kinds = results.censoring_codes()
        dated = [data[own[k]] for k in ("time", "exposure") if k in own]
        for times in read_times(*dated, date_format=date_format):
            refuse_blanks(times.missing, times.column)
            data[times.column.name] = as_column(times)
        duplicates = _count_duplicates(data[id], data[time], results, kinds)
        notes += _notes_on_zeros(data[id])
    if exposures is not None:
        data, joined = join_exposures(
            data,
            read.name,
            exposures,
            id=id,
            exposure_id=exposure_id or id,
            exposure=names["exposure"],
            date_format=date_format,
            sheet=exposure_sheet,
            **file_options,
        )
        notes += joined

    table, renamed = _standardise(data, names, results, options, notes)
    account = Account(
        file=read.name,
        rows_read=len(read.data),
        empty_rows=read.empty_rows,
        results=len(kept),
        blank_results=int(blank.sum()),
        not_measured=values.not_measured,
        recoded=values.recoded,
        censoring=count_censoring(kinds),
        duplicates=duplicates,
        file_notes=notes,
    )
    declared: dict[str, Any] = {"scale": scale, "decimal": decimal}
    declared["censoring_codes"] = censoring_codes is not None
    for argument in ("lower_limit", "upper_limit"):
        declared[argument] = dict.fromkeys(list_exact_biomarkers(options[argument], markers), False)
    table.attrs = {
        "account": account.to_record(),
        "renamed": renamed,
        "declared": declared,
        "confirmed": list(screen.confirmed),
    }
    if not quiet:
        print(account)
    return table


def _plan(
    given: dict[str, Any], options: dict[str, Any], wide: Any
) -> tuple[dict[str, str], list[str]]:
    """Return the file's column for each argument that names one, and a wide file's biomarkers."""
    bounded = options["lower_bound"] is not None or options["upper_bound"] is not None
    optional = {"exposure", *(["value"] if bounded else [])}
    names = {k: name for k, name in given.items() if name is not None or k not in optional}
    for argument, option in options.items():
        if isinstance(option, str) or (option is not None and "limit" not in argument):
            names[argument] = option
    antigens = [] if wide is None else check_sequence(wide, "wide")
    if wide is not None:
        clashes = [k for k in ("biomarker", "value") if names.pop(k, None) != STANDARD[k]]
        clashes += [k for k in ("censoring", "lower_bound", "upper_bound") if k in names]
        if clashes:
            raise InputError(
                "{argument} is for long files. In a wide file, each of the columns in {@wide} "
                "holds one biomarker's results, with any marks such as '<10'.",
                argument=Argument(clashes[0]),
            )
        if not antigens:
            raise InputError("{@wide} is empty. List the columns of results, one a biomarker.")
    for argument, name in [*names.items(), *(("wide", name) for name in antigens)]:
        if not isinstance(name, str) or not header_key(name):
            raise InputError(
                "{argument} must be the name of a column, not {name!r}.",
                argument=Argument(argument),
                name=name,
            )
    return names, antigens


def _lengthen(data: pd.DataFrame, antigens: list[str], names: dict[str, str]) -> pd.DataFrame:
    """Give each line a row for every biomarker, and add the two new columns to ``names``."""
    if len(data) * len(antigens) > MAX_ROWS:
        raise InputError(
            "It holds more than the limit of {max_rows:,} results. Split it.", max_rows=MAX_ROWS
        )
    block = data[antigens]
    if any(holds_text(column) for _, column in block.items()):
        block = block.map(label_text, na_action="ignore").astype("str").mask(block.isna())
    rest = data.drop(columns=antigens)
    long = rest.iloc[np.repeat(np.arange(len(data)), len(antigens))].copy()
    new: dict[str, Any] = {
        "biomarker": make_text_array(antigens)[np.tile(np.arange(len(antigens)), len(data))],
        "value": block.to_numpy().ravel(),
    }
    for argument, cells in new.items():
        names[argument] = _unused(STANDARD[argument], long)
        long[names[argument]] = cells
    return long


def _unused(name: str, data: pd.DataFrame) -> str:
    while name in data:
        name += "_2"
    return name


def _notes_on_zeros(ids: pd.Series) -> list[str]:
    """Point out ids such as 007 and 7, since a spreadsheet may have dropped the zeros of one."""
    if not holds_text(ids):
        return []
    firsts = ids.drop_duplicates()
    twins = firsts.index[firsts.str.lstrip("0").duplicated()]
    if twins.empty:
        return []
    return [
        "Ids that differ only in leading zeros were kept apart, as different people (first on "
        f"line {twins[0]})."
    ]


def _count_duplicates(ids: pd.Series, times: pd.Series, results: Results, kinds: Integers) -> int:
    people, values = code(ids), results.values
    refuse_blanks(people.blank(), ids)
    ends = [] if results.bounds is None else [results.bounds.lower, results.bounds.upper]
    sample = (people.codes * len(ids) + code(times).codes) * len(results.markers.distinct)
    # Few samples are repeated, and only those need their results compared.
    rows = pd.Index(key := sample + results.markers.codes).duplicated(keep=False)
    identity = [key, values.number, values.inclusive, kinds, *ends]
    return int(pd.DataFrame(dict(enumerate(part[rows] for part in identity))).duplicated().sum())


def _standardise(
    data: pd.DataFrame,
    names: dict[str, str],
    results: Results,
    options: dict[str, Any],
    notes: list[str],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Put the standard columns first. Return the table, and the file's name for each of them."""
    standard = STANDARD | CARRIED
    columns: dict[str, Any] = {k: data[name] for k, name in names.items()}
    columns |= {"value": results.values.tidy()} | ({} if "exposure" in names else {"exposure": 0})
    columns |= {str(c.name): c for c in results.limits.values() if options[str(c.name)] is not None}
    first = pd.DataFrame({name: columns[k] for k, name in standard.items() if k in columns})
    rest = data.drop(columns=list(names.values()))
    for name in standard.values():
        if name in rest and name in first:
            spare = _unused(f"{name}_in_file", rest)
            rest = rest.rename(columns={name: spare})
            notes.append(f"The file's own column {name!r} is now {spare!r}.")
    renamed = {standard[k]: name for k, name in names.items() if name != standard[k]}
    return check_table(pd.concat([first, rest], axis="columns")), renamed
