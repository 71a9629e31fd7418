"""The multinomial No-U-Turn sampler (Betancourt 2017), with a unit mass matrix.

stanli's own NUTS is not used. Outside the thread that imported stanli it has no autodiff stack
and can crash the process, and it cannot be interrupted there.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.backends.hmc import (
    MAX_ENERGY_ERROR,
    LogDensity,
    State,
    Transition,
    integrate_leapfrog,
)


class _Point(NamedTuple):
    state: State
    momentum: Floats
    energy: float


class _Tree(NamedTuple):
    """Consecutive points of a trajectory. ``last`` is the end that is extended next."""

    first: _Point
    last: _Point
    proposal: _Point
    momentum_sum: Floats
    log_weight: float


@dataclass
class _TreeBuilder:
    evaluate: LogDensity
    initial_energy: float
    rng: np.random.Generator
    step_count: int = 0
    acceptance_sum: float = 0
    diverging: bool = False

    def build_tree(self, start: _Point, step_size: float, depth: int) -> _Tree | None:
        """Take ``2**depth`` steps. The result is None after a U-turn or a divergence."""
        if depth == 0:
            return self._build_leaf(start, step_size)
        inner = self.build_tree(start, step_size, depth - 1)
        outer = inner and self.build_tree(inner.last, step_size, depth - 1)
        if inner is None or outer is None:
            return None
        tree = self.merge_trees(inner, outer, prefer_outer=False)
        return None if _has_u_turn(inner, outer, tree) else tree

    def merge_trees(self, inner: _Tree, outer: _Tree, *, prefer_outer: bool) -> _Tree:
        """Join two trees, and select the proposal of one in proportion to its weight."""
        low, high = sorted((inner.log_weight, outer.log_weight))
        log_weight = high + math.log1p(math.exp(low - high))
        log_probability = outer.log_weight - (inner.log_weight if prefer_outer else log_weight)
        selected = outer if self.rng.random() < math.exp(min(log_probability, 0)) else inner
        momentum_sum = inner.momentum_sum + outer.momentum_sum
        return _Tree(inner.first, outer.last, selected.proposal, momentum_sum, log_weight)

    def _build_leaf(self, start: _Point, step_size: float) -> _Tree | None:
        state, momentum = integrate_leapfrog(
            self.evaluate, start.state, start.momentum, step_size, 1
        )
        point = _Point(state, momentum, 0.5 * float(momentum.dot(momentum)) - state.log_density)
        energy_error = point.energy - self.initial_energy
        self.step_count += 1
        if not (math.isfinite(energy_error) and energy_error <= MAX_ENERGY_ERROR):
            self.diverging = True
            return None
        self.acceptance_sum += math.exp(-max(energy_error, 0))
        return _Tree(point, point, point, momentum, -energy_error)


def _has_u_turn(inner: _Tree, outer: _Tree, merged: _Tree) -> bool:
    """Test the merged tree, and each half with the nearest point of the other half."""
    spans = [(inner.first, outer.last, merged.momentum_sum)]
    if inner.first is not inner.last:
        spans.append((inner.first, outer.first, inner.momentum_sum + outer.first.momentum))
        spans.append((inner.last, outer.last, outer.momentum_sum + inner.last.momentum))
    return any(a.momentum.dot(total) <= 0 or b.momentum.dot(total) <= 0 for a, b, total in spans)


def run_transition(
    evaluate: LogDensity, state: State, step_size: float, max_depth: int, rng: np.random.Generator
) -> tuple[State, Transition]:
    """Run one iteration, of fewer than ``2**max_depth`` leapfrog steps."""
    momentum = rng.standard_normal(len(state.position))
    start = _Point(state, momentum, 0.5 * float(momentum.dot(momentum)) - state.log_density)
    builder = _TreeBuilder(evaluate, start.energy, rng)
    tree, depth, signed_step = _Tree(start, start, start, momentum, 0), 0, step_size
    while depth < max_depth:
        if rng.random() < 0.5:
            tree, signed_step = _Tree(tree.last, tree.first, *tree[2:]), -signed_step
        if (outer := builder.build_tree(tree.last, signed_step, depth)) is None:
            break
        inner, tree = tree, builder.merge_trees(tree, outer, prefer_outer=True)
        depth += 1
        if _has_u_turn(inner, outer, tree):
            break
    state, _, energy = tree.proposal
    step_count, acceptance = builder.step_count, builder.acceptance_sum / builder.step_count
    return state, Transition(
        state.log_density, acceptance, step_size, depth, step_count, builder.diverging, energy
    )
