"""Checks of the scale and unit of results, and of the unit and origin of times."""

import re

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.inputs.censoring import LOG_BASES
from epikinetics_py.inputs.columns import Coded, label_text
from epikinetics_py.inputs.dates import DAYS_PER_UNIT, Times
from epikinetics_py.inputs.rows import listing
from epikinetics_py.inputs.screening.evidence import match_cells, match_name
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import JoinedTables, Samples
from epikinetics_py.messages import Argument, Message, Wording, join_messages

_LOG_NAMES = r"log ?10|lg|log ?2|ln|log ?e|log|log(?=tit|val|conc|ig|mfi|od)[a-z]+"
_SCALES_BY_WORD = {"log10": "log10", "lg": "log10", "log2": "log2", "ln": "ln", "loge": "ln"}
_UNIT_NAMES = r"units?|uom|[a-z]*(?:resu|valu)"
_CONCENTRATION = r"(?:log\w* ?)?\(?[a-zµμ\d]*(?:u|g|mol|units?) ?/ ?[mdµμu]?l\)?"
_UNIT_CELLS = (
    rf"{_CONCENTRATION}|1 ?/ ?dil\w*|tit[re]+s?|od\d*|mfi|%|(?:m?i|a|ba|e|r)?u|ratio|index|s/co"
)
_TIME_UNIT_NAMES = {
    "days": "days?",
    "weeks": "weeks?|wks?|wp[iv]",
    "months": "months?|mos?|mths?|mp[iv]",
    "years": "p?years?|p?yrs?",
}
_ORIGIN_NAMES = (
    r"dos(?:e|ed|ing)|vacc[a-z]*|vax|expos[a-z]*|immuni[a-z]*|inject[a-z]*|origin|boost[a-z]*"
)
_VISIT_NAMES = "a?visit(?:n|num|no)?|timepoint"
_SAMPLE_UNIT = Wording("prepare_data(..., time_unit={unit!r})", "--time-unit {unit}")
_MIN_SPAN_RATIO = 3  # Between the tables' ranges of time. Weeks against days give 7.
_MAX_PEAK_IN_WEEKS = 8
_MIN_PEOPLE = 5


def find_undeclared_logarithms(samples: Samples) -> Finding | None:
    """Find results whose name, unit or spacing is that of another scale than the one given."""
    column, scale = samples.values.column, samples.scale.name
    labels = [
        column.name,
        *(label for label in samples.biomarker_labels if "log" in label.casefold()),
    ]
    labels += [label for coded in _find_unit_columns(samples) for label in coded.distinct]
    named = [(label, word) for label in labels if (word := match_name(label, _LOG_NAMES))]
    if named:
        label, word = named[0]
        apparent = _SCALES_BY_WORD.get(word.replace(" ", ""))
        evidence = f"the name {label!r} says"
        if apparent == scale or (apparent is None and scale != "natural"):
            return None
    else:
        apparent, evidence = _infer_base(samples.values.number), "their even spacing suggests"
        if apparent in (None, scale):
            return None
    options = [Argument("scale", name) for name in ([apparent] if apparent else LOG_BASES)]
    return Finding(
        Message(
            "{column!r} would be read with {scale}, but {evidence} {kind} values,",
            column=column.name,
            scale=Message("the scale {name!r}", name=scale),
            evidence=evidence,
            kind=apparent or "logarithmic",
        ),
        ~np.isnan(samples.values.number),
        [column],
        Message(
            "If they are logarithms, give their base: {options}.",
            options=join_messages(options, " or "),
        ),
    )


