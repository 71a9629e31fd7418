"""Arrange protection data and results into tables, and word their plots."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_choice
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.answers.answer import Answer
from epikinetics_py.kinetics.plot_tables import level_title, limit_table, one_panel, point_table
from epikinetics_py.kinetics.selection import SCALES
from epikinetics_py.plots.intervals import MOST_ROWS, plot_intervals
from epikinetics_py.plots.labels import in_order, settings
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.protection import plot_against_time, plot_against_titre
from epikinetics_py.plots.style import Notes, Page
from epikinetics_py.plots.text import interval_name
from epikinetics_py.plots.titres import Titres, plot_titres
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.reference import titre_text

if TYPE_CHECKING:
    from epikinetics_py.protection.curves import ProtectionCurve
    from epikinetics_py.protection.over_time import ProtectionOverTime

_PANELS = ("Not infected", "Before infection", "Kept out")
_ESTIMATES = ["median", "lower", "upper", "extrapolated"]
_DAYS = "Days since exposure"


def plot_protection_data(prepared: ProtectionData, scale: str) -> p9.ggplot:
    """Plot the correlate's samples: of those who escaped, before infection, and after it."""
    scale, kept = check_choice(scale, "scale", SCALES), prepared.observations
    infected = prepared.events.happened
    where = infected[kept["participant_index"].to_numpy() - 1].astype(int)
    rows = pd.concat([kept.assign(panel=where), prepared.kept_out.assign(panel=2)])
    rows = rows[rows["biomarker"] == prepared.biomarker].reset_index(drop=True)
    panels = pd.Categorical.from_codes(rows["panel"], pd.Index(_PANELS)).remove_unused_categories()
    rows = rows.assign(panel=panels)
    titres = Titres(
        biomarkers=prepared.biomarkers,
        log2=scale == "response",
        points=point_table(prepared, rows, scale),
        limits=limit_table(prepared, rows, scale),
        panels_name_biomarkers=True,
    )
    notes = Notes(
        _DAYS,
        level_title(scale, prepared.reference_value),
        subtitle=f"{prepared.biomarker}: {counted(int(infected.sum()), 'infection')} among "
        f"{counted(len(infected), 'participant')}",
        caption="Samples taken once infection may have begun are kept out of the curve.",
    )
    return plot_titres(titres, notes, Page.for_panels(list(panels.categories)))


def plot_protection_curve(answer: "ProtectionCurve", rows: pd.DataFrame) -> p9.ggplot:
    """Plot the summary of `protection_curve`, and say what its thresholds are."""
    table, found = rows[_ESTIMATES].assign(x=rows["titre"], key=one_panel(rows)), []
    for row in answer.thresholds.to_dict("records"):
        middle, *ends = (_titre(row[name]) for name in ("median", "lower", "upper"))
        where = f"at {middle} ({' to '.join(ends)}){', extrapolated' * row['extrapolated']}"
        found.append(f"{100 * row['protection']:g}% {'never' if middle == 'never' else where}")
    notes = _notes(answer, "Latent titre (log₂ scale)", "Protection", f"{'; '.join(found)}.")
    return plot_against_titre(table, answer.thresholds, notes)


def plot_over_time(answer: "ProtectionOverTime", rows: pd.DataFrame) -> p9.ggplot:
    """Plot the summary of `protection_over_time`."""
    profiles = answer.profiles.set_index("profile")
    held = [name for name in profiles if len(profiles) > 1 and profiles[name].nunique() == 1]
    names = settings(profiles.drop(columns=held)).set_axis(profiles.index)
    table = rows[_ESTIMATES].assign(x=rows["time"], key=in_order(rows["profile"].map(names)))
    shared = settings(profiles[held] if held else profiles)[0] if held or len(names) == 1 else ""
    notes = _notes(answer, _DAYS, "Protection", shared and f"For {shared}.")
    if len(names) == 1:
        table = table.assign(key=one_panel(rows))
    return plot_against_time(table.drop_duplicates(["key", "x"]), notes)


def plot_risks(answer: Answer, rows: pd.DataFrame) -> p9.ggplot:
    """Plot the summary of `infection_risk`."""
    people = in_order("Participant " + rows["participant"].map(label_text).astype("str"))
    table = (100 * rows[_ESTIMATES[:3]]).assign(
        extrapolated=rows["extrapolated"], row=people, key=one_panel(rows), panel=one_panel(rows)
    )
    y = "Participants, in order of their median" if len(rows) > MOST_ROWS else ""
    notes = _notes(answer, "Risk of infection (%)", y)
    return plot_intervals(table, notes, log=False, neutral=0, ceiling=100)


def _titre(titre: float) -> str:
    return titre_text(float(f"{titre:.3g}")) if np.isfinite(titre) else "never"


def _notes(answer: Answer, x: str, y: str, remark: str = "") -> Notes:
    caption = [answer.caveat, f"Median and {interval_name(answer.probs)}.", remark]
    return Notes(x, y, subtitle=answer.statement, caption=" ".join(filter(None, caption)))
