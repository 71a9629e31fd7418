"""Arrange a prediction into panels, with its observations and limits, and draw it."""

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_choice
from epikinetics_py.engine.summaries import select_draws
from epikinetics_py.errors import InputError, warn
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.plot_tables import level_title, limit_table, point_table, time_title
from epikinetics_py.kinetics.prediction import Prediction
from epikinetics_py.kinetics.selection import refuse_unused
from epikinetics_py.messages import Argument, Wording
from epikinetics_py.plots.labels import in_order, settings, speaks_for_itself
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import Notes, Page
from epikinetics_py.plots.text import interval_name
from epikinetics_py.plots.titres import LINE_STYLES, Titres, plot_titres

CENTRAL = ("median", "mean")

_MOST_DRAWS = 500  # More faint lines than this only fill the panel in.
_WHOSE = {
    "population": "the typical participant's",
    "individual": "each participant's",
    "new": "a new individual's",
}


def plot_prediction(
    prediction: Prediction,
    *,
    central: str,
    show_observations: bool,
    size: tuple[float, float] | None = None,
) -> p9.ggplot:
    """Plot a prediction, on a page that suits its panels unless ``size`` (inches) is given."""
    central = check_choice(central, "central", CENTRAL)
    refuse_unused("to unsummarised draws", central=central == "mean" and not prediction.summarised)
    prepared, subjects, table = prediction.prepared, prediction.subjects, prediction.data
    if central == "mean" and table["mean"].isna().all():
        raise InputError(
            "With Student-t noise, measured titres have no finite mean. Plot their median, or "
            "predict with {scale}.",
            scale=Argument("scale", "model"),
        )
    individual = prediction.type == "individual"
    # A row for each subject and biomarker, in the prediction's order. The covariates stay out of
    # it, since one of them might be called "panel" or "style".
    biomarkers = table[["biomarker"]].drop_duplicates()
    lines = pd.DataFrame({"subject": range(len(subjects))}).merge(biomarkers, how="cross")
    lines = (
        _individual_panels(lines, subjects) if individual else _profile_panels(lines, prediction)
    )
    titles, names = list(lines["panel"].cat.categories), list(biomarkers["biomarker"])
    if individual:
        page = Page.for_panels(titles, row_of=len(names), size=size)
    else:
        page = Page.for_panels(titles, keys=names, size=size)
    if (count := len(titles)) > (24 if individual else 12) and len(subjects) > 1:
        separately = Wording("participants, or use save_individual_plots", "participants")
        warn(
            "The plot has {count} panels, which are hard to read. Choose fewer {fewer}.",
            count=count,
            fewer=separately if individual else "profiles",
        )

    rows = prediction.source_rows()
    keys = ["participant"] if individual else list(prediction.categorical_covariates)
    placed = _in_panels(rows, lines, subjects[keys])
    points, remarks = None, [prediction.caveat or ""]
    if show_observations:
        points = point_table(prepared, placed, prediction.scale)
        covered = points["time"].between(table["time"].min(), table["time"].max())
        if not covered.all():
            left_out = counted(placed.loc[~covered, "source_row"].nunique(), "observation")
            remarks.append(f"Not shown: {left_out} outside these times.")
        points = points[covered]
    if not individual:
        # A group that nobody was measured in takes the limits of the whole study.
        empty = lines[~lines["panel"].isin(placed["panel"])]
        placed = pd.concat([placed, _in_panels(rows, empty, subjects[[]])])

    alone = individual and len(subjects) == 1
    notes = Notes(
        x=time_title(prepared),
        y=level_title(prediction.scale, prepared.reference_value),
        title=f"Participant {label_text(subjects['participant'].iloc[0])}" if alone else "",
        subtitle=_subtitle(prediction, central),
        caption="\n".join(filter(None, remarks)),
    )
    titres = Titres(
        biomarkers=prepared.biomarkers,
        log2=prediction.scale == "response",
        curves=_curves(prediction, lines, central),
        points=points,
        limits=limit_table(prepared, placed, prediction.scale),
        panels_name_biomarkers=individual,
    )
    return plot_titres(titres, notes, page)


