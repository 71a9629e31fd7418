"""The batch that the tests share. Given a folder, it is also a script with no __main__ guard."""

import os
import signal
import sys

import numpy as np
import pandas as pd

import epikinetics_py as ek

SHORT = {"chains": 2, "iter_warmup": 100, "iter_sampling": 20, "progress": False}


def trial(seed, rate=0.02):
    times = np.random.default_rng(seed).exponential(1 / rate, 60)
    table = pd.DataFrame({"time": times.clip(max=60), "event": times < 60, "arm": ["a", "b"] * 30})
    return ek.prepare_survival_data(table, formula="~ arm")


def cohort(seed):
    table = ek.simulate_cohort(participants=5, seed=seed)
    return ek.prepare_data(
        table, lower_limit=20, upper_limit=1280, participant_parameters="baseline"
    )


def twenty():
    return {f"set {at}": cohort(at) if at % 10 == 9 else trial(at) for at in range(20)}


if out := os.environ.get("BATCH_OUT"):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    endless = {"iter_sampling": 10**6} if "--endless" in sys.argv else {}
    ek.fit_many(twenty(), out=out, workers=2, **SHORT | endless)
