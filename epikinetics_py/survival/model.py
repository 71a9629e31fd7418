"""The survival model as the sampler sees it: Stan's data going in, and named draws coming out.

Its parameters are each period's log hazard, less the log of the crude rate, and then the log
hazard ratios on the standardised design. None of them depends on the unit of time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.coordinates import NormalPriors, Softplus
from epikinetics_py.engine.model import Variables
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.survival.likelihood import window_log_probability
from epikinetics_py.survival.prepared import SurvivalData

_MOST_NEWTON_STEPS = 200
_LONGEST_STEP = 2.0  # in log hazard


@dataclass(frozen=True, eq=False)
class SurvivalModel:
    """See `epikinetics_py.engine.model.Model`."""

    prepared: SurvivalData
    program: ClassVar[str] = "survival"
    effects_shape: ClassVar[tuple[int, int]] = (0, 0)

    @cached_property
    def priors(self) -> NormalPriors:
        prepared, periods = self.prepared, len(self.prepared.periods)
        mean, sd = prepared.priors.normals(prepared.crude_rate, periods, prepared.design.labels)
        mean[:periods] -= np.log(prepared.crude_rate)
        return NormalPriors(mean, sd, np.zeros(len(mean), dtype=bool))

    @cached_property
    def likelihood(self) -> "Likelihood":
        prepared, totals = self.prepared, self.prepared.totals
        design = prepared.design.distinct_matrix
        return Likelihood(
            design,
            totals.time_at_risk * prepared.crude_rate,
            np.concatenate([totals.events_by_period, totals.events_by_pattern @ design]),
            totals.window_pattern,
            totals.window_time * prepared.crude_rate,
            totals.window_count,
        )

    def stan_data(self) -> dict[str, Any]:
        likelihood = self.likelihood
        return {
            "K": len(self.prepared.periods),
            "C": likelihood.design.shape[1],
            "P": len(likelihood.design),
            "X": likelihood.design,
            "time_at_risk": likelihood.time_at_risk,
            "event_totals": likelihood.event_totals,
            "W": len(likelihood.window_count),
            "window_pattern": likelihood.window_pattern + 1,
            "window_time": likelihood.window_time,
            "window_count": likelihood.window_count,
            **self.priors.stan_data(),
        }

    def compute_log_density(self, shared: Floats, z: Floats) -> float:
        return float(self.priors.log_density(shared)) + self.likelihood.log_likelihood(shared)

    def approximate(self, shared: Floats, z: Floats, *, settled: bool) -> "Likelihood":
        return self.likelihood if settled else self._about_mode

    def variables(self, shared: Floats, z: Sequence[Floats]) -> Variables:
        prepared, periods = self.prepared, self.prepared.periods
        hazard = np.exp(shared[..., : len(periods)]) * prepared.crude_rate
        values = {"baseline_hazard": hazard if periods.breaks else hazard[..., 0]}
        dims: dict[str, tuple[str, ...]] = {"baseline_hazard": ("period",) * bool(periods.breaks)}
        coords = {"period": periods.labels} if periods.breaks else {}
        if prepared.design.labels:
            values["log_hazard_ratio"] = shared[..., len(periods) :] / prepared.design.scales
            dims["log_hazard_ratio"] = ("covariate",)
            coords["covariate"] = list(prepared.design.labels)
        return Variables(values, dims, coords)

    def shared_draws(self, posterior: Posterior) -> Floats:
        prepared = self.prepared
        hazard = posterior.stacked("baseline_hazard").reshape(posterior.size, -1)
        parts = [np.log(hazard / prepared.crude_rate)]
        if prepared.design.labels:
            parts.append(posterior.stacked("log_hazard_ratio") * prepared.design.scales)
        return np.hstack(parts)

    def effect_draws(self, posterior: Posterior, chosen: Integers) -> Floats:
        return np.zeros((len(chosen), 0, 0))

    @cached_property
    def _about_mode(self) -> "Likelihood":
        return self.likelihood.about_mode(self.priors, np.zeros(len(self.priors.mean)))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The exact likelihood, as an `Approximation`. ``stan/survival.stan`` describes the fields."""

    design: Floats
    time_at_risk: Floats
    event_totals: Floats
    window_pattern: Integers
    window_time: Floats
    window_count: Integers

    def log_likelihood(self, shared: Floats, rng: np.random.Generator | None = None) -> float:
        survived, windows = self._expected_events(shared)
        inside = self.window_count @ window_log_probability(windows.sum(axis=1))
        return float(self.event_totals @ shared - survived.sum() + inside)

    def marginal(self, shared: Floats) -> tuple[Floats, Floats]:
        survived, windows = self._expected_events(shared)
        across = windows.sum(axis=1)
        slope = np.exp(-across) / -np.expm1(-across)  # of a window's log probability
        # To first order, a window acts as negative time at risk.
        np.subtract.at(
            survived, self.window_pattern, (self.window_count * slope)[:, None] * windows
        )
        by_period, weighted = survived.sum(axis=0), survived.sum(axis=1)[:, None] * self.design
        mixed = survived.T @ self.design
        score = self.event_totals - np.concatenate([by_period, weighted.sum(axis=0)])
        information = np.block([[np.diag(by_period), mixed], [mixed.T, self.design.T @ weighted]])
        rise = np.column_stack([windows, across[:, None] * self.design[self.window_pattern]])
        return score, information + (rise.T * (self.window_count * slope * (1 + slope))) @ rise

    def about_mode(self, priors: NormalPriors, start: Floats) -> "Likelihood":
        """Expand about the posterior mode, found by damped Newton steps from the crude rate.

        The sampler's search starts at draws from the priors. Under wide ones the hazard there is
        astronomical, and Newton's method would take a step for each unit of its log.
        """
        linear = Softplus(priors.positive, np.ones(len(priors.mean)))

        def height(point: Floats) -> float:
            return self.log_likelihood(point) + float(priors.log_density(point))

        mode = start
        for _ in range(_MOST_NEWTON_STEPS):
            step, covariance = linear.newton_step(priors, mode, *self.marginal(mode))
            if (step**2 < 1e-4 * np.diag(covariance)).all():
                break
            step, here = step / max(1, np.abs(step).max() / _LONGEST_STEP), height(mode)
            while not height(mode + step) >= here and np.abs(step).max() > 1e-12:
                step = step / 2
            mode = mode + step
        return _Quadratic(**vars(self), mode=mode, slopes=self.marginal(mode))

    def effects(self, shared: Floats, anchor: Floats) -> tuple[Floats, Floats]:
        return np.zeros((0, 0)), np.zeros((0, 0, 0))

    def stan_data(self, anchor: Floats) -> dict[str, Any]:
        return {"typical_log_likelihood": self.log_likelihood(anchor)}

    def _expected_events(self, shared: Floats) -> tuple[Floats, Floats]:
        """The cumulative hazard in each period: of each pattern's time at risk, and each window."""
        periods = self.time_at_risk.shape[1]
        log_hazard = shared[:periods] + (self.design @ shared[periods:])[:, None]
        # These bounds keep squares of the hazard finite, and lie far outside any posterior.
        hazard = np.exp(np.clip(log_hazard, -150, 150))
        return hazard * self.time_at_risk, hazard[self.window_pattern] * self.window_time


@dataclass(frozen=True, eq=False)
class _Quadratic(Likelihood):
    """The likelihood, with the score and information of its expansion about the mode."""

    mode: Floats
    slopes: tuple[Floats, Floats]

    def marginal(self, shared: Floats) -> tuple[Floats, Floats]:
        score, information = self.slopes
        return score - information @ (shared - self.mode), information
