"""Real fits of small studies: what they recover, and the designs that they must cope with."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.engine.model import each_draw

pytestmark = pytest.mark.stan

BRIEF = {"chains": 2, "iter_sampling": 30, "iter_warmup": 100, "progress": False}
NOISE_SD = 0.5
LIMITS = {"lower_limit": "lower_limit", "upper_limit": "upper_limit"}


def brief_fit(prepared, **options):
    with pytest.warns(ek.ConvergenceWarning, match="Leave out `iter_sampling`"):
        return ek.fit_epikinetics(prepared, **(BRIEF | {"seed": 1} | options))


def small(**options):
    return ek.simulate_cohort(
        **({"participants": 12, "observation_sd": NOISE_SD, "seed": 1} | options)
    )


def test_a_study_of_24_converges_and_recovers_its_curve():
    """The true curve is 1.5 to 2.4 log2 units from the prior's, so the prior alone fails."""
    truth = {"baseline": 4.5, "time_to_peak": 12, "waning_duration": 48, "boost_rate": 0.2}
    truth |= {"early_waning_rate": 0.03, "late_waning_rate": 0.004}
    spread = {"baseline": 0.4, "boost_rate": 0.1, "early_waning_rate": 0.12}
    days = [0, 7, 14, 30, 60, 100, 150, 220]
    cohort = ek.simulate_cohort(
        participants=24,
        biomarkers=["A"],
        groups=None,
        population=truth,
        participant_sd=spread | {"late_waning_rate": 0.15},
        visits=days,
        visit_jitter=0,
        dropout=0,
        lower_limit=None,
        upper_limit=None,
        seed=1,
    )
    fit = ek.fit_epikinetics(ek.prepare_data(cohort, priors="standard"), seed=1, progress=False)
    curve = fit.predict(times=days, scale="model").data
    true = np.interp(days, [0, 12, 60, 220], [4.5, 6.9, 5.46, 4.82])
    assert fit.converged
    assert ((curve["lower"] < true) & (true < curve["upper"])).sum() >= 6
    assert (curve["upper"] - curve["lower"]).max() < 1
    assert np.sqrt(np.mean((curve["median"] - true) ** 2)) < 0.25


def test_a_cohort_with_60_percent_censored_converges_and_recovers_its_people():
    cohort = ek.simulate_cohort(lower_limit=200, upper_limit=700, truth=True, seed=1)
    prepared = ek.prepare_data(cohort, "~ group", **LIMITS)
    assert (prepared.observations["censoring"] != "none").mean() >= 0.6
    fit = ek.fit_epikinetics(prepared, seed=1, progress=False)
    assert fit.converged
    table = ek.posterior_parameters(fit, level="participant").query("parameter == 'baseline'")
    true = cohort.groupby(["pid", "titre_type"], observed=True)["true_baseline"].first()
    true = true.loc[list(zip(table["participant"], table["biomarker"], strict=True))].to_numpy()
    assert ((table["lower"] < true) & (true < table["upper"])).mean() > 0.8
    # Intervals for the cohort as a whole would be 3.9 of its SDs wide.
    spread = pd.Series(true).groupby(table["biomarker"].to_numpy(), observed=True).std().mean()
    assert (table["upper"] - table["lower"]).mean() < 3 * spread
    assert np.sqrt(np.mean((table["median"] - true) ** 2)) < 0.75 * spread