def _infer_base(numbers: Floats) -> str | None:
    """Return the scale on which the distinct values are the steps of a two-fold series."""
    sample = numbers[:: 1 + len(numbers) // 2000]
    steps = np.diff(distinct := np.unique(sample[~np.isnan(sample)]))
    if not 4 <= len(steps) < len(sample) / 4 or distinct[-1] > 20:
        return None
    doublings = {name: np.log(2) / np.log(base) for name, base in LOG_BASES.items()}
    return next((name for name, step in doublings.items() if np.allclose(steps, step, 0.04)), None)


def _find_unit_columns(samples: Samples) -> list[Coded]:
    columns = [
        coded
        for coded in samples.others.texts
        if len(coded.distinct) <= 50
        and match_cells(
            coded, _UNIT_CELLS if match_name(coded.column.name, _UNIT_NAMES) else _CONCENTRATION
        ).any()
        and not match_name(coded.column.name, r"[a-z]*dos[eu]?")
    ]
    # CDISC gives the reported and the standard result a unit each: ISORRESU and ISSTRESU.
    stem = str(samples.values.column.name).casefold()[:-1]
    own = [coded for coded in columns if str(coded.column.name).casefold().startswith(stem)]
    return own or columns


def find_mixed_units(samples: Samples) -> Finding | None:
    """Find a biomarker whose rows state more than one unit."""
    for coded in _find_unit_columns(samples):
        spellings = [_normalise_unit(label) for label in coded.distinct]
        stated = pd.DataFrame(
            {
                "marker": samples.markers.codes,
                "unit": coded.spread(pd.factorize(np.array(spellings))[0], -1),
            }
        )[~coded.blank()]
        counts = stated.value_counts().reset_index()
        rarer = counts[counts["marker"].duplicated()]
        if rarer.empty:
            continue
        own = stated[stated["marker"] == rarer["marker"].iloc[0]]
        units = coded.column.iloc[own.drop_duplicates().index].tolist()
        return Finding(
            Message(
                "{column!r} gives the biomarker {biomarker!r} the units {units}. A rarer one is",
                column=coded.column.name,
                biomarker=label_text(samples.markers.distinct[rarer["marker"].iloc[0]]),
                units=listing(units),
            ),
            samples.mark_rows(own.index[own["unit"].isin(rarer["unit"])].to_numpy()),
            [coded.column, samples.values.column],
            "Convert the biomarker's results and limits to one unit, and correct this column.",
        )
    return None


def _normalise_unit(label: object) -> str:
    text = "".join(label_text(label).casefold().split())
    return re.sub(r"^(?:μ|mc)(?=g)", "u", text).replace("titre", "titer")


def _infer_time_unit(times: Times) -> str | None:
    """Return the unit that the name of a column of plain numbers states."""
    if not times.needs_unit:
        return None
    name = times.column.name
    return next((unit for unit, words in _TIME_UNIT_NAMES.items() if match_name(name, words)), None)


def _describe_time_unit(times: list[Times], declared: str | None) -> Finding | None:
    named = [(column, unit) for column in times if (unit := _infer_time_unit(column))]
    named = [(column, unit) for column, unit in named if np.any(column.values != 0)]
    units = list(dict.fromkeys(unit for _, unit in named))
    if len(units) > 1:
        remedy: str = "Convert them to one unit."
    elif units and units != ["days"] and declared is None:
        remedy = Message(
            "Pass {named} to convert them to days, or {days} to take them as they are.",
            named=Argument("time_unit", units[0]),
            days=Argument("time_unit", "days"),
        )
    else:
        return None
    return Finding(
        Message(
            "Times would be read as {unit}, but by their names {columns} count {units},",
            unit=declared or "days",
            columns=listing([column.column.name for column, _ in named]),
            units=" and ".join(units),
        ),
        ~named[0][0].missing,
        [column.column for column, _ in named],
        remedy,
        confirmable=len(units) > 1,
    )


def find_sample_time_unit(samples: Samples) -> Finding | None:
    """Find sample times that their name, or a column of units, says are not days."""
    time = samples.times[0]
    if finding := _describe_time_unit(samples.times, samples.time_unit):
        return finding
    if samples.time_unit or not time.needs_unit or _infer_time_unit(time):
        return None
    days = Argument("time_unit", "days")
    if match_name(time.column.name, _VISIT_NAMES) and _are_ordinals(time.values):
        return Finding(
            Message(
                "{column!r} would be read as days, but seems to number the visits",
                column=time.column.name,
            ),
            ~time.missing,
            [time.column],
            Message("Name a column of times with {@time}, or pass {days}.", days=days),
            confirmable=False,
        )
    for coded in samples.others.texts:
        if match_name(coded.column.name, r"(?:time|visit) ?(?:units?|u)|units?"):
            for unit in list(_TIME_UNIT_NAMES)[1:]:
                if (rows := match_cells(coded, _TIME_UNIT_NAMES[unit])).any() and not match_name(
                    coded.column.name, "age"
                ):
                    return Finding(
                        Message(
                            "{column!r} would be read as days, but {other!r} says {unit}",
                            column=time.column.name,
                            other=coded.column.name,
                            unit=unit,
                        ),
                        rows,
                        [time.column, coded.column],
                        Message(
                            "Pass {named} if every time is in that unit, or {days} to take them as "
                            "they are.",
                            named=Argument("time_unit", unit),
                            days=days,
                        ),
                        confirmable=False,
                    )
    return None


def _are_ordinals(numbers: Floats) -> bool:
    distinct = np.unique(numbers)
    return len(distinct) > 2 and distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())


