"""Find values that pile up at a biomarker's lowest or highest, where no limit is stated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.inputs.censoring import LEFT, RIGHT
from epikinetics_py.inputs.dilution import apparent_fold
from epikinetics_py.inputs.limit_warnings import round_outwards
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import Samples
from epikinetics_py.messages import Argument, Message

_MIN_PILE = 5  # Rows at the extreme.
_NEIGHBOUR_COUNT = 8
_MIN_LOG_LIKELIHOOD_GAIN = 5  # Of an open last step over a closed one.
_VISIT_COUNT = 12


@dataclass(frozen=True, eq=False)
class _Pile:
    """The ``rows`` at the extreme ``value``, and the limit that they seem to be beyond."""

    rows: Integers
    value: float
    limit: float
    is_stepped: bool


def find_pile_up(samples: Samples) -> Finding | None:
    """Find the first side on which values pile up, and propose the limit."""
    for side, argument in ((LEFT, "lower_limit"), (RIGHT, "upper_limit")):
        unlimited = np.isnan(samples.results.limits[side].to_numpy()) & ~samples.results.bounded
        piles = {
            label: pile
            for label, rows in samples.readings.items()
            if label not in samples.exact_extremes[argument] and unlimited[rows].any()
            if (pile := _find_pile(samples, rows[unlimited[rows]], side))
        }
        if piles:
            return _describe_piles(samples, piles, side, argument)
    return None


def find_second_limit(samples: Samples) -> Finding | None:
    """Find a very common value near an end of continuous readings, such as another lot's limit."""
    for label, rows in samples.readings.items():
        distinct, counts = np.unique(samples.values.number[rows], return_counts=True)
        index, beyond = int(counts.argmax()), counts.cumsum()
        outside = min(beyond[index] - counts[index], len(rows) - beyond[index])
        limit = samples.results.limits[LEFT if index == 0 else RIGHT].iloc[rows[0]]
        # At the extreme, with no limit, it is an ordinary pile-up.
        if (
            len(distinct) < 5 * _NEIGHBOUR_COUNT
            or outside > len(rows) / 10
            or (not outside and np.isnan(limit))
        ):
            continue
        if counts[index] >= _NEIGHBOUR_COUNT * np.delete(counts, [0, index, -1]).max():
            return Finding(
                Message(
                    "{label!r} has the value {value:g} far more often than any other, as if it "
                    "were a limit,",
                    label=label,
                    value=distinct[index],
                ),
                samples.mark_rows(rows[samples.values.number[rows] == distinct[index]]),
                [samples.values.column, samples.markers.column],
                Message(
                    "If limits differ between runs, give {@lower_limit} or {@upper_limit} as a "
                    "column, or declare the value with {@codes}."
                ),
            )
    return None


