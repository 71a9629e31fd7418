"""Chain segments on the embedded backend, and its check against NumPy."""

import subprocess
import sys

import numpy as np
import pytest

import epikinetics_py as ek
from epikinetics_py.engine.backends import embedded
from epikinetics_py.engine.guide import climb, dispersed_points
from epikinetics_py.engine.segments import ChainSegment, encode_json
from epikinetics_py.engine.sources import read_program

pytestmark = pytest.mark.stan


@pytest.fixture(scope="module")
def prepared():
    cohort = ek.simulate_cohort(participants=6, seed=1)
    return ek.prepare_data(cohort, lower_limit=20, upper_limit=1280)


@pytest.fixture(scope="module")
def guide(prepared):
    model, rng = prepared.as_model(), np.random.default_rng(1)
    return climb(model, dispersed_points(model, 1, rng)[0], rng)


@pytest.fixture(scope="module")
def run_segment(prepared, guide):
    model = prepared.as_model()

    def run(changes=(), raw=0, **settings):
        data = encode_json(model.stan_data() | guide.stan_data() | dict(changes))
        start = {"raw": np.full(len(model.priors.mean), raw), "u": np.zeros(model.effects_shape)}
        defaults = {"seed": 1, "step_size": 0.1, "path_length": 8, "draw_count": 20}
        segment = ChainSegment(
            3, data, start, adapt_delta=0.8, max_treedepth=6, **(defaults | settings)
        )
        return embedded.EmbeddedBackend("kinetics").run_segment(segment, lambda _: None)

    return run


def test_a_failed_chain_gives_the_reason(run_segment):
    with pytest.raises(ek.StanError, match=r"could not load the kinetics model.*\n.*cmdstan"):
        run_segment({"N": 0})
    with pytest.raises(ek.StanError, match=r"Chain 3 cannot start.*not finite"):
        run_segment(raw=1e200)


@pytest.mark.parametrize("path_length", [8, None])
def test_divergences_are_flagged_by_either_algorithm(run_segment, path_length):
    assert not run_segment(path_length=path_length).stats["diverging"].any()
    assert run_segment(path_length=path_length, step_size=20).stats["diverging"].all()


@pytest.mark.parametrize("path_length", [8, None])
def test_the_last_draw_is_the_transform_of_the_final_position(run_segment, guide, path_length):
    trace = run_segment(path_length=path_length, draw_count=70)
    assert np.abs(trace.end["u"]).max() > 0.5
    for name, value in guide.coordinates(trace.shared[-1], trace.z[-1]).items():
        np.testing.assert_allclose(value, trace.end[name], atol=1e-4)


def test_thinning_hides_no_divergence(run_segment):
    full = run_segment(step_size=0.8, draw_count=200)
    thinned = run_segment(step_size=0.8, draw_count=50, thin=4)
    diverged = full.stats["diverging"]
    assert 0 < diverged.sum() < 200
    for trace in (thinned, full.halved().halved()):
        np.testing.assert_array_equal(trace.stats["diverging"], diverged.reshape(50, 4).any(axis=1))
        np.testing.assert_array_equal(trace.z, full.z[3::4])
        assert trace.stats["n_steps"].sum() == 2000


THREADED_FIT = """
import concurrent.futures, epikinetics_py as ek
cohort = ek.simulate_cohort(participants=6, seed=1, lower_limit=None, upper_limit=None)
prepared = ek.prepare_data(cohort, biomarker_correlation="fitted")
options = {"iter_warmup": 100, "iter_sampling": 8, "max_treedepth": 4, "seed": 1}
concurrent.futures.ThreadPoolExecutor().submit(ek.fit_epikinetics, prepared, **options).result()
"""


def test_a_program_with_nested_autodiff_runs_on_any_thread():
    """With a fitted correlation, `stanli.Model` crashes outside the thread that imported it."""
    subprocess.run([sys.executable, "-c", THREADED_FIT], check=True, capture_output=True)


def fit_briefly(prepared):
    return ek.fit_epikinetics(prepared, iter_warmup=100, iter_sampling=8, seed=1, progress=False)


@pytest.mark.parametrize(
    ("original", "replacement", "quantity"),
    [
        ("target += log_jacobian;", "", "log density"),
        ("normal(prior_mean, prior_sd)", "normal(prior_mean, 1.1 * prior_sd)", "log density"),
        ("scaled_u = u_scale .* u;", "scaled_u = 1.01 * u_scale .* u;", "transformed parameters"),
    ],
)
def test_a_miscompiled_program_stops_the_fit(
    prepared, monkeypatch, original, replacement, quantity
):
    source = read_program("kinetics").replace(original, replacement)
    monkeypatch.setattr(embedded, "read_program", lambda _: source)
    with pytest.raises(ek.StanError, match=rf'disagree on the {quantity}.*backend="cmdstan"'):
        fit_briefly(prepared)


def test_a_wrong_gradient_stops_the_fit(prepared, monkeypatch):
    evaluate = embedded.BoundProgram.evaluate

    def evaluate_with_scaled_gradient(self, position):
        log_density, gradient = evaluate(self, position)
        return log_density, 1.2 * gradient

    monkeypatch.setattr(embedded.BoundProgram, "evaluate", evaluate_with_scaled_gradient)
    with pytest.raises(ek.StanError, match="disagree on the gradient"):
        fit_briefly(prepared)
