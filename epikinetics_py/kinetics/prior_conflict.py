"""Warn, before any sampling, of data that plainly lie outside the priors.

The median of the samples at about one time is compared with curves drawn from the population
priors, and so is its change between any two times. Every doubt counts in the priors' favour.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.prior_draws import draw_population
from epikinetics_py.kinetics.prior_evidence import Readings
from epikinetics_py.kinetics.priors import Priors
from epikinetics_py.messages import Argument, Message, join_messages

_DRAWS = 2000
_TAIL = 0.0025  # The share of the priors' curves that each end of their range leaves out.
_LEVEL_SLACK, _CHANGE_SLACK = 1.0, 0.5  # In log2 units, for covariates and the curve's misfit.
_STRETCH = 0.5  # A change may also pass the range by this share. A wrong unit multiplies it.
_FEWEST_ROWS = 8
_MOST_GROUPS = 14


class Medians(NamedTuple):
    """Groups of rows in order of time, with bounds on each group's median level."""

    time: Floats
    least: Floats
    most: Floats


def conflict_between(
    priors: Priors, readings: Mapping[str, Readings], reference_value: float
) -> str | None:
    """Word one warning for all the biomarkers whose levels or changes are out of reach."""
    levels, changes, draws = {}, {}, {}
    for label, rows in readings.items():
        medians, own = _medians(rows), priors.for_biomarker(label)
        if not len(medians.time):
            continue
        if id(own) not in draws:
            draws[id(own)] = draw_population(own, _DRAWS, np.random.default_rng(0))
        curves = priors.curve.level(draws[id(own)], medians.time[:, None])
        if found := _odd_change(medians, curves):
            changes[label] = found
        if found := _odd_level(medians, curves, reference_value):
            levels[label] = found
    if not levels and not changes:
        return None
    parts = [f"The data for {listing(list(levels | changes))} lie outside the priors."]
    if levels:
        label, found = next(iter(levels.items()))
        parts.append(f"{label!r} {found}.")
    if changes:
        label, found = next(iter(changes.items()))
        parts.append(f"{label!r} {found}. Check the unit of time.")
    if priors.adaptive:
        parts.append("Widen the priors that you set, or leave them out so that they adapt.")
    else:
        parts.append(
            Message(
                "The standard priors suit neutralising titres, with time in days. Pass "
                "{remedy}, or give priors that suit the assay and the unit of time.",
                remedy=Argument("priors", "adaptive"),
            )
        )
    return join_messages(parts)


def _medians(rows: Readings) -> Medians:
    """Group the rows at exposure, and the others by doublings of time."""
    doubling = np.where(rows.time > 0, np.frexp(rows.time)[1], -np.inf)
    groups, counts = np.unique(doubling, return_counts=True)
    fullest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_GROUPS])
    found = []
    for group in groups[fullest][counts[fullest] >= _FEWEST_ROWS]:
        time, lower, upper = (np.sort(column[doubling == group]) for column in rows)
        # These ranks lie two standard errors from the median, whatever the distribution. Using
        # the intervals' outer ends makes the bounds hold wherever a censored value really lies.
        rank = int(len(time) / 2 - np.sqrt(len(time)))
        found.append((time[len(time) // 2], lower[rank], upper[-1 - rank]))
    return Medians(*np.reshape(found, (-1, 3)).T)


def _furthest_out(
    least: Floats, most: Floats, draws: Floats, slack: float, stretch: float = 0
) -> tuple[int, float, float, float] | None:
    """Find the quantity furthest outside its draws' range: its place, bound, and that range."""
    ordered, cut = np.sort(draws), int(_TAIL * _DRAWS)
    low, high = ordered[:, cut], ordered[:, -1 - cut]
    gap = np.maximum(least - high - stretch * abs(high), low - most - stretch * abs(low))
    if not (gap > slack).any():
        return None
    at = int(gap.argmax())
    return at, least[at] if least[at] > high[at] else most[at], low[at], high[at]


def _odd_level(medians: Medians, curves: Floats, reference_value: float) -> str | None:
    found = _furthest_out(medians.least, medians.most, curves, _LEVEL_SLACK)
    if found is None:
        return None
    at, *levels = found
    side = "at least" if levels[0] > levels[2] else "at most"
    if max(map(abs, levels)) < 50:
        bound, low, high = (_text(reference_value * 2**level) for level in levels)
    else:
        bound, low, high = (f"2^{level:.3g}" for level in levels)
    return (
        f"has a median of {side} {bound} at time {_text(medians.time[at])}, where the priors "
        f"expect {low} to {high}"
    )


def _odd_change(medians: Medians, curves: Floats) -> str | None:
    start, end = np.triu_indices(len(medians.time), 1)
    least, most = medians.least[end] - medians.most[start], medians.most[end] - medians.least[start]
    found = _furthest_out(least, most, curves[end] - curves[start], _CHANGE_SLACK, _STRETCH)
    if found is None:
        return None
    at, bound, low, high = found
    verb, side = "changes", "at least" if bound > high else "at most"
    if bound < min(low, 0):
        verb, side, bound, low, high = "falls", "at least", -bound, max(-high, 0), max(-low, 0)
    elif bound > max(high, 0):
        verb, low, high = "rises", max(low, 0), max(high, 0)
    return (
        f"{verb} by {side} {bound:.2g} doublings between times "
        f"{_text(medians.time[start[at]])} and {_text(medians.time[end[at]])}, where the priors "
        f"expect {low:.2g} to {high:.2g}"
    )


def _text(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
