"""Planning a kinetics study by simulating and fitting it many times."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_count, check_entries, check_flag, check_size
from epikinetics_py.errors import DataWarning, InputError, warn
from epikinetics_py.files import PathLike
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.prior_choice import prior_conflict
from epikinetics_py.studies.batch import MAX_FITS, fit_many
from epikinetics_py.studies.candidates import Candidate, candidates
from epikinetics_py.studies.fits import Batch
from epikinetics_py.studies.performance import DESIGN, DesignStudy
from epikinetics_py.studies.questions import Asked, Question, questions
from epikinetics_py.studies.replicate import MODEL_OPTIONS, JudgedFit, Replicate
from epikinetics_py.studies.store import Store
from epikinetics_py.studies.task import Name, reason, seed_for
from epikinetics_py.studies.truth import Truth

_COLUMNS = [
    *("answer", *DESIGN, "replicate", "status", "truth", "median", "lower", "upper", "null"),
    *("measurements", "censored", "message"),
]


def design_study(
    truth: KineticsFit | Mapping[str, Any],
    answer: Asked | Mapping[str, Asked],
    *,
    participants: int | Sequence[int],
    visits: Sequence[int] | Sequence[Sequence[int]] | Mapping[str, Sequence[int]],
    assays: Mapping[str, Mapping[str, Any]] | None = None,
    null: float | Mapping[str, float] | None = None,
    replicates: int = 100,
    dropout: float = 0.03,
    visit_jitter: float = 0.15,
    model: Mapping[str, Any] | None = None,
    vary_truth: bool = False,
    seed: int | None = None,
    out: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> DesignStudy:
    """Find the interval width, bias, coverage and power that candidate designs would give.

    Every sample size is tried with every schedule and assay. Each replicate is a cohort from
    `simulate_cohort`, fitted by `fit_many`, so the study can be resumed and spread over a cluster.

    Parameters
    ----------
    truth
        `simulate_cohort`'s true values by name, with ``{}`` for its defaults. Or an earlier fit,
        whose medians are taken as true, and whose covariates, model, priors and assay carry over.
    answer
        A label from ``fit.summary()``, or a function of a fit that gives a number for each draw,
        or one row with ``median, lower, upper``. A mapping names several. The true value is the
        same answer from a fit whose every draw is the truth.
    participants
        The sample sizes, over all groups.
    visits
        A schedule in days since exposure, a list of them, or a mapping from names to them.
    assays
        By name, mappings of ``lower_limit`` and ``upper_limit`` (titres) and ``dilution``. What
        is left out is as in the earlier fit or in `simulate_cohort`.
    null
        The value that an interval must exclude, on the truth's side, to count towards power; by
        name if there are several answers. By default, no difference for a coefficient or a
        `contrast`. Other answers have no power without it.
    replicates
        The cohorts for each design. With 100, power has a standard error of up to 5 points.
    dropout, visit_jitter
        As in `simulate_cohort`.
    model
        Options of `prepare_data` for the analysis, such as ``priors``. By default it is the
        earlier fit's model, or the default model with whatever more the assumed truth needs.
    vary_truth
        Give each replicate another draw of the earlier fit as its truth, so that the results
        average over what that fit leaves uncertain.
    seed, out, progress, **options
        As in `fit_many`. With the same ``out``, a rerun fits only new designs and replicates, and
        other answers need no fits at all.

    Examples
    --------
    >>> study = design_study(
    ...     {"group_effects": {"Primed": {"baseline": 0.5}}},
    ...     "beta_baseline[group=Primed]",
    ...     participants=[40, 80],
    ...     visits={"sparse": [0, 28, 180], "dense": [0, 14, 28, 90, 180]},
    ...     out="design",
    ... )  # doctest: +SKIP
    >>> study.plot()  # doctest: +SKIP
    """
    asked, changes = questions(answer, null), check_entries(model, "model", MODEL_OPTIONS)
    check_entries(options, "design_study", list(signature(fit_many).parameters)[1:])
    designs = candidates(participants, visits, assays, dropout=dropout, visit_jitter=visit_jitter)
    count = check_count(replicates, "replicates")
    check_size({"designs": len(designs), "replicates": count}, MAX_FITS, "Try fewer.", "fits")
    source: Truth | KineticsFit
    if isinstance(truth, KineticsFit):
        truth.warn_if_unconverged()
        source = truth if check_flag(vary_truth, "vary_truth") else Truth.fitted(truth)
    elif check_flag(vary_truth, "vary_truth"):
        raise InputError("{@vary_truth} needs an earlier fit as {@truth}, to take the draws from.")
    else:
        source = Truth.assumed(truth)

    seed = Store(out).batch_seed(seed)
    cohorts = _Cohorts(source, {design.name: design for design in designs}, count, changes, seed)
    firsts = [cohorts.replicate((*design.name, 1)) for design in designs]
    for first in firsts:
        _rehearse(first, asked)
    _warn_of_conflict(firsts)
    fits = fit_many(cohorts, seed=seed, out=out, progress=progress, **options)
    return DesignStudy(fits, _answers(cohorts, fits, asked, progress=progress))


@dataclass(frozen=True, eq=False)
class _Cohorts(Mapping[Name, PreparedData]):
    """Every replicate's data, made when asked for. The designs share each replicate's seed."""

    source: Truth | KineticsFit
    designs: Mapping[tuple[int, str, str], Candidate]
    count: int
    changes: Mapping[str, Any]
    seed: int

    def replicate(self, name: Name) -> Replicate:
        truth, seed = self.source, seed_for(self.seed, ("cohort", name[-1]))
        if not isinstance(truth, Truth):
            truth = Truth.fitted(truth, seed % truth.posterior.size)
        return Replicate(truth, self.designs[name[:-1]], self.changes, seed)

    def __getitem__(self, name: Name) -> PreparedData:
        return self.replicate(name).prepared()

    def __iter__(self) -> Iterator[Name]:
        return ((*design, at + 1) for design in self.designs for at in range(self.count))

    def __len__(self) -> int:
        return len(self.designs) * self.count


def _rehearse(replicate: Replicate, asked: list[Question]) -> None:
    """Meet any mistake in a design or an answer now, and not after hours of fitting."""
    try:
        true_fit = replicate.true_fit()
        for fit in (replicate.stand_in(true_fit), true_fit):
            for question in asked:
                question.of(fit)
    except InputError as error:
        size, schedule, assay = replicate.candidate.name
        raise InputError(
            "{error}\nThis arose with {participant_count}, the visits {schedule!r} and the assay "
            "{assay!r}.",
            error=error.message,
            participant_count=counted(size, "participant"),
            schedule=schedule,
            assay=assay,
        ) from None


def _warn_of_conflict(replicates: list[Replicate]) -> None:
    """Warn once, if the priors of the analysis all but rule out the truth."""
    for replicate in replicates:
        if conflict := prior_conflict(replicate.prepared()):
            remedy = "In a design study they go in `model`, as in model={'priors': 'adaptive'}."
            warn(
                "In a simulated cohort: {conflict} {remedy}",
                DataWarning,
                conflict=conflict,
                remedy=remedy,
            )
            return


def _answers(
    cohorts: _Cohorts, fits: Batch, asked: list[Question], *, progress: bool
) -> pd.DataFrame:
    from tqdm import tqdm

    failed, unconverged = fits.failed, set(fits.unconverged)
    rows: dict[str, list[dict[str, Any]]] = {question.name: [] for question in asked}
    errors = []
    for name in tqdm(cohorts, desc="Answering", unit="fit", disable=not progress):
        place = dict(zip([*DESIGN, "replicate"], name, strict=True))
        if name in failed:
            for table in rows.values():
                table.append(place | {"status": "failed", "message": failed[name]})
            continue
        saved: Any = fits[name]
        fit = JudgedFit(saved.posterior, saved.prepared, passed=name not in unconverged)
        true_fit, observed = cohorts.replicate(name).true_fit(), fit.prepared.observations
        censored = np.isinf(observed["interval_upper"] - observed["interval_lower"])
        place |= {"measurements": len(observed), "censored": censored.mean(), "message": ""}
        for question in asked:
            try:
                row = {"truth": question.of(true_fit).median, **question.of(fit)._asdict()}
                row["status"] = "converged" if fit.passed else "unconverged"
            except Exception as error:
                row = {"status": "failed", "message": reason(error)}
                errors.append(f"{question.name!r} of {name}: {row['message']}")
            rows[question.name].append(place | row)
    if errors:
        warn(
            "{error_count:,} of {fit_count:,} answers failed, and are left out. The result's "
            "{@replicates} lists them all. The first was {error}",
            error_count=len(errors),
            fit_count=len(fits) * len(asked),
            error=errors[0],
        )
    table = [{"answer": name, **row} for name, own in rows.items() for row in own]
    return pd.DataFrame(table, columns=_COLUMNS)
