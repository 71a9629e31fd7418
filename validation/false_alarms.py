"""Count the clean simulated studies that the input checks refuse.

    python -m validation.false_alarms [--count 500] [--first-seed 0]

Each seed gives one study of a random design: a cohort, a survival trial, or both joined. Nothing is
fitted. The exit code is 1 if any study is refused.
"""

import argparse
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import epikinetics_py as ek

SCHEDULES = (
    (0, 7, 14, 28, 56, 90, 150, 240),
    (0, 28, 180),
    (0, 14, 28, 90, 180, 365),
    (0, 21, 42),
    (-14, 7, 28, 90, 240),
    (0, 3, 7, 14, 28, 365, 730),
)
# The checks do not depend on the model, and choosing one would take most of the time.
FIXED_MODEL = {"defaults": "r", "pre_exposure": "baseline"}


def draw_cohort_options(rng):
    """Return the arguments of `simulate_cohort` for a random design, with no limits."""
    biomarkers = ["IgG", "IgA", "Neutralising"][: rng.integers(1, 4)]
    return {
        "participants": int(np.exp(rng.uniform(np.log(8), np.log(600)))),
        "biomarkers": biomarkers,
        "curve": rng.choice(["two_slopes", "one_slope", "power_law"]),
        "population": {
            "baseline": {name: rng.uniform(-4, 12) for name in biomarkers},
            "time_to_peak": rng.uniform(7, 28),
            "boost_rate": rng.uniform(0.03, 0.35),
        },
        "participant_sd": {"baseline": rng.uniform(0.5, 2)},
        "biomarker_correlation": rng.uniform(0, 1) if len(biomarkers) > 1 else 1,
        "noise": rng.choice(["normal", "student_t"], p=[0.85, 0.15]),
        "observation_sd": rng.uniform(0.15, 0.9),
        "visits": SCHEDULES[rng.integers(len(SCHEDULES))],
        "visit_jitter": rng.choice([0, 0.1, 0.25]),
        "dropout": rng.choice([0, 0.05, 0.2]),
        "lower_limit": None,
        "upper_limit": None,
        "seed": int(rng.integers(2**31)),
    }


def report_results(cohort, rng):
    """Write the values as a random assay would. Return the table and `prepare_data`'s options."""
    cohort = cohort.drop(columns=["lower_limit", "upper_limit"])
    if rng.random() < 0.2:
        second = cohort["value"] * 2 ** rng.normal(0, 0.3, len(cohort))
        cohort = pd.concat([cohort.assign(replicate=1), cohort.assign(replicate=2, value=second)])
        cohort = cohort.drop(columns=["replicate"] * rng.integers(2)).reset_index(drop=True)
    value, options = cohort["value"], {}
    form = rng.choice(["exact", "rounded", "log10", "dilution"])
    if form == "dilution":
        value, options["dilution"] = 10 * 2 ** np.floor(np.log2(value / 10)), 2
    elif form == "rounded":
        value = value.map(lambda number: float(f"{number:.3g}"))
    elif form == "log10":
        value, options["scale"] = np.log10(value).round(2), "log10"
    by_biomarker = value.groupby(cohort["titre_type"])
    lower, upper = (
        by_biomarker.transform("quantile", share, interpolation="lower")
        for share in (rng.uniform(0.02, 0.5), rng.uniform(0.85, 1))
    )
    censoring = rng.choice(["none", "limits", "marks"]) if (lower < upper).all() else "none"
    if censoring == "limits":
        value, cohort = value.clip(lower, upper), cohort.assign(lloq=lower, uloq=upper)
        options |= {"lower_limit": "lloq", "upper_limit": "uloq"}
    elif censoring == "marks":
        value = value.astype(str).mask(value < lower, "<" + lower.astype(str))
    return cohort.assign(value=value, unit="IU/mL"), options


