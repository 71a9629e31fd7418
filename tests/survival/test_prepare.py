from datetime import date

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

NAN, INF = np.nan, np.inf
WINDOW = {"time_upper": "upper"}


def prepare(columns, **options):
    return ek.prepare_survival_data(pd.DataFrame(columns), **options)


def intervals(prepared):
    return prepared.data[["entry", "lower", "upper"]].to_numpy().tolist()


def test_entry_starts_the_time_at_risk_and_not_the_clock():
    prepared = prepare({"time": [11], "event": [1], "joined": [5]}, entry="joined")
    assert intervals(prepared) == [[5, 11, 11]]
    assert prepared.summary()["time_at_risk"].tolist() == [6]
    assert prepared.log_likelihood(0.5) == pytest.approx(np.log(0.5) - 3)


def test_a_time_of_zero_is_valid():
    prepared = prepare({"time": [0, 0, 2], "event": [1, 0, 0]})
    assert prepared.log_likelihood(0.5) == pytest.approx([np.log(0.5), 0, -1])


@pytest.mark.parametrize("open_end", [NAN, INF, None, "", "Inf"])
def test_two_ends_give_every_kind_of_censoring(open_end):
    table = {"time": [3, 3, NAN, 3], "upper": [3, open_end, 4, 5], "joined": [0, 0, 1, 1]}
    prepared = prepare(table, entry="joined", **WINDOW)
    assert intervals(prepared) == [[0, 3, 3], [0, 3, INF], [1, 1, 4], [1, 3, 5]]
    assert prepared.data["censoring"].tolist() == ["none", "right", "left", "interval"]
    with_events = prepare(table | {"event": [1, 0, 1, NAN]}, entry="joined", **WINDOW)
    assert intervals(with_events) == intervals(prepared)


@pytest.mark.parametrize(
    "codes",
    [
        [1, 0],
        [1.0, 0.0],
        [True, False],
        ["Yes ", "no"],
        ["TRUE", "FALSE"],
        ["1.0", "0"],
        pd.Categorical(["yes", "no"]),
        pd.array([True, False], dtype="boolean"),
    ],
)
def test_usual_event_codings_agree(codes):
    assert intervals(prepare({"time": [1, 2], "event": codes})) == [[0, 1, 1], [0, 2, INF]]


@pytest.mark.parametrize(
    ("codes", "options", "happened", "cause_specific", "competing"),
    [
        ([1, 2, 1], {"event_value": 2}, [0, 1, 0], False, ()),
        (["Died", "alive", "died"], {"event_value": "died"}, [1, 0, 1], False, ()),
        ([0, 1, 2], {"event_value": [1, 2]}, [0, 1, 1], False, ()),
        ([0, 1, 2], {"event_value": 1}, [0, 1, 0], True, ("0", "2")),
        ([0, 1, 2], {"event_value": 1, "censored_value": 0}, [0, 1, 0], True, ("2",)),
        ([2, 1, 2], {"event_value": 1, "censored_value": 0}, [0, 1, 0], True, ("2",)),
        ([0, 1, 2], {"event_value": 1, "censored_value": [0, 2]}, [0, 1, 0], True, ()),
    ],
)
def test_other_codings_are_declared(codes, options, happened, cause_specific, competing):
    table = {"time": [1, 2, 3], "event": codes}
    with pytest.raises(ek.InputError, match="`event_value`"):
        prepare(table)
    prepared = prepare(table, **options)
    assert prepared.events.happened.tolist() == happened
    assert (prepared.coding.cause_specific, prepared.coding.competing) == (
        cause_specific,
        competing,
    )


@pytest.mark.parametrize("origin", ["dosed", "2024-01-01", "1 January 2024", date(2024, 1, 1)])
def test_dates_count_days_from_the_origin(origin):
    table = {
        "time": ["2024-01-12", None],
        "upper": [None, "2024-02-01"],
        "joined": pd.to_datetime(["2024-01-06", "2024-01-02"]),
        "dosed": ["2024-01-01"] * 2,
    }
    prepared = prepare(table, entry="joined", origin=origin, **WINDOW)
    assert intervals(prepared) == [[5, 11, INF], [1, 1, 31]]
    assert prepared.in_days


def test_a_date_format_settles_ambiguous_dates():
    table = {"time": ["03/02/2024"], "event": [1], "dosed": ["01/02/2024"]}
    with pytest.raises(ek.InputError, match="ambiguous"):
        prepare(table, origin="dosed")
    assert intervals(prepare(table, origin="dosed", date_format="%d/%m/%Y")) == [[0, 2, 2]]


