"""Estimate how well a fit predicts data that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.assessment.outcomes import Outcomes
from epikinetics_py.assessment.scores import importance_scores, predictive_scores, refitted
from epikinetics_py.checks import check_choice, check_count, check_flag, check_number, check_seed
from epikinetics_py.engine.importance import highest_good_k
from epikinetics_py.errors import ConvergenceWarning, InputError, warn
from epikinetics_py.fields import Display, Displayed
from epikinetics_py.inputs.rows import counted, listing
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.loading import AnyFit
from epikinetics_py.messages import Argument, Message, join_messages
from epikinetics_py.pandas_compat import copy_table
from epikinetics_py.survival.fit import SurvivalFit

UNITS = {
    "participant": "a new person, of whom only the covariates are known",
    "measurement": "one more measurement of a person whose others are known",
}
_PARTICIPANT_DRAWS = 2000
_FEWEST_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Displayed):
    """The result of `loo`, under the names that ArviZ gives its own.

    Scores are natural logs.

    Attributes
    ----------
    unit
        What was left out and predicted: ``"participant"`` or ``"measurement"``.
    n_folds
        The number of folds, or None for Pareto-smoothed importance sampling.
    n_samples
        The number of draws that were used.
    p
        The effective number of parameters.
    converged
        Whether the fit, and every refit, passed its checks.
    outcomes
        What was predicted, by which `compare` pairs results.

    Examples
    --------
    >>> result = loo(fit)  # doctest: +SKIP
    >>> result.elpd, result.se, result.unreliable  # doctest: +SKIP
    """

    unit: str
    n_folds: int | None
    n_samples: int
    p: float
    converged: bool
    outcomes: Outcomes
    _table: pd.DataFrame

    @property
    def data(self) -> pd.DataFrame:
        """A row a unit, in the fit's order, with its ``elpd`` and its ``pareto_k`` or ``fold``."""
        return copy_table(self._table)

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over the units. Higher is better."""
        return float(self.elpd_i.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return standard_error(self.elpd_i)

    @property
    def elpd_i(self) -> Floats:
        """Each unit's part of `elpd`."""
        return self._table["elpd"].to_numpy()

    @property
    def pareto_k(self) -> Floats | None:
        """Each unit's Pareto k, which is NaN where the weights are too even to need one."""
        return None if self.n_folds else self._table["pareto_k"].to_numpy()

    @property
    def good_k(self) -> float | None:
        """The highest Pareto k that can be relied on with this many draws."""
        return None if self.n_folds else highest_good_k(self.n_samples)

    @property
    def n_data_points(self) -> int:
        """The number of units."""
        return len(self._table)

    @property
    def unreliable(self) -> pd.DataFrame:
        """The rows of `data` whose Pareto k is above `good_k`, the worst first."""
        if self.n_folds:
            return self._table.iloc[:0]
        high = self._table[self._table["pareto_k"] > self.good_k]
        return high.sort_values("pareto_k", ascending=False)

    @property
    def warning(self) -> bool:
        """Whether there is reason to doubt the estimate. `caveat` gives it."""
        return self.caveat is not None

    @property
    def caveat(self) -> str | None:
        """Sentences that say why the estimate is not reliable and what to do, or None."""
        return join_messages([self._unconverged or "", self._high_k or ""]) or None

    @property
    def method(self) -> str:
        """How the estimate was made."""
        if self.n_folds:
            return f"{self.n_folds}-fold cross-validation by participant"
        return "leave-one-out, by Pareto-smoothed importance sampling"

    @property
    def meaning(self) -> str:
        """What is predicted, and how many times."""
        text = f"{self.unit} ({self.n_data_points:,}): {UNITS[self.unit]}"
        if self.outcomes.events is None or self.outcomes.measurements is None:
            return text
        scored = "are not scored" if self.unit == "measurement" else "are scored with the titres"
        return f"{text}; the events {scored}"

    def _display(self) -> Display:
        return "Cross-validation", self._facts()

    def _facts(self) -> dict[str, str]:
        facts = {
            "Unit": self.meaning,
            "Method": f"{self.method}, on {self.n_samples:,} draws",
            "elpd": f"{self.elpd:,.1f}, with standard error {self.se:,.1f}",
            "Effective parameters": f"{self.p:,.1f}",
        }
        if not self.n_folds and self.unreliable.empty:
            facts["Pareto k"] = f"none is above {self.good_k:.2f}"
        return facts | ({"Not reliable": self.caveat} if self.caveat else {})

    @property
    def _unconverged(self) -> str | None:
        subject = "The fit, or a refit," if self.n_folds else "The fit"
        return None if self.converged else f"{subject} failed its convergence checks."

    @property
    def _high_k(self) -> str | None:
        if (high := self.unreliable).empty:
            return None
        people = listing(high["participant"].drop_duplicates().tolist())
        by_participant = Message("{unit} or ", unit=Argument("unit", "participant"))
        return Message(
            "Pareto k is above {good_k:.2f} for {high_count:,} of {total} (participant {people}), "
            "so elpd is likely too high. Pass {alternative}{folds}; folds refit the model without "
            "each group of participants.",
            good_k=self.good_k,
            high_count=len(high),
            total=counted(self.n_data_points, self.unit),
            people=people,
            alternative="" if self.unit == "participant" else by_participant,
            folds=Argument("folds", 5),
        )


