import json
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.covariates import read_covariates
from epikinetics_py.inputs.design import Design, build_design
from epikinetics_py.inputs.formula import parse_formula

rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "arm": ["low", "control", "high"] * 12,
        "sex": ["m"] * 18 + ["f"] * 18,
        "age": rng.uniform(20, 80, 36),
        "bmi": rng.uniform(18, 35, 36),
        "smoker": rng.integers(2, size=36),
    }
)


def design_of(formula, data=PEOPLE):
    parsed = parse_formula(formula)
    return build_design(parsed, read_covariates(data, parsed))


def by_column(matrix):
    return sorted(np.round(np.asarray(matrix, dtype=float).T, 9).tolist())


@pytest.mark.parametrize(
    "formula",
    [
        "~ arm + age",
        "~ arm * sex",
        "~ arm * log(age) + smoker",
        "~ arm / age",
        "~ sex + sex:arm",
        "~ (arm + age + bmi)**2 - age:bmi",
        "~ age + I(age**2) + I(bmi / age)",
        "~ arm * sex * age",
    ],
)
def test_the_columns_are_those_that_formulaic_builds(formula):
    expected = formulaic.model_matrix(formula, PEOPLE).drop(columns="Intercept")
    assert by_column(design_of(formula).original_matrix) == by_column(expected)


def test_names_and_labels():
    design = design_of("~ arm * sex + log( age )")
    assert design.names == ("armhigh", "armlow", "sexm", "log(age)", "armhigh:sexm", "armlow:sexm")
    assert design.labels[2:5] == ("sex=m", "log(age)", "arm=high:sex=m")
    columns = design.columns
    assert columns["label"].tolist()[2:5] == ["sex=m (vs f)", "log(age)", "armhigh:sexm"]
    assert columns["level"].notna().tolist() == [True] * 3 + [False] * 3
    assert (design.categorical, design.continuous) == (("arm", "sex"), ("age",))


def test_numbers_are_standardised_before_interactions():
    design = design_of("~ smoker * log(age)")
    logs, smoker = np.log(PEOPLE["age"]), PEOPLE["smoker"]
    z = (logs - logs.mean()) / logs.std()
    np.testing.assert_allclose(design.matrix, np.column_stack([smoker, z, smoker * z]), atol=1e-12)
    np.testing.assert_allclose(design.scales, [1, logs.std(), logs.std()])


def test_scales_return_coefficients_to_original_units():
    design = design_of("~ age + bmi + sex")
    outcome = 3 + design.original_matrix @ [0.1, -0.2, 2]
    fitted = np.linalg.lstsq(np.column_stack([np.ones(36), design.matrix]), outcome)[0]
    np.testing.assert_allclose(fitted[1:] / design.scales, [0.1, -0.2, 2])


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.integers(0, 35), min_size=1, max_size=6))
def test_any_rows_are_encoded_as_when_fitted_even_after_saving(rows):
    design = design_of("~ relevel(arm, ref='low') * scale(age) + I(bmi > 25) + factor(smoker)")
    restored = Design.from_record(json.loads(json.dumps(design.to_record())), PEOPLE)
    np.testing.assert_allclose(restored.encode(PEOPLE.iloc[rows]), design.matrix[rows])
    assert restored.labels == design.labels
    assert design.labels[:2] == ("arm=control", "arm=high")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["Vaccine", "placebo"], ("placebo", "Vaccine")),
        (pd.array(["b", "a"], dtype="string"), ("a", "b")),
        (pd.Categorical(["a", "b"], ["unused", "b", "a"], ordered=True), ("b", "a")),
        ([True, False], (False, True)),
        (pd.cut([70, 30], [0, 50, 99]), ("(0, 50]", "(50, 99]")),
    ],
)
def test_levels(values, levels):
    data = pd.DataFrame({"g": values})
    design = design_of("~ g", data)
    assert design.levels["g"] == levels
    assert design.encode(data).tolist() == design.matrix.tolist() == [[1], [0]]


def test_awkward_column_names():
    data = PEOPLE.set_axis(["study arm", "class", "ecog.ps", "log", "_0"], axis="columns")
    design = design_of("~ `study arm` + class + log(ecog.ps) + I(log^2 + _0)", data)
    assert design.labels[1:] == ("study arm=low", "class=m", "log(ecog.ps)", "I(log^2 + _0)")
    np.testing.assert_allclose(design.original_matrix[:, -1], data["log"] ** 2 + data["_0"])


