"""The ways in which a hazard may be wrong, each tested on one draw's expected counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.assessment.predictive_bins import Bins, list_ranges
from epikinetics_py.assessment.predictive_evidence import Question, Tested, count_test, normal_test
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.groups import grouping_variables, groups_by
from epikinetics_py.inputs.rows import show
from epikinetics_py.messages import Argument, Message
from epikinetics_py.survival.breaks import format_breaks
from epikinetics_py.survival.profiles import settings

_MOST_GROUPS = 12
_TINY = 1e-300
_QUARTERS = [f"the {rank} quarter of titres" for rank in ("lowest", "second", "third", "highest")]


@dataclass(frozen=True, eq=False)
class Classes:
    """A way to sort people: the classes' ``labels``, and each person's ``position`` among them."""

    labels: list[str]
    position: Integers

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.position, values, len(self.labels)) + 0.0


class Counts(NamedTuple):
    """Events (class, span of time) that happened, and that a draw expects of the time at risk."""

    observed: Floats
    expected: Floats


def hazard_tests(
    sortings: list[Classes], bins: Bins, suggested_breaks: Sequence[float], *, by_titre: bool
) -> list[tuple[Question, Callable[[Counts], Tested]]]:
    """The tests of `Counts` whose classes are the ``sortings``', then any quarters of titres."""
    labels = [label for classes in sortings[1:] for label in classes.labels]
    remedy = Message("Add {@breaks} in and around that span.")
    if suggested_breaks:
        example = Argument("breaks", format_breaks(suggested_breaks))
        remedy = Message("Let it change, as with {example}.", example=example)
    over_time = Question(
        "hazard_over_time",
        "The baseline hazard changes more than the model lets it: there are {way} events "
        "{place} than it predicts",
        remedy,
        [*bins.range_labels, "in all"],
        ("fewer", "more"),
    )
    proportional = Question(
        "proportional_hazards",
        "The hazard ratio is not constant: against the rest, the hazard for {place} {way} "
        "over time",
        "The fitted ratio is an average over follow-up. Fit the groups apart, or fit early and "
        "late follow-up apart.",
        labels + _QUARTERS * by_titre,
        ("falls", "rises"),
    )
    form = Question(
        "covariates",
        "There are {way} events for {place} than the model predicts",
        "Try a transform or an interaction in the formula.",
        labels,
        ("fewer", "more"),
    )
    titre = Question(
        "titre_effect",
        "Each doubling does not protect alike: there are {way} events in {place} than predicted",
        "No option models this, so read the protection curve as an average over titres.",
        _QUARTERS * by_titre,
        ("fewer", "more"),
    )
    tests: list[tuple[Question, Callable[[Counts], Tested]]] = [
        (over_time, _over_time),
        (proportional, _trends),
        (form, partial(_by_class, slice(len(labels)))),
        (titre, partial(_by_class, slice(len(labels), None))),
    ]
    return [(question, test) for question, test in tests if question.places]


def plotted_groups(design: Design) -> Classes:
    """The combinations of as many of the categories as leave few enough to plot."""
    names = grouping_variables(design)
    while len((found := groups_by(design, names))[0]) > _MOST_GROUPS:
        names.pop()
    return Classes(settings(found[0]) if names else ["everyone"], found[1][design.pattern])


def sortings_of(design: Design, groups: Classes) -> list[Classes]:
    """Everyone together, then each variable's levels or quarters, and then their combinations."""
    sortings = [Classes(["everyone"], np.zeros_like(groups.position))]
    categories = grouping_variables(design)
    for name in design.variables:
        if name in categories:
            table, group = groups_by(design, [name])
            sortings.append(Classes(settings(table), group[design.pattern]))
        else:
            quarter = pd.qcut(design.units[name], 4, labels=False, duplicates="drop").fillna(0)
            ends = (
                design.units[name]
                .groupby(quarter, observed=True)
                .agg(["min", "max"])
                .to_numpy(float)
            )
            labels = [f"{name} from {show(round(a, 3))} to {show(round(b, 3))}" for a, b in ends]
            sortings.append(Classes(labels, np.unique(quarter, return_inverse=True)[1]))
    return sortings + [groups] * (len(categories) > 1)


def titre_quarters(titres: Floats) -> Classes:
    return Classes(_QUARTERS, np.searchsorted(np.quantile(titres, [0.25, 0.5, 0.75]), titres))


def _over_time(counts: Counts) -> Tested:
    """Test the share of all events in each range of consecutive bins, and then the total.

    A trend or an epidemic covers several bins, and may be significant in none of them.
    """
    observed, expected = (np.append(0, part[0].cumsum()) for part in counts)
    first, last = list_ranges(len(observed) - 1)
    total, inside = observed[-1], observed[last] - observed[first]
    share = ((expected[last] - expected[first]) / max(expected[-1], _TINY)).clip(0, 1)
    tail = np.minimum(bdtr(inside, int(total), share), bdtr(total - inside, int(total), 1 - share))
    overall = count_test(observed[-1:] - expected[-1:], expected[-1:])
    return Tested(
        np.append(np.log(2 * tail + _TINY), overall.log_p),
        np.append(inside - total * share, overall.direction),
    )


def _given_totals(counts: Counts) -> tuple[Floats, Floats]:
    """Each class's excess of events and its variance, given how many came in each span.

    So a wrong baseline hazard does not pass for a wrong effect.
    """
    share = (counts.expected[1:] / np.maximum(counts.expected[0], _TINY)).clip(0, 1)
    events = counts.observed[0]
    return counts.observed[1:] - events * share, events * share * (1 - share)


def _by_class(classes: slice, counts: Counts) -> Tested:
    excess, variance = _given_totals(counts)
    return count_test(excess[classes].sum(axis=1), variance[classes].sum(axis=1))


def _trends(counts: Counts) -> Tested:
    excess, variance = _given_totals(counts)
    order = np.arange(excess.shape[1], dtype=float)
    order = order - (variance @ order / np.maximum(variance.sum(axis=1), _TINY))[:, None]
    total, spread = (order * excess).sum(axis=1), (order**2 * variance).sum(axis=1)
    # With under a few events expected, the Normal tail would be too thin.
    return normal_test(total * (variance.sum(axis=1) >= 2) * (spread > 1e-6), spread)
