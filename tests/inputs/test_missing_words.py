"""A file's words for "missing" never pass for a group or an outcome."""

import pytest

import epikinetics_py as ek
from epikinetics_py.inputs.table_files import read_table

WORDS = ["NA", "N/A", "#N/A", "NULL", "na", "."]


@pytest.fixture
def titres(tmp_path):
    def read(word):
        rows = [
            f"{pid},{day},0,{marker},{10 + 7 * pid + day},{arm}"
            for pid, arm in enumerate(["placebo", "vaccine", word] * 2)
            for day in (0, 30)
            for marker in ("HA", "NA")
        ]
        path = tmp_path / "titres.csv"
        path.write_text("\n".join(["pid,day,last_exp_day,titre_type,value,arm", *rows]))
        return ek.read_measurements(path, quiet=True)

    return read


@pytest.mark.parametrize("word", WORDS)
def test_a_missing_category_is_refused_by_line(titres, word):
    table = titres(word)
    with pytest.raises(ek.InputError, match=r"(?s)'arm'.*in 8 lines:\n  line 10.*North America"):
        ek.prepare_data(table, "~ arm")
    with pytest.raises(ek.InputError, match="word for a missing value"):
        ek.prepare_data(table.reset_index(drop=True), "~ factor(arm)")


def test_na_can_be_a_biomarker_or_a_declared_level(titres):
    table = titres("NA")
    assert set(ek.prepare_data(table).observations["biomarker"]) == {"HA", "NA"}
    declared = ek.prepare_data(table.astype({"arm": "category"}), "~ arm")
    assert set(ek.prediction_grid(declared)["arm"]) == {"NA", "placebo", "vaccine"}


@pytest.mark.parametrize("word", WORDS)
def test_a_missing_outcome_is_not_censoring_unless_declared(tmp_path, word):
    (tmp_path / "a.csv").write_text(f"time,event\n1,died\n2,alive\n3,{word}\n")
    table = read_table(tmp_path / "a.csv").data
    with pytest.raises(ek.InputError, match=r"(?s)missing value in 1 line:\n  line 4"):
        ek.prepare_survival_data(table, event_value="died")
    prepared = ek.prepare_survival_data(table, event_value="died", censored_value=["alive", word])
    assert prepared.summary()["right_censored"].item() == 2
