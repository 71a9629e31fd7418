"""Fit Delta and sees with each model option in turn, with default settings.

    python benchmarks/options.py

It prints a Markdown table, a row at a time.
"""

import warnings

from measure import measured_fit

import epikinetics_py as ek

OPTIONS = [
    {},
    {"noise_by_biomarker": True},
    {"noise": "student_t"},
    {"covariates_by_biomarker": True},
    {"biomarker_correlation": "fitted"},
    {"curve": "one_slope"},
    {"curve": "power_law"},
]


def delta(**option):
    table = ek.load_dataset("delta")
    return ek.prepare_data(table, "~ infection_history", lower_limit=5, upper_limit=2560, **option)


def sees(**option):
    columns = {"id": "person_id", "time": "dayssincefeveronset", "biomarker": "antigen_iso"}
    return ek.prepare_data(
        ek.load_dataset("sees"),
        "~ bldculres" if "covariates_by_biomarker" in option else "~ 1",
        **columns,
        value="result",
        exposure=None,
        lower_limit=0.25,
        **option,
    )


def cells(prepared):
    fit, run = measured_fit(prepared, seed=1)
    converged = "yes" if fit.converged else "no"
    return f"{converged} | {run['cpu_s']:.0f} | {run['us_per_leapfrog']:.0f}"


def main():
    warnings.simplefilter("ignore", ek.EpikineticsWarning)
    headings = "converged | CPU s | µs a leapfrog"
    print(f"| Option | Delta: {headings} | `sees`: {headings} |\n|{'---|' * 7}")
    for option in OPTIONS:
        name = "".join(f"`{key}={value!r}`" for key, value in option.items()).replace("'", '"')
        row = " | ".join(cells(study(**option)) for study in (delta, sees))
        print(f"| {name or 'None'} | {row} |", flush=True)


if __name__ == "__main__":
    main()
