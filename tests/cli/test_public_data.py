"""Public data sets, from their CSV files to a report."""

import os
from pathlib import Path

import pytest

import epikinetics_py as ek

pytestmark = [pytest.mark.slow, pytest.mark.stan]


@pytest.fixture(scope="module")
def csv_of(dataset):
    # Resolved now, before each test moves to its own folder.
    folder = Path(os.environ.get("EPIKINETICS_DATA_DIR", "")).resolve()

    def find(name):
        dataset(name)  # Skips without the data, and checks that they are the published ones.
        return folder / f"{name}.csv"

    return find


def test_sees_is_refused_for_its_zero_and_converges_with_a_limit(run, page, csv_of):
    line = (
        "fit --id person_id --time dayssincefeveronset --no-exposure --biomarker antigen_iso "
        "--value result --seed 1 --out out"
    )
    refusal = run(line, csv_of("sees"), code=2).stderr
    assert "result = 0" in refusal
    assert "--lower-limit" in refusal
    assert not Path("out").exists()

    run(f"{line} --lower-limit 0.25", csv_of("sees"))
    assert ek.load_fit("out/fit.nc").converged
    report = page(Path("out/report.html"))
    assert "passed every" in report.sections["convergence"]
    assert "904 results from 188 participants" in report.text


def test_delta_gives_a_saved_fit_plots_and_a_report(run, page, csv_of):
    run(
        "fit --formula '~ infection_history' --lower-limit 5 --upper-limit 2560 --seed 1 --out out",
        csv_of("delta"),
    )
    fit = ek.load_fit("out/fit.nc")
    assert fit.converged
    assert (len(fit.prepared.observations), len(fit.prepared.participants)) == (2255, 335)

    plots = {path.stem: path.read_bytes() for path in Path("out/plots").iterdir()}
    assert {"data", "curves", "covariate-effects", "contrast-1", "calendar"} <= set(plots)
    assert all(image.startswith(b"\x89PNG") for image in plots.values())
    report = page(Path("out/report.html"))
    assert "passed every" in report.sections["convergence"]
    assert sum(tag == "img" for tag, _ in report.elements) == len(plots)
    for level in fit.prepared.design.levels["infection_history"]:
        assert level in report.sections["curves"]
