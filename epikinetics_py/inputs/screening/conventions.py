"""Checks of codes whose direction is a convention, and of censoring that another column records."""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.censoring import LEFT, NONE, RIGHT, STATUS_NAMES, parse_statuses
from epikinetics_py.inputs.columns import Coded, code, label_text
from epikinetics_py.inputs.screening.evidence import match_cells, match_flags, match_name
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import (
    FollowUp,
    OtherColumns,
    ResultCells,
    Samples,
    split_by_code,
)
from epikinetics_py.messages import Argument, Message

_CENSORING_NAMES = "[a-z]*cnsr[a-z]*|[a-z]{0,3}(?:cens|censor|censored|censoring)|censure"
_NO_EVENT_NAMES = (
    f"{_CENSORING_NAMES}|alive|survived|survivor|uninfected|healthy|protected|free|"
    "(?:no|not|non|never) (?:event|infect[a-z]*|case|dead|died|ill)"
)
_NO_EVENT_CELLS = (
    r"(?:right.?)?censored.*|alive|no event|event.free|not infected|uninfected|"
    r"completed?\b.*|end of (?:study|follow.?up|trial)|lost\b.*|withdr[ae]w.*"
)
_LIMIT = r"(?:[lu]?l?o[dq]|ql|dl|limit\b.*|detection.*|quanti.*|range|cut.?off)"
_FLAG_NAMES = (
    f"{_CENSORING_NAMES}|bl[oq]?[dq]|bql|bdl|al?o?q|below|above|undetect[a-z]*|[lu]?lo[dq]"
)
_TYPED_MARK = r"[<>≤≥]=? ?(?:1 ?[:/] ?)?[\d.,]+"
_CELLS_BY_SIDE = {
    LEFT: rf"[<≤]=?(?: ?(?:1 ?[:/] ?)?[\d.,]+.*)?|(?:[<≤]=?|below|under)[ _]?(?:the )?{_LIMIT}.*"
    r"|bl[oq]?[dq]|bql|bdl|(?:half ?)?l?lo[dq]|left(?:.censored)?|(?:not |non.?|un)detect\w*"
    r"|oor ?<|too low|(?:below|under)\b.*(?:range|curve|limit).*",
    RIGHT: rf"[>≥]=?(?: ?(?:1 ?[:/] ?)?[\d.,]+.*)?|(?:[>≥]=?|above|over)[ _]?(?:the )?{_LIMIT}.*"
    r"|alo?q|uloq|right(?:.censored)?|saturated"
    r"|oor ?>|too high|(?:above|over)\b.*(?:range|curve|limit).*",
}
_BLANK_ONLY_CELLS = r"neg(?:ative)?|non.?reactive|censored"  # With a reading, these are a cut-off.
_MIN_AGREEMENT = 0.9
_MIN_FINAL_EVENTS = 5
_FINAL_SHARE = 0.04  # Of follow-up: the window of a last visit.


def find_reversed_events(follow_up: FollowUp) -> Finding | None:
    """Find an event column whose name or contents say that its 1 means censoring."""
    column, had_event = follow_up.event_column, follow_up.had_event
    if column is None:
        return None
    shown = [column, follow_up.times["time"].column]
    if match_name(column.name, _NO_EVENT_NAMES):
        evidence = "The column's name suggests censoring, like CNSR in CDISC ADaM"
    elif any(_ends_in_events(times, had_event) for times in (follow_up.exit, shown[1])):
        evidence = "They, and not the others, are concentrated at the end of follow-up"
    elif described := _find_censoring_description(follow_up):
        evidence = f"{described.column.name!r} describes them as having none"
        shown.append(described.column)
    else:
        return None
    if not had_event.any():
        had_event, codes = ~had_event, [1, column.iloc[0]]
    else:
        codes = [column[had_event].iloc[0], next(iter(column[~had_event]), 0)]
    as_read, reversed_ = (Argument("event_value", np.asarray(cell).item()) for cell in codes)
    return Finding(
        Message("{column!r} could mark either events or censoring", column=column.name),
        had_event,
        shown,
        Message(
            "Rows with {code} would be read as events. {evidence}. Pass {reversed} if they are "
            "censored, or {as_read} if they are events.",
            code=label_text(codes[0]),
            evidence=evidence,
            reversed=reversed_,
            as_read=as_read,
        ),
        confirmable=False,
    )


