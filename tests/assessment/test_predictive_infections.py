"""The check of a joint model, on fits whose every draw is the truth."""

import numpy as np
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.assessment.predictive_infections import joint_hazards
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.protection.fit import ProtectionFit

POPULATION = {"baseline": 5.0, "time_to_peak": 12.0, "boost_rate": 0.3, "waning_rate": 0.01}


class Known(ProtectionFit):
    converged, caveat = True, None


def trial(people=800, *, ratio=0.6, **infections):
    """Prepared data and parameters, which are true but for a ``ratio`` other than 0.6 or a wave."""
    titres, events = ek.simulate_cohort(
        participants=people,
        biomarkers=["IgG"],
        curve="one_slope",
        population=POPULATION,
        participant_sd={"baseline": 1.5, "boost_rate": 0, "waning_rate": 0},
        groups=None,
        visits=[0, 28, 200],
        lower_limit=None,
        upper_limit=None,
        infections={"baseline_hazard": 0.004, **infections},
        truth=True,
        seed=1,
    )
    kinetics = ek.prepare_data(titres, curve="one_slope", participant_parameters=["baseline"])
    window = {"time_upper": "time_upper"} if "time_upper" in events else {}
    prepared = ek.prepare_protection_data(kinetics, events, **window).with_model(breaks=[])
    hazard = 0.004 * ratio ** (prepared.centre - np.log2(100))
    shared = np.array([*POPULATION.values(), 1.5, 0.4, np.log(hazard), np.log(ratio)])
    z = (titres.drop_duplicates("pid")[["true_baseline"]].to_numpy() - 5) / 1.5
    return prepared, shared, z


def checked(prepared, shared, z, draws=40):
    named = prepared.as_model().variables(
        np.tile(shared, (1, draws, 1)), [np.tile(z, (draws, 1, 1))]
    )
    run = {"lp": np.zeros((1, draws))}, {"seed": 1}
    fit = Known(Posterior(named.values, named.dims, named.coords, *run), prepared)
    return ek.predictive_check(fit)


@pytest.mark.parametrize("between_visits", [False, True])
def test_the_true_model_passes(between_visits):
    check = checked(*trial(between_visits=between_visits))
    assert check.passed
    assert stats.kstest(check.events.residuals["quantile"], "uniform").pvalue > 0.01
    [total] = check.events.totals.to_dict("records")
    assert abs(total["observed"] - total["median"]) < 3 * np.sqrt(total["median"])
    assert "Events, verdict" in repr(check)
    check.events.plot().draw()


@pytest.mark.parametrize(
    ("fault", "name"), [({"wave_peak": 150}, "hazard_over_time"), ({"ratio": 1}, "titre_effect")]
)
def test_faults_in_the_hazard_are_named(fault, name):
    check = checked(*trial(**fault), draws=20)
    assert name in set(check.events.findings.query("flagged")["check"])
    assert not check.passed


def test_replicated_onsets_follow_the_simulators():
    prepared, shared, z = trial(4000)
    [(_, hazard)] = joint_hazards(prepared, [(0, shared, z)])
    onsets = hazard.onsets(prepared.survival.events.entry, np.random.default_rng(1))
    days = np.minimum(onsets - prepared.clock.offsets, 200)
    assert stats.ks_2samp(days, prepared.events.lower).pvalue > 0.01


def test_prior_check_covers_the_events():
    check = ek.predictive_check(trial(100)[0], ndraws=100)
    assert check.passed
    [total] = check.events.totals.to_dict("records")
    assert total["lower"] < total["observed"] < total["upper"]


@pytest.mark.parametrize("kind", ["survival", "events"])
def test_a_calendar_is_labelled_with_dates(kind):
    prepared, shared, z = trial(100)
    [axes] = checked(prepared, shared, z, draws=20).events.plot(kind).draw().axes
    dates = prepared.clock.texts(axes.get_xticks())
    assert len(dates) > 2
    assert [label.get_text() for label in axes.get_xticklabels()] == dates
