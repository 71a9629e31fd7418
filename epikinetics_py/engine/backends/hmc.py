"""Hamiltonian Monte Carlo with a fixed number of leapfrog steps and a unit mass matrix."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epikinetics_py.arrays import Floats

# Returns the log density and its gradient. Outside the support, the log density is not finite.
LogDensity = Callable[[Floats], tuple[float, Floats]]

MAX_ENERGY_ERROR = 1000  # Stan's threshold for a divergence.
STEP_SIZE_JITTER = 0.2  # Relative. It prevents periodic trajectories.


class State(NamedTuple):
    """A position, with the log density and its gradient there."""

    position: Floats
    log_density: float
    gradient: Floats


class Transition(NamedTuple):
    """The statistics of one iteration, under ArviZ's names."""

    lp: float
    acceptance_rate: float
    step_size: float
    tree_depth: int
    n_steps: int
    diverging: bool
    energy: float


def integrate_leapfrog(
    evaluate: LogDensity, state: State, momentum: Floats, step_size: float, step_count: int
) -> tuple[State, Floats]:
    """Return the final state and momentum, stopping early where the log density is not finite."""
    position, log_density, gradient = state
    squared_step = step_size**2
    displacement = step_size * momentum - 0.5 * squared_step * gradient
    for _ in range(step_count):
        displacement += squared_step * gradient
        position = position + displacement
        log_density, gradient = evaluate(position)
        if not math.isfinite(log_density):
            break
    momentum = displacement / step_size + 0.5 * step_size * gradient
    return State(position, log_density, gradient), momentum


def run_transition(
    evaluate: LogDensity, state: State, step_size: float, step_count: int, rng: np.random.Generator
) -> tuple[State, Transition]:
    """Run one iteration, of ``step_count`` leapfrog steps and a Metropolis test."""
    step_size *= rng.uniform(1 - STEP_SIZE_JITTER, 1 + STEP_SIZE_JITTER)
    momentum: Floats = rng.standard_normal(len(state.position))
    energy = 0.5 * float(momentum @ momentum) - state.log_density
    proposal, momentum = integrate_leapfrog(evaluate, state, momentum, step_size, step_count)
    energy_error = 0.5 * float(momentum @ momentum) - proposal.log_density - energy
    diverging = not (math.isfinite(energy_error) and energy_error <= MAX_ENERGY_ERROR)
    acceptance = 0.0 if diverging else math.exp(-max(energy_error, 0))
    if rng.random() < acceptance:
        state, energy = proposal, energy + energy_error
    tree_depth = (step_count + 1).bit_length() - 1  # of a NUTS tree with this many steps
    return state, Transition(
        state.log_density, acceptance, step_size, tree_depth, step_count, diverging, energy
    )


def adapt_step_size(step_size: float, acceptance: float, target: float, iteration: int) -> float:
    """Apply one Robbins-Monro update to the log step size. ``iteration`` counts from 0."""
    return step_size * math.exp(2 * (acceptance - target) / math.sqrt(iteration + 1))