def find_exposure_subtracted_twice(samples: Samples) -> Finding | None:
    """Find times that are named as since exposure, from which an exposure would be subtracted."""
    time, *exposures = samples.times
    if not exposures or not time.needs_unit or not (rows := exposures[0].values != 0).any():
        return None
    if not match_name(time.column.name, rf"(?:since|post|after|from) ?(?:{_ORIGIN_NAMES})|dp[iv]"):
        return None
    return Finding(
        Message(
            "{column!r} is named as a time since exposure, but {exposure!r} would be subtracted",
            column=time.column.name,
            exposure=exposures[0].column.name,
        ),
        rows,
        [time.column, exposures[0].column],
        Message(
            "If it counts from the exposure, pass {aligned}.", aligned=Argument("exposure", None)
        ),
    )


def find_event_time_unit(joined: JoinedTables) -> Finding | None:
    """Find follow-up and samples whose names or ranges say that they are in different units."""
    follow_up = joined.follow_up
    if finding := _describe_time_unit(list(follow_up.times.values()), joined.event_unit):
        return finding
    last_exit, last_sample = follow_up.exit.max(), joined.elapsed.max()
    means = (
        pd.Series(joined.levels)
        .groupby(joined.elapsed.round(), observed=True)
        .agg(["mean", "size"])
    )
    peak_time = means["mean"][means["size"] >= means["size"].max() / 4].idxmax()
    if joined.event_unit is None and joined.sample_unit not in (None, "days"):
        unit, table = joined.sample_unit, "the events"
    elif (
        joined.event_unit is None and np.quantile(joined.elapsed, 0.9) > _MIN_SPAN_RATIO * last_exit
    ):
        errors = {k: abs(np.log(last_exit * d / last_sample)) for k, d in DAYS_PER_UNIT.items()}
        unit, table = min(list(errors)[1:], key=errors.__getitem__), "the events"
    elif (
        joined.sample_unit is None
        and last_exit > _MIN_SPAN_RATIO * last_sample
        and 0 < float(peak_time) <= min(_MAX_PEAK_IN_WEEKS, last_sample / 2)
    ):
        unit, table = "weeks", "the titres"
    else:
        return None
    other, days = (
        Argument("time_unit", name)
        if table == "the events"
        else Message("{setting}", setting=_SAMPLE_UNIT, unit=name)
        for name in (unit, "days")
    )
    return Finding(
        Message(
            "Samples run to day {last_sample:g}, so the two tables may be in different units: "
            "follow-up ends at {last_exit:g}",
            last_sample=last_sample,
            last_exit=last_exit,
        ),
        follow_up.exit == last_exit,
        [follow_up.times["time"].column],
        Message(
            "Give the unit of time of {table}, as in {other}, or {days} if it is days.",
            table=table,
            other=other,
            days=days,
        ),
        confirmable=False,
    )


