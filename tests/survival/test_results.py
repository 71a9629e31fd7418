import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import epikinetics_py as ek
from epikinetics_py.survival.predict import TYPES

pytestmark = pytest.mark.stan

ENDS = ["estimate", "lower", "upper"]
PROFILE = pd.DataFrame({"arm": ["vaccine"], "age": [70]})


def quantiles(draws):
    return np.quantile(draws, [0.5, 0.025, 0.975])


def profile_hazards(fit):
    """The hazard (draw, period) of PROFILE, from the labelled draws."""
    draws = ek.posterior_draws(fit)
    older = 70 - fit.prepared.data["age"].mean()
    linear = draws["log_hazard_ratio[arm=vaccine]"] + older * draws["log_hazard_ratio[age]"]
    return draws.filter(like="baseline").mul(np.exp(linear), axis=0).to_numpy()


def test_hazard_ratios_summarise_the_draws(piecewise):
    row = ek.hazard_ratios(piecewise).set_index("covariate").loc["arm=vaccine"]
    ratio = np.exp(ek.posterior_draws(piecewise)["log_hazard_ratio[arm=vaccine]"])
    found = row[["hazard_ratio", "lower", "upper"]].tolist()
    assert found == pytest.approx(quantiles(ratio), rel=1e-5)
    found = row[["efficacy", "efficacy_lower", "efficacy_upper"]].tolist()
    assert found == pytest.approx(quantiles(1 - ratio), rel=1e-5)
    age = ek.posterior_draws(piecewise)["log_hazard_ratio[age]"]
    assert ek.hazard_ratios(piecewise)["probability_of_benefit"][1] == (age < 0).mean()


@pytest.mark.parametrize(("start", "spans"), [(0, [4, 4, 2]), (5, [0, 3, 2])])
def test_curves_follow_each_draw(piecewise, start, spans):
    hazards = profile_hazards(piecewise)
    total = hazards @ spans
    expected = [np.exp(-total), hazards[:, 2], total, 1 - np.exp(-total)]
    for type, draws in zip(TYPES, expected, strict=True):
        options = {"times": [10, 6], "type": type, "start": start}
        row = piecewise.predict(PROFILE, **options).data.iloc[1]
        assert row[ENDS].tolist() == pytest.approx(quantiles(draws))
        each = piecewise.predict(PROFILE, summary=False, ndraws=7, **options).data[7:]
        assert each["estimate"].tolist() == pytest.approx(draws[each["draw"] - 1])


def test_survival_is_a_half_at_the_median(piecewise):
    median = piecewise.median_survival(PROFILE).iloc[0]
    for end in ENDS:
        curve = piecewise.predict(PROFILE, times=median[end]).data
        assert curve[end].item() == pytest.approx(0.5, abs=1e-4)


def test_the_restricted_mean_is_the_area_under_the_curve(piecewise):
    curve = piecewise.predict(PROFILE, times=np.linspace(0, 20, 501)).data
    row = piecewise.restricted_mean(PROFILE, horizon=20).iloc[0]
    assert row["mean"] == pytest.approx(integrate.trapezoid(curve["mean"], curve["time"]), rel=1e-5)
    assert row["extrapolated"]
    assert (curve["extrapolated"] == (curve["time"] > piecewise.prepared.last_time)).all()


def test_the_pointwise_log_likelihood_is_each_draws(piecewise):
    draw = ek.posterior_draws(piecewise).iloc[-1]
    ratios = {name: draw[f"log_hazard_ratio[{name}]"] for name in ("arm=vaccine", "age")}
    expected = piecewise.prepared.log_likelihood(draw.filter(like="baseline"), ratios)
    assert piecewise.log_likelihood(ndraws=3)[-1] == pytest.approx(expected)
    assert piecewise.log_likelihood(rows=slice(5, 9))[-1] == pytest.approx(expected[5:9])


@pytest.mark.parametrize(("formula", "breaks"), [("~ 1", None), ("~ arm + age", [5])])
def test_every_result_and_plot_works(trial, kind, fit_quietly, formula, breaks):
    fit = fit_quietly(trial(kind, formula), breaks=breaks)
    assert len(ek.hazard_ratios(fit)) == len(fit.prepared.design.labels)
    curves = [fit.predict(type=type).data for type in TYPES]
    for table in (fit.median_survival(), fit.restricted_mean(), *curves):
        assert np.isfinite(table[ENDS]).all(axis=None)
        assert table["estimate"].between(table["lower"], table["upper"]).all()
    for type in TYPES:
        fit.plot(type=type, ndraws=100).draw()
    fit.prepared.plot().draw()
    name = "Kaplan-Meier" if kind in ("right", "entry") else "Turnbull"
    assert name in fit.plot().labels.subtitle


