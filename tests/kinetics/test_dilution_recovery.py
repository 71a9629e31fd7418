"""Two-fold titres with a third below the limit: intervals find the truth, and substitution misses.

The design follows from the biases to expect, in log2 units. Taking a titre as exact rounds it down
by half a step, so the peak comes out 0.5 too low. By the last visit the typical level is 0.8 below
the limit, with an SD near 1.2, and half the limit cannot follow it: the fall comes out about 0.6
too small. With 100 people, and SDs between them near 0.9, each has a standard error near 0.1. Both
biases are then about five standard errors, and a line at three parts them from chance.
"""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

pytestmark = pytest.mark.stan

LIMIT, LAST_VISIT = 20, 120
CURVE = {
    "baseline": 3.0,
    "time_to_peak": 12,
    "boost_rate": 1 / 3,
    "waning_duration": 60,
    "early_waning_rate": 0.055,
    "late_waning_rate": 0.004,
}
# Few visits inform the other two rates, so letting them vary would only slow the fits.
VARYING = {"baseline": 0.8, "early_waning_rate": 0.25}
TRUTH = pd.Series(
    {"peak": 3 + 12 / 3, "fall": 0.055 * 60 + 0.004 * (LAST_VISIT - 72), "early_rate": 0.055}
)


def simulate(seed):
    cohort = ek.simulate_cohort(
        participants=100,
        biomarkers=["H3N2"],
        population=CURVE,
        participant_sd={"boost_rate": 0, "late_waning_rate": 0, **VARYING},
        groups=None,
        visits=[0, 7, 14, 21, 28, 42, 63, LAST_VISIT],
        dropout=0,
        lower_limit=LIMIT,
        upper_limit=None,
        dilution=2,
        seed=seed,
    )
    return cohort.drop(columns=["lower_limit", "upper_limit"])


def estimates(cohort, **reading):
    """The posterior of the peak, the fall from it to the last visit, and the early rate."""
    prepared = ek.prepare_data(cohort, participant_parameters=list(VARYING), **reading)
    fit = ek.fit_epikinetics(prepared, seed=1, progress=False)
    draws = ek.posterior_parameters(fit, summary=False)
    last = fit.predict(times=LAST_VISIT, scale="model", summary=False).data["estimate"]
    peak = draws["peak_model"]
    table = pd.DataFrame(
        {"peak": peak, "fall": peak - last, "early_rate": draws["early_waning_rate"]}
    )
    return table.agg(["mean", "std"]).T.assign(z=lambda t: (t["mean"] - TRUTH) / t["std"])


@pytest.fixture(scope="module")
def cohort():
    return simulate(seed=1)


def test_about_a_third_are_below_the_limit(cohort):
    assert (cohort["value"] == f"<{LIMIT}").mean() == pytest.approx(1 / 3, abs=0.06)


def test_intervals_recover_the_peak_and_the_waning(cohort):
    found = estimates(cohort, dilution=2)
    assert (np.abs(found["z"]) < 3).all(), found
    # A vague posterior would cover the truth too. This one can tell it from the biased values.
    assert (3 * found["std"] < [0.5, 0.6, 0.25 * TRUTH["early_rate"]]).all(), found


def test_half_the_limit_understates_the_peak_and_the_waning(cohort):
    found = estimates(cohort, codes={f"<{LIMIT}": LIMIT / 2}, dilution=False, lower_limit=False)
    assert (found.loc[["peak", "fall"], "z"] < -3).all(), found
