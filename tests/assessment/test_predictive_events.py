"""The check of event times, and the replicates behind it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.assessment.predictive_bins import Bins
from epikinetics_py.assessment.predictive_evidence import Evidence
from epikinetics_py.assessment.predictive_hazards import Classes, Counts, hazard_tests
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.survival.fit import SurvivalFit
from epikinetics_py.survival.replicates import replicate

KINDS = ("exact", "visits", "once")


class Known(SurvivalFit):
    converged, caveat = True, None


def trial(kind="exact", *, people=400, seed=1, shapes=(1, 1), bend=0):
    """Weibull times after a staggered entry, whose hazards at a shape of 1 are 0.2 and 0.1."""
    rng = np.random.default_rng(seed)
    arm, age = np.arange(people) % 2, rng.normal(size=people)
    entry, shape = rng.uniform(0, 3, people), np.take(shapes, arm)
    rate = 0.2 / (1 + arm) * np.exp(bend * (age**2 - 1))
    onset = ((rate * entry) ** shape + rng.exponential(size=people)) ** (1 / shape) / rate
    end = entry + rng.integers(2, 8 + 4 * arm)
    visit = entry + np.floor(onset - entry)
    ends = {"exact": (onset, onset), "visits": (visit, visit + 1), "once": (entry, end)}[kind]
    seen = onset <= end
    table = pd.DataFrame({"time": np.where(seen, ends[0], end), "joined": entry, "age": age})
    table = table.assign(upper=np.where(seen, ends[1], np.nan), arm=np.take(["a", "b"], arm))
    return ek.prepare_survival_data(
        table, time_upper="upper", entry="joined", formula="~arm + age"
    ).with_model(breaks=[])


def known(prepared, hazard=(0.2,), draws=20):
    """A fit whose every draw has this baseline hazard, a ratio of a half, and no effect of age."""
    shared = np.append(np.log(np.divide(hazard, prepared.crude_rate)), [np.log(0.5), 0])
    named = prepared.as_model().variables(np.tile(shared, (1, draws, 1)), [])
    run = {"lp": np.zeros((1, draws))}, {"seed": 1}
    return Known(Posterior(named.values, named.dims, named.coords, *run), prepared)


def make_crude_fit(table):
    """Return a fit whose every draw has a constant hazard at the crude rate."""
    prepared = ek.prepare_survival_data(table).with_model(breaks=[])
    named = prepared.as_model().variables(np.zeros((1, 20, 1)), [])
    run = {"lp": np.zeros((1, 20))}, {"seed": 1}
    return Known(Posterior(named.values, named.dims, named.coords, *run), prepared)


def flags(check):
    return set(check.findings.query("flagged")["check"])


@pytest.mark.parametrize("kind", KINDS)
def test_replicates_look_like_fresh_trials(kind):
    fit = known(trial(kind, people=20_000))
    lower, upper = replicate(fit.prepared, fit.posterior, np.arange(2), np.random.default_rng(1))
    entry, fresh = fit.prepared.events.entry, trial(kind, people=20_000, seed=2).events
    assert (entry <= lower).all()
    assert (lower <= upper).all()
    for arm in (slice(0, None, 2), slice(1, None, 2)):
        seen = np.isfinite(upper[:, arm])
        assert seen.mean() == pytest.approx(fresh.happened[arm].mean(), abs=0.02)
        stays = [np.round(x, 6) for x in (lower[0] - entry, fresh.lower - fresh.entry)]
        assert stats.ks_2samp(stays[0][arm], stays[1][arm]).pvalue > 0.001
    seen = np.isfinite(upper[0])
    if kind == "once":
        np.testing.assert_allclose(upper[0][seen], fit.prepared.events.exit[seen])
        np.testing.assert_allclose(lower[0][seen], entry[seen])
    else:
        np.testing.assert_allclose((upper - lower)[0][seen], kind == "visits", atol=1e-9)


def test_uncensored_replicates_follow_a_piecewise_hazard_from_entry():
    table = pd.DataFrame({"time": 9.0, "event": 1, "joined": 1.0, "arm": ["a", "b"] * 2000})
    table["age"] = np.arange(4000.0)
    prepared = ek.prepare_survival_data(table, entry="joined", formula="~ arm + age")
    fit = known(prepared.with_model(breaks=[2, 5]), (0.3, 0.05, 1))
    [times], _ = replicate(fit.prepared, fit.posterior, np.arange(1), np.random.default_rng(1))
    total = np.interp(times, [1, 2, 5, 105], [0, 0.3, 0.45, 100.45]) * np.tile([1, 0.5], 2000)
    assert stats.kstest(total, "expon").pvalue > 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_the_true_model_has_uniform_residuals_and_few_alarms(kind):
    fits = (known(trial(kind, people=200, seed=seed)) for seed in range(25))
    checks = [ek.predictive_check(fit, seed=seed) for seed, fit in enumerate(fits)]
    pooled = np.concatenate([check.residuals["quantile"] for check in checks])
    assert stats.kstest(pooled, "uniform").pvalue > 0.01
    alarms = sum(not check.passed or len(check.outliers) > 0 for check in checks)
    assert alarms <= stats.binom.ppf(0.99, 25, 0.05)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"shapes": (2, 2)}, "hazard_over_time"),
        ({"shapes": (0.6, 2), "kind": "visits"}, "proportional_hazards"),
        ({"bend": 0.5}, "covariates"),
    ],
)
def test_each_fault_is_named(fault, check):
    fit = ek.fit_survival(trial(people=1500, **fault), seed=1, progress=False)
    assert check in flags(ek.predictive_check(fit, ndraws=50))


def test_tables_and_plots():
    fit = known(trial("visits"), draws=100)
    check, events = ek.predictive_check(fit, breaks=[3, 6]), fit.prepared.events
    assert check.totals["observed"].tolist() == [events.happened[at::2].sum() for at in (0, 1)]
    assert check.data.query("statistic == 'events'")["time_to"].tolist()[:2] == [3, 6]
    curve = check.data.query("statistic == 'survival' and group == 'arm=b' and 2 < time_to < 9")
    np.testing.assert_allclose(curve["median"], np.exp(-0.1 * curve["time_to"]), atol=0.07)
    for kind in check.kinds:
        check.plot(kind).draw()
    with pytest.raises(ek.InputError, match="`type` applies only"):
        ek.predictive_check(fit, type="new")


def test_a_survivor_against_the_odds_is_named_and_an_event_at_entry_is_not():
    table = trial().data.drop(columns="censoring")
    table.loc[6, ["lower", "upper"]] = 90, np.inf
    table.loc[8, ["lower", "upper"]] = table.loc[8, "entry"]
    names = {"time": "lower", "time_upper": "upper", "entry": "entry", "formula": "~ arm + age"}
    prepared = ek.prepare_survival_data(table, **names, confirm="outlying_times")
    check = ek.predictive_check(known(prepared.with_model(breaks=[])))
    assert check.outliers["source_row"].tolist() == [7]
    assert "row 7, time 90" in repr(check)


def test_prior_check():
    prepared = trial()
    assert ek.predictive_check(prepared, ndraws=200).passed
    for mean, sd, passed in ((-9, 0.5, False), (-2, 300, True)):
        priors = ek.survival_priors(log_baseline_hazard=(mean, sd), log_hazard_ratio=(0, sd))
        check = ek.predictive_check(prepared.with_model(priors=priors), ndraws=200)
        assert check.passed is passed


@pytest.mark.parametrize("event_count", [20, 200])
def test_a_seasonal_epidemic_is_flagged_wherever_it_peaks(event_count):
    for first_day in (0, 60, 120, 180, 245):
        onsets = np.append(np.linspace(first_day + 1, first_day + 120, event_count), [366] * 2000)
        table = pd.DataFrame({"time": np.minimum(onsets, 365), "event": onsets <= 365})
        assert flags(ek.predictive_check(make_crude_fit(table))) == {"hazard_over_time"}


@pytest.mark.parametrize("size", [300, 20_000])
@pytest.mark.parametrize("rounding", [np.floor, np.ceil])
def test_rounded_times_and_events_at_time_zero_are_not_flagged(size, rounding):
    onsets = rounding(np.random.default_rng(1).exponential(8, size))
    table = pd.DataFrame({"time": np.minimum(onsets, 60), "event": onsets <= 60})
    assert flags(ek.predictive_check(make_crude_fit(table))) == set()


def test_a_study_without_events():
    prepared = ek.prepare_survival_data(pd.DataFrame({"time": [3.0, 4, 5], "event": 0}))
    assert ek.predictive_check(prepared, ndraws=100).totals["observed"].tolist() == [0]


def test_a_step_in_the_hazard_is_found_though_no_one_span_stands_out():
    """With 20 events expected in each of ten spans, 13 come in each of five and then 27."""
    observed, everyone = np.repeat([13.0, 27.0], 5), Classes(["everyone"], np.zeros(1, int))
    evidence = Evidence(hazard_tests([everyone], Bins(np.arange(11.0)), (), by_titre=False))
    evidence.add(Counts(observed[None], np.full((1, 10), 20.0)))
    [found] = evidence.findings()
    assert 2 * stats.poisson.cdf(13, 20) > 0.1
    assert "fewer events up to time 5 " in found.finding
    # It may be cautious, but no bolder than the exact test with Bonferroni's correction.
    assert 19 * stats.binomtest(65, 200).pvalue < found.p_value < 0.01
