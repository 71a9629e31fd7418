"""The hazard in Stan, against numerical integration and against NumPy."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import epikinetics_py as ek
from epikinetics_py.engine.coordinates import Softplus, Whitening
from epikinetics_py.engine.guide import Guide, climb

pytestmark = pytest.mark.stan

# Each peaks on day 10, and two slopes change on day 60.
SHAPES = {
    "two_slopes": (5, 10, 50, 0.3, 0.03, 0.004),
    "one_slope": (5, 10, 0.3, 0.01),
    "power_law": (5, 10, 0.3, np.log(2), 30),  # An alpha of 1 makes its waning phase flat.
}
ALPHAS = (-2.5, -0.5, -1e-7, 0, 1e-13, 1e-9, 0.4, 1)
# Three days within each phase, and the knots themselves.
DAYS = (0, 2, 6, 10, 25, 40, 55, 60, 90, 200, 300)
SPANS = list(combinations(DAYS, 2))
BREAKS = [(), (4,), (10,), (30,), (60,), (150,), (4, 30, 150)]


@pytest.fixture(scope="module")
def log_density(evaluate_program):
    return partial(evaluate_program, "protection")


def level(curve, t):
    rise, since = 5 + 0.3 * min(t, 10), max(t - 10, 0)
    if curve == "two_slopes":
        return rise - 0.03 * min(since, 50) - 0.004 * max(since - 50, 0)
    return rise - (0.01 * since if curve == "one_slope" else np.log(2) * np.log2(1 + since / 30))


@pytest.mark.parametrize("curve", SHAPES)
@pytest.mark.parametrize("breaks", BREAKS, ids=str)
def test_the_cumulative_hazard_is_the_integral_in_every_ordering(log_density, curve, breaks):
    """Each span's person has a covariate of their own, whose slope is minus their hazard."""
    ids = np.arange(len(SPANS) + 1)
    titres = pd.DataFrame({"pid": ids, "day": 0, "titre_type": "A", "value": 30.0 + ids})
    entry, time = np.array([(0, 1), *SPANS]).T
    events = pd.DataFrame({"pid": ids, "entry": entry, "time": time, "event": ids == 0})
    prepared = ek.prepare_protection_data(
        ek.prepare_data(titres, exposure=None, curve=curve, participant_parameters=[]),
        events.assign(own=[f"p{i:02}" for i in ids]),
        formula="~ own",
        entry="entry",
    ).with_model(breaks=breaks)
    model, baseline = prepared.as_model(), 0.01 * np.arange(1, len(breaks) + 2)
    shared = np.array([*SHAPES[curve], 0.5, *np.log(baseline), *np.zeros(len(SPANS)), 0])
    softplus = Softplus(model.priors.positive, np.ones(len(shared)))
    approximation = model.approximate(shared[None], np.zeros((1, len(ids), 0)), settled=False)
    whitening = Whitening(softplus, softplus.free(shared), np.eye(len(shared)))
    data = model.stan_data() | Guide(whitening, approximation, shared).stan_data()
    points = np.outer(ALPHAS, np.eye(len(shared))[-1])
    _, gradient = log_density(data, points)
    assert np.isfinite(gradient).all()

    for alpha, slopes in zip(ALPHAS, gradient, strict=True):

        def hazard(t, alpha=alpha):
            ratio = np.exp(alpha * (level(curve, t) - prepared.centre))
            return baseline[np.searchsorted(breaks, t)] * ratio

        corners = (10, 60, *breaks)
        exact = [quad(hazard, *span, points=corners, epsabs=0, epsrel=1e-12)[0] for span in SPANS]
        np.testing.assert_allclose(-slopes[-len(SPANS) - 1 : -1], exact, rtol=1e-8, atol=0)


@pytest.mark.parametrize("curve", SHAPES)
@pytest.mark.parametrize("fixed", [None, -0.4])
def test_the_joint_density_and_its_gradient(log_density, curve, fixed):
    """With exact events, windows, delayed entry and a person who has no sample."""
    cohort, events = ek.simulate_cohort(
        participants=12, curve=curve, infections={"baseline_hazard": 0.02}, seed=2
    )
    events.loc[0, ["time", "event"]] = 0.0, 1
    upper = (events["time"] + 70 * (events["pid"] % 2)).where(events["event"] == 1)
    entry = np.minimum(events["time"], 7.0 * (events["pid"] % 3 == 0))
    titres = ek.prepare_data(
        cohort[cohort["day"] > cohort["last_exp_day"]],
        "~ group",
        curve=curve,
        biomarker_correlation="fitted",
        lower_limit=20,
        upper_limit=1280,
    )
    prepared = ek.prepare_protection_data(
        titres,
        events.assign(time_upper=upper, entry=entry),
        biomarker="Variant",
        formula="~ group",
        time_upper="time_upper",
        entry="entry",
    ).with_model(
        breaks=["2024-03-20", "2024-05-01"],
        priors=ek.protection_priors(log_hazard_ratio_per_doubling=fixed),
    )
    assert prepared.events.exact.any()
    assert prepared.events.windowed.sum() > 1
    assert prepared.participants["observation_count"].min() == 0

    model, rng = prepared.as_model(), np.random.default_rng(1)
    size = len(model.priors.mean)
    guide = climb(model, model.priors.quantile(np.full(size, 0.5)), rng)
    data = model.stan_data() | guide.stan_data()
    points = rng.normal(0, 0.5, (4, size + np.prod(model.effects_shape)))

    def expected(point):
        shared, z = guide.point(point[:size], point[size:].reshape(model.effects_shape, order="F"))
        softplus = guide.whitening.softplus
        _, root = guide.approximation.effects(shared, guide.anchor)
        jacobian = softplus.log_jacobian(softplus.free(shared)) + np.linalg.slogdet(root)[1].sum()
        prior = model.priors.log_density(shared) + model.layout.effects_log_density(shared, z).sum()
        rows = model.layout.log_likelihood(shared, z).sum()
        return jacobian + prior + rows + model.event_log_likelihood(shared, z).sum()

    density, gradient = log_density(data, points)
    difference = density - [expected(point) for point in points]
    np.testing.assert_allclose(difference, difference[0], atol=1e-7, rtol=0)

    nudges = 1e-6 * np.eye(points.shape[1])
    above, below = (log_density(data, points[0] + sign * nudges)[0] for sign in (1, -1))
    # normal_lcdf's own derivative is an approximation.
    np.testing.assert_allclose(gradient[0], (above - below) / 2e-6, rtol=2e-3, atol=2e-3)
