"""From draws to ranks, and from ranks and estimates to each study's verdict."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import epikinetics_py as ek
from validation.calibration import MODELS, Calibration
from validation.protection import Estimates, judge
from validation.ranks import DRAWS, rank_table, thinned_positions
from validation.reporting import Criterion, conclude, print_trouble
from validation.running import Replicates
from validation.trials import EFFECT, WAVE


@pytest.mark.parametrize("size", [198, 4000, 6000, 7000, 16_000])
def test_thinning_keeps_to_even_lags_and_spans_the_chains(size):
    positions = thinned_positions(size)
    assert len(set(positions)) == DRAWS
    assert not (positions % 2).any()
    assert 0.95 * size < positions[-1] < size


def test_ranks_and_coverage_of_known_draws():
    draws = np.linspace(0, 1, 3960).reshape(4, -1, 1).repeat(4, axis=2)
    table = rank_table(list("abcd"), np.array([-1, 0.1, 0.5, 2]), draws)
    assert table["rank"].tolist() == [0, 10, 50, 99]
    assert table["within_50"].tolist() == [False, False, True, False]
    assert table["within_95"].tolist() == [False, True, True, False]


def test_the_autocorrelation_is_that_at_the_spacing():
    noise = np.random.default_rng(1).standard_normal((4, 100, 60))
    table = rank_table(list(range(60)), np.zeros(60), lfilter([1], [1, 0.8], noise, axis=1))
    assert (table["spacing"] == 4).all()
    assert table["autocorrelation"].mean() == pytest.approx(0.8**4, abs=0.06)


def test_a_truth_that_is_not_a_number_is_not_ranked():
    with pytest.raises(ValueError, match="finite"):
        rank_table(["a"], np.array([np.nan]), np.zeros((4, 100, 1)))


@pytest.mark.parametrize(
    ("name", "even", "replicates", "status"),
    [
        ("kinetics", True, 100, 0),
        ("kinetics", False, 100, 1),
        ("kinetics", True, 101, 1),
        ("control", True, 100, 1),
        ("control", False, 100, 0),
    ],
)
def test_a_model_must_stay_in_the_band_and_the_control_leave_it(name, even, replicates, status):
    numbers = np.arange(100)
    table = pd.concat(
        pd.DataFrame({"replicate": numbers, "quantity": quantity, "rank": ranks})
        for quantity, ranks in {"b": numbers, "a": numbers if even else numbers // 2}.items()
    )
    result = Calibration(MODELS[name], replicates, table)
    assert result.inside.to_dict() == {"b": True, "a": even}
    assert conclude(result.criteria()) == status


@pytest.mark.parametrize(
    ("scenario", "covering", "missing", "error", "met"),
    [
        (EFFECT, 35, 5, 0.05, [True, True, True]),
        (EFFECT, 34, 6, 0, [True, False, True]),
        (EFFECT, 40, 0, -0.052, [True, True, False]),
        (EFFECT, 39, 0, 0, [False, True, True]),
        (WAVE, 17, 3, 0, [True, True]),
        (WAVE, 16, 4, 0, [True, False]),
        (WAVE, 0, 0, 0, [False, False]),
    ],
)
def test_protection_is_judged_at_the_stated_thresholds(scenario, covering, missing, error, met):
    rows = [[-1, error, 1]] * covering + [[0.01, error, 1]] * missing
    joint = Estimates(scenario.alpha + np.reshape(rows, (-1, 3)), scenario.alpha, scenario.trials)
    assert [criterion.met for criterion in judge(scenario, joint)] == met


@pytest.mark.filterwarnings("ignore::epikinetics_py.EpikineticsWarning")
def test_every_refused_data_set_is_named(tmp_path, capsys):
    replicates = Replicates.of("empty", 12, lambda _: ek.prepare_data(pd.DataFrame()))
    print_trouble([replicates.fit(1, SimpleNamespace(out=tmp_path, workers=1, overwrite=False))])
    printed = capsys.readouterr().out
    assert all(f"| `empty-{number}` | failed |" in printed for number in range(1, 13))


def test_tables_survive_bars_and_line_breaks(capsys):
    assert conclude([Criterion("a | b", "c\nd", False)]) == 1
    assert "| a \\| b | c d | **no** |" in capsys.readouterr().out
