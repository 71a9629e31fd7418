"""Cross-validation, against closed forms, quadrature, ArviZ and real refits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import epikinetics_py as ek
from epikinetics_py.assessment.outcomes import Outcomes
from epikinetics_py.assessment.scores import predictive_scores
from epikinetics_py.engine.importance import leave_out, log_mean_exp
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.kinetics import pointwise
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.pointwise import EventTerm, PersonLikelihood

CURVE = {"baseline": 6.0, "time_to_peak": 12.0, "boost_rate": 0.3, "waning_rate": 0.01}
UNCENSORED = {"lower_limit": None, "upper_limit": None}


def cohort(**options):
    settings = {"participants": 8, "visits": (0, 14, 90), "dropout": 0, "seed": 2} | options
    return ek.simulate_cohort(curve="one_slope", population=CURVE, groups=None, **settings)


def prepare(table, varying=("baseline",), **options):
    return ek.prepare_data(table, curve="one_slope", participant_parameters=varying, **options)


def pinned(prepared, z=None, *, spread=0.5, noise=0.4, jitter=0.0, cls=KineticsFit):
    """A fit whose shared parameters are known, give or take ``jitter``, with draws ``z``."""
    model, rng = prepared.as_model(), np.random.default_rng(0)
    z = rng.normal(0, 0.5, (200, *model.effects_shape)) if z is None else z
    shared, places = np.full(len(model.priors.mean), 0.3), model.layout.places
    shared[places.population] = np.array(list(CURVE.values()))[:, None]
    shared[places.participant_sd], shared[places.observation_sd] = spread, noise
    draws = shared * np.exp(jitter * rng.standard_normal((2, len(z) // 2, len(shared))))
    named = model.variables(draws, np.split(z, 2))
    posterior = Posterior(named.values, named.dims, named.coords, {"lp": draws[..., 0]}, {})
    # Draws that were not sampled have no convergence to check.
    made_up = type("MadeUp", (cls,), {"converged": True})
    return made_up(posterior, prepared)


def level(time, baseline=0.0, boost=0.0):
    rise = 0.3 * np.exp(boost) * np.minimum(time, 12)
    return 6 + baseline + rise - 0.01 * np.maximum(time - 12, 0)


def linear_mixed(prepared, draws=1000):
    """A fit with only baseline effects, whose ``z`` are exact, and each person's log likelihood."""
    blocks, rng = prepared.as_model().effects_shape[1], np.random.default_rng(1)
    prior = np.ones((1, 1))
    if blocks > 1:
        known = pinned(prepared).posterior.stacked("biomarker_correlation")[0]
        prior = np.eye(blocks)
        prior[np.tril_indices(blocks, -1)] = known
        prior += np.tril(prior, -1).T
    z, exact = [], []
    for _, rows in prepared.observations.groupby("participant_index", observed=True):
        loading = 0.5 * np.eye(blocks)[(rows["biomarker_index"] - 1) % blocks]
        error = (rows["value_model"] - level(rows["time_since_exposure"])).to_numpy()
        covariance = loading @ prior @ loading.T + 0.16 * np.eye(len(rows))
        gain = prior @ loading.T @ np.linalg.inv(covariance)
        z.append(rng.multivariate_normal(gain @ error, prior - gain @ loading @ prior, draws))
        exact.append(stats.multivariate_normal(cov=covariance).logpdf(error))
    return pinned(prepared, np.stack(z, axis=1)), np.array(exact)


def by_quadrature(prepared, errors, extra=lambda baseline: 0):
    """Draws of baseline and boost effects of SD 0.5, and each person's log likelihood, by grid."""
    z, rng = np.linspace(-6, 6, 241), np.random.default_rng(1)
    first, second = (x.reshape(-1, 1) for x in np.meshgrid(z, z))
    weight = stats.norm.pdf(first) * stats.norm.pdf(second) * 0.05**2 * np.exp(extra(first))
    draws, found = [], []
    for _, rows in prepared.observations.groupby("participant_index", observed=True):
        mean = level(rows["time_since_exposure"].to_numpy(), 0.5 * first, 0.5 * second)
        lower, upper = (rows[f"interval_{end}"].to_numpy() - mean for end in ("lower", "upper"))
        terms = np.where(lower == upper, errors.pdf(lower), errors.cdf(upper) - errors.cdf(lower))
        mass = terms.prod(axis=1) * weight[:, 0]
        draws.append(rng.choice(np.hstack([first, second]), 600, p=mass / mass.sum()))
        found.append(np.log(mass.sum()))
    return np.stack(draws, axis=1), np.array(found)


