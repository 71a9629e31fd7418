"""The embedded backend: Stan programs evaluated in this process by stanli.

No other module imports stanli, whose minor version is pinned. Models are evaluated through the
BridgeStan C interface of stanli's library, for want of a safe Python route:

- ``stanli.Model`` gives other threads no autodiff stack, so some programs crash there.
- The ``bridgestan`` package downloads its C++ sources on Windows, although nothing is compiled.
"""

import ctypes
import json
import math
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache
from importlib.metadata import version

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.backends import hmc, nuts
from epikinetics_py.engine.segments import ChainSegment
from epikinetics_py.engine.sources import read_program
from epikinetics_py.engine.traces import SAMPLE_STATS, Trace, flatten_point, unflatten_point
from epikinetics_py.errors import StanError
from epikinetics_py.messages import Message, Wording

STAN_VERSION = "2.40.0"  # of the compiler in the pinned stanli
USE_CMDSTAN = Wording('Use backend="cmdstan".', "Use --backend cmdstan.")

_TRANSLATION_LOCK = threading.Lock()  # stanc's OCaml runtime is single-threaded.


@cache
def _load_library() -> ctypes.CDLL:
    import stanli

    library = ctypes.CDLL(str(stanli._runtime_lib_path()))
    pointer, flag = ctypes.c_void_p, ctypes.c_bool
    library.bs_model_construct.restype = pointer
    library.bs_model_construct.argtypes = [ctypes.c_char_p, ctypes.c_uint, pointer]
    library.bs_model_destruct.argtypes = library.bs_free_error_msg.argtypes = [pointer]
    library.bs_param_unc_num.argtypes = [pointer]
    library.bs_param_num.argtypes = [pointer, flag, flag]
    for function in (library.bs_log_density_gradient, library.bs_param_constrain):
        function.argtypes = [pointer, flag, flag, pointer, pointer, pointer, pointer]
    return library


@cache
def _build_manifest(source: str) -> str:
    """Translate a program into the JSON value that stanli reads from the data's ``__stanli``."""
    import stanli

    with _TRANSLATION_LOCK:
        # Without `fast_math`, the transformed parameters cost three gradients instead of 0.3.
        mir = stanli.stan_to_mir(source, fast_math=True)
    return json.dumps({"build_id": stanli.build_id(), "mir": mir, "name": "model"})


def _get_pointer(array: Floats) -> object:
    """Return the address of a contiguous array, several times faster than ``array.ctypes``."""
    return ctypes.byref(ctypes.c_char.from_buffer(array.data))


class BoundProgram:
    """A Stan program with its ``data``, a JSON object. Several threads may use it at once."""

    def __init__(self, program: str, data: str) -> None:
        try:
            self._library = library = _load_library()
            document = f'{{"__stanli": {_build_manifest(read_program(program))}, {data[1:]}'
            error_text = ctypes.c_char_p()
            self._handle = library.bs_model_construct(
                document.encode(), 0, ctypes.byref(error_text)
            )
            if not self._handle:
                reason = (error_text.value or b"").decode(errors="replace")
                library.bs_free_error_msg(error_text)
                raise RuntimeError(reason)
        except (ImportError, OSError, RuntimeError) as error:
            message = Message(
                "The embedded engine could not load the {program} model: {reason}\n{remedy}",
                program=program,
                reason=str(error),
                remedy=USE_CMDSTAN,
            )
            raise StanError(message) from error
        # At exit, a daemon thread may still be evaluating the model.
        weakref.finalize(self, library.bs_model_destruct, self._handle).atexit = False
        self.data = data
        self._size = library.bs_param_unc_num(self._handle)
        self._output_size = library.bs_param_num(self._handle, True, False)

    def evaluate(self, position: Floats) -> tuple[float, Floats]:
        """Return the log density and its gradient. A domain error gives minus infinity."""
        log_density, gradient = ctypes.c_double(), np.zeros(self._size)
        arguments = self._copy_position(position), ctypes.byref(log_density), _get_pointer(gradient)
        failed = self._library.bs_log_density_gradient(self._handle, True, True, *arguments, None)
        return -math.inf if failed else log_density.value, gradient

    def transform(self, position: Floats) -> Floats:
        """Return ``shared`` and ``z`` at ``position``, laid out as `flatten_point` does."""
        values = np.empty(self._output_size)
        arguments = self._copy_position(position), _get_pointer(values)
        if self._library.bs_param_constrain(self._handle, True, False, *arguments, None, None):
            raise StanError("Stan could not compute the transformed parameters of a draw.")
        return values[self._size : 2 * self._size]

    def _copy_position(self, position: Floats) -> object:
        """Return a pointer to a contiguous copy, or raise ValueError if the size is wrong."""
        return _get_pointer(np.array(position, dtype=float).reshape(self._size))


