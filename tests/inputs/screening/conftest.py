"""Small clean studies for the tests to damage, and ways to prepare them."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture(autouse=True)
def _ignore_data_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ek.DataWarning)
        yield


@pytest.fixture
def cases(tmp_path, monkeypatch):
    """Work in a directory that holds every case file."""
    for path in CASES.rglob("*.*"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def titres():
    """40 people with 5 continuous readings each, as days since exposure."""
    rng, days = np.random.default_rng(7), np.array([0, 14, 28, 90, 180])
    levels = np.array([4, 9, 8.7, 7.6, 7]) + rng.normal(0, 1, (40, 1)) + rng.normal(0, 0.4, (40, 5))
    return pd.DataFrame(
        {
            "pid": np.repeat([f"S{index:02d}" for index in range(40)], 5),
            "day": np.tile(days, 40),
            "titre_type": "H1",
            "value": (2**levels).ravel().round(2),
        }
    )


@pytest.fixture
def people():
    """The same 40 people's follow-up to day 200, of whom 18 have the event."""
    rng = np.random.default_rng(8)
    onset = rng.permutation(np.append(rng.uniform(1, 199, 18), np.full(22, np.inf)))
    return pd.DataFrame(
        {
            "pid": [f"S{index:02d}" for index in range(40)],
            "time": np.ceil(np.minimum(onset, 200)).astype(int),
            "event": np.isfinite(onset).astype(int),
            "arm": np.tile(["placebo", "vaccine"], 20),
            "age": rng.integers(18, 70, 40),
        }
    )


@pytest.fixture(scope="session")
def prepare():
    """`prepare_data` on days since exposure, followed by the check that a fit makes."""

    def prepare_for_fit(table, formula="~ 1", exposure=None, **options):
        prepared = ek.prepare_data(table, formula, exposure=exposure, **options)
        prepared.check_fittable()
        return prepared

    return prepare_for_fit


@pytest.fixture(scope="session")
def catch_error():
    """Call a function that must raise `InputError`, and return the error."""

    def catch(function, *arguments, **options):
        with pytest.raises(ek.InputError) as caught:
            function(*arguments, **options)
        return caught.value

    return catch
