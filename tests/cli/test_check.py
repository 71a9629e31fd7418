"""Reading files and options, none of which needs Stan."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.cli import options
from epikinetics_py.cli.option_values import arguments, read_priors

HEADER = "pid,day,last_exp_day,titre_type,value\n"
CLEAN = HEADER + "1,0,0,A,11\n1,20,0,A,300\n2,0,0,B,23\n2,30,0,B,170\n"


def write(text, name="titres.csv"):
    Path(name).write_text(text, encoding="utf-8")


def test_version(run):
    assert run("--version").stdout == f"epikinetics {ek.__version__}\n"


@pytest.mark.parametrize(
    "name", ["demo", "setup", "check", "fit", "predict", "report", "survival", "compare"]
)
def test_help_has_an_example(run, name):
    assert run(f"{name} --help").stdout.count(f"epikinetics {name}") >= 2


def test_starting_loads_nothing_slow():
    code = "import sys, epikinetics_py.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    slow = {"matplotlib", "plotnine", "xarray", "formulaic", "jinja2", "scipy.stats", "cmdstanpy"}
    assert not slow.intersection(loaded.split())


@pytest.mark.parametrize(
    "function",
    [
        *(ek.read_measurements, ek.prepare_data, ek.fit_epikinetics, ek.KineticsFit.predict),
        *(ek.prepare_survival_data, ek.fit_survival, ek.SurvivalFit.predict),
        *(ek.prepare_protection_data, ek.fit_protection, ek.compare),
    ],
)
def test_every_python_argument_has_an_option(function):
    _, *names = inspect.signature(function).parameters
    spelt_otherwise, no_effect = {"progress", "summary"}, {"threads_per_chain", "chunk_size"}
    assert set(names) - options.option_names() <= spelt_otherwise | no_effect


def test_a_wide_sheet_with_exposures_elsewhere(run):
    write(
        "Autumn\n\nSubject;Sampled;H1N1;H3N2\n007;15/09/2024;<10;1:20\n007;13/10/2024;320;ND\n"
        "7;18/09/2024;5;\n7;16/10/2024;>2560;160\n"
    )
    pd.DataFrame(
        {"Who": ["007", "7"], "Dosed": ["15/09/2024", "18/09/2024"], "Arm": ["a", "b"]}
    ).to_excel("doses.xlsx", index=False)
    out = run(
        "check titres.csv --id subject --time sampled --wide H1N1,H3N2 --codes ND=skip "
        "--codes '5=<10' --dilution 2 --exposures doses.xlsx --exposure-id who --exposure dosed "
        "--formula '~ arm' --covariate-parameters baseline --participant-parameters none"
    ).stdout
    for fact in (
        "Blank results skipped: +1",
        "Censoring: +0 none, 2 left, 1 right, 3 interval",
        "Observations: +6 from 2 participants",
        "Covariates act on: +baseline\n",
        "Participant effects: +none",
    ):
        assert re.search(fact, out)
    assert sorted(path.name for path in Path().iterdir()) == ["doses.xlsx", "titres.csv"]


@pytest.mark.parametrize(
    ("limit", "left"),
    [("25", 2), ("A=11 --lower-limit B=none", 1), ("A=300,B=23", 3), ("floor", 4), ("none", 0)],
)
def test_each_form_of_limit(run, limit, left):
    write(CLEAN.replace("\n", ",500\n").replace("value,500", "value,floor"))
    assert f" {left} left" in run(f"check titres.csv --lower-limit {limit}").stdout


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (CLEAN + "2,40,0,B,not done\n", r"--codes '[^']*=skip'"),
        (CLEAN + "2,40,0,B,ND\n", r"--codes 'ND=<10'"),
        (CLEAN + '2,40,0,B,"10,240"\n', r"--decimal \S"),
        (CLEAN + "2,-7,0,B,20\n", r"--pre-exposure \w+"),
        ("pid,day,titre_type,value\n1,0,A,11\n1,20,A,300\n", r"--no-exposure"),
    ],
)
def test_the_remedy_in_a_message_works_as_typed(run, text, remedy):
    write(text)
    message = run("check titres.csv", code=2).stderr
    assert "`" not in message
    run(f"check titres.csv {re.search(remedy, message)[0]}")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--lower-limit 2,560", "--lower-limit needs a number"),
        ("--lower-limit 5 --lower-limit A=3", "BIOMARKER=NUMBER for each"),
        ("--lower-limit A=3", "--lower-limit has no entry for the biomarkers 'B'"),
        ("--lower-limit A=3,A=4", "two values for 'A'"),
        ("--codes ND", "CODE=MEANING"),
        ("--codes ND=gone", "--codes for 'ND' cannot be 'gone'. Give skip for"),
        ("--wide A,,B", "empty entry"),
        ("--no-exposure --exposure day", "not both"),
        ("--priors basline=1,2", "--priors has an entry 'basline'"),
        ("--priors baseline=1", "as in --priors baseline=6,2"),
        ("--priors baseline=1,0", "--priors baseline.sd must be above 0"),
        ("--priors baseline=1,2 --priors baseline.sd=3", "more than once"),
        ("--priors participant_sd=1", "participant_sd needs a part after a dot"),
        ("--priors adaptive=1", "adaptive alone"),
        ("--priors baseline.A=1", "end the name in .mean or .sd"),
        ("--priors baseline.A=1,0", "--priors baseline.A.sd must be above 0"),
        ("--priors observation_sd.A=1 --no-noise-by-biomarker", "pass --noise-by-biomarker."),
        ("--priors waning_rate=0.01,0.01", "belongs to --curve one_slope"),
        ("--curve power_law --priors waning_scale=9,0", "--priors waning_scale.sd must be"),
        ("--noise t", "--noise must be one of"),
        ("--covariates-by-biomarker", "--covariates-by-biomarker is set, but --formula has no"),
        ("--formula '~ __import__(os)'", "--formula"),
        ("--threshold C=40", "--threshold has 'C'"),
        ("--horizon 3", "--horizon does not apply"),
        ("--chains 0", "--chains must be"),
        ("--lower-limt 3", "No such option"),
    ],
)
def test_a_slip_is_explained_and_leaves_nothing(run, extra, message):
    write(CLEAN)
    assert message in run(f"fit titres.csv --out a/b {extra}", code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["titres.csv"]


@pytest.mark.parametrize("name", ["check", "fit", "survival", "predict", "report"])
def test_a_missing_file_is_bad_input(run, name):
    assert "absent" in run(f"{name} absent.csv", code=2).stderr


def test_a_message_uses_the_files_own_column_names(run):
    write("pid,last_exp_day,titre_type,Result\n1,3,A,0\n1,20,A,300\n")
    line = "check titres.csv --value result --time last_exp_day --no-exposure"
    assert "line 2: result = 0" in run(line, code=2).stderr
    assert re.search("Time since exposure: +3 to 20", run(f"{line} --lower-limit 1").stdout)


def test_a_warning_is_one_plain_sentence(run):
    cohort = ek.simulate_cohort(seed=1, participants=20, lower_limit=None, upper_limit=None)
    cohort.to_csv("titres.csv", index=False)
    (warning,) = run("check titres.csv --dilution 2").stderr.splitlines()
    assert warning.startswith("Warning: The values of")
    assert warning.endswith("give them no --dilution.")
    assert run("check titres.csv --dilution none").stderr == ""


def test_each_automatic_option_can_be_set_or_left_to_the_data(run):
    cohort = ek.simulate_cohort(seed=1, dilution=2, observation_sd={"Ancestral": 0.3, "Variant": 2})
    cohort.to_csv("titres.csv", index=False)
    for flags in ("", "--priors auto --dilution auto --biomarker-correlation auto"):
        output = run(f"check titres.csv {flags}").stdout
        assert re.search(r"Auto noise_by_biomarker: +yes\. The noise SD of Variant", output)
        assert re.search(r"Auto dilution: +2\.", output)
    for flags, is_separate in [
        ("--noise-by-biomarker", True),
        ("--no-noise-by-biomarker", False),
        ("--defaults r", False),
    ]:
        output = run(f"check titres.csv {flags}").stdout
        assert "Auto noise_by_biomarker" not in output
        assert ("an SD for each biomarker" in output) == is_separate


def test_priors_match_pythons():
    texts = ["baseline=-1,2", "time_to_peak.mean=14", "participant_sd.baseline=1.5"]
    assert read_priors([*texts, "observation_sd=0.5"], ek.epikinetics_priors) == (
        ek.epikinetics_priors(
            baseline=(-1, 2),
            time_to_peak={"mean": 14},
            participant_sd={"baseline": 1.5},
            observation_sd=0.5,
        )
    )
    survival = read_priors(["by_column.ecog.ps=2=0,0.35"], ek.survival_priors)
    assert dict(survival.by_column) == {"ecog.ps=2": (0, 0.35)}


def test_adaptive_priors_and_those_by_biomarker_match_pythons():
    texts = ["adaptive", "baseline=6,2", "baseline.BA.2=2,1", "waning_scale.BA.2.mean=20"]
    assert read_priors([*texts, "participant_sd.baseline.BA.2=1.5"], ek.epikinetics_priors) == (
        ek.epikinetics_priors(
            adaptive=True,
            baseline={"mean": 6, "sd": 2, "BA.2": (2, 1)},
            waning_scale={"BA.2": {"mean": 20}},
            participant_sd={"baseline": {"BA.2": 1.5}},
        )
    )
    with pytest.raises(ek.InputError, match="NUMBER, not 'adaptive'"):
        read_priors(["adaptive"], ek.survival_priors)


def test_the_model_options_reach_the_model(run):
    ek.simulate_cohort(participants=8, visits=[-7, 14, 90], seed=1).to_csv("titres.csv")
    out = run(
        "check titres.csv --lower-limit 20 --upper-limit 1280 --formula '~ group' "
        "--curve power_law --noise student_t --noise-by-biomarker --covariates-by-biomarker "
        "--biomarker-correlation fitted --pre-exposure baseline --priors adaptive"
    ).stdout
    for fact in (
        *("Waning: +power law", "Noise: +Student-t, with an SD for each biomarker"),
        *("Covariate effects: +differ by biomarker", "Biomarker correlation: +fitted"),
        *("Before exposure: +a flat baseline, with 16 observations", "Priors: +adapted"),
    ):
        assert re.search(fact, out)


def test_lists_ranges_and_codes():
    asked = options.Predicting(times=["0:0.3:0.1,7", "9:10"], biomarkers=['"IgG, total", IgA'])
    assert arguments(asked) == {
        "times": [0, 0.1, 0.2, 0.3, 7, 9, 10],
        "biomarkers": ["IgG, total", "IgA"],
    }
    codes = arguments(options.Assay(codes=["5=<=40", "<=LOD=<10"]))["codes"]
    assert codes == {"5": "<=40", "<=LOD": "<10"}
    for bad in ("5:1", "0:1:0", "0:1e15", "0:1:1e-320", "nan"):
        with pytest.raises(ek.InputError, match="--times"):
            arguments(options.Predicting(times=[bad]))
