"""A finished fit outlives whatever stops its report."""

import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.cli.report import page
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.results import deliver_fit, output_for_fit


@pytest.fixture(scope="module")
def fit(make_fit):
    cohort = ek.simulate_cohort(participants=6, seed=3)
    return make_fit(ek.prepare_data(cohort, lower_limit="lower_limit", upper_limit="upper_limit"))


@pytest.mark.parametrize(
    ("failure", "force", "others", "kept"),
    [
        (KeyboardInterrupt, False, [], "fit.nc"),
        (ValueError, False, [], "fit.nc"),
        (KeyboardInterrupt, True, ["fit.nc", "report.html"], "fit-2.nc"),
        (None, False, ["report.html"], "fit-2.nc"),
        (None, False, ["fit.nc", "fit-2.nc"], "fit-3.nc"),
    ],
)
def test_the_fit_is_kept_under_a_free_name(
    fit, tmp_path, monkeypatch, capsys, failure, force, others, kept
):
    def write_report(fit, request, folder, formatter):
        (folder / "report.html").write_text("ours")
        if failure:
            raise failure

    monkeypatch.setattr(page, "write_report", write_report)
    out = tmp_path / "out"
    output = output_for_fit(out, force)
    for name in others:
        out.mkdir(exist_ok=True)
        (out / name).write_text("theirs")
    with pytest.raises(failure or ek.InputError):
        deliver_fit(fit, "epikinetics fit", Request(), output)
    assert f"saved as {out / kept}" in capsys.readouterr().err
    assert {path.name for path in out.iterdir()} == {*others, kept}
    assert all((out / name).read_text() == "theirs" for name in others)
    pd.testing.assert_frame_equal(ek.load_fit(out / kept).summary(), fit.summary())
