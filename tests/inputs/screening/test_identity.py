"""Whose a row is, which assay it is of, and whether it was measured."""

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.messages import Argument


def test_rows_for_each_visit_are_not_people(people, catch_error):
    earlier = people.assign(time=people["time"] // 2, event=0)
    visits = pd.concat([earlier, people], ignore_index=True).rename(columns={"pid": "Subject ID"})
    assert catch_error(ek.prepare_survival_data, visits).column == "Subject ID"
    spans = visits.assign(start=np.append(np.zeros(40), earlier["time"]))
    assert ek.prepare_survival_data(spans, entry="start").summary()["events"].sum() == 18


def test_sites_may_number_their_own_people(people):
    table = people.assign(pid=people.index % 20, site=people.index // 20)
    assert len(ek.prepare_survival_data(table).data) == 40


@pytest.mark.parametrize("copied_count", [40, 25])
def test_pasted_follow_up_without_ids_is_refused(people, catch_error, copied_count):
    table = pd.concat([people, people[:copied_count]], ignore_index=True).drop(columns="pid")
    assert catch_error(ek.prepare_survival_data, table).remedies[0].value == "repeated_rows"


def test_two_assays_of_one_antigen_are_not_pooled(titres, prepare, catch_error):
    second = titres.assign(
        value=titres["value"].to_numpy()[::-1].round(1) + 0.01, method="pseudovirus"
    )
    table = pd.concat([titres.assign(method="live virus"), second], ignore_index=True)
    assert catch_error(prepare, table).remedies[0] == Argument(
        "biomarker", ["titre_type", "method"]
    )
    both = prepare(table, biomarker=["titre_type", "method"])
    assert both.biomarkers == ("H1 live virus", "H1 pseudovirus")


def test_numbered_replicates_pass_unless_their_levels_differ(titres, prepare, catch_error):
    noise = 2 ** np.random.default_rng(1).normal(0, 0.3, 200)

    def add_replicate(factor):
        second = titres.assign(value=titres["value"] * noise * factor, run=2)
        return pd.concat([titres.assign(run=1), second], ignore_index=True)

    assert len(prepare(add_replicate(1)).data) == 400
    assert catch_error(prepare, add_replicate(10)).column == "run"


def test_isotypes_at_different_visits_are_not_one_biomarker(titres, prepare, catch_error):
    table = titres.assign(ig=np.where(titres["day"] < 30, "IgM", "IgG"))
    assert catch_error(prepare, table).column == "ig"


def test_levels_that_differ_in_case_are_refused_but_genotypes_are_not(people, catch_error):
    people.loc[3, "arm"] = "Vaccine"
    assert catch_error(ek.prepare_survival_data, people, "~ arm").column == "arm"
    people["genotype"] = np.resize(["AA", "Aa", "aa"], 40)
    assert len(ek.prepare_survival_data(people, "~ genotype").design.names) == 2


@pytest.mark.parametrize("label", ["vaccine.", "**vaccine**", "vacine", "vaccine (late)"])
def test_a_stray_spelling_is_no_group_or_biomarker(people, titres, prepare, catch_error, label):
    people.loc[3, "arm"] = label
    assert catch_error(ek.prepare_survival_data, people, "~ arm").rows == [3]
    titres["titre_type"] = np.where(titres.index == 9, label, "vaccine")
    assert catch_error(prepare, titres).rows == [9]


@pytest.mark.parametrize("labels", [("Group A", "Group B"), ("vaccinated", "unvaccinated")])
def test_a_rare_group_with_a_similar_name_passes(people, labels):
    people["arm"] = np.where(people.index < 2, labels[1], labels[0])
    assert len(ek.prepare_survival_data(people, "~ arm").design.names) == 1


def test_ids_that_pandas_merged_are_refused(titres, tmp_path, prepare, catch_error):
    titres["pid"] = np.repeat([f"1.{index + 1}" for index in range(40)], 5)
    titres.to_csv(tmp_path / "a.csv", index=False)
    assert set(catch_error(prepare, pd.read_csv(tmp_path / "a.csv")).values) == {1.1, 1.2, 1.3, 1.4}
    assert len(prepare(ek.read_measurements(tmp_path / "a.csv", exposure=None)).participants) == 40


def test_numbered_labels_in_a_text_file_stay_distinct_and_measurements_stay_numbers(tmp_path):
    rows = [
        f"{day},1,{ward},{weight}"
        for day, ward, weight in [(5, "2.1", "70.5"), (6, "2.10", "70.50")]
    ]
    (tmp_path / "a.csv").write_text("\n".join(["time,event,ward,weight", *rows]))
    table = ek.read_follow_up(tmp_path / "a.csv")
    assert (table["ward"].tolist(), table["weight"].tolist()) == (["2.1", "2.10"], [70.5, 70.5])


@pytest.mark.parametrize(
    ("name", "derived", "measured"), [("DTYPE", "AVERAGE", None), ("is_imputed", True, False)]
)
def test_derived_rows_are_refused(titres, prepare, catch_error, name, derived, measured):
    titres[name] = np.where(titres.index % 25 == 4, derived, measured)
    assert catch_error(prepare, titres).rows == list(range(4, 200, 25))


def test_results_carried_forward_with_no_flag_are_refused(titres, prepare, catch_error):
    lost = (titres["day"] > 28) & (titres.index < 40)
    table = titres.assign(value=titres["value"].mask(lost).ffill())
    assert catch_error(prepare, table).rows == titres.index[lost].tolist()


def test_one_pasted_plate_is_refused(titres, prepare, catch_error):
    table = pd.concat([titres, titres[50:65]], ignore_index=True)
    assert catch_error(prepare, table).rows == list(range(200, 215))
    dropped, kept = (prepare(table, duplicates=use).account for use in ("drop", "keep"))
    assert (dropped.kept, dropped.duplicates_dropped, dropped.removed) == (200, 15, 0)
    assert (kept.kept, kept.duplicates) == (215, 15)


def test_a_join_that_tripled_dilution_titres_is_refused(titres, prepare, catch_error):
    titres["value"] = 2 ** np.floor(np.log2(titres["value"]))
    error = catch_error(prepare, titres.loc[titres.index.repeat(3)], dilution=2)
    assert error.arguments == ("duplicates",)


def test_dilution_replicates_that_mostly_agree_pass(titres, prepare):
    noise = np.random.default_rng(2).normal(0, 0.2, 400)
    table = titres.loc[titres.index.repeat(2)]
    table = table.assign(value=2 ** np.floor(np.log2(table["value"]) + noise))
    assert prepare(table, dilution=2).account.duplicates > 140
