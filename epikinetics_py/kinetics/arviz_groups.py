"""A kinetics fit's data, replicates and log likelihood, as ArviZ's groups."""

from typing import TYPE_CHECKING

import numpy as np

from epikinetics_py.engine.arviz_groups import Observed, add_draws, add_observed, add_priors, joined
from epikinetics_py.engine.model import each_draw
from epikinetics_py.engine.posterior import PARTICIPANT
from epikinetics_py.kinetics.intervals import written_level
from epikinetics_py.kinetics.pointwise import measurement_blocks

if TYPE_CHECKING:
    import xarray as xr

    from epikinetics_py.kinetics.fit import KineticsFit

_NAME, _DIM = "log2_value", "observation"
_BLOCK = 2**20  # values replicated at a time


def add_data(tree: "xr.DataTree", fit: "KineticsFit", rng: np.random.Generator) -> int:
    """Add the prior and the data, and return the number of rows."""
    rows = fit.prepared.observations
    numbers = ("time_since_exposure", "interval_lower", "interval_upper")
    # Under their plain names, these two would be taken for the posterior's dimensions.
    texts = {
        "participant_id": "participant",
        "biomarker_name": "biomarker",
        "censoring": "censoring",
    }
    constants = {name: rows[name].to_numpy(float) for name in numbers}
    constants |= {
        name: np.array(rows[column].map(str), dtype=str) for name, column in texts.items()
    }
    values = written_level(constants["interval_lower"], constants["interval_upper"])
    add_priors(tree, fit.prepared.as_model(), fit.posterior, rng)
    add_observed(tree, Observed(_NAME, _DIM, np.arange(len(rows)), values, constants))
    return len(rows)


def add_pointwise(tree: "xr.DataTree", fit: "KineticsFit", rng: np.random.Generator) -> None:
    """Add each measurement's replicates and log likelihood, and that of any events."""
    from epikinetics_py.kinetics.replicates import replicate

    posterior, rows, events = fit.posterior, len(fit.prepared.observations), fit.event_term
    draws = np.arange(posterior.size)
    replicates = np.empty((len(draws), rows))
    for chosen in np.array_split(draws, min(len(draws), replicates.size // _BLOCK + 1)):
        replicates[chosen] = written_level(*replicate(fit.prepared, posterior, chosen, rng))
    add_draws(tree, "posterior_predictive", _NAME, replicates, _DIM)
    pointwise = joined(measurement_blocks(fit), len(draws), rows)
    add_draws(tree, "log_likelihood", _NAME, pointwise, _DIM)
    if events:
        model = fit.prepared.as_model()
        terms = [events.log_likelihood(shared, z) for _, shared, z in each_draw(model, posterior)]
        tree["log_likelihood"].coords[PARTICIPANT] = list(posterior.coords[PARTICIPANT])
        add_draws(tree, "log_likelihood", "event", np.array(terms), PARTICIPANT)