def _ends_in_events(times: Floats | pd.Series, had_event: Booleans) -> bool:
    """Say whether the end of follow-up holds many events and almost no censoring."""
    if times.dtype.kind not in "iufM":
        codes = code(pd.Series(times)).codes  # Dates as text: the commonest is the closing date.
        is_last = codes == np.bincount(codes + 1).argmax() - 1
    else:
        is_last = np.asarray(times.max() - times <= (times.max() - times.min()) * _FINAL_SHARE)
    events, censored = (np.count_nonzero(is_last & rows) for rows in (had_event, ~had_event))
    # Where nearly everyone has the event, a last visit may well find a quarter of them.
    min_share = 0.25 if np.mean(~had_event) > 0.15 else 0.8
    enough = events >= max(_MIN_FINAL_EVENTS, min_share * had_event.sum())
    return bool(enough and censored < events / 10 and not had_event.all())


def _find_censoring_description(follow_up: FollowUp) -> Coded | None:
    for coded in follow_up.others.texts:
        described = match_cells(coded, _NO_EVENT_CELLS)
        is_common = described.sum() >= max(_MIN_FINAL_EVENTS, 0.8 * follow_up.had_event.sum())
        if is_common and follow_up.had_event[described].all() and not follow_up.had_event.all():
            return coded
    return None


def find_reversed_status(samples: Samples) -> Finding | None:
    """Find statuses of 1 or -1 that the values do not support, or right-censored zeros."""
    column, results = samples.status_column, samples.results
    if column is None or results.status is None:
        return None
    status, number = results.status.to_numpy(), samples.values.number
    unmarked = (results.stated == NONE) & ~results.bounded
    is_zero = (number == 0) & (samples.scale.name == "natural")
    is_numeric = match_cells(code(column), r"[-+]?1(?:\.0*)?") & unmarked
    suspect = np.zeros(len(status), dtype=bool)
    readings = number[~np.isnan(number) & ~is_zero]
    middle = np.median(readings) if len(readings) else np.nan
    for side, given in results.limits.items():
        limit = np.where(np.isnan(given.to_numpy()), middle, given.to_numpy())
        inside = side * (number - limit) < 0
        suspect |= (
            is_numeric & (status == side) & inside & (side * (number - middle) <= 0) & ~is_zero
        )
    # A placeholder says nothing of its side, but a table that uses both sides can be checked.
    unvalued = (status == RIGHT) & unmarked & (is_zero | (is_numeric & np.isnan(number)))
    if unvalued.any() and (LEFT not in status or _are_sides_swapped(samples, status)):
        suspect |= unvalued
    if not suspect.any():
        return None
    first = int(suspect.argmax())
    cell, side = np.asarray(column.iloc[first]).item(), int(status[first])
    opposite = {cell: STATUS_NAMES[-side]}
    other_reading = f"{'below' if side == RIGHT else 'above'} the limit"
    if side == RIGHT and LEFT not in status and len(np.unique(number[suspect])) > 3:
        opposite, other_reading = {0: "left", cell: "none"}, "readings, and 0 means below the limit"
    elif (status == -side).any():
        opposite[np.asarray(column[status == -side].iloc[0]).item()] = STATUS_NAMES[side]
    return Finding(
        Message(
            "{column!r} would be read as {side}-censored, which the value does not support,",
            column=column.name,
            side=STATUS_NAMES[side],
        ),
        suspect,
        [column, samples.values.column],
        Message(
            "Conventions differ: in NONMEM and Monolix, 1 means below the limit. Pass {opposite} "
            "if these results are {other_reading}, or {as_read} if they are {end} it.",
            opposite=Argument("censoring_codes", opposite),
            as_read=Argument("censoring_codes", {cell: STATUS_NAMES[side]}),
            other_reading=other_reading,
            end="above" if side == RIGHT else "below",
        ),
        confirmable=False,
    )


def _are_sides_swapped(samples: Samples, status: Integers) -> bool:
    """Say whether right-censored rows lie at visits with lower readings than the left-censored."""
    visit = pd.Series(samples.elapsed).rank(pct=True).mul(10).round()
    typical = (
        pd.Series(samples.levels)
        .groupby([samples.markers.codes, visit], observed=True)
        .transform("mean")
    )
    typical -= typical.groupby(samples.markers.codes, observed=True).transform("mean")
    return bool(typical[status == RIGHT].mean() < typical[status == LEFT].mean())


