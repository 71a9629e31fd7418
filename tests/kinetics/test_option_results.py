"""Results under the options of `prepare_data`, against sums done one number at a time."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import epikinetics_py as ek
from epikinetics_py.cli.report.blocks import Export, Facts, Figure, Table, Text
from epikinetics_py.cli.report.page import OUTLINES
from epikinetics_py.cli.report.request import Request
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.kinetics.selection import choose_effects

MARKERS = ["IgG", "IgA", "IgM"]
LIMITS = {"lower_limit": 20, "upper_limit": 1280}
EVERYTHING = {
    "noise": "student_t",
    "noise_by_biomarker": True,
    "covariates_by_biomarker": True,
    "biomarker_correlation": "fitted",
    "pre_exposure": "baseline",
}
T4 = stats.t(4, scale=0.5**0.5)


def level(time, own):
    since = time - own["time_to_peak"]
    if since <= 0:
        return own["baseline"] + own["boost_rate"] * max(time, 0)
    peak = own["baseline"] + own["boost_rate"] * own["time_to_peak"]
    if "waning_rate" in own:
        return peak - own["waning_rate"] * since
    return peak - own["waning_exponent"] * math.log2(1 + since / own["waning_scale"])


def time_to_fall(own, target):
    start = own["time_to_peak"]
    found = optimize.brentq(
        lambda u: level(start + math.expm1(u), own) - target, 0, 500, xtol=1e-13
    )
    return start + math.expm1(found)


@pytest.fixture(scope="module")
def study():
    visits = [-20, 7, 28, 200]
    cohort = ek.simulate_cohort(
        participants=6, biomarkers=MARKERS, visits=visits, visit_jitter=0, dropout=0, seed=3
    )
    return cohort.assign(age=20.0 + cohort["pid"] ** 2)


@pytest.fixture(scope="module")
def fit_of(make_fit, study):
    def fit(formula="~ group + age", **options):
        return make_fit(ek.prepare_data(study, formula, **LIMITS, **EVERYTHING | options))

    return fit


@pytest.fixture(scope="module", params=["one_slope", "power_law"])
def fit(request, fit_of):
    return fit_of(curve=request.param)


def rebuilt(fit, row):
    """The parameters of a table's row, which has a draw, a biomarker and covariates."""
    at = {name: fit.posterior.stacked(name)[row.draw - 1] for name in fit.posterior.variables}
    k, own = MARKERS.index(row.biomarker), {}
    for name in fit.prepared.curve.parameters:
        primed, yearly = at[f"beta_{name}"][:, k]
        shift = primed * (row.group == "Primed") + yearly * (row.age - (20 + 91 / 6))
        if hasattr(row, "participant") and f"z_{name}" in at:
            z = float(at[f"z_{name}"][row.participant - 1, k])
            shift += at[f"participant_sd_{name}"][k] * z
        value = at[f"population_{name}"][k]
        own[name] = value + shift if name == "baseline" else value * math.exp(shift)
    return own


@pytest.mark.parametrize("kind", ["population", "individual"])
@pytest.mark.parametrize("biomarkers", [None, ["IgA", "IgM"], "IgM"])
def test_predictions(fit, kind, biomarkers):
    asked = {"type": kind, "biomarkers": biomarkers, "summary": False, "ndraws": 3}
    table = fit.predict(times=[-30, 0, 5, 40, 400], chunk_size=4, **asked).data
    expected = [2 ** level(row.time, rebuilt(fit, row)) for row in table.itertuples()]
    np.testing.assert_allclose(table["estimate"], expected)


def test_negative_times_need_the_option(known_fit):
    for ask in (
        lambda: known_fit.predict(times=[-7, 0]),
        lambda: ek.share_above(known_fit, 40, times=-7),
        lambda: ek.contrast(known_fit, times=-7),
        lambda: ek.plot_individual(known_fit, 101, times=[-7, 0]),
    ):
        with pytest.raises(ek.InputError, match=r"has -7.*pre_exposure='baseline'"):
            ask()


