"""Real fits that many tests share."""

import os

import numpy as np
import pytest

import epikinetics_py as ek
from epikinetics_py import settings
from epikinetics_py.engine.backends.cmdstan_install import find_toolchain
from epikinetics_py.engine.backends.embedded import BoundProgram
from epikinetics_py.engine.segments import encode_json


def pytest_runtest_setup(item):
    if item.get_closest_marker("cmdstan"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(settings.NO_DOWNLOAD, "1")
            try:
                find_toolchain(quiet=True)
            except ek.StanError:
                pytest.skip("CmdStan is not installed: `epikinetics setup` installs it")


@pytest.fixture(scope="session")
def evaluate_program():
    """A function that returns a Stan program's log densities and gradients at `positions`."""

    def evaluate(name, data, positions):
        program = BoundProgram(name, encode_json(data))
        densities, gradients = zip(*map(program.evaluate, positions), strict=True)
        return np.array(densities), np.array(gradients)

    return evaluate


@pytest.fixture(scope="session")
def dataset():
    """`load_dataset`, but skipping the test where it would have to download."""

    def load(name):
        if not os.environ.get("EPIKINETICS_DATA_DIR"):
            pytest.skip("EPIKINETICS_DATA_DIR does not name a folder of the public data sets")
        return ek.load_dataset(name)

    return load


@pytest.fixture(scope="session")
def demo_fit():
    cohort = ek.simulate_cohort(seed=1)
    prepared = ek.prepare_data(
        cohort, "~ group", lower_limit="lower_limit", upper_limit="upper_limit"
    )
    return ek.fit_epikinetics(prepared, seed=1, progress=False)