def standard_error(parts: Floats) -> float:
    """The standard error of a sum of independent parts, as ArviZ defines it."""
    return float(np.sqrt(len(parts) * parts.var()))


def loo(
    fit: AnyFit,
    *,
    unit: str = "participant",
    folds: int | None = None,
    ndraws: int | None = None,
    seed: int | None = 1,
    progress: bool = True,
) -> CrossValidation:
    """Estimate a fit's expected log predictive density (elpd) by cross-validation.

    A censored row scores the probability of its interval. An exact one scores its density, per
    log2 unit or per unit of time. It warns where Pareto k shows the estimate to be unreliable.

    Parameters
    ----------
    fit
        A kinetics, survival or joint fit.
    unit
        ``"participant"`` predicts all of a new person's data, with their effects integrated out.
        ``"measurement"`` predicts one measurement from that person's others.
    folds
        Refit the model this many times, each without one group of participants, in place of
        importance sampling. That needs Stan.
    ndraws
        Use about this many evenly spaced draws. By default, 2,000 for participants, and all for
        measurements.
    seed
        Sets the folds, the refits and the integration. The same seed gives the same folds for
        every model of the same data.
    progress
        Show the refits' progress on standard error.

    Examples
    --------
    >>> loo(fit).elpd  # doctest: +SKIP
    >>> loo(fit, folds=5)  # doctest: +SKIP
    """
    result = cross_validate(fit, Plan.checked(unit, folds, ndraws, seed, progress), "Refitting")
    fit.warn_if_unconverged()
    if fit.converged and result._unconverged:
        warn("Not reliable: {unconverged}", ConvergenceWarning, unconverged=result._unconverged)
    if result._high_k:
        warn("Not reliable: {high_k}", high_k=result._high_k)
    return result


