"""The joint model as the sampler sees it: Stan's data going in, and named draws coming out.

Its shared parameters are the kinetics model's, and then the hazard's: each period's log hazard per
day, the log hazard ratios on the standardised design, and the one per doubling unless it is fixed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import block_diag

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.coordinates import NormalPriors
from epikinetics_py.engine.model import Variables
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.spacing import along_chain
from epikinetics_py.kinetics.curve import CurveParameters
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.kinetics.linearisation import Linearisation
from epikinetics_py.kinetics.model import KineticsModel
from epikinetics_py.protection.hazard import HazardParameters
from epikinetics_py.protection.likelihood import event_log_likelihood
from epikinetics_py.protection.pieces import Pieces
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.priors import PER_DOUBLING
from epikinetics_py.survival.model import Likelihood

_MOST_DRAWS = 16
_FURTHEST = 20  # doublings from the centre; the search can pass through far wilder curves


@dataclass(frozen=True, eq=False)
class ProtectionModel:
    """See `epikinetics_py.engine.model.Model`."""

    prepared: ProtectionData
    program: ClassVar[str] = "protection"

    @cached_property
    def kinetics(self) -> KineticsModel:
        return KineticsModel(self.prepared)

    @property
    def layout(self) -> Layout:
        return self.kinetics.layout

    @cached_property
    def priors(self) -> NormalPriors:
        own, (mean, sd) = self.kinetics.priors, self.prepared.hazard_normals
        positive = np.append(own.positive, np.zeros(len(mean), dtype=bool))
        floor = np.append(own.floors, np.zeros(len(mean)))
        return NormalPriors(np.append(own.mean, mean), np.append(own.sd, sd), positive, floor)

    @property
    def effects_shape(self) -> tuple[int, int]:
        return self.kinetics.effects_shape

    def stan_data(self) -> dict[str, Any]:
        prepared, data = self.prepared, self.kinetics.stan_data()
        exact, design, (pieces, free) = prepared.exact_events, self._design, self._pieces
        windows = np.flatnonzero(~free)
        windows = windows[np.argsort(pieces.person[windows], kind="stable")]
        _, firsts = np.unique(pieces.person[windows], return_index=True)
        series = len(design) * prepared.biomarker_position + exact.person + 1
        counts = np.bincount(exact.period, minlength=len(prepared.periods))
        return data | {
            **self.priors.stan_data(),
            "N_latent": len(exact),
            "series": np.append(data["series"], series),
            "time": np.append(data["time"], np.maximum(exact.time, 0)),
            "biomarker": prepared.biomarker_position + 1,
            "centre_level": prepared.centre,
            "M": len(prepared.periods),
            "D": design.shape[1],
            "hazard_X": design,
            "alpha_is_free": int(prepared.fixed_per_doubling is None),
            "fixed_alpha": prepared.fixed_per_doubling or 0.0,
            "event_totals": np.append(counts, design[exact.person].sum(axis=0)),
            "S": len(pieces),
            "piece_person": pieces.person + 1,
            "piece_period": pieces.period + 1,
            "piece_start": pieces.start,
            "piece_end": pieces.end,
            "piece_is_free": free.astype(int),
            "W": len(firsts),
            "S_window": len(windows),
            "window_piece": windows + 1,
            "window_start": np.append(firsts, len(windows)) + 1,
        }

    def compute_log_density(self, shared: Floats, z: Floats) -> float:
        events = self.event_log_likelihood(shared, z).sum()
        titres = self.kinetics.compute_titre_log_density(shared, z)
        return float(self.priors.log_density(shared) + titres + events)

    def approximate(self, shared: Floats, z: Floats, *, settled: bool) -> "JointApproximation":
        """Give the hazard each piece's mean level, as if that were a known covariate."""
        prepared, layout, exact = self.prepared, self.layout, self.prepared.exact_events
        pieces, free = self._pieces
        person = np.append(pieces.person, exact.person)
        time = np.append((pieces.start + pieces.end) / 2, exact.time)
        series = person * layout.shape[1] + prepared.biomarker_position
        chosen = np.unique(along_chain(len(shared), _MOST_DRAWS))
        curves = (layout.parameters(layout.predictors(shared[i], z[i]), series) for i in chosen)
        level = np.mean([layout.curve.level(own, time) for own in curves], axis=0) - prepared.centre
        level = np.clip(level, -_FURTHEST, _FURTHEST)

        # An event in a window is spread over it, and half of the window is time at risk.
        width, design = pieces.end - pieces.start, self._design[person]
        window = np.bincount(pieces.person, width * ~free)[pieces.person]
        events = np.divide(width, window, out=np.zeros(len(width)), where=~free)
        events = np.append(events, np.ones(len(exact)))
        at_risk = np.append(np.where(free, width, width / 2), np.zeros(len(exact)))
        if prepared.fixed_per_doubling is None:
            design = np.column_stack([design, level])
        else:
            at_risk *= np.exp(prepared.fixed_per_doubling * level)
        period = np.eye(len(prepared.periods))[np.append(pieces.period, exact.period)]
        totals, none = np.append(events @ period, events @ design), np.zeros(0, dtype=np.intp)
        hazard = Likelihood(design, period * at_risk[:, None], totals, none, period[:0], none)
        if not settled:
            start = np.zeros(len(totals))
            start[: len(prepared.periods)] = np.log(prepared.crude_rate)
            mean, sd = prepared.hazard_normals
            priors = NormalPriors(mean, sd, np.zeros(len(totals), dtype=bool))
            hazard = hazard.about_mode(priors, start)
        own = shared[:, : self._hazard_start]
        return JointApproximation(self.kinetics.approximate(own, z, settled=settled), hazard)

    def hazards(self, shared: Floats) -> HazardParameters:
        """The hazard's parameters in the draws ``shared`` (..., G), as a fit reports them."""
        prepared, fixed = self.prepared, self.prepared.fixed_per_doubling
        ends = np.cumsum([self._hazard_start, len(prepared.periods), self._design.shape[1]])
        _, baseline, ratios, alpha = np.split(shared, ends, axis=-1)
        return HazardParameters(
            np.exp(baseline),
            ratios / prepared.hazard_design.scales,
            alpha[..., 0].copy() if fixed is None else np.full(shared.shape[:-1], fixed),
        )

    def correlate_curves(self, shared: Floats, z: Floats) -> CurveParameters:
        """The correlate's curves (N, set), given one ``shared`` and sets of effects (..., N, E)."""
        layout, (n, k, _) = self.layout, self.layout.shape
        people = np.arange(n)[:, None] + n * np.arange(math.prod(z.shape[:-2]))
        series = people * k + self.prepared.biomarker_position
        return layout.parameters(layout.predictors(shared, z), series)

    def event_log_likelihood(self, shared: Floats, z: Floats) -> Floats:
        """Each person's term (..., N) for their infection or escape, under each set of effects."""
        hazards = self.hazards(np.tile(shared, (math.prod(z.shape[:-2]), 1)))
        terms = event_log_likelihood(self.prepared, self.correlate_curves(shared, z), hazards)
        return terms.T.reshape(z.shape[:-1])

    def variables(self, shared: Floats, z: Sequence[Floats]) -> Variables:
        prepared, hazards = self.prepared, self.hazards(shared)
        named = self.kinetics.variables(shared, z)
        values, dims, coords = dict(named.values), dict(named.dims), dict(named.coords)
        values["baseline_hazard"], dims["baseline_hazard"] = hazards.baseline_hazard[..., 0], ()
        if prepared.periods.breaks:
            values["baseline_hazard"], dims["baseline_hazard"] = (
                hazards.baseline_hazard,
                ("period",),
            )
            coords["period"] = prepared.periods.labels
        if labels := prepared.hazard_design.labels:
            values["log_hazard_ratio"] = hazards.log_hazard_ratio
            dims["log_hazard_ratio"] = ("hazard_covariate",)
            coords["hazard_covariate"] = list(labels)
        if prepared.fixed_per_doubling is None:
            values[PER_DOUBLING], dims[PER_DOUBLING] = hazards.per_doubling, ()
        return Variables(values, dims, coords)

    def shared_draws(self, posterior: Posterior) -> Floats:
        hazards = HazardParameters.of(self.prepared, posterior)
        parts = [
            self.kinetics.shared_draws(posterior),
            np.log(hazards.baseline_hazard),
            hazards.log_hazard_ratio * self.prepared.hazard_design.scales,
            hazards.per_doubling,
        ]
        return np.column_stack(parts)[:, : len(self.priors.mean)]

    def effect_draws(self, posterior: Posterior, chosen: Integers) -> Floats:
        return self.kinetics.effect_draws(posterior, chosen)

    @property
    def _hazard_start(self) -> int:
        return len(self.kinetics.priors.mean)

    @cached_property
    def _design(self) -> Floats:
        return np.array(self.prepared.hazard_design.matrix)

    @cached_property
    def _pieces(self) -> tuple[Pieces, Any]:
        """All the pieces in order of their start, and whether each is free of events."""
        free, windows = self.prepared.free_pieces, self.prepared.window_pieces
        order = np.argsort(np.append(free.start, windows.start), kind="stable")
        joined = {name: np.append(own, vars(windows)[name]) for name, own in vars(free).items()}
        return Pieces(**{name: own[order] for name, own in joined.items()}), order < len(free)


