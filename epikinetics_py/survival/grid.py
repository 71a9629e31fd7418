"""The exact posterior of two groups' constant hazards, on a grid."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import Numbers, check_numbers
from epikinetics_py.errors import InputError, warn
from epikinetics_py.inputs.rows import listing
from epikinetics_py.messages import Argument, Message
from epikinetics_py.survival.grid_posterior import GridPosterior
from epikinetics_py.survival.likelihood import Totals, window_log_probability
from epikinetics_py.survival.prepared import SurvivalData, check_prepared

MAX_GRID_POINTS = 25_000_000
_MOST_ON_AXIS = 1_000_000
_HIGHEST_DEGREE = 2000
_BLOCK = 2**16  # values worked on at a time, which stay in the processor's cache


def enumerate_survival(
    prepared: SurvivalData,
    *,
    rate_grid: Numbers,
    effect_grid: Numbers,
    rate_weights: Numbers | None = None,
    effect_weights: Numbers | None = None,
    weights: Any = None,
) -> GridPosterior:
    """Compute the exact posterior for two groups, with no Stan and no sampling.

    The reference group has the constant hazard ``rate``, and the other ``effect * rate``. It warns
    if the most probable value is at an end of either grid, since the grid then limits the answer.

    Parameters
    ----------
    prepared
        From `prepare_survival_data`, with a formula such as ``"~ arm"`` that makes two groups.
        The reference is the first level, or the lower of two numbers.
    rate_grid
        The reference group's possible hazards, in events per unit of time.
    effect_grid
        The possible hazard ratios.
    rate_weights, effect_weights
        The prior weight of each point of a grid, in any scale. By default they are equal, so
        closely spaced points give their region more of the prior.
    weights
        Or the joint prior, as an array with a row a rate and a column an effect.

    Examples
    --------
    >>> posterior = enumerate_survival(
    ...     prepared, rate_grid=np.linspace(0.01, 1, 100), effect_grid=np.linspace(0.02, 2, 100)
    ... )  # doctest: +SKIP
    >>> posterior.probability_of_benefit  # doctest: +SKIP
    """
    prepared = check_prepared(prepared)
    coded = prepared.design.distinct_matrix
    if coded.shape != (2, 1):
        raise InputError(
            "The grid compares two groups, but the formula {given!r} makes {coded_count:,}. "
            "Prepare the data with one covariate that takes two values, as in {formula}, or use "
            "fit_survival.",
            formula=Argument("formula", "~ arm"),
            given=prepared.design.formula,
            coded_count=len(coded),
        )
    if prepared.periods.breaks and not prepared.choices:
        raise InputError("The grid has constant hazards, but these data carry a fit's {@breaks}.")
    (rates, by_rate), (effects, by_effect) = _axis(rate_grid, "rate"), _axis(effect_grid, "effect")
    if len(rates) * len(effects) > MAX_GRID_POINTS:
        raise InputError(
            "The grid has {rate_count:,} points, and the limit is {max_grid_points:,}. Use fewer "
            "rates or effects.",
            rate_count=len(rates) * len(effects),
            max_grid_points=MAX_GRID_POINTS,
        )
    reference, other = np.argsort(coded[:, 0])
    log_posterior = _log_likelihood(prepared.totals, other, np.outer(rates, effects))
    log_posterior += _log_likelihood(prepared.totals, reference, rates)[:, None]
    with np.errstate(divide="ignore"):
        if weights is not None:
            if rate_weights is not None or effect_weights is not None:
                raise InputError("Give {@weights}, or weights for each grid, but not both.")
            joint = _joint_weights(weights, log_posterior.shape)
            log_posterior += np.log(joint[np.ix_(by_rate, by_effect)])
        if rate_weights is not None:
            log_posterior += np.log(_weights(rate_weights, "rate", len(rates))[by_rate])[:, None]
        if effect_weights is not None:
            log_posterior += np.log(_weights(effect_weights, "effect", len(effects))[by_effect])
    if not np.isfinite(highest := log_posterior.max()):
        raise InputError(
            "No point of the grid has both a prior weight and a likelihood above 0. "
            "Include rates and effects above 0, with weights above 0."
        )
    log_posterior -= highest
    probability = np.exp(log_posterior, out=log_posterior)
    probability /= probability.sum()
    posterior = GridPosterior(prepared, rates, effects, probability)
    if posterior.caveat:
        warn("{caveat}", caveat=posterior.caveat)
    return posterior


def _axis(grid: Numbers, name: str) -> tuple[Floats, Any]:
    """A grid in increasing order, and where each point came from."""
    points = check_numbers(grid, f"{name}_grid", most=_MOST_ON_AXIS)
    order = np.argsort(points)
    points = points[order]
    if repeated := points[1:][np.diff(points) <= 1e-12 * points[1:]].tolist():
        raise InputError(
            "{grid} repeats {repeated}, which would add to its prior. List each point once, and "
            "weight it with {weights}.",
            repeated=listing(repeated),
            grid=Argument(f"{name}_grid"),
            weights=Argument(f"{name}_weights"),
        )
    return points, order


def _weights(given: Numbers, name: str, size: int) -> Floats:
    weights = check_numbers(given, f"{name}_weights", most=_MOST_ON_AXIS)
    if len(weights) != size:
        raise InputError(
            "{weights} has {weight_count:,} values, but {grid} has {size:,}.",
            weight_count=len(weights),
            size=size,
            grid=Argument(f"{name}_grid"),
            weights=Argument(f"{name}_weights"),
        )
    return weights


def _joint_weights(given: Any, shape: tuple[int, ...]) -> Floats:
    expected = Message(
        "{@weights} must be {size} finite numbers of at least 0", size=f"{shape[0]} by {shape[1]}"
    )
    try:
        weights = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError("{expected}.", expected=expected) from None
    if weights.shape != shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("{expected}: a row a rate, and a column an effect.", expected=expected)
    return weights


def _log_likelihood(totals: Totals, pattern: int, rates: Floats) -> Floats:
    """One group's log likelihood at each of some constant hazards."""
    result: Floats = -totals.time_at_risk[pattern].sum() * rates
    if events := totals.events_by_pattern[pattern]:
        with np.errstate(divide="ignore"):
            result += events * np.log(rates)
    if (own := totals.window_pattern == pattern).any():
        possible = rates > 0
        result[~possible] = -np.inf
        if possible.any():
            widths, counts = totals.window_time[own].sum(axis=1), totals.window_count[own]
            result[possible] += _over_windows(rates[possible], widths, counts.astype(float))
    return result


def _over_windows(rates: Floats, widths: Floats, counts: Floats) -> Floats:
    """The log likelihood of events in windows, at a cost of rates plus widths, not their product.

    As a function of the log rate, it is analytic within pi/2 of the real line. A Chebyshev series
    of a known degree therefore matches it to rounding error.
    """

    def direct(log_rates: Floats) -> Floats:
        size = max(1, _BLOCK // len(widths))
        blocks = (log_rates[at : at + size] for at in range(0, len(log_rates), size))
        terms = (window_log_probability(np.outer(np.exp(block), widths)) for block in blocks)
        return np.concatenate([term @ counts for term in terms])

    log_rates = np.log(rates)
    low, high = log_rates.min(), log_rates.max()
    degree = math.ceil(36 / math.asinh(math.pi / max(high - low, 1e-3)))
    if 8 * len(widths) <= degree or len(rates) <= degree or degree > _HIGHEST_DEGREE or low == high:
        return direct(log_rates)
    series = Chebyshev.interpolate(direct, degree, domain=[low, high])
    blocks = np.array_split(log_rates, len(rates) // _BLOCK + 1)
    return np.concatenate([series(block) for block in blocks])
