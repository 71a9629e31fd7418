"""Fits that earlier versions saved still open whole, and give the results that they gave then.

Each ``format-N`` folder was written once, by scripts/save_example_fits.py. Never remake one.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.engine.storage import FORMAT_VERSION
from epikinetics_py.loading import MODELS

FILES = sorted(Path(__file__).parent.glob("format-*/*.nc"))

# The fits have few draws, to keep the files small.
pytestmark = pytest.mark.filterwarnings("ignore::epikinetics_py.EpikineticsWarning")


def results(fit):
    """Numbers that between them depend on the draws, the data, the design and the priors."""
    model = fit.prepared.as_model()
    parts = {
        "mean": fit.summary().set_index("variable")["mean"],
        "prior_mean": model.priors.mean,
        "prior_sd": model.priors.sd,
        "prediction": fit.predict(times=[10, 100]).data["median"],
    }
    if isinstance(fit, ek.KineticsFit):
        shared, [z] = model.shared_draws(fit.posterior)[0], model.effect_draws(fit.posterior, [0])
        parts["log_likelihood"] = model.layout.log_likelihood(shared, z)
        parts["individual"] = fit.predict(type="individual", times=[30]).data["median"]
    if isinstance(fit, ek.SurvivalFit):
        parts["log_likelihood"] = np.ravel(fit.log_likelihood(ndraws=1))
    if isinstance(fit, ek.ProtectionFit):
        parts["event_log_likelihood"] = model.event_log_likelihood(shared, z[None]).ravel()
        parts["kept_out"] = fit.prepared.kept_out["value"]
    values = pd.concat({name: pd.Series(part) for name, part in parts.items()})
    return values.set_axis([f"{name} {key}" for name, key in values.index])


def test_the_present_format_has_a_fit_of_each_model():
    present = [path for path in FILES if path.parent.name == f"format-{FORMAT_VERSION}"]
    assert {ek.load_fit(path).model for path in present} == set(MODELS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_fit_gives_its_results_and_saves_again(path, tmp_path):
    then = pd.read_csv(path.with_suffix(".csv"), index_col="result")["value"]
    fit = ek.load_fit(path)
    fit.save(tmp_path / "again.nc")
    for now in (fit, ek.load_fit(tmp_path / "again.nc")):
        np.testing.assert_allclose(results(now)[then.index], then, rtol=1e-7)
        assert "Draws" in repr(now)
