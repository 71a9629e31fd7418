"""What a joint fit says, checked on made-up draws."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import roots_hermitenorm

import epikinetics_py as ek
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.protection.fit import ProtectionFit
from epikinetics_py.protection.over_time import protection_over_time
from epikinetics_py.protection.risk import infection_risk

ALPHA = "log_hazard_ratio_per_doubling"


def test_only_a_comparison_of_groups_has_an_efficacy(joint_fit):
    efficacy = ek.hazard_ratios(joint_fit).filter(like="efficacy")
    assert efficacy.notna().sum(axis="columns").tolist() == [0, 3, 0]


def test_times_after_a_groups_follow_up_are_marked(make_joint_fit):
    """Both groups are sampled to day 200, but the naive are at risk only to day 60."""
    limits = {"lower_limit": 20, "upper_limit": 1280}
    cohort, events = ek.simulate_cohort(
        participants=30, biomarkers=["IgG"], infections=True, visits=[0, 14, 200], seed=2, **limits
    )
    naive = events["pid"].isin(cohort.query("group == 'Naive'")["pid"])
    events = events.assign(time=np.where(naive, 60, 250), event=events["pid"] % 5 == 1)
    titres = ek.prepare_data(cohort, "~ group", defaults="r", **limits)
    prepared = ek.prepare_protection_data(titres, events, formula="~ group", clock="exposure")
    fit = make_joint_fit(prepared.with_model(breaks=[]))
    table = protection_over_time(fit, times=[60, 100], reference_titre=100).data
    marked = table.query("extrapolated")
    assert marked[["group", "time"]].to_numpy().tolist() == [["Naive", 100]]
    compared = protection_over_time(fit, times=[60, 100], against={"group": "Naive"}).data
    assert compared["extrapolated"].tolist() == [False, True]
    risks = infection_risk(fit, start=70, window=10).data.groupby("group", observed=True)[
        "extrapolated"
    ]
    assert risks.all().to_dict() == {"Naive": True, "Primed": False}


def test_hazard_ratios_lead_with_the_ratio_per_doubling(joint_fit):
    table = ek.hazard_ratios(joint_fit)
    assert table["covariate"].tolist() == ["Variant titre, per doubling", "group=Primed", "age"]
    expected = np.exp(np.quantile(joint_fit.posterior.stacked(ALPHA), [0.5, 0.025, 0.975]))
    np.testing.assert_allclose(table.loc[0, ["hazard_ratio", "lower", "upper"]].tolist(), expected)
    assert ALPHA in joint_fit.summary()["variable"].tolist()


def test_protection_is_relative_to_the_stated_titre(joint_fit):
    ratio = np.exp(joint_fit.posterior.stacked(ALPHA))
    curve = ek.protection_curve(
        joint_fit, titres=[25, 100, 400], reference_titre=100, summary=False
    )
    draws = curve.data["estimate"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(draws, [1 - ratio**-2, 0 * ratio, 1 - ratio**2])
    assert "titre of 100" in repr(curve)
    titres = curve.thresholds["median"]
    back = ek.protection_curve(joint_fit, titres=titres, reference_titre=100).data
    np.testing.assert_allclose(back["median"], [0.5, 0.8], atol=1e-6)


def test_titres_outside_the_data_are_marked(joint_fit):
    curve = ek.protection_curve(joint_fit, titres=[39, 100, 1281], protection=[0.5, 0.99])
    assert 40 <= curve.titre_range[0] <= curve.reference_titre < curve.titre_range[1] <= 1280
    middle = np.sqrt(np.prod(curve.titre_range))
    marked = ek.protection_curve(joint_fit, titres=[39, middle, 1281]).data["extrapolated"]
    assert marked.tolist() == [True, False, True]
    assert curve.thresholds["extrapolated"].tolist() == [False, True]
    assert ek.protection_curve(joint_fit, reference_titre=5).data["extrapolated"].all()


def test_no_titre_is_protective_in_draws_where_titres_do_not_protect(small_trial, make_joint_fit):
    fit = make_joint_fit(small_trial, alpha=(-0.1, 0.2))
    curve = ek.protection_curve(fit)
    half = curve.thresholds.iloc[0]
    assert half["probability_never"] == (fit.posterior.stacked(ALPHA) >= 0).mean()
    assert curve.reference_titre < half["lower"] < half["median"] < half["upper"] == np.inf
    harmful = ek.protection_curve(make_joint_fit(small_trial, alpha=(0.3, 0.05)))
    assert np.isinf(harmful.thresholds[["median", "lower", "upper"]]).all(axis=None)
    assert "50% never" in harmful.plot().labels.caption


def test_a_vague_effect_of_titre_is_pointed_out(small_trial, make_joint_fit):
    fit = make_joint_fit(small_trial, alpha=(0, 0.9))
    with pytest.warns(ek.EpikineticsWarning, match="say little about the titre's effect"):
        assert "prior matters" in ek.protection_curve(fit).caveat


def test_protection_over_time_follows_each_profiles_titre(joint_fit):
    options = {"times": [5, 28, 180], "summary": False, "ndraws": None}
    titres = joint_fit.predict(biomarkers="Variant", **options).data["estimate"].to_numpy()
    titres, alpha = titres.reshape(2, 3, -1), joint_fit.posterior.stacked(ALPHA)
    found = protection_over_time(joint_fit, reference_titre=50, **options).data["estimate"]
    np.testing.assert_allclose(found, 1 - np.exp(alpha * np.log2(titres / 50)).ravel())

    versus = protection_over_time(joint_fit, against={"group": "Naive"}, **options).data
    assert versus[["group", "age"]].drop_duplicates().to_numpy().tolist() == [["Primed", 35.5]]
    direct = joint_fit.posterior.stacked("log_hazard_ratio")[:, 0]
    ratio = np.exp(direct + alpha * np.log2(titres[1] / titres[0]))
    np.testing.assert_allclose(versus["estimate"], 1 - ratio.ravel())


def test_the_average_is_of_hazards_over_people(joint_fit):
    at = {
        name: joint_fit.posterior.stacked(name)[:, ..., None] for name in joint_fit.posterior.dims
    }
    alpha, (nodes, weights) = at[ALPHA], roots_hermitenorm(40)
    # On day 5 only the baseline, which is Normal, and the boost, which is log-normal, matter.
    boost = at["population_boost_rate"][:, 1] * np.exp(
        at["participant_sd_boost_rate"][:, 1] * nodes
    )
    rise = np.exp(alpha * 5 * boost) @ weights / weights.sum()
    start = alpha * (at["population_baseline"][:, 1] - np.log2(50 / 4))
    start = np.exp(start + (alpha * at["participant_sd_baseline"][:, 1]) ** 2 / 2)[:, 0]
    options = {"times": 5, "reference_titre": 50, "summary": False, "ndraws": None}
    found = protection_over_time(joint_fit, type="average", **options).data.query("profile == 1")
    np.testing.assert_allclose(1 - found["estimate"], start * rise, rtol=0.01)


@pytest.mark.parametrize("start", [None, 3, "2024-06-20"])
def test_risk_is_the_integral_of_a_persons_own_hazard(joint_fit, hazard_by_hand, start):
    people = joint_fit.prepared.follow_up.query("censoring == 'right'")
    risks = infection_risk(joint_fit, start=start, window=60, summary=False, ndraws=1).data
    assert risks["participant"].tolist() == people["participant"].tolist()
    exposed = joint_fit.prepared.participants["exposure_time"]
    for person, found in zip(people.index, risks["estimate"], strict=True):
        day = start or people["lower"][person]
        day = (pd.Timestamp(day) - exposed[person]).days if isinstance(day, str) else day
        assert found == pytest.approx(1 - np.exp(-hazard_by_hand(person, 0)[1](day, day + 60)))


def test_risk_says_what_it_assumes_of_the_future(joint_fit):
    assert not infection_risk(joint_fit, start=10, window=30).data["baseline_assumed"].any()
    later = infection_risk(joint_fit, start="2025-01-01")
    assert later.data["baseline_assumed"].all()
    assert "last period (after 2024-07-01)" in later.statement
    named = infection_risk(joint_fit, start="2025-01-01", baseline_hazard="after 2024-07-01")
    pd.testing.assert_frame_equal(named.data, later.data)
    once, twice = (
        infection_risk(joint_fit, baseline_hazard=rate, summary=False).data["estimate"]
        for rate in (0.001, 0.002)
    )
    np.testing.assert_allclose(1 - twice, (1 - once) ** 2)


@pytest.mark.parametrize(
    ("answer", "options", "message"),
    [
        (ek.protection_curve, {"protection": 80}, "between 0 and 1"),
        (ek.protection_curve, {"titres": [0, 10]}, "above 0"),
        (ek.protection_curve, {"reference_titre": 0}, "above 0"),
        (protection_over_time, {"against": {"grup": "Naive"}}, "Did you mean 'group'"),
        (protection_over_time, {"against": {"group": "Placebo"}}, "Use one of 'Naive'"),
        (protection_over_time, {"against": {"age": 30}, "reference_titre": 9}, "does not apply"),
        (infection_risk, {"participants": 1}, "infection was recorded for participant 1"),
        (infection_risk, {"start": "2024-01-01"}, "before the exposure"),
        (infection_risk, {"baseline_hazard": "winter"}, "must be one of"),
    ],
)
def test_bad_options_are_named(joint_fit, answer, options, message):
    with pytest.raises(ek.InputError, match=message):
        answer(joint_fit, **options)


def test_kinetics_results_cover_someone_with_no_sample(joint_fit, tmp_path):
    assert joint_fit.prepared.participants["observation_count"][0] == 0
    prediction = joint_fit.predict(type="individual", participants=1, times=[0, 30], ndraws=20)
    assert np.isfinite(prediction.data["median"]).all()
    times = ek.time_to_threshold(joint_fit, 100, type="individual", ndraws=20).data
    assert (times.query("participant == 1")["last_observed_time"] == 0).all()
    assert len(ek.cohort_trajectory(joint_fit, ndraws=20).data)
    assert len(ek.share_above(joint_fit, 100, times=28, ndraws=5).data) == 4
    prediction.plot().draw()
    ek.plot_individual(joint_fit, 1).draw()


def test_holding_people_out_leaves_the_model_as_it_was(joint_fit):
    held = np.arange(30) < 10
    training = joint_fit.training_data(held)
    assert training.free_pieces.person.min() == 10
    assert not training.events.happened[held].any()
    assert not training.participants["observation_count"][held].any()
    np.testing.assert_array_equal(training.hazard_normals, joint_fit.prepared.hazard_normals)


def test_a_saved_fit_gives_the_same_answers(joint_fit, tmp_path):
    joint_fit.save(tmp_path / "fit.nc")
    loaded = ek.load_fit(tmp_path / "fit.nc")
    assert isinstance(loaded, ProtectionFit)
    assert repr(loaded) == repr(joint_fit)
    pd.testing.assert_frame_equal(infection_risk(loaded).data, infection_risk(joint_fit).data)


def test_plots_draw(joint_fit):
    many = pd.DataFrame({"group": "Primed", "age": [20, 30, 40, 50, 60]})
    results = [
        joint_fit.prepared,
        ek.protection_curve(joint_fit, protection=[0.5, 0.95]),
        protection_over_time(joint_fit, times=range(0, 400, 20)),
        protection_over_time(joint_fit, times=28),
        protection_over_time(joint_fit, newdata=many, against={"age": 20}, times=[9, 99]),
        infection_risk(joint_fit),
    ]
    assert [len(result.plot().draw().axes) for result in results] == [3, 1, 1, 1, 5, 1]


def test_the_infected_stay_in_the_cohort_until_their_last_visit(joint_fit):
    prepared = joint_fit.prepared
    date = prepared.participants["exposure_time"].max() + pd.Timedelta(days=60)

    def seen_later(*tables):
        rows = pd.concat(tables)
        return rows.loc[rows["observation_time"] >= date, "participant"].nunique()

    everyone = seen_later(prepared.observations, prepared.kept_out)
    retained = seen_later(prepared.observations)
    assert everyone > retained
    row = ek.cohort_trajectory(joint_fit, dates=date, ndraws=5).data.iloc[0]
    assert (row["people"], row["people_extrapolated"]) == (everyone, everyone - retained)


def test_risk_is_extrapolated_after_the_persons_own_last_sample(joint_fit):
    rows = infection_risk(joint_fit, start=100, window=20, ndraws=5).data
    last = joint_fit.prepared.observations.groupby("participant", observed=True)[
        "time_since_exposure"
    ].max()
    expected = last[rows["participant"]].to_numpy() < 120
    assert 0 < expected.sum() < len(rows)
    assert not rows["baseline_assumed"].any()
    assert rows["extrapolated"].tolist() == expected.tolist()


def test_the_baseline_is_assumed_where_nobody_was_at_risk(make_joint_fit):
    cohort = ek.simulate_cohort(participants=4, biomarkers=["IgG"], seed=1)
    events = pd.DataFrame(
        {"pid": [1, 2, 3, 4], "entry": [0, 20, 100, 120], "time": [50, 30, 200, 150]}
    ).assign(event=[0, 1, 0, 1])
    titres = ek.prepare_data(cohort, lower_limit=20, upper_limit=1280)
    fit = make_joint_fit(
        ek.prepare_protection_data(titres, events, entry="entry", clock="exposure")
    )
    for start, assumed in {30: False, 40: True, 60: True, 90: True, 100: False}.items():
        risk = infection_risk(fit, start=start, window=20, participants=1, ndraws=5)
        assert risk.data["baseline_assumed"].tolist() == [assumed]
        assert ("nobody was at risk" in risk.statement) == assumed


def test_carried_forward_spans_are_not_taken_for_people(joint_fit, tmp_path):
    spans = ek.prepare_carried_forward(joint_fit.prepared)
    assert "People" not in spans.facts()
    rows = joint_fit.prepared.observations.merge(joint_fit.prepared.follow_up, on="participant")
    people = rows.query("time_since_exposure < lower")["participant"].nunique()
    assert spans.facts()["Spans"] == f"{len(spans.events)} between the samples of {people} people"
    assert spans.summary()["spans"].sum() == len(spans.events)
    model = spans.as_model()
    shared = np.random.default_rng(1).normal(model.priors.mean, 0.1, (2, 60, len(model.priors.sd)))
    named, run = model.variables(shared, []), ({"lp": np.zeros((2, 60))}, {"seed": 1})
    fit = ek.SurvivalFit(Posterior(named.values, named.dims, named.coords, *run), spans)
    fit.save(tmp_path / "fit.nc")
    for own in (fit, ek.load_fit(tmp_path / "fit.nc")):
        with pytest.raises(ek.InputError, match="spans between samples"):
            ek.loo(own)