def _find_pile(samples: Samples, rows: Integers, side: int) -> _Pile | None:
    values, outward = samples.values.number[rows], side * samples.levels[rows]
    at_extreme = outward == outward.max()
    count = int(at_extreme.sum())
    if count < 3 or at_extreme.all():
        return None
    value, nearest = float(values[at_extreme][0]), float(side * np.max(side * values[~at_extreme]))
    # One person with an extreme level stays on the last step at every visit.
    people_count = len(pd.unique(samples.people.codes[rows[at_extreme]]))
    gap = outward.max() - outward[~at_extreme].max()
    is_marked = (samples.values.side == side) & (
        samples.markers.codes == samples.markers.codes[rows[0]]
    )
    marks = side * samples.values.number[is_marked]
    is_beyond_marks = len(marks) > 0 and side * value > marks.max()
    inner = outward[~at_extreme]
    fold = apparent_fold(outward[:: 1 + len(rows) // 2000]) or apparent_fold(
        inner[:: 1 + len(rows) // 2000]
    )
    distinct = np.unique(outward)
    step = np.log2(fold) if fold else np.median(np.diff(distinct))
    if fold or (step >= 0.5 and len(rows) >= 3 * len(distinct)):
        if len(marks) and not is_beyond_marks:
            return None
        steps = np.rint((outward.max() - outward) / step).astype(np.intp)
        is_pile = is_beyond_marks or (
            people_count >= _MIN_PILE
            and 2 * count >= np.sum(steps == 1)
            and (
                gap > 1.5 * step
                or _compute_open_step_gain(steps, samples.elapsed[rows]) > _MIN_LOG_LIKELIHOOD_GAIN
            )
        )
        limit = nearest if side == LEFT or gap > 1.5 * step else value
        return _Pile(rows[at_extreme], value, limit, True) if is_pile else None
    counts = np.unique(inner, return_counts=True)[1]
    is_only_tie = len(counts) >= 3 * _NEIGHBOUR_COUNT and counts[1:].max() == 1
    is_only_tie &= people_count >= 3
    nearby = counts[-_NEIGHBOUR_COUNT:]
    is_pile = len(counts) >= 4 and count >= max(_MIN_PILE, 4 * nearby.mean(), 2 * nearby.max() + 1)
    if not (is_pile or is_only_tie or is_beyond_marks):
        return None
    limit, spacings = value, np.diff(np.unique(inner)[-_NEIGHBOUR_COUNT:])
    if gap >= 0.9 or (gap >= 0.45 and len(spacings) and gap > 3 * spacings.mean()):
        # The value is a code, usually the limit over 2 or over the square root of 2.
        limit = round_outwards(nearest, side)
        if samples.scale.name == "natural" and side == LEFT and gap < 1.5:
            limit = min(float(f"{value * (2 if gap >= 0.99 else np.sqrt(2)):.2g}"), nearest)
    return _Pile(rows[at_extreme], value, limit, False)


def _compute_open_step_gain(steps: Integers, elapsed: Floats) -> float:
    """Return the gain in log likelihood from letting step 0 hold every level beyond it.

    ``steps`` counts inwards from the extreme. Each visit has a Normal distribution of its own,
    whose SD is not much less than that of the narrowest visit which lies clear of the extreme.
    """
    from scipy.special import ndtr

    edges = np.unique(np.quantile(elapsed, np.linspace(0, 1, _VISIT_COUNT + 1), method="lower"))
    visit, step_count = edges.searchsorted(elapsed), int(steps.max()) + 1
    counts = np.bincount(visit * step_count + steps, minlength=len(edges) * step_count)
    counts = counts.reshape(-1, step_count)
    counts = counts[counts.any(axis=1)]
    sizes, positions = counts.sum(axis=1), np.arange(step_count)
    variances = counts @ positions**2 / sizes - (counts @ positions / sizes) ** 2
    is_clear = (sizes >= _NEIGHBOUR_COUNT) & (counts[:, 0] < sizes / 3)
    narrowest = np.quantile(variances[is_clear], 0.25) - 1 / 12 if is_clear.any() else 1
    sds = 0.8 * np.sqrt(max(narrowest, 0.1)) * np.geomspace(1, 6, 10)
    means = np.arange(-6, step_count, 0.2)
    cumulative = ndtr((np.arange(step_count + 1) - 0.5 - means[:, None, None]) / sds[:, None])
    cumulative = cumulative.reshape(-1, step_count + 1)
    closed = np.diff(cumulative)
    opened = np.column_stack([cumulative[:, 1], closed[:, 1:]])
    best = [(counts @ np.log(p + 1e-12).T).max(axis=1).sum() for p in (opened, closed)]
    return float(best[0] - best[1])


def _describe_piles(samples: Samples, piles: dict[str, _Pile], side: int, argument: str) -> Finding:
    first, number = next(iter(piles.values())), samples.values.number
    is_shared = all((p.value, p.limit) == (first.value, first.limit) for p in piles.values())
    is_shared &= not np.any(side * number[~np.isnan(samples.levels)] > side * first.value)
    if is_shared and first.limit != first.value:
        mark = f"{'<' if side == LEFT else '>'}{first.limit:g}"
        censored = Argument("codes", {_simplify(first.value): mark})
    elif is_shared:
        censored = Argument(argument, _simplify(first.limit))
    else:
        limits = {k: _simplify(p.value if p.is_stepped else p.limit) for k, p in piles.items()}
        censored = Argument(argument, dict.fromkeys(samples.biomarker_labels) | limits)
    counts = [f"{len(p.rows):,} at {p.value:g} for {label}" for label, p in piles.items()]
    return Finding(
        Message(
            "Values pile up at their {end} ({counts}), and no limit is stated,",
            end="lowest" if side == LEFT else "highest",
            counts=", ".join(counts[:5]),
        ),
        samples.mark_rows(np.concatenate([pile.rows for pile in piles.values()])),
        [samples.values.column, samples.markers.column],
        Message(
            "A fit needs to know what they are. If they stand for results {beyond} the assay's "
            "limit, give that limit with {argument} or {@codes}: the values suggest {censored}. If "
            "they are readings, pass {exact}.",
            beyond="below" if side == LEFT else "above",
            argument=Argument(argument),
            censored=censored,
            exact=Argument(argument, False),
        ),
        confirmable=False,
    )


def _simplify(number: float) -> float:
    return int(number) if number.is_integer() else number