def test_half_lives_are_counted_from_the_peak(fit):
    table = ek.posterior_parameters(fit, "participant", summary=False, ndraws=3)
    (name,) = [column for column in table if column.endswith("half_life")]
    assert (
        name
        == {"one_slope": "waning_half_life", "power_law": "first_half_life"}[
            fit.prepared.curve.name
        ]
    )
    for row in table.itertuples():
        own = rebuilt(fit, row)
        peak = level(own["time_to_peak"], own)
        assert row.peak_response == pytest.approx(2**peak)
        assert getattr(row, name) == pytest.approx(time_to_fall(own, peak - 1) - row.time_to_peak)
    summary = ek.posterior_parameters(fit)
    assert set(summary.loc[summary["mean"].isna(), "parameter"]) == {name}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from(list(CURVES)), st.lists(st.floats(0.05, 20), min_size=7, max_size=7))
def test_every_curve_falls_by_the_drop_in_its_waning_time(name, numbers):
    curve, drop = CURVES[name], np.array(numbers[-1])
    own = dict(zip(curve.parameters, np.array(numbers), strict=False))
    later = own["time_to_peak"] + curve.waning_time(own, drop)
    assert curve.level(own, later) == pytest.approx(curve.peak(own) - drop, abs=1e-8)


def test_crossings(fit):
    answer = ek.time_to_threshold(fit, 100, type="individual", summary=False, ndraws=3)
    falls = answer.data.query("quantity == 'falls_below'")
    assert (falls["estimate"] > 0).mean() > 0.5
    for row in falls.itertuples():
        own = rebuilt(fit, row)
        above = level(own["time_to_peak"], own) > math.log2(100)
        assert row.estimate == pytest.approx(time_to_fall(own, math.log2(100)) if above else 0)


def test_a_power_law_that_hardly_wanes_gives_infinite_times_quietly(fit_of):
    fit = fit_of(curve="power_law")
    variables = dict(fit.posterior.variables)
    variables["population_waning_exponent"] = variables["population_waning_exponent"] / 700
    fit = replace(fit, posterior=replace(fit.posterior, variables=variables))
    table = ek.posterior_parameters(fit, "profile").query("parameter == 'first_half_life'")
    assert (table["lower"] > 1e100).all()
    assert np.isinf(table["upper"]).any()
    assert ek.contrast(fit, threshold=100, times=0).data["median"].notna().all()
    assert np.isinf(ek.time_to_threshold(fit, 20).data["median"]).any()


def test_covariate_effects_by_biomarker(fit):
    table = ek.posterior_parameters(fit, "regression", summary=False, ndraws=2)
    names, labels = fit.prepared.curve.parameters, list(table["covariate"].unique())
    assert len(table) == 2 * len(names) * 3 * 2

    def draws(row):
        beta = fit.posterior.stacked(f"beta_{row.parameter}")
        return beta[:, labels.index(row.covariate), MARKERS.index(row.biomarker)]

    for row in table.itertuples():
        assert row.coefficient == draws(row)[row.draw - 1]
    for row in ek.posterior_parameters(fit, "regression").iloc[::2].itertuples():
        assert row.mean == pytest.approx(draws(row).mean())
    for row in ek.covariate_effects(fit).data.itertuples():
        base = 2 if row.parameter == "baseline" else math.e
        assert row.median == pytest.approx(np.median(base ** (row.per * draws(row))))


def test_contrasts(fit):
    answer = ek.contrast(fit, times=[-30, -20, 60], summary=False, ndraws=3)
    table = answer.data.query("quantity == 'geometric_mean_ratio'")
    sides = [
        [level(row.time, rebuilt(fit, row)) for row in table.assign(group=group).itertuples()]
        for group in ("Primed", "Naive")
    ]
    np.testing.assert_allclose(np.log2(table["estimate"]), np.subtract(*sides))
    assert answer.over_time["extrapolated"].tolist() == [True, False, False] * 3
    with pytest.raises(ek.InputError, match="no waning change"):
        ek.peak_against_waning_change(fit)


