import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek

KINDS = ("right", "left", "interval", "entry", "mixed")


def _trial(kind, people=120, seed=1):
    """Hazards of 0.2 and 0.1, observed with one kind of censoring or with all."""
    rng = np.random.default_rng(seed)
    arm = np.tile(["control", "vaccine"], people // 2)
    entry = rng.uniform(0, 4, people) * (kind in ("entry", "mixed"))
    onset = entry + rng.exponential(np.where(arm == "control", 5, 10))
    end = entry + rng.uniform(4, 12, people)
    way = rng.choice(KINDS[:3], people) if kind == "mixed" else np.full(people, kind)
    visit = entry + np.floor((onset - entry) / 1.5) * 1.5
    seen = onset <= end
    lower = np.select([way == "left", way == "interval"], [np.nan, visit], onset)
    upper = np.select(
        [way == "left", way == "interval"], [end, np.minimum(visit + 1.5, end)], onset
    )
    return pd.DataFrame(
        {
            "time": np.where(seen, lower, end),
            "time_upper": np.where(seen, upper, np.nan),
            "joined": entry,
            "arm": arm,
            "age": rng.normal(50, 10, people),
        }
    )


@pytest.fixture(scope="session")
def trial():
    def prepared(kind, formula="~ arm", *, unit=1, **options):
        table = _trial(kind, **options)
        table[["time", "time_upper", "joined"]] /= unit
        return ek.prepare_survival_data(
            table, time_upper="time_upper", entry="joined", formula=formula
        )

    return prepared


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def study():
    return pd.DataFrame(
        {
            "time": [1.2, 2.5, 3.1, 4.0, 5, 5, 3.8, 6.2, 7, 7, 7, 7],
            "event": [1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0],
            "arm": ["control"] * 6 + ["treatment"] * 6,
        }
    )


@pytest.fixture(scope="session")
def fit_quietly():
    return lambda prepared, **options: ek.fit_survival(prepared, seed=1, progress=False, **options)


@pytest.fixture(scope="session")
def piecewise(trial, fit_quietly):
    return fit_quietly(trial("mixed", "~ arm + age", people=300), breaks=[4, 8])
