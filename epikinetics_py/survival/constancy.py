"""Test whether a constant baseline hazard fits, given the covariates and the censoring."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legvander

from epikinetics_py.arrays import Floats
from epikinetics_py.survival.breaks import CumulativeTotals
from epikinetics_py.survival.model import Likelihood
from epikinetics_py.survival.periods import Periods
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.priors import DEFAULT_SD

MIN_P_VALUE = 0.001  # Below this, the result is only an upper bound.

_MAX_CELLS = 16
_WAVE_DEGREE = 4
# Weighted Bonferroni correction. A trend gets most weight, since it biases early risk the most.
_TREND_WEIGHT, _WAVE_WEIGHT, _CELLS_WEIGHT = 0.5, 0.4, 0.1
_WEAK_PRIOR_SD = 4 * DEFAULT_SD  # Keeps the maximum finite where a group or cell has no events.


def compute_constancy_p_value(
    prepared: SurvivalData, totals: CumulativeTotals, max_periods: int
) -> float:
    """Return the p-value of a constant baseline hazard, from three likelihood ratio tests.

    Follow-up is cut into cells of about equal time at risk. The alternatives for the log hazard
    are a monotonic trend, a polynomial wave, and a free value in each cell. Each is a function of
    the cumulative share of the time at risk, so the result does not depend on the unit of time.
    """
    from scipy.special import chdtrc

    cell_count = min(_MAX_CELLS, max_periods)
    shares = totals.time_at_risk / totals.time_at_risk[-1]
    targets = np.append(0.25, np.arange(1, cell_count - 1)) / (cell_count - 1)
    indices = np.unique(np.abs(shares - targets[:, None]).argmin(axis=1))
    indices = indices[(shares[indices] > 1e-9) & (shares[indices] < 1 - 1e-9)]
    if not len(indices):
        return 1.0
    cells = Periods(tuple(totals.times[indices]))
    likelihood = replace(prepared, periods=cells).as_model().likelihood
    edges = np.concatenate([[0], shares[indices], [1]])
    midpoints = (edges[:-1] + edges[1:]) / 2
    polynomials = legvander(2 * midpoints - 1, min(_WAVE_DEGREE, len(indices)))
    alternatives = [
        (_TREND_WEIGHT, np.column_stack([polynomials[:, 0], np.log(midpoints)])),
        (_WAVE_WEIGHT, polynomials),
        (_CELLS_WEIGHT, np.eye(len(cells))),
    ]
    null = replace(prepared, periods=Periods()).as_model().likelihood
    scale = np.sqrt(totals.event_count[-1])
    mode, null_maximum = _maximise_likelihood(
        null, np.eye(1), np.zeros(len(null.event_totals)), scale
    )
    start, p_value = np.append(mode[:1].repeat(len(cells)), mode[1:]), 1.0
    for weight, basis in alternatives:
        gain = max(_maximise_likelihood(likelihood, basis, start, scale)[1] - null_maximum, 0)
        p_value = min(p_value, float(chdtrc(basis.shape[1] - 1, 2 * gain)) / weight)
        if p_value < MIN_P_VALUE:
            break
    return p_value


def _maximise_likelihood(
    likelihood: Likelihood, basis: Floats, start: Floats, scale: float
) -> tuple[Floats, float]:
    """Return the mode and the maximum of the log likelihood, searching from ``start``.

    The hazard ratios are free, and the log hazards move along the columns of ``basis``. Dividing
    steps by ``scale``, the square root of the event count, puts the tolerance in standard errors.
    """
    from scipy.linalg import block_diag
    from scipy.optimize import minimize

    transform = block_diag(basis, np.eye(likelihood.design.shape[1])) / scale
    precision = transform.T @ transform / _WEAK_PRIOR_SD**2

    @lru_cache(maxsize=1)
    def differentiate(point: tuple[float, ...]) -> tuple[Floats, Floats]:
        score, information = likelihood.marginal(start + transform @ point)
        gradient = precision @ point - transform.T @ score
        return gradient, precision + transform.T @ information @ transform

    options = {"gtol": 0.01, "initial_trust_radius": scale, "max_trust_radius": 10 * scale}
    # SciPy's stubs omit the trust region's options.
    result = minimize(  # type: ignore[call-overload]
        lambda point: (
            point @ precision @ point / 2 - likelihood.log_likelihood(start + transform @ point)
        ),
        np.zeros(transform.shape[1]),
        jac=lambda point: differentiate(tuple(point))[0],
        hess=lambda point: differentiate(tuple(point))[1],
        method="trust-exact",
        options=options,
    )
    mode = start + transform @ result.x
    return mode, likelihood.log_likelihood(mode)
