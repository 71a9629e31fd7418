"""Warn when the values suggest that an assay's limit or dilution was left out or mistaken.

Gaps are looked for only among continuous readings. In a dilution series, they
are the rule.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.errors import DataWarning, warn
from epikinetics_py.inputs.censoring import INTERVAL, LEFT, NONE, RIGHT, Measurements, Scale
from epikinetics_py.inputs.dilution import strays, too_fine
from epikinetics_py.inputs.rows import listing
from epikinetics_py.messages import Argument, Message

_LEAST_PILE = 5  # Rows at a limit.
_LEAST_GAP = 1.5  # log2 units: wider than the usual half-the-limit code.
_EDGE = 0.5  # log2 units: the band in which readings must be crowded, and half a dilution step.
_LEAST_CROWD = 8  # Distinct readings in that band.
_SAMPLE = 2000  # Rows of a biomarker that are enough to show a dilution series.


def rows_by_biomarker(biomarker: Integers, biomarkers: Sequence[str]) -> dict[str, Integers]:
    """Return the positions of each biomarker's rows. ``biomarker`` counts from 0."""
    order = np.argsort(biomarker.astype(np.int16), kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(biomarker))[:-1])
    return dict(zip(biomarkers, parts, strict=True))


def warn_about_steps(
    measurements: Measurements, groups: dict[str, Integers], fold: Floats
) -> list[str]:
    """Point out readings that do not follow the ``fold`` of their series. Return the warnings."""
    found: dict[float, list[str]] = {}
    for name, rows in groups.items():
        rows = rows[:: 1 + len(rows) // _SAMPLE]
        codes, levels = measurements.censoring_code[rows], measurements.interval_lower[rows]
        if (titres := (codes == INTERVAL) & ~np.isnan(fold[rows])).any():
            finest = float(fold[rows[titres]].min())
            if too_fine(levels[titres], finest):
                found.setdefault(finest, []).append(name)
    hints = [
        Message(
            "The values of {names} look continuous, yet each is being read as the start of a "
            "{step:g}-fold step. If they are interpolated, give them no {@dilution}.",
            names=listing(names),
            step=step,
        )
        for step, names in found.items()
    ]
    if odd := _off_the_steps(measurements, groups, fold):
        hints.append(
            Message(
                "A few titres are off the steps of their dilution series ({titres}), and are being "
                "used as written. Correct any slip, in the data or with {@codes}.",
                titres="; ".join(odd[:5]),
            )
        )
    for hint in hints:
        warn(hint, DataWarning)
    return list(hints)


def _off_the_steps(
    measurements: Measurements, groups: dict[str, Integers], fold: Floats
) -> list[str]:
    titre, found = (measurements.censoring_code == INTERVAL) & ~np.isnan(fold), []
    for name, rows in groups.items():
        if len(rows := rows[titre[rows]]):
            odd = rows[strays(measurements.interval_lower[rows], float(fold[rows].min()))]
            if len(odd):
                found.append(f"{listing(np.unique(measurements.value[odd]).tolist())} for {name!r}")
    return found


def warn_about_marks(
    measurements: Measurements, groups: dict[str, Integers], marks: Integers
) -> None:
    """Point out readings below every mark of their biomarker, which may be half the limit."""
    if not marks.any():
        return
    codes, value = measurements.censoring_code, measurements.value
    read: Booleans = ((codes == NONE) | (codes == INTERVAL)) & np.isnan(measurements.lower_limit)
    for name, rows in groups.items():
        limits, readings = value[rows[marks[rows] == LEFT]], value[rows[read[rows]]]
        if len(limits) and len(readings) and readings.min() < limits.min():
            warn(
                "{name!r} has results marked '<{lowest:g}', yet a plain {reading:g} is being "
                "taken as a reading. If that is a code, declare it with {@codes}, or give "
                "{@lower_limit}.",
                DataWarning,
                name=name,
                lowest=limits.min(),
                reading=readings.min(),
            )
            return


def warn_about_limits(
    measurements: Measurements, groups: dict[str, Integers], scale: Scale
) -> None:
    """Point out a limit that looks like a code for another, at most once for each side."""
    for side, argument, limit in (
        (LEFT, "lower_limit", measurements.lower_limit),
        (RIGHT, "upper_limit", measurements.upper_limit),
    ):
        for what, code, edge in _codes(measurements, limit, groups, side, scale):
            word = "below" if side == LEFT else "above"
            warn(
                "{argument} is {code:g}, but no {what} lies between {lowest:g} and {highest:g}, "
                'so {code:g} looks like a code for "{word} {edge:g}". The limit is used as given. '
                "If the assay's limit is {edge:g}, pass that instead.",
                DataWarning,
                argument=Argument(argument),
                code=code,
                what=what,
                lowest=min(code, edge),
                highest=max(code, edge),
                word=word,
                edge=edge,
            )
            break


def _codes(
    measurements: Measurements, limit: Floats, groups: dict[str, Integers], side: int, scale: Scale
) -> Iterator[tuple[str, float, float]]:
    """Find limits parted by a wide gap from readings that begin abruptly, and where they begin."""
    value, codes = measurements.value, measurements.censoring_code
    at_limit = (codes == side) & (value == limit)
    candidates, counts = np.unique(limit[at_limit], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:10]
    for candidate in candidates[commonest[counts[commonest] >= 3]]:
        readings = (limit == candidate) & (codes == NONE)
        # All the biomarkers together show a shared code best, but hide one that is not shared.
        subsets = {"value": np.flatnonzero(readings)}
        for name, rows in groups.items():
            if np.count_nonzero(limit[rows[at_limit[rows]]] == candidate) >= _LEAST_PILE:
                subsets[f"value of {name}"] = rows[readings[rows]]
        for what, rows in subsets.items():
            if len(rows) == 0:
                continue
            inward = -side * measurements.interval_lower[rows]
            nearest = inward.argmin()
            gap = inward[nearest] + side * scale.to_model(np.array([candidate]))[0]
            if gap < _LEAST_GAP:
                continue
            inward -= inward[nearest]
            first = len(np.unique(inward[inward < _EDGE]))
            second = len(np.unique(inward[(inward >= _EDGE) & (inward < 2 * _EDGE)]))
            # The tail of a distribution thins out towards its end, and a cut-off does not.
            if first >= _LEAST_CROWD and second <= 2.5 * first:
                yield what, float(candidate), round_outwards(float(value[rows[nearest]]), side)


def round_outwards(reading: float, side: int) -> float:
    """Guess the limit from the most extreme reading, as 40 from 40.14."""
    step = 10.0 ** (np.floor(np.log10(abs(reading) or 1)) - 1)
    return float(side * np.ceil(side * reading / step) * step)
