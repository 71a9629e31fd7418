"""Notice a fit that works round the perfect correlation between biomarkers.

Where biomarkers deviate independently, a perfect correlation can give one the effects on the
baseline and another those on the boost. Its residuals then look right, but its SDs mislead.
"""

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.assessment.predictive_evidence import suggest_option
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.messages import Message

_LOW = 0.6  # a correlation, which would be near 1 if the biomarkers had like SDs
_SURE = 0.95  # of the draws
_FEWEST_PEOPLE = 10


class Lockstep:
    """Gathers each draw's correlations between the biomarkers' deviations, at a typical time."""

    def __init__(self, layout: Layout, biomarkers: tuple[str, ...]) -> None:
        people, k, _ = layout.shape
        self._layout, self._biomarkers, self._time = layout, biomarkers, np.median(layout.time)
        self._applies = k > 1 and layout.blocks == 1 and people >= _FEWEST_PEOPLE
        self._low, self._draws = np.zeros((k, k)), 0

    def add(self, shared: Floats, z: Floats) -> None:
        if not self._applies:
            return
        layout, (people, k, _) = self._layout, self._layout.shape
        series = np.arange(people * k).reshape(people, k)
        own, typical = (
            layout.curve.level(layout.parameters(predictors, series), np.array(self._time))
            for predictors in (layout.predictors(shared, z), layout.predictors(shared))
        )
        products = (own - typical).T @ (own - typical)
        size = np.sqrt(products.diagonal())
        self._low += products < _LOW * np.outer(size, size)
        self._draws += 1

    def hint(self) -> str | None:
        """Name the pair that is most surely out of step, if any is."""
        if not self._applies or self._low.max() < _SURE * self._draws:
            return None
        first, second = (self._biomarkers[at] for at in divmod(self._low.argmax(), len(self._low)))
        return Message(
            "The fit has {first} and {second} vary between people in different parts of the "
            "curve. That is how this model imitates biomarkers that do not deviate in step, and it "
            "distorts the SDs between people. {remedy}",
            first=first,
            second=second,
            remedy=suggest_option("biomarker_correlation", "fitted"),
        )
