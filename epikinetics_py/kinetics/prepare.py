"""Check a long table of measurements and turn it into prepared data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Integers
from epikinetics_py.checks import check_sequence
from epikinetics_py.errors import DataWarning, InputError, warn
from epikinetics_py.inputs.account import Account, account_of
from epikinetics_py.inputs.censoring import Scale
from epikinetics_py.inputs.columns import (
    Coded,
    check_table,
    label_text,
    plain_copy,
    refuse_variation,
)
from epikinetics_py.inputs.covariates import read_covariates
from epikinetics_py.inputs.design import build_design
from epikinetics_py.inputs.dilution_choice import choose_dilution
from epikinetics_py.inputs.formula import parse_formula
from epikinetics_py.inputs.limit_warnings import (
    rows_by_biomarker,
    warn_about_limits,
    warn_about_marks,
    warn_about_steps,
)
from epikinetics_py.inputs.limits import Limit
from epikinetics_py.inputs.rows import listing, refuse_rows
from epikinetics_py.inputs.samples import SampleTable, read_samples, sort_rows
from epikinetics_py.inputs.screening.checks import Confirm, Screen
from epikinetics_py.inputs.screening.subjects import Covariates, Samples
from epikinetics_py.inputs.values import Codes
from epikinetics_py.kinetics.automatic_options import resolve_model
from epikinetics_py.kinetics.model_options import check_against_biomarkers, check_model
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.priors import AdaptivePriors, Priors, epikinetics_priors
from epikinetics_py.messages import Argument, Message

MAX_BIOMARKERS = 200

# Covariates sit beside these columns in the tables of observations, parameters and predictions.
RESERVED_NAMES = frozenset(
    (
        *("source_row", "participant", "participant_index", "observation_count", "biomarker"),
        *("biomarker_index", "observation_time", "exposure_time", "time_since_exposure", "value"),
        *("value_model", "lower_limit", "lower_limit_model", "upper_limit", "upper_limit_model"),
        *("censoring", "censoring_code", "interval_lower", "interval_upper", "draw", "profile"),
        *("time", "estimate", "parameter", "mean", "median", "sd", "lower", "upper"),
        *("waning_change_time", "peak_model", "waning_change_model", "baseline_response"),
        *("peak_response", "waning_change_response", "early_waning_half_life"),
        *("late_waning_half_life", "dilution", "range_lower", "range_upper"),
        *("fold_rise", "waning_change_share_of_peak", "quantity", "measure", "threshold", "titre"),
        *("extrapolated", "last_observed_time", "of_median", "against_median"),
        *("probability_never_above", "probability_starts_above", "probability_extrapolated"),
        *("probability_higher", "probability_lower", "waning_half_life", "first_half_life"),
    )
)


def prepare_data(
    data: pd.DataFrame,
    formula: str = "~ 1",
    *,
    covariate_parameters: str | Sequence[str] = "all",
    participant_parameters: str | Sequence[str] | None = None,
    curve: str = "two_slopes",
    noise: str = "normal",
    noise_by_biomarker: bool | str = "auto",
    covariates_by_biomarker: bool | str = "auto",
    biomarker_correlation: str = "auto",
    pre_exposure: str = "auto",
    defaults: str = "auto",
    id: str = "pid",
    time: str = "day",
    exposure: str | None = "last_exp_day",
    biomarker: str | Sequence[str] = "titre_type",
    value: str | None = "value",
    biomarker_order: Sequence[Any] | None = None,
    scale: str = "natural",
    reference_value: float = 1,
    lower_limit: Limit = None,
    upper_limit: Limit = None,
    censoring: str | int | Sequence[str | int] | Integers | pd.Series | None = None,
    censoring_codes: Mapping[Any, str] | None = None,
    codes: Codes | None = None,
    dilution: Limit = None,
    lower_bound: str | None = None,
    upper_bound: str | None = None,
    priors: Priors | AdaptivePriors | str | None = None,
    time_unit: str | None = None,
    date_format: str | None = None,
    duplicates: str | None = None,
    confirm: Confirm = None,
) -> PreparedData:
    """Check measurements and describe the model to fit to them.

    Parameters
    ----------
    data
        A long table, one row a measurement. It is left unchanged.
    formula
        Participant-level covariates, such as ``"~ age + sex"``.
    covariate_parameters, participant_parameters
        The curve's parameters that covariates act on, and those that vary between participants:
        ``"all"`` or a list of names. ``participant_parameters`` may be empty, and is by default
        the baseline, the rates and any exponent.
    curve
        How the log2 level falls after the peak: at an early and then a late rate
        (``"two_slopes"``), at one rate (``"one_slope"``), or ever more slowly (``"power_law"``).
    noise
        ``"normal"``, or ``"student_t"`` (4 degrees of freedom), which outliers pull far less.
    noise_by_biomarker, covariates_by_biomarker
        Give each biomarker its own noise SD, and its own covariate effects.
    biomarker_correlation
        With ``"perfect"``, a person is the same number of SDs from typical on every biomarker.
        ``"fitted"`` estimates the correlation of those departures for each pair of biomarkers.
    pre_exposure
        Samples from before the exposure are an error (``"refuse"``), or are measurements of a
        flat ``"baseline"``. Predictions may then be for negative times too.
    defaults
        With ``"auto"``, the data decide ``priors``, ``dilution`` and each option above that is
        left at ``"auto"``, and the result's ``choices`` says how. ``"r"`` gives those R's values.
    id, time, exposure, biomarker, value
        Column names. ``time`` and ``exposure`` both hold dates or both hold numbers.
        With ``exposure=None``, ``time`` is the time since exposure already. ``value`` holds
        numbers, or results as typed: ``<10``, ``≤10``, ``>2560``, ``1:40``, ``<LLOQ``.
        ``biomarker`` may list several columns, whose labels are joined, as in ``Spike IgG``.
    biomarker_order
        The order of biomarkers in every output. By default a Categorical's order, or else the
        order of first appearance.
    scale, reference_value
        ``"natural"`` values are modelled as ``log2(value / reference_value)``, and ``"log2"``,
        ``"log10"`` and ``"ln"`` values in log2 units. Results are converted back with
        ``reference_value * 2**y``.
    lower_limit, upper_limit
        Assay limits, on the scale of ``value``: a number, a mapping by biomarker, a column name,
        or one value a row. A Series is matched by its index. A missing limit means none.
        False also says that values which pile up at that extreme are readings. Otherwise a fit
        refuses such a pile-up.
    censoring
        Each row's status, as a column name, one value a row, or one for all: ``"left"``,
        ``"none"`` or ``"right"``, or -1, 0 or 1. By default a value at or beyond a limit is
        censored, except that one at the limit is a reading if its biomarker has marks on that side.
    censoring_codes
        What other statuses mean, as in ``{1: "left"}``. A blank status then means ``"none"``.
    codes
        What a lab's sentinels mean, as in ``{5: "<40", "ND": None}``. None means not measured:
        those rows are skipped, and counted in the result's ``account``, unless their status or
        bounds say that they are censored.
    dilution
        The fold between steps of a dilution series, in any form that a limit takes. With 2, a
        titre of 40 means [40, 80). False says that the values are exact. By default a series
        is recognised from its values.
    lower_bound, upper_bound
        Columns that bound each result. A blank, infinite or (on the natural scale) zero end is
        open. The table then needs no ``value``.
    priors
        ``"standard"`` gives R's priors, ``"adaptive"`` weak ones that suit each biomarker's scale
        and the follow-up, and `epikinetics_priors` your own. By default (``"auto"``) they are
        standard unless the data contradict that.
    date_format
        How dates are written, such as ``"%d/%m/%Y"``, where that is ambiguous.
    time_unit
        ``"days"`` (the default), ``"weeks"``, ``"months"`` or ``"years"``, for numeric times. They
        are converted to days, which every result and prior then uses.
    duplicates
        ``"keep"`` or ``"drop"`` the rows that repeat another's participant, time, biomarker and
        result. By default they are kept, unless they are too many to be chance.
    confirm
        The names of checks whose suspicion is unfounded, as their errors give them, or ``"all"``.

    Raises
    ------
    InputError
        If anything cannot be used. No row is dropped unless ``codes`` or ``duplicates`` says so.

    Examples
    --------
    >>> from epikinetics_py.kinetics.simulate import simulate_cohort
    >>> cohort = simulate_cohort(seed=1)
    >>> prepare_data(cohort, formula="~ group", lower_limit=20, upper_limit=1280).biomarkers
    ('Ancestral', 'Variant')
    """
    data = check_table(data)
    units = Scale.checked(scale, reference_value)
    # Student-t noise is there to describe outlying results.
    screen = Screen.from_arguments(
        confirm, data.attrs, ["outlying_results"] * (noise == "student_t")
    )
    parsed = parse_formula(formula)
    model = check_model(
        defaults=defaults,
        curve=curve,
        noise=noise,
        noise_by_biomarker=noise_by_biomarker,
        covariates_by_biomarker=covariates_by_biomarker,
        biomarker_correlation=biomarker_correlation,
        pre_exposure=pre_exposure,
        participant_parameters=participant_parameters,
        covariate_parameters=covariate_parameters,
        has_covariates=bool(parsed.terms),
    )

    names = {"id": id, "time": time, "exposure": exposure, "biomarker": biomarker, "value": value}
    options: dict[str, Any] = {
        **{"lower_limit": lower_limit, "upper_limit": upper_limit, "censoring": censoring},
        **{"lower_bound": lower_bound, "upper_bound": upper_bound, "dilution": dilution},
    }
    table = read_samples(
        data,
        names,
        options,
        covariate_names=parsed.mentioned,
        scale=units,
        codes=codes,
        censoring_codes=censoring_codes,
        time_unit=time_unit,
        date_format=date_format,
        duplicates=duplicates,
        screen=screen,
    )
    samples, whole, data, dilution = table.samples, table.whole, table.kept, table.dilution
    people, results, since = samples.people, samples.results, samples.elapsed
    biomarkers, marker, order_source = _order_biomarkers(samples.markers, biomarker_order)
    check_against_biomarkers(model, biomarkers)
    _check_pre_exposure(samples, model["pre_exposure"])
    dilution, dilution_choices = choose_dilution(dilution, defaults, samples)
    model["choices"] += dilution_choices
    intervals = results.intervals(units, dilution, data)
    measurements, notes = intervals.measurements, intervals.notes
    covariates = read_covariates(data, parsed, {*RESERVED_NAMES, *model["curve"].parameters})
    by_participant = _by_participant(covariates, people)
    screen.check(Covariates(covariates, parsed, people.first_rows))
    design = build_design(parsed, by_participant)
    groups = rows_by_biomarker(marker, biomarkers)
    warn_about_limits(measurements, groups, units)
    if refusal := screen.describe_pile_up(samples):
        warn(refusal, DataWarning)
    elif results.bounds is None:
        warn_about_marks(measurements, groups, samples.values.side)
    if dilution is not False and dilution is not None:
        notes = notes + warn_about_steps(measurements, groups, intervals.reporting["dilution"])

    order = samples.order
    if order_source != "first appearance":
        order = sort_rows(people.codes, since, marker)
    if duplicates == "drop":
        order = order[~samples.duplicated[order]]
    time_column, *exposures = samples.times
    rows = {
        "source_row": table.positions + 1,
        "participant_index": people.codes + 1,
        "biomarker_index": marker + 1,
        "observation_time": time_column.values,
        "time_since_exposure": since,
        **vars(measurements),
        **intervals.reporting,
    }
    exposed = (
        exposures[0].values[people.first_rows] if exposures else np.zeros(len(people.distinct))
    )
    used = plain_copy(whole, [*map(str, table.names.values()), *design.variables])
    if whole.index.name == "line" and whole.index.dtype.kind == "i":
        used.index = whole.index
    prepared = PreparedData(
        **model,
        biomarkers=biomarkers,
        design=design,
        priors=epikinetics_priors(),
        _scale=units,
        _biomarker_order_source=order_source,
        _columns=dict.fromkeys(names) | table.names,
        _rows=pd.DataFrame({name: column[order] for name, column in rows.items()}, copy=False),
        _people=pd.DataFrame({"participant": people.distinct, "exposure_time": exposed}),
        _input=used,
        _account=_account(table, notes, len(since) - len(order), screen),
        time_unit=time_unit if time_column.needs_unit else "days",
        _refusal=refusal,
    )
    return resolve_model(prepared, priors, whole.index)


prepare_epikinetics_data = prepare_data


def _account(table: SampleTable, notes: list[str], dropped_count: int, screen: Screen) -> Account:
    """Carry on the account of the table's file, or start one. The rows supply the other counts."""
    data, values, unit = table.whole, table.samples.values, table.samples.time_unit
    account = account_of(data) or Account(rows_read=len(data), results=len(data))
    if unit not in (None, "days"):
        notes = [*notes, f"Times were converted from {unit} to days."]
    if screen.confirmed:
        notes = [*notes, f"Confirmed as meant, and not checked: {', '.join(screen.confirmed)}."]
    return replace(
        account,
        not_measured=dict(Counter(account.not_measured) + Counter(values.not_measured)),
        recoded=dict(Counter(account.recoded) + Counter(values.recoded)),
        duplicates_dropped=dropped_count,
        notes=notes,
    )


