"""Joining titres to infections."""

import json

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.protection.carried_forward import prepare_carried_forward
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.priors import protection_priors

IDS = ["a", "b", "c", "d"]
EXPOSED = pd.Series(pd.to_datetime(["2024-01-11", "2024-01-01", "2024-01-21", "2024-01-31"]))
EVENTS = pd.DataFrame(
    {
        "pid": IDS,
        "time": [30.0, 30, 30, 5],
        "time_upper": [30, 70, np.nan, 5],
        "event": [1, 1, 0, 1],
        "entry": [0, 20, 2, 0],
    }
)


def titres(kind="dates", formula="~ 1"):
    table = pd.DataFrame(
        {
            "pid": np.repeat(IDS, 3),
            "since": [10.0, 30, 60] * 4,
            "titre_type": "IgG",
            "value": [10, 61, 900, 130, 250, 800, 33, 17, 19, 500, 600, 700],
            "arm": np.repeat(["x", "y", "x", "y"], 3),
            "last_exp_day": EXPOSED.repeat(3).to_numpy(),
        }
    )
    options = {"formula": formula, "lower_limit": 16}
    if kind == "since":
        return ek.prepare_data(table, time="since", exposure=None, **options)
    if kind == "numbers":
        table["last_exp_day"] = np.repeat([110.1, 100.1, 120.1, 130.1], 3)
        return ek.prepare_data(table.assign(day=table["last_exp_day"] + table["since"]), **options)
    if kind == "zoned":
        table["last_exp_day"] = table["last_exp_day"].dt.tz_localize("Asia/Tokyo")
    day = table["last_exp_day"] + pd.to_timedelta(table["since"], "D")
    return ek.prepare_data(table.assign(day=day), **options)


def prepare(events=EVENTS, kind="dates", **options):
    options = {"time_upper": "time_upper", "entry": "entry"} | options
    return ek.prepare_protection_data(titres(kind), events, **options)


def dated(exposed=EXPOSED):
    times = ("time", "time_upper", "entry")
    return EVENTS.assign(**{name: exposed + pd.to_timedelta(EVENTS[name], "D") for name in times})


@pytest.mark.parametrize("kind", ["dates", "numbers", "since"])
def test_samples_go_once_infection_may_have_begun(kind):
    prepared = prepare(kind=kind)
    kept = prepared.observations.groupby("participant", observed=True)["time_since_exposure"]
    assert kept.agg(lambda times: times.round().tolist()).to_dict() == {
        "a": [10],  # not the day of the infection
        "b": [10, 30],  # the visit that opens the window
        "c": [10, 30, 60],  # even after censoring
    }
    assert prepared.participants["observation_count"].tolist() == [1, 2, 3, 0]
    counts = prepared.summary().counts
    assert (counts["observations_kept_out"], counts["participants_without_observations"]) == (6, 1)
    assert "6 measurements" in repr(prepared)
    assert "1 participant, kept in the hazard" in repr(prepared.summary())
    assert prepared.exact_events.person.tolist() == [0, 3]


def test_dates_numbers_and_any_order_of_rows_agree():
    expected = prepare()
    text = dated().assign(time=lambda table: table["time"].dt.strftime("%d/%m/%Y"))
    others = [
        prepare(EVENTS.iloc[[2, 0, 3, 1]]),
        prepare(dated().iloc[::-1]),
        prepare(text, date_format="%d/%m/%Y"),
        prepare(dated().assign(dosed=EXPOSED), origin="dosed"),
        prepare(dated().assign(dosed=EXPOSED), "since", origin="dosed"),
    ]
    for other in others:
        pd.testing.assert_frame_equal(other.follow_up, expected.follow_up)
        assert other.clock.offsets.tolist() == [10, 0, 20, 30]
    zoned = prepare(dated(EXPOSED.dt.tz_localize("Asia/Tokyo")), "zoned")
    pd.testing.assert_frame_equal(zoned.follow_up, expected.follow_up)


