"""Titres to compare curves with: one for all biomarkers, or one for each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_number
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.coverage import Coverage
from epikinetics_py.kinetics.effects import Effects
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.selection import Labels, choose_labels
from epikinetics_py.messages import to_argument

Threshold = float | Mapping[str, float]


@dataclass(frozen=True)
class Thresholds:
    """A titre for some of a fit's biomarkers, by name."""

    titres: Mapping[str, float]

    @classmethod
    def checked(cls, threshold: Threshold, prepared: PreparedData) -> "Thresholds":
        """Require a titre above 0, or a mapping (or Series) from biomarkers to such titres."""
        known = prepared.biomarkers
        if not isinstance(threshold, Mapping | pd.Series):
            return cls(dict.fromkeys(known, check_number(threshold, "threshold", above=0)))
        choose_labels(list(threshold.keys()), known, "threshold")
        return cls(
            {
                known[choose_labels([name], known, "threshold")[0]]: check_number(
                    titre, to_argument("threshold", name), above=0
                )
                for name, titre in threshold.items()
            }
        )

    def select(self, biomarkers: Labels) -> Labels:
        """Return the biomarkers asked for, or else those that have a threshold."""
        return list(self.titres) if biomarkers is None else biomarkers

    def column(self, effects: Effects) -> Floats:
        """Return the titres of the chosen biomarkers, shaped (biomarker, 1)."""
        names = _names(effects)
        if missing := [name for name in names if name not in self.titres]:
            raise InputError(
                "{@threshold} has no titre for {missing}. Add one.", missing=listing(missing)
            )
        return np.array([[self.titres[name]] for name in names])

    def levels(self, effects: Effects) -> Floats:
        """Return `column` in log2 units."""
        levels: Floats = np.log2(self.column(effects)) - np.log2(effects.prepared.reference_value)
        return levels

    def text(self, *chosen: Effects) -> str:
        """Write the thresholds of the chosen biomarkers for a sentence."""
        texts = {name: f"{self.titres[name]:,g}" for some in chosen for name in _names(some)}
        if len(set(texts.values())) == 1:
            return next(iter(texts.values()))
        return f"its threshold ({', '.join(f'{name} {text}' for name, text in texts.items())})"


def time_above(rises: Floats, falls: Floats) -> Floats:
    """Return the time between a curve's crossings, which is 0 if it never gets above."""
    return np.maximum(falls - rises, 0)


def mark_crossings(coverage: Coverage, rises: Floats, falls: Floats) -> tuple[Booleans, Booleans]:
    """Mark crossings outside the data. A curve that never gets above has none to mark."""
    is_unobserved = (coverage.first > coverage.last)[..., None]
    return (
        (coverage.mark_times(rises) & np.isfinite(rises)) | is_unobserved,
        (coverage.mark_times(falls) & (falls > 0)) | is_unobserved,
    )


def _names(effects: Effects) -> list[str]:
    return [effects.prepared.biomarkers[at] for at in effects.biomarkers]
