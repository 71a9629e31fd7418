"""Find where the prior, and not the data, limits a survival model's estimates."""

from collections.abc import Iterator

import numpy as np

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.errors import warn
from epikinetics_py.inputs.formula import parse_formula
from epikinetics_py.inputs.groups import grouping_variables, groups_by
from epikinetics_py.messages import Wording
from epikinetics_py.survival.breaks import MIN_PERIOD_EVENTS
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.priors import DEFAULT_SD
from epikinetics_py.survival.profiles import settings

_WIDEST_SHARE = 0.5  # of the prior SD. Above it, the prior gives a quarter of the precision.
_MOST_REASONS = 3


def prior_caveat(prepared: SurvivalData, baseline_hazard: Floats, ratios: Floats) -> str | None:
    """Say why the prior matters, if it does, given draws (draw, period) and (draw, column).

    A prior that is tighter than the default was meant to matter, so its weight is no news.
    """
    reasons = list(dict.fromkeys(_unbounded(prepared)))
    if not reasons:
        periods, design = prepared.periods, prepared.design
        prior_sd = prepared.priors.normals(prepared.crude_rate, len(periods), design.labels)[1]
        log_hazard = np.log(np.maximum(baseline_hazard, np.finfo(float).tiny))
        sd = np.column_stack([log_hazard, ratios * design.scales]).std(axis=0)
        names = [f"the hazard in the period {label}" for label in periods.labels]
        names = names if periods.breaks else ["the baseline hazard"]
        names += [f"the hazard ratio of {label}" for label in design.labels]
        vague = (sd > _WIDEST_SHARE * prior_sd) & (prior_sd >= DEFAULT_SD)
        vague[: len(periods)] &= ~_mark_bounded_periods(prepared)
        reasons = [f"the data say little about {names[at]}" for at in np.flatnonzero(vague)]
    if not reasons:
        return None
    more = f"; and {len(reasons) - _MOST_REASONS} more" if len(reasons) > _MOST_REASONS else ""
    return f"The prior matters: {'; '.join(reasons[:_MOST_REASONS])}{more}."


def warn_of_prior(caveat: str | None, model: str) -> None:
    """Give any caveat on the prior as a warning, which names the ``model``'s own functions."""
    if caveat:
        warn(
            "{caveat} The intervals are finite because of it, so report it, and compare others "
            "with {priors}.",
            priors=Wording("fit_{model}(..., priors={model}_priors(...))", "{@priors}"),
            caveat=caveat,
            model=model,
        )


def _mark_bounded_periods(prepared: SurvivalData) -> Booleans:
    """Mark the periods whose hazard the data show to be small, even if they have no events.

    Those are the ones that were chosen from the data, and those in which several events were
    expected at the crude rate and at most one happened.
    """
    totals = prepared.totals
    possible = totals.events_by_period + totals.window_count @ (totals.window_time > 0)
    expected = totals.time_at_risk.sum(axis=0) * prepared.crude_rate
    is_chosen = bool(prepared.choices and prepared.periods.breaks)
    return np.asarray(is_chosen | ((expected >= MIN_PERIOD_EVENTS) & (possible <= 1)))


def _unbounded(prepared: SurvivalData) -> Iterator[str]:
    """Name the groups and periods whose hazard the likelihood would take to 0 or to infinity."""
    design, totals = prepared.design, prepared.totals
    in_windows = np.bincount(totals.window_pattern, totals.window_count, len(totals.time_at_risk))
    happened = totals.events_by_pattern + in_windows
    if not happened.any():
        yield "there are no events"
        return
    grouping = set(grouping_variables(design))
    terms = [
        list(dict.fromkeys(name for factor in term for name in factor.variables))
        for term in parse_formula(design.formula).terms
    ]
    for names in [names for names in terms if set(names) <= grouping] or [[]]:
        table, group = groups_by(design, names)
        counts = np.bincount(group, happened)
        survived = np.bincount(group, totals.time_at_risk.sum(axis=1))
        for label, count, time in zip(settings(table), counts, survived, strict=True):
            if not count:
                yield f"there are no events with {label}"
            elif not time:
                yield f"nobody{label and f' with {label}'} was seen free of the event after entry"
    possible = totals.events_by_period + totals.window_time.sum(axis=0)
    for at in np.flatnonzero((possible == 0) & ~_mark_bounded_periods(prepared)):
        yield f"there are no events in the period {prepared.periods.labels[at]}"