def standardised(fit, effects, subjects, name):
    """The departures (subject, biomarker, draw) of subjects who have no covariates."""
    values = np.concatenate([parameters[name] for _, parameters in subjects.chunks()])
    typical, sd = (
        fit.posterior.stacked(f"{kind}_{name}")[effects.draws].T
        for kind in ("population", "participant_sd")
    )
    return (values - typical if name == "baseline" else np.log(values / typical)) / sd


@pytest.mark.parametrize(("kind", "tolerance"), [("new", 0.04), ("crowd", 0.01)])
def test_new_people_have_each_draws_correlation(fit_of, kind, tolerance):
    fit = fit_of("~ 1", covariates_by_biomarker=False)
    effects = choose_effects(fit, 2)
    if kind == "new":  # An entry's standard error is at most 0.01.
        many = pd.DataFrame({"profile": range(20_000)})
        people = effects.new_individuals(many, np.random.default_rng(0))
    else:
        (people,) = effects.crowds([np.zeros((1, 0))], 4096, noisy=False)
    z = np.hstack([standardised(fit, effects, people, n) for n in ("baseline", "boost_rate")])
    for at, draw in enumerate(effects.draws):
        ab, ac, bc = fit.posterior.stacked("biomarker_correlation")[draw]
        expected = np.kron(np.eye(2), [[1, ab, ac], [ab, 1, bc], [ac, bc, 1]])
        np.testing.assert_allclose(np.cov(z[..., at].T), expected, atol=tolerance)


def test_a_seed_gives_the_same_new_people_whatever_else_is_asked(fit):
    asked = {"type": "new", "times": [30], "summary": False, "ndraws": 20, "seed": 1}
    whole = fit.predict(**asked).data.query("biomarker == 'IgM'")
    part = fit.predict(biomarkers="IgM", chunk_size=1, **asked).data
    np.testing.assert_allclose(part["estimate"], whole["estimate"])


def test_noise_has_its_family_and_each_biomarkers_sd(fit):
    asked = {"times": range(10), "biomarkers": MARKERS[1:], "summary": False, "scale": "model"}
    latent = fit.predict(**asked).data
    noisy = fit.predict(include_observation_noise=True, seed=1, **asked).data
    sd = fit.posterior.stacked("observation_sd")[latent["draw"] - 1, latent["biomarker"].cat.codes]
    errors = (noisy["estimate"] - latent["estimate"]) / sd
    assert stats.kstest(errors, T4.cdf).pvalue > 0.001
    assert stats.kstest(errors, "norm").pvalue < 0.001


def test_titres_with_student_t_noise_have_no_mean(fit):
    asked = {"times": [0, 9], "include_observation_noise": True}
    titres = fit.predict(**asked)
    assert titres.data["mean"].isna().all()
    assert fit.predict(scale="model", **asked).data["mean"].notna().all()
    with pytest.raises(ek.InputError, match="no finite mean"):
        titres.plot(central="mean")


@pytest.mark.parametrize("noisy", [False, True])
def test_shares_when_only_the_baseline_varies(fit_of, noisy):
    fit = fit_of(curve="power_law", participant_parameters=["baseline"])
    asked = {"times": [-30, -1, 0, 6, 300], "summary": False, "ndraws": 2}
    table = ek.share_above(fit, 50, include_observation_noise=noisy, **asked).data
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    assert table.query("time < 0")["estimate"].max() > 0.2
    for row in table.itertuples():
        cell = row.draw - 1, MARKERS.index(row.biomarker)
        between = fit.posterior.stacked("participant_sd_baseline")[cell]
        noise = fit.posterior.stacked("observation_sd")[cell]
        gap = level(row.time, rebuilt(fit, row)) - math.log2(50)
        measured = np.average(T4.cdf((gap + between * nodes) / noise), weights=weights)
        expected = measured if noisy else stats.norm.cdf(gap / between)
        assert row.estimate == pytest.approx(expected, abs=0.01)