def test_grids():
    data = PEOPLE[(PEOPLE["arm"] != "high") | (PEOPLE["sex"] == "f")]
    design = design_of("~ arm + log(age) + sex", data)
    observed = design.grid()
    assert list(observed) == ["profile", "arm", "age", "sex"]
    assert observed["arm"].tolist() == ["low", "control", "low", "control", "high"]
    assert set(observed["age"]) == {data["age"].median()}
    full = design.grid(categorical="cartesian", continuous="mean")
    assert full["arm"].tolist() == ["control", "high", "low"] * 2
    assert full["sex"].tolist() == ["f"] * 3 + ["m"] * 3
    assert set(full["age"]) == {data["age"].mean()}


def test_no_covariates():
    design = design_of("~ 1")
    assert design.matrix.shape == (36, 0)
    assert design.grid(categorical="cartesian").to_dict("list") == {"profile": [1]}
    assert design.encode(design.grid()).shape == (1, 0)


def test_newdata_is_renumbered_and_keeps_duplicates():
    newdata = pd.DataFrame({"profile": 9, "other": 1, "sex": ["m", "m"]}, index=[5, 5])
    checked = design_of("~ sex").check_newdata(newdata)
    assert checked.to_dict("list") == {"profile": [1, 2], "sex": ["m", "m"]}


@pytest.mark.parametrize(
    ("newdata", "message"),
    [
        ({"sex": ["x"], "age": [30]}, "(?s)sex = 'x'.*'f', 'm'"),
        ({"sex": [1], "age": [30]}, "sex = 1"),
        ({"sex": [None], "age": [30]}, "'sex' is missing"),
        ({"sex": ["f"], "age": ["old"]}, "not a number"),
        ({"sex": ["f"], "age": [0]}, "not a finite number"),
        ({"sex": ["f"]}, "column 'age'"),
        ({}, "no rows"),
    ],
)
def test_bad_newdata(newdata, message):
    with pytest.raises(InputError, match=message):
        design_of("~ sex + log(age)").check_newdata(pd.DataFrame(newdata))


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("age ~ sex", {}, "one-sided"),
        ("~ 0 + sex", {}, "intercept"),
        ("~ sex - 1", {}, "intercept"),
        ("~ agee", {}, "Did you mean 'age'"),
        ("~ sex + (1 | arm)", {}, "Random effects"),
        ("~ .", {}, "cannot be read"),
        ("~ age^2", {}, r"inside I\(\)"),
        ("~ age bmi", {}, "backticks"),
        ("~ poly(age, 2)", {}, "may use"),
        ("~ print(age)", {}, "may use"),
        ("~ I(age.sum())", {}, "may use"),
        ("~ I([age][0])", {}, "may use"),
        ("~ log(age", {}, "never closed"),
        ("~ (age + bmi + sex)^30", {}, "too many terms"),
        ("~ log(sex)", {}, "not a number"),
        ("~ log(smoker)", {}, "not a finite number"),
        ("~ relevel(sex, ref='F')", {}, "Did you mean 'f'"),
        ("~ sex", {"sex": "f"}, "for everyone"),
        ("~ I(age > 0)", {}, "determined by the intercept"),
        ("~ smoker + non", {"non": 1 - PEOPLE["smoker"]}, "'non' .* the intercept, 'smoker'"),
        ("~ sex:arm", {}, r"a\*b"),
        ("~ age", {"age": np.nan}, "missing in 36 rows"),
        ("~ age", {"age": np.inf}, "infinite"),
        ("~ age", {"age": [*map(str, range(35)), "unknown"]}, "row 35: age = 'unknown'"),
        ("~ sex", {"sex": ["f", "f ", "m"] * 12}, "only in spaces"),
        ("~ sex + sexm", {"sexm": PEOPLE["age"]}, "two design columns"),
        ("~ factor(age) * factor(bmi)", {}, "limit is 200"),
    ],
)
def test_refusals(formula, changes, message):
    with pytest.raises(InputError, match=message):
        design_of(formula, PEOPLE.assign(**changes))


PIECES = [*"+-*/:^()~`|,.01 2'=", "age", "sex", "arm", "log(", "I(", "factor(", "%in%", " + ", "**"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_formula_gives_a_full_rank_design_or_our_own_error(formula):
    try:
        matrix = design_of(formula).matrix
    except InputError:
        return
    assert np.linalg.matrix_rank(np.column_stack([np.ones(36), matrix])) == matrix.shape[1] + 1


def test_a_record_is_held_to_the_same_transforms():
    record = design_of("~ age").to_record() | {"terms": [["print(age)"]]}
    with pytest.raises(InputError, match="may use"):
        Design.from_record(record, PEOPLE)


def test_a_plain_sum_does_not_import_formulaic():
    program = (
        "import sys; from epikinetics_py.inputs.formula import parse_formula as parse;"
        "parse('~ 1'); parse('~ a + log(b)'); sys.exit('formulaic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
