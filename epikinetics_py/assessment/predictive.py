"""Set data beside what a model says that they should look like."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.assessment.predictive_bins import MAX_BREAKS
from epikinetics_py.assessment.predictive_result import PredictiveCheck
from epikinetics_py.assessment.prior_draws import draw_priors
from epikinetics_py.checks import Numbers, check_choice, check_count, check_numbers, check_seed
from epikinetics_py.engine.fit import Fit
from epikinetics_py.engine.model import each_draw
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.summaries import select_draws
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.replicates import PersonalHazards

if TYPE_CHECKING:
    from epikinetics_py.assessment.predictive_events import EventCheck

MAX_DRAWS = 10_000

_DRAWS, _FEWEST_DRAWS = 500, 20
_FEWEST_PRIOR_DRAWS = 100  # A rank among fewer could not reach the level at which it is flagged.
_BUDGET = 5_000_000  # rows times draws
_STREAM = 7  # Keeps replicates apart from data that were simulated with the same seed.


def predictive_check(
    x: Fit | PreparedData | SurvivalData,
    *,
    type: str | None = None,
    breaks: Numbers | None = None,
    ndraws: int | None = None,
    seed: int | None = None,
) -> PredictiveCheck:
    """Compare data with replicates from their model, and say what looks wrong.

    Replicates pass through each row's own limits and dilution steps or, for event times, through
    the study's entry, censoring and visits. No censored row is left out.

    Parameters
    ----------
    x
        A fit of any model. Prepared data give the prior predictive check, which needs no Stan.
    type
        Whose titres a fit replicates: each fitted ``"individual"``'s (the default), or those of
        ``"new"`` people with the same covariates and visits. The residuals and findings use
        the fitted people, and ``spread_between_people`` is the finding that tests the hierarchy.
    breaks
        The times at which to cut follow-up into spans. By default there are up to ten, with about
        as many results, or events, in each. In a joint model they apply to the titres.
    ndraws
        The number of replicates, at most one for each draw of a fit. By default 500, or fewer if
        there are over 10,000 rows.
    seed
        Residuals of censored rows are random, as are replicates. By default the seed is the fit's,
        or 0 for prepared data, so that a check repeats itself.

    Examples
    --------
    >>> check = predictive_check(fit)  # doctest: +SKIP
    >>> check.findings, check.outliers, check.plot("residuals")  # doctest: +SKIP
    """
    fit, prepared = (x, x.prepared) if isinstance(x, Fit) else (None, x)
    if not isinstance(prepared, PreparedData | SurvivalData):
        raise InputError(
            "Expected a fit or prepared data, not {type_name}. Pass the table through "
            "prepare_data or prepare_survival_data first.",
            type_name=x.__class__.__name__,
        )
    if type is not None:
        check_choice(type, "type", ("individual", "new"))
        if fit is None or isinstance(prepared, SurvivalData):
            raise InputError("{@type} applies only to a fit of titres. Leave it out.")
    cuts = None if breaks is None else check_numbers(breaks, "breaks", most=MAX_BREAKS, empty=True)
    rows = len(prepared.events if isinstance(prepared, SurvivalData) else prepared.observations)
    count = _count(ndraws, rows, _FEWEST_DRAWS if fit else _FEWEST_PRIOR_DRAWS)
    seed = check_seed(seed)
    rng = np.random.default_rng([_STREAM, (fit.seed if fit else 0) if seed is None else seed])
    if fit is None:
        return _prior(prepared, count, cuts, rng)
    # Shuffled, since the first few also give the residuals that are shown.
    chosen = rng.permutation(select_draws(fit.posterior.size, count)).tolist()
    check = _posterior(fit.posterior, prepared, chosen, cuts, rng, new=type == "new")
    fit.warn_if_unconverged()
    events = check.events and replace(check.events, caveat=fit.caveat)
    return replace(check, caveat=fit.caveat, events=events)


def _count(ndraws: int | None, rows: int, fewest: int) -> int:
    if ndraws is None:
        return max(min(_DRAWS, _BUDGET // rows), fewest)
    if not fewest <= check_count(ndraws, "ndraws") <= MAX_DRAWS:
        raise InputError(
            "{@ndraws} must be from {fewest} to {max_draws:,}, not {ndraws:,}.",
            fewest=fewest,
            max_draws=MAX_DRAWS,
            ndraws=ndraws,
        )
    return int(ndraws)


def _prior(
    prepared: PreparedData | SurvivalData,
    count: int,
    breaks: Floats | None,
    rng: np.random.Generator,
) -> PredictiveCheck:
    from epikinetics_py.assessment.predictive_infections import infection_check, joint_hazards
    from epikinetics_py.assessment.predictive_titres import TitreCheck

    model = prepared.as_model()
    shared = draw_priors(model, count, rng)
    if isinstance(prepared, SurvivalData):
        hazards = (PersonalHazards.of(prepared, draw) for draw in shared)
        return _survival_check(prepared, breaks).prior(hazards, rng)
    check = TitreCheck(prepared, breaks).prior(shared, rng)
    if not isinstance(prepared, ProtectionData):
        return check
    layout = prepared.as_model().layout
    draws = ((at, draw, layout.draw_effects(draw, rng)) for at, draw in enumerate(shared))
    joint = (hazard for _, hazard in joint_hazards(prepared, draws))
    return replace(check, events=infection_check(prepared).prior(joint, rng))


def _posterior(
    posterior: Posterior,
    prepared: PreparedData | SurvivalData,
    chosen: list[int],
    breaks: Floats | None,
    rng: np.random.Generator,
    *,
    new: bool,
) -> PredictiveCheck:
    from epikinetics_py.assessment.predictive_infections import infection_check, joint_hazards
    from epikinetics_py.assessment.predictive_titres import TitreCheck

    model = prepared.as_model()
    if isinstance(prepared, SurvivalData):
        shared = model.shared_draws(posterior)
        hazards = ((at, PersonalHazards.of(prepared, shared[at])) for at in chosen)
        return _survival_check(prepared, breaks).posterior(hazards, rng)

    check = TitreCheck(prepared, breaks).posterior(
        each_draw(model, posterior, chosen), rng, new=new
    )
    if not isinstance(prepared, ProtectionData):
        return check
    joint = joint_hazards(prepared, each_draw(model, posterior, chosen))
    events = infection_check(prepared).posterior(joint, rng, titres=lambda hazard: hazard.titres)
    return replace(check, events=events)


def _survival_check(prepared: SurvivalData, breaks: Floats | None) -> "EventCheck":
    from epikinetics_py.assessment.predictive_events import EventCheck

    rows = pd.DataFrame({"source_row": np.arange(1, len(prepared.events) + 1)})
    rows = prepared.source.cited(rows) if prepared.source else rows
    constant = not prepared.periods.breaks
    return EventCheck(
        prepared.events, prepared.design, rows, breaks=breaks, suggest_breaks=constant
    )
