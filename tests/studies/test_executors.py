"""Real worker processes, locally and on Dask, with workers and drivers killed."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import epikinetics_py as ek

pytestmark = [
    pytest.mark.stan,
    pytest.mark.skipif(sys.platform != "linux", reason="It sends signals and reads /proc"),
    pytest.mark.filterwarnings("ignore::epikinetics_py.ConvergenceWarning"),
]


def find_busy_workers(process):
    """The descendants of `process` that have loaded Stan, and so have started fitting."""
    found = []
    for child in process.children(recursive=True):
        with suppress(OSError):
            if "libstanli" in Path(f"/proc/{child.pid}/maps").read_text():
                found.append(child)
    return found


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.nc")}


@contextmanager
def script(driver, out, *arguments, **environment):
    command = [sys.executable, driver.path, *arguments]
    environment = os.environ | {"BATCH_OUT": str(out)} | environment
    with psutil.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def kill_a_busy_worker(ancestor):
    """Kill a worker that has started fitting, and return it."""
    for worker in find_busy_workers(ancestor):
        with suppress(psutil.NoSuchProcess):
            worker.kill()
            return worker
    return None


@pytest.fixture(scope="module")
def local(driver, tmp_path_factory, until, alive):
    """Twenty fits on local processes. A worker is killed, then the driver, and then it resumes."""
    out = tmp_path_factory.mktemp("local")
    with script(driver, out) as process:
        until(lambda: len(saved(out)) >= 2)
        until(lambda: kill_a_busy_worker(process))
        until(lambda: len(saved(out)) >= 6)
        family = process.children(recursive=True)
        process.kill()
        until(lambda: not any(map(alive, family)))
    before = saved(out)
    with pytest.warns(ek.ConvergenceWarning):
        fits = ek.fit_many(driver.twenty(), out=out, workers=2, **driver.SHORT)
    return SimpleNamespace(fits=fits, before=before)


def test_a_batch_resumes_after_its_worker_and_its_driver_are_killed(local):
    assert len(local.fits) == 20
    assert 6 <= local.fits.status["reused"].sum() == len(local.before) < 20
    assert local.before.items() < saved(local.fits.folder).items()


def test_dask_gives_the_same_draws_though_a_worker_is_killed(
    local, driver, tmp_path, until, assert_same_draws
):
    distributed = pytest.importorskip("distributed")
    out, me = tmp_path / "fits", psutil.Process()
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path / "workers",
        env={"TMPDIR": str(tmp_path)},
    )

    def sabotage():
        until(lambda: len(saved(out)) >= 3)
        return until(lambda: kill_a_busy_worker(me))

    with cluster, distributed.Client(cluster) as client, ThreadPoolExecutor(1) as thread:
        workers = set(client.run(os.getpid).values())
        killing = thread.submit(sabotage)
        backwards = dict(reversed(driver.twenty().items()))
        fits = ek.fit_many(
            backwards, seed=local.fits.seed, executor=client, out=out, **driver.SHORT
        )
        killing.result()
        assert sum(map(psutil.pid_exists, workers)) == 1
    assert not fits.failed
    assert_same_draws({name: fits[name] for name in local.fits}, local.fits)


class Fatal(ek.SurvivalData):
    """Data that end any worker that receives them."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_fit_that_always_kills_its_worker_costs_only_itself(driver):
    data = driver.trial(1)
    fatal = Fatal(data.events, data.design, data.coding, data.in_days)
    with pytest.warns(ek.EpikineticsWarning) as heard:
        fits = ek.fit_many({"a": data, "fatal": fatal}, workers=2, **driver.SHORT)
    assert "'fatal': The executor lost it twice" in str(heard[0].message)
    assert list(fits) == ["a"]


def test_a_killed_worker_is_replaced_and_ctrl_c_leaves_nothing(driver, tmp_path, until, alive):
    (scratch := tmp_path / "scratch").mkdir()
    with script(driver, tmp_path / "fits", "--endless", TMPDIR=str(scratch)) as process:
        worker = until(lambda: kill_a_busy_worker(process))
        until(lambda: not alive(worker))
        until(lambda: len(find_busy_workers(process)) == 2)  # So neither worker is still starting.
        family = process.children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        complaints = process.communicate(timeout=300)[1]
        until(lambda: not any(map(alive, family)))
    assert complaints.count("Traceback") == 1
    assert complaints.endswith("KeyboardInterrupt\n")
    assert list(scratch.iterdir()) == []


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It names Linux's loopback interface")
def test_the_slurm_recipe_with_a_stand_in_for_sbatch(
    local, driver, tmp_path, monkeypatch, assert_same_draws
):
    """The manual's own code, with each job script run here as a background process."""
    dask = pytest.importorskip("dask")
    pytest.importorskip("dask_jobqueue")
    commands = {
        "sbatch": 'setsid bash -c "$(cat "$1")" >/dev/null 2>&1 &\necho "Submitted batch job $!"',
        "scancel": 'kill -- "-$1"',
    }
    for name, text in commands.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "many-fits.md").read_text(encoding="utf-8")
    (recipe,) = [b for b in re.findall(r"(?s)```python\n(.*?)```", page) if "SLURMCluster" in b]
    names = {"ek": ek}
    exec(recipe, names)
    datasets = dict(list(driver.twenty().items())[:3])
    loopback = {"interface": "lo", "scheduler-options": {"dashboard_address": "127.0.0.1:0"}}
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in loopback.items()}):
        fits = names["fit_on_slurm"](datasets, jobs=1, seed=local.fits.seed, **driver.SHORT)
    assert_same_draws(fits, {name: local.fits[name] for name in datasets})
