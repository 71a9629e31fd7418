"""Each file in tests/cases that could be misread, through Python and the command line."""

import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import epikinetics_py as ek
from epikinetics_py.cli.main import app

pytestmark = pytest.mark.usefixtures("cases")

DATED = {"time": "sampled", "exposure": "vaccinated"}
SDTM = {"id": "USUBJID", "time": "ISDY", "exposure": "DOSEDY", "biomarker": "ISTESTCD"}
SDTM |= {"lower_limit": "ISLLOQ"}
PREPARATION_OPTIONS = ("formula", "dilution", "duplicates")


def prepare_titres(path, exposure=None, **options):
    preparing = {name: options.pop(name) for name in PREPARATION_OPTIONS if name in options}
    table = ek.read_measurements(path, exposure=exposure, quiet=True, **options)
    return ek.prepare_data(table, scale=options.get("scale", "natural"), **preparing)


def fit_titres(path, **options):
    return ek.fit_epikinetics(prepare_titres(path, **options), seed=1, progress=False)


def prepare_events(path, formula="~ 1", time="time", event="event", **options):
    table = ek.read_follow_up(path, time=time, event=event, quiet=True)
    return ek.prepare_survival_data(table, formula, time=time, event=event, **options)


def prepare_joint(path, events, origin=None, **options):
    titres = prepare_titres(path, **options)
    return ek.prepare_protection_data(titres, pd.read_csv(events), origin=origin)


def run_command(function, path, options, expected_code):
    """Run the command that does what ``function`` does, with the same options."""
    words = ["survival" if function is prepare_events else "check", path]
    if function is not prepare_events and "exposure" not in options:
        words.append("--no-exposure")
    for name, value in options.items():
        texts = [",".join(value) if isinstance(value, list) else str(value)]
        if isinstance(value, dict):
            texts = [f"{key}={item or 'skip'}" for key, item in value.items()]
        words += [word for text in texts for word in (f"--{name.replace('_', '-')}", text)]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == expected_code, f"{shlex.join(words)}\n{result.output}"
    return result.output