def _individual_panels(lines: pd.DataFrame, subjects: pd.DataFrame) -> pd.DataFrame:
    titles = lines["biomarker"].astype("str")
    if len(subjects) > 1:
        ids = subjects["participant"].map(label_text).to_numpy()[lines["subject"]]
        titles = "Participant " + ids + ": " + titles
    return lines.assign(panel=in_order(titles))


def _profile_panels(lines: pd.DataFrame, prediction: Prediction) -> pd.DataFrame:
    """Give each combination of categories a panel, and each set of numbers a line style."""
    profiles = prediction.subjects
    split = list(prediction.categorical_covariates)
    varying = [name for name in prediction.continuous_covariates if profiles[name].nunique() > 1]
    if varying:
        styles = settings(profiles[varying])
        if styles.nunique() <= len(LINE_STYLES):
            lines = lines.assign(style=in_order(styles)[lines["subject"].to_numpy()])
        else:
            split += varying
    titles = settings(profiles[split], "\n")
    if len(split) == 1 and speaks_for_itself(profiles[split[0]]):
        titles = profiles[split[0]].astype("str")
    # Categories sort by level, so the reference group comes first.
    order = profiles.sort_values(split).index if split else profiles.index
    panels = pd.Categorical(titles, categories=titles[order].unique())
    return lines.assign(panel=panels[lines["subject"].to_numpy()])


def _in_panels(rows: pd.DataFrame, lines: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """Repeat each observation for every panel that shows its biomarker and its subject's keys."""
    numbered = keys.set_axis(range(keys.shape[1]), axis="columns")
    cells = lines[["subject", "biomarker", "panel"]].join(numbered, on="subject")
    cells = cells.drop(columns="subject").drop_duplicates()
    own = rows[list(keys)].set_axis(numbered.columns, axis="columns")
    own = own.assign(biomarker=rows["biomarker"], row=np.arange(len(rows)))
    pairs = own.merge(cells, on=[*numbered, "biomarker"])
    return rows.take(pairs["row"].to_numpy()).reset_index(drop=True).assign(panel=pairs["panel"])


def _curves(prediction: Prediction, lines: pd.DataFrame, central: str) -> pd.DataFrame:
    table = prediction.data
    line = np.arange(len(table)) // (len(table) // len(lines))
    if prediction.summarised:
        curves = table[["time", "lower", "upper", "extrapolated"]]
        curves = curves.assign(estimate=table[central], curve=line)
    else:
        draw = np.arange(len(table)) % prediction.ndraws
        kept = np.isin(draw, select_draws(prediction.ndraws, _MOST_DRAWS))
        curves = table[["time", "estimate", "extrapolated"]]
        curves = curves.assign(curve=line * prediction.ndraws + draw)[kept]
        line = line[kept]
    labels = lines.drop(columns="subject").take(line).reset_index(drop=True)
    return pd.concat([labels, curves.reset_index(drop=True)], axis="columns")


def _subtitle(prediction: Prediction, central: str) -> str:
    subjects, draws = prediction.subjects, prediction.ndraws
    if prediction.summarised:
        shown = f"{central.capitalize()} and {interval_name(prediction.probs)}"
    else:
        shown = (f"{_MOST_DRAWS} out of " if draws > _MOST_DRAWS else "") + counted(draws, "draw")
    if prediction.type == "individual":
        whose = "the participant's" if len(subjects) == 1 else _WHOSE["individual"]
        return f"{shown} of {whose} {prediction.uncertainty}"
    text = f"{shown} of {_WHOSE[prediction.type]} {prediction.uncertainty}"
    held = [name for name in prediction.continuous_covariates if subjects[name].nunique() == 1]
    if held:
        rule = "Held at the median" if prediction.grid_is_default else "Held fixed"
        text += f"\n{rule}: {settings(subjects[held].head(1))[0]}"
    return text
