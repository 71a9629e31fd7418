"""Save a small fit of each model in the present format, for tests/saved/ to open ever after.

    python scripts/save_example_fits.py

Run it once for each new format version. It never replaces the files of an earlier one.
"""

import runpy
import warnings
from pathlib import Path

import epikinetics_py as ek
from epikinetics_py.engine.storage import FORMAT_VERSION

SAVED = Path(__file__).parents[1] / "tests" / "saved"
BRIEF = {"chains": 2, "iter_sampling": 20, "seed": 1, "progress": False}


def fits():
    limits = {"lower_limit": 20, "upper_limit": 1280}
    infections = {"baseline_hazard": 0.01}
    cohort, events = ek.simulate_cohort(
        participants=12, visits=[0, 14, 60, 200], infections=infections, seed=1
    )
    titres = ek.prepare_data(cohort, "~ group", **limits)
    yield "kinetics", ek.fit_epikinetics(titres, **BRIEF)

    typed = ek.simulate_cohort(participants=8, visits=[-20, 14, 60, 200], dilution=2, seed=2)
    every_option = ek.prepare_data(
        typed,
        "~ group",
        dilution=2,
        curve="power_law",
        noise="student_t",
        noise_by_biomarker=True,
        covariates_by_biomarker=True,
        biomarker_correlation="fitted",
        pre_exposure="baseline",
        priors="adaptive",
    )
    yield "kinetics-options", ek.fit_epikinetics(every_option, **BRIEF)

    follow_up = ek.prepare_survival_data(events, formula="~ group")
    yield "survival", ek.fit_survival(follow_up, breaks=[60], **BRIEF)

    joint = ek.prepare_protection_data(titres, events, biomarker="Variant", formula="~ group")
    yield "protection", ek.fit_protection(joint, breaks=["2024-05-01"], **BRIEF)


def main():
    warnings.simplefilter("ignore", ek.EpikineticsWarning)
    results = runpy.run_path(str(SAVED / "test_saved_fits.py"))["results"]
    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir()
    for name, fit in fits():
        fit.save(folder / f"{name}.nc")
        results(fit).to_csv(folder / f"{name}.csv", index_label="result", header=["value"])


if __name__ == "__main__":
    main()
