"""Match a table of events to the participants, and put its times on their clocks."""

from contextlib import suppress

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import code, label_text, refuse_blanks
from epikinetics_py.inputs.dates import Times, elapsed, read_times
from epikinetics_py.inputs.formula import Formula
from epikinetics_py.inputs.rows import counted, listing, refuse_rows
from epikinetics_py.inputs.screening.subjects import FollowUp, JoinedTables
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.messages import Message, join_messages
from epikinetics_py.protection.measured import SLACK
from epikinetics_py.survival.events import Events


def in_participant_order(prepared: PreparedData, events: pd.DataFrame) -> pd.DataFrame:
    """Return the table with one row for each participant, in their order."""
    name = prepared.specification["columns"]["id"]
    if list(events.columns).count(name) != 1:
        raise InputError(
            "{@events} needs one column called {name!r}, with the same ids as the titres. Its "
            "columns are {columns}.",
            name=name,
            columns=listing(list(events.columns), 20),
        )
    column = events[name]
    refuse_blanks(code(column).blank(), column)
    people = prepared.participants["participant"]
    known, given = (pd.Index(_texts(ids)) for ids in (people, column))
    refuse_rows(
        given.duplicated(keep=False),
        "{name!r} is repeated in {@events}",
        "Keep one row a person, with their first infection after entry.",
        column,
        name=name,
    )
    alone = {
        "{id_count} in {@events} but not among the titres ({ids})": column[
            ~given.isin(known)
        ].tolist(),
        "{id_count} among the titres but not in {@events} ({ids})": people[
            ~known.isin(given)
        ].tolist(),
    }
    if found := [
        Message(where, id_count=counted(len(ids), "id"), ids=listing(ids))
        for where, ids in alone.items()
        if ids
    ]:
        raise InputError(
            "{name!r} has {found}. Both tables need the same people, and someone who was never "
            "infected needs a row with the end of their follow-up. Ids must match as written, so "
            "'007' is not '7'.",
            name=name,
            found=join_messages(found, ", and "),
        )
    return events.iloc[given.get_indexer(known)]


def with_shared_covariates(
    prepared: PreparedData, events: pd.DataFrame, formula: Formula
) -> pd.DataFrame:
    """Lend the curve's covariates to the hazard, and require any that both have to agree."""
    units = prepared.design.units.set_axis(events.index)
    for name in formula.mentioned:
        if name not in units:
            continue
        if name not in events:
            events = events.assign(**{name: units[name].array})
        elif isinstance(events[name], pd.Series):
            refuse_rows(
                np.array(_texts(events[name])) != np.array(_texts(units[name])),
                "{name!r} differs between {@events} and the titres",
                "Correct one of them, or give the hazard's covariate another name.",
                events[prepared.specification["columns"]["id"]],
                events[name],
                units[name].rename("among the titres"),
                name=name,
            )
    return events


def exposures_of(prepared: PreparedData, index: pd.Index) -> Times | None:
    """Return when each participant was exposed, or None if only the times since are known."""
    name = prepared.specification["columns"]["exposure"]
    if name is None:
        return None
    column = prepared.participants["exposure_time"].set_axis(index).rename(name)
    if column.dtype.kind == "M":
        # Prepared dates are in UTC and no longer say so. Text that needs a format has no zone.
        with suppress(InputError):
            if read_times(prepared.input_data[name].dropna().head(1))[0].kind != "dates":
                column = column.dt.tz_localize("UTC")
    return read_times(column)[0]