@dataclass(frozen=True)
class Plan:
    """The checked options of `loo`."""

    unit: str
    folds: int | None
    ndraws: int | None
    seed: int
    progress: bool

    @classmethod
    def checked(
        cls, unit: str, folds: int | None, ndraws: int | None, seed: int | None, progress: bool
    ) -> "Plan":
        check_choice(unit, "unit", UNITS)
        if folds is not None:
            folds = int(check_number(check_count(folds, "folds"), "folds", at_least=2))
            if unit != "participant":
                raise InputError("{@folds} leave out whole participants. Leave out {@unit}.")
        if ndraws is not None:
            ndraws = check_count(ndraws, "ndraws")
            check_number(ndraws, "ndraws", at_least=_FEWEST_DRAWS)
        elif unit == "participant":
            ndraws = _PARTICIPANT_DRAWS
        if (seed := check_seed(seed)) is None:
            seed = int(np.random.default_rng().integers(2**31))
        return cls(unit, folds, ndraws, seed, check_flag(progress, "progress"))

    def check(self, fit: object) -> Outcomes:
        """Require a fit that suits these options, and return its outcomes."""
        if not isinstance(fit, KineticsFit | SurvivalFit):
            raise InputError(
                "Expected a fit, not {type_name}. Fit the prepared data first.",
                type_name=type(fit).__name__,
            )
        if isinstance(fit, SurvivalFit) and fit.prepared.spans_of:
            raise InputError(
                "The rows of a carried-forward fit are spans between samples, so cross-validation "
                "would split each person's follow-up. Set its hazard_ratios beside the joint "
                "fit's, or cross-validate the joint fit."
            )
        outcomes = Outcomes.of(fit)
        if self.unit == "measurement" and outcomes.measurements is None:
            raise InputError("Survival data have one row a participant. Leave out {@unit}.")
        if self.folds and self.folds > len(outcomes.people):
            people = counted(len(outcomes.people), "participant")
            raise InputError(
                "{@folds} is {folds}, but there are only {people}. Use fewer.",
                folds=self.folds,
                people=people,
            )
        if fit.posterior.size < _FEWEST_DRAWS:
            raise InputError(
                "The fit has {size} draws, and cross-validation needs at least {fewest_draws}. "
                "Fit it again with a higher {@iter_sampling}, or none.",
                size=fit.posterior.size,
                fewest_draws=_FEWEST_DRAWS,
            )
        return outcomes

    def deal(self, outcomes: Outcomes) -> Integers:
        """Each participant's fold, from 0."""
        return outcomes.folds(self.folds or 1, np.random.default_rng([self.seed, 0]))


def cross_validate(fit: AnyFit, plan: Plan, title: str) -> CrossValidation:
    """Do the work of `loo`, without its warnings. ``title`` heads the progress bar."""
    from threadpoolctl import threadpool_limits

    outcomes = plan.check(fit)
    rng = np.random.default_rng([plan.seed, 1])
    few, converged = _with_draws(fit, plan.ndraws), fit.converged
    with threadpool_limits(1):  # The matrices are small, and threads would only wait.
        if plan.folds:
            fold = plan.deal(outcomes)
            fitted = predictive_scores(few, few, np.ones(len(fold), dtype=bool), rng)
            elpd, passed = _by_refitting(fit, fold, plan, title, rng)
            table = _labels(fit, plan.unit).assign(elpd=elpd, fold=fold + 1)
            converged &= passed
        else:
            elpd, pareto_k, fitted = importance_scores(few, plan.unit, rng)
            table = _labels(fit, plan.unit).assign(elpd=elpd, pareto_k=pareto_k)
    p = float((fitted - elpd).sum())
    return CrossValidation(plan.unit, plan.folds, few.posterior.size, p, converged, outcomes, table)


def _by_refitting(
    fit: AnyFit, fold: Integers, plan: Plan, title: str, rng: np.random.Generator
) -> tuple[Floats, bool]:
    """Each participant's score when their fold is held out, and whether every refit converged."""
    from tqdm import tqdm

    elpd, converged = np.empty(len(fold)), True
    for number in tqdm(np.unique(fold), desc=title, unit="fold", disable=not plan.progress):
        held_out = fold == number
        trained = refitted(fit, held_out, rng)
        converged &= trained.converged
        elpd[held_out] = predictive_scores(fit, _with_draws(trained, plan.ndraws), held_out, rng)
    return elpd, converged


def _with_draws(fit: AnyFit, ndraws: int | None) -> AnyFit:
    return replace(fit, posterior=fit.posterior.thinned(ndraws))


def _labels(fit: AnyFit, unit: str) -> pd.DataFrame:
    if isinstance(fit, SurvivalFit):
        return pd.DataFrame({"participant": np.arange(len(fit.prepared.events)) + 1})
    if unit == "participant":
        return fit.prepared.participants[["participant"]]
    names = ["source_row", "participant", "biomarker", "time_since_exposure", "censoring"]
    return fit.prepared.observations[names]
