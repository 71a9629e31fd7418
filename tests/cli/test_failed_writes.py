"""A write that fails raises, leaves old files whole, and leaves the fit usable."""

import errno
import os
import shlex
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import epikinetics_py as ek
from epikinetics_py.engine import hdf5_files

resource = pytest.importorskip("resource")

SAVED = Path(__file__).parents[1] / "saved" / "format-1"

pytestmark = pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")


@contextmanager
def limit_file_size(byte_count):
    """Do what `ulimit -f` does. Python ignores SIGXFSZ, so a write fails as on a full disk."""
    previous = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous)


def list_files():
    return sorted(path.as_posix() for path in Path().rglob("*"))


@pytest.mark.stan
@pytest.mark.parametrize("kibibytes", [8, 100, 1000])
def test_a_failed_save_raises_and_the_fit_can_be_saved_again(dated_results, kibibytes):
    fit = ek.load_fit(dated_results)
    with pytest.raises(OSError, match=r"'copy\.nc'") as caught, limit_file_size(1024 * kibibytes):
        fit.save("copy.nc")
    assert caught.value.errno == errno.EFBIG
    assert list_files() == []
    fit.save("copy.nc")
    np.testing.assert_array_equal(
        ek.posterior_draws(ek.load_fit("copy.nc")), ek.posterior_draws(fit)
    )


@pytest.mark.stan
def test_the_command_exits_with_1_and_leaves_nothing(run, dated_command, dated_results):
    with limit_file_size((dated_results / "fit.nc").stat().st_size // 2):
        result = run(shlex.join(dated_command), "--out", "full", code=1)
    assert "Neither the report nor the fit could be saved" in result.stderr
    assert result.stderr.endswith("'full/fit.nc'\n")
    assert list_files() == []


@pytest.mark.parametrize("missing_bytes", [1, 22, 30_000, None])
def test_the_old_file_survives_a_failure_at_any_byte(missing_bytes):
    fit = ek.load_fit(SAVED / "survival.nc")
    fit.save("fit.nc")
    old = Path("fit.nc").read_bytes()
    limit = len(old) - missing_bytes if missing_bytes else 0
    with pytest.raises(OSError, match=r"'fit\.nc'"), limit_file_size(limit):
        fit.save("fit.nc", overwrite=True)
    assert (list_files(), Path("fit.nc").read_bytes()) == (["fit.nc"], old)


@pytest.mark.parametrize(("owner", "name"), [(os, "fsync"), (Path, "touch")])
def test_a_quota_that_is_met_outside_the_write_is_an_os_error(owner, name, monkeypatch):
    def exceed_quota(*_, **__):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    fit = ek.load_fit(SAVED / "survival.nc")
    monkeypatch.setattr(owner, name, exceed_quota)
    with pytest.raises(OSError, match=r"quota exceeded: 'fit\.nc'"):
        fit.save("fit.nc")
    assert list_files() == []


def test_ctrl_c_inside_a_write_is_raised_after_it(monkeypatch):
    write = hdf5_files._ErrorDeferringFile.write

    def interrupt_and_write(file, data):
        signal.raise_signal(signal.SIGINT)
        return write(file, data)

    fit = ek.load_fit(SAVED / "survival.nc")
    monkeypatch.setattr(hdf5_files._ErrorDeferringFile, "write", interrupt_and_write)
    # A background job starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit.save("fit.nc")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert list_files() == []


def test_a_report_that_does_not_fit_on_the_disk_leaves_nothing(run):
    with limit_file_size(20_000):
        result = run("report --out full", SAVED / "survival.nc", code=1)
    assert "'full/plots/" in result.stderr
    assert list_files() == []
