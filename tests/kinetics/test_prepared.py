import json
import pickle
from types import SimpleNamespace

import pandas as pd
import pytest

from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.prepared import PreparedData, epikinetics_data
from epikinetics_py.kinetics.priors import epikinetics_priors
from epikinetics_py.kinetics.simulate import simulate_cohort

TABLES = (
    *("observations", "participants", "participant_data"),
    *("model_frame", "model_matrix", "input_data"),
)


def cohort():
    table = simulate_cohort(participants=8, seed=1)
    return table.assign(age=20.0 + table["pid"] ** 2, name="private")


def prepare(table, formula="~ group * log(age)"):
    priors = epikinetics_priors(baseline=(4, 1))
    return prepare_data(
        table,
        formula,
        lower_limit="lower_limit",
        upper_limit=1280,
        reference_value=5,
        priors=priors,
    )


def assert_same(one, other):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
    assert one.to_record()[1] == other.to_record()[1]
    assert one.design.matrix.tolist() == other.design.matrix.tolist()
    assert repr(one.summary()) == repr(other.summary())


@pytest.mark.parametrize("formula", ["~ 1", "~ group * log(age)"])
def test_the_record_restores_everything(formula):
    prepared = prepare(cohort(), formula)
    tables, metadata = prepared.to_record()
    metadata = json.loads(json.dumps(metadata, allow_nan=False))
    assert_same(PreparedData.from_record(tables, metadata), prepared)
    assert_same(pickle.loads(pickle.dumps(prepared)), prepared)
    with pytest.raises(InputError, match="newer version"):
        PreparedData.from_record(tables, metadata | {"curve": "unknown"})


def test_a_participant_may_have_no_rows():
    tables, metadata = prepare(cohort()).to_record()
    tables["observations"] = tables["observations"].query("participant_index < 8").reset_index()
    prepared = PreparedData.from_record(tables, metadata)
    assert prepared.participants["observation_count"].tolist()[7:] == [0]
    assert prepared.summary().participant_observations["min"] == 0


def test_editing_tables_afterwards_changes_nothing():
    table = cohort()
    prepared = prepare(table)
    handed_out = [getattr(prepared, name) for name in TABLES]
    for frame in (table, *handed_out, *prepared.to_record()[0].values()):
        frame.iloc[0] = frame.iloc[-1]
        frame["extra"] = 1
    with pytest.raises(ValueError, match="read-only"):
        prepared.design.matrix[0] = 9
    assert_same(prepared, prepare(cohort()))


def test_only_what_the_model_uses_is_kept():
    table = cohort().astype({"pid": "category"}).set_index("name", drop=False)
    kept = prepare(table[table["pid"] != 1]).input_data
    assert set(kept) == set(table) - {"name", "upper_limit"}
    assert isinstance(kept.index, pd.RangeIndex)
    assert 1 not in kept["pid"].cat.categories


def test_the_model_matrix_is_in_original_units():
    matrix = prepare(cohort(), "~ age").model_matrix
    assert matrix["age"].to_dict() == {pid: 20 + pid**2 for pid in range(1, 9)}


def test_accessors_take_a_fit_but_not_a_raw_table():
    prepared = prepare(cohort())
    assert epikinetics_data(SimpleNamespace(prepared=prepared)).equals(prepared.data)
    with pytest.raises(InputError, match="prepare_data"):
        epikinetics_data(cohort())


def test_labels_stay_text_in_notebooks():
    table = cohort().replace({"titre_type": {"Variant": "<b>x</b>"}})
    prepared = prepare(table.assign(group=table["pid"].mod(2).map({0: "<b>y", 1: "<b>z"})))
    for shown in (prepared, prepared.summary()):
        assert "<b>x</b>" in repr(shown)
        assert "&lt;b&gt;x" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
