"""Which parameters lean on their priors, or conflict with them."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri_exp

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.assessment.power_scaling import (
    integrated_log_likelihood,
    sensitivity,
    shift,
    standardised,
)
from epikinetics_py.checks import check_number
from epikinetics_py.engine.coordinates import NormalPriors
from epikinetics_py.engine.fit import Fit, check_fit
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Display, Displayed, as_text

if TYPE_CHECKING:
    from plotnine import ggplot

CONFLICT, WEAK_DATA, INFORMATIVE = "conflict", "weak data", "informative prior"
INDIRECT, ROBUST = "another prior", "robust"

ADVICE = {
    CONFLICT: "The data put these where their priors do not expect them. Check the units, then "
    "widen or move the priors and refit.",
    WEAK_DATA: "The data say little about these, so the posterior is mostly the prior. Justify "
    "the prior, or simplify the model.",
    INFORMATIVE: "The prior and the data both shape these. Refit with a wider prior to see "
    "whether your conclusions hold.",
    INDIRECT: "Some move with the prior of another parameter, their `driver`. Deal with that one.",
}

_FEWEST_DRAWS = 100
_MOST_SHOWN = 20
_BEYOND_CHANCE = 4  # Standard errors of a correlation. Every pair of parameters is a chance.
_SURPRISING = 2  # SDs of what the prior expects the data to say.
_SAME_ORDER = 0.9999  # The rank correlation of a variable with the parameter that it restates.


@dataclass(frozen=True, eq=False, repr=False)
class PriorSensitivity(Displayed):
    """The result of `prior_sensitivity`.

    Attributes
    ----------
    data
        One row a ``variable`` of ``fit.summary()``. ``prior``, ``own_prior`` and ``likelihood``
        are its sensitivities to all the priors, to its own alone, and to the data. The last two
        are empty for a derived variable. ``shift`` is how far its mean moves, in posterior SDs,
        for each doubling of the priors' power. ``diagnosis`` is ``"conflict"``, ``"weak data"``,
        ``"informative prior"``, ``"another prior"`` or ``"robust"``, and ``driver`` names the
        parameter whose prior is responsible.
    threshold
        The sensitivity from which a variable is flagged.
    caveat
        A sentence, if the fit failed its convergence checks.

    Examples
    --------
    >>> prior_sensitivity(fit).flagged  # doctest: +SKIP
    """

    data: pd.DataFrame
    threshold: float
    caveat: str | None

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows that are not robust, the most serious first."""
        rows = self.data[self.data["diagnosis"] != ROBUST]
        return rows.sort_values(["diagnosis", "prior"], ascending=[True, False])

    @property
    def verdict(self) -> str:
        """One sentence that counts the flagged variables."""
        if self.flagged.empty:
            return f"None of the {len(self.data):,} parameters is sensitive to the priors."
        return f"The priors affect {len(self.flagged):,} of the {len(self.data):,} parameters."

    @property
    def advice(self) -> dict[str, str]:
        """What to do, for each diagnosis that was made."""
        made = set(self.data["diagnosis"])
        return {name: text for name, text in ADVICE.items() if name in made}

    def plot(self) -> "ggplot":
        """Plot each variable's sensitivity to the priors and to the data, the most flagged first.

        At most 60 are shown.

        Examples
        --------
        >>> prior_sensitivity(fit).plot()  # doctest: +SKIP
        """
        from epikinetics_py.plots.sensitivity import plot_sensitivity

        rows = self.data.sort_values(["diagnosis", "prior"], ascending=[True, False])
        return plot_sensitivity(rows, self.threshold, self.verdict, self.caveat)

    def _display(self) -> Display:
        flagged, facts = self.flagged, {"Verdict": self.verdict}
        direct = flagged[flagged["diagnosis"] != INDIRECT]
        table = direct.head(_MOST_SHOWN).drop(columns="driver").round(2)
        shown = set(table["diagnosis"])
        facts |= {name.capitalize(): text for name, text in self.advice.items() if name in shown}
        if hidden := len(flagged) - len(table):
            facts["Not shown"] = f"{hidden:,} of those in `.flagged`."
        if following := len(flagged) - len(direct):
            facts["Not shown"] += (
                f" For {following:,} of them the cause is the prior of another parameter, which "
                "that table names."
            )
        if self.caveat:
            facts["Warning"] = self.caveat
        return "Prior sensitivity", facts, *([table] if len(table) else [])

    def __repr__(self) -> str:
        title, facts, *tables = self._display()
        indent = max(map(len, facts)) + 4
        lines = {k: textwrap.wrap(text, 100 - indent) for k, text in facts.items()}
        facts = {label: f"\n{' ' * indent}".join(text) for label, text in lines.items()}
        return as_text(title, facts, *tables)


