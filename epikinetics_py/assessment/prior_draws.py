"""Draws from any model's priors."""

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.model import Model
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.spacing import stratified


def draw_priors(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """Draw the shared parameters (draw, G), each at evenly spaced quantiles in a random order."""
    even = stratified(count, len(model.priors.mean), rng, jitter=False)
    return model.priors.quantile(even / count)


def as_named(model: Model, shared: Floats) -> Posterior:
    """Give such draws the names and units of a fit's, as one chain with nobody's own effects."""
    named = model.variables(shared[None], [np.zeros((1, *model.effects_shape))])
    chain = Posterior(named.values, named.dims, named.coords, {"lp": shared[None, :, 0]}, {})
    kept = {name: named.values[name] for name in chain.parameters}
    return Posterior(kept, named.dims, named.coords, chain.sample_stats, {})