def test_the_cohort_before_exposure(fit):
    people = fit.prepared.participants
    first = people["exposure_time"].min()
    assert ek.cohort_trajectory(fit, ndraws=2).data["calendar_date"].min() == first
    date = people["exposure_time"].sort_values().iloc[2] - pd.Timedelta(days=5)
    elapsed = (date - people["exposure_time"]).dt.days
    assert elapsed.between(-20, -1).any()
    table = ek.cohort_trajectory(fit, dates=date, people="everyone", summary=False, ndraws=2).data
    assert set(table["people_extrapolated"]) == {(elapsed < -20).sum()}
    for row in table.itertuples():
        everyone = people.assign(draw=row.draw, biomarker=row.biomarker, time=elapsed)
        levels = [level(person.time, rebuilt(fit, person)) for person in everyone.itertuples()]
        assert row.estimate == pytest.approx(2 ** np.mean(levels))


def test_plots_show_the_samples_before_exposure(fit):
    for plot in (fit.plot(ndraws=20), ek.plot_individual(fit, 1, ndraws=20)):
        assert "Not shown" not in (plot.labels.caption or "")
        start = plot.data[plot.data["time"] <= 0]
        assert set(start["time"]) == {-20, 0}
        assert (start.groupby("curve", observed=True)["estimate"].nunique() == 1).all()
    shares = ek.share_above(fit, 50, times=[-40, -30, -20, 0, 200, 300], ndraws=5).plot()
    lines = [layer.geom.data for layer in shares.layers if "line" in type(layer.geom).__name__]
    segments = (tuple(own["time"]) for rows in lines for _, own in rows.groupby("segment"))
    assert list(map(list, dict.fromkeys(segments))) == [
        [-20, 0, 200],
        [-40, -30, -20],
        [200, 300],
    ]


def test_the_report_describes_the_model_that_was_fitted(fit):
    versions = {"package_version": "0", "cmdstan_version": "0"}
    run = {**fit.posterior.run, **versions, "algorithm": "hmc", "chains": 4}
    fit = replace(fit, posterior=replace(fit.posterior, run=run))
    request = Request(threshold=100, participant_ids=True)
    titles = (
        *("Data and censoring", "Peak and half-life", "Covariate effects", "Contrasts"),
        *("Differences between biomarkers", "Participants", "Methods"),
    )
    sections = {section.title: section.blocks for section in OUTLINES["kinetics"].sections}
    blocks = [block for title in titles for block in sections[title](fit, request)]
    text = " ".join(repr(b) for b in blocks if isinstance(b, Text | Facts | Table))
    for word in ("waning change", "early", "late ", "Late ", "alike for all", "shared by all"):
        assert word not in text.replace("linearly", "")
    for phrase in (
        "First half-life" if fit.prepared.curve.name == "power_law" else "Half-life",
        *("Student-t", "an SD for each biomarker", "separately for each biomarker", "LKJ"),
        *("18 results, taken to measure the baseline", "one fitted matrix"),
    ):
        assert phrase in text
    assert "peak-against-waning-change" not in {
        b.name for b in blocks if isinstance(b, Figure | Export)
    }
    (table,) = [b for b in blocks if isinstance(b, Table) and "Correlation" in b.headers]
    medians = np.median(fit.posterior.stacked("biomarker_correlation"), axis=0)
    assert {pair: cell.value for pair, cell in table.rows} == {
        pair: f"{median:#.3g}".replace("-", "\N{MINUS SIGN}")
        for pair, median in zip(["IgG and IgA", "IgG and IgM", "IgA and IgM"], medians, strict=True)
    }


def test_the_report_says_how_a_dilution_series_relates_to_its_gmt(make_fit):
    cohort = ek.simulate_cohort(participants=6, dilution=2, seed=1)
    [curves] = [section for section in OUTLINES["kinetics"].sections if section.title == "Curves"]
    blocks = curves.blocks(make_fit(ek.prepare_data(cohort, dilution=2)), Request())
    assert any("(GMT)" in block.text for block in blocks if isinstance(block, Text))
