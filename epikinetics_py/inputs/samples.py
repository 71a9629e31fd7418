"""Read a long table of measurements as far as its rows, before any interval is built."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.checks import check_choice, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.bounds import read_bounds
from epikinetics_py.inputs.censoring import (
    NONE,
    Scale,
    find_status_column,
    parse_statuses,
    translate_statuses,
)
from epikinetics_py.inputs.columns import (
    Coded,
    code,
    find_column,
    find_columns,
    label_text,
    read_labels,
    refuse_blanks,
    refuse_variation,
)
from epikinetics_py.inputs.dates import Times, convert_to_days, elapsed, read_times
from epikinetics_py.inputs.file_columns import find_missing_words
from epikinetics_py.inputs.headers import with_names
from epikinetics_py.inputs.limits import for_rows, list_exact_biomarkers
from epikinetics_py.inputs.results import CARRIED, read_results
from epikinetics_py.inputs.screening.checks import Screen
from epikinetics_py.inputs.screening.subjects import (
    BIOMARKER_SEPARATOR,
    OtherColumns,
    ResultCells,
    Samples,
)
from epikinetics_py.inputs.values import Codes, Values, is_declared, read_values
from epikinetics_py.messages import Argument


@dataclass(frozen=True, eq=False)
class SampleTable:
    """A table of measurements that has passed its checks.

    Attributes
    ----------
    whole, kept
        The table with the column names that the arguments use, and its rows that were measured.
    positions
        The position in ``whole`` of each row of ``kept``.
    names
        The column of each argument that names one.
    dilution
        That argument, for the rows of ``kept``.
    """

    whole: pd.DataFrame
    kept: pd.DataFrame
    positions: Integers
    names: dict[str, Any]
    dilution: Any
    samples: Samples


def read_samples(
    data: pd.DataFrame,
    names: dict[str, Any],
    options: dict[str, Any],
    *,
    covariate_names: tuple[str, ...],
    scale: Scale,
    codes: Codes | None,
    censoring_codes: Mapping[Any, str] | None,
    time_unit: str | None,
    date_format: str | None,
    duplicates: str | None,
    screen: Screen,
) -> SampleTable:
    """Read and check the columns in ``names``, with the limits and statuses in ``options``."""
    if duplicates is not None:
        check_choice(duplicates, "duplicates", ("keep", "drop"))
    declared, natural = data.attrs.get("declared", {}), scale.name == "natural"
    if (read_as := declared.get("scale", "natural")) not in ("natural", scale.name):
        raise InputError(
            "The table was read with {scale}. Pass that to prepare_data too.",
            scale=Argument("scale", read_as),
        )
    overridden = {k for k in CARRIED if options[k] is not None}
    options = options | {k: n for k, n in CARRIED.items() if k not in overridden and n in data}
    parts = list_biomarker_columns(names["biomarker"])
    mentioned = [*names.values(), *parts, *options.values(), *covariate_names]
    data = with_names(data, mentioned)
    data, biomarker = add_biomarker_column(data, parts)
    selected = _select_columns(data, names | {"biomarker": biomarker}, options)
    find_columns(data, selected)
    used = frozenset(selected.values())

    def get_column(table: pd.DataFrame, argument: str) -> pd.Series:
        name = selected[argument]
        column: pd.Series = table[name].rename(data.attrs.get("renamed", {}).get(name, name))
        return column

    status = None
    if "censoring" in selected:
        status = options["censoring"] = get_column(data, "censoring")
    if censoring_codes is not None:
        options["censoring"] = translate_statuses(options["censoring"], censoring_codes, data)
    blank = pd.Series(np.nan, data.index, name="value")
    values, _ = read_result_cells(
        get_column(data, "value") if "value" in selected else blank, codes, data, options, natural
    )
    kept, is_kept = data, ~values.skipped
    if values.not_measured:
        if not is_kept.any():
            raise InputError("{@codes} declares every result not measured, which leaves no rows.")
        ids, labels = (code(data[selected[k]]) for k in ("id", "biomarker"))
        others = OtherColumns(data, used - {selected.get("censoring")})
        screen.check(ResultCells(values, values.skipped, ids, labels, others))
        options = {k: for_rows(given, k, data, is_kept) for k, given in options.items()}
        kept, values = data[is_kept], values.only(is_kept)

    people, markers = (read_labels(get_column(kept, k)) for k in ("id", "biomarker"))
    clocks = [get_column(kept, k) for k in ("time", "exposure") if k in selected]
    times = convert_to_days(read_times(*clocks, date_format=date_format), time_unit)
    since = _measure_since_exposure(times, people)
    dilution = options.pop("dilution")
    results = read_results(kept, values, markers, natural=natural, **options)
    is_explicit = censoring_codes is not None or declared.get("censoring_codes")
    samples = Samples(
        results=results,
        people=people,
        times=times,
        elapsed=since,
        order=sort_rows(people.codes, since, markers.codes),
        scale=scale,
        status_column=None if status is None or is_explicit else status[is_kept],
        exact_extremes={
            k: list_exact_biomarkers(options[k] if k in overridden else declared.get(k), markers)
            for k in ("lower_limit", "upper_limit")
        },
        is_decimal_declared=bool(declared.get("decimal")),
        time_unit=time_unit,
        duplicates=duplicates,
        others=OtherColumns(kept, used),
    )
    screen.check(samples)
    return SampleTable(data, kept, np.flatnonzero(is_kept), selected, dilution, samples)


def list_biomarker_columns(given: Any) -> list[Any]:
    """Return the one or more column names in the ``biomarker`` argument."""
    names = check_sequence(given, "biomarker") if pd.api.types.is_list_like(given) else [given]
    if not names or len(set(map(str, names))) < len(names):
        raise InputError(
            "{@biomarker} must name each of its columns once, not {names!r}.", names=names
        )
    return names


def add_biomarker_column(data: pd.DataFrame, names: list[Any]) -> tuple[pd.DataFrame, Any]:
    """Join several columns into labels such as "Spike IgG". Return the table and their column."""
    if len(names) == 1:
        return data, names[0]
    parts = [read_labels(find_column(data, name, "biomarker")) for name in names]
    codes, combinations = pd.MultiIndex.from_arrays([part.codes for part in parts]).factorize()
    labels = pd.Index(
        " ".join(label_text(part.distinct[index]) for part, index in zip(parts, row, strict=True))
        for row in combinations
    )
    if labels.has_duplicates:
        raise InputError(
            "Two combinations of the columns in {@biomarker} both give {label!r}. Rename one.",
            label=labels[labels.duplicated()][0],
        )
    name = BIOMARKER_SEPARATOR.join(names)
    return data.assign(**{name: labels.take(codes).array}), name


def read_result_cells(
    column: pd.Series,
    codes: Codes | None,
    data: pd.DataFrame,
    options: dict[str, Any],
    natural: bool,
) -> tuple[Values, Booleans]:
    """Read the results, and mark the blank ones that no status or bound says anything about.

    ``NA``, or a code for no measurement, is a blank in a row that is stated to be censored.
    """
    bounds = read_bounds(data, options["lower_bound"], options["upper_bound"], natural=natural)
    censored = stated = np.zeros(len(data), dtype=bool) if bounds is None else bounds.given
    if options["censoring"] is not None:
        status = code(find_status_column(options["censoring"], data))
        statuses = parse_statuses(status)
        censored = censored | ((statuses != NONE) & ~np.isnan(statuses))
        stated = stated | ((statuses != NONE) & ~status.blank() & ~find_missing_words(status))
    if censored.any() and column.dtype.kind not in "iuf":
        cells = code(column)
        column = column.mask(censored & find_missing_words(cells) & ~is_declared(cells, codes))
    values = read_values(column, codes)
    if (values.skipped & censored).any():
        values = read_values(column.mask(values.skipped & censored), codes)
    return values, values.blank & ~stated


def sort_rows(person: Integers, time: Floats, biomarker: Integers) -> Integers:
    """Order rows by participant, time, biomarker and position. One key sorts faster than three."""
    rank, times = pd.factorize(time, sort=True, size_hint=1024)
    key = (person * len(times) + rank) * (int(biomarker.max()) + 1) + biomarker
    return np.argsort(key, kind="stable")


def _select_columns(
    data: pd.DataFrame, names: dict[str, Any], options: dict[str, Any]
) -> dict[str, Any]:
    """Return the name of the column for each argument that has one."""
    selected = dict(names)
    exposure, value = names["exposure"], names["value"]
    if exposure is None:
        del selected["exposure"]
    elif isinstance(exposure, str) and exposure == "last_exp_day" and exposure not in data:
        raise InputError(
            "The table has no column 'last_exp_day'. Name the column of exposure times with "
            "{@exposure}, or pass {exposure} if {time!r} is the time since exposure already.",
            exposure=Argument("exposure", None),
            time=names["time"],
        )
    if options["lower_bound"] is not None or options["upper_bound"] is not None:
        unnamed = isinstance(value, str) and value == "value" and value not in data
        if value is None or unnamed:
            del selected["value"]
    return selected | {k: v for k, v in options.items() if isinstance(v, str) and v in data}


def _measure_since_exposure(times: list[Times], people: Coded) -> Floats:
    for read in times:
        refuse_blanks(read.missing, read.column)
    time, *exposures = times
    if exposures:
        remedy = "The model has one exposure a participant. Keep the rows that follow one of them."
        refuse_variation(exposures[0].values, exposures[0].column, people, remedy)
        return elapsed(time, exposures[0])
    if time.kind != "numbers":
        raise InputError(
            "With {exposure}, {time!r} must be the time since exposure as a number, but it "
            "holds dates. Name the column of exposure dates with {@exposure}.",
            exposure=Argument("exposure", None),
            time=time.column.name,
        )
    return time.values
