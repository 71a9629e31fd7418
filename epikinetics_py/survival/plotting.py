"""Arrange survival data, predictions and grids into tables, and draw them."""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import check_flag
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.groups import grouping_variables, groups_by
from epikinetics_py.plots.grids import plot_joint, plot_marginals
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import MAX_PANELS, Notes
from epikinetics_py.plots.survival import SurvivalLayers, plot_survival
from epikinetics_py.plots.text import interval_name
from epikinetics_py.survival.estimators import kaplan_meier, turnbull
from epikinetics_py.survival.events import Events
from epikinetics_py.survival.grid_posterior import VARIABLES, GridPosterior
from epikinetics_py.survival.predict import SurvivalPrediction, curve_table, quantity_name
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.profiles import settings

_RESOLUTION = 2000  # More corners than this along a curve cannot be told apart.
_MOST_MARKS = 150  # More would only thicken the line.
_FEW_AT_RISK = 10
_NET = "Other causes end the time at risk, so this curve is what would be seen without them."


def plot_survival_data(prepared: SurvivalData, start: float) -> p9.ggplot:
    """Plot each group's own estimate of survival."""
    table, group = groups_by(prepared.design, grouping_variables(prepared.design))
    group = group[prepared.design.pattern]
    _refuse_crowd(len(table))
    if start >= prepared.last_time:
        raise InputError(
            "{@start} must be before follow-up ends, at {last_time:g}.",
            last_time=prepared.last_time,
        )
    labels = settings(table)
    parts = [
        _observed(prepared.events[group == at], start, (start, np.inf)).assign(curve=label)
        for at, label in enumerate(labels)
    ]
    observed = pd.concat(parts, ignore_index=True).rename(columns={"survival": "value"})
    remarks = _thin_start(prepared, group, start) + ([_NET] if prepared.coding.competing else [])
    notes = Notes(
        _time_title(prepared),
        _y_title(quantity_name(prepared, "survival"), start),
        subtitle=_steps_name(prepared),
        caption="\n".join(remarks),
    )
    return plot_survival(SurvivalLayers(labels, None, observed, probability=True), notes)


def plot_prediction(prediction: SurvivalPrediction, *, show_data: bool) -> p9.ggplot:
    """Plot a prediction's curves and bands, over the steps of each profile's group."""
    prepared, profiles, kind = prediction.hazards.prepared, prediction.profiles, prediction.type
    _refuse_crowd(len(profiles))
    covariates = profiles.drop(columns="profile")
    grouping = grouping_variables(prepared.design)
    held = [name for name in covariates if name not in grouping and profiles[name].nunique() == 1]
    labels = settings(covariates.drop(columns=held))
    if len(set(labels)) < len(labels):
        labels = [f"{number}: {label}" for number, label in enumerate(labels, 1)]

    times = prediction.data["time"].unique()
    if len(times) < 2:
        raise InputError("A curve needs at least two {@times}. The one value is in `.data`.")
    # Curves bend or jump at the breaks, and are smooth between, however few times were asked for.
    breaks = np.array([cut for cut in prepared.periods.breaks if times[0] <= cut < times[-1]])
    corners = [np.linspace(times[0], times[-1], 151), breaks, np.nextafter(breaks, np.inf)]
    at = np.unique(np.concatenate(corners))
    curves = curve_table(prediction.hazards, profiles, kind, at, prediction.start, prediction.probs)
    curves = curves[["time", "estimate", "lower", "upper", "extrapolated"]]
    curves = curves.assign(curve=np.repeat(labels, len(at)))

    subtitle = f"Median and {interval_name(prediction.probs)}"
    observed, remarks = None, list[str]()
    if check_flag(show_data, "show_data") and kind != "hazard":
        observed, remarks = _steps_by_profile(prediction, labels, (times[0], times[-1]))
    if observed is not None:
        subtitle += f", over {_steps_name(prepared)}"
    if held:
        subtitle += f"\nHeld fixed: {settings(covariates[held], digits=4)[0]}"
    if curves["extrapolated"].any():
        remarks.append("Dashes are extrapolated beyond the group's follow-up or covariate values.")
    if prepared.coding.competing and kind == "survival":
        remarks.append(_NET)
    name = prediction.quantity
    if kind == "hazard":
        name += " (per day)" if prepared.in_days else " (per unit of time)"
    notes = Notes(
        _time_title(prepared),
        _y_title(name, 0 if kind == "hazard" else prediction.start),
        subtitle=subtitle,
        caption="\n".join(filter(None, [*remarks, prediction.caveat])),
    )
    layers = SurvivalLayers(labels, curves, observed, probability="hazard" not in kind)
    return plot_survival(layers, notes)


def plot_grid(posterior: GridPosterior, kind: str) -> p9.ggplot:
    """Plot a grid's ``"marginals"`` or its ``"joint"`` posterior."""
    titles = {name: f"{name}: {meaning}" for name, meaning in posterior.meanings.items()}
    subtitle = f"Exact posterior. P(effect < 1) = {posterior.probability_of_benefit:.3f}"
    caption = posterior.caveat or ""
    if kind == "joint":
        notes = Notes(titles["rate"], titles["effect"], subtitle=subtitle, caption=caption)
        return plot_joint(posterior.rates, posterior.effects, posterior.probability, 1, notes)
    parts = [
        posterior.marginal(name).rename(columns={name: "value"}).assign(panel=titles[name])
        for name in VARIABLES
    ]
    notes = Notes("", "Probability of each grid point", subtitle=subtitle, caption=caption)
    return plot_marginals(pd.concat(parts, ignore_index=True), {titles["effect"]: 1}, notes)


