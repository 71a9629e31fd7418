"""The CmdStan backend: Stan's own NUTS and adaptation, through cmdstanpy's ``sample``."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from epikinetics_py.engine.backends.cmdstan_build import compile_program
from epikinetics_py.engine.backends.cmdstan_processes import make_process_error
from epikinetics_py.engine.segments import ChainSegment, encode_json
from epikinetics_py.engine.traces import SAMPLE_STATS, Trace, unflatten_point

_MIN_METRIC_WARMUP = 150  # Stan's default adaptation windows need this many iterations.


@contextmanager
def disable_cmdstanpy_logging() -> Iterator[None]:
    """Hide cmdstanpy's warnings, which concern pilots and discarded runs as well as the fit."""
    from cmdstanpy import disable_logging

    with disable_logging():
        yield


class CmdStanBackend:
    """See `epikinetics_py.engine.segments.Backend`. The constructor compiles if need be."""

    def __init__(self, program: str, *, quiet: bool) -> None:
        from cmdstanpy import CmdStanModel

        executable = compile_program(program, quiet=quiet)
        if tbb_directory := executable.toolchain.windows_library_directory:
            os.environ.setdefault("STAN_TBB", str(tbb_directory))  # cmdstanpy adds it to PATH.
        self._model = CmdStanModel(exe_file=executable.path)
        self._data_files: set[str] = set()
        self.versions = {"cmdstan_version": executable.toolchain.version, "stanli_version": None}

    def cancel(self) -> None:
        """Kill this backend's chains, which cmdstanpy gives no handle to."""
        arguments = {f"file={path}" for path in self._data_files.copy()}
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if arguments.intersection(child.cmdline()):
                    child.kill()

    def run_segment(self, segment: ChainSegment, report_progress: Callable[[int], None]) -> Trace:
        with TemporaryDirectory(prefix="epikinetics-") as name:
            data_file, inits_file = Path(name, "data.json"), Path(name, "inits.json")
            data_file.write_text(segment.data)
            inits_file.write_text(encode_json(segment.start))
            self._data_files.add(str(data_file))
            try:
                result = self._model.sample(
                    data=str(data_file),
                    inits=str(inits_file),
                    chains=1,
                    chain_ids=segment.chain,
                    seed=segment.seed,
                    iter_warmup=segment.warmup_count,
                    # Stan's `thin` would drop the divergences between draws too.
                    iter_sampling=segment.draw_count * segment.thin,
                    metric="diag_e" if segment.warmup_count >= _MIN_METRIC_WARMUP else "unit_e",
                    step_size=segment.step_size,
                    adapt_delta=segment.adapt_delta,
                    max_treedepth=segment.max_treedepth,
                    output_dir=name,
                    sig_figs=9,
                    show_progress=False,
                )
                table = result.draws()[:, 0]
            except (RuntimeError, ValueError) as error:
                # cmdstanpy's message omits Stan's reason for an initialisation failure.
                output = "".join(path.read_text() for path in Path(name).glob("*stdout.txt"))
                failure = f"Chain {segment.chain} failed in CmdStan:"
                raise make_process_error(failure, f"{error}\n{output}") from error
        columns = {name: table[:, result.column_names.index(name)].copy() for name in SAMPLE_STATS}
        size = sum(value.size for value in segment.start.values())
        values = table[segment.thin - 1 :: segment.thin, len(SAMPLE_STATS) :]
        end = unflatten_point(values[-1, :size].copy(), segment.start["u"].shape)
        report_progress(segment.iteration_count)
        return Trace.from_columns(values[:, size : 2 * size], columns, end, thin=segment.thin)
