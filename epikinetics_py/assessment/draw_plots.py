"""Plots of any fit's draws: how its chains mixed, and what the data added to the priors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.assessment.prior_draws import as_named, draw_priors
from epikinetics_py.engine.fit import Fit, check_fit, diagnose_epikinetics, posterior_draws
from epikinetics_py.engine.model import Model
from epikinetics_py.engine.summaries import select_draws
from epikinetics_py.errors import InputError

if TYPE_CHECKING:
    from plotnine import ggplot

    from epikinetics_py.plots.style import Notes

Variables = str | Sequence[str] | None

MAX_VARIABLES, MAX_PAIRED = 60, 8

_SHOWN, _PAIRED = 6, 4
_RANK_BINS = 20
_MOST_POINTS = 2000
_PRIOR_DRAWS = 4000
_GRID = 200
_SKEWED = 20  # A prior that reaches this many times its median is drawn on a log scale.


def plot_trace(x: Fit, variables: Variables = None) -> "ggplot":
    """Plot each chain's draws in order, with divergent transitions marked underneath.

    Parameters
    ----------
    x
        A fit of any model.
    variables
        As in `posterior_draws`. By default, the six parameters that mixed worst.

    Examples
    --------
    >>> plot_trace(fit, "population_time_to_peak")  # doctest: +SKIP
    """
    from epikinetics_py.plots.draws import plot_traces

    draws, chosen = _mixing(x, variables, _SHOWN, MAX_VARIABLES)
    diverged = x.posterior.sample_stats["diverging"]
    chain, iteration = np.indices(diverged.shape).reshape(2, -1) + 1
    table = draws.assign(chain=chain, iteration=iteration, divergent=diverged.ravel())
    table = table.melt(["chain", "iteration", "divergent"], var_name="panel")
    caption = "Chains that have mixed overlap, with no drift and no flat stretches."
    caption += " Ticks mark divergent transitions." * bool(diverged.any())
    return plot_traces(table, _notes(x, "Iteration", "Value", chosen, caption))


def plot_rank(x: Fit, variables: Variables = None) -> "ggplot":
    """Plot where each chain's draws rank among those of all the chains.

    Chains that have mixed give flat lines. The arguments are those of `plot_trace`.

    Examples
    --------
    >>> plot_rank(fit)  # doctest: +SKIP
    """
    from epikinetics_py.plots.draws import plot_ranks

    if check_fit(x).posterior.chains < 2:
        raise InputError("Ranks compare chains, and this fit has one. Use plot_trace.")
    draws, chosen = _mixing(x, variables, _SHOWN, MAX_VARIABLES)
    chains, bins = x.posterior.chains, min(_RANK_BINS, len(draws))
    place = ((draws.rank() - 0.5) * bins / len(draws)).astype(int)
    cell = place.to_numpy().T + bins * np.arange(chains).repeat(len(draws) // chains)
    counts = [np.bincount(row, minlength=chains * bins) for row in cell]
    levels = [list(draws), range(1, chains + 1), (np.arange(bins) + 0.5) / bins]
    index = pd.MultiIndex.from_product(levels, names=["panel", "chain", "rank"])
    table = index.to_frame(index=False).assign(share=np.ravel(counts) * chains / len(draws))
    caption = "Chains that have mixed wander about the dashed line, with no slope, hump or dip."
    notes = _notes(x, "Rank among all draws", "Share of the chain's draws", chosen, caption)
    return plot_ranks(table, 1 / bins, notes)


def plot_pairs(x: Fit, variables: Variables = None) -> "ggplot":
    """Plot parameters against each other, to show ridges, funnels and where draws diverged.

    Parameters
    ----------
    x
        A fit of any model.
    variables
        Two to eight, as in `posterior_draws`. By default, the four parameters that mixed worst.

    Examples
    --------
    >>> plot_pairs(fit, ["population_baseline", "observation_sd"])  # doctest: +SKIP
    """
    from epikinetics_py.plots.draws import plot_scatters

    draws, chosen = _mixing(x, variables, _PAIRED, MAX_PAIRED)
    if draws.shape[1] < 2:
        raise InputError(
            "Pairs need two variables or more, and there is only {variable!r}. Name more, or use "
            "plot_trace.",
            variable=draws.columns[0],
        )
    diverged = x.posterior.sample_stats["diverging"].ravel()
    shown = np.union1d(select_draws(len(draws), _MOST_POINTS), np.flatnonzero(diverged))
    caption = f"{len(shown):,} of {len(draws):,} draws."
    caption += " Divergent transitions are orange." if diverged.any() else " None diverged."
    return plot_scatters(draws.iloc[shown], diverged[shown], _notes(x, "", "", chosen, caption))


def plot_prior_posterior(x: Fit, variables: Variables = None) -> "ggplot":
    """Plot each parameter's posterior over its prior.

    Parameters
    ----------
    x
        A fit of any model.
    variables
        As in `posterior_draws`. By default, the six parameters whose priors matter most: those
        that the data narrowed least, or pulled furthest into a tail.

    Examples
    --------
    >>> plot_prior_posterior(fit, "population_baseline")  # doctest: +SKIP
    """
    from epikinetics_py.plots.draws import plot_overlaid

    draws, chosen = posterior_draws(x, variables), ""
    prior = _prior_draws(x, list(draws))
    if variables is None and draws.shape[1] > _SHOWN:
        # On the scale where the prior is a standard Normal, this is the squared mean and variance.
        weight = {label: np.mean(_scores(prior[label], draws[label]) ** 2) for label in draws}
        draws = draws[sorted(weight, key=weight.__getitem__, reverse=True)[:_SHOWN]]
        chosen = f"The {_SHOWN} parameters that the data narrowed least or moved furthest."
    _check_count(draws, MAX_VARIABLES)
    tables = [_densities(label, prior[label], draws[label].to_numpy(float)) for label in draws]
    caption = (
        "Each curve is scaled to a height of 1. A posterior that matches its prior, or lies in its "
        "tail, depends on that prior."
    )
    notes = _notes(x, "Value", "Relative density", chosen, caption)
    return plot_overlaid(pd.concat(tables, ignore_index=True), notes)


def _mixing(x: Fit, variables: Variables, shown: int, most: int) -> tuple[pd.DataFrame, str]:
    """The draws of the variables, or else of the worst few with a sentence that says so."""
    chosen = ""
    if variables is None:
        table = diagnose_epikinetics(x, quiet=True).parameters.set_index("variable")
        if len(table) > shown:
            ess = table[["ess_bulk", "ess_tail"]].min(axis="columns", skipna=False)
            # An R-hat of 1.01 and an effective sample size of 400 are equally bad.
            badness = ((table["rhat"] - 1) / 0.01).clip(lower=400 / ess).fillna(np.inf)
            variables = badness.nlargest(shown).index.tolist()
            chosen = f"The {shown} parameters that mixed worst, by R-hat and effective sample size."
    return _check_count(posterior_draws(x, variables), most), chosen


def _check_count(draws: pd.DataFrame, most: int) -> pd.DataFrame:
    if draws.shape[1] > most:
        raise InputError(
            "{@variables} names {variable_count:,} quantities, and this plot takes up to {most}. "
            "Choose some by their labels, such as {variable!r}.",
            variable_count=draws.shape[1],
            most=most,
            variable=draws.columns[0],
        )
    return draws


def _notes(x: Fit, across: str, up: str, chosen: str, caption: str) -> "Notes":
    from epikinetics_py.plots.style import Notes

    return Notes(across, up, subtitle=" ".join(filter(None, [x.caveat, chosen])), caption=caption)


def _prior_draws(x: Fit, labels: list[str]) -> dict[str, Floats]:
    """Draws from the priors in the fit's own units, with evenly spaced quantiles of each."""
    from scipy.special import ndtri

    model: Model = cast("Any", x.prepared).as_model()
    even = (np.arange(_PRIOR_DRAWS) + 0.5) / _PRIOR_DRAWS
    prior = as_named(model, draw_priors(model, _PRIOR_DRAWS, np.random.default_rng(0)))
    known, values = prior.flattened(prior.parameters)
    # Any other label is a participant's own effect.
    return dict.fromkeys(labels, ndtri(even)) | dict(zip(known, values[0].T, strict=True))


