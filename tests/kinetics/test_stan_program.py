"""Stan's log density and gradient, against the model written out with SciPy."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.engine.coordinates import Softplus, Whitening
from epikinetics_py.engine.guide import Guide, climb
from epikinetics_py.kinetics.model import KineticsModel
from epikinetics_py.kinetics.noise import NOISES

pytestmark = pytest.mark.stan

ROW_FIELDS = "N_exact N_tail N_interval series time reading limit side midpoint half_width"
SHAPES = {
    "two_slopes": (10, 50, 0.25, 0.02, 0.002),
    "one_slope": (10, 0.25, 0.01),
    "power_law": (10, 0.25, 0.7, 30),
}
EVERYTHING = {
    "curve": "power_law",
    "noise": "student_t",
    "noise_by_biomarker": True,
    "covariates_by_biomarker": True,
    "biomarker_correlation": "fitted",
}


@pytest.fixture(scope="module")
def log_density(evaluate_program):
    return partial(evaluate_program, "kinetics")


def errors(noise, level, sd):
    return stats.norm(level, sd) if noise == "normal" else stats.t(4, level, sd / np.sqrt(2))


def level_by_hand(curve, t, baseline, peak, *rest):
    if curve == "two_slopes":
        duration, boost, early, late = rest
        fall = early * np.clip(t - peak, 0, duration) + late * max(t - peak - duration, 0)
    elif curve == "one_slope":
        boost, fall = rest[0], rest[1] * max(t - peak, 0)
    else:
        boost, fall = rest[0], rest[1] * np.log2(1 + max(t - peak, 0) / rest[2])
    return baseline + boost * np.clip(t, 0, peak) - fall


def correlation_by_hand(pairs, size):
    """The matrix, and the log prior density of the inverse tanh of its partial correlations."""
    matrix, density = np.eye(size), 0.0
    places = list(zip(*np.tril_indices(size, -1), strict=True))
    for (row, column), value in zip(places, pairs, strict=True):
        matrix[row, column] = matrix[column, row] = value
    for row, column in places:
        given = [*range(column), column, row]
        inverse = np.linalg.inv(matrix[np.ix_(given, given)])
        partial = -inverse[-1, -2] / np.sqrt(inverse[-1, -1] * inverse[-2, -2])
        beta = stats.beta((size - column) / 2, (size - column) / 2)
        sd = np.sqrt(beta.expect(lambda x: np.arctanh(2 * x - 1) ** 2))
        density += stats.norm.logpdf(np.arctanh(partial), 0, sd)
    return matrix, density


def by_hand(prepared, draws):
    """The log posterior density of named parameters, a row and a parameter at a time."""
    priors, total, size = prepared.priors, 0.0, len(prepared.biomarkers)
    design, correlation = prepared.design.matrix * prepared.design.scales, 1
    if "biomarker_correlation" in draws:
        correlation, total = correlation_by_hand(draws["biomarker_correlation"], size)
    for name in prepared.curve.parameters:
        total += stats.norm.logpdf(draws[f"population_{name}"], *priors.population[name]).sum()
    for name in prepared.participant_parameters:
        total += stats.multivariate_normal(cov=correlation).logpdf(draws[f"z_{name}"]).sum()
        scale = priors.participant_sd[name]
        total += stats.halfnorm.logpdf(draws[f"participant_sd_{name}"], 0, scale).sum()
    for name in prepared.covariate_parameters:
        per_sd = draws[f"beta_{name}"].T * prepared.design.scales
        total += stats.norm.logpdf(per_sd, 0, priors.covariate_sd[name]).sum()
    noise_sd, shape = draws["observation_sd"], priors.observation_sd**-2
    mean_precision = 1 / (priors.observation_sd * priors.observation_sd_floor)
    precision = stats.invgauss(mean_precision / shape, scale=shape)
    total += (precision.logpdf(noise_sd**-2.0) - 3 * np.log(noise_sd)).sum()
    for row in prepared.observations.itertuples():
        i, k, own = row.participant_index - 1, row.biomarker_index - 1, []

        def its(value, k=k):
            return np.broadcast_to(value, size)[k]

        for name in prepared.curve.parameters:
            shift = its(design[i] @ draws[f"beta_{name}"]) if f"beta_{name}" in draws else 0
            if f"z_{name}" in draws:
                shift += draws[f"participant_sd_{name}"][k] * its(draws[f"z_{name}"][i])
            value = draws[f"population_{name}"][k]
            own.append(value + shift if name == "baseline" else value * np.exp(shift))
        level = level_by_hand(prepared.curve.name, row.time_since_exposure, *own)
        error = errors(prepared.noise.name, level, its(draws["observation_sd"]))
        low, high = row.interval_lower, row.interval_upper
        if low == high:
            total += error.logpdf(low)
        else:
            total += np.log(max(error.cdf(high) - error.cdf(low), error.sf(low) - error.sf(high)))
    return total


def mixed_study(**options):
    """Five people with exact, left, right and interval rows."""
    cohort = ek.simulate_cohort(participants=5, lower_limit=40, upper_limit=640, seed=1, **options)
    value, step = cohort["value"], cohort.index % 3 == 0
    low, high = value.mask(value <= 40, 0), value.mask(value >= 640)
    return cohort.assign(
        low=low, high=high.mask(step & (low > 0), 2 * high), age=cohort["pid"] ** 2
    )


def transport(guide, model, point):
    size = len(model.priors.mean)
    return guide.point(point[:size], point[size:].reshape(model.effects_shape, order="F"))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("~ 1", {}),
        ("~ group + age", {}),
        ("~ group", {"participant_parameters": "all", "covariate_parameters": ["boost_rate"]}),
        ("~ age", {"participant_parameters": []}),
        ("~ 1", {"participant_parameters": ["late_waning_rate"]}),
        ("~ 1", {"noise_by_biomarker": True, "curve": "one_slope"}),
        ("~ group", {"noise_by_biomarker": True}),
        ("~ 1", {"pre_exposure": "baseline", "noise": "student_t"}),
        ("~ group + age", {"covariates_by_biomarker": True}),
        ("~ group", {"covariates_by_biomarker": True, "participant_parameters": []}),
        ("~ group", {"biomarker_correlation": "fitted"}),
        ("~ group + age", EVERYTHING),
    ],
)
def test_density_and_gradient_in_the_samplers_coordinates(log_density, formula, options):
    study = mixed_study(biomarkers=["A", "B", "C"])
    if "pre_exposure" in options:
        study["last_exp_day"] += pd.Timedelta(days=9)
    prepared = ek.prepare_data(
        study.drop(columns="value"),
        formula,
        lower_bound="low",
        upper_bound="high",
        priors="standard",
        **options,
    )
    assert set(prepared.observations["censoring"]) == {"left", "none", "right", "interval"}
    model, rng = KineticsModel(prepared), np.random.default_rng(1)
    guide = climb(model, model.priors.quantile(np.full(len(model.priors.mean), 0.5)), rng)
    data = model.stan_data() | guide.stan_data()
    size = len(model.priors.mean) + np.prod(model.effects_shape)
    points = rng.normal(0, 0.7, (3, size))

    def expected(point):
        """The density by hand, with the Jacobian of the whole map by differences."""

        def mapped(at):
            shared, z = transport(guide, model, at)
            return np.concatenate([shared, z.ravel()])

        nudges = 1e-6 * np.eye(size)
        jacobian = [(mapped(point + nudge) - mapped(point - nudge)) / 2e-6 for nudge in nudges]
        shared, z = transport(guide, model, point)
        named = model.variables(shared[None, None], [z[None]]).values
        draws = {name: values[0, 0] for name, values in named.items()}
        return by_hand(prepared, draws) + np.linalg.slogdet(jacobian)[1]

    density, gradient = log_density(data, points)
    difference = density - [expected(point) for point in points]
    np.testing.assert_allclose(difference, difference[0], atol=1e-5, rtol=0)

    nudges = 1e-6 * np.eye(size)
    above, below = (log_density(data, points[0] + sign * nudges)[0] for sign in (1, -1))
    # normal_lcdf's own derivative is an approximation.
    np.testing.assert_allclose(gradient[0], (above - below) / 2e-6, rtol=2e-3, atol=2e-3)


def one_row(log_density, low, high, level, sd=0.5, day=0, **options):
    """The log likelihood of one row, and its slope in the baseline `level`, from Stan."""
    row = pd.DataFrame({"pid": [1], "day": [day], "titre_type": ["A"], "value": [64.0]})
    prepared = ek.prepare_data(row, exposure=None, participant_parameters=[], **options)
    model = KineticsModel(prepared)
    vars(model)["layout"] = replace(model.layout, lower=np.array([low]), upper=np.array([high]))
    shared = np.array([level, *SHAPES[prepared.curve.name], sd])
    size = len(shared)
    softplus = Softplus(model.priors.positive, np.ones(size))
    whitening = Whitening(softplus, softplus.free(shared), np.eye(size))
    linear = model.approximate(shared[None], np.zeros((1, 1, 0)), settled=False)
    guide = Guide(whitening, linear, shared)
    data = model.stan_data() | guide.stan_data()
    empty = {name: 0 if name.startswith("N_") else [] for name in ROW_FIELDS.split()}
    empty["row_count"] = [[0, 0, 0]]
    with_row, slope = log_density(data, np.zeros((1, size)))
    without, prior_slope = log_density(data | empty, np.zeros((1, size)))
    assert np.isfinite(slope).all()
    numpy = model.layout.log_likelihood(shared, np.zeros((1, 0)))
    return (with_row - without)[0], (slope - prior_slope)[0, 0], numpy[0]


@pytest.mark.parametrize("curve", SHAPES)
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    "ends", [(7.2, 7.2), (-np.inf, 6.5), (7.5, np.inf), (6, 7), (13, 14), (-np.inf, -3)]
)
def test_numpy_and_stan_give_one_log_likelihood(log_density, curve, noise, ends):
    for day in (4, 30, 200):
        stan, _, numpy = one_row(log_density, *ends, 6, day=day, curve=curve, noise=noise)
        assert numpy == pytest.approx(stan, abs=1e-9)
        error = errors(noise, level_by_hand(curve, day, 6, *SHAPES[curve]), 0.5)
        mass = max(np.diff(error.cdf(ends))[0], -np.diff(error.sf(ends))[0])
        assert numpy == pytest.approx(np.log(mass) if mass else error.logpdf(ends[0]), abs=1e-9)


@pytest.mark.parametrize("distance", [-40, -8.5, -0.3, 0, 3, 8.5, 20, 34.9, 40])
@pytest.mark.parametrize("width", [0, 0.05, 1, np.inf])
def test_rows_far_into_either_tail(log_density, distance, width):
    """An interval that starts `distance` SDs above the level, and its mirror image below."""
    level, noise = 6.0, 0.5
    near, far = noise * distance, noise * (distance + width)
    up = one_row(log_density, level + near, level + far, level)
    down = one_row(log_density, level - far, level - near, level)
    assert up[0] == pytest.approx(down[0], rel=1e-10, abs=1e-10)
    assert up[1] == pytest.approx(-down[1], rel=1e-8, abs=1e-8)

    if width:
        truncated = stats.truncnorm(distance, distance + width)
        inside = distance + min(width, 1) / 2
        exact = stats.norm.logpdf(inside) - truncated.logpdf(inside), truncated.mean() / noise
    else:
        exact = stats.norm.logpdf(near, 0, noise), distance / noise
    assert up[2] == pytest.approx(exact[0], abs=1e-8)
    # Beyond 35 SDs an interval's mass is asymptotic, and within a tenth of a log unit in 800.
    assert up[0] == pytest.approx(exact[0], abs=1e-8 if abs(distance) < 35 else 0.1)
    assert up[1] == pytest.approx(exact[1], rel=0.01, abs=1e-6)
