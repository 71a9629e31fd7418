"""Each test of one draw keeps its level, before any of the corrections that add to its caution."""

import numpy as np
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.assessment.predictive_bins import Bins
from epikinetics_py.assessment.predictive_misfit import Draw, Misfit
from epikinetics_py.kinetics.replicates import Assay


@pytest.mark.parametrize("biomarkers", ["ab", "abcde"])
def test_p_values_of_independent_normal_residuals_are_not_too_small(biomarkers):
    cohort = ek.simulate_cohort(
        participants=15, biomarkers=list(biomarkers), lower_limit=None, upper_limit=None, seed=1
    )
    prepared, rng, count = ek.prepare_data(cohort, "~ group"), np.random.default_rng(1), 1000
    layout = prepared.as_model().layout
    bins = Bins.of(layout.time, 6, None, layout.time)
    tests = Misfit(prepared, layout, Assay.of(prepared), bins).tests()
    small = np.zeros(len(tests))
    for _ in range(count):
        residual = rng.standard_normal(len(cohort))
        z = rng.standard_normal(layout.effects_shape)
        draw = Draw(residual, layout.lower, np.ones(len(cohort)), z, layout.priors.sd)
        small += [np.mean(test(draw).log_p < np.log(0.01)) for _, test in tests]
    assert small.max() <= stats.binom.ppf(0.999, count, 0.01)
