"""Fits that are interrupted or killed, and resumed."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pytest

import epikinetics_py as ek
from epikinetics_py.engine.backends.embedded import EmbeddedBackend

pytestmark = [
    pytest.mark.stan,
    pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning"),
]

BRIEF = {"iter_warmup": 100, "iter_sampling": 20, "progress": False}
SCRIPT = """
import epikinetics_py as ek
cohort = ek.simulate_cohort(participants=12, biomarkers=["A"], seed=1)
prepared = ek.prepare_data(cohort, lower_limit=20, upper_limit=1280)
ek.fit_epikinetics(prepared, checkpoint="checkpoint", **{options!r})
"""


def prepare(seed=1, **options):
    cohort = ek.simulate_cohort(participants=12, biomarkers=["A"], seed=seed)
    return ek.prepare_data(cohort, lower_limit=20, upper_limit=1280, **options)


def count_segments(path):
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM traces").fetchone()[0]
    return 0


def start_fit(directory, **options):
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(options=options)],
        cwd=directory,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores SIGINT, and its children inherit that.
        preexec_fn=(lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        if os.name == "posix"
        else None,
    )


def wait_for_segments(process, path, count):
    while count_segments(path) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def assert_same_draws(first, second):
    assert dict(first.computation) == dict(second.computation)
    for group in ("variables", "sample_stats"):
        for name, values in getattr(first.posterior, group).items():
            np.testing.assert_array_equal(values, getattr(second.posterior, group)[name])


def test_a_fit_killed_at_three_random_moments_resumes_to_identical_draws(tmp_path):
    path, rng = tmp_path / "checkpoint", np.random.default_rng(1)
    # A default fit has 16 segments of warm-up, and at least 24 of sampling.
    for segment_count in (rng.integers(1, 12), rng.integers(17, 24), rng.integers(26, 32)):
        with start_fit(tmp_path, seed=5) as process:
            try:
                wait_for_segments(process, path, segment_count)
                time.sleep(rng.uniform(0, 0.05))
                assert process.poll() is None
            finally:
                process.kill()
    stored_count = count_segments(path)
    resumed = ek.fit_epikinetics(prepare(), checkpoint=path, parallel_chains=1, progress=False)
    assert count_segments(path) > stored_count
    assert_same_draws(resumed, ek.fit_epikinetics(prepare(), seed=5, progress=False))


def test_a_finished_checkpoint_samples_nothing_and_supplies_the_seed(tmp_path, monkeypatch, capsys):
    _, events = ek.simulate_cohort(infections={"baseline_hazard": 0.005}, seed=1)
    prepared, path = ek.prepare_survival_data(events, "~ group"), tmp_path / "é 1.sqlite"
    first = ek.fit_survival(prepared, checkpoint=path, progress=False)
    monkeypatch.delattr(EmbeddedBackend, "run_segment")
    assert_same_draws(first, ek.fit_survival(prepared, checkpoint=str(path)))
    assert "Resuming from the checkpoint" in capsys.readouterr().err


@pytest.fixture(scope="module")
def finished_checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "checkpoint"
    ek.fit_epikinetics(prepare(), checkpoint=path, seed=1, **BRIEF)
    return path


@pytest.mark.parametrize(
    ("data_options", "fit_options", "reason"),
    [
        ({"seed": 2}, {}, "other data"),
        ({"noise": "student_t"}, {}, "other data, model options"),
        ({"priors": ek.epikinetics_priors(baseline=(5, 2))}, {}, "or priors"),
        ({}, {"seed": 2}, "another seed"),
        ({}, {"chains": 3}, "other sampler settings"),
    ],
)
def test_a_checkpoint_of_another_fit_is_refused_and_unchanged(
    finished_checkpoint, data_options, fit_options, reason
):
    contents, prepared = finished_checkpoint.read_bytes(), prepare(**data_options)
    with pytest.raises(ek.InputError, match=f"cannot be resumed.*{reason}"):
        ek.fit_epikinetics(prepared, checkpoint=finished_checkpoint, **BRIEF, **fit_options)
    assert finished_checkpoint.read_bytes() == contents


def test_a_damaged_checkpoint_is_refused(finished_checkpoint, tmp_path):
    contents, path = bytearray(finished_checkpoint.read_bytes()), tmp_path / "checkpoint"
    contents[contents.rindex(b"\x93NUMPY") + 130] ^= 1
    for damaged in (contents, contents[: len(contents) // 2]):
        path.write_bytes(damaged)
        with pytest.raises(ek.InputError, match=r"damaged|malformed"):
            ek.fit_epikinetics(prepare(), checkpoint=path, **BRIEF)


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "titres.csv").write_text("pid,value\n1,40\n")
    (tmp_path / "one-byte").write_text("x")
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as database:
        database.execute("CREATE TABLE titres (value)")
    for path in list(tmp_path.iterdir()):
        contents = path.read_bytes()
        with pytest.raises(ek.InputError, match="Choose another `checkpoint`"):
            ek.fit_epikinetics(prepare(), checkpoint=path, seed=1, **BRIEF)
        assert path.read_bytes() == contents


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("algorithm", ["hmc", "nuts"])
def test_ctrl_c_returns_within_a_second(tmp_path, algorithm):
    options = {"algorithm": algorithm, "iter_sampling": 10**6, "adapt_delta": 0.95}
    with start_fit(tmp_path, **options) as process:
        try:
            wait_for_segments(process, tmp_path / "checkpoint", 17)
            start = time.monotonic()
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt\n" in iter(process.stderr.readline, "")
            assert time.monotonic() - start < 1
        finally:
            process.kill()
