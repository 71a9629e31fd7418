"""The ways in which a kinetics model may be wrong, each tested on one draw's residuals."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr
from scipy.stats import kurtosistest

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.assessment.predictive_bins import Bins
from epikinetics_py.assessment.predictive_evidence import (
    Question,
    Tested,
    count_test,
    normal_test,
    people_test,
    products_test,
    suggest_option,
)
from epikinetics_py.assessment.predictive_hierarchy import Spread
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.replicates import Assay
from epikinetics_py.messages import Message, join_messages

_FURTHEST = 3  # SDs, past which a residual counts no more, except in the check of the tails
_FEWEST_FOR_TAILS = 20


class Draw(NamedTuple):
    """Each row's residual on the Normal scale, latent level and noise SD, and the parameters."""

    residual: Floats
    level: Floats
    sd: Floats
    z: Floats
    shared: Floats

    @property
    def bounded(self) -> Floats:
        return self.residual.clip(-_FURTHEST, _FURTHEST)


Test = tuple[Question, Callable[[Draw], Tested]]


class Misfit:
    """The tests that apply to some prepared data, given the spans of time to look at."""

    def __init__(self, prepared: PreparedData, layout: Layout, assay: Assay, bins: Bins) -> None:
        self._prepared, self._layout, self._assay, self._bins = prepared, layout, assay, bins
        self._people, self._k, _ = layout.shape
        self._person, self._marker = np.divmod(layout.series, self._k)
        time = prepared.observations["time_since_exposure"].to_numpy(float)
        self._bin = bins.containing(time)
        self._cell = self._marker * len(bins) + self._bin
        visit = np.unique(self._person + 1j * time, return_inverse=True)[1]
        self._nests = [
            _Nest(self._person, key)
            for key in (self._person, layout.series, visit, visit * self._k + self._marker)
        ]
        self._paired: tuple[Draw | None, list[Tested]] = None, []

    def tests(self) -> list[Test]:
        tests = [self._time_trend(), *self._noise(), *self._people_tests()]
        if self._prepared.participant_parameters:
            spread = Spread(self._layout, self._prepared.biomarkers)
            tests.append((spread.question, lambda draw: spread.test(draw.shared, draw.z)))
        if self._prepared.design.labels:
            tests.append(self._covariates())
        if np.isfinite([self._assay.range_lower, self._assay.range_upper]).any():
            tests.append(self._censoring())
        return tests

    def _time_trend(self) -> Test:
        prepared, spans = self._prepared, self._bins.labels
        others = {"two_slopes": "power_law", "one_slope": "two_slopes", "power_law": "two_slopes"}
        nests = [(self._cell, self._k * len(spans))]
        places = [f"{name} {span}" for name in prepared.biomarkers for span in spans]
        if self._k > 1:
            nests.append((self._bin, len(spans)))
            places += [f"all biomarkers {span}" for span in spans]
        offsets = np.cumsum([0, *(size for _, size in nests)])
        place = np.concatenate([key + at for (key, _), at in zip(nests, offsets, strict=False)])
        nest = _Nest(place, place * self._people + np.tile(self._person, len(nests)))
        people = np.bincount(nest.outer, minlength=len(places)).astype(float)

        def test(draw: Draw) -> Tested:
            score = np.tile(draw.bounded, len(nests))
            total = _sums(place, score, len(places))
            return people_test(total, nest.squares(score, len(places)), people)

        other_causes = (
            "A late rise may be a further exposure, and priors that do not suit can also do this."
        )
        question = Question(
            "time_trend",
            "The curve misses a trend over time: results for {place} are {way} than it predicts",
            join_messages([suggest_option("curve", others[prepared.curve.name]), other_causes]),
            places,
        )
        return question, test

    def _noise(self) -> list[Test]:
        prepared = self._prepared
        robust: str = suggest_option("noise", "student_t")
        if prepared.noise.name == "student_t":
            robust = "The noise is Student-t already, so look for slips or undeclared codes."
        shape = Question(
            "distribution",
            "The residuals do not follow the model's distribution of noise",
            Message(
                "Mend any other finding first, and see that every limit and dilution series is "
                "declared ({@lower_limit}, {@upper_limit}, {@dilution})."
            ),
        )
        by_level = Question(
            "noise_by_level",
            "The noise is larger at {way} titres",
            Message(
                "No option models this. If readings near an end of the assay's range are "
                "unreliable, censor them with {@lower_limit} or {@upper_limit}."
            ),
        )
        tests: list[Test] = [(shape, _uniformity), (by_level, self._noise_by_level)]
        if len(self._marker) >= _FEWEST_FOR_TAILS:
            sentence = "More results lie far from their curves than the noise allows"
            tests.append((Question("heavy_tails", sentence, robust), self._tails))
        if self._k > 1 and not prepared.noise_by_biomarker:
            question = Question(
                "noise_by_biomarker",
                "{place} is {way} than the other biomarkers",
                suggest_option("noise_by_biomarker", True),
                prepared.biomarkers,
                ("less noisy", "noisier"),
            )
            tests.append((question, self._noise_by_biomarker))
        return tests

    def _tails(self, draw: Draw) -> Tested:
        # Unequal noise would pass for heavy tails unless each biomarker had its own scale. Rows
        # near and past a limit need theirs too, since their residuals come partly from the model.
        inside = np.minimum(
            draw.level - self._assay.range_lower, self._assay.range_upper - draw.level
        )
        kind = 3 * self._marker + np.digitize(inside / draw.sd, (-0.5, 1))
        scaled = draw.residual / np.sqrt(_means(draw.residual**2, kind))
        z = np.atleast_1d(kurtosistest(scaled, axis=None).statistic)
        return Tested(log_ndtr(-z), z)

    def _noise_by_biomarker(self, draw: Draw) -> Tested:
        size, rows = np.abs(draw.bounded), np.bincount(self._marker, minlength=self._k)
        total = _sums(self._marker, size - size.mean(), self._k)
        return normal_test(total, size.var() * rows * (1 - rows / len(size)))

    def _noise_by_level(self, draw: Draw) -> Tested:
        size, level = (x - _means(x, self._marker) for x in (np.abs(draw.bounded), draw.level))
        scores = _sums(self._person, size * level, self._people)
        return people_test(scores.sum(), scores @ scores, np.array(np.count_nonzero(scores), float))

    def _people_tests(self) -> list[Test]:
        prepared = self._prepared
        fixed = [p for p in prepared.curve.parameters if p not in prepared.participant_parameters]
        personal = Question(
            "participants",
            "People stay above or below their own curves, so they differ more than the model lets",
            Message(
                "Add to {@participant_parameters}, which leaves out {fixed}.",
                fixed=", ".join(fixed),
            )
            if fixed
            else Message(
                "Every parameter varies already, so try another {@curve} or wider priors."
            ),
        )
        questions = {0: personal}
        if self._k > 1:
            questions[1] = Question(
                "shared_noise",
                "Biomarkers measured in the same sample err together",
                "No option models this, and intervals may be too narrow. If it matters, fit each "
                "biomarker alone.",
            )
        if self._k > 1 and prepared.biomarker_correlation == "perfect":
            questions[2] = Question(
                "biomarker_correlation",
                "A person's biomarkers do not deviate in step: one stays high while another is low",
                suggest_option("biomarker_correlation", "fitted"),
            )
        return [(question, partial(self._pairs, at)) for at, question in questions.items()]

    def _pairs(self, which: int, draw: Draw) -> Tested:
        if self._paired[0] is not draw:
            self._paired = draw, self._products(draw.bounded - _means(draw.bounded, self._cell))
        return self._paired[1][which]

    def _products(self, score: Floats) -> list[Tested]:
        """Test the products of a person's residuals: across visits, within them, and by series.

        If signs are random, such a sum has twice the same sum of the squares as its variance.
        """
        whole, series, visit, own = (
            np.array([nest.squares(score**power, self._people) for power in (1, 2)])
            for nest in self._nests
        )
        neither = whole - series - visit + own  # another biomarker, at another visit
        # Whole visits are the units here, so noise that a sample's biomarkers share does not count.
        across = visit[0] ** 2 - self._nests[2].squares(score, self._people, power=4)
        # Misfit that a person's biomarkers share cancels in the last test.
        weight = 1 / max(self._k - 1, 1)
        apart = series - own + np.array([[-weight], [weight**2]]) * neither
        return [
            products_test(total, 2 * squares)
            for total, squares in ((whole[0] - visit[0], across), visit - own, apart)
        ]

    def _covariates(self) -> Test:
        prepared, layout = self._prepared, self._layout
        design = layout.design - layout.design.mean(axis=0)
        # Effects of their own let each biomarker take up what a shared covariate effect misses.
        with_effects = layout.blocks > 1
        markers = prepared.biomarkers * (1 + with_effects * len(layout.varying))

        def test(draw: Draw) -> Tested:
            sums = np.bincount(layout.series, draw.bounded, self._people * self._k)
            scores = np.hstack([sums.reshape(-1, self._k), *[draw.z] * with_effects])
            people = np.tile(np.count_nonzero(scores, axis=0), design.shape[1]).astype(float)
            total, squares = design.T @ scores, design.T**2 @ scores**2
            return people_test(total.ravel(), squares.ravel(), people)

        question = Question(
            "covariates",
            "The model misses part of the effect of {place}",
            suggest_option("covariates_by_biomarker", True)
            if self._k > 1 and not prepared.covariates_by_biomarker
            else Message("Let covariates act on more of the curve, with {@covariate_parameters}."),
            [f"{label} on {name}" for label in prepared.design.labels for name in markers],
        )
        return question, test

    def _censoring(self) -> Test:
        layout, assay = self._layout, self._assay
        limits = np.stack([assay.range_lower, assay.range_upper])
        side, row = np.nonzero(np.isfinite(limits))
        limit, place = limits[side, row], 2 * self._marker[row] + side
        censored = np.isinf([layout.lower, layout.upper])[side, row]

        def test(draw: Draw) -> Tested:
            chance = layout.noise.cdf((1 - 2 * side) * (limit - draw.level[row]) / draw.sd[row])
            terms = censored - chance, chance * (1 - chance)
            return count_test(*(_sums(place, term, 2 * self._k) for term in terms))

        sides = ("below the lower limit", "above the upper limit")
        question = Question(
            "censoring",
            "{way} results for {place} than the model predicts",
            "See that the limit is where the assay stops reading, and that no code for a missing "
            "result counts as censored.",
            [f"{name} lie {where}" for name in self._prepared.biomarkers for where in sides],
            ("Fewer", "More"),
        )
        return question, test


