"""The CmdStan backend: finding and installing CmdStan, and agreement with the embedded backend."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import epikinetics_py as ek
from epikinetics_py.engine.backends import cmdstan_build, cmdstan_install
from epikinetics_py.engine.backends.cmdstan_build import compile_program
from epikinetics_py.engine.backends.cmdstan_install import EXE, find_toolchain
from validation.backends import MAX_Z_SCORE, compare_fits

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and signals")

# Replaces make: it logs its call, and creates the target, which is the last argument.
FAKE_MAKE = """\
#!/bin/sh
echo "$*" >> calls
if [ -e fail ]; then echo "error: no compiler"; exit 2; fi
if [ -e stall ]; then echo $$ > pid; exec sleep 300; fi
for target; do :; done
echo built > "$target"
"""
LONG_FIT = """
import epikinetics_py as ek
prepared = ek.prepare_data(ek.simulate_cohort(seed=1), lower_limit=20, upper_limit=1280)
ek.fit_epikinetics(prepared, backend="cmdstan", parallel_chains=2, iter_warmup=10**7, seed=1)
"""


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores SIGINT, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home directory and cache, with no CmdStan."""
    directory = tmp_path / "My Study é"
    directory.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(directory))
    monkeypatch.setenv("EPIKINETICS_CACHE_DIR", str(directory / "cache"))
    monkeypatch.setattr(sys, "prefix", str(directory))
    for name in ("CMDSTAN", "CONDA_PREFIX", "EPIKINETICS_NO_DOWNLOAD"):
        monkeypatch.delenv(name, raising=False)
    return directory


