"""Running one segment of every chain in parallel, on any backend."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.checkpoint import Checkpoint
from epikinetics_py.engine.progress import Progress
from epikinetics_py.engine.traces import Trace

_POLL_SECONDS = 0.1  # Windows does not deliver Ctrl-C during a wait without a timeout.


@dataclass(frozen=True, eq=False)
class ChainSegment:
    """Consecutive iterations of one chain.

    Attributes
    ----------
    data
        The program's data, from `encode_json`.
    start
        The initial values of ``raw`` and ``u``.
    path_length
        The integration time of fixed-path HMC, or None for NUTS.
    draw_count, thin
        The number of draws to keep, and of iterations for each.
    warmup_count
        Iterations before the draws, which adapt the step size towards ``adapt_delta``.
    """

    chain: int
    data: str
    start: Mapping[str, Floats]
    seed: int
    step_size: float
    adapt_delta: float
    max_treedepth: int
    path_length: float | None
    draw_count: int
    thin: int = 1
    warmup_count: int = 0

    @property
    def iteration_count(self) -> int:
        return self.warmup_count + self.draw_count * self.thin


class Backend(Protocol):
    """An implementation of Stan, for one program."""

    @property
    def versions(self) -> Mapping[str, str | None]:
        """The ``cmdstan_version`` and ``stanli_version``, of which the unused one is None."""

    def run_segment(self, segment: ChainSegment, report_progress: Callable[[int], None]) -> Trace:
        """Run ``segment`` in the calling thread. The result depends on ``segment`` alone."""

    def cancel(self) -> None:
        """Make the running calls of `run_segment` raise an exception."""


def encode_json(values: Mapping[str, Any]) -> str:
    """Encode arrays and numbers in Stan's JSON format."""
    return json.dumps({name: np.asarray(value).tolist() for name, value in values.items()})


@dataclass(eq=False)
class SegmentRunner:
    """Runs segments on ``thread_count`` threads, or reads their results from the checkpoint."""

    backend: Backend
    thread_count: int
    progress: Progress
    checkpoint: Checkpoint | None = None
    segment_count: int = 0

    def run_segments(self, segments: Sequence[ChainSegment]) -> list[Trace]:
        """Return each segment's trace. No thread or child process outlives the call."""
        numbered = dict(enumerate(segments, self.segment_count))
        self.segment_count += len(segments)
        traces: dict[int, Trace] = {}
        for index, segment in numbered.items():
            if self.checkpoint and (trace := self.checkpoint.read_trace(index, segment.draw_count)):
                traces[index] = trace
                self.progress.advance(segment.iteration_count)
        pending = {}
        with ThreadPoolExecutor(self.thread_count) as pool:
            try:
                for index in sorted(numbered.keys() - traces.keys()):
                    arguments = numbered[index], self.progress.advance
                    pending[pool.submit(self.backend.run_segment, *arguments)] = index
                while pending:
                    for future in wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done:
                        index = pending.pop(future)
                        traces[index] = future.result()
                        if self.checkpoint:
                            self.checkpoint.write_trace(index, traces[index])
            except BaseException:
                running = {future for future in pending if not future.cancel()}
                self.backend.cancel()
                while running := wait(running, _POLL_SECONDS).not_done:
                    self.backend.cancel()  # A child process may have started since the last call.
                raise
        return [traces[index] for index in numbered]