def since_exposure(times: dict[str, Times], exposures: Times | None) -> dict[str, Floats]:
    """Measure columns of times in days since exposure, which their ``origin`` may give."""
    origin = times.get("origin")
    if origin is not None:
        refuse_blanks(origin.missing, origin.column)
        if exposures is not None and exposures.kind != "numbers":
            _require_same_kind(origin, exposures)
            refuse_rows(
                (elapsed(origin, exposures) != 0) & (elapsed(exposures, origin) != 0),
                "{@origin} is not the exposure that the titres have",
                "Leave {@origin} out, since time runs from each person's exposure. To start the "
                "time at risk later, use {@entry}.",
                origin.column,
                exposures.column,
            )
        # Exposures that are all 0 say only that the titres' times are since exposure.
        elif exposures is not None and origin.kind == "numbers" and exposures.values.any():
            refuse_rows(
                np.abs(origin.values - exposures.values) > SLACK,
                "{@origin} is not the exposure that the titres have",
                "Name a column that holds each person's exposure, or give days since exposure and "
                "leave {@origin} out. To start the time at risk later, use {@entry}.",
                origin.column,
                exposures.column,
            )
    since = {}
    for key, end in times.items():
        if end is origin:
            continue
        shown = [end.column]
        if end.missing.all():
            since[key] = np.full(len(end.values), np.nan)
        elif origin is None and end.kind == "numbers":
            since[key] = end.values.copy()  # It may be a view of the user's own array.
        else:
            start = origin or _require_same_kind(end, exposures)
            since[key] = elapsed(end, start)
            shown.append(start.column)
        remedy = (
            "Time at risk cannot start before the curve does. Move these to the exposure."
            if key == "entry"
            else "Follow-up counts from exposure. Correct these, or give the next infection."
        )
        refuse_rows(
            since[key] < 0,
            "{column!r} is before the exposure",
            remedy,
            *shown,
            column=end.column.name,
        )
    return since


def join_samples(
    prepared: PreparedData,
    biomarker: str,
    follow_up: FollowUp,
    exposures: Times | None,
    time_unit: str | None,
) -> JoinedTables:
    """Put one biomarker's samples beside the follow-up, to check that they share a clock."""
    rows = prepared.observations
    rows = rows[rows["biomarker"] == biomarker]
    return JoinedTables(
        follow_up,
        person=rows["participant_index"].to_numpy() - 1,
        elapsed=rows["time_since_exposure"].to_numpy(),
        levels=rows["value_model"].to_numpy(),
        exposures=exposures,
        sample_unit=prepared.time_unit,
        event_unit=time_unit if any(t.needs_unit for t in follow_up.times.values()) else "days",
    )


def find_samples_before_infection(
    prepared: PreparedData, events: Events, ends: Times, exposures: Times | None
) -> Booleans:
    """Mark the samples from a time at which the person is known not to have been infected.

    A window starts at a visit that found no infection, so that visit's sample stays. Where the
    ``ends`` of follow-up are dates, a time at midnight has no time of day and covers its whole day.
    """
    rows = prepared.observations
    person = rows["participant_index"].to_numpy() - 1
    sampled, lower = rows["time_since_exposure"].to_numpy(), events.lower[person]
    if exposures is not None and ends.kind == exposures.kind == "dates":
        midnight, day = exposures.floor_to_date().values, np.timedelta64(1, "D")
        if rows["observation_time"].dtype.kind == "M":
            sampled = (rows["observation_time"].to_numpy() - midnight[person]) / day
        lower = np.where(ends.missing, events.lower, (ends.values - midnight) / day)[person]
        lower = np.where((sampled % 1 == 0) | (lower % 1 == 0), np.floor(lower), lower)
        sampled = np.where(lower % 1 == 0, np.floor(sampled), sampled)
    kinds = [events.exact[person], events.windowed[person]]
    return np.asarray(sampled <= np.select(kinds, [lower - SLACK, lower + SLACK], np.inf))


def _require_same_kind(times: Times, exposures: Times | None) -> Times:
    if exposures is None or exposures.kind == "numbers":
        raise InputError(
            "{column!r} holds dates, but the titres have none. Give days since exposure, or name "
            "the column of exposure dates in {@events} with {@origin}.",
            column=times.column.name,
        )
    if times.kind != exposures.kind:
        raise InputError(
            "{column!r} holds {kind}, but the titres' {other_column!r} holds {other_kind}. Give "
            "both in the same form.",
            column=times.column.name,
            kind=times.kind,
            other_column=exposures.column.name,
            other_kind=exposures.kind,
        )
    return exposures


def _texts(column: pd.Series) -> list[str]:
    return [label_text(value).strip() for value in column.tolist()]