def find_omitted_censored(cells: ResultCells) -> Finding | None:
    """Find results that would be skipped, although another column says that they are censored."""
    values = cells.values
    readings = np.where(values.side == NONE, values.number, np.nan)
    found = _find_flags(cells.others, cells.omitted, readings, cells.markers, cells.people)
    problem = "{column!r} has no reading, but {other!r} shows a result beyond a limit,"
    return found and _describe_flags(problem, values.column, *found)


def find_unmarked_censored(samples: Samples) -> Finding | None:
    """Find values that would be exact, although another column says that they are censored."""
    levels = samples.levels
    found = _find_flags(samples.others, ~np.isnan(levels), levels, samples.markers, samples.people)
    problem = "{column!r} would be taken as a reading, but {other!r} shows a result beyond a limit,"
    return found and _describe_flags(problem, samples.values.column, *found)


def _find_flags(
    others: OtherColumns, candidates: Booleans, readings: Floats, markers: Coded, people: Coded
) -> tuple[Coded, int, Booleans] | None:
    """Return a column that flags censoring among the ``candidates``, its side, and those rows.

    An age group of "<18" is no such flag, so the flagged rows must have no reading or an extreme
    one, and must not be whole participants.
    """
    if not candidates.any():
        return None
    flags = [
        (coded, side, match_cells(coded, pattern))
        for coded in reversed(others.texts)
        for side, pattern in _CELLS_BY_SIDE.items()
    ]
    if np.isnan(readings[candidates]).all():
        flags += [(coded, LEFT, match_cells(coded, _BLANK_ONLY_CELLS)) for coded in others.texts]
    for coded in (code(column) for column in others if match_name(column.name, _FLAG_NAMES)):
        if len(coded.distinct) <= 3:
            flags += [(coded, side, match_flags(coded)) for side in (LEFT, RIGHT)]
    for coded, side, flagged in flags:
        if not (flagged & candidates).any():
            continue
        suspect = np.zeros_like(flagged)
        for rows in split_by_code(markers.codes + 1, len(markers.distinct) + 1):
            own, outward = flagged[rows], side * readings[rows]
            rest = outward[~own & ~np.isnan(outward)]
            edge = np.quantile(rest, 0.98) if len(rest) else np.inf
            if own.any() and np.mean(~(outward[own] < edge)) >= _MIN_AGREEMENT:
                suspect[rows] = own & candidates[rows]
        whole_people = not np.isin(people.codes[~flagged], people.codes[flagged]).any()
        if suspect.any() and (np.isnan(readings[suspect]).all() or not whole_people):
            return coded, side, suspect
    return None


def _describe_flags(
    problem: str, column: pd.Series, flags: Coded, side: int, rows: Booleans
) -> Finding:
    other = flags.column
    limit = Argument("lower_limit" if side == LEFT else "upper_limit")
    has_numbers = match_cells(flags, r"(?:1 ?[:/] ?)?[\d.,]+").any()
    if has_numbers and match_cells(flags, _TYPED_MARK)[rows].all():
        remedy = Message(
            "Leaving out their censoring would bias the curve. Read the results with their marks, "
            "by passing {results}.",
            results=Argument("value", other.name),
        )
    elif column.index.name == "line" and column.index.has_duplicates:  # A wide file has no status.
        remedy = Message(
            "Leaving out their censoring would bias the curve. Write each with its mark, as in "
            "'<10' or '>2560'."
        )
    elif (
        not np.isnan(parse_statuses(flags)).any()
        and flags.distinct.dtype.kind not in "biuf"
        and not flags.blank().any()
    ):
        remedy = Message(
            "Leaving out their censoring would bias the curve. Pass {status} and the assay's "
            "{limit}.",
            status=Argument("censoring", other.name),
            limit=limit,
        )
    else:
        meanings = dict.fromkeys(flags.distinct.tolist()[:10], "none")
        for end, pattern in _CELLS_BY_SIDE.items():
            marked = other[match_cells(flags, pattern)].unique().tolist()[:10]
            meanings |= dict.fromkeys(marked, STATUS_NAMES[end])
        meanings |= dict.fromkeys(other[rows].unique().tolist()[:10], STATUS_NAMES[side])
        remedy = Message(
            "Leaving out their censoring would bias the curve. Write each with its mark, as in "
            "'<10', or pass {status} with {meanings} and the assay's {limit}.",
            status=Argument("censoring", other.name),
            meanings=Argument("censoring_codes", meanings),
            limit=limit,
        )
    return Finding(
        Message(problem, column=column.name, other=other.name), rows, [column, other], remedy
    )
