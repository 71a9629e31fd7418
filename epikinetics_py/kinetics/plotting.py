"""Plots of the data and of a fit. plotnine is loaded when one is first made."""

from typing import TYPE_CHECKING

import pandas as pd

from epikinetics_py.checks import check_choice, check_flag, check_probs
from epikinetics_py.kinetics.plot_tables import (
    level_title,
    limit_table,
    one_panel,
    point_table,
    time_title,
)
from epikinetics_py.kinetics.prepared import prepared_of
from epikinetics_py.kinetics.selection import (
    DEFAULT_TIMES,
    SCALES,
    Labels,
    Times,
    choose_labels,
    choose_profiles,
    covering_times,
    refuse_unused,
)
from epikinetics_py.messages import Argument

if TYPE_CHECKING:
    from plotnine import ggplot

    from epikinetics_py.kinetics.fit import KineticsFit

DEFAULT_DRAWS = 500
DEFAULT_PROBS = (0.025, 0.975)


def plot_epikinetics_data(x: object, *, scale: str = "response") -> "ggplot":
    """Plot every observation, with dashed lines at the assay's limits.

    A censored observation is a triangle on its limit, pointing to where the value lies. An
    interval, such as a titre from a dilution series, is a box between its ends.

    Parameters
    ----------
    x
        Prepared data or a fit.
    scale
        ``"response"`` for titres on a log2 axis, or ``"model"`` for log2 units.

    Examples
    --------
    >>> plot_epikinetics_data(prepared).save("data.png")  # doctest: +SKIP
    """
    from epikinetics_py.plots.style import Notes, Page
    from epikinetics_py.plots.titres import Titres, plot_titres

    prepared, scale = prepared_of(x), check_choice(scale, "scale", SCALES)
    rows = prepared.observations.assign(panel=one_panel)
    titres = Titres(
        biomarkers=prepared.biomarkers,
        log2=scale == "response",
        points=point_table(prepared, rows, scale),
        limits=limit_table(prepared, rows, scale),
    )
    notes = Notes(time_title(prepared), level_title(scale, prepared.reference_value))
    return plot_titres(titres, notes, Page.for_panels([""], keys=prepared.biomarkers))


def plot_fit(
    fit: "KineticsFit",
    *,
    type: str,
    newdata: pd.DataFrame | None,
    times: Times | None,
    ndraws: int | None,
    probs: tuple[float, float],
    scale: str,
    central: str,
    biomarkers: Labels,
    show_data: bool | None,
) -> "ggplot":
    """Do the work of `KineticsFit.plot`, which documents the options."""
    from epikinetics_py.kinetics.prediction_plots import plot_prediction

    if check_choice(type, "type", ("population", "data")) == "data":
        refuse_unused(
            "to {setting}",
            Argument("type", "data"),
            newdata=newdata is not None,
            central=central != "median",
            show_data=show_data is not None,
            **curve_options_given(times, ndraws, probs, biomarkers),
        )
        return plot_epikinetics_data(fit, scale=scale)
    shown = newdata is None if show_data is None else check_flag(show_data, "show_data")
    if times is None:
        times = covering_times(_rows_shown(fit, newdata, biomarkers)) if shown else DEFAULT_TIMES
    prediction = fit.predict(
        newdata, times=times, biomarkers=biomarkers, ndraws=ndraws, probs=probs, scale=scale
    )
    return plot_prediction(prediction, central=central, show_observations=shown)


def curve_options_given(
    times: Times | None, ndraws: int | None, probs: tuple[float, float], biomarkers: Labels
) -> dict[str, bool]:
    """Say which of a plot's options for predicting differ from their defaults."""
    return {
        "times": times is not None,
        "ndraws": ndraws != DEFAULT_DRAWS,
        "probs": check_probs(probs) != DEFAULT_PROBS,
        "biomarkers": biomarkers is not None,
    }


def _rows_shown(
    fit: "KineticsFit", newdata: pd.DataFrame | None, biomarkers: Labels
) -> pd.DataFrame:
    prepared = fit.prepared
    rows, groups = prepared.observations, list(prepared.design.categorical)
    chosen = choose_labels(biomarkers, prepared.biomarkers, "biomarkers")
    rows = rows[rows["biomarker_index"].isin(chosen + 1)]
    return (
        rows.merge(choose_profiles(prepared, newdata)[groups].drop_duplicates()) if groups else rows
    )
