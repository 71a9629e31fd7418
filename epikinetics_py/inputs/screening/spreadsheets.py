"""Checks for results and times that a spreadsheet has converted."""

from collections.abc import Sequence

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.inputs.dates import Times
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import FollowUp, Samples
from epikinetics_py.messages import Argument, Message

_TITRES = np.array(
    sorted(
        {first * fold**n for first in (4, 5, 10, 25, 50, 100) for fold in (2, 3) for n in range(12)}
    )
)
# The serial numbers of January 1932, 1940, 1950, 1964 and 1980, typed as 1/32 and so on.
_TITRES_BY_SERIAL = {11689: 32, 14611: 40, 18264: 50, 23377: 64, 29221: 80}
_MAX_DISTINCT = 40
_MIN_DAY_NUMBER = 10_000  # Dates since 1997 exceed it in the numbering of R, SAS, Stata and Excel.


def find_converted_titres(samples: Samples) -> Finding | None:
    """Find titres such as 1:80 stored as fractions of a day, or 1/40 as a date's serial number."""
    number = samples.values.number
    distinct = np.unique(number[:: 1 + len(number) // 20_000])
    distinct = distinct[distinct > 0]
    if samples.scale.name != "natural" or not 0 < len(distinct) <= _MAX_DISTINCT:
        return None
    fractions = distinct[distinct % 1 > 0]
    minutes = fractions * 1440 - 60
    titres = _TITRES[np.abs(minutes[:, None] - _TITRES).argmin(axis=1)]
    errors = np.abs(minutes - titres)
    meanings: dict[float, int] = {}
    is_recurring = (
        len(fractions) > 0 and errors.max() < 1e-3 and (fractions.round(4) != fractions).any()
    )
    if is_recurring or (len(fractions) >= 3 and errors.max() < 0.75):
        meanings = dict(zip(fractions.tolist(), titres.tolist(), strict=True))
    meanings |= {
        serial: titre for serial, titre in _TITRES_BY_SERIAL.items() if np.sum(number == serial) > 1
    }
    if not meanings:
        return None
    return Finding(
        Message(
            "{column!r} seems to hold titres that a spreadsheet converted to times or dates",
            column=samples.values.column.name,
        ),
        np.isin(number, list(meanings)),
        [samples.values.column],
        Message(
            "It stores 1:80 as (60 + 80) / 1440 of a day, and 1/40 as January 1940. Format the "
            "column as text and enter the titres again, or convert them back with {codes}.",
            codes=Argument("codes", meanings),
        ),
    )


def find_thousands_marks(samples: Samples) -> Finding | None:
    """Find values such as 1.28 among whole numbers below 1,000, where 1.280 meant 1280."""
    number = samples.values.number
    if samples.scale.name != "natural" or samples.is_decimal_declared:
        return None
    for positions in samples.readings.values():
        distinct = np.unique(number[positions[:: 1 + len(positions) // 20_000]])
        whole, fractions = distinct[distinct % 1 == 0], distinct[distinct % 1 > 0]
        if len(whole) < 2 or not len(fractions) or not 250 <= whole.max() < 1000:
            continue
        restored = fractions * 1000
        if fractions.min() < 1 or not np.allclose(restored, np.rint(restored), rtol=0, atol=1e-6):
            continue
        if _continue_series(whole, restored) or (
            len(whole) >= 10
            and len(fractions) >= 3
            and np.mean(np.rint(restored) % 10 > 0) > 0.6
            and whole.min() < 100
        ):
            return Finding(
                Message(
                    "{column!r} has whole numbers up to {highest:g}, and then decimals whose point "
                    "seems to mark thousands,",
                    column=samples.values.column.name,
                    highest=whole.max(),
                ),
                samples.mark_rows(positions[number[positions] % 1 > 0]),
                [samples.values.column],
                Message(
                    "If {value:.3f} means {restored:.0f}, multiply these by 1,000, or "
                    "read the file with {comma}.",
                    value=fractions[0],
                    restored=restored[0],
                    comma=Argument("decimal", ","),
                ),
            )
    return None


def _continue_series(whole: Floats, restored: Floats) -> bool:
    """Say whether ``restored`` are further steps of the two-fold series that ``whole`` lie on."""
    steps = np.log2(np.append(whole, restored) / whole.max())
    unconverted = np.log2(restored / 1000 / whole.max())
    is_whole = np.allclose(steps, np.rint(steps), rtol=0, atol=1e-3)
    return bool(is_whole and np.abs(unconverted - np.rint(unconverted)).min() > 0.02)


def find_sample_serials(samples: Samples) -> Finding | None:
    """Find sample times that are the serial numbers of dates, with no exposure to count from."""
    remedy = Message(
        "Format the cells as dates, and name the column of exposure dates with {@exposure}."
    )
    return _describe_serials(samples.elapsed, samples.times, remedy)


def find_event_serials(follow_up: FollowUp) -> Finding | None:
    """Find event times that are the serial numbers of dates, with no origin to count from."""
    remedy = Message("Name the column that holds the start of each person's time with {@origin}.")
    return _describe_serials(follow_up.exit, list(follow_up.times.values()), remedy)


def _describe_serials(elapsed: Floats, times: Sequence[Times], remedy: str) -> Finding | None:
    first, last = elapsed.min(), elapsed.max()
    if not times[0].needs_unit or first < _MIN_DAY_NUMBER or last > min(80_000, 1.3 * first):
        return None
    return Finding(
        Message(
            "{column!r} would be read as durations of {first:g} to {last:g}, but looks like the "
            "serial numbers of dates,",
            column=times[0].column.name,
            first=first,
            last=last,
        ),
        np.ones(len(elapsed), dtype=bool),
        [times[0].column],
        remedy,
    )