def _scores(prior: Floats, draws: "pd.Series[float]") -> Floats:
    from scipy.special import ndtri

    return ndtri((np.searchsorted(np.sort(prior), draws.to_numpy()) + 0.5) / (len(prior) + 1))


def _densities(label: str, prior: Floats, posterior: Floats) -> pd.DataFrame:
    """Smooth each distribution's histogram over its own range, which keeps a narrow one sharp."""
    from scipy.ndimage import gaussian_filter1d

    if min(prior.min(), posterior.min()) > 0 and prior.max() > _SKEWED * np.median(prior):
        label, prior, posterior = f"log10 of {label}", np.log10(prior), np.log10(posterior)
    tables = []
    for key, values, tail in (("Prior", prior, 0.002), ("Posterior", posterior, 0)):
        low, high = np.quantile(values, [tail, 1 - tail])
        counts, edges = np.histogram(values, _GRID, (low, high))
        width = 0.9 * values.std() * len(values) ** -0.2 / (edges[1] - edges[0])
        # Reflection at the ends keeps the height of a density that is cut off at 0.
        height = gaussian_filter1d(counts.astype(float), np.clip(width, 1, _GRID / 10))
        curve = {"value": (edges[1:] + edges[:-1]) / 2, "density": height / height.max()}
        tables.append(pd.DataFrame({"panel": label, "key": key, **curve}))
    return pd.concat(tables)