def draw_covariates(count, rng):
    """Return covariates of the kinds that trials have, and a formula of some of them."""
    table = pd.DataFrame(
        {
            "arm": rng.permutation(np.resize(["placebo", "vaccine"], count)),
            "age": rng.integers(rng.choice([1, 18, 60]), rng.choice([66, 101]), count),
            "bmi": rng.lognormal(3.25, 0.18, count).round(1),
            "prior_infections": rng.permutation(np.resize([0, 0, 1, 1, 2, 3], count)),
            "viral_load": rng.lognormal(8, 2, count).round() + 1,
            "age_group": rng.choice(["<18", "18-64", ">65"], count),
            "injection_side": rng.choice(["left", "right"], count),
            "site": rng.choice(["North", "South", "East"], count),
        }
    )
    terms = ["arm", "age", "bmi", "prior_infections", "log(viral_load)"]
    return table, " + ".join(["~ 1", *rng.choice(terms, rng.integers(4), replace=False)])


def prepare_cohort(rng, infections=None):
    """Prepare a random cohort, and join its infections if it has any."""
    design = draw_cohort_options(rng)
    simulated = ek.simulate_cohort(**design, infections=infections)
    cohort, events = simulated if infections else (simulated, None)
    cohort, options = report_results(cohort, rng)
    people, formula = draw_covariates(design["participants"], rng)
    cohort = cohort.join(people.set_axis(people.index + 1), on="pid")
    prepared = ek.prepare_data(cohort, formula, noise=design["noise"], **(options | FIXED_MODEL))
    prepared.check_fittable()
    if events is not None:
        optional = {name: name for name in ("time_upper", "entry") if name in events}
        events = events.join(people)
        ek.prepare_protection_data(prepared, events, biomarker="IgG", formula=formula, **optional)


def prepare_joint_study(rng):
    """Prepare a random cohort with infections."""
    infections = {
        "baseline_hazard": np.exp(rng.uniform(-8, -5.5)),
        "hazard_ratio_per_doubling": rng.uniform(0.75, 1),
        "entry": rng.choice([0, 14]),
    }
    infections |= [{}, {"between_visits": True}, {"follow_up": 365}][rng.integers(3)]
    prepare_cohort(rng, infections)


def prepare_trial(rng):
    """Prepare a random table of event times."""
    count = int(np.exp(rng.uniform(np.log(15), np.log(20_000))))
    table, formula = draw_covariates(count, rng)
    onset = (
        rng.uniform(30, 3000)
        * [
            rng.weibull(rng.uniform(0.5, 3), count),
            rng.lognormal(0, rng.uniform(0.3, 1.5), count),
        ][rng.integers(2)]
    )
    enrolled = rng.integers(0, rng.choice([1, 60, 300]), count)
    end = [365, 400 - enrolled, rng.exponential(1000, count), np.inf][rng.integers(4)]
    time, options = np.minimum(onset, end), {}
    table["event"] = [(onset <= end).astype(int), np.where(onset <= end, "yes", "no")][
        rng.integers(2)
    ]
    form = rng.choice(["days", "years", "visits", "dates"])
    if form == "dates" and time.max() < 20_000:
        table["dosed"] = pd.Timestamp("2021-01-04") + pd.to_timedelta(enrolled, "D")
        time, options = table["dosed"] + pd.to_timedelta(np.ceil(time), "D"), {"origin": "dosed"}
    else:
        time = {"years": time / 365.25, "visits": 30 * np.ceil(time / 30)}.get(form, np.ceil(time))
    if rng.random() < 0.5:
        table["pid"] = np.arange(count)
    elif rng.random() < 0.5:
        table, formula = table[["arm", "event", *options.values()]], "~ arm"
    ek.prepare_survival_data(table.assign(time=time), formula, **options)


STUDIES = (prepare_cohort, prepare_cohort, prepare_trial, prepare_joint_study, prepare_trial)


def find_false_alarms(seeds):
    """Return the error of each seed whose study is refused."""
    errors = {}
    for seed in seeds:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ek.DataWarning)
            try:
                STUDIES[seed % len(STUDIES)](np.random.default_rng(seed))
            except ek.InputError as error:
                errors[seed] = error
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    errors = find_false_alarms(range(arguments.first_seed, arguments.first_seed + arguments.count))
    for seed, error in errors.items():
        print(f"Seed {seed}: {str(error).splitlines()[0]}")
    checks = Counter(dict(error.message.collect_fields()).get("check") for error in errors.values())
    print(f"{len(errors)} of {arguments.count} studies were refused. {dict(checks) or ''}")
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
