"""Recognise a dilution series from its values, where no ``dilution`` is given."""

from collections.abc import Mapping

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.choices import AUTO, Choice, Choices
from epikinetics_py.inputs.dilution import apparent_fold
from epikinetics_py.inputs.limits import Limit
from epikinetics_py.inputs.screening.subjects import Samples

_MAX_ROWS = 2000  # of each biomarker
_STEP_TOLERANCE = 0.05  # in log2 units


def choose_dilution(given: Limit, defaults: str, samples: Samples) -> tuple[Limit, Choices]:
    """Return the ``dilution`` to use, and a record of it if a series was recognised."""
    if given is not None and not (isinstance(given, str) and given == AUTO):
        return given, ()
    if defaults == "r":
        return False, ()
    levels: dict[str, Floats] = {label: np.empty(0) for label in samples.biomarker_labels}
    for label, rows in samples.readings.items():
        levels[label] = samples.levels[rows[:: 1 + len(rows) // _MAX_ROWS]]
    found = {label: fold for label in levels if (fold := apparent_fold(levels[label]))}
    if not found:
        return None, ()
    # A mostly censored biomarker has too few readings to show the series that the others follow.
    folds = {
        label: found.get(label) or _match_series(levels[label], levels, found) for label in levels
    }
    parts = [
        f"{', '.join(label for label in folds if folds[label] == fold)} lie on {fold}-fold steps"
        for fold in sorted(set(found.values()))
    ]
    evidence = (
        f"The readings of {', and those of '.join(parts)}, so each stands for the range up to the "
        "next step."
    )
    distinct = set(folds.values())
    value = distinct.pop() if len(distinct) == 1 else folds
    return value, (Choice("dilution", value, evidence),)


def _match_series(
    readings: Floats, levels: Mapping[str, Floats], folds: Mapping[str, int]
) -> int | None:
    """Return the fold of another biomarker's series on whose steps all ``readings`` lie."""
    for label, fold in sorted(folds.items(), key=lambda item: item[1]):
        steps = (readings - np.quantile(levels[label], 0.5, method="lower")) / np.log2(fold)
        if (np.abs(steps - np.rint(steps)) * np.log2(fold) < _STEP_TOLERANCE).all():
            return fold
    return None
