"""Plots of one participant at a time, on screen or in files."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from epikinetics_py.checks import check_choice, check_flag, check_number
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike, as_path, check_destination
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.plotting import (
    DEFAULT_DRAWS,
    DEFAULT_PROBS,
    curve_options_given,
)
from epikinetics_py.kinetics.predict import predict
from epikinetics_py.kinetics.prediction import Prediction
from epikinetics_py.kinetics.selection import (
    Labels,
    Times,
    check_times,
    choose_labels,
    covering_times,
    refuse_unused,
)
from epikinetics_py.messages import Argument

if TYPE_CHECKING:
    from plotnine import ggplot

MAX_PIXELS = 100_000_000
_DEFAULT_FILE = "individual-trajectories.pdf"
_SIDES = (2, 25)  # Inches: the least that leaves room for a panel, and the most plotnine saves.


def plot_individual(
    x: KineticsFit | Prediction,
    participant: str | float,
    *,
    times: Times | None = None,
    ndraws: int | None = DEFAULT_DRAWS,
    probs: tuple[float, float] = DEFAULT_PROBS,
    scale: str | None = None,
    biomarkers: Labels = None,
    central: str = "median",
) -> "ggplot":
    """Plot one participant's curves and observations, with a panel for each biomarker.

    Parameters
    ----------
    x
        A fit, or a prediction for fitted individuals. A prediction has settled every option
        but ``central``.
    participant
        One id.
    times
        By default, from 0 to 150, extended to the participant's first and last observations.
    ndraws, probs, biomarkers
        As in ``fit.predict``.
    scale
        ``"response"`` for titres, which is the default for a fit, or ``"model"`` for log2 units.
    central
        The line is the ``"median"`` or the ``"mean"``.

    Examples
    --------
    >>> plot_individual(fit, 202).save("202.png")  # doctest: +SKIP
    """
    from epikinetics_py.kinetics.prediction_plots import plot_prediction

    ids, prediction_for = _individuals(x, times, ndraws, probs, scale, biomarkers)
    if participant is None or len(chosen := choose_labels(participant, ids, "participant")) != 1:
        raise InputError(
            "{@participant} must be one id. For several, use save_individual_plots, or "
            "fit.predict({type}, participants=[...]).plot().",
            type=Argument("type", "individual"),
        )
    plot = plot_prediction(prediction_for(ids[chosen[0]]), central=central, show_observations=True)
    if isinstance(x, KineticsFit):
        x.warn_if_unconverged()
    return plot


def save_individual_plots(
    x: KineticsFit | Prediction,
    path: PathLike,
    *,
    participants: Labels = None,
    format: str = "png",
    multipage: bool = False,
    file: str = _DEFAULT_FILE,
    times: Times | None = None,
    ndraws: int | None = DEFAULT_DRAWS,
    probs: tuple[float, float] = DEFAULT_PROBS,
    scale: str | None = None,
    biomarkers: Labels = None,
    central: str = "median",
    width: float = 7.2,
    height: float = 4.8,
    dpi: float = 300,
    overwrite: bool = False,
) -> list[Path]:
    """Save `plot_individual` for each participant, and return the files written.

    Parameters
    ----------
    x, times, ndraws, probs, scale, biomarkers, central
        As in `plot_individual`.
    path
        A folder, which is created if need be. Files are named after the ids, with characters
        that are unsafe in a name replaced by ``_``, and clashes numbered.
    participants
        One id or several. By default, all.
    format
        ``"png"`` or ``"pdf"``.
    multipage, file
        With ``format="pdf"``, write one page a participant to this one file in the folder.
    width, height, dpi
        The size in inches, and the dots an inch.
    overwrite
        Replace existing files. Otherwise any of them is an error, before anything is drawn.

    Examples
    --------
    >>> save_individual_plots(fit, "plots", format="pdf", multipage=True)  # doctest: +SKIP
    """
    from epikinetics_py.kinetics.prediction_plots import plot_prediction
    from epikinetics_py.plots.saving import file_stems, save_pages, save_plot

    ids, prediction_for = _individuals(x, times, ndraws, probs, scale, biomarkers)
    chosen = choose_labels(participants, ids, "participants")
    folder, kind = as_path(path), check_choice(format, "format", ("png", "pdf"))
    size, overwrite = _check_size(width, height, dpi), check_flag(overwrite, "overwrite")
    if check_flag(multipage, "multipage"):
        targets = [folder / _check_multipage(file, kind)]
    else:
        refuse_unused("unless {setting}", Argument("multipage", True), file=file != _DEFAULT_FILE)
        # Named among everyone in the fit, so that a file means the same person in every call.
        everyone = x.prepared.participants["participant"].tolist()
        stems = dict(
            zip(everyone, file_stems(map(label_text, everyone), "participant"), strict=True)
        )
        targets = [folder / f"{stems[ids[at]]}.{kind}" for at in chosen]

    def plot(at: int) -> "ggplot":
        prediction = prediction_for(ids[at])
        return plot_prediction(prediction, central=central, show_observations=True, size=size)

    plot(chosen[0])  # Finds any bad option before the folder is made.
    _make_folder(folder)
    for target in targets:
        check_destination(target, overwrite=overwrite)
    if isinstance(x, KineticsFit):
        x.warn_if_unconverged()
    with _progress() as progress:
        plots: Iterator[ggplot] = map(plot, progress.track(chosen, description="Saving plots"))
        if multipage:
            save_pages(plots, targets[0], dpi=dpi, overwrite=overwrite)
        else:
            for drawn, target in zip(plots, targets, strict=True):
                save_plot(drawn, target, dpi=dpi, overwrite=overwrite)
    return targets


def _individuals(
    x: object,
    times: Times | None,
    ndraws: int | None,
    probs: tuple[float, float],
    scale: str | None,
    biomarkers: Labels,
) -> tuple[list[Any], Callable[[Any], Prediction]]:
    """Return the ids on offer, and a function that gives the prediction for one of them."""
    if isinstance(x, Prediction) and x.type == "individual":
        refuse_unused(
            "to a prediction, which has settled it",
            scale=scale not in (None, x.scale),
            **curve_options_given(times, ndraws, probs, biomarkers),
        )
        return x.subjects["participant"].tolist(), partial(_only, x)
    if not isinstance(x, KineticsFit):
        found = f"a {x.type!r} prediction" if isinstance(x, Prediction) else type(x).__name__
        raise InputError(
            "{@x} must be a fit, or its predict({type}), not {found}.",
            type=Argument("type", "individual"),
            found=found,
        )
    grid, order = None if times is None else check_times(times, x.prepared), x.prepared.biomarkers
    markers = [order[at] for at in choose_labels(biomarkers, order, "biomarkers")]
    rows = x.prepared.observations
    rows = rows[rows["biomarker"].isin(markers)]

    def prediction_for(participant: Any) -> Prediction:
        return predict(
            x,
            type="individual",
            participants=[participant],
            times=covering_times(rows[rows["participant"] == participant])
            if grid is None
            else grid,
            biomarkers=markers,
            ndraws=ndraws,
            probs=probs,
            scale="response" if scale is None else scale,
        )

    return x.prepared.participants["participant"].tolist(), prediction_for


def _only(prediction: Prediction, participant: Any) -> Prediction:
    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table.loc[table["participant"].isin([participant])].reset_index(drop=True)

    return replace(prediction, _table=own(prediction.data), subjects=own(prediction.subjects))


def _check_size(width: float, height: float, dpi: float) -> tuple[float, float]:
    least, most = _SIDES
    for name, side in (("width", width), ("height", height)):
        if not least <= check_number(side, name) <= most:
            raise InputError(
                "{argument} is in inches, from {least} to {most}, not {side:g}.",
                argument=Argument(name),
                least=least,
                most=most,
                side=side,
            )
    if width * height * check_number(dpi, "dpi", at_least=20) ** 2 > MAX_PIXELS:
        raise InputError(
            "At {dpi:g} dpi a plot would pass {max_pixels:,} pixels. Lower {@dpi}.",
            dpi=dpi,
            max_pixels=MAX_PIXELS,
        )
    return float(width), float(height)


def _check_multipage(file: object, kind: str) -> str:
    if kind != "pdf":
        raise InputError("Only a PDF has pages. Pass format='pdf' with multipage=True.")
    if not isinstance(file, str) or Path(file).name != file or not file.lower().endswith(".pdf"):
        raise InputError(
            "{@file} must be a name that ends in .pdf, not {file!r}. The folder goes in {@path}.",
            file=file,
        )
    return file


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            "Cannot make the folder {folder}: {strerror}. Choose another {@path}.",
            folder=folder,
            strerror=error.strerror,
        ) from error


def _progress() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)
