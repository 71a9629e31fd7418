"""A survival fit's data, replicates and log likelihood, as ArviZ's groups."""

from typing import TYPE_CHECKING

import numpy as np

from epikinetics_py.engine.arviz_groups import Observed, add_draws, add_observed, add_priors, joined
from epikinetics_py.engine.posterior import PARTICIPANT
from epikinetics_py.survival.pointwise import row_blocks

if TYPE_CHECKING:
    import xarray as xr

    from epikinetics_py.survival.fit import SurvivalFit

_NAME = "time"


def add_data(tree: "xr.DataTree", fit: "SurvivalFit", rng: np.random.Generator) -> int:
    """Add the prior and the data, and return the number of rows."""
    events = fit.prepared.events
    constants = {**vars(events), "event": events.happened.astype(int)}
    add_priors(tree, fit.prepared.as_model(), fit.posterior, rng)
    add_observed(tree, Observed(_NAME, PARTICIPANT, np.arange(len(events)), events.exit, constants))
    return len(events)


def add_pointwise(tree: "xr.DataTree", fit: "SurvivalFit", rng: np.random.Generator) -> None:
    """Add each person's log likelihood, and the time at which they would last have been seen."""
    from epikinetics_py.survival.replicates import replicate

    prepared, draws, rows = fit.prepared, fit.posterior.size, len(fit.prepared.events)
    lower, upper = replicate(prepared, fit.posterior, np.arange(draws), rng)
    last_seen = np.where(np.isfinite(upper), upper, lower)
    del lower, upper  # They may be large.
    add_draws(tree, "posterior_predictive", _NAME, last_seen, PARTICIPANT)
    blocks = row_blocks(prepared, fit.hazards(), np.arange(rows))
    add_draws(tree, "log_likelihood", _NAME, joined(blocks, draws, rows), PARTICIPANT)
