"""The automatic choice of the baseline hazard."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.survival.baseline import choose_breaks
from epikinetics_py.survival.breaks import MIN_PERIOD_EVENTS, CumulativeTotals
from epikinetics_py.survival.constancy import compute_constancy_p_value
from validation.simulated_hazards import simulate_trial

CASES = Path(__file__).parents[1] / "cases"


def prepare_case(name):
    return ek.prepare_survival_data(ek.read_follow_up(CASES / name))


def prepare_onsets(onsets, end, formula="~ 1", entry=0.0, **covariates):
    table = pd.DataFrame({"time": np.minimum(onsets, end), "event": onsets <= end, **covariates})
    return ek.prepare_survival_data(table.assign(joined=entry), formula, entry="joined")


def compute_p_value(prepared):
    return compute_constancy_p_value(prepared, CumulativeTotals.from_events(prepared.events), 60)


def predict_risks(fit, times):
    return fit.predict(times=times, type="cumulative_incidence").data


@pytest.mark.stan
def test_a_weibull_hazard_gives_the_true_early_risk(fit_quietly):
    fit, times = fit_quietly(prepare_case("b16_weibull.csv")), np.array([60, 90, 200, 365])
    risks, expected = predict_risks(fit, times), stats.weibull_min.cdf(times, 3, scale=300)
    assert ((risks["lower"] < expected) & (expected < risks["upper"])).all()
    np.testing.assert_allclose(risks["median"], expected, atol=0.01, rtol=0.25)
    assert fit.caveat is None
    assert ek.predictive_check(fit).passed


@pytest.mark.stan
def test_an_epidemic_is_fitted_by_default_and_flagged_under_a_constant_hazard(fit_quietly):
    prepared = prepare_case("b22_seasonal.csv")
    fit = fit_quietly(prepared)
    before, after, final = predict_risks(fit, [49, 220, 365])["median"]
    assert before < 1 / 800
    assert (after, final) == pytest.approx((35 / 800, 35 / 800), abs=1 / 800)
    assert fit.caveat is None
    assert ek.predictive_check(fit).passed

    constant = fit_quietly(prepared, breaks=[])
    assert constant.choices == ()
    rate = 35 / prepared.events.lower.sum()
    assert constant.summary()["mean"].item() == pytest.approx(rate, rel=0.02)
    [finding] = ek.predictive_check(constant).findings.to_dict("records")
    assert finding["check"] == "hazard_over_time"
    assert finding["p_value"] < 1e-4


@pytest.mark.stan
def test_the_choice_is_printed_saved_reported_and_reproducible(fit_quietly, tmp_path):
    prepared = prepare_case("b22_seasonal.csv")
    fit = fit_quietly(prepared)
    [choice] = fit.choices
    assert choice.evidence in repr(prepared)
    assert choice.evidence in repr(fit)
    fit.save(tmp_path / "fit.nc")
    assert ek.load_fit(tmp_path / "fit.nc").choices == fit.choices
    ek.save_report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert html.escape(choice.evidence) in page
    assert f"breaks={choice.value}" in re.sub("<[^>]+>", "", page)
    repeated = fit_quietly(prepared, **{choice.option: choice.value})
    pd.testing.assert_frame_equal(repeated.summary(), fit.summary())


def test_explicit_breaks_persist_until_auto_is_requested():
    prepared = prepare_case("b16_weibull.csv")
    for breaks in ((), (100.0,)):
        explicit = prepared.with_model(breaks=breaks).with_model(priors=ek.survival_priors())
        assert (explicit.periods.breaks, explicit.choices) == (breaks, ())
        assert explicit.with_model(breaks="auto").choices == prepared.choices
    with pytest.raises(ek.InputError, match="`breaks`"):
        prepared.with_model(breaks="automatic")


def test_the_grid_and_a_single_hazard_ignore_chosen_breaks():
    prepared = next(
        trial.prepare()
        for trial in (simulate_trial(3, number) for number in range(13, 400, 20))
        if trial.formula == "~ arm"
    )
    assert prepared.periods.breaks
    assert prepared.events.windowed.any()
    constant, rate = prepared.with_model(breaks=[]), prepared.crude_rate
    grids = {"rate_grid": rate * np.linspace(0.1, 3, 40), "effect_grid": np.linspace(0.01, 3, 90)}
    actual, expected = (ek.enumerate_survival(data, **grids) for data in (prepared, constant))
    np.testing.assert_allclose(actual.probability, expected.probability, atol=1e-10)
    np.testing.assert_allclose(prepared.log_likelihood(rate), constant.log_likelihood(rate))


def test_a_constant_hazard_is_rejected_no_more_often_than_the_level(trial, kind):
    p_values = np.array([compute_p_value(trial(kind, seed=seed)) for seed in range(40)])
    assert np.sum(p_values < 0.2) <= stats.binom.ppf(0.99, 40, 0.2)


def test_a_strong_covariate_is_not_taken_for_a_falling_hazard():
    """The pooled hazard falls as the group at high risk is depleted."""
    high = np.arange(2000) % 2 == 1
    quantiles = stats.expon.ppf((np.arange(2000) + 0.5) / 2000)
    onsets = quantiles / np.where(high, 10, 1)
    assert prepare_onsets(onsets, 2, "~ high", high=high).periods.breaks == ()
    assert prepare_onsets(onsets, 2).periods.breaks


@pytest.mark.parametrize("number", range(40))
def test_chosen_periods_are_estimable_and_independent_of_unit_and_row_order(number):
    trial = simulate_trial(2, number)
    prepared = trial.prepare()
    totals, breaks = prepared.totals, np.array(prepared.periods.breaks)
    assert prepared.with_model(breaks=breaks).periods == prepared.periods
    if not prepared.events.windowed.any():
        expected = totals.time_at_risk.sum(axis=0) * prepared.crude_rate
        assert np.maximum(totals.events_by_period, expected).min() > 0.9 * MIN_PERIOD_EVENTS
    table = trial.table.iloc[::-1].copy()
    table[["entry", "time", "time_upper"]] /= 365.25
    scaled = ek.prepare_survival_data(table, trial.formula, time_upper="time_upper", entry="entry")
    tolerance = 0.005 * prepared.last_time
    np.testing.assert_allclose(np.array(scaled.periods.breaks) * 365.25, breaks, atol=tolerance)


@pytest.mark.parametrize("windowed", [False, True])
def test_breaks_are_no_finer_than_the_recorded_times(windowed):
    visits = np.array([0, 7, 14, 28, 90, 180, 365, np.inf])
    onsets = stats.weibull_min.ppf((np.arange(5000) + 0.5) / 5000, 0.5, scale=400)
    index = visits.searchsorted(onsets)
    if windowed:
        table = pd.DataFrame({"time": visits[index - 1], "upper": visits[index]})
        assert ek.prepare_survival_data(table, time_upper="upper").periods.breaks == (
            (7, 14, 28, 90, 180)
        )
    else:
        assert prepare_onsets(np.ceil(onsets / 30), 12).periods.breaks[:3] == (1, 2, 3)


@pytest.mark.parametrize(
    ("onsets", "end"),
    [([9.0] * 30, 5), ([1.0, 2, 9], 5), ([5.0] * 30 + [9] * 30, 5), ([0.0] * 30 + [9] * 30, 5)],
    ids=["no events", "two events", "all at the end", "all at the start"],
)
def test_events_that_cannot_be_partitioned_give_one_period(onsets, end):
    [choice] = prepare_onsets(np.array(onsets), end).choices
    assert choice.value == []
    assert "only one period" in choice.evidence


def test_the_joint_model_separates_the_onset_of_a_wave_from_the_time_before_it():
    never = np.full(300, np.inf)
    steady = prepare_onsets(np.append(np.linspace(2.5, 297.5, 60), never), 300)
    assert steady.periods.breaks == ()
    breaks, _ = choose_breaks(steady, joint=True)
    assert len(breaks) >= 4
    assert all(time.is_integer() for time in breaks)
    late = prepare_onsets(np.append(np.linspace(240.5, 299.5, 60), never), 300)
    assert choose_breaks(late, joint=True)[0][0] == 240


def test_the_last_period_of_a_staggered_trial_is_not_a_chance_cluster():
    """Forecasts extend the last period's hazard."""
    rng = np.random.default_rng(0)
    for _ in range(40):
        entry, wait = rng.integers(0, 90, 400).astype(float), np.ceil(rng.exponential(800, 400))
        prepared = prepare_onsets(entry + wait, entry + 240, entry=entry)
        totals = prepared.with_model(breaks=choose_breaks(prepared, joint=True)[0]).totals
        assert max(totals.events_by_period[-1], totals.time_at_risk[0, -1] / 800) > 3
