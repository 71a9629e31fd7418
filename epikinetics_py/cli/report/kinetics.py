"""The sections that describe a kinetics fit: its data, curves and parameters."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import epikinetics_py as ek
from epikinetics_py.arrays import Floats
from epikinetics_py.cli.report.blocks import Blocks, Columns, Estimate, Export, Facts, Figure, Text
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.report.wording import (
    announced,
    at_times,
    estimates,
    figures,
    landmarks,
    name_of,
    percent,
    references,
    spread,
    tabulate,
)
from epikinetics_py.inputs.account import numbered
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.groups import group_profiles, grouping_variables
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.answers.features import has_waning_change
from epikinetics_py.kinetics.coverage import mark_parameters
from epikinetics_py.kinetics.selection import choose_effects

_KINDS = {"none": "Exact", "interval": "Interval", "left": "Below limit", "right": "Above limit"}
_RISE = ("baseline_response", "peak_response", "fold_rise", "time_to_peak")
_WANING = (  # Each curve has some of these.
    *("early_waning_half_life", "waning_change_time"),
    *("waning_change_response", "late_waning_half_life"),
    *("waning_half_life", "first_half_life", "waning_exponent", "waning_scale"),
)
_SHAPES = {
    "two_slopes": "wanes at an early rate, and then changes to a late one. A half-life is the "
    "time that it takes to halve",
    "one_slope": "and then wanes at one rate. The half-life is the time that it takes to halve",
    "power_law": "and then wanes ever more slowly, by a power law. The first half-life is the time "
    "from the peak until it has halved, and each later halving takes longer",
}
_AFTER_INFECTION = {"Removed after reading": "Kept out, after infection"}
_MOST_TIMES = 400
_MOST_EFFECTS = 12  # In a table that starts open.


def in_days(fit: ek.KineticsFit) -> bool:
    """Say whether the times came from dates. Numbers may be in any unit."""
    return fit.prepared.observations["observation_time"].dtype.kind == "M"


def time_unit(fit: ek.KineticsFit) -> str:
    """Name the unit of time, to follow "in"."""
    return "days" if in_days(fit) else "the data's unit of time"


def follow_up(fit: ek.KineticsFit) -> tuple[Floats, dict[float, str]]:
    """Return times that span the data, and headers for a few of them to quote."""
    last = float(fit.prepared.observations["time_since_exposure"].max())
    quoted = landmarks(last, in_days=True)  # The usual visits suit undated studies too.
    step = np.ceil(last / _MOST_TIMES) if last >= 50 else max(last, 1) / 100
    grid = np.arange(0, last + step / 2, step).round(12)
    return np.union1d(grid[grid <= last], quoted), at_times(quoted, in_days=in_days(fit))


def arms(fit: ek.KineticsFit) -> list[str]:
    """Name the numbers that take two values. A report shows both, as it would two categories."""
    design = fit.prepared.design
    return [name for name in grouping_variables(design) if name not in design.levels]


def groups(fit: ek.KineticsFit) -> dict[str, tuple[Any, ...]]:
    """Return the levels of each category and the values of each arm, the reference first."""
    design = fit.prepared.design
    return {**design.levels, **{name: tuple(np.unique(design.units[name])) for name in arms(fit)}}


def profiles(fit: ek.KineticsFit) -> pd.DataFrame | None:
    """Return a profile for each observed group and arm, or None if the default grid has them."""
    return group_profiles(fit.prepared.design, None).drop(columns="profile") if arms(fit) else None


def headline(fit: ek.KineticsFit) -> str:
    """Sum up the study in a line."""
    prepared = fit.prepared
    return (
        f"{counted(len(prepared.observations), 'result')} from "
        f"{counted(len(prepared.participants), 'participant')}, for "
        f"{counted(len(prepared.biomarkers), 'biomarker')}"
    )


def data(fit: ek.KineticsFit, request: Request) -> Blocks:
    """What was read, and how much of it is censored."""
    prepared = fit.prepared
    rows, people, account = prepared.observations, prepared.participants, prepared.account
    times, notes = rows["time_since_exposure"], [*account.file_notes, *account.notes]
    elsewhere = {"Censoring", *numbered(notes)}
    facts = {label: fact for label, fact in account.facts().items() if label not in elsewhere}
    if isinstance(prepared, ek.ProtectionData) and account.removed == len(prepared.kept_out):
        facts = {_AFTER_INFECTION.get(label, label): fact for label, fact in facts.items()}
    facts["Participants"] = (
        f"{len(people):,}, with a median of {people['observation_count'].median():g} results each"
    )
    for name, levels in groups(fit).items():
        sizes = people[name].value_counts()
        facts[f"By {name}"] = ", ".join(f"{label_text(k)} ({sizes[k]:,})" for k in levels)
    unit = " days" if in_days(fit) else ""
    facts["Time since exposure"] = f"{times.min():,.5g} to {times.max():,.5g}{unit}"
    if early := int((times < 0).sum()):
        facts["Before exposure"] = f"{counted(early, 'result')}, taken to measure the baseline"
    yield Facts(facts)
    for note in notes:
        yield Text(note, "note")

    counts = pd.crosstab(rows["biomarker"], rows["censoring"])
    counts = counts.reindex(columns=list(_KINDS), fill_value=0)
    totals = counts.sum(axis="columns")
    shares = {
        header: [
            Estimate(f"{count:,}", percent(count / total) if 0 < count < total else "")
            for count, total in zip(counts[kind], totals, strict=True)
        ]
        for kind, header in _KINDS.items()
        if kind in ("left", "right") or counts[kind].any()
    }
    yield tabulate(
        "Results by kind of censoring. A censored result counts as the range in which it is known "
        "to lie, and no value is substituted for it.",
        {"Biomarker": counts.index, "Results": figures(totals, "{:,}".format)},
        shares,
    )
    yield Export("censoring", counts.reset_index())
    # A joint model's data have a plot of their own, of one biomarker.
    draw = partial(ek.PreparedData.plot, prepared)
    yield Figure("data", "Every result that was fitted, against time since exposure.", draw)


def curves(fit: ek.KineticsFit, request: Request) -> Blocks:
    """The typical participant's curves."""
    times, quoted = follow_up(fit)
    newdata = profiles(fit)
    table = fit.predict(newdata, times=times).data
    yield Text(
        "Each curve is that of a typical participant, whose own departures from their group are "
        "zero. Its band is the uncertainty in that curve, and not the spread between people."
    )
    draw = partial(fit.plot, newdata=newdata, show_data=True)
    yield Figure("curves", "Fitted curves over the data.", draw)
    caption = "The typical titre, by time since exposure."
    yield announced(spread(caption, table, fit.prepared.design, "time", quoted))
    if fit.prepared.observations["dilution"].notna().any():
        yield Text(_describe_dilution(fit.prepared.observations), "note")
    yield Export("curves", table)