@dataclass(frozen=True, eq=False)
class JointApproximation:
    """The two halves side by side. Infections say little about effects, next to titres."""

    kinetics: Linearisation
    hazard: Likelihood

    def marginal(self, shared: Floats) -> tuple[Floats, Floats]:
        own, rest = self._halves(shared)
        scores, informations = zip(
            self.kinetics.marginal(own), self.hazard.marginal(rest), strict=True
        )
        return np.concatenate(scores), block_diag(*informations)

    def log_likelihood(self, shared: Floats, rng: np.random.Generator) -> float:
        own, rest = self._halves(shared)
        return self.kinetics.log_likelihood(own, rng) + self.hazard.log_likelihood(rest)

    def conditional(self, shared: Floats) -> tuple[Floats, Floats]:
        return self.kinetics.conditional(self._halves(shared)[0])

    def effects(self, shared: Floats, anchor: Floats) -> tuple[Floats, Floats]:
        return self.kinetics.effects(self._halves(shared)[0], self._halves(anchor)[0])

    def stan_data(self, anchor: Floats) -> dict[str, Any]:
        own, rest = self._halves(anchor)
        data = self.kinetics.stan_data(own)
        return data | {"anchor": np.append(data["anchor"], rest)}

    def _halves(self, shared: Floats) -> list[Floats]:
        return np.split(shared, [len(self.kinetics.layout.priors.mean)])
