"""From a file and options to prepared data."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import epikinetics_py as ek
from epikinetics_py.choices import AUTO
from epikinetics_py.cli.messages import CommandLineFormatter, reworded_facts
from epikinetics_py.cli.option_values import arguments, read_priors
from epikinetics_py.cli.options import (
    BESIDE_TITRES,
    Assay,
    Columns,
    EventFile,
    Events,
    EventTime,
    FileFormat,
    HazardModel,
    KineticsModel,
    SurvivalModel,
)
from epikinetics_py.errors import InputError
from epikinetics_py.fields import as_text
from epikinetics_py.inputs.account import Source, numbered
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.follow_up import follow_up_table
from epikinetics_py.inputs.measurements import STANDARD
from epikinetics_py.inputs.table_files import FileTable, naming, read_table
from epikinetics_py.kinetics.description import describe
from epikinetics_py.kinetics.prior_choice import PRIOR_NAMES
from epikinetics_py.kinetics.selection import refuse_unused
from epikinetics_py.messages import format_message
from epikinetics_py.pandas_compat import holds_text
from epikinetics_py.protection.joining import in_participant_order

_HAZARD_PRIORS = ("log_", "by_column")  # How their names start.


def read_titres(
    file: Path, columns: Columns, assay: Assay, form: FileFormat, model: KineticsModel
) -> ek.PreparedData:
    """Read and prepare a file of measurements, and print what it holds."""
    reading, preparing = arguments(columns, assay, form), arguments(model)
    preparing["priors"] = _read_kinetics_priors(_priors(model, hazard=False))
    preparing |= {
        k: reading.pop(k) for k in ("dilution", "duplicates", "time_unit") if k in reading
    }
    if assay.scale:
        preparing["scale"] = assay.scale
    if columns.no_exposure:
        preparing["exposure"] = None
    table = ek.read_measurements(file, quiet=True, **reading)
    # The table also answers to the file's own names, which messages then use.
    preparing |= {
        k: reading[k]
        for k in STANDARD
        if isinstance(reading.get(k), str) and reading[k] not in table
    }
    with naming(file.name), warnings.catch_warnings(record=True) as caught:
        prepared = ek.prepare_data(table, **preparing)
        prepared.check_fittable()  # Its error replaces the warnings, one of which says the same.
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    account = prepared.account
    said = {*account.facts(), *numbered(account.notes)}
    facts = {k: fact for k, fact in describe(prepared.summary()).items() if k not in said}
    _show("Account of the data", account.facts())
    _show("The model", facts)
    return prepared


def read_events(
    file: Path, when: EventTime, events: Events, form: FileFormat, model: SurvivalModel
) -> ek.SurvivalData:
    """Read and prepare a file of event times, and print what it holds."""
    reading, preparing = arguments(form), arguments(when, events)
    priors = read_priors(model.priors, ek.survival_priors)
    preparing |= {
        "formula": model.formula or "~ 1",
        "date_format": reading.pop("date_format", None),
        "confirm": reading.pop("confirm", None),
    }
    read = follow_up_table(file, preparing, reading)
    with naming(read.name):
        prepared = ek.prepare_survival_data(read.data, **preparing)
    prepared = replace(prepared, source=_source(read, read.data))
    prepared = prepared.with_model(breaks=arguments(model).get("breaks"), priors=priors)
    _show("Account of the data", prepared.facts())
    return prepared


def with_infections(
    titres: ek.PreparedData,
    file: Path,
    form: FileFormat,
    model: KineticsModel,
    joint: tuple[EventFile, Events, HazardModel],
) -> ek.PreparedData:
    """Join any infections to the titres of ``file``, and print what they hold."""
    given, texts = arguments(*joint), _priors(model, hazard=True)
    if "events" not in given and "event_sheet" not in given:
        refuse_unused("without {@events}", **dict.fromkeys(given, True))
        if texts:
            raise InputError(
                "--priors {text} is for a hazard, so it needs {@events}.", text=texts[0]
            )
        return titres
    file, breaks = given.pop("events", file), given.pop("breaks", None)
    priors = read_priors(texts, ek.protection_priors)
    python = {option: argument for argument, option in BESIDE_TITRES.items()}
    try:
        joined = _joined(titres, file, {python.get(k, k): v for k, v in given.items()}, form)
    except InputError as error:
        text = format_message(error.message, CommandLineFormatter(BESIDE_TITRES))
        raise InputError("{text}", text=text) from error
    prepared = joined.with_model(breaks=breaks, priors=priors)
    _show("The infections", prepared.facts())
    return prepared


def _joined(
    titres: ek.PreparedData, file: Path, preparing: dict[str, Any], form: FileFormat
) -> ek.ProtectionData:
    ids = titres.specification["columns"]["id"]
    theirs = preparing.pop("id", ids)
    reading = arguments(replace(form, sheet=preparing.pop("sheet", None), date_format=None))
    preparing["confirm"] = reading.pop("confirm", None)
    read = follow_up_table(file, preparing, reading, id=theirs)
    table = read.data.assign(**{ids: read.data[theirs]})
    # The titres' format is for dates written as text, which these times need not be.
    if holds_text(table[preparing.get("time", "time")]):
        preparing.setdefault("date_format", form.date_format)
    with naming(read.name):
        prepared = ek.prepare_protection_data(titres, table, **preparing)
    return replace(prepared, events_source=_source(read, in_participant_order(titres, table)))


def _show(title: str, facts: dict[str, str]) -> None:
    print(as_text(title, reworded_facts(facts)), end="\n\n", flush=True)


def _source(read: FileTable, people: pd.DataFrame) -> Source:
    return Source(read.name, read.empty_rows, read.notes, people.index.tolist())


def _read_kinetics_priors(texts: list[str]) -> Any:
    """Read the name of a set of priors, or settings of single ones."""
    words = [text.strip() for text in texts] or [AUTO]
    if len(words) == 1 and words[0] in PRIOR_NAMES:
        return words[0]
    return read_priors([word for word in words if word != "standard"], ek.epikinetics_priors)


def _priors(model: KineticsModel, *, hazard: bool) -> list[str]:
    """Return the settings of ``--priors`` that are for the hazard, or else the others."""
    return [
        text for text in model.priors or [] if text.strip().startswith(_HAZARD_PRIORS) == hazard
    ]


def read_profiles(file: Path, design: Design, form: FileFormat) -> pd.DataFrame:
    """Read a file of covariate profiles."""
    return read_table(file, columns=design.variables, **arguments(replace(form, confirm=None))).data