class _Nest:
    """Rows in groups that share an ``inner`` key, each of which lies in one ``outer`` group."""

    def __init__(self, outer: Integers, inner: Integers) -> None:
        _, first, self.inner = np.unique(inner, return_index=True, return_inverse=True)
        self.outer = outer[first]

    def squares(self, score: Floats, size: int, *, power: int = 2) -> Floats:
        """Sum the squares (or other power) of the inner groups' totals within each outer group."""
        return _sums(self.outer, np.bincount(self.inner, score) ** power, size)


def _uniformity(draw: Draw) -> Tested:
    """Kolmogorov's test, with the Dvoretzky-Kiefer-Wolfowitz bound for its p-value."""
    rows = len(draw.residual)
    gaps = ndtr(np.sort(draw.residual)) - (np.arange(rows) + 0.5) / rows
    gap = np.abs(gaps).max(keepdims=True) + 0.5 / rows
    return Tested(np.log(2) - 2 * rows * gap**2, gap)


def _sums(group: Integers, values: Any, groups: int) -> Floats:
    return np.bincount(group, values, groups).astype(float)


def _means(values: Floats, group: Integers) -> Floats:
    """The mean of each row's group."""
    means: Floats = np.bincount(group, values)[group] / np.bincount(group)[group]
    return means
