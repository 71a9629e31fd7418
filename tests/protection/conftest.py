"""A small trial, and joint fits of it whose draws are made up."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.protection.fit import ProtectionFit
from epikinetics_py.protection.prepare import prepare_protection_data
from epikinetics_py.protection.simulate import simulate_cohort

made_up_fit = runpy.run_path(str(Path(__file__).parents[1] / "kinetics/conftest.py"))["made_up_fit"]


def made_up_joint_fit(prepared, *, alpha=(-0.5, 0.1)):
    """Add independent draws of the hazard's parameters to a made-up kinetics fit."""
    rng, posterior = np.random.default_rng(1), made_up_fit(prepared.kinetics).posterior
    shape, design = posterior.sample_stats["lp"].shape, prepared.hazard_design
    variables, dims, coords = map(dict, (posterior.variables, posterior.dims, posterior.coords))
    periods = len(prepared.periods)
    baseline = 0.001 * np.arange(1, periods + 1) * rng.lognormal(0, 0.2, (*shape, periods))
    variables["baseline_hazard"], dims["baseline_hazard"] = baseline[..., 0], ()
    if prepared.breaks:
        variables["baseline_hazard"], dims["baseline_hazard"] = baseline, ("period",)
        coords["period"] = prepared.periods.labels
    if design.labels:
        ratios = rng.normal(-0.3, 0.1, (*shape, len(design.labels))) / design.scales
        variables["log_hazard_ratio"], dims["log_hazard_ratio"] = ratios, ("hazard_covariate",)
        coords["hazard_covariate"] = list(design.labels)
    if prepared.fixed_per_doubling is None:
        variables["log_hazard_ratio_per_doubling"] = rng.normal(*alpha, shape)
        dims["log_hazard_ratio_per_doubling"] = ()
    posterior = replace(posterior, variables=variables, dims=dims, coords=coords)
    return ProtectionFit(posterior=posterior, prepared=prepared)


@pytest.fixture(scope="session")
def make_joint_fit():
    return made_up_joint_fit


@pytest.fixture(scope="session")
def small_trial():
    """Thirty people with exact, windowed and no infections, and a first who has no sample left."""
    cohort, events = simulate_cohort(
        participants=30, infections={"baseline_hazard": 0.006}, visits=[2, 14, 60, 200], seed=2
    )
    events.loc[0, ["time", "event"]] = 0.5, 1
    upper = (events["time"] + 25 * (events["pid"] % 2 == 0)).where(events["event"] == 1)
    entry = np.minimum(events["time"], 7.0 * (events["pid"] % 3 == 0))
    events = events.assign(time_upper=upper, entry=entry, age=20.0 + events["pid"])
    titres = prepare_data(cohort, "~ group", lower_limit=40, upper_limit=1280, reference_value=4)
    return prepare_protection_data(
        titres,
        events,
        biomarker="Variant",
        formula="~ group + age",
        time_upper="time_upper",
        entry="entry",
    ).with_model(breaks=["2024-04-01", "2024-07-01"])


@pytest.fixture(scope="session")
def joint_fit(small_trial):
    return made_up_joint_fit(small_trial)


@pytest.fixture(scope="session")
def hazard_by_hand(joint_fit):
    """One person's hazard in one draw, by days since exposure, from the fit's public tables."""
    prepared = joint_fit.prepared
    people, ages = prepared.participants, prepared.follow_up["age"]

    def of(person, draw):
        at = {name: joint_fit.posterior.stacked(name)[draw] for name in joint_fit.posterior.dims}
        primed, curve = people["group"][person] == "Primed", {}
        for name in prepared.curve.parameters:
            shift = at[f"beta_{name}"][0] * primed
            if f"z_{name}" in at:
                shift += at[f"participant_sd_{name}"][1] * float(at[f"z_{name}"][person])
            value = at[f"population_{name}"][1]
            curve[name] = value + shift if name == "baseline" else value * np.exp(shift)
        cuts = np.array(["2024-04-01", "2024-07-01"], "M8[D]")
        cuts = (cuts - people["exposure_time"][person].to_datetime64()) / np.timedelta64(1, "D")
        direct = at["log_hazard_ratio"] @ [primed, ages[person] - ages.mean()]

        def hazard(time):
            above = prepared.curve.level(curve, time) - np.log2(prepared.centre_titre / 4)
            ratio = np.exp(direct + at["log_hazard_ratio_per_doubling"] * above)
            return at["baseline_hazard"][(time > cuts).sum()] * ratio

        def integral(start, end):
            from scipy.integrate import quad

            peak = curve["time_to_peak"]
            corners = [t for t in (*cuts, peak, peak + curve["waning_duration"]) if start < t < end]
            return quad(hazard, start, end, points=corners or None, epsabs=0, epsrel=1e-11)[0]

        return hazard, integral, curve

    return of