def test_the_clock_is_the_calendar_where_there_are_dates():
    assert [prepare(kind=kind).clock.name for kind in ("dates", "numbers", "since")] == [
        *("calendar", "exposure", "exposure")
    ]
    assert not prepare(clock="exposure").clock.offsets.any()
    by_date = prepare().with_model(breaks=["2024-02-05"])
    by_day = prepare(kind="numbers", clock="calendar").with_model(breaks=[135.1])
    assert by_date.periods.labels == ["2024-01-01 to 2024-02-05", "after 2024-02-05"]
    assert by_day.periods.labels == ["100.1 to 135.1", "after 135.1"]
    assert by_date.with_model(breaks=[35]).breaks == by_date.breaks
    assert by_day.breaks == pytest.approx(by_date.breaks)
    assert by_date.with_model(breaks=[]).breaks == ()

    def rows(pieces):
        return np.column_stack([pieces.person, pieces.period, pieces.start, pieces.end]).tolist()

    assert rows(by_date.free_pieces) == [
        *([0, 0, 0, 25], [0, 1, 25, 30], [1, 0, 20, 30]),
        *([2, 0, 2, 15], [2, 1, 15, 30], [3, 0, 0, 5]),
    ]
    assert rows(by_date.window_pieces) == [[1, 0, 30, 35], [1, 1, 35, 70]]
    assert by_date.exact_events.period.tolist() == [1, 0]  # A break belongs to the period it ends.


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (EVENTS.iloc[:3], {}, r"1 id among the titres but not in `events` \('d'\)"),
        (EVENTS.assign(pid=[*"abcz"]), {}, r"not among the titres \('z'\).*not in `events` \('d'"),
        (EVENTS.assign(pid=[*"abca"]), {}, "repeated in `events` in 2 rows"),
        (EVENTS.assign(pid=["a", None, "c", "d"]), {}, "'pid' is missing"),
        (EVENTS.rename(columns={"pid": "id"}), {}, "one column called 'pid'"),
        (EVENTS.assign(entry=[0, -3, 0, 0]), {}, "'entry' is before the exposure in 1 row"),
        (dated().assign(entry=EXPOSED[0]), {}, "'entry' is before the exposure in 2 rows"),
        (dated(), {"kind": "since"}, "the titres have none"),
        (dated(), {"kind": "zoned"}, "same form"),
        (dated(), {"origin": "2024-01-01"}, "`origin` is not the exposure"),
        (EVENTS, {"kind": "since", "clock": "calendar"}, "only times since exposure"),
        (EVENTS, {"clock": "calender"}, "Did you mean 'calendar'"),
        (EVENTS, {"biomarker": "IgA"}, "must be one of 'IgG'"),
        (EVENTS, {"formula": "~ event"}, "which is the outcome"),
        (
            EVENTS.assign(time=1, time_upper=1, event=1, entry=0),
            {"time_unit": "days"},
            "Every sample of 'IgG'",
        ),
    ],
)
def test_bad_input_is_named(events, options, message):
    with pytest.raises(ek.InputError, match=message):
        prepare(events, **options)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("dates", {"breaks": ["2025-01-01"]}, "runs from 2024-01-11 to 2024-03-11"),
        ("dates", {"breaks": ["2024-02-09", "2024-02-01"]}, "must increase"),
        ("dates", {"breaks": ["soon"]}, "must be dates"),
        ("since", {"breaks": ["2024-02-01"]}, "runs on days since exposure"),
        ("dates", {"priors": ek.epikinetics_priors()}, "curve's priors go to prepare_data"),
        ("dates", {"priors": protection_priors(by_column={"age": (0, 1)})}, "no covariates"),
    ],
)
def test_a_bad_model_is_named(kind, change, message):
    with pytest.raises(ek.InputError, match=message):
        prepare(kind=kind).with_model(**change)


def test_the_hazard_may_use_the_curves_covariates_but_not_contradict_them():
    kinetics, options = titres(formula="~ arm"), {"formula": "~ arm", "time_upper": "time_upper"}
    prepared = ek.prepare_protection_data(kinetics, EVENTS.iloc[::-1], **options)
    assert prepared.hazard_design.matrix[:, 0].tolist() == [0, 1, 0, 1]
    with pytest.raises(ek.InputError, match="'arm' differs"):
        ek.prepare_protection_data(kinetics, EVENTS.assign(arm=[*"xyyy"]), **options)
    with pytest.raises(ek.InputError, match="must come from prepare_data"):
        ek.prepare_protection_data(prepared, EVENTS)


def test_priors_mean_what_they_do_in_a_survival_model():
    rate = 3.5 / (30 + 30 + 28 + 5)
    prepared = prepare().with_model(priors=ek.survival_priors(log_baseline_hazard={"sd": 4}))
    np.testing.assert_allclose(prepared.hazard_normals, [[np.log(rate), 0], [4, 1]])
    assert prepared.survival.priors == ek.survival_priors(log_baseline_hazard={"sd": 4})
    fixed = prepared.with_model(priors=protection_priors(log_hazard_ratio_per_doubling=0))
    assert (fixed.fixed_per_doubling, fixed.hazard_normals.shape) == (0, (2, 1))