def both_scores(fit):
    """Each person's score as leave-one-out finds it, and as the folds do."""
    folded = predictive_scores(fit, fit, np.ones(8, dtype=bool), np.random.default_rng(3))
    return np.array([ek.loo(fit).elpd_i, folded])


@pytest.mark.parametrize("correlation", ["perfect", "fitted"])
def test_a_participants_score_is_that_of_a_linear_mixed_model(correlation):
    table = cohort(biomarkers=list("ABCD"), **UNCENSORED)
    fit, exact = linear_mixed(prepare(table, biomarker_correlation=correlation))
    result = ek.loo(fit)
    np.testing.assert_allclose(result.elpd_i, exact, atol=0.03)
    assert result.p == pytest.approx(0, abs=0.1)
    assert result.se == pytest.approx(np.sqrt(8) * exact.std(), rel=0.02)
    assert (result.unit, result.n_data_points, result.warning) == ("participant", 8, False)
    assert "a new person" in repr(result)


def test_a_poor_proposal_does_not_bias_the_weights_against_many_effects():
    table = cohort(biomarkers=list("ABCD"), **UNCENSORED)
    fit, exact = linear_mixed(prepare(table, biomarker_correlation="fitted"), draws=2000)
    good, model, rng = PersonLikelihood.of(fit), fit.prepared.as_model(), np.random.default_rng(4)
    shared = model.shared_draws(fit.posterior)[0]
    mean, root = good.conditional(shared)
    poor = replace(good, conditional=lambda _: (mean + 0.2, 1.5 * root))
    effects = model.effect_draws(fit.posterior, np.arange(2000))
    plain, tilted = np.swapaxes([poor.estimates(shared, z, rng) for z in effects], 0, 1)
    assert (log_mean_exp(plain) - exact).mean() == pytest.approx(0, abs=0.015)
    assert (-log_mean_exp(-tilted) - exact).mean() == pytest.approx(0, abs=0.015)
    assert (-log_mean_exp(-plain) - exact).mean() < -0.1


@pytest.mark.parametrize(
    ("noise", "errors"),
    [("normal", stats.norm(scale=0.4)), ("student_t", stats.t(4, scale=0.4 / np.sqrt(2)))],
)
@pytest.mark.parametrize("dilution", [None, 2])
def test_the_integral_over_effects_honours_censoring(noise, errors, dilution):
    limits = {"lower_limit": 64, "upper_limit": 512}
    table = cohort(dilution=dilution, **limits)
    prepared = prepare(table, ("baseline", "boost_rate"), noise=noise, dilution=dilution, **limits)
    assert {"left", "right"} <= set(prepared.observations["censoring"])
    z, expected = by_quadrature(prepared, errors)
    np.testing.assert_allclose(both_scores(pinned(prepared, z)), [expected] * 2, atol=0.06)


def test_with_no_effects_there_is_nothing_to_integrate():
    prepared = prepare(cohort(**UNCENSORED), ())
    rows = prepared.observations
    each = stats.norm(level(rows["time_since_exposure"]), 0.4).logpdf(rows["value_model"])
    expected = np.bincount(rows["participant_index"] - 1, each)
    np.testing.assert_allclose(ek.loo(pinned(prepared)).elpd_i, expected, rtol=1e-6)


@dataclass(frozen=True, eq=False, repr=False)
class Joint(KineticsFit):
    model = "joint"


class Survivors(Joint):
    """Everyone is free of the event for a unit of time, under a hazard of exp(-z)."""

    @property
    def event_term(self):
        return EventTerm(np.tile([0, 1, np.inf], (8, 1)), lambda shared, z: -np.exp(-z[..., 0]))


