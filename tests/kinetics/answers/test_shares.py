import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import epikinetics_py as ek

TIMES = [0, 5, 14, 60, 200]
PEOPLE = 200_000
# The simulation's standard error is at most 0.0011, and that of the integration is about 0.002.
TOLERANCE = 0.012


def simulated(fit, draw, covariates, threshold, *, noisy):
    """Simulate new people from one draw, with no use of the package: (biomarker, time)."""
    rng, units = np.random.default_rng(draw), fit.prepared.participant_data
    at = {name: fit.posterior.stacked(name)[draw - 1] for name in fit.posterior.parameters}
    rows = np.column_stack(
        [covariates["group"] == "Primed", covariates["age"] - units["age"].mean()]
    )
    rows, values = rows[rng.integers(len(rows), size=PEOPLE)], []
    for name in fit.prepared.curve.parameters:
        sd = at.get(f"participant_sd_{name}", np.zeros(2))[:, None]
        shift = rows @ at[f"beta_{name}"] + sd * rng.normal(size=PEOPLE)
        typical = at[f"population_{name}"][:, None]
        values.append(typical + shift if name == "baseline" else typical * np.exp(shift))
    baseline, peak_time, duration, boost, early, late = values
    shares = []
    for time in TIMES:
        level = baseline + boost * np.minimum(time, peak_time)
        level -= early * np.clip(time - peak_time, 0, duration)
        level -= late * np.maximum(time - peak_time - duration, 0)
        level += noisy * at["observation_sd"] * rng.normal(size=level.shape)
        shares.append((4 * 2**level > threshold).mean(axis=1))
    return np.transpose(shares)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("by", ["profile", "cohort"])
def test_shares_match_a_large_simulation(known_fit, by, noisy):
    profile = pd.DataFrame({"group": ["Primed"], "age": [31.0]})
    newdata = profile if by == "profile" else None
    covariates = profile if by == "profile" else known_fit.prepared.participant_data
    for threshold in (200, 500 if noisy else 900):  # No measurement is above the limit of 512.
        options = {"by": by, "newdata": newdata, "include_observation_noise": noisy, "ndraws": 2}
        draws = ek.share_above(known_fit, threshold, times=TIMES, summary=False, **options).data
        assert draws["estimate"].between(0.1, 0.9).any()
        for draw, rows in draws.groupby("draw", observed=True):
            expected = simulated(known_fit, draw, covariates, threshold, noisy=noisy)
            np.testing.assert_allclose(rows["estimate"], expected.ravel(), atol=TOLERANCE)


@pytest.mark.parametrize("noisy", [False, True])
def test_shares_are_normal_tails_when_only_the_baseline_varies(fit_of, noisy):
    fit = fit_of(participant_parameters=["baseline"])
    options = {"times": TIMES, "summary": False, "ndraws": 40}
    curves = fit.predict(scale="model", **options).data
    draw, marker = curves["draw"] - 1, curves["biomarker"].cat.codes
    sd = np.hypot(
        fit.posterior.stacked("participant_sd_baseline")[draw, marker],
        noisy * fit.posterior.stacked("observation_sd")[draw],
    )
    shares = ek.share_above(fit, 150, include_observation_noise=noisy, **options).data
    expected = norm.sf(np.log2(150), curves["estimate"], sd)
    np.testing.assert_allclose(shares["estimate"], expected, atol=0.005)


def test_people_who_do_not_vary_are_all_above_or_all_below(fit_of):
    fit, options = fit_of("~ group", participant_parameters=[]), {"summary": False, "ndraws": 9}
    options["times"] = range(151)
    above = fit.predict(**options).data["estimate"] > 150
    np.testing.assert_array_equal(ek.share_above(fit, 150, **options).data["estimate"], above)


def test_summaries_are_those_of_the_draws(known_fit):
    options = {"times": [30, 900], "ndraws": 50}
    table = ek.share_above(known_fit, 900, probs=(0.1, 0.8), **options).data
    draws = ek.share_above(known_fit, 900, summary=False, **options).data
    groups = draws.groupby(["profile", "biomarker", "time"], observed=True)["estimate"]
    np.testing.assert_allclose(table["mean"], groups.mean())
    np.testing.assert_allclose(table["upper"], groups.quantile(0.8))
    assert table["extrapolated"].tolist() == [False, True] * 4


@pytest.mark.parametrize(("noisy", "word"), [(False, "latent"), (True, "measured")])
def test_the_result_says_which_titres_it_counts(known_fit, noisy, word):
    result = ek.share_above(known_fit, 40, times=9, ndraws=2, include_observation_noise=noisy)
    assert f"{word} titre is above 40" in result.statement
    assert set(result.data["titre"]) == {word}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "group"}, "`by` must be one of"),
        ({"by": "cohort", "newdata": pd.DataFrame()}, "`newdata` does not apply"),
        ({"times": [-1]}, "at least 0"),
        ({"times": range(100_000)}, "fewer `ndraws`"),
    ],
)
def test_bad_input_is_refused(known_fit, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.share_above(known_fit, 40, **options)