class EmbeddedBackend:
    """See `epikinetics_py.engine.segments.Backend`."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._is_cancelled = False
        self._last_bound: BoundProgram | None = None
        self._lock = threading.Lock()

    @property
    def versions(self) -> dict[str, str | None]:
        return {"cmdstan_version": None, "stanli_version": version("stanli")}

    def cancel(self) -> None:
        self._is_cancelled = True

    def bind_data(self, data: str) -> BoundProgram:
        """Return the program with ``data``. Consecutive calls with the same data share it."""
        with self._lock:
            if self._last_bound is None or self._last_bound.data != data:
                self._last_bound = BoundProgram(self._program, data)
            return self._last_bound

    def run_segment(self, segment: ChainSegment, report_progress: Callable[[int], None]) -> Trace:
        """Run ``segment``. If it has warm-up iterations, every iteration adapts the step size."""
        program, effects_shape = self.bind_data(segment.data), segment.start["u"].shape

        def evaluate(position: Floats) -> tuple[float, Floats]:
            if self._is_cancelled:
                raise CancelledError
            return program.evaluate(position)

        position = flatten_point(segment.start)
        state, step_size = hmc.State(position, *evaluate(position)), segment.step_size
        if not (math.isfinite(state.log_density) and np.isfinite(state.gradient).all()):
            raise StanError(
                f"Chain {segment.chain} cannot start: the log density or its gradient is not "
                "finite at the initial point."
            )
        rng = np.random.default_rng([segment.seed, segment.chain])
        values, transitions = np.empty((segment.draw_count, len(position))), []
        with np.errstate(over="ignore", invalid="ignore"):  # A divergent path can overflow.
            for iteration in range(segment.iteration_count):
                state, transition = _run_transition(segment, evaluate, state, step_size, rng)
                if segment.warmup_count:
                    step_size = hmc.adapt_step_size(
                        step_size, transition.acceptance_rate, segment.adapt_delta, iteration
                    )
                if iteration >= segment.warmup_count:
                    transitions.append(transition)
                    if len(transitions) % segment.thin == 0:
                        index = len(transitions) // segment.thin - 1
                        values[index] = program.transform(state.position)
                report_progress(1)
        columns = dict(zip(SAMPLE_STATS, np.array(transitions, dtype=float).T, strict=True))
        end = unflatten_point(state.position, effects_shape)
        return Trace.from_columns(values, columns, end, thin=segment.thin)


def _run_transition(
    segment: ChainSegment,
    evaluate: hmc.LogDensity,
    state: hmc.State,
    step_size: float,
    rng: np.random.Generator,
) -> tuple[hmc.State, hmc.Transition]:
    if segment.path_length is None:
        return nuts.run_transition(evaluate, state, step_size, segment.max_treedepth, rng)
    step_count = math.ceil(min(segment.path_length / step_size, 2**segment.max_treedepth - 1))
    return hmc.run_transition(evaluate, state, step_size, step_count, rng)
