"""Choose posterior draws, and summarise many quantities over them at once."""

import numpy as np

from epikinetics_py.arrays import Floats, Integers


def select_draws(size: int, ndraws: int | None) -> Integers:
    """Return the positions, from 0, of ``ndraws`` evenly spaced draws out of ``size``.

    None, or more than there are, gives every draw. Nothing is random.

    Examples
    --------
    >>> select_draws(20, 5) + 1
    array([ 1,  6, 10, 15, 20])
    """
    if ndraws is None or ndraws >= size:
        return np.arange(size)
    # Ties round to even, so counting from 1 matters: it gives the draws that R chooses.
    return np.round(np.linspace(1, size, ndraws)).astype(np.intp) - 1


def summarise_in_place(
    draws: Floats, probs: tuple[float, float], *, sd: bool = False
) -> dict[str, Floats]:
    """Return the ``mean``, ``median``, ``sd`` (if asked for), ``lower`` and ``upper`` of draws.

    The draws run along the last axis, which should be contiguous, and are left sorted. One sort
    is several times faster than the selections that `numpy.quantile` makes. Quantiles interpolate
    linearly, and the SD divides by n - 1. Infinite draws are allowed, and a NaN among a
    quantity's draws makes all its summaries NaN.

    Examples
    --------
    >>> summarise_in_place(np.array([[4.0, 1.0, 2.0]]), (0.25, 0.75))["upper"]
    array([3.])
    """
    count = draws.shape[-1]
    draws.sort(axis=-1)
    with np.errstate(invalid="ignore", over="ignore"):
        summary = {"mean": np.einsum("...i->...", draws) / count, "median": _quantile(draws, 0.5)}
        if sd:
            deviations = draws - summary["mean"][..., None]
            summary["sd"] = np.sqrt(
                np.einsum("...i,...i->...", deviations, deviations) / (count - 1)
            )
        summary["lower"], summary["upper"] = (_quantile(draws, prob) for prob in probs)
    undefined = np.isnan(draws[..., -1])  # NaN sorts last.
    if undefined.any():
        return {name: np.where(undefined, np.nan, values) for name, values in summary.items()}
    return summary


def _quantile(ordered: Floats, prob: float) -> Floats:
    below, weight = divmod(prob * (ordered.shape[-1] - 1), 1)
    low = ordered[..., int(below)]
    if not weight:
        return low.copy()
    high = ordered[..., int(below) + 1]
    # This form keeps an infinite end infinite, and the bounds undo its rounding between ties.
    between: Floats = np.minimum(np.maximum((1 - weight) * low + weight * high, low), high)
    return between