def test_the_plot_shows_each_arms_steps_and_marks(study, fit_quietly):
    table = study.assign(arm=np.repeat([0, 1], 6))
    plot = fit_quietly(ek.prepare_survival_data(table, formula="~ arm")).plot()
    steps, marks = (layer.geom.data for layer in plot.layers[1:3])
    assert marks["curve"].tolist() == ["arm=0", "arm=1"]
    assert marks[["time", "value"]].to_numpy().ravel() == pytest.approx([5, 1 / 3, 7, 2 / 3])
    treated = steps[steps["curve"] == "arm=1"][["time", "value"]].drop_duplicates().to_numpy()
    corners = [(0, 1), (3.8, 1), (3.8, 5 / 6), (6.2, 5 / 6), (6.2, 2 / 3), (7, 2 / 3)]
    assert treated == pytest.approx(np.array(corners))


def test_profiles_and_times_of_the_users_own_plot(piecewise):
    ages = pd.DataFrame({"arm": "vaccine", "age": [20, 30, 40, 50, 60, 60]})
    piecewise.predict(ages, times=[2, 9], summary=False, ndraws=50).plot().draw()
    late = piecewise.plot(times=[100, 200])
    late.draw()
    assert "extrapolated" in late.labels.caption
    assert not any(
        "mark" in layer.geom.data for layer in piecewise.plot(show_data=False).layers[1:]
    )


def test_competing_events_are_labelled_and_have_no_cumulative_incidence(study, fit_quietly):
    table = study.assign(event=[1, 1, 1, 1, 2, 0, 1, 1, 2, 0, 0, 0])
    fit = fit_quietly(ek.prepare_survival_data(table, formula="~ arm", event_value=1))
    assert ek.hazard_ratios(fit)["quantity"].item() == "cause-specific hazard ratio"
    assert set(fit.predict(type="hazard").data["quantity"]) == {"cause-specific hazard"}
    assert fit.plot(type="hazard").labels.y.startswith("Cause-specific hazard")
    assert "cause-specific" in repr(fit)
    for refused in (fit.predict, fit.plot):
        with pytest.raises(ek.InputError, match="censored_value"):
            refused(type="cumulative_incidence")
    declared = ek.prepare_survival_data(
        table, formula="~ arm", event_value=1, censored_value=[0, 2]
    )
    risk = fit_quietly(declared).predict(type="cumulative_incidence").data
    assert risk["mean"].tolist() == pytest.approx((1 - fit.predict().data["mean"]).tolist())


def test_a_failed_fit_says_so_in_its_results(trial, fit_quietly):
    with pytest.warns(ek.ConvergenceWarning):
        fit = fit_quietly(trial("right"), iter_sampling=20)
    for result in (fit.median_survival, fit.restricted_mean, lambda: ek.hazard_ratios(fit)):
        with pytest.warns(ek.ConvergenceWarning):
            result()
    with pytest.warns(ek.ConvergenceWarning):
        assert "Not reliable" in fit.plot().labels.caption


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"type": "survivl"}, "Did you mean"),
        ({"times": [-1]}, "at least 0"),
        ({"times": [1], "start": 2}, "before `start`"),
        ({"start": 99}, "follow-up ends"),
        ({"times": range(10_000), "summary": False}, "limit"),
        ({"newdata": PROFILE.assign(arm="other")}, "level"),
    ],
)
def test_bad_requests_are_refused(piecewise, options, problem):
    with pytest.raises(ek.InputError, match=problem):
        piecewise.predict(**options)


def test_with_late_entry_results_start_where_the_data_do(study, fit_quietly):
    table = study.assign(entry=60, time=study["time"] + 60)
    fit = fit_quietly(ek.prepare_survival_data(table, entry="entry"))
    rate = fit.hazards().baseline_hazard[:, 0]
    expected = [np.exp(-2 * rate), 60 + np.log(2) / rate, -np.expm1(-7 * rate) / rate]
    results = [lambda **options: fit.predict(times=62, **options).data]
    results += [fit.median_survival, fit.restricted_mean]
    for result, draws in zip(results, expected, strict=True):
        row = result().iloc[0]
        assert row[ENDS].tolist() == pytest.approx(quantiles(draws), rel=1e-5)
        assert row["start"] == 60
        assert result(start=0)["extrapolated"].all()
    assert not fit.predict().data["extrapolated"].any()
    assert not fit.restricted_mean()["extrapolated"].any()
    assert fit.predict(type="hazard", times=[30, 62]).data["extrapolated"].tolist() == [True, False]
    for plot in (fit.plot(), fit.plot(times=[61, 65]), fit.prepared.plot()):
        assert "given no event by 60" in plot.labels.y
    assert "Dashes are extrapolated" in fit.plot(start=0).labels.caption
    with pytest.raises(ek.InputError, match="Nobody was followed before 60"):
        fit.predict(times=[30, 62])


@pytest.mark.parametrize("function", [ek.prediction_grid, ek.stan_data])
def test_functions_for_kinetics_say_what_a_survival_fit_has(piecewise, function):
    for given in (piecewise, piecewise.prepared):
        with pytest.raises(ek.InputError, match=r"for antibody kinetics.*predict\(\)\.profiles"):
            function(given)