def test_a_joint_fits_events_join_each_persons_likelihood():
    prepared = prepare(cohort(**UNCENSORED), ("baseline", "boost_rate"))
    z, expected = by_quadrature(prepared, stats.norm(scale=0.4), lambda z: -np.exp(-z))
    fit = pinned(prepared, z, cls=Survivors)
    np.testing.assert_allclose(both_scores(fit), [expected] * 2, atol=0.06)
    with pytest.raises(ek.InputError, match="one is a joint fit, and the other a kinetics fit"):
        ek.compare({"joint": fit, "titres": pinned(prepared)})
    with pytest.raises(ek.InputError, match="likelihood of a joint fit"):
        ek.loo(pinned(prepared, cls=Joint))


@pytest.mark.filterwarnings("ignore:Not reliable")
def test_measurements_are_scored_as_arviz_scores_them_in_blocks_of_any_size(monkeypatch):
    prepared = prepare(cohort(lower_limit=64, upper_limit=None), lower_limit=64)
    fit, rows = pinned(prepared), prepared.observations
    z = fit.posterior.stacked("z_baseline")[:, rows["participant_index"] - 1]
    errors = stats.norm(level(rows["time_since_exposure"].to_numpy(), 0.5 * z), 0.4)
    left = rows["censoring"] == "left"
    by_hand = np.where(left, errors.logcdf(6), errors.logpdf(rows["value_model"]))
    elpd, k, p = array_stats.loo(by_hand.T[:, None])
    monkeypatch.setattr(pointwise, "_BLOCK", 200 * 7)
    result = ek.loo(fit, unit="measurement")
    assert left.any()
    np.testing.assert_allclose(result.elpd_i, elpd, atol=1e-4)
    uneven = ~np.isnan(result.pareto_k)
    np.testing.assert_allclose(result.pareto_k[uneven], k[uneven], atol=1e-6)
    assert result.p == pytest.approx(p.sum(), abs=1e-3)
    assert result.data["source_row"].tolist() == rows["source_row"].tolist()


def test_a_high_pareto_k_is_named_with_the_remedy():
    table = cohort(**UNCENSORED)
    table.loc[table["pid"] == 5, "value"] *= 2.0 ** np.array([4, -4, 4, -4, 4, -4])
    prepared = prepare(table)
    z = linear_mixed(prepared)[0].posterior.stacked("z_baseline")
    fit = pinned(prepared, z[..., None], jitter=0.02)
    with pytest.warns(ek.EpikineticsWarning, match=r"Pareto k .* \(participant 5.* folds=5"):
        result = ek.loo(fit)
    assert result.warning
    assert result.unreliable["participant"].iloc[0] == 5
    assert "Not reliable" in repr(result)
    with pytest.warns(ek.EpikineticsWarning, match="too high for .* in '<b>a</b>'.* folds=5"):
        comparison = ek.compare({"<b>a</b>": result, "b": result})
    assert "<b>" not in comparison._repr_html_()


def test_even_weights_raise_no_alarm_and_stuck_ones_do():
    rng = np.random.default_rng(5)
    far_below_its_limit = stats.norm.logcdf(rng.normal(7, 1, 1000))
    stuck = np.repeat([-9.0, -1.0], 500)
    assert array_stats.loo(far_below_its_limit[None])[1] > 0.7
    elpd, k = leave_out(np.array([far_below_its_limit, np.zeros(1000), stuck]))
    np.testing.assert_allclose(elpd, [0, 0, -np.log(np.exp(-stuck).mean())], atol=1e-6)
    np.testing.assert_array_equal(k, [np.nan, np.nan, np.inf])


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(6)
    arm = np.tile(["control", "vaccine"], 100)
    onset = np.ceil(rng.exponential(np.where(arm == "control", 5, 25)))
    return pd.DataFrame({"time": np.minimum(onset, 10), "event": onset <= 10, "arm": arm})


def fit_survival(people, formula="~ 1"):
    prepared = ek.prepare_survival_data(people, formula=formula)
    return ek.fit_survival(prepared, seed=1, progress=False)


