"""Time survival fits against lifelines, and the exact grid against the number of rows.

lifelines needs an older pandas, so it lives in an environment of its own:

    python -m venv lifelines-env && lifelines-env/bin/pip install lifelines
    python benchmarks/survival.py --lifelines-python lifelines-env/bin/python
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd

FORMULA = "arm + site + sex"


def trial(rows: int) -> pd.DataFrame:
    """Exact and right-censored times, with 16 combinations of three text columns."""
    rng = np.random.default_rng(1)
    levels = {"arm": ["placebo", "vaccine"], "site": list("ABCD"), "sex": ["female", "male"]}
    table = pd.DataFrame(
        {name: rng.choice(np.array(values, dtype=object), rows) for name, values in levels.items()}
    )
    onset = rng.exponential(np.where(table["arm"] == "vaccine", 600, 300))
    end = rng.uniform(100, 400, rows)
    return table.assign(time=np.minimum(onset, end), event=(onset <= end).astype(int))


def ours(table: pd.DataFrame) -> tuple[float, float]:
    """The vaccine's log hazard ratio and its SD, from a fit that passed its checks."""
    import epikinetics_py as ek

    prepared = ek.prepare_survival_data(table, formula=f"~ {FORMULA}")
    fit = ek.fit_survival(prepared, seed=1, progress=False)
    if not fit.converged:
        raise RuntimeError("The fit did not converge.")
    row = fit.summary().set_index("variable").loc["log_hazard_ratio[arm=vaccine]"]
    return row["mean"], row["sd"]


def lifelines(table: pd.DataFrame) -> tuple[float, float]:
    """The same by maximum likelihood.

    lifelines has no exponential regression of its own, and in 0.30.3 its piecewise fitters fail
    without a break. This subclass gives its log hazard too, which spares it a derivative.
    """
    from autograd import numpy as anp
    from lifelines.fitters import ParametricRegressionFitter

    class Exponential(ParametricRegressionFitter):
        _fitted_parameter_names = ("beta",)

        def _log_hazard(self, params, times, design):
            return anp.dot(design["beta"], params["beta"])

        def _cumulative_hazard(self, params, times, design):
            return times * anp.exp(self._log_hazard(params, times, design))

    warnings.filterwarnings("ignore", "Approximating using")
    fit = Exponential().fit(table, "time", "event", regressors={"beta": FORMULA})
    key = ("beta", "arm[T.vaccine]")
    return fit.params_[key], fit.standard_errors_[key]


FITTERS = {"epikinetics-py": ours, "lifelines": lifelines}


def work(name: str, rows: int) -> None:
    """Fit twice in this process. The first fit pays for the library's imports."""
    table, seconds = trial(rows), []
    for _ in range(2):
        began = time.perf_counter()
        estimate = FITTERS[name](table)
        seconds.append(time.perf_counter() - began)
    print(json.dumps([*seconds, *estimate]))


def compare(pythons: dict[str, str], rows: int, repeats: int) -> None:
    runs: dict[str, list[list[float]]] = {name: [] for name in pythons}
    for _ in range(repeats):
        for name, python in pythons.items():
            command = [python, __file__, "--worker", name, "--rows", str(rows)]
            runs[name].append(json.loads(subprocess.check_output(command)))
    print(f"| {rows:,} rows | First fit, with imports (s) | Later fit (s) | Log HR (SD) |")
    print("|---|---|---|---|")
    medians = {name: np.median(found, axis=0) for name, found in runs.items()}
    for name, (first, later, estimate, sd) in medians.items():
        print(f"| {name} | {first:.2f} | {later:.2f} | {estimate:.4f} ({sd:.4f}) |")
    if "lifelines" in medians:
        first, later = (medians["epikinetics-py"] / medians["lifelines"])[:2]
        print(f"| Ratio | {first:.2f} | {later:.2f} | |")


def grids(rows: int, repeats: int) -> None:
    import epikinetics_py as ek

    rates, effects = np.linspace(0.001, 0.006, 1000), np.linspace(0.1, 2, 1000)
    print("\n| Rows | 1,000 by 1,000 grid (ms) | With events known to a 30-day visit (ms) |")
    print("|---|---|---|")
    for size in (rows // 1000, rows // 10, rows):
        table = trial(size)
        visit = table["time"] // 30 * 30
        windows = table.assign(time=visit, upper=(visit + 30).where(table["event"] == 1))
        cells = []
        for data, upper in ((table, None), (windows, "upper")):
            prepared = ek.prepare_survival_data(data, formula="~ arm", time_upper=upper)
            seconds = []
            for _ in range(repeats):
                began = time.perf_counter()
                ek.enumerate_survival(prepared, rate_grid=rates, effect_grid=effects)
                seconds.append(time.perf_counter() - began)
            cells.append(f"{1000 * statistics.median(seconds):.0f}")
        print(f"| {size:,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lifelines-python", help="a Python that has lifelines")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5, help="runs to take the median of")
    parser.add_argument("--worker", choices=FITTERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.worker, options.rows)
        return
    ours(trial(1000))  # Compiles the model, which happens once and is not timed.
    pythons = {"epikinetics-py": sys.executable}
    if options.lifelines_python:
        pythons["lifelines"] = options.lifelines_python
    compare(pythons, options.rows, options.repeats)
    grids(options.rows, options.repeats)


if __name__ == "__main__":
    main()
