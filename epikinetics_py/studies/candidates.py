"""The designs that a study compares: each sample size, with each schedule and each assay."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from epikinetics_py.checks import check_count, check_entries, check_number, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.messages import to_argument

ASSAY = ("lower_limit", "upper_limit", "dilution")
USUAL_ASSAY = "usual"


@dataclass(frozen=True, eq=False)
class Candidate:
    """One design.

    Attributes
    ----------
    name
        The number of participants, and the names of the schedule and the assay.
    arguments
        What `simulate_cohort` is told of it.
    """

    name: tuple[int, str, str]
    arguments: Mapping[str, Any]


def candidates(participants: Any, visits: Any, assays: Any, **shared: Any) -> list[Candidate]:
    """Cross `design_study`'s choices. `simulate_cohort` checks the days and limits themselves."""
    given = (
        check_sequence(participants, "participants") if np.ndim(participants) else [participants]
    )
    sizes = [check_count(size, "participants") for size in given]
    if not sizes or len(set(sizes)) < len(sizes):
        raise InputError(
            "{@participants} must list different sample sizes, not {participants!r}.",
            participants=participants,
        )
    return [
        Candidate(
            (size, schedule, assay), {"participants": size, "visits": days, **limits, **shared}
        )
        for size, (schedule, days), (assay, limits) in product(
            sorted(sizes), _schedules(visits).items(), _assays(assays).items()
        )
    ]


def named(given: Mapping[Any, Any], argument: str) -> dict[str, Any]:
    """Require a mapping that is not empty, and has text for its keys."""
    if not given or not all(isinstance(name, str) and name.strip() for name in given):
        raise InputError(
            "{argument} must have one or more entries, each named with text.",
            argument=to_argument(argument),
        )
    return dict(given)


def _schedules(given: Any) -> dict[str, list[float]]:
    def days(schedule: Any) -> list[float]:
        return [check_number(day, "visits") for day in check_sequence(schedule, "visits")]

    if isinstance(given, Mapping):
        return {name: days(schedule) for name, schedule in named(given, "visits").items()}
    listed = check_sequence(given, "visits")
    schedules = map(days, listed if any(map(np.iterable, listed)) else [listed])
    return {", ".join(f"{day:g}" for day in schedule): schedule for schedule in schedules}


def _assays(given: Any) -> dict[str, dict[str, Any]]:
    if given is None:
        return {USUAL_ASSAY: {}}
    if not isinstance(given, Mapping) or any(name in ASSAY for name in given):
        raise InputError(
            "{@assays} must name each assay, as in {{'ELISA': {{'lower_limit': 20, 'upper_limit': "
            "1280}}}}, not be {given!r}.",
            given=given,
        )
    return {
        name: check_entries(limits, to_argument("assays", name), ASSAY)
        for name, limits in named(given, "assays").items()
    }
