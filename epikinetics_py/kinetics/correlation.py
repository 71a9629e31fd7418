"""The correlation between biomarkers of a participant's effects.

Its free parameters are the inverse tanh of the canonical partial correlations: each pair's, given
the biomarkers before both. Any values make a valid matrix. Pairs go as in ``np.tril_indices``.
"""

import numpy as np
from scipy.special import polygamma

from epikinetics_py.arrays import Floats


def pair_labels(biomarkers: tuple[str, ...]) -> list[str]:
    """Name each pair, as in ``IgA,IgG``."""
    pairs = zip(*np.tril_indices(len(biomarkers), -1), strict=True)
    return [f"{biomarkers[column]},{biomarkers[row]}" for row, column in pairs]


def prior_sd(size: int) -> Floats:
    """The SDs that the free parameters have under LKJ(1), where all matrices are equally likely."""
    _, column = np.tril_indices(size, -1)
    sd: Floats = np.sqrt(polygamma(1, (size - column) / 2) / 2)
    return sd


def factor_from(free: Floats, size: int) -> Floats:
    """The Cholesky factors (..., size, size) of the matrices with these free parameters."""
    row, column = np.tril_indices(size, -1)
    partial, left = np.ones((2, *free.shape[:-1], size, size))
    partial[..., row, column] = np.tanh(free)
    left[..., row, column + 1] = 1 / np.cosh(free)
    return np.asarray(np.tril(partial * left.cumprod(axis=-1)))


def matrix_from(pairs: Floats, size: int) -> Floats:
    """The correlation matrices (..., size, size) with these entries (..., pair)."""
    row, column = np.tril_indices(size, -1)
    matrix = np.ones((*pairs.shape[:-1], size, size))
    matrix[..., row, column] = matrix[..., column, row] = pairs
    return matrix


def pairs_from(free: Floats, size: int) -> Floats:
    """The correlations (..., pair) that these free parameters stand for."""
    factor = factor_from(free, size)
    pairs: Floats = (factor @ factor.mT)[..., *np.tril_indices(size, -1)]
    return pairs


def free_from(pairs: Floats, size: int) -> Floats:
    """The inverse of `pairs_from`."""
    factor = np.linalg.cholesky(matrix_from(pairs, size))
    row, column = np.tril_indices(size, -1)
    left = np.sqrt((factor[..., ::-1] ** 2).cumsum(axis=-1)[..., ::-1])
    free: Floats = np.arcsinh(factor[..., row, column] / left[..., row, column + 1])
    return free
