"""Two views of the parameters: covariates' effects, and the peak against the waning change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_entries, check_flag, check_number, check_probs
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.answers.answer import (
    Answer,
    directed_interval,
    draws_table,
    interval,
    provenance,
    refuse_large,
)
from epikinetics_py.kinetics.coverage import Coverage, compute_medians
from epikinetics_py.kinetics.curve import Curve
from epikinetics_py.kinetics.parameters import derived_quantities, regression_table
from epikinetics_py.kinetics.selection import (
    Labels,
    check_fit,
    choose_effects,
    choose_profiles,
    refuse_unused,
)
from epikinetics_py.kinetics.tables import long_table
from epikinetics_py.messages import Argument, to_argument

if TYPE_CHECKING:
    from plotnine import ggplot

PEAK_AND_CHANGE = ("peak_response", "waning_change_response", "waning_change_share_of_peak")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CovariateEffects(Answer):
    """The result of `covariate_effects`.

    Examples
    --------
    >>> covariate_effects(fit).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "Covariate effects"

    def plot(self) -> "ggplot":
        """Draw a forest plot, with a panel for each covariate.

        Examples
        --------
        >>> covariate_effects(fit).plot()  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.answers.plotting import plot_effects

        if self._summary.empty:
            raise InputError("This fit has no covariate effects to plot. Fit it with a {@formula}.")
        return plot_effects(self, self._summary)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PeakAndWaningChange(Answer):
    """The result of `peak_against_waning_change`.

    Examples
    --------
    >>> peak_against_waning_change(fit).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "The peak and the change to late waning"
    _cloud: pd.DataFrame

    def plot(self) -> "ggplot":
        """Plot contours of the joint posterior of the two titres, with their medians.

        Examples
        --------
        >>> peak_against_waning_change(fit).plot()  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.answers.plotting import plot_peak_and_waning_change

        return plot_peak_and_waning_change(self, self._cloud, self._summary)


def covariate_effects(
    fit: object,
    *,
    per: Mapping[str, float] | None = None,
    ndraws: int | None = None,
    probs: tuple[float, float] = (0.025, 0.975),
) -> CovariateEffects:
    """Give the factor by which each covariate multiplies each of the curve's parameters.

    The baseline's factor multiplies the titre at exposure.

    Parameters
    ----------
    fit
        A kinetics fit.
    per
        The step in each numeric covariate that its factors are for, as in ``{"age": 10}``. By
        default, a round number near its SD, since a factor per year or per gram is too near 1 to
        see. `posterior_parameters` gives the factors per unit.
    ndraws, probs
        As in ``fit.predict``.

    Returns
    -------
    CovariateEffects
        ``.data`` has ``covariate, per, parameter, median, lower, upper``, and the probabilities
        that the factor is above and below 1. It has ``biomarker`` too if the effects differ by
        biomarker, and is empty if there are no covariates.

    Examples
    --------
    >>> covariate_effects(fit, per={"age": 10}).plot()  # doctest: +SKIP
    """
    fit, probs = check_fit(fit), check_probs(probs)
    effects, design = choose_effects(fit, ndraws), fit.prepared.design
    labels = design.columns["label"].tolist()
    steps = {
        label: _round_number(scale)
        for label, scale in zip(labels, design.scales, strict=True)
        if scale != 1
    }
    refuse_unused("without numeric covariates", per=per is not None and not design.continuous)
    numeric = design.columns.loc[design.columns["level"].isna(), "label"]
    for label, step in check_entries(per, "per", numeric).items():
        steps[label] = check_number(step, to_argument("per", label), above=0)

    draws, count = regression_table(effects, None), len(effects.draws)
    table = draws.iloc[::count].filter(["covariate", "parameter", "biomarker"])
    step = np.array([steps.get(label, 1.0) for label in table["covariate"]])
    table.insert(1, "per", step)
    factors = draws["multiplicative_effect"].to_numpy().reshape(-1, count) ** step[:, None]
    return CovariateEffects(
        statement="The factor by which each covariate multiplies each parameter of the curve",
        _summary=table.reset_index(drop=True).assign(**directed_interval(factors, 1, probs)),
        **provenance(fit, effects, probs),
    )


def peak_against_waning_change(
    fit: object,
    *,
    newdata: pd.DataFrame | None = None,
    biomarkers: Labels = None,
    summary: bool = True,
    ndraws: int | None = 2000,
    probs: tuple[float, float] = (0.025, 0.975),
) -> PeakAndWaningChange:
    """Set the typical participant's peak titre against that left when waning changes pace.

    Parameters
    ----------
    fit
        A kinetics fit whose curve has two phases of waning.
    newdata, biomarkers, ndraws, probs
        As in ``fit.predict``.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.

    Returns
    -------
    PeakAndWaningChange
        ``.data`` has the ``median, lower, upper`` of each ``quantity``: ``peak_response``,
        ``waning_change_response``, and their ratio ``waning_change_share_of_peak``.
        ``extrapolated`` marks one whose time is outside the data.

    Examples
    --------
    >>> peak_against_waning_change(fit).plot()  # doctest: +SKIP
    """
    fit, summary, probs = check_fit(fit), check_flag(summary, "summary"), check_probs(probs)
    if not has_waning_change(fit.prepared.curve):
        raise InputError(
            "With {curve} there is no waning change. posterior_parameters gives the peak, and "
            "fit.predict the titre on any day.",
            curve=Argument("curve", fit.prepared.curve.name),
        )
    effects = choose_effects(fit, ndraws, biomarkers)
    subjects = effects.profiles(choose_profiles(fit.prepared, newdata))
    refuse_large(effects, summary=False, profiles=len(subjects), quantities=len(PEAK_AND_CHANGE))
    parts, marked, coverage = [], [], Coverage.from_subjects(effects, subjects)
    for run, parameters in subjects.chunks():
        derived = derived_quantities(fit.prepared, parameters)
        parts.append(np.stack([derived[name] for name in PEAK_AND_CHANGE], axis=2))
        marks = coverage.select(run).mark_quantities(compute_medians({**parameters, **derived}))
        marked.append(np.stack([marks[name] for name in PEAK_AND_CHANGE], axis=2))
    draws, axes = np.concatenate(parts), {"quantity": PEAK_AND_CHANGE}
    cloud = draws_table(effects, subjects, axes, draws)
    values: dict[str, Any] = {**interval(draws, probs), "extrapolated": np.concatenate(marked)}
    return PeakAndWaningChange(
        statement="The typical participant's latent titre at the peak, and at the change from "
        "early to late waning",
        _summary=long_table(effects, subjects, axes, values),
        _draws=None if summary else cloud,
        _cloud=cloud,
        **provenance(fit, effects, probs),
    )


def has_waning_change(curve: Curve) -> bool:
    """Say whether waning changes from an early rate to a late one."""
    return "waning_duration" in curve.parameters


def _round_number(size: float) -> float:
    """Return the nearest of 1, 2, 5, 10, 20 and so on, or of their decimal fractions."""
    candidates = [float(f"{digit}e{np.floor(np.log10(size)):.0f}") for digit in (1, 2, 5, 10)]
    return min(candidates, key=lambda candidate: abs(np.log(candidate / size)))
