"""The algebra of a linear mixed model, at one value of the shared parameters.

`Layout` explains the letters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.kinetics import correlation
from epikinetics_py.kinetics.layout import Layout

_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class MixedModel:
    """Each series has a quadratic log likelihood in its predictors.

    Attributes
    ----------
    slope, information
        Its slope (N, K, P) where the participant's effects are 0, and its curvature (N, K, P, P).
    """

    layout: Layout
    shared: Floats
    slope: Floats
    information: Floats

    @cached_property
    def conditional(self) -> tuple[Floats, Floats]:
        """The effects' mean (N, E), and an upper triangular R such that R R' is the covariance."""
        own, loading = self.layout.varying, self._flat(self._loading)
        pull = self._flat(self.slope[..., own, None])[..., 0] @ loading
        precision = self._prior_precision + loading.T @ self._flat(self._response[:, :, own])
        root = np.linalg.inv(np.linalg.cholesky(precision)).mT
        return np.einsum("npq,nq->np", root, np.einsum("npq,np->nq", root, pull)), root

    @property
    def fitted(self) -> float:
        """The number of effects that the data determine."""
        return self.conditional[0].size - float((self._covariance * self._prior_precision).sum())

    def marginal(self) -> tuple[Floats, Floats]:
        """The shared parameters' score and information, but for the noise, which gets zeros."""
        layout, own = self.layout, self.layout.varying
        (n, k, p), (mean, root) = layout.shape, self.conditional
        size, effects = len(layout.priors.mean), mean.shape[1]

        # A participant SD is one more term, whose feature is the participant's mean effect.
        moved, features, places = mean_terms(layout)
        moved = np.concatenate([moved, own])
        places = np.hstack([places, layout.places.participant_sd.T])
        means = layout.by_biomarker(mean).mT
        features = np.concatenate([features[:, None].repeat(layout.blocks, 1), means], axis=-1)
        features = np.broadcast_to(features, (n, k, len(moved)))

        residual = self.slope - np.einsum("nkpe,ne->nkp", self._response, mean)
        score = np.zeros(size)
        np.add.at(score, places, np.einsum("nkj,nkj->kj", residual[..., moved], features))
        total, loaded = np.zeros((size, size)), np.zeros((n, effects, size))
        for marker, place in enumerate(places):
            feature = features[:, marker]
            response = self.information[:, marker][..., moved] * feature[:, None]
            for position in range(p):
                chosen = moved == position
                total[place[chosen, None], place] += feature[:, chosen].T @ response[:, position]
            loaded[..., place] += self._response[:, marker, moved].mT * feature[:, None]
        # The effects take up part of any move in the shared parameters.
        absorbed = (root.mT @ loaded).reshape(n * effects, size)
        total -= absorbed.T @ absorbed

        # The SDs also act through the spread of the effects about their mean.
        sds = layout.places.participant_sd.ravel()
        by_series = self._covariance[:, None] @ self._response[:, :, own].mT
        gain = layout.by_effect(by_series.transpose(0, 2, 3, 1))
        score[sds] -= np.einsum("neew->ew", gain).ravel()
        spread = np.einsum("nfew,nefv->ewfv", gain, gain)
        total[sds[:, None], sds] += spread.reshape(len(sds), len(sds))
        if layout.blocks > 1:
            self._add_correlation(score, total)

        per_unit = np.ones(size)
        logged = layout.places.population[1:]
        per_unit[logged] = 1 / self.shared[logged]
        return score * per_unit, total * np.outer(per_unit, per_unit)

    def _add_correlation(self, score: Floats, total: Floats) -> None:
        """Fill in the correlation's score, and its expected information with itself and the SDs."""
        layout, prior = self.layout, self._prior_precision
        pairs, sds = layout.places.correlation, layout.places.participant_sd.ravel()
        (n, k, _), q, free = layout.shape, len(layout.varying), self.shared[pairs]
        moves = correlation.pairs_from(free + _NUDGE * np.eye(len(free)), k)
        moves = (moves - correlation.pairs_from(free, k)) / _NUDGE
        moves = correlation.matrix_from(moves, k) - np.eye(k)

        # This is the precision of a participant's data, as measurements of their effects.
        seen = prior - prior @ self._covariance @ prior
        pulled = self.conditional[0] @ prior
        excess = (pulled.T @ pulled - seen.sum(axis=0)).reshape(q, k, q, k)
        score[pairs] = np.einsum("qkql,akl->a", excess, moves) / 2

        split = seen.reshape(n, q, k, q, k)
        products = np.einsum("nqkrl,nqmro->kmlo", split, split, optimize=True)
        own = np.einsum("akm,kmlo,blo->ab", moves, products, moves, optimize=True)
        total[pairs[:, None], pairs] = own / 2
        spread = np.linalg.solve(prior, seen).reshape(n, q * k, q, k)
        cross = np.einsum("ndrl,ndrm->dlm", spread, seen.reshape(spread.shape), optimize=True)
        cross = np.einsum("dlm,alm->da", cross, moves) / self.shared[sds, None]
        total[sds[:, None], pairs], total[pairs[:, None], sds] = cross, cross.T

    @cached_property
    def _loading(self) -> Floats:
        """How each effect moves each biomarker's varying predictors: (K, Q, E)."""
        layout = self.layout
        each = layout.by_biomarker(np.eye(layout.effects_shape[1]))
        loading: Floats = (each * self.shared[layout.places.participant_sd]).T
        return loading

    @cached_property
    def _response(self) -> Floats:
        """How each effect lowers each slope: (N, K, P, E)."""
        return self.information[..., self.layout.varying] @ self._loading

    @cached_property
    def _prior_precision(self) -> Floats:
        unmix = np.linalg.inv(self.layout.effects_factor(self.shared))
        precision: Floats = unmix.T @ unmix
        return precision

    @cached_property
    def _covariance(self) -> Floats:
        root = self.conditional[1]
        return root @ root.mT

    @staticmethod
    def _flat(array: Floats) -> Floats:
        """From (..., K, Q, last) to (..., K * Q, last)."""
        *lead, k, q, last = array.shape
        return array.reshape(*lead, k * q, last)


def mean_terms(layout: Layout) -> tuple[Integers, Floats, Integers]:
    """The J terms of a series' predictors: the population values, then the covariate effects.

    Returns the predictor that each moves (J), each participant's features (N, J), and where each
    biomarker's coefficients lie among the shared parameters (K, J).
    """
    (n, k, p), (b, c, _) = layout.shape, layout.shapes.beta
    betas = np.broadcast_to(layout.places.beta, (b, c, k)).reshape(b * c, k)
    return (
        np.concatenate([np.arange(p), np.repeat(layout.shifted, c)]),
        np.hstack([np.ones((n, p)), np.tile(layout.design, b)]),
        np.vstack([layout.places.population, betas]).T,
    )
