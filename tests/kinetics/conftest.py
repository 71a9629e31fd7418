"""Fits whose draws are made up, so that results can be checked without Stan."""

import numpy as np
import pytest

from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.kinetics.correlation import pair_labels, pairs_from
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.simulate import simulate_cohort

TYPICAL = {
    "baseline": 5.5,
    "time_to_peak": 12.0,
    "waning_duration": 60.0,
    "boost_rate": 0.32,
    "early_waning_rate": 0.025,
    "late_waning_rate": 0.004,
    "waning_rate": 0.01,
    "waning_exponent": 0.7,
    "waning_scale": 25.0,
}


def made_up_fit(prepared, *, chains=4, draws=400, diverging=False):
    """Return a fit of independent draws, in which every biomarker, person and effect differs.

    It has the variables that Stan's fit would have, under any of `prepare_data`'s options.
    """
    rng, design = np.random.default_rng(0), prepared.design
    coords = {
        "biomarker": list(prepared.biomarkers),
        "participant": [str(label) for label in prepared.participants["participant"]],
        "covariate": list(design.labels),
    }
    variables, dims = {}, {}

    def add(name, own, values):
        variables[name], dims[name] = values, own

    def normal(own, between, within):
        size = [len(coords[dim]) for dim in own]
        return rng.normal(rng.normal(0, between, size), within, (chains, draws, *size))

    each, names = ("biomarker",), prepared.curve.parameters
    correlated = prepared.biomarker_correlation == "fitted"
    for name in names:
        add(f"population_{name}", each, TYPICAL[name] * np.exp(normal(each, 0.15, 0.05)))
    for name, values in prepared.curve.derived_times(
        {name: variables[f"population_{name}"] for name in names}
    ).items():
        add(f"population_{name}", each, values)
    for name in prepared.participant_parameters:
        add(f"participant_sd_{name}", each, 0.3 * np.exp(normal(each, 0.2, 0.1)))
        own = ("participant", *each * correlated)
        add(f"z_{name}", own, normal(own, 0.9, 0.4).astype(np.float32))
    for name in prepared.covariate_parameters:
        own = ("covariate", *each * prepared.covariates_by_biomarker)
        scales = design.scales[:, None] if prepared.covariates_by_biomarker else design.scales
        add(f"beta_{name}", own, normal(own, 0.15, 0.05) / scales)
    if prepared.noise_by_biomarker:
        add("observation_sd", each, 0.5 * np.exp(normal(each, 0.5, 0.2)))
    else:
        add("observation_sd", (), 0.5 * np.exp(rng.normal(0, 0.2, (chains, draws))))
    if correlated:
        coords["biomarker_pair"], own = pair_labels(prepared.biomarkers), ("biomarker_pair",)
        free = 0.4 + normal(own, 0.3, 0.1)
        add("biomarker_correlation", own, pairs_from(free, len(prepared.biomarkers)))

    shape = (chains, draws)
    stats = {
        "lp": rng.normal(size=shape),
        "acceptance_rate": np.full(shape, 0.9),
        "step_size": np.full(shape, 0.1),
        "tree_depth": np.full(shape, 4),
        "n_steps": np.full(shape, 15),
        "diverging": np.full(shape, diverging),
        "energy": rng.normal(size=shape),
    }
    run = {"seed": 1, "max_treedepth": 12, "adapt_delta": 0.9}
    return KineticsFit(posterior=Posterior(variables, dims, coords, stats, run), prepared=prepared)


@pytest.fixture(scope="session")
def make_fit():
    return made_up_fit


@pytest.fixture(scope="session")
def small_study():
    """Six people in two groups, with an age each, two biomarkers, and visits past day 150."""
    study = simulate_cohort(participants=6, lower_limit=32, upper_limit=512, dropout=0, seed=3)
    return study.assign(pid=study["pid"] * 101, age=20.0 + study["pid"] ** 2)


@pytest.fixture(scope="session")
def known_fit(small_study):
    prepared = prepare_data(
        small_study,
        "~ group + age",
        lower_limit=32,
        upper_limit=512,
        reference_value=4,
        defaults="r",
    )
    return made_up_fit(prepared)


@pytest.fixture(scope="session")
def by_hand(known_fit, small_study):
    """Rebuild one draw (from 1) of a curve's parameters in `known_fit`, a number at a time."""
    people = small_study.drop_duplicates("pid")

    def parameters(draw, biomarker, group="Naive", age=None, participant=None):
        chain, step = divmod(draw - 1, 400)
        at = {name: values[chain, step] for name, values in known_fit.posterior.variables.items()}
        marker = ["Ancestral", "Variant"].index(biomarker)
        older = 0 if age is None else age - people["age"].mean()
        values = []
        for name in known_fit.prepared.curve.parameters:
            shift = at[f"beta_{name}"][0] * (group == "Primed") + at[f"beta_{name}"][1] * older
            if participant is not None and f"z_{name}" in at:
                z = float(at[f"z_{name}"][people["pid"].tolist().index(participant)])
                shift += at[f"participant_sd_{name}"][marker] * z
            value = at[f"population_{name}"][marker]
            values.append(value + shift if name == "baseline" else value * np.exp(shift))
        return values

    return parameters


@pytest.fixture(scope="session")
def level_by_hand():
    def level(time, baseline, peak_time, duration, boost, early, late):
        if time <= peak_time:
            return baseline + boost * time
        peak = baseline + boost * peak_time
        if time <= peak_time + duration:
            return peak - early * (time - peak_time)
        return peak - early * duration - late * (time - peak_time - duration)

    return level
