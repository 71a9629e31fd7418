import io
import json
import pickle

import numpy as np
import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.curve import TWO_SLOPES
from epikinetics_py.kinetics.prior_draws import draw_population
from epikinetics_py.kinetics.priors import Priors, epikinetics_priors


def test_defaults_are_those_of_r():
    priors = epikinetics_priors()
    assert tuple(priors.population) == TWO_SLOPES.parameters
    assert priors.summary().iloc[:, 1:].to_numpy().T.tolist() == [
        [6, 10, 50, 0.25, 0.02, 0.002],
        [2, 5, 20, 0.1, 0.01, 0.005],
        [0.75, 0.35, 0.5, 0.35, 0.5, 0.75],
        [0.5, 0.35, 0.5, 0.35, 0.5, 0.75],
    ]
    assert priors.observation_sd == 1


def test_one_entry_changes_alone():
    priors = epikinetics_priors(
        baseline={"sd": 3, "mean": -1},
        time_to_peak={"sd": 1},
        waning_duration=(30, 4),
        covariate_sd={"boost_rate": 2},
    )
    assert list(priors.population.values())[:4] == [(-1, 3), (10, 1), (30, 4), (0.25, 0.1)]
    assert list(priors.covariate_sd.values()) == [0.5, 0.35, 0.5, 2, 0.5, 0.75]


def test_priors_are_frozen_and_can_go_to_another_process():
    priors = epikinetics_priors()
    with pytest.raises(TypeError):
        priors.population["baseline"] = (0, 1)
    assert pickle.loads(pickle.dumps(priors)) == priors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": 6}, "a mean and an SD"),
        ({"baseline": (6, 2, 1)}, "a mean and an SD"),
        ({"baseline": (6, 0)}, "above 0"),
        ({"baseline": (float("nan"), 1)}, "finite"),
        ({"baseline": {"sigma": 1}}, "'sigma'"),
        ({"boost_rate": (-1, 1)}, "at least 0"),
        ({"participant_sd": {"boost": 1}}, "'boost_rate'"),
        ({"participant_sd": [1] * 6}, "mapping"),
        ({"covariate_sd": {"baseline": 0}}, "above 0"),
        ({"observation_sd": -1}, "above 0"),
        ({"baseline": {"IgA": 2}}, r"\{'IgA': \(6, 2\)\}"),
        ({"baseline": {"IgA": (2, 0)}}, r"baseline\['IgA'\]\['sd'\]"),
        ({"baseline": {"IgA": {"men": 2}}}, "'men'"),
        ({"baseline": {1: (2, 1), "1": (3, 1)}}, "more than once"),
        ({"participant_sd": {"baseline": {"IgA": -1}}}, r"\['baseline'\]\['IgA'\]"),
        ({"waning_rate": (0, 1), "waning_scale": (0, 1)}, "No one curve"),
        ({"adaptive": "yes"}, "True or False"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        epikinetics_priors(**options)


def test_biomarkers_may_be_called_mean_and_sd():
    priors = epikinetics_priors(baseline={"mean": (1, 3), "sd": {"mean": 2}})
    pairs = [priors.for_biomarker(label).population["baseline"] for label in ("mean", "sd", "x")]
    assert pairs == [(1, 3), (2, 2), (6, 2)]


def test_a_number_for_all_serves_biomarkers_that_leave_it_out():
    priors = epikinetics_priors(baseline={"sd": 5, 2.0: {"mean": 1}}, observation_sd={"2": 0.5})
    assert priors.for_biomarker("2").population["baseline"] == (1, 5)
    assert priors.summary()["biomarker"].unique().tolist() == ["2", "(any other)"]
    assert "0.5 and floor 0.125 for 2, 1 and floor 0.25 for (any other)" in repr(priors)
    assert Priors(**json.loads(json.dumps(priors.to_record()))) == priors


def test_the_parameters_named_choose_the_curve_shown():
    priors = epikinetics_priors(waning_exponent={"mean": 1})
    assert priors.curve.name == "power_law"
    assert pickle.loads(pickle.dumps(priors)).for_curve("power_law") == priors
    with pytest.raises(InputError, match="belongs to curve='power_law'"):
        priors.for_curve("one_slope")


def test_adaptive_priors_have_no_numbers_yet():
    priors = epikinetics_priors(adaptive=True, time_to_peak=(14, 3))
    assert "time_to_peak['mean']: 14" in repr(priors)
    with pytest.raises(InputError, match="prepare_data"):
        priors.plot()


@pytest.mark.parametrize("curve", ["one_slope", "power_law"])
def test_every_curve_s_defaults_imply_about_the_range_of_r_s(curve):
    def ranges(name):
        priors = epikinetics_priors().for_curve(name)
        draws = draw_population(priors, 20_000, np.random.default_rng(1))
        levels = priors.curve.level(draws, np.array([[0.0], [10], [30], [90], [180], [365]]))
        falls = priors.curve.peak(draws) - levels[2:]
        return [np.quantile(x, [0.05, 0.5, 0.95], axis=1) for x in (levels, falls)]

    (levels, falls), (r_levels, r_falls) = ranges(curve), ranges("two_slopes")
    np.testing.assert_allclose(levels, r_levels, atol=1)
    # The baseline's spread could hide a difference in waning, so the fall is compared alone.
    np.testing.assert_allclose(falls, r_falls, rtol=0.3, atol=0.5)


def test_the_plot_has_a_panel_for_each_biomarker_s_prior():
    priors = epikinetics_priors(baseline={"$a_b$": (1, 0.5)}, waning_rate=(0.1, 0.01))
    plot = priors.plot(seed=1)
    start = plot.data.query("time == 0").set_index("panel")
    assert start.index.tolist() == ["$a_b$", "(any other)"]
    np.testing.assert_allclose(start[["median", "upper"]], [[1, 1.98], [6, 9.92]], atol=0.05)
    assert plot.data["time"].max() == 150
    plot.save(io.BytesIO(), format="png", verbose=False)
