"""Rank models of the same data by how well they predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.assessment.cross_validation import (
    CrossValidation,
    Plan,
    cross_validate,
    standard_error,
)
from epikinetics_py.assessment.outcomes import Outcomes
from epikinetics_py.errors import ConvergenceWarning, EpikineticsWarning, InputError, warn
from epikinetics_py.fields import Display, Displayed, Fields
from epikinetics_py.inputs.rows import counted, listing
from epikinetics_py.loading import AnyFit
from epikinetics_py.messages import Argument, Message, join_messages
from epikinetics_py.pandas_compat import copy_table

_STANDARD_ERRORS = 2
_SMALL = 4  # Below this, a difference's standard error is itself unreliable.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """The result of `compare`.

    Attributes
    ----------
    results
        Each model's `loo`, by name and with the best first.

    Examples
    --------
    >>> compare({"normal": fit, "student_t": robust}).verdict  # doctest: +SKIP
    """

    results: Fields[CrossValidation]

    @property
    def data(self) -> pd.DataFrame:
        """A row a ``model``, the best first.

        ``elpd_diff`` is its ``elpd`` less the best's, and ``se_diff`` is the standard error of
        that. ``high_k`` counts the units whose Pareto k is too high.
        """
        return copy_table(self._table)

    @property
    def best(self) -> str:
        """The name of the model with the highest elpd."""
        return next(iter(self.results))

    @property
    def decisive(self) -> bool:
        """Whether the best model beats every other by more than two standard errors."""
        return bool(self._beaten.all())

    @property
    def verdict(self) -> str:
        """A sentence or two on which model is preferred, and how clearly."""
        others, beaten = self._table.iloc[1:], self._beaten
        clauses = [
            f"{words} than two standard errors over {listing(others['model'][which].tolist(), 20)}"
            for words, which in (("by more", beaten), ("by no more", ~beaten))
            if which.any()
        ]
        text = f"{self.best!r} is preferred, {', but '.join(clauses)}."
        if not beaten.all():
            return f"{text} The data do not settle that choice."
        if (others["elpd_diff"] > -_SMALL).any():
            return f"{text} A difference of less than {_SMALL} is small, whatever its error."
        return text

    @property
    def caveat(self) -> str | None:
        """Sentences that say why the ranking is not reliable and what to do, or None."""
        results, sentences = self.results.items(), []
        if failed := [name for name, result in results if not result.converged]:
            sentences.append(f"A fit of {listing(failed)} failed its convergence checks.")
        counts = [
            f"{counted(len(result.unreliable), result.unit)} in {name!r}"
            for name, result in results
            if len(result.unreliable)
        ]
        if counts:
            sentences.append(
                Message(
                    "Pareto k is too high for {counts}. Compare the fits by participant "
                    "with {folds}, which refits each model without each group of them.",
                    counts=", ".join(counts),
                    folds=Argument("folds", 5),
                )
            )
        return join_messages(sentences) or None

    def _display(self) -> Display:
        return "Comparison of models", self._facts(), self._table.round(1)

    def _facts(self) -> dict[str, str]:
        best = self.results[self.best]
        facts = {"Unit": best.meaning, "Method": best.method, "Verdict": self.verdict}
        return facts | ({"Not reliable": self.caveat} if self.caveat else {})

    @property
    def _beaten(self) -> "pd.Series[bool]":
        others = self._table.iloc[1:]
        return -others["elpd_diff"] > _STANDARD_ERRORS * others["se_diff"]

    @cached_property
    def _table(self) -> pd.DataFrame:
        # A person's measurements are not independent, so differences are added up by person.
        parts = [x.outcomes.by_person(x.elpd_i, x.unit) for x in self.results.values()]
        rows = [
            {
                "model": name,
                "elpd": result.elpd,
                "se": result.se,
                "p": result.p,
                "elpd_diff": (own - parts[0]).sum(),
                "se_diff": standard_error(own - parts[0]) if len(own) > 1 else np.nan,
                "high_k": len(result.unreliable),
            }
            for (name, result), own in zip(self.results.items(), parts, strict=True)
        ]
        table = pd.DataFrame(rows)
        return table.drop(columns="high_k") if self.results[self.best].n_folds else table


def compare(
    fits: Mapping[str, AnyFit | CrossValidation],
    *,
    unit: str | None = None,
    folds: int | None = None,
    ndraws: int | None = None,
    seed: int | None = 1,
    progress: bool = True,
) -> Comparison:
    """Rank models by cross-validation, and say whether the best wins by two standard errors.

    The fits must be of the same outcomes, censored alike. Covariates, priors and the model may
    differ, and so may a kinetics fit's reference value and its order of rows and biomarkers.

    Parameters
    ----------
    fits
        Two or more fits by name. A result of `loo` may stand for its fit, and is not made again.
    unit, folds, ndraws, seed, progress
        As in `loo`. Every model gets the same folds. By default, ``unit`` and ``folds`` are those
        of any results that are given.

    Examples
    --------
    >>> compare({"shared noise": fit, "noise by biomarker": other})  # doctest: +SKIP
    >>> compare({"normal": fit, "student_t": robust}, folds=5).data  # doctest: +SKIP
    """
    named = _named(fits)
    given = {name: x for name, x in named.items() if isinstance(x, CrossValidation)}
    if first := next(iter(given.values()), None):
        unit, folds = (
            first.unit if unit is None else unit,
            first.n_folds if folds is None else folds,
        )
    plan = Plan.checked("participant" if unit is None else unit, folds, ndraws, seed, progress)
    outcomes = {name: x.outcomes if name in given else plan.check(x) for name, x in named.items()}
    _check_same_data(outcomes)
    _check_same_method(given, plan, all_given=len(given) == len(named))
    results = {
        name: given[name] if name in given else cross_validate(x, plan, f"Refitting {name}")
        for name, x in named.items()
    }
    comparison = Comparison(Fields(dict(sorted(results.items(), key=lambda item: -item[1].elpd))))
    if comparison.caveat:
        converged = all(result.converged for result in results.values())
        warn(
            "Not reliable: {caveat}",
            EpikineticsWarning if converged else ConvergenceWarning,
            caveat=comparison.caveat,
        )
    return comparison


def _named(fits: object) -> dict[str, Any]:
    example = 'as in compare({"default": fit, "other": other_fit})'
    if not isinstance(fits, Mapping):
        raise InputError(
            "{@fits} must be a mapping by name, {example}, not a {type_name}.",
            example=example,
            type_name=type(fits).__name__,
        )
    named = {str(name): fit for name, fit in fits.items()}
    if len(named) < max(2, len(fits)):
        raise InputError(
            "{@fits} must have two or more fits under different names, {example}.", example=example
        )
    return named


def _check_same_data(outcomes: Mapping[str, Outcomes]) -> None:
    (first, ours), *others = outcomes.items()
    for name, theirs in others:
        if reason := ours.difference_from(theirs):
            raise InputError(
                "{first!r} and {name!r} are not fits of the same data: {reason}. Prepare both "
                "from one table, with the same limits, dilution and unit of time.",
                first=first,
                name=name,
                reason=reason,
            )


def _check_same_method(
    given: Mapping[str, CrossValidation], plan: Plan, *, all_given: bool
) -> None:
    expected = None
    for name, result in given.items():
        if (result.unit, result.n_folds) != (plan.unit, plan.folds):
            raise InputError(
                "{name!r} was scored with {unit} and {folds}, but the comparison has "
                "{requested_unit} and {requested_folds}. Pass its fit.",
                unit=Argument("unit", result.unit),
                folds=Argument("folds", result.n_folds),
                requested_unit=Argument("unit", plan.unit),
                requested_folds=Argument("folds", plan.folds),
                name=name,
            )
        if plan.folds:
            outcomes = result.outcomes
            fold = result.data["fold"].to_numpy()[outcomes.people] - 1
            if expected is None:
                expected = fold if all_given else plan.deal(outcomes)[outcomes.people]
            if not np.array_equal(fold, expected):
                raise InputError(
                    "{name!r} was scored on other folds than the rest. Use one {@seed} for all.",
                    name=name,
                )