# The function, file and options; then the rows, and the text in Python and on the command line.
# fmt: off
REFUSED = [
    (prepare_events, "a01_adtte.csv", {"formula": "~ TRTP", "time": "AVAL", "event": "CNSR"},
     49, "event_value=0", "--event-value 0"),
    (fit_titres, "a02_cens.csv", {"censoring": "CENS", "lower_limit": 10, "upper_limit": 5120},
     50, "CENS = 1, value = 0", "--censoring-codes 1=left"),
    (fit_titres, "a02_cens.csv", {"censoring": "CENS", "lower_limit": 10},
     50, "censoring_codes={1: 'left'}", "CENS = 1, value = 0"),
    (fit_titres, "a03_log10.csv", {"value": "log10_titre"}, 180, "scale='log10'", "--scale log10"),
    (fit_titres, "a03_log10.csv", {"value": "log10_titre", "scale": "log2"},
     180, "scale='log10'", "--scale log10"),
    (fit_titres, "a04_na_left.csv", {"codes": {"NA": None}},
     50, "censoring='status'", "--censoring status"),
    (prepare_events, "a05_repeated_ids.csv", {}, 60, "'pid' has 20 different ids", "'P001'"),
    (fit_titres, "a06_antigen_isotype.csv", {"biomarker": "antigen"},
     120, "biomarker=['antigen', 'isotype']", "--biomarker antigen,isotype"),
    (fit_titres, "a07_year_typo.csv", DATED, [35], "2051", "line 35"),
    (prepare_joint, "a08_titres.csv", {"events": "a08_events.csv"},
     117, "origin='dose_day'", "--origin dose_day"),
    (fit_titres, "a09_sdtm_is.csv", SDTM | {"value": "ISSTRESN"},
     50, "value='ISSTRESC'", "--value ISSTRESC"),
    (fit_titres, "a10_day_fractions.xlsx", {"dilution": 2},
     120, "(60 + 80) / 1440", "--codes 0.097"),
    (fit_titres, "a11_thousands.csv", {"dilution": 2}, 34, "decimal=','", "--decimal ,"),
    (prepare_events, "a12_arm_codes.csv", {"formula": "~ arm"}, 120, "factor(arm)", "factor(arm)"),
    (prepare_events, "a12_age_999.csv", {"formula": "~ age"}, [12, 52, 92], "999", "line 92"),
    (fit_titres, "a13_hidden_rows.xlsx", {},
     list(range(122, 142)), "hidden_rows='skip'", "--hidden-rows skip"),
    (fit_titres, "a13_second_sheet.xlsx", {}, 0, "'Run 2'", "--sheet 'Run 1'"),
    (prepare_events, "a13_date_serials.xlsx", {"time": "end_date"}, 40, "`origin`", "--origin"),
    (fit_titres, "a14_cached_zero.xlsx", {"lower_limit": 2}, 0, "30 formulas", "'D4'"),
    (fit_titres, "b17_pasted_twice.csv", {},
     list(range(152, 302)), "duplicates='drop'", "--duplicates drop"),
    (fit_titres, "b18_half_limit.csv", {}, 52, "codes={5: '<10'}", "--codes '5=<10'"),
    (fit_titres, "b18_half_limit.csv", {"dilution": 2},
     52, "codes={5: '<10'}", "--lower-limit none"),
    (fit_titres, "b19_id_case.csv", {}, 40, "'P001', 'p001'", "--confirm label_variants"),
    (prepare_events, "placeholder-end-date.csv", {"time": "ended", "origin": "dosed"},
     [4], "'ended'", "2099-12-31"),
    (prepare_events, "age-missing-code.csv", {"formula": "~ arm + age"},
     [12, 47, 82, 123, 152, 189], "-99", "189"),
    (fit_titres, "mixed-units.csv", {}, 60, "'IgG' the units 'AU/mL', 'BAU/mL'", "'unit'"),
    (fit_titres, "carried-forward-rows.csv", {}, 24, "'DTYPE'", "LOCF"),
    (prepare_joint, "outcome-covariate-titres.csv",
     {"events": "outcome-covariate-events.csv", "formula": "~ infected"},
     64, "'infected' equals the outcome", "'infected' equals the outcome"),
]
# The file and the options that its error proposes; then its twin and the twin's options.
REMEDIED = [
    ("a02_cens.csv", {"censoring": "CENS", "censoring_codes": {1: "left"}, "lower_limit": 10},
     "a02_twin.csv", {}),
    ("a03_log10.csv", {"value": "log10_titre", "scale": "log10"}, "a03_twin.csv", {}),
    ("a04_na_left.csv", {"censoring": "status", "lower_limit": 10, "codes": {"NA": None}},
     "a02_twin.csv", {}),
    ("a04_na_left.csv", {"censoring": "status", "lower_limit": 10}, "a02_twin.csv", {}),
    ("a09_sdtm_is.csv", SDTM | {"value": "ISSTRESC"}, "a02_twin.csv", {}),
    ("a11_thousands.csv", {"decimal": ",", "dilution": 2}, "a10_twin.csv", {"dilution": 2}),
    ("a13_hidden_rows.xlsx", {"hidden_rows": "skip"}, "a13_twin.csv", {}),
    ("b17_pasted_twice.csv", {"duplicates": "drop"}, "b17_twin.csv", {}),
    ("b18_half_limit.csv", {"codes": {5: "<10"}, "dilution": 2}, "b18_twin.csv", {"dilution": 2}),
]
# fmt: on


def assert_same_intervals(prepared, expected):
    columns = ["participant_index", "time_since_exposure", "interval_lower", "interval_upper"]
    np.testing.assert_allclose(prepared.data[columns], expected.data[columns], atol=1e-4)


@pytest.mark.parametrize(("function", "path", "options", "rows", "python", "shell"), REFUSED)
def test_a_misread_is_refused(function, path, options, rows, python, shell, catch_error):
    error = catch_error(function, path, **options)
    assert python in str(error)
    assert (error.rows if isinstance(rows, list) else len(error.rows)) == rows
    assert shell in run_command(function, path, options, expected_code=2)


