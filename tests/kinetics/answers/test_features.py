import numpy as np
import pytest
from matplotlib.path import Path

import epikinetics_py as ek
from epikinetics_py.plots.densities import MASSES, contours


def test_fold_rise_and_the_share_left_are_derived(known_fit):
    draws = ek.posterior_parameters(known_fit, "participant", summary=False, ndraws=5)
    np.testing.assert_allclose(draws["fold_rise"], draws.eval("2 ** (boost_rate * time_to_peak)"))
    np.testing.assert_allclose(
        draws["waning_change_share_of_peak"],
        draws.eval("2 ** (-early_waning_rate * waning_duration)"),
    )


@pytest.mark.parametrize(("per", "step"), [(None, 10), ({"age": 3}, 3)])
def test_effects_are_factors_per_step(known_fit, per, step):
    table = ek.covariate_effects(known_fit, per=per).data
    assert table["per"].tolist() == [1] * 6 + [step] * 6
    for row in table.to_dict("records"):
        beta = known_fit.posterior.stacked(f"beta_{row['parameter']}")
        beta = beta[:, int(row["covariate"] == "age")] * row["per"]
        factor = 2**beta if row["parameter"] == "baseline" else np.exp(beta)
        assert row["lower"] == pytest.approx(np.quantile(factor, 0.025))
        assert row["probability_higher"] == (beta > 0).mean()


def test_a_step_is_only_for_numbers(known_fit):
    with pytest.raises(ek.InputError, match="takes only 'age'"):
        ek.covariate_effects(known_fit, per={"group": 2})


def test_without_covariates_there_are_no_effects(fit_of):
    result = ek.covariate_effects(fit_of())
    assert result.data.empty
    assert "Covariate effects" in repr(result)
    with pytest.raises(ek.InputError, match="no covariate effects"):
        result.plot()


def test_the_peak_and_waning_change_are_the_profiles_own(known_fit):
    table = ek.peak_against_waning_change(known_fit).data.rename(columns={"quantity": "parameter"})
    both = table.merge(
        ek.posterior_parameters(known_fit, "profile"), on=["profile", "biomarker", "parameter"]
    )
    assert len(both) == 2 * 2 * 3
    np.testing.assert_allclose(both["upper_x"], both["upper_y"])


def test_contours_hold_the_stated_mass():
    rng = np.random.default_rng(0)
    points, fresh = rng.multivariate_normal([8, 6], [[1, 0.7], [0.7, 1]], size=(2, 2000))
    held = sorted(Path(ring).contains_points(fresh).mean() for ring in contours(points))
    np.testing.assert_allclose(held[-3:], MASSES, atol=0.05)  # Three standard errors at 50%.
