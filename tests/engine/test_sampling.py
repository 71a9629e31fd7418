"""How the sampler answers trouble, on real posteriors."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.engine import sampling
from epikinetics_py.engine.guide import climb, dispersed_points, in_minor_modes
from epikinetics_py.kinetics.model import KineticsModel


@pytest.fixture(scope="module")
def prepared():
    cohort = ek.simulate_cohort(participants=12, biomarkers=["A"], seed=1)
    return ek.prepare_data(cohort, lower_limit=20, upper_limit=1280)


def fit(prepared, **options):
    return ek.fit_epikinetics(prepared, seed=1, progress=False, **options)


@pytest.mark.stan
def test_sampling_goes_on_and_thins_until_the_checks_pass(prepared, monkeypatch):
    monkeypatch.setattr(sampling, "_FIRST_DRAWS", {"hmc": 250})
    monkeypatch.setattr(sampling, "_MOST_DRAWS", 500)
    monkeypatch.setattr(sampling, "_PATH_LENGTH", 0.6)
    result = fit(prepared)
    assert result.converged
    assert result.computation.thin > 1
    assert result.computation.iter_sampling <= 500


@pytest.mark.stan
def test_the_cap_ends_a_run_that_cannot_converge(prepared, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ITERATIONS", 1000)
    monkeypatch.setattr(sampling, "ACCEPTANCE", 0.999)
    with pytest.warns(ek.ConvergenceWarning, match="R-hat is above.*raise `max_treedepth`"):
        result = fit(prepared, max_treedepth=1)
    assert result.computation.iter_warmup + result.computation.iter_sampling < 2000


@pytest.mark.stan
def test_divergences_shorten_the_step_unless_the_user_chose_it(prepared, monkeypatch):
    with pytest.warns(ek.ConvergenceWarning, match="diverged.*Leave out `adapt_delta`"):
        reckless = fit(prepared, adapt_delta=0.2, iter_sampling=250)
    monkeypatch.setattr(sampling, "ACCEPTANCE", 0.2)
    answered = fit(prepared)
    assert answered.converged
    assert "iterations that were discarded" in repr(ek.diagnose_epikinetics(answered, quiet=True))
    assert answered.computation.step_size < reckless.computation.step_size


@pytest.mark.stan
def test_one_chain_fits(prepared):
    result = fit(prepared, chains=1)
    assert result.posterior.chains == 1
    assert result.converged


def test_impossible_sizes_are_refused_at_once(prepared):
    with pytest.raises(ek.InputError, match="Lower `iter_sampling`"):
        fit(prepared, iter_sampling=10**9)


def test_starts_spread_over_each_prior(prepared):
    model = KineticsModel(prepared)
    points = np.sort(dispersed_points(model, 4, np.random.default_rng(1)), axis=0)
    edges = model.priors.quantile(np.linspace(0.05, 0.95, 5)[:, None])
    assert ((edges[:-1] <= points) & (points <= edges[1:])).all()


def test_a_chain_in_a_minor_mode_is_found_out():
    """A fast fall until day 20, and a slow one until day 200: the curve can bend for only one."""
    rng = np.random.default_rng(1)
    days = np.tile([0, 5, 10, 13, 16, 20, 60, 100, 150, 200, 300, 400, 500], 20)
    level = np.interp(days, [0, 10, 20, 200, 500], [6, 9, 6.5, 4.5, 4.5]) + rng.normal(
        0, 0.2, len(days)
    )
    table = pd.DataFrame({"pid": np.repeat(range(20), 13), "day": days, "value": level})
    priors = ek.epikinetics_priors(waning_duration=(100, 100), early_waning_rate=(0, 0.3))
    prepared = ek.prepare_data(
        table.assign(titre_type="A"),
        exposure=None,
        scale="log2",
        participant_parameters=["baseline"],
        priors=priors,
    )
    model = KineticsModel(prepared)

    def chain(duration, rate):
        guide = climb(model, np.array([6, 10, duration, 0.3, rate, 0.003, 0.1, 0.5]), rng)
        draws = [guide.point(rng.normal(size=8), rng.normal(size=(20, 1))) for _ in range(25)]
        return [np.array(part) for part in zip(*draws, strict=True)]

    chains = [chain(200, 0.02), chain(10, 0.25), chain(180, 0.03)]
    shared, z = (np.stack(part) for part in zip(*chains, strict=True))
    assert shared[1, :, 2].max() < 60 < shared[[0, 2], :, 2].min()
    # Over 260 rows, the mode that needs a tenth more noise is less likely by a factor of e^25.
    noise = shared[..., -1].mean(axis=1)
    assert noise[[0, 2]].min() > 1.1 * noise[1]
    assert in_minor_modes(model, shared, z, rng).tolist() == [True, False, True]
    assert not in_minor_modes(model, shared[[0, 2]], z[[0, 2]], rng).any()


@pytest.mark.stan
def test_a_run_that_is_on_course_may_pass_the_cap(prepared, monkeypatch):
    monkeypatch.setattr(sampling, "_FIRST_DRAWS", {"hmc": 250})
    monkeypatch.setattr(sampling, "_PATH_LENGTH", 0.6)
    run = fit(prepared).computation
    needed = run.iter_warmup + run.iter_sampling * run.thin
    monkeypatch.setattr(sampling, "_MOST_ITERATIONS", 0.7 * needed)
    assert fit(prepared).converged
    monkeypatch.setattr(sampling, "_OVERTIME", 1)
    with pytest.warns(ek.ConvergenceWarning):
        fit(prepared)
