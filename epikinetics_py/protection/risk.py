"""Each person's risk of infection over a coming window."""

from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import check_choice, check_flag, check_number, check_probs, is_number
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.answers.answer import Answer, draws_table, refuse_large
from epikinetics_py.kinetics.answers.follow_up import last_samples
from epikinetics_py.kinetics.selection import Labels, choose_participants
from epikinetics_py.kinetics.tables import long_table
from epikinetics_py.protection.clock import Clock
from epikinetics_py.protection.fit import check_fit
from epikinetics_py.protection.hazard import HazardParameters, cumulative_hazard
from epikinetics_py.protection.measured import SLACK
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.reference import correlate_effects, hazard_provenance, titre_text
from epikinetics_py.survival.extrapolation import RiskGaps, mark_extrapolated
from epikinetics_py.survival.predict import check_type

if TYPE_CHECKING:
    import pandas as pd
    from plotnine import ggplot


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InfectionRisk(Answer):
    """The result of `infection_risk`.

    Examples
    --------
    >>> infection_risk(fit, window=30).data  # doctest: +SKIP
    """

    title: ClassVar[str] = "Risk of infection"

    def plot(self) -> "ggplot":
        """Plot each person's risk with its interval.

        Examples
        --------
        >>> infection_risk(fit, window=30).plot()  # doctest: +SKIP
        """
        from epikinetics_py.protection.plotting import plot_risks

        return plot_risks(self, self._summary)


def infection_risk(
    fit: object,
    *,
    window: float = 90,
    start: "str | date | np.datetime64 | pd.Timestamp | float | None" = None,
    participants: Labels = None,
    baseline_hazard: str | float | None = None,
    summary: bool = True,
    ndraws: int | None = 1000,
    probs: tuple[float, float] = (0.025, 0.975),
) -> InfectionRisk:
    """Estimate each person's chance of infection in a window, if they are free of it at the start.

    The model forecasts titres, but not the epidemic. Past the end of the study it carries the last
    period's baseline hazard on, and says so. Set ``baseline_hazard`` to try other futures.

    Parameters
    ----------
    fit
        The result of `fit_protection`.
    window
        Its length, in days.
    start
        A date, or days since each person's exposure. By default, the end of their follow-up.
    participants
        One id or several. By default, everyone who was not infected. An infection changes a
        person's titres in a way that the model leaves out, so those people are refused.
    baseline_hazard
        One hazard for the whole window: a period's label, as in ``fit.prepared.periods.labels``,
        or infections per day at ``fit.prepared.centre_titre``, as ``fit.summary()`` has them.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.
    ndraws, probs
        As in ``fit.predict``.

    Returns
    -------
    InfectionRisk
        ``.data`` has the window's ``start`` and ``end`` in days since exposure, and the risk's
        ``mean, median, lower, upper``. The mean is the chance itself, all uncertainty included.
        ``baseline_assumed`` marks a baseline hazard that was not estimated for those days, and
        ``extrapolated`` marks that, a window that ends after that person's own last sample, or
        one in which their group was not at risk.

    Examples
    --------
    >>> infection_risk(fit, window=30, participants=[3, 8]).data  # doctest: +SKIP
    """
    fit, summary, probs = check_fit(fit), check_flag(summary, "summary"), check_probs(probs)
    prepared, days = fit.prepared, check_number(window, "window", above=0)
    check_type(prepared.survival, "cumulative_incidence")
    people = _uninfected(prepared, participants)
    begins, when = _starts(prepared, people, start)
    effects, ends = correlate_effects(fit, ndraws), begins + days
    refuse_large(effects, summary=summary, participants=len(people))
    hazards, scenario = _under(prepared, fit.hazards(effects.draws), baseline_hazard)

    subjects, risks = effects.participants(people), np.empty((len(people), 1, len(hazards)))
    for run, parameters in subjects.chunks():
        own = {name: values[:, 0] for name, values in parameters.items()}
        total = cumulative_hazard(prepared, own, hazards, people[run], begins[run], ends[run])
        risks[run, 0] = -np.expm1(-total)

    followed, offsets = prepared.survival.events, prepared.clock.offsets[people]
    late, early = ends + offsets > followed.exit.max(), begins + offsets < followed.entry.min()
    if not scenario and (late | early).any():
        label = f"the last period ({prepared.periods.labels[-1]})"
        source = "the nearest period" if early.any() else label if prepared.breaks else "the study"
        scenario = f". Outside the study's follow-up, the baseline hazard is that of {source}"
    gaps = RiskGaps.from_events(followed, SLACK)
    in_gap = gaps.overlap(begins + offsets + SLACK, ends + offsets - SLACK) & ~(late | early)
    if baseline_hazard is None and in_gap.any():
        scenario += ". Where nobody was at risk, the baseline hazard is that of the same period"
    assumed = late | early | in_gap | (baseline_hazard is not None)
    last_sample = last_samples(prepared)[people, prepared.biomarker_position]
    subjects = replace(subjects, covariates=prepared.covariates.take(people).reset_index(drop=True))
    draws = None if summary else draws_table(effects, subjects, {}, risks)
    values = {"start": begins, "end": ends, **summarise_in_place(risks, probs)}
    span = (begins + offsets + SLACK)[:, None], (ends + offsets - SLACK)[:, None]
    design = prepared.hazard_design
    beyond_group = mark_extrapolated(followed, design, design.units.take(people), *span)[:, 0]
    extrapolated = assumed | beyond_group | (ends > last_sample)
    marks = {"baseline_assumed": assumed, "extrapolated": extrapolated}
    return InfectionRisk(
        statement=f"The chance of infection within {days:g} days of {when}, if free of it then"
        + scenario,
        _summary=long_table(effects, subjects, {}, {**values, **marks}),
        _draws=draws,
        **hazard_provenance(fit, effects, probs),
    )