@pytest.fixture(scope="module")
def constant(people):
    return fit_survival(people)


def exponential_scores(people, left_out):
    """Under a flat prior on the log of a constant hazard, its posterior is a Gamma."""
    events, time = people["event"].to_numpy(float), people["time"].to_numpy()
    shape, rate = (x.sum() - np.bincount(left_out, x)[left_out] for x in (events, time))
    return shape * np.log(rate / (rate + time)) + events * np.log(shape / (rate + time))


@pytest.mark.stan
def test_survival_scores_match_the_closed_form(people, constant):
    result = ek.loo(constant)
    np.testing.assert_allclose(result.elpd_i, exponential_scores(people, np.arange(200)), atol=0.01)
    folded = ek.loo(constant, folds=2, progress=False)
    fold = folded.data["fold"].to_numpy()
    np.testing.assert_allclose(folded.elpd_i, exponential_scores(people, fold), atol=0.015)
    assert np.ptp(people.groupby(fold, observed=True)["event"].sum()) <= 1
    assert (folded.n_folds, folded.pareto_k, folded.warning) == (2, None, False)


@pytest.mark.stan
def test_a_refit_sees_nothing_of_those_held_out(people, constant):
    held_out = np.arange(200) % 3 == 0
    totals, kept = constant.training_data(held_out).totals, people[~held_out]
    assert totals.time_at_risk.sum() == kept["time"].sum()
    assert totals.events_by_period.sum() == kept["event"].sum()
    training = pinned(prepare(cohort(**UNCENSORED))).training_data(held_out[:8])
    assert training.participants["observation_count"].tolist() == [0, 6, 6, 0, 6, 6, 0, 6]


@pytest.mark.stan
def test_compare_prefers_the_true_survival_model_on_shared_folds(people, constant):
    fits = {"constant": constant, "by arm": fit_survival(people, "~ arm")}
    comparison = ek.compare(fits)
    difference = ek.loo(constant).elpd_i - ek.loo(fits["by arm"]).elpd_i
    worse = comparison.data.iloc[1]
    assert worse["elpd_diff"] == pytest.approx(difference.sum())
    assert worse["se_diff"] == pytest.approx(difference.std() * np.sqrt(200))
    assert (comparison.best, comparison.decisive) == ("by arm", True)
    assert "'by arm' is preferred, by more than two standard errors" in repr(comparison)

    first, second = ek.compare(fits, folds=2, progress=False).results.values()
    assert first.data["fold"].equals(second.data["fold"])
    assert ek.compare({"a": first, "b": second}).decisive
    with pytest.raises(ek.InputError, match="other folds"):
        ek.compare({"a": first, "b": constant}, seed=2)
    with pytest.raises(ek.InputError, match="folds=None"):
        ek.compare({"a": first, "b": ek.loo(constant)})


@pytest.mark.stan
def test_survival_rows_that_cannot_be_paired_are_refused(people, constant):
    def of(table, formula="~ 1"):
        prepared = ek.prepare_survival_data(table, formula=formula)
        return replace(constant, prepared=prepared)

    ordered = people.sort_values(["time", "event", "arm"])
    tied = people.sort_values(["time", "event", "arm"], ascending=[True, True, False])
    for fits, message in [
        ((constant, of(people[::-1])), "different orders"),
        ((of(ordered, "~ arm"), of(tied, "~ arm")), "different orders, to judge by 'arm'"),
        ((constant, of(people[1:])), "200 people, and the other 199"),
        ((constant, of(people.assign(event=True))), "censoring differ"),
    ]:
        with pytest.raises(ek.InputError, match=message):
            ek.compare(dict(enumerate(fits)))
    with pytest.raises(ek.InputError, match="one row a participant"):
        ek.loo(constant, unit="measurement")


@pytest.mark.stan
def test_refits_of_kinetics_agree_with_importance_sampling(demo_fit):
    quick, folded = ek.loo(demo_fit), ek.loo(demo_fit, folds=2, ndraws=400, progress=False)
    # Half of the data cost a model of p parameters about p / 2 more than all of them do.
    assert 0 < quick.elpd - folded.elpd < 1.5 * quick.p
    assert np.corrcoef(quick.elpd_i, folded.elpd_i)[0, 1] > 0.9
    assert 0.5 < quick.p / len(demo_fit.prepared.as_model().priors.mean) < 1.2