def _steps_by_profile(
    prediction: SurvivalPrediction, labels: list[str], shown: tuple[float, float]
) -> tuple[pd.DataFrame | None, list[str]]:
    """The steps of the people in each profile's group, and remarks on how to read them."""
    hazards, profiles, start = prediction.hazards, prediction.profiles, prediction.start
    prepared, design = hazards.prepared, hazards.prepared.design
    grouping = grouping_variables(design)
    table, group = groups_by(design, grouping)
    group = group[design.pattern]
    numbers = {label: at for at, label in enumerate(settings(table))}
    parts, estimates, anchored = [], dict[int, pd.DataFrame](), False
    keys = settings(profiles[grouping])
    for label, key, coded in zip(labels, keys, design.encode(profiles), strict=True):
        if (at := numbers.get(key)) is None:
            continue
        events = prepared.events[group == at]
        if at not in estimates:
            estimates[at] = _observed(events, start, shown)
        # Steps know nothing of the time before people entered, so the model bridges it.
        first = np.array([_first_time(events, start)])
        level = float(np.median(hazards.curve(coded, "survival", first, start)))
        anchored |= level < 0.995
        steps = estimates[at]
        value = _as(prediction.type, level * steps["survival"].to_numpy())
        parts.append(steps.drop(columns="survival").assign(value=value, curve=label))
    if not parts:
        return None, []
    remarks = []
    if pooled := [name for name in design.variables if name not in grouping]:
        remarks.append(f"The steps pool all values of {', '.join(pooled)}.")
    if anchored:
        remarks.append("Entry is delayed, so each group's steps start from its curve.")
    observed = pd.concat(parts, ignore_index=True)
    return observed[np.isfinite(observed["value"])], remarks + _thin_start(prepared, group, start)


def _thin_start(prepared: SurvivalData, group: Integers, start: float) -> list[str]:
    """Remark on delayed entry, where falls among the first few people would carry through."""
    if prepared.events.windowed.any():
        late = (prepared.events.entry > start).any()
        return ["The steps begin once enough people have entered."] if late else []
    entry = pd.Series(np.maximum(prepared.events.entry, start))
    among_first = (entry == entry.groupby(group, observed=True).transform("min")).groupby(
        group, observed=True
    )
    if not ((among_first.sum() < _FEW_AT_RISK) & ~among_first.all()).any():
        return []
    return ["Few had entered at first, so the steps' level is uncertain. A later start helps."]


def _first_time(events: Events, start: float) -> float:
    """When a group's steps begin: at its first entry or, for Turnbull's, once some have entered.

    If the very first to enter had the event by their next visit, Turnbull's estimate from that
    entry would fall straight to 0, whatever became of everyone else.
    """
    entry = np.sort(events.entry)
    if not events.windowed.any():
        return max(float(entry[0]), start)
    well = np.arange(1, len(entry) + 1) - np.searchsorted(np.sort(events.lower), entry, "right")
    return max(float(entry[np.argmax(well >= min(_FEW_AT_RISK, well.max() / 2))]), start)


def _observed(events: Events, start: float, shown: tuple[float, float]) -> pd.DataFrame:
    """The corners of one group's steps, and then (``mark``) its censoring times on them."""
    first, last = _first_time(events, start), events.exit.max()
    if events.windowed.any():
        steps = turnbull(events, start=first)
    else:
        steps = kaplan_meier(events, start=start)
    after = steps["survival"].to_numpy()
    levels = np.append(1, after)
    times = np.concatenate([[first], steps[["earliest", "time"]].to_numpy().ravel(), [last]])
    values = levels.repeat(2)
    low, high = max(first, shown[0]), min(last, shown[1])
    inside = np.flatnonzero((times >= low) & (times <= high))
    if len(inside) > _RESOLUTION:
        # Keep the first and last corner in each sliver of time, and so every visible fall.
        sliver = np.floor((times[inside] - low) / (high - low) * _RESOLUTION / 2)
        changes = np.diff(sliver, prepend=-1, append=np.inf) > 0
        inside = inside[changes[:-1] | changes[1:]]
    marks = np.unique(events.lower[~events.happened])
    marks = marks[(marks >= low) & (marks <= high)]
    marks = marks[:: len(marks) // _MOST_MARKS + 1]
    ends = np.array([low, high])
    at_ends, at_marks = np.interp(ends, times, values), np.interp(marks, times, values)
    if low == first:
        at_ends[0] = 1
    table = pd.DataFrame(
        {
            "time": np.concatenate([[low], times[inside], [high], marks]),
            "survival": np.concatenate([at_ends[:1], values[inside], at_ends[1:], at_marks]),
            "mark": np.arange(len(inside) + 2 + len(marks)) >= len(inside) + 2,
        }
    )
    return table if low <= high else table.iloc[:0]


def _as(kind: str, survival: Floats) -> Floats:
    if kind == "cumulative_hazard":
        with np.errstate(divide="ignore"):
            return np.asarray(-np.log(survival))
    return survival if kind == "survival" else 1 - survival


def _refuse_crowd(count: int) -> None:
    if count > MAX_PANELS:
        raise InputError(
            "The plot would have {count:,} curves, and the limit is {max_panels}. Choose some "
            "profiles with {@newdata}, or use a formula with fewer groups.",
            count=count,
            max_panels=MAX_PANELS,
        )


def _steps_name(prepared: SurvivalData) -> str:
    events = prepared.events
    name = "Kaplan-Meier steps"
    if events.windowed.any():
        name = "Turnbull's estimate"
    return name if events.happened.all() else f"{name} (| censored)"


def _time_title(prepared: SurvivalData) -> str:
    return "Days" if prepared.in_days else "Time"


def _y_title(name: str, start: float) -> str:
    return name.capitalize() + (f", given no event by {start:.4g}" if start else "")