@pytest.fixture
def add_cmdstan(home, tmp_path, monkeypatch):
    monkeypatch.setenv("EPIKINETICS_NO_DOWNLOAD", "1")
    (tmp_path / "make").write_text(FAKE_MAKE)
    (tmp_path / "make").chmod(0o755)
    monkeypatch.setenv("MAKE", str(tmp_path / "make"))

    def add(version="2.39.0", *, location=None):
        directory = home / (location or f".cmdstan/cmdstan-{version}")
        for name in ("bin", "make"):
            (directory / name).mkdir(parents=True)
        (directory / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
        (directory / "bin" / f"stanc{EXE}").touch()
        return directory

    return add


def test_the_order_of_search(add_cmdstan, home, monkeypatch):
    monkeypatch.setenv("CONDA_PREFIX", str(home / "env"))
    conda = add_cmdstan("2.41.0", location="env" / cmdstan_install.CMDSTAN_IN_PREFIX)
    assert find_toolchain().cmdstan == conda
    for version in ("2.38.0", "2.100.0-rc1", "2.100.0"):
        add_cmdstan(version)
        assert find_toolchain().version == version
    named = add_cmdstan("2.37.0", location="named")
    monkeypatch.setenv("CMDSTAN", str(named))
    assert find_toolchain().cmdstan == named


def test_with_downloads_forbidden_the_error_says_why_each_cmdstan_failed(add_cmdstan, monkeypatch):
    monkeypatch.setenv("CMDSTAN", "absent")
    (add_cmdstan("2.38.0") / "bin" / f"stanc{EXE}").unlink()
    add_cmdstan("2.36.0")
    reasons = "NO_DOWNLOAD forbids.*cannot be read.*make build.*older than"
    with pytest.raises(ek.StanError, match=f"(?s){reasons}"):
        find_toolchain()


def test_a_failed_installation_is_announced_explained_and_removed(home, monkeypatch, capsys):
    script = home / "installer.py"
    script.write_text("import os, sys; os.mkdir(sys.argv[2]); sys.exit('connection reset')")
    monkeypatch.setattr(cmdstan_install, "_SCRIPT", script)
    monkeypatch.setattr(cmdstan_install, "FREE_BYTES_NEEDED", 0)
    with pytest.raises(ek.StanError, match=r"(?s)Could not install Stan.*connection reset"):
        find_toolchain(quiet=True)
    assert str(cmdstan_install.private_prefix()) in capsys.readouterr().err
    assert not cmdstan_install.private_prefix().exists()


@posix_only
def test_a_program_is_built_once_for_each_source_and_toolchain(add_cmdstan, monkeypatch):
    cmdstan = add_cmdstan()
    with ThreadPoolExecutor(3) as pool:
        paths = {built.path for built in pool.map(compile_program, ["survival"] * 3)}
    assert len(paths) == len((cmdstan / "calls").read_text().splitlines()) == 1
    (cmdstan / "make" / "local").write_text("O = 2")
    paths.add(compile_program("survival").path)
    monkeypatch.setattr(cmdstan_build, "hash_program", lambda _: "edited")
    paths.add(compile_program("survival").path)
    assert [path.read_text() for path in paths] == ["built\n"] * 3
    (cmdstan / "fail").touch()
    with pytest.raises(ek.StanError, match=r"(?s)could not compile survival.*no compiler"):
        compile_program("survival", force=True)


@posix_only
def test_ctrl_c_stops_the_compiler_and_leaves_no_executable(add_cmdstan, home):
    cmdstan = add_cmdstan()
    (cmdstan / "stall").touch()
    process = start_python("import epikinetics_py as ek; ek.compile_epikinetics_model()")
    wait_until(lambda: (cmdstan / "pid").exists() and (cmdstan / "pid").read_text())
    compiler = psutil.Process(int((cmdstan / "pid").read_text()))
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    wait_until(lambda: not compiler.is_running() or compiler.status() == psutil.STATUS_ZOMBIE)
    assert list(home.glob("cache/programs/*/*")) == []


@pytest.mark.cmdstan
def test_the_backends_agree_on_a_kinetics_fit(demo_fit, caplog):
    fit = ek.fit_epikinetics(demo_fit.prepared, backend="cmdstan", seed=1, progress=False)
    assert fit.converged
    assert [record for record in caplog.records if record.levelname == "WARNING"] == []
    assert (fit.computation.backend, fit.computation.algorithm) == ("cmdstan", "nuts")
    assert compare_fits(demo_fit, fit).abs().to_numpy().max() < MAX_Z_SCORE
    exported = ek.cmdstan_fit(fit).stan_variable("population_baseline")
    np.testing.assert_allclose(exported, fit.posterior.stacked("population_baseline"), rtol=1e-7)


@pytest.mark.cmdstan
@posix_only
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_running_and_queued_chains_and_leaves_no_data(tmp_path, signal_name):
    ek.compile_epikinetics_model()
    with start_python(LONG_FIT, TMPDIR=str(tmp_path)) as process:
        try:
            assert "Sampling...\n" in iter(process.stderr.readline, "")
            wait_until(lambda: len(list(tmp_path.glob("*/*.csv"))) == 2)
            chains = psutil.Process(process.pid).children()
            process.send_signal(signal.Signals[signal_name])
            process.communicate(timeout=60)  # The queued chains would take hours.
        finally:
            process.kill()
    assert len(chains) == 2
    assert not any(chain.is_running() for chain in chains)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.slow
@posix_only
def test_two_processes_install_and_compile_once_after_a_killed_attempt(home):
    code = (
        "import epikinetics_py as ek\n"
        "_, events = ek.simulate_cohort(infections={'baseline_hazard': 0.005}, seed=1)\n"
        "fit = ek.fit_survival(ek.prepare_survival_data(events), backend='cmdstan', seed=1)\n"
        "print(fit.converged, fit.summary())"
    )
    prefix = cmdstan_install.private_prefix()
    with start_python(code) as killed:
        wait_until(lambda: (prefix / "bin").exists())
        killed.kill()
    assert not cmdstan_install.is_installed(prefix)
    processes = [start_python(code) for _ in range(2)]
    outputs, errors = zip(*(process.communicate() for process in processes), strict=True)
    messages = "".join(errors)
    assert [process.returncode for process in processes] == [0, 0], messages
    assert (messages.count("Downloading"), messages.count("Compiling")) == (1, 1)
    assert outputs[0] == outputs[1]
    assert outputs[0].startswith("True")
