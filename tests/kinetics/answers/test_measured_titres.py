"""Future measurements pass through the assay's dilution steps and limits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import epikinetics_py as ek
from epikinetics_py.cli.report import kinetics as report
from epikinetics_py.cli.report.request import Request

CASES = Path(__file__).parents[2] / "cases"


def compute_share(fit, threshold, **options):
    """The mean share of measured titres at exposure, where the level is the baseline alone."""
    share = ek.share_above(
        fit, threshold, times=0, include_observation_noise=True, ndraws=64, **options
    )
    return share.data["mean"].to_numpy()


def compute_normal_tail(fit, titre):
    draws = ek.posterior_draws(fit).iloc[:: fit.posterior.size // 64]
    sd = np.hypot(draws["participant_sd_baseline[H1]"], draws["observation_sd"])
    return norm.sf(np.log2(titre), draws["population_baseline[H1]"], sd).mean()


def simulate_titres(**assay):
    options = {"participants": 20, "biomarkers": ["H1"], "groups": None, "seed": 1}
    return ek.simulate_cohort(**options | {"dilution": 2} | assay)


@pytest.fixture(scope="module")
def fit(make_fit):
    """The steps are 40 and 80, with ``<40`` and ``>80``, which starts at 160, censored."""
    table = simulate_titres(lower_limit=40, upper_limit=80)
    return make_fit(ek.prepare_data(table, dilution=2, defaults="r"))


@pytest.mark.stan
def test_a_threshold_between_steps_has_the_share_of_the_next_step():
    table = ek.read_measurements(CASES / "b23_dilution.csv", exposure=None)
    fit = ek.fit_epikinetics(ek.prepare_data(table, dilution=2), seed=1, progress=False)
    between, step = (
        ek.share_above(fit, titre, times=180, include_observation_noise=True).data.iloc[0]
        for titre in (100, 160)
    )
    assert between["median"] == step["median"]
    assert between["lower"] < 0.511 < between["upper"] < 0.6  # The truth is 0.511.


@pytest.mark.parametrize(("threshold", "cutoff"), [(1, 40), (40, 40), (41, 80), (100, 160)])
def test_a_share_is_the_normal_tail_from_the_first_step_that_meets_it(fit, threshold, cutoff):
    assert compute_share(fit, threshold) == pytest.approx(
        compute_normal_tail(fit, cutoff), abs=0.01
    )


def test_a_threshold_that_the_assay_cannot_show_is_refused(fit):
    with pytest.raises(ek.InputError, match="above 160, the upper limit for 'H1'"):
        compute_share(fit, 161)
    assert 0 < ek.share_above(fit, 161, times=14).data["median"].iloc[0] < 1


def test_each_group_has_its_own_labs_series(make_fit):
    labs = [
        simulate_titres(lower_limit=first, upper_limit=None).assign(lab=name)
        for name, first in (("A", 10), ("B", 8))
    ]
    table = pd.concat([labs[0], labs[1].assign(pid=labs[1]["pid"] + 100)], ignore_index=True)
    prepared = ek.prepare_data(table, "~ lab", dilution=2, defaults="r", confirm="all")
    fit = make_fit(prepared)
    # Lab A reports 40 and 80, and lab B reports 32 and 64.
    assert (compute_share(fit, 33) == compute_share(fit, 41)).tolist() == [False, True]
    assert (compute_share(fit, 41) == compute_share(fit, 65)).tolist() == [True, False]


def test_predicted_measurements_are_steps_and_agree_with_the_share(fit):
    options = {"type": "new", "times": 0, "include_observation_noise": True, "seed": 1}
    draws = fit.predict(summary=False, **options).data
    assert set(draws["estimate"]) <= {5, 10, 20, 40, 80, 160, 320, 640}
    assert draws["below_limit"].equals(draws["estimate"] < 40)
    assert draws["above_limit"].equals(draws["estimate"] >= 160)
    assert (draws["estimate"] > 30).mean() == pytest.approx(compute_share(fit, 30)[0], abs=0.04)
    summary = fit.predict(**options).data.iloc[0]
    assert summary["probability_below_limit"] == draws["below_limit"].mean() > 0


def test_the_report_gives_no_fixed_ratio_to_a_gmt_under_censoring(fit):
    blocks = report.curves(fit, Request())
    (note,) = (block.text for block in blocks if getattr(block, "style", "") == "note")
    censored_count = sum(fit.prepared.account.censoring[side] for side in ("left", "right"))
    assert f"Here {censored_count} of {fit.prepared.account.kept} results lie beyond" in note
    assert "half a step" not in note
