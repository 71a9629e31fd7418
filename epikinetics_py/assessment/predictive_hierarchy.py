"""Test whether people's levels spread as widely as the hierarchy says that new people's would.

Each SD is fitted to its own kind of effect, but the kinds are taken to be independent. If those who
start high rise less, say, every fitted curve can be right and new people's still too far apart.
"""

import numpy as np
from scipy.special import chdtr, chdtrc

from epikinetics_py.arrays import Floats
from epikinetics_py.assessment.predictive_evidence import Question, Tested
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.messages import Message, Wording

_TIMES = (0.1, 0.5, 0.9)  # quantiles of the samples' times
_TINY = 1e-300


class Spread:
    """Weighs each person's effects by how far each moves the typical level at a few times.

    The weights depend on the shared parameters alone. Scaled to unit length, they give each person
    a standard Normal score under a right model, whatever the curve and the correlation.
    """

    def __init__(self, layout: Layout, biomarkers: tuple[str, ...]) -> None:
        self._layout = layout
        self._times = np.unique(np.quantile(layout.time, _TIMES, method="nearest"))
        self.question = Question(
            "spread_between_people",
            "People's levels of {place} differ {way} than new people's would in the model",
            Message(
                "No option links a person's baseline, rise and waning, though other "
                "{@participant_parameters} may help. Distrust answers about new people, such as "
                "shares above a threshold{check}.",
                check=Wording(", and see how far off they are with type='new'", ""),
            ),
            [f"{name} at time {time:.4g}" for name in biomarkers for time in self._times],
            ("less", "more"),
        )

    def test(self, shared: Floats, z: Floats) -> Tested:
        layout = self._layout
        typical = layout.additive(shared)[layout.places.population].T
        steps = np.zeros((len(layout.varying), *typical.shape))
        steps[np.arange(len(steps)), :, layout.varying] = layout.split(shared).participant_sd
        weights = self._levels(typical + steps) - self._levels(typical - steps)
        variance = (weights**2).sum(axis=0).ravel()
        scores = (layout.by_biomarker(z)[..., None] * weights).sum(axis=1)
        squares = (scores**2).sum(axis=0).ravel() / np.maximum(variance, _TINY)
        tail = np.minimum(chdtr(len(z), squares), chdtrc(len(z), squares))
        # At a time that no effect reaches, there is nothing to test.
        return Tested(np.where(variance > _TINY, np.log(2 * tail + _TINY), 0), squares - len(z))

    def _levels(self, predictors: Floats) -> Floats:
        """Turn predictors (Q, K, P) into levels (Q, K, time)."""
        q, k, _ = predictors.shape
        parameters = self._layout.parameters(predictors, np.arange(q * k).reshape(q, k, 1))
        return self._layout.curve.level(parameters, self._times)