def find_event_clock(joined: JoinedTables) -> Finding | None:
    """Find numeric event times that count from the study's start, and not from each exposure."""
    follow_up = joined.follow_up
    time = follow_up.times["time"]
    if "origin" in follow_up.times or not time.needs_unit:
        return None
    problem = Message(
        "{column!r} would be read as time since exposure, but seems to count from another origin,",
        column=time.column.name,
    )
    candidates = [
        (column, bool(match_name(column.name, _ORIGIN_NAMES))) for column in follow_up.others
    ]
    if joined.exposures is not None:
        candidates.append((joined.exposures.column, True))
    for column, is_named in candidates:
        if column.dtype.kind in "iuf" and _is_origin(
            joined, column.to_numpy(dtype=float, na_value=np.nan), is_named
        ):
            remedy = Message(
                "If {name!r} is each person's exposure on the same clock, pass {origin}, with that "
                "column among the events.",
                name=column.name,
                origin=Argument("origin", column.name),
            )
            return Finding(problem, column.to_numpy() != 0, [time.column, column], remedy)
    if (rows := _find_rises_before_events(joined)).any():
        remedy = Message(
            "These people's titres rise fourfold, long after the exposure, before their recorded "
            "infection. Name the column of each person's exposure on that clock with {@origin}."
        )
        return Finding(problem, rows, [time.column], remedy)
    return None


def _is_origin(joined: JoinedTables, starts: Floats, is_named: bool) -> bool:
    """Say whether the times seem to have had ``starts`` added to them."""
    ends, censored = joined.follow_up.times["time"].values, ~joined.follow_up.had_event
    if np.isnan(starts).any() or (ends < starts).any() or not np.any(starts != 0):
        return False
    since, ends = (ends - starts)[censored], ends[~np.isnan(ends)]
    if len(since) >= _MIN_PEOPLE:
        at_end, at_end_as_read = (np.isclose(t, t.max()).sum() for t in (since, ends))
        if at_end >= max(_MIN_PEOPLE, len(since) / 4, 2 * at_end_as_read) and np.ptp(starts) > 1:
            return bool(since.max() > ends.max() / 4)
    if not is_named:
        return False
    # The probability that every time would follow its start, were the two unrelated.
    shares = np.sort(starts).searchsorted(ends, side="right") / len(starts)
    is_steadier = len(since) >= _MIN_PEOPLE and 2 * since.var() < (since + starts[censored]).var()
    return bool(is_steadier or np.log(shares).sum() < np.log(0.01) or starts.min() > ends.max() / 2)


def _find_rises_before_events(joined: JoinedTables) -> Booleans:
    """Mark the cases with a late fourfold rise before their event, if non-cases seldom have one."""
    follow_up, person, elapsed = joined.follow_up, joined.person, joined.elapsed
    is_late = (person[1:] == person[:-1]) & (elapsed[:-1] >= 21) & (elapsed[1:] >= 60)
    is_late &= elapsed[1:] < (follow_up.exit - 14)[person[1:]]
    rose, is_case = np.diff(joined.levels) >= 2, follow_up.had_event[person[1:]]
    rows = np.zeros(len(follow_up.exit), dtype=bool)
    rows[person[1:][is_late & is_case & rose]] = True
    if rows.sum() < _MIN_PEOPLE or follow_up.times.get("time_upper"):
        return np.zeros_like(rows)
    case_rate = rose[is_late & is_case].mean()
    other_rate = (rose[is_late & ~is_case].sum() + 1) / (np.sum(is_late & ~is_case) + 2)
    return rows & bool(case_rate > max(0.1, 6 * other_rate))
