"""Curves drawn from the population priors."""

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.coordinates import NormalPriors
from epikinetics_py.engine.spacing import stratified
from epikinetics_py.kinetics.priors import Priors


def draw_population(priors: Priors, count: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Draw each population parameter, as a row of shape (1, count)."""
    names = priors.curve.parameters
    mean, sd = np.array([priors.population[name] for name in names]).T
    normals = NormalPriors(mean, sd, np.arange(len(names)) > 0)
    # One draw from each of `count` equally likely slices steadies the tails from run to run.
    draws = normals.quantile(stratified(count, len(names), rng) / count)
    return {name: draws[None, :, at] for at, name in enumerate(names)}
