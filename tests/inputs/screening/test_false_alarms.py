"""Clean data pass every check."""

import os
from pathlib import Path

import pandas as pd
import pytest

import epikinetics_py as ek
from validation.false_alarms import find_false_alarms

LEGACY = {"formula": "~ infection_history + exp_num", "exposure": "last_exp_day"}
CDISC = {"id": "USUBJID", "time": "ISDY", "biomarker": "ISTESTCD", "value": "ISSTRESC"}


def read_public_table(name):
    if not (directory := os.environ.get("EPIKINETICS_DATA_DIR")):
        pytest.skip("EPIKINETICS_DATA_DIR does not name a directory of the public data sets")
    table = pd.read_csv(Path(directory) / f"{name}.csv", sep=" " if name == "anderson" else ",")
    if name == "ferrets":
        steps = table["log2_titre"]
        table = table.assign(low=steps.where(steps > 0), high=(steps + 1).where(steps < 12))
    if name == "abd":
        exposures = read_public_table("abd_exposures").drop_duplicates("pid", keep=False)
        table = table.merge(exposures.rename(columns={"day": "exposed"}))
    if name == "adis_vaccine":
        table = table[table["PARAMCD"] == table["ISTESTCD"] + "F"]
    return table.dropna(subset=["ISSTRESC", "ISDY"]) if "ISDY" in table else table


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("delta", LEGACY | {"lower_limit": 5, "upper_limit": 2560}),
        ("delta", LEGACY | {"lower_limit": 40, "upper_limit": 2560}),
        ("ba2", LEGACY | {"lower_limit": 40, "upper_limit": 2560}),
        (
            "sees",
            {
                "formula": "~ bldculres",
                "id": "person_id",
                "time": "dayssincefeveronset",
                "biomarker": "antigen_iso",
                "value": "result",
                "lower_limit": 0.25,
            },
        ),
        (
            "juba",
            {
                "formula": "~ age_group",
                "exposure": "dose1_day",
                "biomarker": "serotype",
                "value": "titre",
                "codes": {5: "<10"},
                "dilution": 2,
            },
        ),
        ("abd", {"formula": "~ type", "exposure": "exposed", "pre_exposure": "baseline"}),
        (
            "ferrets",
            {
                "formula": "~ factor(group)",
                "biomarker": "strain",
                "scale": "log2",
                "lower_bound": "low",
                "upper_bound": "high",
            },
        ),
        ("is_vaccine", CDISC),
        ("adis_vaccine", CDISC),
    ],
)
def test_public_titres_pass(name, options, prepare):
    table = read_public_table(name)
    assert len(prepare(table, **options).data) == len(table)


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("veteran", "~ karno + age + trt + diagtime + prior + celltype", {"event": "status"}),
        ("heart", "~ transplant + age + year + surgery", {"time": "stop", "entry": "start"}),
        ("bc", "~ group", {"time": "recyrs", "event": "censrec"}),
        ("ovarian", "~ age + rx + ecog.ps + resid.ds", {"time": "futime", "event": "fustat"}),
        ("anderson", "~ Rx + logWBC + sex", {"time": "t", "event": "status"}),
        ("adtte_onco", "~ AGE + SEX + ARM", {"time": "AVAL", "event": "CNSR", "event_value": 0}),
    ],
)
def test_public_follow_up_passes(name, formula, options):
    table = read_public_table(name)
    table = table.query("PARAMCD == 'PFS'") if "PARAMCD" in table else table
    assert len(ek.prepare_survival_data(table, formula, **options).data) == len(table)


def test_simulated_studies_pass():
    assert find_false_alarms(range(100)) == {}
