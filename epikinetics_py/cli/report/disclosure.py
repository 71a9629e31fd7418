"""Keep individuals' dates out of a report that is made without ``participant_ids``."""

import re
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from epikinetics_py.cli.report.request import COMMAND, Request
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.kinetics.answers.calendar import NobodyCountedError
from epikinetics_py.kinetics.answers.cohort import CohortTrajectory, cohort_trajectory
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.loading import AnyFit
from epikinetics_py.protection.fit import ProtectionFit

MIN_PEOPLE = 5

_DATE = re.compile(r"(?<![\w-])(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?:[ T]\d\d:[\d:.+-]*\d)?(?![\w-])")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def build_date_mask(fit: AnyFit, request: Request) -> Callable[[str], str]:
    """Return a function that rounds the dates in a text to a third of a month.

    A hazard on the calendar starts at one person's exposure, breaks at others' infections and ends
    with the last one's follow-up. Dates that the user typed, as options or labels, are kept.
    """
    if request.participant_ids or not (isinstance(fit, ProtectionFit) and fit.prepared.clock.dated):
        return str
    prepared = fit.prepared
    typed = [fit.computation.get(COMMAND, ""), *prepared.biomarkers]
    for design in (prepared.design, prepared.hazard_design):
        typed += [label_text(level) for levels in design.levels.values() for level in levels]
    kept = {date[0] for text in typed for date in _DATE.finditer(text)}

    def round_date(date: re.Match[str]) -> str:
        year, month, day = date.groups()
        third = "early" if int(day) <= 10 else "mid" if int(day) <= 20 else "late"
        return date[0] if date[0] in kept else f"{third} {_MONTHS[int(month) - 1]} {year}"

    return lambda text: _DATE.sub(round_date, text)


def compute_coarse_trajectory(fit: KineticsFit) -> CohortTrajectory | None:
    """Return the cohort's titre on the 1st and 15th of each month, or None if too few count.

    A daily series steps on each person's date of exposure, in its count and in its mean. Dates with
    fewer than `MIN_PEOPLE` are emptied, and counts are rounded down to a multiple of that.
    """
    sampled = fit.prepared.observations["observation_time"].dt.tz_localize(None)
    dates = pd.date_range(sampled.min().normalize(), sampled.max(), freq="SMS")
    if dates.empty:
        return None
    try:
        answer = cohort_trajectory(fit, dates=dates)
    except NobodyCountedError:  # Its message has the first and the last date of exposure.
        return None
    table = answer.data
    if table["people"].max() < MIN_PEOPLE:
        return None
    table.loc[table["people"] < MIN_PEOPLE, ["mean", "median", "lower", "upper"]] = float("nan")
    for name in ("people", "people_extrapolated"):
        table[name] -= table[name] % MIN_PEOPLE
    statement = f"{answer.statement}; counts are rounded down to a multiple of {MIN_PEOPLE}"
    return replace(answer, statement=statement, _summary=table)