def prior_sensitivity(fit: Fit, *, threshold: float = 0.05) -> PriorSensitivity:
    """Find the parameters that lean on the priors or conflict with them, without refitting.

    The priors are raised to a power near 1, and the distance that each posterior moves is
    measured (Kallioinen et al. 2023, doi:10.1007/s11222-023-10366-5). Only the top-level priors
    are scaled, and never the distribution of the participants' effects. The same is done for each
    parameter's likelihood, with the effects and the other parameters integrated out.

    Parameters
    ----------
    fit
        A kinetics, survival or protection fit.
    threshold
        The sensitivity from which a variable is flagged.

    Examples
    --------
    >>> prior_sensitivity(fit).flagged  # doctest: +SKIP
    """
    posterior = check_fit(fit).posterior
    threshold = check_number(threshold, "threshold", above=0)
    if posterior.size < _FEWEST_DRAWS:
        raise InputError(
            "The fit has {size} draws, and this needs {fewest_draws}. Fit it again with a larger "
            "{@iter_sampling}.",
            size=posterior.size,
            fewest_draws=_FEWEST_DRAWS,
        )
    prepared: Any = fit.prepared
    model, summary = prepared.as_model(), fit.summary()
    labels, draws = posterior.flattened(posterior.parameters)
    draws = draws.reshape(posterior.size, -1)
    if stuck := [label for label, span in zip(labels, np.ptp(draws, 0), strict=True) if not span]:
        raise InputError(
            "The draws of {stuck} never moved. Fit again until it converges.", stuck=stuck[0]
        )

    shared, priors = model.shared_draws(posterior), model.priors
    terms = priors.compute_log_terms(shared)
    log_prior = terms.sum(axis=1)
    named, exact = _names(shared, draws)
    # A hazard is judged by its log, as its prior is, lest a few extreme draws decide.
    draws[:, named[exact]] = shared[:, exact]
    own_prior, likelihood = np.full((2, len(labels)), np.nan)
    surprising = np.zeros(len(labels), dtype=bool)
    surprising[named[exact]] = _surprise(shared, priors)[exact] > _SURPRISING
    for place in np.flatnonzero(exact):
        at, own = named[place], shared[:, place]
        own_prior[at] = sensitivity(own, terms[:, place])
        likelihood[at] = sensitivity(own, integrated_log_likelihood(own, terms[:, place]))
    prior = np.array([sensitivity(column, log_prior) for column in draws.T])

    driver, strength = _drivers(draws, terms)
    real = strength * np.sqrt(summary["ess_bulk"].to_numpy()) > _BEYOND_CHANCE
    follows = (prior >= threshold) & real
    leans = (own_prior >= threshold) | follows & (named[driver] == np.arange(len(labels)))
    weak = leans & (likelihood < threshold)
    diagnosis = np.select([leans & surprising, weak, leans, follows], list(ADVICE), ROBUST)
    responsible = np.where(diagnosis == INDIRECT, np.array(labels)[named[driver]], labels)
    table = {
        "variable": labels,
        "prior": prior,
        "own_prior": own_prior,
        "likelihood": likelihood,
        "shift": shift(draws, log_prior),
        "diagnosis": pd.Categorical(diagnosis, [*ADVICE, ROBUST]),
        "driver": pd.Series(responsible).where(diagnosis != ROBUST),
    }
    return PriorSensitivity(pd.DataFrame(table), threshold, fit.caveat)


def _names(shared: Floats, draws: Floats) -> tuple[Integers, Booleans]:
    """Find the variable nearest each shared parameter, and whether it is that in another unit.

    Models report parameters rescaled or exponentiated, and both keep the order of the draws.
    """
    ours, theirs = (standardised(pd.DataFrame(x).rank().to_numpy()) for x in (shared, draws))
    agreement = ours.T @ theirs / len(shared)
    return agreement.argmax(axis=1), agreement.max(axis=1) > _SAME_ORDER


def _surprise(shared: Floats, priors: NormalPriors) -> Floats:
    """Say how far each parameter's estimate from the data alone lies from its prior.

    For a Normal likelihood this is the estimate's z-score under the prior predictive distribution.
    """
    scores = (shared - priors.mean) / priors.sd
    above = log_ndtr(-scores) - log_ndtr(priors.mean / priors.sd)
    scores = np.where(priors.positive, -ndtri_exp(np.minimum(above, -1e-12)), scores)
    # Where the data say almost nothing, the ratio would be that of two Monte Carlo errors.
    surprise = scores.mean(axis=0) / np.sqrt(np.maximum(1 - scores.var(axis=0), 0.1))
    # A prior that is dense at 0 expects small values, however small.
    one_sided = priors.positive & (priors.mean < priors.sd)
    return np.asarray(np.where(one_sided, surprise, np.abs(surprise)))


def _drivers(draws: Floats, terms: Floats) -> tuple[Integers, Floats]:
    """Find the prior that most moves each variable's mean or spread, and their correlation."""
    scores = standardised(draws)
    features = np.stack([scores, standardised(scores**2)])
    correlation = np.abs(features.mT @ standardised(terms)).max(axis=0) / len(draws)
    driver = (correlation * terms.std(axis=0)).argmax(axis=1)
    return driver, correlation[np.arange(len(driver)), driver]
