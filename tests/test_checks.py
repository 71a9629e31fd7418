import numpy as np
import pytest

from epikinetics_py import checks
from epikinetics_py.errors import InputError


def test_clean_values_come_back_as_plain_python():
    assert type(checks.check_count(np.int64(3), "n")) is int
    assert checks.check_count(5e3, "n") == 5000
    assert checks.check_flag(np.True_, "on") is True
    assert checks.check_probs(np.array([0, 1])) == (0.0, 1.0)
    assert checks.check_seed(None) is None
    assert checks.check_seed(2**32 - 1) == 2**32 - 1


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "3", None, np.nan, np.inf, [1]])
def test_bad_counts(value):
    with pytest.raises(InputError, match="`chains`"):
        checks.check_count(value, "chains")


@pytest.mark.parametrize("probs", [0.95, (0.5, 0.5), (0.9, 0.1), (2.5, 97.5), "ab", (0, np.nan)])
def test_bad_probs(probs):
    with pytest.raises(InputError, match="`probs`"):
        checks.check_probs(probs)


@pytest.mark.parametrize("seed", [-1, 2**32, 0.5, True, "1"])
def test_bad_seeds(seed):
    with pytest.raises(InputError, match="`seed`"):
        checks.check_seed(seed)


def test_a_flag_is_not_just_anything_truthy():
    with pytest.raises(InputError, match="True or False"):
        checks.check_flag("False", "summary")


def test_a_misspelt_choice_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'response'"):
        checks.check_choice("reponse", "scale", ("response", "model"))


@pytest.mark.parametrize("check", [checks.check_count, checks.check_number])
def test_a_duration_is_not_a_number(check):
    with pytest.raises(InputError, match="timedelta64"):
        check(np.timedelta64(1, "W"), "days")