@pytest.mark.parametrize("algorithm", ["hmc", "nuts"])
def test_the_posterior_matches_numerical_integration(algorithm):
    """At day 0 only the baseline, its spread and the noise matter, and people integrate out."""
    levels = np.random.default_rng(1).normal(5, 1, (8, 1))
    levels = levels + np.random.default_rng(2).normal(0, 0.5, (8, 2))
    table = pd.DataFrame({"pid": np.repeat(range(8), 2), "value": levels.ravel()})
    prepared = ek.prepare_data(
        table.assign(day=0, titre_type="A"),
        exposure=None,
        scale="log2",
        participant_parameters=["baseline"],
    )
    fit = ek.fit_epikinetics(prepared, algorithm=algorithm, seed=1, progress=False)

    mean, spread, noise = np.meshgrid(
        np.linspace(2, 8, 61), np.arange(0.015, 3, 0.03), np.arange(0.01, 2.5, 0.02), sparse=True
    )
    log = stats.norm.logpdf(mean, 6, 2) + stats.norm.logpdf(spread, 0, 0.75) - noise**2 / 2
    log = log - (0.25 / noise) ** 2 / 2  # the floor of the noise prior
    for first, second in levels:
        log = log + stats.norm.logpdf((first + second) / 2, mean, np.hypot(spread, noise / 2**0.5))
        log = log + stats.norm.logpdf(first - second, 0, noise * 2**0.5)
    weight = np.exp(log) / np.exp(log).sum()
    exact = {
        label: (centre := (weight * x).sum(), np.sqrt((weight * (x - centre) ** 2).sum()))
        for label, x in {
            "population_baseline[A]": mean,
            "participant_sd_baseline[A]": spread,
            "observation_sd": noise,
        }.items()
    }
    prior = stats.truncnorm(-0.4, np.inf, 0.002, 0.005)
    exact["population_late_waning_rate[A]"] = prior.mean(), prior.std()
    summary = fit.summary().set_index("variable")
    for label, (centre, sd) in exact.items():
        row = summary.loc[label]
        assert row["mean"] == pytest.approx(centre, abs=4 * sd / np.sqrt(row["ess_bulk"])), label
        assert row["sd"] == pytest.approx(sd, rel=0.1), label


def one_row_participant():
    cohort = small()
    return cohort[(cohort["pid"] != 1) | (cohort.index == 0)]


@pytest.mark.parametrize(
    ("cohort", "options"),
    [
        pytest.param(small(lower_limit=None, upper_limit=None), {}, id="no censoring"),
        pytest.param(small(lower_limit=80, upper_limit=None), {}, id="left only"),
        pytest.param(small(lower_limit=None, upper_limit=400), {}, id="right only"),
        pytest.param(small(biomarkers=["A"]), {"formula": "~ group"}, id="one biomarker"),
        pytest.param(one_row_participant(), {}, id="one-row participant"),
        pytest.param(small(lower_limit=10**6, upper_limit=None), {}, id="all censored"),
        pytest.param(small().head(1), {}, id="one row"),
        pytest.param(small(), {"participant_parameters": []}, id="no effects"),
        pytest.param(small(), {"participant_parameters": "all"}, id="all effects"),
    ],
)
def test_unusual_designs_fit(cohort, options):
    prepared = ek.prepare_data(cohort, **LIMITS, **options)
    fit = brief_fit(prepared)
    assert {f"z_{name}" for name in prepared.participant_parameters} == set(
        fit.posterior.own_effects
    )
    with pytest.warns(ek.ConvergenceWarning):
        summary = fit.summary().set_index("variable")
    model, rng = prepared.as_model(), np.random.default_rng(1)

    def compute_log_likelihood(shared, z):
        return model.layout.log_likelihood(shared, z).sum()

    # The data are more likely under the median posterior draw than under most prior draws.
    fitted = [compute_log_likelihood(*draw) for _, *draw in each_draw(model, fit.posterior)]
    prior_draws = model.priors.quantile(rng.random((200, len(model.priors.mean))))
    unfitted = [compute_log_likelihood(x, model.layout.draw_effects(x, rng)) for x in prior_draws]
    share = 0.99 if len(cohort) > 1 else 0.6
    assert np.median(fitted) > np.quantile(unfitted, share) - 1e-6  # Both may be 0.
    if (prepared.observations["censoring"] == "none").sum() > 40 and not options:
        assert summary.loc["observation_sd", "median"] == pytest.approx(NOISE_SD, rel=0.3)


