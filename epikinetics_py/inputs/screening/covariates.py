"""Checks for covariates that hold codes, or that are the outcome."""

import math
import re

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.inputs.rows import listing
from epikinetics_py.inputs.screening.evidence import (
    find_upper_outliers,
    is_missing_code,
    match_name,
)
from epikinetics_py.inputs.screening.finding import Finding
from epikinetics_py.inputs.screening.subjects import Covariates, Outcome
from epikinetics_py.messages import Argument, Message

_ARM_NAMES = r"arm(?:cd|n)?|group|grp|treat[a-z]*|trt[a-z]*|rx|vaccin[a-z]*|regimen|product|placebo"
_OUTCOME_WORDS = "cases?|infected|breakthrough|died|dead|event|protected"
_LABEL_NAMES = (
    rf"{_ARM_NAMES}|site(?:id)?|cent(?:re|er)|region|country|race|ethnic[a-z]*|sex|gender|cohort|"
    r"[a-z]*type|strain|variant|brand|code|cat|category|class|id|batch|lot|plate|lab|clinic|village"
)
_QUANTITY_NAMES = (
    r"n|num|number|count|doses?|score|age|years?|months?|weeks?|days?|prior|previous|[a-z]+(?<![su])s|"
    r"grade|stage|ecog|size|parity|mcg|ug|mg|interval"
)
_MAX_GROUPS = 60
_MAX_UNNAMED_GROUPS = 8
_MIN_PEOPLE = 5


def find_covariate_codes(covariates: Covariates) -> Finding | None:
    """Find a missing-value code, or a value far outside the rest, in a numeric covariate."""
    for column, values in covariates.select_numeric():
        if not (found := _list_codes(values)) and values.min() >= 0:
            logs = np.log(np.where(values > 0, values, np.nan))
            outlying = np.logical_or.reduce(
                [find_upper_outliers(side * logs, None, np.log(3)) for side in (1, -1)]
            )
            found = np.unique(values[outlying]).tolist() or [0.0] * _is_zero_a_code(values)
        if found:
            rest = values[~np.isin(values, found)]
            return Finding(
                Message(
                    "The covariate {column!r} otherwise runs from {lowest:g} to {highest:g}, but "
                    "holds {codes}",
                    column=column.name,
                    lowest=rest.min(),
                    highest=rest.max(),
                    codes=listing(found),
                ),
                column.isin(found).to_numpy(),
                [column],
                "A code for a missing value, or a typing error, would hide the covariate's effect. "
                "Fill in the true values, or remove the rows.",
            )
    return None


def _is_zero_a_code(values: Floats) -> bool:
    """Say whether a few zeros lie far below a continuous measurement, such as a weight."""
    if not 0 < np.mean(values == 0) < 0.2:
        return False
    positive = np.unique(values[values > 0])
    return len(positive) >= 15 and bool(positive[0] > 0.5 * np.ptp(positive))


def _list_codes(values: Floats) -> list[float]:
    """Return the missing-value codes that a gap separates from the other values, at either end."""
    if not any(map(is_missing_code, (values.min(), values.max()))):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    is_code = np.zeros(len(distinct), dtype=bool)
    for end in (range(len(distinct) - 1, 0, -1), range(len(distinct))):
        for index in end[:3]:
            if not is_missing_code(distinct[index]) or (end.step > 0) != (distinct[index] < 0):
                break
            is_code[index] = True
    if len(rest := distinct[~is_code]) < 2:
        return []
    gaps = np.maximum(distinct - rest[-1], rest[0] - distinct) / np.ptp(rest)
    # The shorter a code and the rarer, the more easily it is a real value.
    cases = [
        ((distinct <= -7) & (rest[0] >= 0), 0.0),
        ((distinct == -1) & (rest[0] >= 2), 0.0),
        (np.abs(distinct) < 10, 1.5),
        ((counts >= 3) & (len(values) >= 20), 0.2),
        (np.abs(distinct) > 100, 0.5),
    ]
    min_gaps = np.select([case for case, _ in cases], [gap for _, gap in cases], 1.0)
    is_code &= gaps >= min_gaps
    kept = distinct[~is_code]
    return [float(value) for value in distinct[is_code] if not kept[0] < value < kept[-1]]


