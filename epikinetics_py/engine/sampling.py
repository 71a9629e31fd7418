"""Sampling a model until it has converged. docs/sampling.md gives the reasoning."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from epikinetics_py.engine.backends.cmdstan import CmdStanBackend, disable_cmdstanpy_logging
from epikinetics_py.engine.backends.embedded import EmbeddedBackend
from epikinetics_py.engine.checkpoint import Checkpoint
from epikinetics_py.engine.convergence import MIN_ESS, Convergence
from epikinetics_py.engine.guide import Guide, climb, dispersed_points, in_minor_modes, learn
from epikinetics_py.engine.model import Model
from epikinetics_py.engine.options import SamplerOptions
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.progress import Progress, say
from epikinetics_py.engine.segments import Backend, ChainSegment, SegmentRunner, encode_json
from epikinetics_py.engine.sources import hash_program
from epikinetics_py.engine.traces import Trace, flatten_point, stacked
from epikinetics_py.engine.verification import verify_program
from epikinetics_py.errors import InputError
from epikinetics_py.signals import interrupt_on_termination

_MOST_SHARED = 2_000
_MOST_VALUES = 2_000_000_000  # 8 GB

# Counts are for each chain.
_WARMUP = 250  # iterations
_FIRST_DRAWS = {"nuts": 1000, "hmc": 1500}
_MOST_DRAWS = 4000  # Past this the draws are thinned, so that memory has a bound.
_MOST_EFFECT_VALUES = 25_000_000  # The same, for large cohorts, once there are 2,000 draws.
_BLOCK = 250
_MOST_ITERATIONS = 32_000
_MOST_STEPS = 1_000_000  # leapfrog steps, which end the run sooner where the paths are long
_OVERTIME = 3  # A run may take this many times either limit, while it is on course to pass by then.
_RESTARTS = 2
ACCEPTANCE = 0.8
_STEP_REDUCTIONS = (0.7, 0.5, 0.5, 0.5, 0.5)  # for successive restarts after a divergence
# Repeated restarts would at last find a run that misses the divergent region by chance. So they
# end if divergences stay frequent, and a run that follows many must reach a higher ESS.
_MAX_RECURRENT_DIVERGENCES = 30  # in all the runs after the first
_UNSTABLE_ACCEPTANCE = 0.6  # Below this the step is too long everywhere, so they are not counted.
_STRICT_DIVERGENCE_COUNT = 15
_STRICT_ESS = 3 * MIN_ESS
_FEWEST_EXPLORERS = 4
_PILOT_DEPTH = 5
_GRADIENTS = 100  # over all chains
_VERIFIED_POINT_COUNT = 5
_PATH_LENGTH = 2.5  # in posterior SDs; pi would carry a Normal draw to its mirror image
_CMDSTAN_WARMUP = 500
_CMDSTAN_ADAPT_DELTAS = (0.95, 0.99)  # for successive restarts after a divergence


def sample(model: Model, options: SamplerOptions) -> Posterior:
    """Draw from a model's posterior. The draws depend on the seed, but not on cores or clocks."""
    _check_size(model, options)
    backend: Backend
    sampler_class: type[_Sampler]
    if options.backend == "cmdstan":
        backend = CmdStanBackend(model.program, quiet=not options.progress)
        sampler_class = _CmdStanSampler
    else:
        backend, sampler_class = EmbeddedBackend(model.program), _EmbeddedSampler
    checkpoint = _open_checkpoint(model, options, backend)
    # The matrices are small, and a threaded BLAS would make the rounding depend on the cores.
    # An overflow in an approximation is harmless, unless the linear algebra then fails.
    with (
        interrupt_on_termination(),
        Progress(enabled=options.progress) as progress,
        threadpool_limits(1),
        np.errstate(over="ignore", invalid="ignore"),
    ):
        runner = SegmentRunner(backend, options.parallel_chains, progress, checkpoint)
        try:
            return sampler_class(model, options, runner, np.random.default_rng(options.seed)).run()
        except np.linalg.LinAlgError as error:
            raise InputError(
                "The data lie too far from the priors to be fitted ({error}). Check the unit of "
                "time and the scale of the values, or give priors that suit them.",
                error=error,
            ) from error


