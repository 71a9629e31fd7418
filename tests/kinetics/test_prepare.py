import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.errors import DataWarning, InputError
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.simulate import simulate_cohort

STUDY = pd.DataFrame(
    {
        "pid": ["b", "a", "b", "a"],
        "day": [30, 12, 10, 12],
        "last_exp_day": [10, 2, 10, 2],
        "titre_type": ["IgG", "IgG", "IgA", "IgA"],
        "value": [8.0, 64.0, 16.0, 512.0],
        "arm": ["x", "y", "x", "y"],
    },
    index=[10, 20, 30, 40],
)


def as_given(data=STUDY, **options):
    return prepare_data(data, **options).observations.sort_values("source_row")


def test_rows_are_sorted_and_numbered():
    rows = prepare_data(STUDY, biomarker_order=["IgA", "IgG"]).observations
    assert rows["source_row"].tolist() == [3, 1, 4, 2]
    assert rows["participant"].tolist() == ["b", "b", "a", "a"]
    assert rows["biomarker_index"].tolist() == [1, 2, 1, 2]
    assert rows["time_since_exposure"].tolist() == [0, 20, 10, 10]


def test_a_categorical_sets_the_order_of_biomarkers():
    markers = pd.Categorical(STUDY["titre_type"], ["IgM", "IgA", "IgG"])
    prepared = prepare_data(STUDY.assign(titre_type=markers))
    assert prepared.biomarkers == ("IgA", "IgG")
    assert prepared.specification.biomarker_order_source == "factor levels"


@pytest.mark.parametrize(
    "limit",
    [
        {"IgG": 16, "IgA": None, "surplus": 1},
        pd.Series({"IgA": np.nan, "IgG": 16}),
        [16, 16, None, None],
        np.array([16, 16, np.nan, np.nan]),
        pd.Series([None, None, 16, 16, 1], index=[40, 30, 20, 10, 0]),
        "lloq",
    ],
)
def test_every_form_of_limit_touches_only_its_own_rows(limit):
    rows = as_given(STUDY.assign(lloq=[16, 16, None, None]), lower_limit=limit, upper_limit=256)
    assert rows["censoring"].tolist() == ["left", "none", "none", "right"]
    assert rows["interval_lower"].tolist() == [-np.inf, 6, 4, 8]
    assert rows["interval_upper"].tolist() == [4, 6, 4, np.inf]
    assert rows["lower_limit_model"].tolist() == [4, 4, 0, 0]
    assert rows["value"].tolist() == STUDY["value"].tolist()


def test_a_series_by_numbered_biomarkers_is_not_taken_for_rows():
    data = STUDY.assign(titre_type=[2, 2, 1, 1]).reset_index(drop=True)
    assert as_given(data, lower_limit=pd.Series({1: 3, 2: 5}))["lower_limit"].tolist() == [
        5,
        5,
        3,
        3,
    ]


@pytest.mark.parametrize("placeholder", [0, np.nan])
@pytest.mark.parametrize("status", [[-1, 0, 0, 1], ["Lower", "uncensored", " none", "RIGHT"]])
def test_on_a_censored_row_only_the_limit_counts(status, placeholder):
    data = STUDY.assign(value=[placeholder, 64, 16, placeholder], status=status)
    rows = as_given(data, censoring="status", lower_limit=8, upper_limit=512)
    assert rows["censoring_code"].tolist() == [-1, 0, 0, 1]
    assert rows["value_model"].tolist() == [3, 6, 4, 9]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(st.integers(-3, 12), min_size=4, max_size=4), st.integers(-2, 5), st.integers(-2, 2)
)
def test_both_scales_give_the_same_intervals(logs, low, reference):
    logs, unit = np.array(logs, dtype=float), 2.0**reference
    natural = as_given(
        STUDY.assign(value=unit * 2**logs),
        lower_limit=unit * 2.0**low,
        upper_limit=unit * 2**9,
        reference_value=unit,
    )
    logged = as_given(STUDY.assign(value=logs), lower_limit=low, upper_limit=9, scale="log2")
    for rows in (natural, logged):
        lower, upper = rows["interval_lower"], rows["interval_upper"]
        np.testing.assert_array_equal(lower, np.where(logs <= low, -np.inf, np.minimum(logs, 9)))
        np.testing.assert_array_equal(upper, np.where(logs >= 9, np.inf, np.maximum(logs, low)))


