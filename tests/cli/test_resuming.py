"""An interrupted command resumes from the checkpoint in its output directory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.engine.backends.embedded import EmbeddedBackend
from epikinetics_py.engine.checkpoint import read_checkpoint_seed

pytestmark = pytest.mark.stan

COMMAND = "survival events.csv --out out"
CHECKPOINT = Path("out/checkpoint.sqlite")


@pytest.fixture(autouse=True)
def interrupted_command(run, monkeypatch):
    times = np.random.default_rng(1).exponential(10, 60).round(2) + 0.01
    pd.DataFrame({"time": times, "event": 1}).to_csv("events.csv", index=False)
    run_segment = EmbeddedBackend.run_segment

    def interrupt_sampling(self, segment, report_progress):
        if segment.draw_count == 250:
            raise KeyboardInterrupt
        return run_segment(self, segment, report_progress)

    with monkeypatch.context() as patch:
        patch.setattr(EmbeddedBackend, "run_segment", interrupt_sampling)
        assert "The same command resumes" in run(COMMAND, code=130).stderr
    assert list(Path("out").iterdir()) == [CHECKPOINT]


def test_the_same_command_resumes_with_the_first_seed(run):
    seed = read_checkpoint_seed(CHECKPOINT)
    progress = run(COMMAND).stderr
    assert "Resuming from the checkpoint" in progress
    assert len(progress.splitlines()) < 10
    assert not CHECKPOINT.exists()
    fit = ek.load_fit("out")
    expected = ek.fit_survival(fit.prepared, seed=seed, progress=False)
    pd.testing.assert_frame_equal(ek.posterior_draws(fit), ek.posterior_draws(expected))


def test_other_settings_are_refused_unless_forced(run):
    error = run(f"{COMMAND} --chains 3", code=2).stderr
    assert "other sampler settings. Pass --force" in error
    run(f"{COMMAND} --chains 3 --force")
    assert ek.load_fit("out").posterior.chains == 3
