"""Protection against time since exposure, as titres rise and wane."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_entries, check_flag, check_probs
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.answers.answer import Answer, draws_table, refuse_large
from epikinetics_py.kinetics.answers.follow_up import beyond_data
from epikinetics_py.kinetics.effects import Effects
from epikinetics_py.kinetics.selection import Times, check_times, choose_profiles, refuse_unused
from epikinetics_py.kinetics.tables import long_table
from epikinetics_py.plots.labels import settings
from epikinetics_py.protection.fit import check_fit
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.reference import (
    Support,
    correlate_effects,
    hazard_provenance,
    protection_from,
    titre_at,
    titre_text,
)
from epikinetics_py.survival.extrapolation import mark_extrapolated

if TYPE_CHECKING:
    from plotnine import ggplot

_PEOPLE = 256  # For each draw of an average.
_CHUNK_PEOPLE = 32
_DEFAULT_TIMES = 120
_WHO = {"population": "of the typical participant", "average": "averaged over people"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProtectionOverTime(Answer):
    """The result of `protection_over_time`.

    Attributes
    ----------
    reference_titre
        The titre that protection is relative to, or None if it is relative to another group.
    profiles
        The covariate profiles, one a row.

    Examples
    --------
    >>> protection_over_time(fit, reference_titre=20).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "Protection against time since exposure"
    reference_titre: float | None
    profiles: pd.DataFrame

    def plot(self) -> "ggplot":
        """Plot each profile's protection over time, with its band.

        Examples
        --------
        >>> protection_over_time(fit, reference_titre=20).plot()  # doctest: +SKIP
        """
        from epikinetics_py.protection.plotting import plot_over_time

        return plot_over_time(self, self._summary)


def protection_over_time(
    fit: object,
    *,
    times: Times | None = None,
    newdata: pd.DataFrame | None = None,
    type: str = "population",
    reference_titre: float | None = None,
    against: Mapping[str, Any] | None = None,
    summary: bool = True,
    ndraws: int | None = 1000,
    probs: tuple[float, float] = (0.025, 0.975),
) -> ProtectionOverTime:
    """Estimate each profile's protection, one minus a hazard ratio, by time since exposure.

    By default the comparison is with someone of the same covariates whose titre stays at a
    reference. It then shows what goes with the titre alone, and no direct effect of a covariate.

    Parameters
    ----------
    fit
        The result of `fit_protection`.
    times
        Days since exposure. By default, those on which anyone was at risk.
    newdata
        Covariate profiles, one a row. By default, each observed group, with numbers at their
        medians. With ``against``, they need the hazard's covariates as well as the curve's.
    type
        ``"population"`` is the typical participant of each profile. ``"average"`` takes the mean
        hazard over people, as a trial would see it while few have been infected. Low titres weigh
        most in that mean, so against a reference titre it gives less protection.
    reference_titre
        As in `protection_curve`.
    against
        Compare with another group instead, as in ``{"arm": "placebo"}``, at the same time since
        exposure. This counts both the difference in titres and the covariates' direct effects.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.
    ndraws, probs
        As in ``fit.predict``.

    Returns
    -------
    ProtectionOverTime
        ``.data`` has ``time``, the protection's ``mean, median, lower, upper``, and
        ``extrapolated``, which marks a time outside the data of either group that is compared, or
        a typical titre outside the study's.

    Examples
    --------
    >>> protection_over_time(fit, times=[28, 180], reference_titre=20).data  # doctest: +SKIP
    >>> protection_over_time(fit, against={"arm": "placebo"}, type="average")  # doctest: +SKIP
    """
    fit, type = check_fit(fit), check_choice(type, "type", _WHO)
    prepared, summary, probs = fit.prepared, check_flag(summary, "summary"), check_probs(probs)
    first, last = prepared.events.entry.min(), prepared.events.exit.max()
    step = np.ceil((last - first) / _DEFAULT_TIMES)
    grid = check_times([*np.arange(first, last, step), last] if times is None else times, prepared)
    effects, support = correlate_effects(fit, ndraws), Support.of(fit, reference_titre)
    hazards = fit.hazards(effects.draws)
    if against is None:
        profiles, others = choose_profiles(prepared, newdata), None
    else:
        refuse_unused("with {@against}", reference_titre=reference_titre is not None)
        profiles, others = _paired_profiles(prepared, newdata, against)
    refuse_large(effects, summary=summary, profiles=len(profiles), times=len(grid))

    def log_ratios(table: pd.DataFrame) -> tuple[Floats, Any]:
        levels = _typical_levels(effects, table, grid)
        outside = support.outside(np.median(levels, axis=-1))
        outside |= beyond_data(effects, effects.profiles(table), grid)
        for design in (prepared.design, prepared.hazard_design):
            outside |= mark_extrapolated(prepared.events, design, table, grid, grid)[:, None]
        if type == "average":
            return _averaged(effects, table, grid, hazards.per_doubling, support.reference), outside
        return hazards.per_doubling * (levels - support.reference), outside

    ratios, outside = log_ratios(profiles)
    if others is None:
        titre = titre_at(support.reference, prepared.reference_value)
        versus = f"a latent {prepared.biomarker} titre of {titre_text(titre)}"
        outside |= support.outside(support.reference)
    else:
        theirs, also = log_ratios(others)
        coded = prepared.hazard_design.encode(profiles) - prepared.hazard_design.encode(others)
        ratios += hazards.direct(prepared, coded)[:, None, None] - theirs
        titre, versus = None, settings(others[list(against or ())].head(1))[0]
        outside |= also
    shares, axes = protection_from(ratios), {"time": grid}
    subjects = replace(effects.profiles(profiles), covariates=profiles.drop(columns="profile"))
    draws = None if summary else draws_table(effects, subjects, axes, shares)
    values = {} if titre is None else {"reference_titre": np.full(outside.shape, titre)}
    values |= summarise_in_place(shares, probs)
    values["extrapolated"] = outside | (grid < first) | (grid > last)
    return ProtectionOverTime(
        statement=f"One minus the hazard ratio, {_WHO[type]}, against {versus}",
        reference_titre=titre,
        profiles=profiles,
        _summary=long_table(effects, subjects, axes, values),
        _draws=draws,
        **hazard_provenance(fit, effects, probs),
    )