def test_effects_are_kept_in_the_curves_order():
    chosen = ["boost_rate", "baseline"]
    prepared = prepare_data(STUDY, "~ arm", covariate_parameters=chosen, participant_parameters=[])
    assert prepared.covariate_parameters == ("baseline", "boost_rate")
    assert prepared.participant_parameters == ()
    plain = prepare_data(STUDY, participant_parameters="all")
    assert (plain.covariate_parameters, len(plain.participant_parameters)) == ((), 6)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"id": "PID"}, "Did you mean 'pid'"),
        ({}, {"value": "day"}, "both name"),
        ({"pid": ["b", " ", "b", None]}, {}, "'pid' is missing in 2 rows"),
        ({"pid": [["b"], "a", "b", "a"]}, {}, "row 10"),
        ({"pid": [1, "1", 2, 2]}, {}, "differ only"),
        ({"value": [8, "ND", 1, 1]}, {}, "row 20: value = 'ND'"),
        ({"value": [8, 0, 1, 1]}, {}, "(?s)not positive.*row 20.*lower_limit"),
        ({"value": [8, -2, 1, 1]}, {"lower_limit": 5}, "not positive"),
        ({"value": [8, -99, 1, 1]}, {"lower_limit": 5}, "codes={-99: None}"),
        ({"value": [8, np.nan, 1, 1]}, {"lower_limit": 5}, "'value' is missing"),
        ({"value": [8, np.inf, 1, 1]}, {"upper_limit": 5}, "infinite"),
        ({"value": True}, {}, "not a number"),
        ({}, {"scale": "log2"}, "row 40: value = 512"),
        ({}, {"reference_value": 0}, "above 0"),
        ({"day": [30, 1, 10, 12]}, {}, "(?s)before the exposure.*row 20"),
        ({"day": [30, None, 10, 12]}, {}, "'day' is missing"),
        ({"day": "2024-01-01"}, {"exposure": None}, "holds dates"),
        ({"last_exp_day": [10, 2, 9, 2]}, {}, r"1 participant \('b'\)"),
        ({}, {"biomarker_order": ["IgG", "IgM"]}, "lacks 'IgA' and adds 'IgM'"),
        ({}, {"biomarker_order": ["IgG", "IgA", "IgG"]}, "repeats 'IgG'"),
        ({"arm": ["x", "y", "y", "y"]}, {"formula": "~ arm"}, "row 30: pid = 'b', arm = 'y'"),
        ({"baseline": [1, 2, 1, 2]}, {"formula": "~ baseline"}, "'baseline' has the name"),
        ({"time": [1, 2, 1, 2]}, {"formula": "~ time"}, "'time' has the name"),
        ({}, {"formula": "~ arm", "covariate_parameters": []}, "act on nothing"),
        ({}, {"covariate_parameters": ["baseline"]}, "no covariates"),
        ({}, {"participant_parameters": ["boost"]}, "boost_rate"),
        ({}, {"participant_parameters": ["baseline"] * 2}, "more than once"),
        ({}, {"priors": {}}, "epikinetics_priors"),
        ({}, {"lower_limit": 0}, "not positive"),
        ({}, {"lower_limit": True}, "finite number"),
        ({}, {"upper_limit": np.inf}, "finite number"),
        ({}, {"lower_limit": [1, 2]}, "2 values, but the table has 4"),
        ({}, {"lower_limit": {"IgG": 1}}, "no entry for the biomarkers 'IgA'"),
        ({}, {"lower_limit": pd.Series({"IgG": 1})}, "no entry for the biomarkers 'IgA'"),
        ({}, {"lower_limit": pd.Series([1, 1, 1, 1])}, "no entry in 4 rows"),
        ({}, {"lower_limit": pd.Series(1, index=[10, 20, 30])}, "row 40"),
        ({}, {"lower_limit": pd.Series(1, index=[10, 10, 30, 40])}, "repeats labels"),
        ({}, {"lower_limit": 9, "upper_limit": [99, 9, 99, 99]}, "(?s)not below.*row 20"),
        ({}, {"censoring": "left"}, "no `lower_limit`"),
        ({}, {"censoring": [0, 0, 2, None]}, "not recognised in 2 rows"),
        ({}, {"censoring": [False] * 4}, "not recognised"),
        ({}, {"censoring": pd.Series([0] * 4)}, "matched to the table by index"),
        ({}, {"censoring": [-1, -1, 0, 0], "lower_limit": 8}, "(?s)above its limit.*row 20"),
        ({}, {"censoring": [0, 1, 0, 1], "upper_limit": 99}, "(?s)below its limit.*row 20"),
        ({}, {"censoring": "none", "lower_limit": 8}, "(?s)at or beyond.*row 10"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(InputError, match=message):
        prepare_data(STUDY.assign(**changes), **options)


def test_tables_that_cannot_be_used():
    many = STUDY.iloc[[0] * 201].assign(titre_type=range(201))
    huge = pd.DataFrame(index=range(10_000_001))
    for data, message in [
        ("study.csv", "DataFrame"),
        (STUDY[:0], "no rows"),
        (STUDY.drop(columns="last_exp_day"), "exposure=None"),
        (STUDY.rename(columns={"arm": "value"}), "2 columns called"),
        (many, "limit is 200"),
        (huge, "limit is 10,000,000"),
    ]:
        with pytest.raises(InputError, match=message):
            prepare_data(data)


def test_labels_that_differ_in_case_are_refused():
    with pytest.raises(InputError, match="'IgA', 'iga'"):
        prepare_data(STUDY.assign(titre_type=["IgG", "IgG", "IgA", "iga"]))


def test_a_pile_up_with_no_limit_is_pointed_out():
    with pytest.warns(DataWarning, match="(?s)at 1280 for Ancestral.*upper_limit=1280") as caught:
        prepare_data(simulate_cohort(seed=1), lower_limit=20)
    assert caught[0].filename == __file__


def test_a_code_for_the_upper_limit_is_pointed_out():
    cohort = simulate_cohort(seed=1).replace({"value": {1280: 9999}})
    with pytest.warns(DataWarning, match='9999 looks like a code for "above 1300"'):
        prepare_data(cohort, lower_limit=20, upper_limit=9999)


def test_a_code_in_one_biomarker_alone_is_pointed_out():
    cohort = simulate_cohort(participants=200, lower_limit={"Ancestral": 5, "Variant": 80}, seed=1)
    with pytest.warns(DataWarning, match="no value of Variant lies between 5 and 80"):
        prepare_data(cohort.replace({"value": {80: 5}}), lower_limit=5, upper_limit=1280)


@pytest.mark.parametrize("participants", [5, 60, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_ordinary_data_give_no_warning(participants, seed, recwarn):
    cohort = simulate_cohort(participants=participants, truth=True, seed=seed)
    smooth = cohort["uncensored_value"]
    dilutions = np.clip(10 * 2 ** np.floor(np.log2(smooth / 10)), 5, 1280)
    prepare_data(cohort, lower_limit=20, upper_limit=1280)
    for values in (smooth, np.ceil(smooth)):
        prepare_data(cohort.assign(value=values), dilution=False)
    for values in (smooth, np.ceil(smooth), dilutions, dilutions.where(dilutions > 20, 5)):
        prepare_data(cohort.assign(value=values), lower_limit=5, upper_limit=1280, dilution=False)
    assert not recwarn.list
