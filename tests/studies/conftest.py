"""Small data sets whose fits take a fraction of a second, and ways to watch processes."""

import runpy
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

DRIVER = Path(__file__).with_name("driver.py")


@pytest.fixture(scope="session")
def driver():
    """The names in driver.py, and its ``path``."""
    return SimpleNamespace(**runpy.run_path(str(DRIVER)), path=DRIVER)


@pytest.fixture(scope="session")
def assert_same_draws():
    def check(first, second):
        assert list(first) == list(second)
        for name in first:
            a, b = first[name].posterior.variables, second[name].posterior.variables
            assert list(a) == list(b)
            assert all(np.array_equal(a[variable], b[variable]) for variable in a), name

    return check


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        """Return the first true value. The deadline only keeps a broken test from hanging."""
        deadline = time.monotonic() + 600
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture(scope="session")
def alive():
    def check(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return check