def find_group_codes(covariates: Covariates) -> Finding | None:
    """Find whole numbers that label groups, but would get one slope."""
    formula = covariates.formula
    plain = {factor.name for factor in formula.factors if factor.is_column}
    for column, values in covariates.select_numeric():
        name = str(column.name)
        if name not in plain or (values[:1000] % 1).any():
            continue
        levels = np.sort(pd.unique(values))
        if not 3 <= len(levels) <= _MAX_GROUPS or (levels % 1).any():
            continue
        sizes = np.bincount(levels.searchsorted(values))
        # A count or a score thins out towards its highest value, and numbered groups do not.
        is_even = 4 * sizes[-1] > sizes.max()
        is_consecutive = levels[0] in (0, 1) and np.ptp(levels) == len(levels) - 1
        is_numbered = is_even and (
            is_consecutive
            or (
                levels[0] > 100
                and np.ptp(levels) > 90
                and (levels % 5).any()
                and sizes.min() >= _MIN_PEOPLE
            )
        )
        is_label = match_name(name, _LABEL_NAMES) and not match_name(
            name, "n|num|number|count|doses?|size|days|weeks|months|years"
        )
        if is_label or (
            is_numbered
            and len(levels) <= min(_MAX_UNNAMED_GROUPS, len(values) / 3)
            and not match_name(name, _QUANTITY_NAMES)
        ):
            term = rf"`{re.escape(name)}`|(?<![\w.`]){re.escape(name)}(?![\w.`])"
            return Finding(
                Message(
                    "The covariate {column!r} would get one slope, but looks like labels of "
                    "groups: it is one of {levels}",
                    column=name,
                    levels=listing(levels.tolist(), 8),
                ),
                np.ones(len(column), dtype=bool),
                [column],
                Message(
                    "To compare the groups, pass {groups}.",
                    groups=Argument("formula", re.sub(term, r"factor(\g<0>)", formula.text)),
                ),
            )
    return None


def find_outcome_covariate(outcome: Outcome) -> Finding | None:
    """Find a covariate that restates whether or when the event happened."""
    follow_up = outcome.follow_up
    had_event, count = follow_up.had_event, int(follow_up.had_event.sum())
    if min(count, len(had_event) - count) < 2:
        return None
    for name, column in outcome.covariates.items():
        codes, levels = pd.factorize(column)
        # A fully effective vaccine in a challenge study also separates the outcomes.
        is_arm = match_name(name, _ARM_NAMES) and not any(
            match_name(level, _OUTCOME_WORDS) for level in levels[:10]
        )
        if len(levels) <= 10 and not is_arm:
            shares = np.bincount(codes, had_event) / np.bincount(codes)
            wrong = (shares[codes] > 0.5) != had_event
            is_close = max(wrong[had_event].mean(), wrong[~had_event].mean()) <= 0.05
            log_orders = (
                math.lgamma(len(codes) + 1)
                - math.lgamma(count + 1)
                - math.lgamma(len(codes) - count + 1)
            )
            restates = is_close and len(levels) * math.log(2) - log_orders < math.log(1e-3)
        else:
            restates = (
                column.dtype.kind in "iuf"
                and count >= _MIN_PEOPLE
                and min(np.ptp(follow_up.exit), np.ptp(column.to_numpy())) > 0
                and np.corrcoef(column, follow_up.exit)[0, 1] > 0.999
            )
        if restates:
            return Finding(
                Message("The covariate {column!r} equals the outcome", column=name),
                had_event,
                [column, follow_up.times["time"].column],
                "A model that is given the outcome cannot estimate what leads to it. Remove the "
                "covariate from the formula.",
            )
    return None
