"""The plot of the curves that priors imply. Importing this loads plotnine."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_choice, check_count, check_number, check_probs, check_seed
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.plot_tables import level_title
from epikinetics_py.kinetics.prior_draws import draw_population
from epikinetics_py.kinetics.priors import Priors
from epikinetics_py.kinetics.selection import SCALES, check_times
from epikinetics_py.kinetics.tables import to_response_in_place
from epikinetics_py.plots.library import p9
from epikinetics_py.plots.style import Notes, Page
from epikinetics_py.plots.text import interval_name
from epikinetics_py.plots.titres import Titres, plot_titres

MAX_VALUES = 30_000_000  # A biomarker.


def plot_priors(
    priors: Priors,
    times: Iterable[float] | None,
    ndraws: int,
    probs: tuple[float, float],
    reference_value: float,
    scale: str,
    seed: int | None,
) -> p9.ggplot:
    """Do the work of `Priors.plot`, which documents the options."""
    each = priors.distinct()
    if times is None:
        # A half-Normal has a mean of 0 before truncation, and only its SD gives the time scale.
        peaks = np.array([own.population["time_to_peak"] for own in each.values()])
        times = np.linspace(0, 15 * (peaks * [1, 0.5]).max(), 151)
    grid, ndraws, probs = check_times(times), check_count(ndraws, "ndraws"), check_probs(probs)
    reference_value = check_number(reference_value, "reference_value", above=0)
    scale = check_choice(scale, "scale", SCALES)
    if max(len(grid), 10) * ndraws > MAX_VALUES:
        raise InputError(
            "{ndraws:,} draws at {grid_count:,} times are too many to plot. Use fewer of either.",
            ndraws=ndraws,
            grid_count=len(grid),
        )
    rng, bands = np.random.default_rng(check_seed(seed)), []
    for at, own in enumerate(each.values()):
        levels = priors.curve.level(draw_population(own, ndraws, rng), grid[:, None])
        if scale == "response":
            to_response_in_place(levels, reference_value)
        bands.append(pd.DataFrame({"time": grid, **summarise_in_place(levels, probs), "curve": at}))
    curves = pd.concat(bands, ignore_index=True)
    labels = pd.Categorical.from_codes(curves["curve"].to_numpy(), pd.Index(list(each)))
    titres = Titres(
        biomarkers=list(each) if priors.by_biomarker else (),
        log2=scale == "response",
        curves=curves.assign(estimate=curves["median"], panel=labels, biomarker=labels),
        panels_name_biomarkers=True,
    )
    notes = Notes(
        x="Time since exposure",
        y=level_title(scale, reference_value),
        subtitle=f"Median and {interval_name(probs)} of curves drawn from the population priors\n"
        "Covariate effects, variation between participants and noise are left out",
    )
    return plot_titres(titres, notes, Page.for_panels(list(each)))
