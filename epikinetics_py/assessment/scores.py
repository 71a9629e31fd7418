"""Each unit's log predictive density when it is left out, by importance sampling or by refits."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import MAX_SEED
from epikinetics_py.engine.importance import leave_out, log_mean_exp
from epikinetics_py.engine.model import each_draw
from epikinetics_py.engine.options import SamplerOptions
from epikinetics_py.kinetics.pointwise import PersonLikelihood, measurement_blocks
from epikinetics_py.loading import AnyFit
from epikinetics_py.survival.fit import SurvivalFit
from epikinetics_py.survival.pointwise import row_blocks

_PEOPLE_AT_A_TIME = 500


def importance_scores(fit: AnyFit, unit: str, rng: np.random.Generator) -> Floats:
    """Three rows: each unit's score when left out, its Pareto k, and its score when fitted."""
    if isinstance(fit, SurvivalFit):
        prepared = fit.prepared
        table = pd.DataFrame({**vars(prepared.events), "pattern": prepared.design.pattern})
        alike = table.groupby(list(table), sort=False, observed=True).ngroup().to_numpy()
        distinct = np.unique(alike, return_index=True)[1]
        return _from_blocks(row_blocks(prepared, fit.hazards(), distinct))[:, alike]
    if unit == "measurement":
        return _from_blocks(measurement_blocks(fit))
    model, posterior, likelihood = fit.prepared.as_model(), fit.posterior, PersonLikelihood.of(fit)
    people = model.effects_shape[0]
    total, tilted = np.full(people, -np.inf), np.empty((people, posterior.size), np.float32)
    for draw, shared, z in each_draw(model, posterior):
        plain, tilted[:, draw] = likelihood.estimates(shared, z, rng)
        np.logaddexp(total, plain, out=total)
    blocks = np.array_split(tilted, people // _PEOPLE_AT_A_TIME + 1)
    left_out = np.hstack([leave_out(block.astype(float)) for block in blocks])
    return np.vstack([left_out, total - np.log(posterior.size)])


def predictive_scores(
    fit: AnyFit, trained: Any, people: Booleans, rng: np.random.Generator
) -> Floats:
    """The log predictive density of these people of ``fit``, under the draws of ``trained``."""
    if isinstance(fit, SurvivalFit):
        blocks = row_blocks(fit.prepared, trained.hazards(), np.flatnonzero(people))
        return np.concatenate([log_mean_exp(block.T) for block in blocks])
    # The whole fit only guides the integral over effects, and cannot change its expected value.
    likelihood, total = PersonLikelihood.of(fit), np.full(people.sum(), -np.inf)
    for shared in fit.prepared.as_model().shared_draws(trained.posterior):
        np.logaddexp(total, likelihood.estimate(shared, rng)[people], out=total)
    return np.asarray(total - np.log(trained.posterior.size))


def refitted(fit: AnyFit, held_out: Booleans, rng: np.random.Generator) -> AnyFit:
    """Fit the model again without some participants, with the sampler's settings as they were."""
    from epikinetics_py.engine.sampling import ACCEPTANCE, sample

    run, prepared = fit.posterior.run, fit.training_data(held_out)
    options = SamplerOptions.checked(
        seed=int(rng.integers(MAX_SEED)),
        chains=fit.posterior.chains,
        parallel_chains=None,
        iter_warmup=None,
        iter_sampling=run["iter_sampling"] if run.get("iterations_fixed") else None,
        adapt_delta=None if run["adapt_delta"] == ACCEPTANCE else run["adapt_delta"],
        max_treedepth=run["max_treedepth"],
        algorithm=run.get("algorithm"),
        backend=run.get("backend", "embedded"),
        checkpoint=None,
        progress=False,
    )
    return type(fit)(sample(prepared.as_model(), options), prepared)  # type: ignore[arg-type]


def _from_blocks(blocks: Iterable[Floats]) -> Floats:
    return np.hstack([(*leave_out(block), log_mean_exp(block.T)) for block in blocks])