def _check_size(model: Model, options: SamplerOptions) -> None:
    shared = len(model.priors.mean)
    if shared > _MOST_SHARED:
        raise InputError(
            "The model has {shared:,} shared parameters, and at most {most_shared:,} can be "
            "fitted. Use fewer covariates or effects, or fit the biomarkers in batches.",
            shared=shared,
            most_shared=_MOST_SHARED,
        )
    draws = options.chains * (options.iter_sampling or _MOST_DRAWS // 2)
    if (values := draws * (shared + math.prod(model.effects_shape))) > _MOST_VALUES:
        raise InputError(
            "The draws would hold {values:,} numbers, and at most {most_values:,} can be kept. "
            "Lower {@iter_sampling} or {@chains}, or fit fewer participants or participant "
            "effects.",
            values=values,
            most_values=_MOST_VALUES,
        )


def _open_checkpoint(model: Model, options: SamplerOptions, backend: Backend) -> Checkpoint | None:
    if options.checkpoint is None:
        return None
    packages = [version(name) for name in ("epikinetics-py", "numpy", "scipy")]
    identity = {
        "data": hashlib.sha256(encode_json(model.stan_data()).encode()).hexdigest(),
        "seed": options.seed,
        "settings": options.settings,
        "versions": [*packages, dict(backend.versions), hash_program(model.program)],
    }
    checkpoint = Checkpoint(options.checkpoint, identity)
    if checkpoint.stored_segments:
        say(f"Resuming from the checkpoint {options.checkpoint}.", quiet=not options.progress)
    return checkpoint


@dataclass(eq=False)
class _Sampler(ABC):
    """The chains of one fit, with their coordinates and step size. Both backends share it."""

    model: Model
    options: SamplerOptions
    runner: SegmentRunner
    rng: np.random.Generator
    guide: Guide = field(init=False)
    data: list[str] = field(default_factory=list)
    starts: list[Any] = field(default_factory=list)
    step_size: float = 0.1
    iterations: int = 0
    steps: int = 0
    moved_chains: int = 0
    divergence_restarts: int = 0
    discarded_divergences: int = 0

    @property
    def acceptance(self) -> float:
        return self.options.adapt_delta or ACCEPTANCE

    @property
    @abstractmethod
    def algorithm(self) -> str: ...

    @abstractmethod
    def run(self) -> Posterior:
        """Warm up, and then sample until the checks pass or a limit is reached."""

    def _find_modes(self, pilot_length: int) -> list[Trace]:
        """Explore from dispersed points, pool the results, and return a second pilot's traces."""
        model, rng = self.model, self.rng
        points = dispersed_points(model, max(self.options.chains, _FEWEST_EXPLORERS), rng)
        guides = [climb(model, point, rng) for point in points]
        self.data = [self._json(guide) for guide in guides]
        size, shape = len(model.priors.mean), model.effects_shape
        self.starts = [
            {"raw": rng.uniform(-1, 1, size), "u": rng.uniform(-1, 1, shape)} for _ in guides
        ]
        pilot = {
            "warmup_count": pilot_length,
            "draw_count": pilot_length,
            "path_length": None,  # NUTS copes with poor coordinates.
            "max_treedepth": min(self.options.max_treedepth, _PILOT_DEPTH),
        }
        self._adapt(self._without_minor_modes(self._run_segments(**pilot)))
        del self.starts[self.options.chains :]
        return self._run_segments(**pilot)

    def _run_segments(self, **settings: Any) -> list[Trace]:
        """Run one segment of every chain."""
        seed = int(self.rng.integers(2**31))
        defaults = {"step_size": self.step_size, "adapt_delta": self.acceptance}
        settings = defaults | {"max_treedepth": self.options.max_treedepth} | settings
        segments = [
            ChainSegment(index + 1, self.data[index], start, seed, **settings)
            for index, start in enumerate(self.starts)
        ]
        traces = self.runner.run_segments(segments)
        self.starts = [trace.end for trace in traces]
        self.iterations += segments[0].iteration_count
        self.steps += max(int(trace.stats["n_steps"].sum()) for trace in traces)
        return traces

    def _adapt(self, traces: Sequence[Trace]) -> None:
        """Fit the coordinates and the step size to these draws, and go on from their ends."""
        self._fit_coordinates(traces)
        self._tune_step_size(traces)

    def _fit_coordinates(self, traces: Sequence[Trace]) -> None:
        self.guide = self._refine_guide(learn(self.model, *stacked(traces)), traces)
        self.data = [self._json(self.guide)] * len(traces)
        self.starts = [self.guide.coordinates(trace.shared[-1], trace.z[-1]) for trace in traces]

    def _refine_guide(self, guide: Guide, traces: Sequence[Trace]) -> Guide:
        return guide

    def _tune_step_size(self, traces: Sequence[Trace]) -> None:
        """Scale the step towards the target acceptance, from what all the chains achieved.

        In many dimensions, acceptance is 2 Phi(-c step^2) for some c (Beskos et al. 2013).
        """
        sizes = np.array([trace.stats["step_size"].mean() for trace in traces])
        rates = np.array([trace.stats["acceptance_rate"].mean() for trace in traces])
        errors = ndtri(np.clip(rates, 0.01, 0.9999) / 2) / ndtri(self.acceptance / 2)
        self.step_size = float(np.median(np.maximum(errors, 0.5) / sizes**2) ** -0.5)

    def _without_minor_modes(self, traces: Sequence[Trace]) -> list[Trace]:
        """Put copies of the other chains in place of any that are in a minor mode."""
        minor = in_minor_modes(self.model, *stacked(traces), self.rng)
        self.moved_chains += int(minor.sum())
        major = [trace for trace, out in zip(traces, minor, strict=True) if not out]
        # Reversed, a copy goes on from another point than its original.
        copies = [replace(trace, shared=trace.shared[::-1], z=trace.z[::-1]) for trace in major]
        return major + [copies[i % len(copies)] for i in range(minor.sum())]

    def _should_restart(self, traces: Sequence[Trace], *, allowed: bool) -> bool:
        """Return whether to discard all of ``traces`` for a divergence, and record it if so."""
        divergence_count = _count_divergences(traces)
        if not divergence_count or not allowed or self.options.adapt_delta:
            return False
        self.divergence_restarts += 1
        self.discarded_divergences += divergence_count
        return True

    def _json(self, guide: Guide) -> str:
        return encode_json({**self.model.stan_data(), **guide.stan_data()})

    def _announce(self, phase: str, iterations: int) -> None:
        self.runner.progress.start_phase(phase, iterations * self.options.chains)

    def _posterior(self, traces: Sequence[Trace], thin: int) -> Posterior:
        named = self.model.variables(np.stack([t.shared for t in traces]), [t.z for t in traces])
        stats = {name: np.stack([t.stats[name] for t in traces]) for name in traces[0].stats}
        run = {
            "seed": self.options.seed,
            "chains": self.options.chains,
            "backend": self.options.backend,
            "algorithm": self.algorithm,
            "iter_warmup": self.iterations - thin * len(traces[0].shared),
            "iter_sampling": len(traces[0].shared),
            "iterations_fixed": self.options.iter_sampling is not None,
            "thin": thin,
            "step_size": self.step_size,
            "divergence_restarts": self.divergence_restarts,
            "answered_divergences": self.discarded_divergences,
            "adapt_delta": self.acceptance,
            "max_treedepth": self.options.max_treedepth,
            "moved_chains": self.moved_chains,
            "source_hash": hash_program(self.model.program),
            "package_version": version("epikinetics-py"),
            **self.runner.backend.versions,
        }
        return Posterior(named.values, named.dims, named.coords, stats, run)


class _EmbeddedSampler(_Sampler):
    """Samples in blocks, with one transition kernel for all the draws that are kept."""

    recurrent_divergences = 0

    @property
    def algorithm(self) -> str:
        """Among many effects, paths of a fixed length get further for their steps than NUTS's."""
        return self.options.algorithm or ("hmc" if math.prod(self.model.effects_shape) else "nuts")

    @property
    def budget_used(self) -> float:
        return max(self.iterations / _MOST_ITERATIONS, self.steps / _MOST_STEPS)

    def run(self) -> Posterior:
        self._warm_up()
        if draw_count := self.options.iter_sampling:
            # A number of draws that the user chose should be worth as much as that many from NUTS.
            thin = 2 if self.algorithm == "hmc" else 1
            while not (traces := self._extend([], draw_count, thin)):
                pass
            return self._posterior(traces, thin)
        restarts, thin, traces = 0, 1, list[Trace]()
        while True:
            thin = thin if traces else 1
            traces = self._extend(traces, _BLOCK if traces else _FIRST_DRAWS[self.algorithm], thin)
            if not traces:
                continue
            posterior = self._posterior(traces, thin)
            checks = Convergence.of(posterior, hurried=True)
            if not self._should_continue(posterior, checks):
                return posterior
            del posterior  # It may be large.
            if checks.stuck and restarts < _RESTARTS:
                self._announce("Retuning", _WARMUP // 5)
                self._adapt(self._without_minor_modes(traces))
                self._tune_step_size(self._advance(_WARMUP // 5))
                self.step_size *= math.prod(_STEP_REDUCTIONS[: self.divergence_restarts])
                restarts, traces = restarts + 1, []
            elif _is_full(traces[0]):
                thin, traces = 2 * thin, [trace.halved() for trace in traces]

    def _warm_up(self) -> None:
        share = max(10, (self.options.iter_warmup or _WARMUP) // 10)
        self._announce("Warming up", 10 * share)
        traces = self._find_modes(share)
        self._adapt(traces)
        program = self._backend.bind_data(self.data[0])
        positions = _select_positions(self.guide, traces, _VERIFIED_POINT_COUNT)
        verify_program(program, self.model, self.guide, positions, self.rng)
        self._adapt(self._advance(5 * share))
        self._tune_step_size(self._advance(share))

    def _should_continue(self, posterior: Posterior, checks: Convergence) -> bool:
        if posterior.sample_stats["diverging"].any() and not self.options.adapt_delta:
            return False  # No restart is left, so more draws cannot make the fit pass.
        if checks.mixed:
            is_strict = self.discarded_divergences > _STRICT_DIVERGENCE_COUNT
            return is_strict and checks.least_ess < _STRICT_ESS and self.budget_used < 1
        if checks.stuck:
            return self.budget_used < 0.5
        return self.budget_used < max(1, _OVERTIME * min(checks.least_ess / MIN_ESS, 1))

    def _extend(self, traces: list[Trace], draw_count: int, thin: int) -> list[Trace]:
        """Add draws to the chains, a block at a time.

        A divergence makes every draw of every chain part of the warm-up. The result is then empty,
        and the step size is smaller. Once no restart is left, divergent draws are kept.
        """
        phase = "Sampling with a shorter step" if self.divergence_restarts else "Sampling"
        self._announce("Sampling further" if traces else phase, draw_count * thin)
        while draw_count:
            block_size = min(draw_count, math.ceil(_BLOCK / thin))
            block = self._advance(block_size, thin)
            traces = [a.then(b) for a, b in zip(traces, block, strict=True)] if traces else block
            draw_count -= block_size
            allowed = self.divergence_restarts < len(_STEP_REDUCTIONS) and self.budget_used < 1
            acceptance = np.median([trace.stats["acceptance_rate"].mean() for trace in block])
            if self.divergence_restarts and acceptance > _UNSTABLE_ACCEPTANCE:
                self.recurrent_divergences += _count_divergences(block)
                allowed &= self.recurrent_divergences <= _MAX_RECURRENT_DIVERGENCES
            if self._should_restart(block, allowed=allowed):
                if len(traces[0].shared) * thin >= _BLOCK:
                    self._fit_coordinates(traces)
                self.step_size *= _STEP_REDUCTIONS[self.divergence_restarts - 1]
                return []
        return traces

    def _advance(self, draw_count: int, thin: int = 1) -> list[Trace]:
        path_length = _PATH_LENGTH if self.algorithm == "hmc" else None
        return self._run_segments(draw_count=draw_count, thin=thin, path_length=path_length)

    def _refine_guide(self, guide: Guide, traces: Sequence[Trace]) -> Guide:
        """Narrow the directions in which the log density is steep at some of the draws."""
        program, size = self._backend.bind_data(self._json(guide)), len(self.model.priors.mean)
        positions = _select_positions(guide, traces, _GRADIENTS)
        gradients = np.array([program.evaluate(position)[1][:size] for position in positions])
        return replace(guide, whitening=guide.whitening.eased_by(gradients))

    @property
    def _backend(self) -> EmbeddedBackend:
        assert isinstance(self.runner.backend, EmbeddedBackend)
        return self.runner.backend


class _CmdStanSampler(_Sampler):
    """Takes the draws from one ordinary run of each chain, with Stan's own adaptation."""

    algorithm = "nuts"

    @disable_cmdstanpy_logging()
    def run(self) -> Posterior:
        options, pilot_length = self.options, _WARMUP // 5
        self._announce("Warming up", 4 * pilot_length)
        self._adapt(self._find_modes(pilot_length))
        warmup_count = options.iter_warmup or _CMDSTAN_WARMUP
        draw_count = options.iter_sampling or _FIRST_DRAWS["nuts"]
        adapt_delta = self.acceptance
        while True:
            self._announce("Sampling", warmup_count + draw_count)
            traces = self._run_segments(
                warmup_count=warmup_count,
                draw_count=draw_count,
                path_length=None,
                adapt_delta=adapt_delta,
            )
            self.step_size = float(np.median([trace.stats["step_size"][-1] for trace in traces]))
            allowed = self.divergence_restarts < len(_CMDSTAN_ADAPT_DELTAS)
            if self._should_restart(traces, allowed=allowed):
                adapt_delta = _CMDSTAN_ADAPT_DELTAS[self.divergence_restarts - 1]
            else:
                posterior = self._posterior(traces, 1)
                is_final = options.iter_sampling or _is_full(traces[0])
                if is_final or Convergence.of(posterior, hurried=True).mixed:
                    return posterior
                draw_count *= 2
            if len(traces[0].shared) >= _BLOCK:
                self._fit_coordinates(self._without_minor_modes(traces))


def _count_divergences(traces: Sequence[Trace]) -> int:
    return sum(int(trace.stats["diverging"].sum()) for trace in traces)


def _select_positions(guide: Guide, traces: Sequence[Trace], count: int) -> Any:
    """Return about ``count`` evenly spaced draws, as rows in the coordinates of ``guide``."""
    draws = [pair for trace in traces for pair in zip(trace.shared, trace.z, strict=True)]
    selected = draws[:: math.ceil(len(draws) / count)]
    return np.array([flatten_point(guide.coordinates(*draw)) for draw in selected])


def _is_full(trace: Trace) -> bool:
    draws = len(trace.shared)
    return draws == _MOST_DRAWS or (
        draws == _MOST_DRAWS // 2 and trace.z.size > _MOST_EFFECT_VALUES
    )
