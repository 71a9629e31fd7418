"""The check of titres, on fits whose every draw is the truth. These need no Stan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.assessment.predictive_hierarchy import Spread
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.replicates import Assay, replicate

POPULATION = {
    "baseline": 5.0,
    "time_to_peak": 12.0,
    "waning_duration": 60.0,
    "boost_rate": 0.32,
    "early_waning_rate": 0.025,
    "late_waning_rate": 0.004,
}
SDS = {"baseline": 0.8, "boost_rate": 0.15, "early_waning_rate": 0.25, "late_waning_rate": 0.3}
LIMIT = 130  # This censors 40% of the results.


class Known(KineticsFit):
    converged = True


def cohort(seed=1, **changes):
    truth = {"population": POPULATION, "participant_sd": SDS, "group_effects": {}}
    limits = {"lower_limit": LIMIT, "upper_limit": None}
    return ek.simulate_cohort(seed=seed, truth=True, **(truth | limits | changes))


def known(table, *, sd=0.4, draws=20, **options):
    """A fit at `POPULATION`, whose effects are the true ones of the first biomarker."""
    prepared = ek.prepare_data(
        table, "~ group", **({"lower_limit": "lower_limit", "defaults": "r"} | options)
    )
    model, people = prepared.as_model(), table.drop_duplicates("pid")
    shared, places = np.zeros(len(model.priors.mean)), model.layout.places
    shared[places.population] = np.array(list(POPULATION.values()))[:, None]
    shared[places.participant_sd] = np.array(list(SDS.values()))[:, None]
    shared[places.observation_sd] = sd
    shifts = {name: np.log(people[f"true_{name}"] / POPULATION[name]) for name in list(SDS)[1:]}
    shifts["baseline"] = people["true_baseline"] - POPULATION["baseline"]
    z = np.column_stack([shifts[name] / SDS[name] for name in SDS])
    named = model.variables(np.tile(shared, (1, draws, 1)), [np.tile(z, (draws, 1, 1))])
    run = {"lp": np.zeros((1, draws))}, {"seed": 1}
    return Known(Posterior(named.values, named.dims, named.coords, *run), prepared)


def flags(check):
    return set(check.findings.query("flagged")["check"])


def remeasured(table, error):
    """The cohort with these errors, in log2 units, in place of its own."""
    return table.assign(value=np.maximum(table["latent_value"] * 2**error, LIMIT))


@pytest.mark.parametrize("noise", ["normal", "student_t"])
def test_residuals_are_those_of_the_true_curve(noise):
    table = cohort(noise=noise, upper_limit=800)
    rows = ek.predictive_check(known(table, noise=noise, upper_limit=800)).residuals
    assert sorted(rows["source_row"]) == list(range(1, len(table) + 1))
    source = table.iloc[rows["source_row"] - 1]
    law = stats.norm(scale=0.4) if noise == "normal" else stats.t(4, scale=0.4 / np.sqrt(2))
    at_value = law.cdf(np.log2(source["value"] / source["latent_value"]))
    exact, left, right = (rows["censoring"] == kind for kind in ("none", "left", "right"))
    assert min(exact.sum(), left.sum(), right.sum()) > 20
    np.testing.assert_allclose(rows["quantile"][exact], at_value[exact], rtol=1e-6)
    assert (rows["quantile"][left] <= at_value[left]).all()
    assert (rows["quantile"][right] >= at_value[right]).all()


def test_residuals_are_uniform_with_40_percent_censored_and_only_under_the_true_model():
    right, wrong, alarms, censored = [], [], 0, []
    for seed in range(40):
        table = cohort(seed, participants=30)
        check = ek.predictive_check(known(table), seed=seed)
        narrow = ek.predictive_check(known(table, sd=0.2), seed=seed)
        right.append(stats.kstest(check.residuals["quantile"], "uniform").pvalue)
        wrong.append(stats.kstest(narrow.residuals["quantile"], "uniform").pvalue)
        censored.append((check.residuals["censoring"] == "left").mean())
        alarms += not check.passed or len(check.outliers) > 0
    assert np.mean(censored) == pytest.approx(0.4, abs=0.03)
    most = stats.binom.ppf(0.99, 40, 0.05)
    assert np.sum(np.less(right, 0.05)) <= most
    assert stats.kstest(right, "uniform").pvalue > 0.01
    assert alarms <= most
    assert np.sum(np.less(wrong, 0.05)) >= 36


@pytest.mark.parametrize(
    ("changes", "check", "words"),
    [
        (
            {"observation_sd": {"Ancestral": 0.25, "Variant": 0.5}},
            "noise_by_biomarker",
            "noise_by_biomarker=True",
        ),
        ({"noise": "student_t"}, "heavy_tails", "noise='student_t'"),
        ({"population": POPULATION | {"waning_duration": 45}}, "time_trend", "are higher"),
        ({"biomarker_correlation": 0.3}, "biomarker_correlation", "biomarker_correlation='fitted'"),
        (
            {"group_effects": {"Primed": {"baseline": {"Ancestral": 0, "Variant": 0.4}}}},
            "covariates",
            "group=Primed on Variant",
        ),
    ],
)
def test_each_fault_is_named_with_its_remedy(changes, check, words):
    result = ek.predictive_check(known(cohort(participants=150, **changes)))
    assert check in flags(result)
    assert not result.passed
    assert words in repr(result)


@pytest.mark.parametrize("fault", ["shared_noise", "participants", "noise_by_level", "censoring"])
def test_faults_that_no_simulation_option_makes(fault):
    table, rng = cohort(participants=150), np.random.default_rng(1)
    error = rng.normal(0, 0.4, len(table))
    if fault == "noise_by_level":
        error *= np.where(table["latent_value"] > 350, 1.4, 0.7)
    elif fault == "censoring":
        error[rng.random(len(table)) < 0.08] = -20
    else:
        group = table.groupby(
            ["pid", "day"] if fault == "shared_noise" else "pid", observed=True
        ).ngroup()
        error = 0.8 * error + rng.normal(0, 0.24, len(table))[group]
    assert fault in flags(ek.predictive_check(known(remeasured(table, error))))


def test_unequal_noise_does_not_pass_for_other_faults():
    table = cohort(participants=150, observation_sd={"Ancestral": 0.2, "Variant": 0.53})
    assert flags(ek.predictive_check(known(table))) <= {"noise_by_biomarker", "distribution"}
    mended = known(table, sd=[0.2, 0.53], noise_by_biomarker=True)
    assert ek.predictive_check(mended).passed


def test_biomarkers_that_vary_in_different_parameters_get_a_hint():
    fit = known(cohort())
    assert ek.predictive_check(fit).hint is None
    fit.posterior.variables["participant_sd_baseline"][..., 0] = 0.01
    fit.posterior.variables["participant_sd_boost_rate"][..., 1] = 0.01
    assert "Ancestral and Variant" in ek.predictive_check(fit).hint


def test_outliers_are_named_even_if_censored():
    table = cohort(biomarkers=["<b>x</b>", "$a_b$"])
    high, low = table["latent_value"].idxmax(), table["latent_value"].idxmin()
    table.loc[[high, low], "value"] = LIMIT, 1e12
    check = ek.predictive_check(known(table, confirm="outlying_results"))
    assert check.outliers["source_row"].tolist() == [low + 1, high + 1]
    assert check.outliers["censoring"].tolist() == ["none", "left"]
    assert np.isfinite(check.residuals["residual"]).all()
    row = table.loc[high]
    days = (row["day"] - row["last_exp_day"]).days
    where = (
        f"row {high + 1}, participant {row['pid']}, biomarker {row['titre_type']!r}, time {days}"
    )
    assert where in repr(check)
    assert "<b>x" not in check._repr_html_()
    check.plot("residuals").draw()


def test_tables_match_the_data_and_the_closed_form():
    table = cohort(visits=[0, 14, 90], visit_jitter=0, lower_limit=300)
    check = ek.predictive_check(known(table, draws=400, reference_value=1))
    data = check.data.set_index(["statistic", "biomarker", "time"]).sort_index()
    days = (table["day"] - table["last_exp_day"]).dt.days
    table["chance"] = stats.norm.cdf(np.log2(300 / table["latent_value"]) / 0.4)
    for (marker, day), rows in table.groupby(["titre_type", days], observed=True):
        below, median = data.loc["share_below", marker, day], data.loc["quantile_50", marker, day]
        assert below["rows"] == len(rows)
        assert below["observed"] == pytest.approx((rows["value"] <= 300).mean())
        assert below["median"] == pytest.approx(rows["chance"].mean(), abs=1 / len(rows))
        assert median["observed"] == pytest.approx(
            np.quantile(rows["value"], 0.5, method="inverted_cdf")
        )
    assert (data.loc["quantile_90", :, 0]["censoring"] == "left").all()
    assert check.totals.query("statistic == 'share_below'")["rows"].sum() == len(table)
    for kind in check.kinds:  # Day 0 lies wholly below the limit.
        check.plot(kind).draw()


def test_new_participants_widen_the_bands_and_a_seed_repeats():
    fit = known(cohort(lower_limit=None), draws=200, lower_limit=None)
    same, new = (ek.predictive_check(fit, type=t).data for t in ("individual", "new"))
    widths = [np.log(d["upper"] / d["lower"])[d["statistic"] == "quantile_50"] for d in (same, new)]
    assert widths[1].mean() > 1.3 * widths[0].mean()
    pd.testing.assert_frame_equal(ek.predictive_check(fit).data, same)
    assert not ek.predictive_check(fit, seed=2).data.equals(same)


def test_replicates_pass_through_each_rows_limit_and_steps():
    table = cohort(dilution=2, lower_limit={"Ancestral": 40, "Variant": 50}, upper_limit=None)
    fit = known(table, draws=300, dilution=2, lower_limit=None)
    lower, upper = replicate(fit.prepared, fit.posterior, np.arange(300), np.random.default_rng(1))
    rows = fit.prepared.observations
    source = table.iloc[rows["source_row"] - 1]
    first, latent = (np.log2(source[c].to_numpy(float)) for c in ("lower_limit", "latent_value"))
    assert lower.shape == (300, len(rows))
    np.testing.assert_allclose(upper - first, np.rint(upper - first), atol=1e-9)
    np.testing.assert_allclose((upper - lower)[np.isfinite(lower)], 1)
    for step in range(4):
        expected = stats.norm.cdf(first + step, latent, 0.4).mean()
        assert (upper < first + step + 0.5).mean() == pytest.approx(expected, abs=0.004)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-30, 30), st.floats(-5, 0), st.floats(0.5, 5), st.floats(0.1, 4), st.floats(-5, 5))
def test_a_report_holds_its_level(level, low, high, width, origin):
    one = np.ones(1)
    assay = Assay(low * one, high * one, np.zeros(1, dtype=int), origin * one, width * one)
    [lower], [upper] = assay.report(level * one)
    assert lower - 1e-9 <= level <= upper + 1e-9
    assert (lower == -np.inf, upper == np.inf) == (level < low, level >= high)


@pytest.mark.parametrize(
    "options",
    [
        {"curve": "power_law", "noise": "student_t", "noise_by_biomarker": True},
        {"curve": "one_slope", "biomarker_correlation": "fitted", "covariates_by_biomarker": True},
    ],
)
def test_prior_check_takes_every_option_and_early_samples(options):
    table = cohort(participants=20, lower_limit=20)
    table.loc[table["day"] == table["last_exp_day"], "day"] -= pd.Timedelta(days=9)
    prepared = ek.prepare_data(table, "~ group", lower_limit=20, pre_exposure="baseline", **options)
    check = ek.predictive_check(prepared, ndraws=200)
    assert check.passed
    assert check.data["time"].min() == -9
    assert check.data["upper"][check.data["statistic"] == "share_below"].max() > 0.5


def test_prior_check_has_the_priors_own_spread_and_sees_data_outside_them():
    table = cohort(participants=1, biomarkers=["A"], visits=[0], groups=None, lower_limit=None)
    prepared = ek.prepare_data(table)
    priors, rng = prepared.priors, np.random.default_rng(1)
    sds = priors.participant_sd["baseline"], priors.observation_sd
    level = rng.normal(*priors.population["baseline"], 10**5)
    level += sum(np.abs(rng.normal(0, sd, 10**5)) * rng.normal(size=10**5) for sd in sds)
    row = ek.predictive_check(prepared, ndraws=4000).totals.iloc[-1]
    ends = np.log2(row[["lower", "median", "upper"]].to_numpy(float))
    np.testing.assert_allclose(ends, np.quantile(level, [0.025, 0.5, 0.975]), atol=0.4)

    usual = ek.prepare_data(cohort(participants=20, lower_limit=None))
    far = replace(usual, priors=ek.epikinetics_priors(baseline=(-8, 1)))
    check = ek.predictive_check(far)
    assert "level" in flags(check)
    assert "higher than the priors expect" in repr(check)
    check.plot().draw()
    with pytest.raises(ek.InputError, match="no residuals"):
        check.outliers  # noqa: B018
    with pytest.raises(ek.InputError, match="`type` applies only"):
        ek.predictive_check(far, type="new")


def test_a_tiny_study_is_checked():
    table = cohort(participants=2, biomarkers=["A"], visits=[14], visit_jitter=0, lower_limit=1)
    check = ek.predictive_check(known(table))
    assert check.passed
    for kind in check.kinds:
        check.plot(kind).draw()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "population"}, "`type` must be one of"),
        ({"breaks": [90, 30]}, "`breaks` must increase"),
        ({"breaks": [9000]}, "where the data end"),
        ({"ndraws": 3}, "from 20 to 10,000"),
        ({"seed": -1}, "`seed`"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.predictive_check(known(cohort(participants=6)), **options)


def test_breaks_kinds_and_tables():
    table = cohort(participants=6)
    check = ek.predictive_check(known(table), breaks=[10, 100])
    assert set(check.data["time_from"]) == {0, 10, 100}
    with pytest.raises(ek.InputError, match="Did you mean 'residuals'"):
        check.plot("residual")
    with pytest.raises(ek.InputError, match="prepare_data"):
        ek.predictive_check(table)


def with_effects(fit, **effects):
    return replace(
        fit, posterior=replace(fit.posterior, variables={**fit.posterior.variables, **effects})
    )


@pytest.mark.parametrize(("link", "way"), [(-0.8, "less"), (0.8, "more")])
def test_effects_that_go_together_are_found_in_the_spread_between_people(link, way):
    fit = known(cohort(participants=300))
    assert "spread_between_people" not in flags(ek.predictive_check(fit))
    own = fit.posterior.variables
    # Each kind of effect is still standard Normal, so no SD could mend this.
    boost = link * own["z_baseline"] + np.sqrt(1 - link**2) * own["z_boost_rate"]
    found = ek.predictive_check(with_effects(fit, z_boost_rate=boost)).findings
    assert f"differ {way} than" in found.set_index("check")["finding"]["spread_between_people"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"curve": "power_law", "biomarker_correlation": "fitted"},
        {"participant_parameters": ["time_to_peak", "late_waning_rate"]},
    ],
)
def test_the_spread_between_people_has_uniform_p_values_under_the_hierarchy(options):
    prepared = ek.prepare_data(cohort(participants=12), lower_limit=LIMIT, **options)
    layout, rng = prepared.as_model().layout, np.random.default_rng(1)
    spread, shared = Spread(layout, prepared.biomarkers), layout.priors.mean + layout.priors.sd
    tested = [spread.test(shared, layout.draw_effects(shared, rng)).log_p for _ in range(1000)]
    reached = [p for p in np.exp(tested).T if (p < 1).any()]
    assert len(reached) >= 4
    assert min(stats.kstest(p, "uniform").pvalue for p in reached) > 0.01 / len(reached)


def test_an_outlier_is_ringed_where_all_the_draws_put_it():
    table = cohort(lower_limit=None)
    table.loc[7, "value"] = table.loc[7, "latent_value"] * 2**3
    check = ek.predictive_check(known(table, lower_limit=None))
    rows = check.residuals
    assert rows.loc[rows["outlying"], "mean_residual"].tolist() == pytest.approx([3 / 0.4])
    # As if the one draw that is shown had happened to suit that row.
    rows = rows.assign(residual=rows["residual"].mask(rows["outlying"], 1.0))
    plot = replace(check, _tables={**check._tables, "residuals": rows}).plot("residuals")
    assert plot.data.query("outlying")["residual"].tolist() == pytest.approx([3 / 0.4])