def test_a_limit_on_one_biomarker_never_touches_another():
    cohort = small(lower_limit=None, upper_limit=None)
    data = ek.stan_data(ek.prepare_data(cohort, lower_limit={"Ancestral": None, "Variant": 100}))
    variant = cohort["titre_type"] == "Variant"
    assert data["N_tail"] == (variant & (cohort["value"] <= 100)).sum() > 0
    assert (data["series"][data["N_exact"] :] > data["N"]).all()
    exact = cohort.loc[~variant | (cohort["value"] > 100), "value"]
    assert exact.min() < 100
    np.testing.assert_allclose(np.sort(data["reading"]), np.sort(np.log2(exact)))


def test_a_seed_repeats_a_fit_on_any_number_of_cores():
    prepared = ek.prepare_data(small(), **LIMITS)
    first = brief_fit(prepared, seed=None, parallel_chains=2)
    again = brief_fit(prepared, seed=first.seed, parallel_chains=1)
    other = brief_fit(prepared, seed=(first.seed + 1) % 2**32)
    for name, draws in first.posterior.variables.items():
        np.testing.assert_array_equal(draws, again.posterior.variables[name])
        assert not np.array_equal(draws, other.posterior.variables[name])
    assert not np.array_equal(*first.posterior.variables["observation_sd"])


def test_progress_goes_to_standard_error_and_threads_warn(capsys):
    prepared = ek.prepare_data(small(), **LIMITS)
    with pytest.warns(ek.EpikineticsWarning, match="one thread"):
        brief_fit(prepared, progress=True, threads_per_chain=2)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Warming up" in err
    assert "Sampling...\n" in err
    assert len(err.splitlines()) < 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 0}, "`chains`"),
        ({"parallel_chains": 5}, "more than `chains`"),
        ({"adapt_delta": 1}, "between 0 and 1"),
        ({"iter_sampling": 3}, "at least 8"),
        ({"max_treedepth": 40}, "at most 15"),
        ({"algorithm": "nut"}, "Did you mean 'nuts'"),
        ({"seed": -1}, "`seed`"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.fit_epikinetics(ek.prepare_data(small(), **LIMITS), **options)


def test_data_hopelessly_far_from_the_priors_get_a_reason():
    cohort = small(lower_limit=None, upper_limit=None)
    nanoseconds = (cohort["day"] - cohort["last_exp_day"]).dt.total_seconds() * 1e9
    with pytest.warns(ek.DataWarning):
        prepared = ek.prepare_data(cohort.assign(day=nanoseconds), exposure=None, priors="standard")
    with pytest.raises(ek.InputError, match="unit of time"):
        ek.fit_epikinetics(prepared, seed=1, **BRIEF)


def test_only_prepared_data_is_fitted():
    with pytest.raises(ek.InputError, match="prepare_data"):
        ek.fit_epikinetics(small())


RESTORE = """
import sys, pandas as pd, epikinetics_py as ek
fit = ek.load_fit("fit.nc")
tables = [fit.summary(), fit.predict(type="individual", ndraws=50).data, ek.epikinetics_data(fit)]
pd.to_pickle(tables, "tables.pickle")
fit.plot().save("fit.png", dpi=40, verbose=False)
ek.plot_individual(fit, 1).save("one.png", dpi=40, verbose=False)
assert not {"cmdstanpy", "rattler", "stanli"} & set(sys.modules)
"""


def test_a_saved_fit_is_whole_in_a_new_process_without_stan(demo_fit, tmp_path):
    demo_fit.save(tmp_path / "fit.nc")
    bare = {"HOME": str(tmp_path), "EPIKINETICS_NO_DOWNLOAD": "1"}
    subprocess.run(
        [sys.executable, "-W", "error", "-c", RESTORE], cwd=tmp_path, env=bare, check=True
    )
    expected = [
        demo_fit.summary(),
        demo_fit.predict(type="individual", ndraws=50).data,
        ek.epikinetics_data(demo_fit),
    ]
    for restored, original in zip(
        pd.read_pickle(tmp_path / "tables.pickle"), expected, strict=True
    ):
        pd.testing.assert_frame_equal(restored, original)
    assert (tmp_path / "fit.png").stat().st_size > 0
    with pytest.raises(ek.InputError, match="overwrite"):
        demo_fit.save(tmp_path / "fit.nc")