def test_a_record_restores_everything(small_trial):
    prepared = small_trial.with_model(priors=protection_priors(log_hazard_ratio_per_doubling=-1))
    tables, metadata = prepared.to_record()
    restored = ProtectionData.from_record(tables, json.loads(json.dumps(metadata)))
    assert repr(restored.summary()) == repr(prepared.summary())
    assert restored.hazard_priors == prepared.hazard_priors
    pd.testing.assert_frame_equal(restored.kept_out, prepared.kept_out)
    pd.testing.assert_frame_equal(restored.survival.data, prepared.survival.data)


def test_the_last_value_is_carried_between_samples():
    rows = prepare_carried_forward(prepare(clock="exposure")).data.drop(columns="censoring")
    expected = [
        [10, 30, 30, 3],  # Half the limit of 16.
        [20, 30, np.inf, np.log2(130)],
        [30, 30, 70, np.log2(250)],
        [10, 30, np.inf, np.log2(33)],
    ]
    np.testing.assert_allclose(rows, expected)
    assert prepare_carried_forward(prepare()).events.entry.tolist() == [20, 20, 30, 30]


@pytest.mark.parametrize("dated", [True, False])
def test_chosen_breaks_are_saved_and_can_be_passed_back(dated):
    limits = {"lower_limit": 20, "upper_limit": 1280}
    infections = {"baseline_hazard": 0.005}
    cohort, events = ek.simulate_cohort(
        participants=100, biomarkers=["IgG"], infections=infections, seed=1, **limits
    )
    if not dated:  # Study days, on which the first exposure is day 1000.
        start = cohort["last_exp_day"].min() - pd.Timedelta(days=1000)
        cohort = cohort.assign(**{n: (cohort[n] - start).dt.days for n in ("day", "last_exp_day")})
    titres = ek.prepare_data(cohort, defaults="r", **limits)
    prepared = ek.prepare_protection_data(titres, events, clock="calendar")
    [choice] = prepared.hazard_choices
    assert len(prepared.breaks) > 1
    assert choice.evidence in repr(prepared)
    assert ek.ProtectionData.from_record(*prepared.to_record()).hazard_choices == (choice,)
    explicit = prepared.with_model(breaks=choice.value)
    assert (explicit.breaks, explicit.hazard_choices) == (prepared.breaks, ())
    assert ek.prepare_carried_forward(prepared).periods.breaks == prepared.breaks


def test_a_numeric_origin_must_be_the_titres_exposure():
    exposed = np.array([110.1, 100.1, 120.1, 130.1])
    study_days = {name: EVENTS[name] + exposed for name in ("time", "time_upper", "entry")}
    events = EVENTS.assign(**study_days, exposed=exposed, opened=100.1)
    follow_up = prepare(events, "numbers", origin="exposed").follow_up
    np.testing.assert_allclose(follow_up["lower"], EVENTS["time"])
    with pytest.raises(ek.InputError, match="`origin` is not the exposure that the titres have"):
        prepare(events, "numbers", origin="opened")


@pytest.mark.parametrize("saved", [False, True])
def test_adaptive_priors_see_only_the_retained_samples(saved):
    infections = {"baseline_hazard": 0.01, "boost": 5}
    cohort, events = ek.simulate_cohort(
        infections=infections, lower_limit=None, upper_limit=None, seed=2
    )
    request = ek.epikinetics_priors(adaptive=True, time_to_peak=(14, 3))
    whole = ek.prepare_data(cohort, priors=request)
    if saved:
        tables, metadata = whole.to_record()
        whole = ek.PreparedData.from_record(tables, json.loads(json.dumps(metadata)))
    joint = ek.prepare_protection_data(whole, events, biomarker="Variant")
    retained = cohort.iloc[joint.observations["source_row"] - 1]
    assert joint.priors == ek.prepare_data(retained, priors=request).priors != whole.priors
    assert joint.priors.population["time_to_peak"] == (14, 3)
    # Numbers that were settled elsewhere are the user's choice.
    fixed = ek.prepare_data(cohort, priors=whole.priors)
    assert ek.prepare_protection_data(fixed, events, biomarker="Variant").priors == whole.priors


def test_samples_kept_out_are_mentioned_once():
    prepared = prepare()
    for text in (repr(prepared), repr(prepared.summary())):
        assert text.count("once infection may have begun") == 1
    assert "kept out" in prepared.account.notes[-1]