def _describe_dilution(observations: pd.DataFrame) -> str:
    """Say how the fitted titres relate to a geometric mean of the written ones."""
    censored_count = int(observations["censoring"].isin(["left", "right"]).sum())
    comparison = (
        f"Here {censored_count:,} of {len(observations):,} results lie beyond a limit. Their GMT, "
        "and a ratio of GMTs, depends on the value that is written for them, so either can lie "
        "above or below the fitted one, by any amount."
        if censored_count
        else "Where results spread over several steps, rounding takes about half a step off their "
        "GMT, and little off a ratio of two such GMTs."
    )
    return (
        "A dilution series rounds titres down. These are the titres before rounding, and they are "
        "not cut off at the assay's limits, so they differ from a geometric mean titre (GMT) of "
        f"the results as written. {comparison}"
    )


def peak_and_half_life(fit: ek.KineticsFit, request: Request) -> Blocks:
    """How high titres rise, and how fast they fall."""
    newdata, design = profiles(fit), fit.prepared.design
    table = ek.posterior_parameters(fit, "profile", newdata=newdata)
    table["extrapolated"] = mark_parameters(choose_effects(fit, 1), table)
    curve = fit.prepared.curve
    yield Text(f"The titre rises to a peak, {_SHAPES[curve.name]}. Times are in {time_unit(fit)}.")
    waning = (
        "before and after the waning change"
        if has_waning_change(curve)
        else "from the peak onwards"
    )
    for caption, names in (
        ("The rise, from exposure to the peak.", _RISE),
        (f"The waning, {waning}.", _WANING),
    ):
        yield spread(caption, table, design, "parameter", _headers(table, names))
    yield Export("parameters", table)
    if not has_waning_change(curve):
        return
    change = ek.peak_against_waning_change(fit, newdata=newdata)
    yield Figure(
        "peak-against-waning-change",
        "How much of the peak is left at the waning change.",
        change.plot,
    )
    yield Export("peak-against-waning-change", change.data)