def _uninfected(prepared: ProtectionData, participants: Labels) -> Integers:
    people = choose_participants(prepared, participants)
    infected = prepared.events.happened[people]
    if infected.all() or (participants is not None and infected.any()):
        raise InputError(
            "An infection was recorded for {ids}, so the fitted titres no longer hold. Choose "
            "{@participants} who were not infected.",
            ids=_named(prepared, people[infected]),
        )
    return people[~infected]


def _starts(prepared: ProtectionData, people: Integers, start: object) -> tuple[Floats, str]:
    """Return each window's start in days since exposure, and the same in words."""
    if start is None:
        return prepared.events.lower[people], "the end of each person's follow-up"
    if is_number(start):
        day = check_number(start, "start", at_least=0)
        return np.full(len(people), day), f"day {day:g} after exposure"
    calendar = prepared.clock
    if not calendar.dated:
        calendar = Clock("calendar", prepared.participants["exposure_time"])
    if not calendar.dated:
        raise InputError(
            "{@start} must be days since exposure, since this fit has no dates, not {start!r}.",
            start=start,
        )
    moment = calendar.read([start], "start")
    begins = moment[0] - calendar.offsets[people]
    if (begins < 0).any():
        raise InputError(
            "{@start} is before the exposure of {ids}. Give a later one, or choose other "
            "{@participants}.",
            ids=_named(prepared, people[begins < 0]),
        )
    return begins, calendar.texts(moment)[0]


def _under(
    prepared: ProtectionData, hazards: HazardParameters, given: str | float | None
) -> tuple[HazardParameters, str]:
    """Put one baseline hazard in every period, if one is given, and say which."""
    if given is None:
        return hazards, ""
    baseline, labels = np.empty_like(hazards.baseline_hazard), prepared.periods.labels
    if isinstance(given, str):
        at = labels.index(check_choice(given, "baseline_hazard", labels))
        baseline[:], text = hazards.baseline_hazard[:, [at]], f"that of the period {given}"
    else:
        baseline[:] = check_number(given, "baseline_hazard", above=0)
        text = f"{given:g} a day at a titre of {titre_text(prepared.centre_titre)}"
    return replace(hazards, baseline_hazard=baseline), f". The baseline hazard is {text}"


def _named(prepared: ProtectionData, people: Integers) -> str:
    ids = prepared.participants["participant"].take(people).tolist()
    return f"participant{'s' * (len(ids) > 1)} {listing(ids)}"
