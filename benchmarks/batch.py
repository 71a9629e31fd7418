"""Time a batch of kinetics fits on one worker and on two, with a core for each worker.

    python benchmarks/batch.py [--fits 16] [--dask]

It needs Linux or Windows, to choose the cores, and two that are idle. The driver shares the
workers' cores. The times include starting the workers and saving the fits.
"""

import argparse
import time
from contextlib import contextmanager

import numpy as np
import psutil

import epikinetics_py as ek


def cohort(seed):
    table = ek.simulate_cohort(participants=30, seed=seed)
    return ek.prepare_data(table, "~ group", lower_limit=20, upper_limit=1280)


@contextmanager
def dask_client(workers):
    from distributed import Client, LocalCluster

    local = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", **local) as cluster,
        Client(cluster) as client,
    ):
        yield client


def timed(datasets, cores, dask):
    psutil.Process().cpu_affinity(cores)  # The workers and Stan inherit it.
    start = time.perf_counter()
    if dask:
        with dask_client(len(cores)) as client:
            fits = ek.fit_many(datasets, seed=1, executor=client, progress=False)
    else:
        fits = ek.fit_many(datasets, seed=1, workers=len(cores), progress=False)
    seconds = time.perf_counter() - start
    inside = fits.status["seconds"].sum()
    print(f"Workers: {len(cores)}. {len(fits)} fits in {seconds:.1f} s ({inside:.1f} s of fitting)")
    return fits, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=16)
    parser.add_argument("--dask", action="store_true", help="use a LocalCluster")
    arguments = parser.parse_args()
    cores = psutil.Process().cpu_affinity()
    if len(cores) < 2:
        parser.error("this needs two cores")
    datasets = {seed: cohort(seed) for seed in range(arguments.fits)}
    (one, slow), (two, quick) = (timed(datasets, cores[:n], arguments.dask) for n in (1, 2))
    same = all(
        np.array_equal(*(fits[name].posterior.sample_stats["lp"] for fits in (one, two)))
        for name in datasets
    )
    print(f"Two workers are {slow / quick:.2f} times as fast as one. Identical draws: {same}")


if __name__ == "__main__":
    main()
