"""The child processes and file locks of CmdStan's installation and builds."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from epikinetics_py.engine.progress import say
from epikinetics_py.errors import StanError
from epikinetics_py.settings import make_cache_folder

_MAX_QUOTED_LINES = 25


@contextmanager
def hold_lock(path: Path, *, activity: str, quiet: bool) -> Iterator[None]:
    """Hold a file lock, which the operating system releases if this process dies."""
    from filelock import FileLock, Timeout

    make_cache_folder(path.parent)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        say(f"Waiting for another process that is {activity}.", quiet=quiet)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def start_process(
    command: Sequence[str | Path], *, cwd: Path, environment: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[str]"]:
    """Start a process, and kill it and its descendants if the block raises an exception."""
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise StanError(f"Could not start {command[0]}: {error.strerror}.") from error
    with process:
        try:
            yield process
        except BaseException:
            with suppress(psutil.NoSuchProcess):
                for descendant in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        descendant.kill()
            process.kill()
            raise


def run_process(
    command: Sequence[str | Path], *, cwd: Path, environment: Mapping[str, str], failure: str
) -> str:
    """Return a command's output, or raise `StanError` with ``failure`` and the last lines."""
    with start_process(command, cwd=cwd, environment=environment) as process:
        output = process.communicate()[0]
    if process.returncode:
        raise make_process_error(failure, output)
    return output


def make_process_error(failure: str, output: str) -> StanError:
    """Return an error that quotes the end of a process's ``output``."""
    return StanError("\n".join([failure, *output.strip().splitlines()[-_MAX_QUOTED_LINES:]]))
