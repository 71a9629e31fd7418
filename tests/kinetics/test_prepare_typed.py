"""Marks, codes, dilution series and bounds, as `prepare_data` turns them into intervals."""

import json

import numpy as np
import pandas as pd
import pytest

from epikinetics_py.errors import DataWarning, InputError
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.simulate import simulate_cohort

INF, NAN = np.inf, np.nan


def prepare(values, columns=None, **options):
    data = {"pid": 1, "day": range(len(values)), "titre_type": "A", "value": values}
    return prepare_data(pd.DataFrame(data | (columns or {})), exposure=None, **options)


def assert_titres(prepared, expected, columns=("interval_lower", "interval_upper")):
    np.testing.assert_allclose(2 ** prepared.observations[list(columns)], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["<10", "< 20", "≤10", "<1:10"], {}, [(0, 10), (0, 20), (0, 10), (0, 10)]),
        (["1:40", 12.5, ">2560"], {}, [(40, 40), (12.5, 12.5), (2560, INF)]),
        (["<10", 10, 5], {"lower_limit": 10}, [(0, 10), (10, 10), (0, 10)]),
        (["<10", 10, 80], {"lower_limit": 10, "upper_limit": 80}, [(0, 10), (10, 10), (80, INF)]),
        (["<LLOQ", ">uloq", 8], {"lower_limit": 8, "upper_limit": 99}, [(0, 8), (99, INF), (8, 8)]),
        ([5, 40], {"codes": {5: "<40"}}, [(0, 40), (40, 40)]),
        (["<10", 10], {"censoring": ["left", "none"], "lower_limit": 10}, [(0, 10), (10, 10)]),
        ([40, "<10", "≤10"], {"dilution": 2}, [(40, 80), (0, 10), (0, 20)]),
        ([40, "≤10"], {"dilution": 4, "lower_limit": 10}, [(40, 160), (0, 40)]),
        ([1280, ">2560"], {"dilution": 2}, [(1280, 2560), (2560, INF)]),
        ([2560, ">2560", "≥2560"], {"dilution": 2}, [(2560, 5120), (5120, INF), (2560, INF)]),
        ([2560, ">2560"], {"dilution": 2, "upper_limit": 5120}, [(2560, 5120), (5120, INF)]),
        ([2560, 5120], {"dilution": 2, "upper_limit": 2560}, [(2560, INF), (2560, INF)]),
        ([5, 20], {"dilution": 2, "lower_limit": 10}, [(0, 10), (20, 40)]),
        ([5, 10], {"dilution": 2, "lower_limit": 5}, [(0, 10), (10, 20)]),
        ([5, 10], {"dilution": 2, "lower_limit": 10}, [(0, 20), (0, 20)]),
        (
            [NAN, 10, 80, NAN],
            {"dilution": 2, "lower_limit": 10, "upper_limit": 80, "censoring": [-1, 0, 0, 1]},
            [(0, 10), (10, 20), (80, 160), (160, INF)],
        ),
        (["<-1", 0, "≤0"], {"dilution": 4, "scale": "log2"}, [(0, 0.5), (1, 4), (0, 4)]),
        ([40, "<10"], {"dilution": 2, "reference_value": 5}, [(8, 16), (0, 2)]),
    ],
)
def test_the_interval_of_each_result(values, options, expected):
    prepared = prepare(values, **options)
    assert_titres(prepared, expected)
    kinds = [
        "none" if low == high else "left" if low == 0 else "right" if high == INF else "interval"
        for low, high in expected
    ]
    assert prepared.observations["censoring"].tolist() == kinds


def test_one_biomarker_never_touches_another():
    markers = {"titre_type": list("AAABBBCC")}
    values = ["<10", 80, ">80", 10, 40, ">80", 10, 33]
    prepared = prepare(values, markers, lower_limit=10, dilution={"A": 2, "B": 2, "C": None})
    assert_titres(
        prepared, [(0, 10), (80, 160), (160, INF), (0, 20), (40, 80), (80, INF), (0, 10), (33, 33)]
    )
    assert "'>80' starts at 160 for 'A'" in prepared.account.notes[0]
    assert "'>80' starts at 80 for 'B'" in repr(prepared)


def test_bounds():
    bounds = {"lo": [40, 0, None, 80, 80, 80, 7, None], "hi": [80, 10, 20, None, INF, 0, 7, None]}
    options = {"lower_bound": "lo", "upper_bound": "hi"}
    prepared = prepare([NAN, "<10", *[NAN] * 5, 20], bounds, dilution=2, **options)
    expected = [(40, 80), (0, 10), (0, 20), *[(80, INF)] * 3, (7, 7), (20, 40)]
    assert_titres(prepared, expected)
    assert prepared.account.censoring == {"none": 1, "left": 2, "right": 3, "interval": 2}
    alone = prepared.input_data.drop(columns="value")[:7]
    assert_titres(prepare_data(alone, exposure=None, **options), expected[:7])
    logged = prepare([NAN], {"lo": [0], "hi": [1]}, scale="log2", **options)
    assert_titres(logged, [(1, 2)])


