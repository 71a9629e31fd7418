"""Arrange each answer's table for its plot, and word the plot."""

from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import show
from epikinetics_py.kinetics.answers.answer import Answer
from epikinetics_py.kinetics.measured import distinct_limits
from epikinetics_py.kinetics.plot_tables import time_title
from epikinetics_py.plots.bands import plot_bands
from epikinetics_py.plots.cohort import plot_cohort_means
from epikinetics_py.plots.intervals import MOST_ROWS, plot_intervals
from epikinetics_py.plots.labels import in_order, settings, speaks_for_itself
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.limits import MOST_LINES
from epikinetics_py.plots.style import Notes
from epikinetics_py.plots.text import interval_name

_NAMES = {"peak_response": "Peak titre", "baseline": "Baseline titre", "days_above": "Days above"}
_CROSSINGS = {"rises_above": "rises above", "falls_below": "falls below"}
_ESTIMATES = ["median", "lower", "upper", "extrapolated"]


def plot_threshold_times(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Plot one quantity's rows of `time_to_threshold`."""
    quantity, since = rows["quantity"].iloc[0], time_title(answer.prepared)
    x = f"{since.split()[0]} above the threshold"
    if quantity in _CROSSINGS:
        x = f"{since} when the titre {_CROSSINGS[quantity]} the threshold"
    held = ""
    if "participant" in rows:
        subjects = in_order("Participant " + rows["participant"].map(label_text).astype("str"))
    else:
        subjects, held = _profiles(answer, rows)
    table = rows[_ESTIMATES].assign(row=subjects, key=rows["biomarker"], panel=_blank(rows))
    y, remark, ceiling = "", "", np.inf
    if len(subjects.categories) > MOST_ROWS:
        table["panel"] = rows["biomarker"].cat.remove_unused_categories()
        y = f"{'Participants' if 'participant' in rows else 'Profiles'}, in order of their median"
        # Among many people, a few medians lie decades away and would flatten all the others.
        ceiling = max(2 * rows["last_observed_time"].max(), 1)
    elif not any(subjects.categories):
        table = table.assign(row=rows["biomarker"].cat.remove_unused_categories())
    if rows["probability_never_above"].max() > answer.probs[0]:
        counted = "off the scale" if quantity == "rises_above" else "as 0"
        remark = f"Draws that never reach the threshold count {counted}."
    notes = _notes(answer, x, y, held, remark)
    return plot_intervals(table, notes, log=False, neutral=0, ceiling=ceiling)


def plot_shares(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Plot the summary of `share_above`."""
    panels, held = _profiles(answer, rows)
    table = rows[["time", *_ESTIMATES]].assign(panel=panels, key=rows["biomarker"])
    notes = _notes(answer, time_title(answer.prepared), "Share above the threshold", held)
    return plot_bands(_distinct(table, "time"), notes, ratio=False)


def plot_ratio(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Plot a contrast's ratio over time."""
    panels, keys, held = _panels_and_keys(answer, rows)
    if "biomarker" in rows and not any(panels.categories):
        # Biomarkers' ratios tend to be alike, so in one panel their bands would hide each other.
        panels = keys.cat.remove_unused_categories()
    table = rows[["time", *_ESTIMATES]].assign(panel=panels, key=keys)
    notes = _notes(answer, time_title(answer.prepared), "Geometric mean ratio (log scale)", held)
    return plot_bands(_distinct(table, "time"), notes, ratio=True)


def plot_features(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Plot a contrast's ratios on one axis, or its differences each on its own."""
    panels, keys, held = _panels_and_keys(answer, rows)
    names, table = in_order(rows["quantity"].map(_name)), rows[_ESTIMATES].assign(key=keys)
    if rows["measure"].iloc[0] == "ratio":
        notes = _notes(answer, "Ratio (log scale)", "", held)
        return plot_intervals(table.assign(panel=panels, row=names), notes, log=True, neutral=1)
    notes = _notes(answer, "Difference", "", held)
    table = table.assign(panel=names, row=panels)
    return plot_intervals(table, notes, log=False, neutral=0, free=True)


def plot_effects(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Draw the forest plot of `covariate_effects`."""
    steps = rows["per"].map(lambda step: "" if step == 1 else f", per {step:,g}")
    table = rows[_ESTIMATES[:3]].assign(
        extrapolated=False,
        panel=in_order(rows["covariate"].str.replace(" (vs ", "\n(vs ") + steps),
        row=in_order(rows["parameter"].map(_name)),
        key=rows.get("biomarker", _blank(rows)),
    )
    return plot_intervals(table, _notes(answer, "Factor (log scale)", ""), log=True, neutral=1)


def plot_peak_and_waning_change(
    answer: Answer, draws: pd.DataFrame, summary: pd.DataFrame
) -> p9.ggplot:
    """Plot the draws of `peak_against_waning_change`."""
    from epikinetics_py.plots.densities import plot_densities  # It loads scipy.stats.

    peaks = draws[draws["quantity"] == "peak_response"]
    changes = draws.loc[draws["quantity"] == "waning_change_response", "estimate"].to_numpy()
    groups, held = _profiles(answer, peaks)
    table = pd.DataFrame(
        {"x": peaks["estimate"], "y": changes, "key": peaks["biomarker"], "group": groups}
    )
    # The share of the peak is extrapolated if either of the two titres is.
    marks = summary.loc[summary["quantity"] == "waning_change_share_of_peak", "extrapolated"]
    table["extrapolated"] = marks.to_numpy().repeat(answer.ndraws)
    notes = Notes(
        x="Titre at the peak (log₂ scale)",
        y="Titre at the waning change (log₂ scale)",
        subtitle=f"{answer.statement}\n{held}".strip(),
        caption=answer.caveat or "",
    )
    return plot_densities(table, _shared_limits(answer, peaks), notes)


def plot_cohort(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Plot the summary of `cohort_trajectory` along whichever of its axes is longer."""
    dates, shifts = rows["calendar_date"], rows["exposure_shift"]
    dated = dates.dtype.kind == "M"
    table = rows[[*_ESTIMATES, "people"]].assign(key=rows["biomarker"])
    if shifts.nunique() > dates.nunique():
        x = f"{'Days' if dated else 'Time'} by which exposure is earlier (negative is later)"
        days = dates.map(show).astype("str")
        table = table.assign(x=shifts, panel=in_order(days if dated else "Time " + days))
    else:
        x = "Date" if dated else "Time"
        table = table.assign(x=dates.dt.tz_localize(None) if dated else dates)
        moves = in_order(shifts.map(lambda shift: _move(shift, dated=dated)))
        if shifts.nunique() > 1:
            table = table.assign(panel=rows["biomarker"].cat.remove_unused_categories(), key=moves)
        else:
            table = table.assign(panel=moves if shifts.any() else _blank(rows))
    return plot_cohort_means(table, _notes(answer, x, "Mean titre (log₂ scale)"))


def _notes(answer: Answer, x: str, y: str, held: str = "", remark: str = "") -> Notes:
    caption = f"Median and {interval_name(answer.probs)}. {remark}".strip()
    return Notes(
        x=x,
        y=y,
        subtitle=f"{answer.statement}\n{held}".strip(),
        caption=f"{answer.caveat or ''} {caption}".strip(),
    )


def _name(quantity: str) -> str:
    return _NAMES.get(quantity, quantity.replace("half_", "half-").replace("_", " ").capitalize())


def _move(shift: float, *, dated: bool) -> str:
    size = f"{abs(shift):g}{' days' if dated else ''}"
    return f"{size} {'earlier' if shift > 0 else 'later'}" if shift else "As observed"


def _blank(rows: pd.DataFrame) -> Any:
    return in_order(pd.Series([""] * len(rows)))


def _distinct(table: pd.DataFrame, along: str) -> pd.DataFrame:
    """Draw a profile once, even if ``newdata`` repeats it."""
    return table.drop_duplicates(["panel", "key", along])


def _profiles(answer: Answer, rows: pd.DataFrame) -> tuple[Any, str]:
    """Name each row's profile by what sets it apart, and say what all the rows share."""
    design = answer.prepared.design
    names = [name for name in design.variables if name in rows]
    if not names:
        return _blank(rows), ""
    profiles = rows.drop_duplicates("profile").set_index("profile")[names]
    held = [name for name in names if name in design.continuous and profiles[name].nunique() == 1]
    apart = [name for name in names if name not in held]
    titles = settings(profiles[apart]).set_axis(profiles.index)
    if len(apart) == 1 and speaks_for_itself(profiles[apart[0]]):
        titles = profiles[apart[0]].astype("str")
    order = titles[profiles.sort_values(apart).index] if apart else titles
    labels = pd.Categorical(rows["profile"].map(titles), categories=order.unique())
    return labels, f"Held fixed: {settings(profiles[held].head(1))[0]}" if held else ""


def _panels_and_keys(answer: Answer, rows: pd.DataFrame) -> tuple[Any, Any, str]:
    """Colour by biomarker. A contrast of biomarkers has one line in each profile's panel."""
    profiles, held = _profiles(answer, rows)
    return profiles, rows["biomarker"] if "biomarker" in rows else _blank(rows), held


def _shared_limits(answer: Answer, rows: pd.DataFrame) -> list[float]:
    """Return the assay limits that hold for all the biomarkers shown, unless they are many."""
    prepared, shown = answer.prepared, rows["biomarker"].unique()
    limits = distinct_limits(prepared, prepared.observations, "response", ["biomarker"])
    sharing = (
        limits[limits["biomarker"].isin(shown)]
        .groupby("value", observed=True)["biomarker"]
        .nunique()
    )
    values: list[float] = np.sort(sharing.index[sharing == len(shown)]).tolist()
    return values if len(values) <= 2 * MOST_LINES else []