def covariate_effects(fit: ek.KineticsFit, request: Request) -> Blocks:
    """The factors by which covariates multiply the parameters."""
    design = fit.prepared.design
    if not design.names:
        return
    effects = ek.covariate_effects(fit)
    table = effects.data
    yield Text(
        "Each effect is a factor that multiplies one parameter of the curve, so 1 means no effect, "
        "and a waning rate multiplied by less than 1 means slower waning." + references(design)
    )
    yield Figure(
        "covariate-effects", "A line that crosses 1 leaves the direction in doubt.", effects.plot
    )
    labels = [
        label if per == 1 else f"{label}, per {per:g}"
        for label, per in zip(table["covariate"], table["per"], strict=True)
    ]
    columns: Columns = {
        "Covariate": labels,
        "Parameter": [name_of(name).capitalize() for name in table["parameter"]],
        **({"Biomarker": table["biomarker"]} if "biomarker" in table else {}),
        "Factor": estimates(table),
        "Probability above 1": figures(table["probability_higher"], percent),
    }
    yield tabulate("The same effects, as numbers.", columns, folded=len(table) > _MOST_EFFECTS)
    yield Export("covariate-effects", table)


def between_biomarkers(fit: ek.KineticsFit, request: Request) -> Blocks:
    """Each biomarker's noise and each pair's correlation, where the model has them."""
    prepared, parts = fit.prepared, []
    if prepared.noise_by_biomarker:
        caption = "The SD of measurement error, in log2 units: 1 is a two-fold error."
        parts.append(("observation_sd", caption, "Biomarker", list(prepared.biomarkers), "SD"))
    if prepared.biomarker_correlation == "fitted":
        caption = (
            "How far someone who is above typical on one biomarker is so on another. Near 1 they "
            "move together, and near 0 one says nothing of the other."
        )
        names = prepared.biomarkers
        pairs = [f"{first} and {name}" for at, name in enumerate(names) for first in names[:at]]
        parts.append(("biomarker_correlation", caption, "Biomarkers", pairs, "Correlation"))
    summary = fit.summary() if parts else pd.DataFrame()
    for variable, caption, who, labels, what in parts:
        rows = summary[summary["variable"].str.startswith(f"{variable}[")]
        yield tabulate(caption, {who: labels, what: estimates(rows)})


def participants(fit: ek.KineticsFit, request: Request) -> Blocks:
    """Each person's results under their id, only if asked for."""
    if not request.participant_ids:
        return
    table = ek.posterior_parameters(fit, "participant", ndraws=1000)
    table["extrapolated"] = mark_parameters(choose_effects(fit, 1), table)
    names = ("peak_response", *(name for name in _WANING if name.endswith("half_life")))
    yield Text("This section names participants. Mind whom you send it to.")
    caption = f"Each participant's curve. Times are in {time_unit(fit)}."
    yield spread(caption, table, fit.prepared.design, "parameter", _headers(table, names))
    yield Export("participants", table)


def _headers(table: pd.DataFrame, names: tuple[str, ...]) -> dict[str, str]:
    present = set(table["parameter"])
    return {name: name_of(name).capitalize() for name in names if name in present}
