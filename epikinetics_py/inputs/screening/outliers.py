"""Checks for times and results that are codes or typing errors."""

from collections.abc import Sequence

import numpy as np

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.inputs.dates import Times
from epikinetics_py.inputs.dilution import apparent_fold
from epikinetics_py.inputs.rows import listing
from epikinetics_py.inputs.screening.evidence import find_upper_outliers, is_missing_code
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import FollowUp, Samples
from epikinetics_py.messages import Argument, Message

_MIN_TIME_RATIO = 2  # A wrong year doubles any time within a year of follow-up.
_PLACEHOLDER_DAYS = 7305  # 20 years.
_MIN_OUTLYING_DAYS = 120  # From the exposure, in either direction. A nearer sample is ordinary.
_MIN_RESULT_GAP = np.log2(20)
_CERTAIN_RESULT_GAP = np.log2(50)  # Among 50 readings or more, and ten times that among fewer.


def find_outlying_sample_times(samples: Samples) -> Finding | None:
    """Find samples or exposures that are far earlier or later than the rest."""
    elapsed, people = samples.elapsed, samples.people.codes
    if samples.times[-1].kind != "numbers":
        dates = samples.times[-1].values[samples.people.first_rows]
        days = (dates - dates.min()) / np.timedelta64(1, "D")
        distances = np.maximum(np.abs(days - np.median(days)), 3 * 365)
        if (rows := _find_late_times(distances, None)[people]).any():
            return _describe_times(rows, elapsed, samples.times[::-1])
    rows = _find_late_times(elapsed, people) & (elapsed >= _MIN_OUTLYING_DAYS)
    if rows.any() and _is_extra_visit(samples, rows):
        rows[:] = False
    if not rows.any() and elapsed.min() < 0:
        floor = _MIN_OUTLYING_DAYS / _MIN_TIME_RATIO
        rows = _find_late_times(np.maximum(-elapsed, floor), people)
    return _describe_times(rows, elapsed, samples.times)


def _is_extra_visit(samples: Samples, late: Booleans) -> bool:
    """Say whether several people came at one late time, with none of their other samples missing.

    A mistyped date would have taken the place of an earlier visit.
    """
    people, times = samples.people.codes, samples.elapsed[late]
    counts = np.bincount(people[~late], minlength=len(samples.people.distinct))
    attended = np.unique(people[late])
    is_one_visit = times.max() < min(1.2 * times.min(), _PLACEHOLDER_DAYS) and not is_missing_code(
        times[0]
    )
    return bool(
        len(attended) > 1 and is_one_visit and counts[attended].min() >= np.quantile(counts, 0.9)
    )


def find_outlying_event_times(follow_up: FollowUp) -> Finding | None:
    """Find follow-up that ends far later than the rest, as it does on a placeholder date."""
    times = list(follow_up.times.values())
    rows = _find_late_times(follow_up.exit, None)
    return _describe_times(rows, follow_up.exit, times)


def _find_late_times(times: Floats, owners: Integers | None) -> Booleans:
    logs = np.log(np.where(times > 0, times, np.nan))
    rows = find_upper_outliers(logs, owners, np.log(_MIN_TIME_RATIO))
    # A placeholder date or a code may stand in any number of rows.
    last = times.max()
    placeholders = [(times >= _PLACEHOLDER_DAYS, 5.0)]
    if last >= 999 and is_missing_code(last):
        placeholders.append((times == last, 1.5))
    for is_far, min_ratio in placeholders:
        if is_far.any() and 0 < min_ratio * times[~is_far].max(initial=0) < times[is_far].min():
            rows |= is_far
    return rows


def _describe_times(rows: Booleans, elapsed: Floats, times: Sequence[Times]) -> Finding | None:
    if not rows.any():
        return None
    return Finding(
        Message(
            "{column!r} lies far outside the other times, which run from {first:g} to {last:g},",
            column=times[0].column.name,
            first=elapsed[~rows].min(),
            last=elapsed[~rows].max(),
        ),
        rows,
        [column.column for column in times],
        "A mistyped year, a placeholder date or a code for a missing time would decide the result. "
        "Correct these, or remove the rows.",
    )


def find_result_codes(samples: Samples) -> Finding | None:
    """Find results such as 999 or -99 that do not belong among the readings."""
    number, rows = samples.values.number, np.zeros(len(samples.order), dtype=bool)
    codes = [s * (10**n - 1) // 9 * d for n in range(1, 8) for d in (7, 8, 9) for s in (1, -1)]
    suspect = np.isin(number, [code for code in codes if code > 700 or code < -8])
    for positions in samples.readings.values() if suspect.any() else ():
        levels, own = samples.levels[positions], suspect[positions]
        if own.all() or not own.any():
            continue
        rest = levels[~own]
        margin = max(1, np.ptp(rest) / 4)
        is_code = (levels > rest.max() + margin) | (levels < rest.min() - margin)
        if apparent_fold(rest[:: 1 + len(rest) // 2000]):
            is_code |= np.abs(number[positions]) >= 777
        else:
            # Rounded readings repeat too, so compare with the commonest of the nearby values.
            for level in np.unique(levels[own]):
                nearby = np.unique(rest[np.abs(rest - level) < 1], return_counts=True)[1]
                is_code |= (levels == level) & (
                    np.sum(levels == level) >= (3 if 2**level > 7000 else 4) * nearby.max(initial=1)
                )
        rows[positions] = own & is_code
    if samples.scale.name == "natural":
        rows |= suspect & (number < 0)
    if not rows.any():
        return None
    found = [int(value) for value in np.unique(number[rows])]
    return Finding(
        Message(
            "{column!r} holds {codes}, which looks like a code and not a reading,",
            column=samples.values.column.name,
            codes=listing(found),
        ),
        rows,
        [samples.values.column, samples.markers.column],
        Message(
            "Pass {skipped} if it means not measured. If it means beyond a limit, give its mark "
            "there instead, such as '>2560'.",
            skipped=Argument("codes", dict.fromkeys(found)),
        ),
    )


def find_outlying_results(samples: Samples) -> Finding | None:
    """Find a few readings that a wide gap separates from the rest of their biomarker's."""
    rows = np.zeros(len(samples.order), dtype=bool)
    for positions in samples.readings.values():
        for side in (1, -1):
            levels = side * samples.levels[positions]
            outlying = find_upper_outliers(levels, None, _MIN_RESULT_GAP)
            if len(levels) >= 10:
                gap = _CERTAIN_RESULT_GAP + (len(levels) < 50) * np.log2(10)
                highest = np.sort(np.partition(levels, -4)[-4:])
                outlying |= levels >= highest[1:][np.diff(highest) > gap].min(initial=np.inf)
            rows[positions[outlying]] = True
    if not rows.any():
        return None
    return Finding(
        Message(
            "{column!r} is more than 20-fold beyond the biomarker's other readings",
            column=samples.values.column.name,
        ),
        rows,
        samples.identifying_columns,
        Message(
            "Look for a misplaced decimal mark or another unit, and correct it. Declare a code "
            "with {@codes}."
        ),
    )
