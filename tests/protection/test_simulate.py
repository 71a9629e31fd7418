"""Simulated infections follow the stated hazard."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from epikinetics_py.errors import InputError
from epikinetics_py.kinetics import simulate as titres
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.protection.simulate import simulate_cohort


@pytest.mark.parametrize(("curve", "ratio"), [("two_slopes", 0.6), ("power_law", 1.3)])
def test_infections_follow_the_stated_hazard(curve, ratio):
    infections = {
        "biomarker": "Variant",
        "hazard_ratio_per_doubling": ratio,
        "group_hazard_ratios": {"Primed": 0.5},
        "wave_peak": "2024-06-06",
        "entry": 5,
    }
    cohort, events = simulate_cohort(
        participants=4000, curve=curve, infections=infections, truth=True, seed=1
    )
    people = cohort.query("titre_type == 'Variant'").drop_duplicates("pid")
    days = np.linspace(5, 240, 471)
    own = {name: people[[f"true_{name}"]].to_numpy() for name in CURVES[curve].parameters}
    to_peak = (pd.Timestamp("2024-06-06") - people["last_exp_day"]).dt.days.to_numpy()[:, None]
    hazard = 0.002 * (1 + 9 * np.exp(-0.5 * ((days - to_peak) / 20) ** 2))
    hazard *= ratio ** (CURVES[curve].level(own, days) - np.log2(100))
    hazard *= np.where(people[["group"]] == "Primed", 0.5, 1)
    risk = 1 - np.exp(-cumulative_trapezoid(hazard, days, initial=0))
    # Each person's risk by their infection is uniform. Past follow-up, it is uniform on the rest.
    reached = np.array([np.interp(t, days, r) for t, r in zip(events["time"], risk, strict=True)])
    rest = (1 - events["event"]) * np.random.default_rng(0).uniform(0, 1 - reached)
    assert events["event"].sum() > 1000
    assert stats.kstest(reached + rest, "uniform").pvalue > 0.001


@pytest.mark.parametrize("dilution", [None, 2])
def test_only_titres_after_an_infection_are_boosted(dilution):
    options = {"participants": 80, "dilution": dilution, "truth": True, "seed": 4}
    plain = titres.simulate_cohort(**options)
    cohort, events = simulate_cohort(**options, infections={"baseline_hazard": 0.01})
    since = (cohort["day"] - cohort["last_exp_day"]).dt.days
    after = since - cohort["pid"].map(events.set_index("pid")["true_time"])
    pd.testing.assert_frame_equal(cohort[after <= 0], plain[after <= 0])
    late = after >= 10
    np.testing.assert_allclose(cohort["latent_value"][late], 8 * plain["latent_value"][late])
    assert (cohort["value"] != plain["value"])[late].mean() > 0.8


def test_infections_between_visits_lie_between_consecutive_ones():
    infections = {"between_visits": True, "baseline_hazard": 0.01}
    cohort, events = simulate_cohort(infections=infections, dropout=0.1, truth=True, seed=1)
    visits = (
        (cohort["day"] - cohort["last_exp_day"])
        .dt.days.groupby(cohort["pid"], observed=True)
        .unique()
    )
    assert 10 < events["event"].sum() < 50
    for row in events.itertuples():
        days = visits[row.pid]
        assert row.time == days[days < row.true_time].max()
        assert row.event == (days >= row.true_time).any()
        assert not row.event or row.time_upper == days[days >= row.true_time].min()


def test_it_is_the_simulator_of_titres_with_one_more_option():
    pd.testing.assert_frame_equal(simulate_cohort(seed=1), titres.simulate_cohort(seed=1))
    cohort, events = simulate_cohort(groups=None, infections=True, seed=1)
    assert list(cohort) == list(titres.simulate_cohort(groups=None))
    assert list(events) == ["pid", "time", "event"]
    assert events.equals(simulate_cohort(groups=None, infections=True, seed=1)[1])
    names = list(inspect.signature(titres.simulate_cohort).parameters)
    assert list(inspect.signature(simulate_cohort).parameters) == [*names, "infections"]
    assert "visit_jitter" in simulate_cohort.__doc__
    assert "wave_peak" in simulate_cohort.__doc__


@pytest.mark.parametrize(
    ("infections", "message"),
    [
        ({"wave_peek": 3}, "Did you mean 'wave_peak'"),
        ({"wave_width": 3}, "needs a wave"),
        ({"hazard_ratio_per_doubling": 0}, "above 0"),
        ({"biomarker": "IgA"}, "must be one of"),
        ({"group_hazard_ratios": {"Placebo": 2}}, "takes only 'Naive', 'Primed'"),
        ({"entry": 240}, "nobody is at risk"),
        (0.6, "must be a mapping"),
    ],
)
def test_bad_settings_are_named(infections, message):
    with pytest.raises(InputError, match=message):
        simulate_cohort(infections=infections)
