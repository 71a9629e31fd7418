"""The kinetics model as the sampler sees it: Stan's data going in, and named draws coming out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.coordinates import NormalPriors
from epikinetics_py.engine.model import Variables
from epikinetics_py.engine.posterior import PARTICIPANT, Posterior
from epikinetics_py.kinetics import correlation
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.kinetics.linearisation import Linearisation
from epikinetics_py.kinetics.noise import NOISES
from epikinetics_py.kinetics.prepared import PreparedData


@dataclass(frozen=True, eq=False)
class KineticsModel:
    """See `epikinetics_py.engine.model.Model`."""

    prepared: PreparedData
    program: ClassVar[str] = "kinetics"

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.prepared)

    @property
    def priors(self) -> NormalPriors:
        return self.layout.priors

    @property
    def effects_shape(self) -> tuple[int, int]:
        return self.layout.effects_shape

    def stan_data(self) -> dict[str, Any]:
        layout = self.layout
        n, k, p = layout.shape
        participant, biomarker = np.divmod(layout.series, k)
        order, measurements = measurement_data(layout)
        return {
            "N": n,
            "K": k,
            "C": layout.design.shape[1],
            "P": p,
            "Q": len(layout.varying),
            "B": len(layout.shifted),
            "varying": _numbered(layout.varying, p),
            "shifted": _numbered(layout.shifted, p),
            "curve": list(CURVES).index(layout.curve.name) + 1,
            "noise": list(NOISES).index(layout.noise.name) + 1,
            "blocks": layout.blocks,
            "E": layout.effects_shape[1],
            "K_beta": layout.shapes.beta[2],
            "X": layout.design.copy(),
            "series": (n * biomarker + participant + 1)[order],
            "time": layout.time[order],
            **measurements,
            **layout.priors.stan_data(),
        }

    def compute_log_density(self, shared: Floats, z: Floats) -> float:
        return float(self.priors.log_density(shared)) + self.compute_titre_log_density(shared, z)

    def compute_titre_log_density(self, shared: Floats, z: Floats) -> float:
        """Return the joint log density of the measurements and ``z``, given ``shared``."""
        effects = self.layout.effects_log_density(shared, z)
        return float(self.layout.log_likelihood(shared, z).sum() + effects.sum())

    def approximate(self, shared: Floats, z: Floats, *, settled: bool) -> Linearisation:
        linear = Linearisation.over(self.layout, shared, z)
        if not settled:
            return linear
        centre = self.layout.additive(shared).mean(axis=0)
        typical = np.exp(centre, out=centre, where=self.priors.positive)
        return linear.centred_on(typical, z.mean(axis=0, dtype=float))

    def variables(self, shared: Floats, z: Sequence[Floats]) -> Variables:
        prepared, layout = self.prepared, self.layout
        parts = layout.split(shared)
        named: dict[str, tuple[tuple[str, ...], Floats]] = {
            name: (dims, shared[..., place] / unit) for name, dims, place, unit in self._named
        }
        if layout.blocks > 1:
            pairs = correlation.pairs_from(parts.correlation, layout.blocks)
            named["biomarker_correlation"] = (("biomarker_pair",), pairs)
        typical = {name: named[f"population_{name}"][1] for name in prepared.curve.parameters}
        for name, values in prepared.curve.derived_times(typical).items():
            named[f"population_{name}"] = (("biomarker",), values)
        for position, name in enumerate(prepared.participant_parameters):
            own = np.stack([layout.by_biomarker(chain)[..., position, :] for chain in z])
            named[f"z_{name}"] = _unless_shared((PARTICIPANT,), own)
        coords = {
            "biomarker": list(prepared.biomarkers),
            "covariate": list(prepared.design.labels),
            PARTICIPANT: [str(label) for label in prepared.participants["participant"]],
        }
        if layout.blocks > 1:
            coords["biomarker_pair"] = correlation.pair_labels(prepared.biomarkers)
        return Variables(
            {name: np.ascontiguousarray(values) for name, (_, values) in named.items()},
            {name: dims for name, (dims, _) in named.items()},
            coords,
        )

    def shared_draws(self, posterior: Posterior) -> Floats:
        layout = self.layout
        shared = np.empty((posterior.size, len(layout.priors.mean)))
        for name, _, place, unit in self._named:
            shared[:, place] = posterior.stacked(name) * unit
        if layout.blocks > 1:
            pairs = posterior.stacked("biomarker_correlation")
            shared[:, layout.places.correlation] = correlation.free_from(pairs, layout.blocks)
        return shared

    def effect_draws(self, posterior: Posterior, chosen: Integers) -> Floats:
        z = np.empty((len(chosen), *self.effects_shape))
        for position, name in enumerate(self.prepared.participant_parameters):
            own = self.layout.by_biomarker(z)[..., position, :]
            own[:] = posterior.stacked(f"z_{name}")[chosen].reshape(own.shape)
        return z

    @cached_property
    def _named(self) -> list[tuple[str, tuple[str, ...], Integers, Any]]:
        """Each variable's name, dimensions, places among the shared parameters, and unit there."""
        prepared, places = self.prepared, self.layout.places
        named: list[tuple[str, tuple[str, ...], Integers, Any]] = [
            (f"{prefix}_{name}", ("biomarker",), place, 1)
            for prefix, names, rows in (
                ("population", prepared.curve.parameters, places.population),
                ("participant_sd", prepared.participant_parameters, places.participant_sd),
            )
            for name, place in zip(names, rows, strict=True)
        ]
        _, scales = _unless_shared(
            (), np.outer(prepared.design.scales, np.ones(places.beta.shape[2]))
        )
        for name, place in zip(prepared.covariate_parameters, places.beta, strict=True):
            named.append((f"beta_{name}", *_unless_shared(("covariate",), place), scales))
        return [*named, ("observation_sd", *_unless_shared((), places.observation_sd), 1)]


def _unless_shared(dims: tuple[str, ...], values: Any) -> tuple[tuple[str, ...], Any]:
    """Name a last axis of biomarkers, or drop one of length 1, which they all share."""
    return ((*dims, "biomarker"), values) if values.shape[-1] > 1 else (dims, values[..., 0])


def measurement_data(layout: Layout) -> tuple[Integers, dict[str, Any]]:
    """The order in which Stan takes the rows, and its data for ``censored_log_likelihood``.

    They go by kind, by noise SD and then by time, so that the processor can foresee the side of
    each corner.
    """
    lower, upper, group = layout.lower, layout.upper, layout.noise_group
    [groups] = layout.shapes.observation_sd
    kind = np.select([lower == upper, np.isinf(upper - lower)], [0, 1], 2)
    order = np.lexsort((layout.time, group, kind))
    exact, tail, interval = (order[kind[order] == code] for code in range(3))
    below = np.isinf(lower[tail])
    return order, {
        "K_noise": groups,
        "row_count": np.bincount(3 * group + kind, minlength=3 * groups).reshape(groups, 3),
        "N_latent": 0,
        "N_exact": len(exact),
        "N_tail": len(tail),
        "N_interval": len(interval),
        "reading": lower[exact],
        "limit": np.where(below, upper[tail], lower[tail]),
        "side": np.where(below, -1, 1),
        "midpoint": (lower[interval] + upper[interval]) / 2,
        "half_width": (upper[interval] - lower[interval]) / 2,
    }


def _numbered(positions: Integers, size: int) -> Integers:
    """Number these positions from 1, and leave 0 at the others."""
    numbers = np.zeros(size, dtype=int)
    numbers[positions] = np.arange(1, len(positions) + 1)
    return numbers
