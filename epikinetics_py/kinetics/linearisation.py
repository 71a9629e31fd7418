"""A Normal stand-in for each series' likelihood, which makes the model a linear mixed one.

It guides the sampler, and helps to weigh modes. The density that Stan samples is the true one.
`Layout` explains the letters. Each effect moves the W = K / blocks biomarkers of its block.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.spacing import along_chain
from epikinetics_py.kinetics.layout import Layout
from epikinetics_py.kinetics.mixed_model import MixedModel, mean_terms

_NUDGE = 1e-6
_FAINT = 0.02  # a share of the prior's variance
_MOST_DRAWS = 48
_IMPORTANCE_DRAWS = 16


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A series with predictors x has log likelihood (score x - x' information x / 2) / noise^2.

    Attributes
    ----------
    information, score
        Of shapes (N, K, P, P) and (N, K, P).
    u_scale
        Of shape (N, E), and below 1 for effects whose posterior is wide but has a steep side.
    readings, squared_error
        For each noise SD, the number of exact Normal readings that its rows are worth, and their
        mean squared error.
    """

    layout: Layout
    information: Floats
    score: Floats
    u_scale: Floats
    readings: Floats
    squared_error: Floats

    @classmethod
    def over(cls, layout: Layout, shared: Floats, z: Floats) -> Self:
        """Fit each row's level with a plane, over draws ``shared`` (draw, G), ``z`` (draw, N, E).

        What the plane misses counts as more noise. Without that, the steep side of an exponential
        would make people look better measured than they are.
        """
        n, k, p = layout.shape
        chosen = np.unique(along_chain(len(shared), _MOST_DRAWS))
        predictors = np.array([layout.predictors(shared[i], z[i]) for i in chosen])
        levels = np.empty((len(chosen), len(layout.time)))
        slopes, squares = np.zeros((2, p, len(layout.time)))
        weight, error, squared_error = np.zeros((3, len(layout.time)))
        worth = layout.noise.scale_information
        for draw, sd in enumerate(layout.noise_sd(shared[chosen])):
            levels[draw], slope = _level_and_slopes(layout, predictors[draw])
            pull, firmness, stretch = layout.noise.slopes(
                layout.lower, layout.upper, levels[draw], sd
            )
            slopes += slope / len(chosen)
            squares += firmness * slope**2 / len(chosen)
            weight += firmness / len(chosen)
            error += sd * pull / len(chosen)
            squared_error += sd**2 * (stretch + worth * firmness) / len(chosen)
        for draw, point in enumerate(predictors):
            levels[draw] -= np.einsum("pr,rp->r", slopes, point.reshape(-1, p)[layout.series])

        rows, group = np.arange(len(layout.time)), layout.noise_group
        total = csr_array((np.ones(len(rows)), (layout.series, rows)), shape=(n * k, len(rows)))
        variance = np.mean(layout.split(shared[chosen]).observation_sd ** 2, axis=0)
        # A person's rows all miss together, so their misses do not average out.
        participant = layout.series // k
        together = np.bincount(participant, weight, n)[participant]
        kept = 1 / (1 + together * levels.var(axis=0) / variance[group])
        products = np.einsum("pr,qr->rpq", kept * weight * slopes, slopes).reshape(-1, p * p)
        information = (total @ products).reshape(n, k, p, p)
        score = (total @ (kept * error * slopes).T).reshape(n, k, p)
        # One more reading, at the present noise, guards against none.
        readings = worth * np.bincount(group, weight, len(variance)) + 1
        squared = np.maximum(np.bincount(group, squared_error, len(variance)), 0)
        plain = cls(
            layout,
            information,
            score + np.einsum("nkpq,nkq->nkp", information, predictors.mean(axis=0)),
            np.ones(z.shape[1:]),
            readings,
            (squared + variance) / readings,
        )

        typical = shared.mean(axis=0)
        steeper = np.maximum(total @ (squares - kept * weight * slopes**2).T, 0).reshape(n, k, p)
        extra = steeper[..., layout.varying].mT * layout.split(typical).participant_sd ** 2
        extra = layout.by_effect(extra / variance).sum(axis=-1)
        stiffness = 1 + np.einsum("npq,np->nq", plain.conditional(typical)[1] ** 2, extra)
        # Steps go half way, on a log scale, from suiting the width to suiting the steepness.
        return replace(plain, u_scale=stiffness**-0.25)

    def centred_on(self, shared: Floats, z: Floats) -> Self:
        """Tilt the score so that, given ``shared``, the effects have the mean ``z``."""
        layout, factor = self.layout, self.layout.effects_factor(shared)
        mean, root = self.conditional(shared)
        # Where the data say nothing, a gap is only the draws' noise, and a tilt has no bound.
        unmix = np.linalg.inv(factor)
        informed = 1 - ((unmix @ root) ** 2).sum(axis=2)
        gap = ((z - mean) @ unmix.T * informed / (informed + _FAINT)) @ factor.T
        missing = np.linalg.solve(root @ root.mT, gap[..., None])
        weight = self._weight(shared)
        tilt = missing * weight / (weight**2).sum(axis=1, keepdims=True)
        score = self.score.copy()
        score[..., layout.varying] += tilt.reshape(len(z), *layout.shapes.participant_sd).mT
        return replace(self, score=score)

    def conditional(self, shared: Floats) -> tuple[Floats, Floats]:
        """The effects' mean (N, E), and an upper triangular R such that R R' is the covariance."""
        return self._at(shared).conditional

    def effects(self, shared: Floats, anchor: Floats) -> tuple[Floats, Floats]:
        """Stan's map, given ``stan_data(anchor)``. It is `conditional`, but for one shortcut.

        Stan weighs the biomarkers as at the anchor, for a covariate effect that they share.
        """
        layout, (mean, root) = self.layout, self.conditional(shared)
        if layout.shapes.beta[2] == 1:
            held, weight = shared.copy(), self._weight(shared)
            held[layout.places.beta] = anchor[layout.places.beta]
            moved = self._slope(layout.predictors(shared)) - self._slope(layout.predictors(held))
            excess = weight.sum(axis=1, keepdims=True) * self._shares(anchor) - weight
            pull = (layout.by_effect(moved[..., layout.varying].mT) * excess).sum(axis=-1)
            mean = mean + (root @ (root.mT @ pull[..., None]))[..., 0]
        return mean, root * self.u_scale[:, None]

    def log_likelihood(self, shared: Floats, rng: np.random.Generator) -> float:
        """Integrate the effects out of the true likelihood, by importance sampling."""
        layout = self.layout
        mean, root = self.conditional(shared)
        participant = layout.series // layout.shape[1]
        weights = np.empty((_IMPORTANCE_DRAWS, len(mean)))
        for draw in range(_IMPORTANCE_DRAWS):
            u = rng.standard_normal(mean.shape)
            z = mean + np.einsum("npq,nq->np", root, u)
            weights[draw] = np.bincount(participant, layout.log_likelihood(shared, z), len(mean))
            weights[draw] += layout.effects_log_density(shared, z) + 0.5 * (u**2).sum(axis=1)
        volume = np.log(np.sqrt(2 * np.pi) * root.diagonal(axis1=1, axis2=2)).sum()
        return float(logsumexp(weights, axis=0, b=1 / _IMPORTANCE_DRAWS).sum() + volume)

    def marginal(self, shared: Floats) -> tuple[Floats, Floats]:
        """The score and information of the shared parameters, with the effects integrated out."""
        model, places = self._at(shared), self.layout.places
        score, information = model.marginal()
        sd, own = shared[places.observation_sd], places.observation_sd
        left = max(
            1 - self.layout.noise.scale_information * model.fitted / self.readings.sum(), 0.25
        )
        score[own] = self.readings * (self.squared_error / sd**2 - 1) / sd
        information[own, own] = 2 * left * self.readings / sd**2
        return score, information

    def stan_data(self, anchor: Floats) -> dict[str, Any]:
        """See ``compute_participant_effects`` in ``stan/functions/coordinates.stan``."""
        layout, own = self.layout, self.layout.varying
        (n, e), shares = layout.effects_shape, self._shares(anchor)
        kind, block = np.divmod(np.arange(e), layout.blocks)
        row, column = np.tril_indices(e)
        # From here on the axes are (effect, participant, predictor, biomarker of its block).
        information = layout.by_effect(self.information[:, :, own].transpose(0, 3, 2, 1))
        information = information.transpose(2, 0, 1, 3)
        score = self._slope(layout.predictors(anchor))[..., own]

        moved, features, places = mean_terms(layout)
        places = places.reshape(layout.blocks, -1, len(moved))[block].mT
        pull = -information[:, :, moved] * features[..., None]
        width = shares.shape[1]
        pooled = (np.arange(len(moved)) >= layout.shape[2]) & (layout.shapes.beta[2] == 1)
        # A term that the biomarkers share takes one column, which Stan weighs by their sum.
        columns = int((~pooled).sum()) * width
        return {
            "anchor": layout.additive(anchor),
            "u_scale": self.u_scale,
            "information": information[row, :, own[kind[column]]]
            * (block[row] == block[column])[:, None, None],
            "score": layout.by_effect(score.mT).swapaxes(0, 1),
            "J": columns + int(pooled.sum()),
            "pull": np.concatenate(
                [
                    pull[:, :, ~pooled].reshape(e, n, columns),
                    np.einsum("enjw,ew->enj", pull[:, :, pooled], shares),
                ],
                axis=-1,
            ),
            "pulled": 1 + np.hstack([places[:, ~pooled].reshape(e, columns), places[:, pooled, 0]]),
            "pull_weight": np.vstack(
                [np.tile(np.eye(width), (columns // width, 1)), np.ones((pooled.sum(), width))]
            ),
        }

    def _slope(self, predictors: Floats) -> Floats:
        """The slope of the log likelihood at ``predictors``, at unit noise."""
        slope: Floats = self.score - np.einsum("nkpq,nkq->nkp", self.information, predictors)
        return slope

    def _weight(self, shared: Floats) -> Floats:
        """How much of each series' score each effect feels: (E, W)."""
        parts = self.layout.split(shared)
        return self.layout.by_effect(parts.participant_sd / parts.observation_sd**2)

    def _shares(self, shared: Floats) -> Floats:
        weight = self._weight(shared)
        shares: Floats = weight / weight.sum(axis=1, keepdims=True)
        return shares

    def _at(self, shared: Floats) -> MixedModel:
        precision = self.layout.split(shared).observation_sd[:, None] ** -2.0
        slope = self._slope(self.layout.predictors(shared)) * precision
        return MixedModel(self.layout, shared, slope, self.information * precision[..., None])


def _level_and_slopes(layout: Layout, predictors: Floats) -> tuple[Floats, Floats]:
    """Each row's level, and its derivatives (P, row) by differences, which suit any curve."""
    curve, parameters = layout.curve, layout.parameters(predictors)
    level = curve.level(parameters, layout.time)
    nudged = [
        curve.level(parameters | {name: curve.shifted(name, value, np.array(_NUDGE))}, layout.time)
        for name, value in parameters.items()
    ]
    return level, (np.array(nudged) - level) / _NUDGE