@pytest.mark.parametrize(
    ("columns", "options", "problem"),
    [
        ({"time": [1, -2]}, {}, "'time' is negative"),
        ({"time": [1, NAN]}, {}, "'time' is missing"),
        ({"time": [1, INF]}, {}, "infinite"),
        ({"event": [1, NAN]}, {}, "'event' is missing"),
        ({"event": [1, 2]}, {}, "not 0/1"),
        ({"joined": [0, 3]}, {"entry": "joined"}, "comes after"),
        ({"joined": [0, -1]}, {"entry": "joined"}, "'joined' is negative"),
        ({"joined": [0, NAN]}, {"entry": "joined"}, "'joined' is missing"),
        ({"upper": [1, 1]}, WINDOW, "reversed"),
        ({"upper": [1, NAN]}, WINDOW, "disagrees"),
        ({"upper": [1, 3], "event": [1, 0]}, WINDOW, "disagrees"),
        ({"time": [1, NAN], "upper": [1, NAN]}, WINDOW, "both missing"),
        ({"time": [1, NAN], "upper": [1, 0]}, WINDOW, "happened by entry"),
        ({"time": ["2024-02-01", "2023-02-01"]}, {"origin": "2024-01-01"}, "before the origin"),
    ],
)
def test_bad_rows_are_named(columns, options, problem):
    table = pd.DataFrame({"time": [1, 2], "event": [1, 1]} | columns, index=["good", "bad"])
    with pytest.raises(ek.InputError, match=problem) as caught:
        ek.prepare_survival_data(table, **options)
    assert "in 1 row:\n  row 'bad'" in str(caught.value)


@pytest.mark.parametrize(
    ("columns", "options", "problem"),
    [
        ({"time": ["2024-02-01", "2024-02-02"]}, {}, "`origin`"),
        ({}, {"origin": "2024-01-01"}, "same form"),
        ({}, {"origin": "dosed"}, "lacks"),
        ({"time": [0, 0]}, {}, "Nobody spends"),
        ({}, {"event": None}, "unless `time_upper`"),
        ({"upper": [1, NAN]}, {"event": "status", **WINDOW}, "lacks"),
        ({"upper": [1, NAN]}, {"event": None, "event_value": 1, **WINDOW}, "column of codes"),
        ({}, {"event_value": 3}, "holds only"),
        ({}, {"event_value": []}, "one code"),
        ({}, {"censored_value": 0}, "needs `event_value`"),
        ({}, {"event_value": 1, "censored_value": 1}, "in both"),
        ({}, {"formula": "~ event"}, "the outcome"),
        ({"lower": [1, 2]}, {"formula": "~ lower"}, "Rename"),
    ],
)
def test_bad_arguments_are_refused(columns, options, problem):
    with pytest.raises(ek.InputError, match=problem):
        prepare({"time": [1, 2], "event": [1, 0]} | columns, **options)


def test_only_used_columns_are_kept_and_later_edits_do_not_reach_them(study):
    times = study["time"].to_numpy(copy=True)
    table = pd.DataFrame({**study, "time": times, "name": "private"}, copy=False)
    prepared = ek.prepare_survival_data(table, formula="~ arm")
    times[:] = 99
    assert list(prepared.to_record()[0]["people"]) == ["entry", "lower", "upper", "arm"]
    assert prepared.data["lower"].tolist() == study["time"].tolist()


def test_names_with_dots_and_spaces_work_in_a_formula(study):
    table = study.rename(columns={"arm": "study arm"}).assign(**{"ecog.ps": [1, 2] * 6})
    prepared = ek.prepare_survival_data(table, formula="~ `study arm` + ecog.ps")
    assert prepared.design.labels == ("study arm=treatment", "ecog.ps")
    assert prepared.summary()["events"].tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"breaks": [3, 2]}, "must increase"),
        ({"breaks": [0, 2]}, "follow-up runs"),
        ({"breaks": [2, 30]}, "follow-up runs"),
        ({"breaks": ["2"]}, "finite numbers"),
        ({"breaks": np.linspace(1, 2, 201)}, "limit"),
        ({"priors": {"sd": 1}}, "survival_priors"),
        ({"priors": ek.survival_priors(by_column={"arm=treatmnt": (0, 1)})}, "Did you mean"),
        ({"chains": 0}, "`chains`"),
    ],
)
def test_bad_models_are_refused_before_stan(study, options, problem):
    with pytest.raises(ek.InputError, match=problem):
        ek.fit_survival(ek.prepare_survival_data(study, formula="~ arm"), **options)


@pytest.mark.parametrize("prior", [3, (0, 0), (0, 1, 2), {"scale": 1}, (NAN, 1), "wide"])
def test_bad_priors_are_refused(prior):
    with pytest.raises(ek.InputError, match="log_hazard_ratio"):
        ek.survival_priors(log_hazard_ratio=prior)
