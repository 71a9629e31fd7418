"""Default fits against the R package's.

The files in reference/ hold posterior means and SDs from the Stan program of
seroanalytics/epikinetics, commit 2873079, run under CmdStan 2.39 with that package's defaults.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

pytestmark = pytest.mark.stan

DAYS = [0, 30, 60, 90, 120, 150]
# Read from the figures of the R package's case study: medians on those days, at the peak and at
# the change of slope, and for the first group the ends of the 95% intervals.
NAIVE, INFECTED = "Infection naive", "Previously infected (Pre-Omicron)"
MEDIANS = {
    (NAIVE, "Ancestral"): [111, 646, 365, 207, 150, 147, 935, 151],
    (NAIVE, "Alpha"): [49.8, 351, 243, 176, 154, 141, 450, 169],
    (NAIVE, "Delta"): [24.5, 208, 148, 115, 102, 92.5, 266, 117],
    (INFECTED, "Ancestral"): [117, 1005, 606, 365, 243, 235, 1445, 238],
    (INFECTED, "Alpha"): [52.7, 552, 397, 295, 256, 242, 702, 267],
    (INFECTED, "Delta"): [25.7, 339, 250, 197, 178, 167, 429, 190],
}
INTERVALS = {
    "Ancestral": ([87, 562, 318, 175, 119, 117], [143, 741, 423, 245, 186, 181]),
    "Alpha": ([37.4, 305, 210, 151, 126, 118], [66.0, 405, 279, 209, 185, 169]),
    "Delta": ([17.4, 179, 126, 98, 85, 78], [33.6, 241, 172, 137, 122, 110]),
}
# From the case study of the R package epikinetics, for 2021-05-07 and shifts of -75 to 75 days.
PUBLISHED_PEOPLE = [64, 108, 208, 244, 249, 256, 243, 233, 218, 150, 107]
PUBLISHED_MEDIANS = {
    "Ancestral": [1247, 1258, 1518, 1592, 1233, 875, 700, 492, 394, 344, 331],
    "Alpha": [454, 515, 631, 723, 622, 492, 427, 331, 305, 290, 290],
    "Delta": [277, 330, 400, 450, 392, 311, 274, 216, 205, 196, 198],
}


@pytest.fixture(scope="module")
def published_data(dataset):
    """The data of the R package's Delta-wave case study."""
    return ek.prepare_data(
        dataset("delta"),
        "~ infection_history",
        biomarker_order=["Ancestral", "Alpha", "Delta"],
        lower_limit=40,
        upper_limit=2560,
    )


@pytest.fixture(scope="module")
def published_fit(published_data):
    """A fit of fixed length, in which the curves mix but the spread of late waning does not."""
    with warnings.catch_warnings(action="ignore", category=ek.ConvergenceWarning):
        return ek.fit_epikinetics(
            published_data, iter_sampling=750, adapt_delta=0.8, seed=1, progress=False
        )


def assert_agrees(fit, name):
    reference = pd.read_csv(Path(__file__).parent / "reference" / f"{name}.csv", index_col=0)
    ours = fit.summary().set_index("variable")
    assert fit.converged
    assert not fit.posterior.sample_stats["diverging"].any()
    assert set(ours.index) == set(reference.index)
    distance = ((ours["mean"] - reference["mean"]) / reference["sd"]).abs()
    assert distance.max() <= 0.25, distance.idxmax()
    ratio = (ours["sd"] / reference["sd"] - 1).abs()
    assert ratio.max() <= 0.2, ratio.idxmax()


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 21))]
)
def test_delta_agrees(dataset, seed):
    with pytest.warns(ek.DataWarning, match="code"):
        prepared = ek.prepare_data(
            dataset("delta"), "~ infection_history", lower_limit=5, upper_limit=2560
        )
    assert_agrees(ek.fit_epikinetics(prepared, seed=seed, progress=False), "delta")


def test_ba2_agrees(dataset):
    prepared = ek.prepare_data(dataset("ba2"), lower_limit=40, upper_limit=2560)
    assert_agrees(ek.fit_epikinetics(prepared, seed=1, progress=False), "ba2")


@pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")
def test_published_curves_peaks_and_switch_values(published_fit):
    keys = ["infection_history", "biomarker"]
    curves = published_fit.predict(times=DAYS).data.groupby(keys, observed=True)
    table = ek.posterior_parameters(published_fit, level="profile")
    derived = table.set_index([*keys, "parameter"])["median"]
    for (group, biomarker), published in MEDIANS.items():
        curve = curves.get_group((group, biomarker))
        turns = [derived[group, biomarker, f"{at}_response"] for at in ("peak", "waning_change")]
        np.testing.assert_allclose([*curve["median"], *turns], published, rtol=0.05)
        if group == NAIVE:
            np.testing.assert_allclose(curve[["lower", "upper"]].T, INTERVALS[biomarker], rtol=0.1)


@pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning")
def test_the_published_counterfactual_is_reproduced(published_fit):
    table = ek.cohort_trajectory(
        published_fit,
        dates="2021-05-07",
        exposure_shift=range(-75, 76, 15),
        mean="arithmetic",
        people="varying",
        bootstrap_participants=True,
        ndraws=250,
        seed=1401,
    ).data
    for biomarker, medians in PUBLISHED_MEDIANS.items():
        rows = table[table["biomarker"] == biomarker]
        assert rows["people"].tolist() == PUBLISHED_PEOPLE
        np.testing.assert_allclose(rows["median"], medians, rtol=0.1)


@pytest.mark.slow
def test_the_case_study_converges_by_default(published_data):
    assert ek.fit_epikinetics(published_data, seed=1, progress=False).converged


@pytest.mark.slow
def test_sees_converges(dataset):
    prepared = ek.prepare_data(
        dataset("sees"),
        id="person_id",
        time="dayssincefeveronset",
        exposure=None,
        biomarker="antigen_iso",
        value="result",
        lower_limit=0.25,
    )
    assert ek.fit_epikinetics(prepared, seed=1, progress=False).converged