def _typical_levels(effects: Effects, profiles: pd.DataFrame, times: Floats) -> Floats:
    """Each profile's log2 level: shape (profile, 1, time, draw)."""
    level = effects.prepared.curve.level
    return np.concatenate(
        [
            level({name: own[..., None, :] for name, own in parameters.items()}, times[:, None])
            for _, parameters in effects.profiles(profiles).chunks()
        ]
    )


def _averaged(
    effects: Effects, profiles: pd.DataFrame, times: Floats, alpha: Floats, reference: float
) -> Floats:
    """The log of the mean hazard ratio of each profile's people: (profile, 1, time, draw)."""
    prepared, total = effects.prepared, np.zeros((len(profiles), 1, len(times), len(alpha)))
    designs = prepared.design.encode(profiles)[:, None]
    with np.errstate(over="ignore", divide="ignore"):
        for own, crowd in zip(total, effects.crowds(designs, _PEOPLE, noisy=False), strict=True):
            for _, parameters in crowd.chunks(_CHUNK_PEOPLE):
                for at, time in enumerate(times):
                    levels = prepared.curve.level(parameters, time)
                    own[:, at] += np.exp(alpha * (levels - reference)).sum(axis=0)
        return np.log(total / _PEOPLE)


def _paired_profiles(
    prepared: ProtectionData, newdata: pd.DataFrame | None, against: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Profiles with the covariates of curve and hazard, and each moved to the other group."""
    designs = prepared.hazard_design, prepared.design

    def checked(table: pd.DataFrame) -> pd.DataFrame:
        hazard, curve = (design.check_newdata(table) for design in designs)
        return curve.join(hazard.drop(columns=curve.columns, errors="ignore"))

    if not any(design.variables for design in designs):
        raise InputError("{@against} names a group, but this fit has no covariates. Leave it out.")
    people = checked(prepared.covariates).drop(columns="profile")
    changes = check_entries(against, "against", people.columns)
    if not changes or not all(map(pd.api.types.is_scalar, changes.values())):
        raise InputError(
            "{@against} must give covariates one value each, not {against!r}.", against=against
        )
    if newdata is None:
        # Trials often code their arms 0 and 1.
        numbers = [name for name in people.select_dtypes("number") if people[name].nunique() > 2]
        groups = people.assign(**{str(name): people[name].median() for name in numbers})
        groups = groups.drop_duplicates().reset_index(drop=True)
        differs = groups.ne(checked(groups.assign(**changes))[groups.columns]).any(axis="columns")
        newdata = groups[differs] if differs.any() else groups
    profiles = checked(newdata)
    return profiles, checked(profiles.assign(**changes))