@pytest.mark.filterwarnings("ignore:Not reliable")
@pytest.mark.parametrize("unit", ["participant", "measurement"])
def test_the_order_of_rows_and_biomarkers_does_not_change_a_comparison(unit):
    table = cohort(**UNCENSORED)
    first, same = (pinned(prepare(table, ()), noise=noise) for noise in (0.4, 0.9))
    shuffled = table.sample(frac=1, random_state=1).assign(pid=lambda x: x["pid"].astype(str))
    other = pinned(prepare(shuffled, (), biomarker_order=["Variant", "Ancestral"]), noise=0.9)
    expected, found = (ek.compare({"a": first, "b": b}, unit=unit).data for b in (same, other))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5)
    assert expected["se_diff"].max() > 1


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(0.01, 100), st.integers(2, 8))
def test_the_same_data_get_the_same_folds_however_they_are_prepared(seed, reference, count):
    table, limits = cohort(lower_limit=64, upper_limit=None), {"lower_limit": 64}
    shuffled = table.sample(frac=1, random_state=seed)
    fits = [
        pinned(prepare(table, **limits)),
        pinned(prepare(shuffled, reference_value=reference, **limits)),
    ]
    first, second = map(Outcomes.of, fits)
    assert first.difference_from(second) is None
    ours, theirs = (
        dict(zip(fit.prepared.participants["participant"], dealt, strict=True))
        for fit in fits
        for dealt in [Outcomes.of(fit).folds(count, np.random.default_rng(seed))]
    )
    assert ours == theirs
    assert np.ptp(np.bincount(list(ours.values()), minlength=count)) <= 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x, {"lower_limit": 64}, r"censoring of \d+ of .* but below 64 \(participant"),
        (lambda x: x.iloc[1:], {}, "48 measurements, and the other 47"),
        (lambda x: x[x["pid"] != 3], {}, "only one has the participants '3'"),
        (lambda x: x.assign(value=x["value"] * 1.001), {}, "48 of their measurements"),
        (lambda x: x.assign(titre_type=x["titre_type"][::-1].to_numpy()), {}, "differ in the"),
    ],
)
def test_fits_of_other_data_or_censoring_are_refused(change, options, message):
    table = cohort(**UNCENSORED)
    fits = {"a": pinned(prepare(table)), "b": pinned(prepare(change(table), **options))}
    with pytest.raises(ek.InputError, match=f"'a' and 'b' are not fits of the same .*{message}"):
        ek.compare(fits)


def test_a_fit_names_the_options_that_are_not_the_default():
    facts = dict(pinned(prepare(cohort(**UNCENSORED), noise="student_t")).describe())
    assert (facts["Waning"], facts["Noise"]) == ("one slope", "Student-t")
    assert "Biomarker correlation" not in facts


def test_equal_models_are_not_told_apart():
    fit = pinned(prepare(cohort(**UNCENSORED), ()))
    comparison = ek.compare({"a": fit, "b": fit})
    assert not comparison.decisive
    assert "no more than two standard errors" in repr(comparison)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: ek.loo(fit.prepared), "Expected a fit"),
        (lambda fit: ek.loo(fit, unit="participants"), "Did you mean 'participant'"),
        (lambda fit: ek.loo(fit, folds=1), "at least 2"),
        (lambda fit: ek.loo(fit, folds=9), "only 8 participants"),
        (lambda fit: ek.loo(fit, folds=2, unit="measurement"), "whole participants"),
        (lambda fit: ek.loo(fit, ndraws=10), "at least 100"),
        (lambda fit: ek.compare([fit, fit]), "mapping by name"),
        (lambda fit: ek.compare({"a": fit}), "two or more"),
        (lambda fit: ek.compare({"a": fit, "b": fit.prepared}), "Expected a fit"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ek.InputError, match=message):
        call(pinned(prepare(cohort(**UNCENSORED))))
