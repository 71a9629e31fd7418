"""Protection against titre, and the titres that give a stated protection."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import Numbers, check_flag, check_numbers, check_probs
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.answers.answer import Answer, draws_table, interval, refuse_large
from epikinetics_py.kinetics.tables import long_table, to_response_in_place
from epikinetics_py.pandas_compat import copy_table
from epikinetics_py.protection.fit import check_fit
from epikinetics_py.protection.reference import (
    Support,
    correlate_effects,
    hazard_provenance,
    protection_from,
    titre_at,
    titre_text,
)

if TYPE_CHECKING:
    from plotnine import ggplot

_MOST_TITRES = 10_000
_MOST_TARGETS = 100
_DEFAULT_TITRES = 101
_FURTHEST = 3.0  # Doublings past the data that the default titres go, to reach a threshold.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProtectionCurve(Answer):
    """The result of `protection_curve`.

    Attributes
    ----------
    reference_titre
        The titre whose protection is 0 by definition.
    titre_range
        The lowest and highest titres that people had while at risk, within the assay's range.

    Examples
    --------
    >>> protection_curve(fit, reference_titre=20).thresholds  # doctest: +SKIP
    """

    title: ClassVar[str] = "Protection against titre"
    reference_titre: float
    titre_range: tuple[float, float]
    _thresholds: pd.DataFrame

    @property
    def thresholds(self) -> pd.DataFrame:
        """The titre above the reference that gives each ``protection``: ``median, lower, upper``.

        Where higher titres do not protect, no such titre exists. Those draws count as infinite,
        and ``probability_never`` is their share. ``extrapolated`` marks a median outside the data,
        and ``probability_extrapolated`` is the share of draws that are.
        """
        return copy_table(self._thresholds)

    def plot(self) -> "ggplot":
        """Plot protection against titre with its band, and mark the thresholds.

        Examples
        --------
        >>> protection_curve(fit, reference_titre=20).plot()  # doctest: +SKIP
        """
        from epikinetics_py.protection.plotting import plot_protection_curve

        return plot_protection_curve(self, self._summary)

    def _headline(self) -> pd.DataFrame:
        return self._thresholds

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        title, facts, table = super()._display()
        facts["Shown"] = f"the titres in .thresholds, from {self.ndraws:,} draws"
        facts["Data cover"] = "titres from {} to {}".format(*map(titre_text, self.titre_range))
        if not self.titre_range[0] <= self.reference_titre <= self.titre_range[1]:
            facts["Data cover"] += ", and not the reference, so every result is extrapolated"
        return title, facts, table


def protection_curve(
    fit: object,
    *,
    titres: Numbers | None = None,
    reference_titre: float | None = None,
    protection: Numbers = (0.5, 0.8),
    summary: bool = True,
    ndraws: int | None = None,
    probs: tuple[float, float] = (0.025, 0.975),
) -> ProtectionCurve:
    """Estimate protection at each titre: one minus the hazard ratio against a reference titre.

    It compares people who are alike in the hazard's covariates, at the same moment, by their latent
    titres. It is an association, and does not show that raising a titre would protect.

    Parameters
    ----------
    fit
        The result of `fit_protection`.
    titres
        By default, from the reference to the top of the data, or a little further to a threshold.
    reference_titre
        Every result depends on it, so report it. By default it is the titre that only one person
        in 40 falls below while at risk, or the assay's lower limit if that is higher.
    protection
        The shares, between 0 and 1, whose titres go in ``.thresholds``.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.
    ndraws, probs
        As in ``fit.predict``.

    Returns
    -------
    ProtectionCurve
        ``.data`` has ``titre``, ``reference_titre``, the protection's ``mean, median, lower,
        upper``, and ``extrapolated``, which marks a titre or a reference outside the data.

    Examples
    --------
    >>> protection_curve(fit, reference_titre=20).thresholds  # doctest: +SKIP
    """
    fit, summary, probs = check_fit(fit), check_flag(summary, "summary"), check_probs(probs)
    targets = np.unique(check_numbers(protection, "protection", most=_MOST_TARGETS))
    if targets[0] == 0 or targets[-1] >= 1:
        raise InputError(
            "{@protection} must lie between 0 and 1, as 0.8 does, not {protection!r}.",
            protection=protection,
        )
    effects, support = correlate_effects(fit, ndraws), Support.of(fit, reference_titre)
    alpha, unit = fit.hazards(effects.draws).per_doubling, fit.prepared.reference_value
    reference, low, high = (
        titre_at(level, unit) for level in (support.reference, support.low, support.high)
    )

    with np.errstate(divide="ignore", over="ignore"):
        needed = support.reference + np.where(
            alpha < 0, np.log1p(-targets)[:, None] / alpha, np.inf
        )
    middle = np.median(needed, axis=1)
    thresholds = {
        "protection": targets,
        "reference_titre": reference,
        **interval(to_response_in_place(needed.copy(), unit), probs),
        "extrapolated": support.relies_on_more(middle),
        "probability_extrapolated": support.relies_on_more(needed).mean(axis=1),
        "probability_never": (alpha >= 0).mean(),
    }

    grid = unit * np.exp2(_default_levels(support, middle)) if titres is None else _checked(titres)
    refuse_large(effects, summary=summary, titres=len(grid))
    levels, nobody, axes = np.log2(grid / unit), effects.population(), {"titre": grid}
    shares = protection_from((levels - support.reference)[:, None] * alpha)[None, None]
    draws = None if summary else draws_table(effects, nobody, axes, shares)
    values = {
        "reference_titre": np.full(len(grid), reference),
        **summarise_in_place(shares, probs),
        "extrapolated": support.relies_on_more(levels),
    }
    return ProtectionCurve(
        statement=f"One minus the hazard ratio against a latent {fit.prepared.biomarker} titre of "
        f"{titre_text(reference)}, other things being equal",
        reference_titre=reference,
        titre_range=(low, high),
        _thresholds=pd.DataFrame(thresholds),
        _summary=long_table(effects, nobody, axes, values),
        _draws=draws,
        **hazard_provenance(fit, effects, probs),
    )


def _checked(titres: Numbers) -> Floats:
    grid = np.unique(check_numbers(titres, "titres", most=_MOST_TITRES))
    if not grid[0]:
        raise InputError("{@titres} must be above 0, since the hazard follows their logarithm.")
    return grid


def _default_levels(support: Support, thresholds: Floats) -> Floats:
    near = thresholds[thresholds < support.high + _FURTHEST]
    first = support.reference if support.reference < support.high - 1 else support.low
    last = max(support.high, support.reference, first + 1, *(near + 0.25))
    return np.linspace(min(first, support.reference), last, _DEFAULT_TITRES)
