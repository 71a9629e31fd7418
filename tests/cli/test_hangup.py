"""A closed terminal is handled as Ctrl-C is, unless ``nohup`` says otherwise."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

pty = pytest.importorskip("pty")
termios = pytest.importorskip("termios")
fcntl = pytest.importorskip("fcntl")

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved" / "format-1"
COMMAND = [sys.executable, "-m", "epikinetics_py"]
TIMEOUT = 120


@contextmanager
def start_process(arguments, *, hangup=signal.SIG_DFL, terminal=None):
    """Start a process with its own TMPDIR, and perhaps a controlling terminal."""

    def configure_child():
        signal.signal(signal.SIGHUP, hangup)
        if terminal is not None:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    Path("tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("tmp").resolve()), "PYTHONPATH": str(ROOT)}
    with (
        Path("log").open("w") as log,
        subprocess.Popen(
            list(map(str, arguments)),
            env=environment,
            stdin=terminal,
            stdout=terminal or log,
            stderr=terminal or log,
            start_new_session=True,
            preexec_fn=configure_child,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert process.poll() is None, Path("log").read_text()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_staging():
    return any(Path().glob("out/.partial-*/tables"))


def list_files():
    return sorted(path.as_posix() for path in Path().rglob("*"))


@pytest.mark.stan
def test_a_hangup_during_sampling_leaves_no_data(dated_command):
    with start_process([*COMMAND, *dated_command, "--iter-warmup", 200_000, "--out", "out"]) as fit:
        wait_until(lambda: "Warm" in Path("log").read_text(), fit)
        time.sleep(1)
        fit.send_signal(signal.SIGHUP)
        assert fit.wait(TIMEOUT) == 130
    assert list_files() == ["log", "tmp"]


@pytest.mark.stan
def test_closing_the_terminal_during_the_report_keeps_the_fit(dated_command):
    controller, terminal = pty.openpty()
    arguments = [*COMMAND, *dated_command, "--quiet", "--out", "out"]
    with start_process(arguments, terminal=terminal) as fit:
        os.close(terminal)
        wait_until(is_staging, fit)
        os.close(controller)
        fit.send_signal(signal.SIGHUP)  # The shell sends one too.
        assert fit.wait(TIMEOUT) == 130
    assert list_files() == ["log", "out", "out/fit.nc", "tmp"]


def test_a_python_script_removes_its_partial_report_and_then_ends():
    script = "import sys, epikinetics_py as ek; ek.save_report(ek.load_fit(sys.argv[1]), 'a.html')"
    with start_process([sys.executable, "-c", script, SAVED / "kinetics.nc"]) as process:
        wait_until(lambda: any(Path("tmp").glob("*/tables/*")), process)
        process.send_signal(signal.SIGHUP)
        assert process.wait(TIMEOUT) == -signal.SIGHUP
    assert list_files() == ["log", "tmp"]


def test_under_nohup_the_command_finishes():
    arguments = [*COMMAND, "report", SAVED / "survival.nc", "--out", "out"]
    with start_process(arguments, hangup=signal.SIG_IGN) as process:
        wait_until(is_staging, process)
        process.send_signal(signal.SIGHUP)
        assert process.wait(TIMEOUT) == 3  # The saved fit is too short to converge.
    assert Path("out/report.html").is_file()