@pytest.mark.parametrize(("path", "options", "twin", "twin_options"), REMEDIED)
def test_the_remedy_gives_the_twins_data(path, options, twin, twin_options):
    expected = prepare_titres(twin, **twin_options)
    assert_same_intervals(prepare_titres(path, **options), expected)
    counts = ", ".join(f"{count} {kind}" for kind, count in expected.account.censoring.items())
    assert counts in run_command(fit_titres, path, options, expected_code=0)


def test_day_fractions_convert_back_with_the_proposed_codes(catch_error):
    (codes,) = catch_error(prepare_titres, "a10_day_fractions.xlsx", dilution=2).remedies[:1]
    options = {"codes": codes.value, "dilution": 2}
    prepared = prepare_titres("a10_day_fractions.xlsx", **options)
    assert_same_intervals(prepared, prepare_titres("a10_twin.csv", dilution=2))
    run_command(fit_titres, "a10_day_fractions.xlsx", options, expected_code=0)


def test_two_columns_name_a_biomarker():
    options = {"biomarker": ["antigen", "isotype"]}
    table = pd.read_csv("a06_antigen_isotype.csv")
    for prepared in (
        prepare_titres("a06_antigen_isotype.csv", **options),
        ek.prepare_data(table, exposure=None, **options),
    ):
        baselines = prepared.data.query("time_since_exposure == 0").groupby(
            "biomarker", observed=True
        )["value"]
        assert baselines.median().to_dict() == pytest.approx(
            {"Spike IgG": 128, "Spike IgA": 8}, rel=0.35
        )
    output = run_command(fit_titres, "a06_antigen_isotype.csv", options, expected_code=0)
    assert "Spike IgG, Spike IgA" in output


def test_text_labels_stay_distinct():
    table = ek.read_measurements("a13_labels.xlsx", exposure=None, quiet=True)
    sizes = table.groupby("site", observed=True)["pid"].nunique().to_dict()
    assert sizes == dict.fromkeys(["1.1", "1.2", "1.10", "1.11"], 5)
    output = run_command(fit_titres, "a13_labels.xlsx", {"formula": "~ site"}, expected_code=2)
    assert "factor(site)" in output
    assert len(ek.prepare_data(table, "~ factor(site)").design.names) == 3


def test_labels_that_differ_in_case_are_never_two_biomarkers(catch_error):
    assert prepare_titres("b19_label_case.csv").biomarkers == ("PT",)
    error = catch_error(ek.prepare_data, pd.read_csv("b19_label_case.csv"), exposure=None)
    assert "'PT', 'Pt'" in str(error)


def test_the_reader_refuses_repeated_ids(catch_error):
    assert catch_error(ek.read_follow_up, "a05_repeated_ids.csv", id="pid").column == "pid"


def test_event_remedies_give_the_true_counts():
    adam = prepare_events("a01_adtte.csv", time="AVAL", event="CNSR", event_value=0).summary()
    assert adam["events"].sum() == 71
    serials = prepare_events("a13_date_serials.xlsx", time="end_date", origin="enrolled").summary()
    assert (serials["events"].sum(), serials["time_at_risk"].sum()) == (29, 8553)


def test_an_origin_joins_study_days_to_days_since_exposure():
    options = {"events": "a08_events.csv", "origin": "dose_day"}
    joined = prepare_joint("a08_titres.csv", **options)
    twin = prepare_joint("a08_titres.csv", "a08_events_twin.csv")
    pd.testing.assert_frame_equal(joined.follow_up, twin.follow_up)
    assert (len(joined.kept_out), joined.events.exit.max()) == (171, 240)
    assert "171 measurements" in run_command(prepare_joint, "a08_titres.csv", options, 0)


@pytest.mark.parametrize("events", ["same-day-events.csv", "same-day-events-dates.csv"])
def test_a_sample_on_the_date_of_infection_is_kept_out(events):
    options = {"events": events, "exposure": "last_exp_day"}
    assert len(prepare_joint("same-day-titres.csv", **options).kept_out) == 64
    assert "64 measurements" in run_command(prepare_joint, "same-day-titres.csv", options, 0)