def test_rows_not_measured_are_skipped_and_counted():
    columns = {"day": [0, None, 2]}
    prepared = prepare([8, "ND", 8], columns, codes={"ND": None}, lower_limit=[1, 2, 9])
    assert prepared.observations["source_row"].tolist() == [1, 3]
    assert_titres(prepared, [(8, 8), (0, 9)])
    account = prepared.account
    assert (account.rows_read, account.kept, account.not_measured) == (3, 2, {"ND": 1})
    assert "ND (1)" in repr(prepared)


BOUNDS = {"lower_bound": "lo", "upper_bound": "hi"}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([40, "<20"], {"lower_limit": 10}, "(?s)contradicts `lower_limit`.*row 1: value = '<20'"),
        ([40, "<10"], {"lower_limit": 20}, "contradicts `lower_limit` in 1 row"),
        ([40, ">640"], {"upper_limit": 1280, "dilution": 2}, "contradicts `upper_limit`"),
        ([40, "<LLOQ"], {}, "(?s)no `lower_limit`.*row 1"),
        ([40, "<0"], {}, "mark whose limit is not positive"),
        ([40, "<10"], {"censoring": "none"}, "(?s)contradicts.*row 1"),
        ([40, 80], {"censoring": "interval"}, "nothing gives the interval"),
        ([40, 80], {"dilution": 1}, "not above 1"),
        ([40, 80], {"dilution": {"B": 2}}, "no entry"),
        (["ND", "ND"], {"codes": {"ND": None}}, "leaves no rows"),
        ([40, 80], {"lower_bound": "lo"}, "go together"),
        ([NAN, NAN], {"lower_bound": "hi", "upper_bound": "lo"}, "swapped"),
        ([40, 40], BOUNDS, "(?s)contradicts its bounds.*row 1"),
        (["<40", NAN], BOUNDS, "(?s)contradicts its bounds.*row 0"),
        ([NAN, NAN], BOUNDS | {"upper_limit": 50}, "(?s)beyond its limit.*row 1"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(InputError, match=message):
        prepare(values, {"lo": [40, 80], "hi": [80, 160]}, **options)


def test_a_reading_below_every_mark_is_pointed_out():
    with pytest.warns(DataWarning, match="marked '<10', yet a plain 5"):
        prepare(["<10", 5, 40])


@pytest.mark.parametrize("fold", [2, 4])
def test_a_dilution_series_is_recognised(fold):
    cohort = simulate_cohort(dilution=fold, seed=1)
    expected = prepare_data(cohort, dilution=fold).observations
    pd.testing.assert_frame_equal(prepare_data(cohort).observations, expected)
    for options in ({"dilution": False}, {"defaults": "r"}):
        assert "interval" not in set(prepare_data(cohort, **options).observations["censoring"])


def test_continuous_values_given_a_dilution_get_a_hint():
    with pytest.warns(DataWarning, match="look continuous"):
        prepare_data(simulate_cohort(seed=1), dilution=2, lower_limit=20, upper_limit=1280)


def test_each_row_keeps_the_range_of_its_assay():
    ranges = ("range_lower", "range_upper")
    values = ["<10", "<10", "<40", 20, 80, ">80", 3]
    prepared = prepare(values, {"titre_type": list("AAAAAAB")}, dilution={"A": 2, "B": None})
    assert_titres(prepared, [*[(10, 160)] * 2, (40, 160), *[(10, 160)] * 3, (0, INF)], ranges)
    np.testing.assert_array_equal(prepared.observations["dilution"], [2] * 6 + [NAN])
    assert_titres(prepare([9, 9], lower_limit=[4, None]), [(4, INF), (0, INF)], ranges)
    by_limit = prepare([10, 40, 40], lower_limit=[10, 10, None], dilution=2)
    assert_titres(by_limit, [(20, INF), (20, INF), (0, INF)], ranges)


@pytest.mark.parametrize("limits", [{}, {"lower_limit": "lower_limit", "upper_limit": 1280}])
@pytest.mark.parametrize("dilution", [2, {"Ancestral": 4, "Variant": None}])
def test_simulated_titres_lie_in_their_prepared_intervals(dilution, limits):
    cohort = simulate_cohort(participants=200, dilution=dilution, truth=True, seed=1)
    assert {"<20", "20", "1280", ">1280"} <= set(cohort["value"])
    rows = prepare_data(cohort, dilution=dilution, **limits).observations.sort_values("source_row")
    level = np.log2(cohort["uncensored_value"].to_numpy())
    assert (rows["interval_lower"] <= level + 1e-9).all()
    assert (level - 1e-9 < rows["interval_upper"]).all()
    assert ((level < rows["range_lower"]) == (rows["censoring"] == "left")).all()
    assert ((level >= rows["range_upper"]) == (rows["censoring"] == "right")).all()
    steps = rows[rows["censoring"] == "interval"]
    width = steps["interval_upper"] - steps["interval_lower"]
    np.testing.assert_allclose(2**width, steps["dilution"])


def test_simulated_limits_must_be_steps():
    with pytest.raises(InputError, match="not a step"):
        simulate_cohort(dilution=3)


def test_the_record_keeps_the_intervals_and_the_account():
    prepared = prepare(["<10", "ND", 80, ">80"], codes={"ND": None}, dilution=2)
    tables, metadata = prepared.to_record()
    restored = PreparedData.from_record(tables, json.loads(json.dumps(metadata, allow_nan=False)))
    pd.testing.assert_frame_equal(restored.observations, prepared.observations)
    assert restored.account == prepared.account