def _order_biomarkers(markers: Coded, given: Any) -> tuple[tuple[str, ...], Integers, str]:
    """Return the biomarkers in order, each row's position among them, and the order's source."""
    column = markers.column
    if len(markers.distinct) > MAX_BIOMARKERS:
        raise InputError(
            "{column!r} holds {distinct_count:,} biomarkers, and the limit is {max_biomarkers}. "
            "Check that {@biomarker} names the right column, or fit them in sets.",
            column=column.name,
            distinct_count=len(markers.distinct),
            max_biomarkers=MAX_BIOMARKERS,
        )
    seen = [label_text(label) for label in markers.distinct]
    order, source = seen, "first appearance"
    if given is not None:
        order = [label_text(label) for label in check_sequence(given, "biomarker_order")]
        source = "explicit"
        faults = {
            "lacks": [label for label in seen if label not in order],
            "adds": [label for label in order if label not in seen],
            "repeats": [label for label in seen if order.count(label) > 1],
        }
        found = [f"{fault} {listing(labels)}" for fault, labels in faults.items() if labels]
        if found:
            raise InputError(
                "{@biomarker_order} must list each biomarker in {column!r} once, but it {found}. "
                "To leave a biomarker out, remove its rows.",
                column=column.name,
                found=" and ".join(found),
            )
    elif isinstance(column.dtype, pd.CategoricalDtype):
        order = [label for label in map(label_text, column.cat.categories) if label in seen]
        source = "factor levels"
    return tuple(order), markers.spread([order.index(label) for label in seen], -1), source


def _check_pre_exposure(samples: Samples, pre_exposure: str) -> None:
    """Refuse samples from before the exposure, unless they measure the baseline."""
    since, columns = samples.elapsed, [times.column for times in samples.times]
    time = columns[0]
    if pre_exposure == "refuse":
        remedy = Message(
            "Pass {remedy} if they measure the baseline, or else remove them.",
            remedy=Argument("pre_exposure", "baseline"),
        )
        refuse_rows(since < 0, "{time!r} is before the exposure", remedy, *columns, time=time.name)
    elif since.max() < 0:
        raise InputError(
            "Every {time!r} is before the exposure, so there is no response to fit. Check that "
            "{@time} and {@exposure} are not swapped.",
            time=time.name,
        )


def _by_participant(covariates: pd.DataFrame, people: Coded) -> pd.DataFrame:
    for _, column in covariates.items():
        values = column.cat.codes if isinstance(column.dtype, pd.CategoricalDtype) else column
        remedy = "A covariate has one value a participant. Use its value at exposure."
        refuse_variation(values.to_numpy(), column, people, remedy)
    return covariates.iloc[people.first_rows]
