"""The predictive check of event times, for any model that gives each person a hazard."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.assessment.predictive_bins import Bins, compared
from epikinetics_py.assessment.predictive_evidence import (
    Evidence,
    Question,
    Residuals,
    findings_table,
    prior_finding,
)
from epikinetics_py.assessment.predictive_hazards import (
    Classes,
    Counts,
    hazard_tests,
    plotted_groups,
    sortings_of,
    titre_quarters,
)
from epikinetics_py.assessment.predictive_result import PredictiveCheck
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.rows import counted
from epikinetics_py.messages import Message
from epikinetics_py.survival.breaks import CumulativeTotals, partition_follow_up
from epikinetics_py.survival.events import KINDS, Events
from epikinetics_py.survival.follow_up import FollowUp
from epikinetics_py.survival.periods import Periods

_EVENTS_PER_BIN, _MAX_BINS = 4, 10
_CURVE_STEPS = 30
_TINY = 1e-300


class Hazard(Protocol):
    """One draw of everyone's hazard."""

    def cumulative(self, times: Floats) -> Floats:
        """Each person's cumulative hazard from some fixed start, given a time each or one time."""

    def onsets(self, entry: Floats, rng: np.random.Generator) -> Floats:
        """Draw each person's event time, given that they were free of it at entry."""


Drawn = TypeVar("Drawn", bound=Hazard)


class EventCheck:
    """Gathers one study's replicates, and then reports on them.

    ``rows`` names the people, ``suggest_breaks`` lets a remedy propose breaks on these times, and
    ``clock`` says what the times are. On a calendar, ``origin`` is the date of time 0.
    """

    def __init__(
        self,
        events: Events,
        design: Design,
        rows: pd.DataFrame,
        *,
        breaks: Floats | None = None,
        suggest_breaks: bool = False,
        clock: str = "Time",
        origin: pd.Timestamp | None = None,
    ) -> None:
        self._events, self._design, self._rows = events, design, rows
        self._clock, self._origin, self._groups = clock, origin, plotted_groups(design)
        self._follow_up = FollowUp.of(events, self._groups.position)
        totals, span = CumulativeTotals.from_events(events), np.append(events.entry, events.exit)
        self._bins = Bins.of(span, 0, _choose_bin_edges(totals) if breaks is None else breaks, span)
        self._suggested = partition_follow_up(events, totals, _MAX_BINS) if suggest_breaks else ()
        self._steps = Bins(np.linspace(span.min(), span.max(), _CURVE_STEPS + 1))
        self._counts, self._curves = ([statistic] for statistic in self._statistics(events))

    def prior(self, hazards: Iterable[Hazard], rng: np.random.Generator) -> PredictiveCheck:
        """Check draws from the priors."""
        for hazard in hazards:
            self._replicate(hazard, rng)
        labels, ends = self._groups.labels, self._bins.edges[1:]
        question = Question(
            "events",
            "There are {way} events {place} than the priors expect",
            Message("Choose {@priors} that suit this unit of time and these effects."),
            [f"by time {end:.4g} ({label})" for label in labels for end in ends],
            ("fewer", "more"),
        )
        # A late span has few events under a high hazard too, so only running totals tell.
        counts = np.sqrt(np.cumsum(self._counts, axis=2)).reshape(len(self._counts), -1)
        found = findings_table([prior_finding(question, counts[0], counts[1:], 1)])
        tables = self._tables() | {"findings": found}
        statement = f"{self._statement}, under the priors."
        return PredictiveCheck(
            "prior", statement, ("survival", "events"), tables, self._clock, origin=self._origin
        )

    def posterior(
        self,
        draws: Iterable[tuple[int, Drawn]],
        rng: np.random.Generator,
        *,
        titres: Callable[[Drawn], Floats] | None = None,
    ) -> PredictiveCheck:
        """Check draws, each with its position. ``titres`` gives a joint hazard's levels."""
        events, sortings = self._events, sortings_of(self._design, self._groups)
        evidence, residuals = (
            Evidence(hazard_tests(sortings, self._bins, self._suggested, by_titre=bool(titres))),
            Residuals(len(events)),
        )
        # An event at the moment of entry came within the time that such things are rounded to.
        stays = events.exit - events.entry
        upper = np.where(
            stays > 0, events.exit, events.entry + stays[stays > 0].min(initial=np.inf)
        )
        for position, hazard in draws:
            at_entry = hazard.cumulative(events.entry)
            start = np.maximum(hazard.cumulative(events.lower) - at_entry, _TINY)
            end = np.where(events.happened, hazard.cumulative(upper) - at_entry, np.inf)
            end = np.maximum(end, start)
            before, by_end = (np.log(-np.expm1(-total)) for total in (start, end))
            late = -start < by_end
            near, far = np.where(late, -start, by_end), np.where(late, -end, before)
            residuals.add(position, near, far, late, rng)
            # The model itself places each event within its window.
            within = -np.log1p(rng.random(len(events)) * np.expm1(start - end))
            reached = at_entry + start + np.where(events.windowed, within, 0)
            ranked = [titre_quarters(titres(hazard))] if titres else []
            evidence.add(self._tally(hazard, at_entry, reached, sortings + ranked))
            self._replicate(hazard, rng)
        kinds = pd.Categorical.from_codes(events.kinds, pd.Index(KINDS))
        tables = self._tables() | {
            "findings": findings_table(evidence.findings()),
            "residuals": residuals.table(self._rows.assign(time=events.exit, censoring=kinds)),
            "qq": residuals.ordered(),
        }
        statement = f"{self._statement}, with the same entry, censoring and visits."
        plots = ("survival", "events", "qq")
        return PredictiveCheck(
            "posterior", statement, plots, tables, self._clock, origin=self._origin
        )

    def _tally(
        self, hazard: Hazard, at_entry: Floats, reached: Floats, sortings: list[Classes]
    ) -> Counts:
        """Count by span, given each person's cumulative hazard at entry and at their exit."""
        events, size = self._events, sum(len(classes.labels) for classes in sortings)
        counts = Counts(*np.empty((2, size, len(self._bins))))
        # An event at entry reflects rounding, and has no time at risk to be compared with.
        so_far, done = at_entry, events.happened & (events.exit == events.entry)
        timed_share = 1 - done.sum() / max(events.happened.sum(), 1)
        for at, edge in enumerate(self._bins.edges[1:]):
            by_edge = hazard.cumulative(np.array(edge))
            over = (events.exit <= edge) | (events.windowed & (reached <= by_edge))
            total = by_edge.clip(at_entry, reached)
            for table, each in zip(
                counts,
                (events.happened & over & ~done, timed_share * (total - so_far)),
                strict=True,
            ):
                table[:, at] = np.concatenate([classes.total(each + 0.0) for classes in sortings])
            so_far, done = total, done | over
        return counts

    def _statistics(self, events: Events) -> tuple[Floats, Floats]:
        """Each group's events in each span, and its life-table survival at each step."""
        group, groups, time = self._groups.position, len(self._groups.labels), _placed(events)

        def counts(span: Integers, spans: int) -> Floats:
            cell = group[events.happened] * spans + span
            return np.bincount(cell, minlength=groups * spans).reshape(groups, spans) + 0.0

        onsets, steps = time[events.happened], Periods(tuple(self._steps.edges[1:]))
        at_risk = steps.total_time_in(events.entry, time, group, groups)
        rate = counts(steps.containing(onsets), len(steps)) / np.maximum(at_risk, 1e-100)
        survival = np.exp(-np.cumsum(rate[:, :-1] * np.diff(self._steps.edges), axis=1))
        return counts(self._bins.containing(onsets), len(self._bins)), survival

    def _replicate(self, hazard: Hazard, rng: np.random.Generator) -> None:
        seen = self._follow_up.observe(hazard.onsets(self._events.entry, rng), rng)
        counts, curves = self._statistics(seen)
        self._counts.append(counts)
        self._curves.append(curves)

    @property
    def _statement(self) -> str:
        replicates = counted(len(self._counts) - 1, "replicate")
        return f"{counted(int(self._events.happened.sum()), 'event')} against {replicates}"

    def _tables(self) -> dict[str, pd.DataFrame]:
        groups = pd.Index(self._groups.labels)

        def table(name: str, bins: Bins, values: Floats) -> pd.DataFrame:
            group, span = np.indices(values.shape[1:]).reshape(2, -1)
            places = {"group": pd.Categorical.from_codes(group, groups), **bins.columns(span)}
            flat = values.reshape(len(values), -1)
            return compared(pd.DataFrame(places).assign(statistic=name), flat[0], flat[1:])

        counts = np.array(self._counts)
        curves = table("survival", self._steps, np.array(self._curves))
        last = (
            pd.Series(self._events.exit)
            .groupby(self._groups.position, observed=True)
            .max()
            .to_numpy()
        )
        curves = curves[curves["time_from"] < last[curves["group"].cat.codes]]
        whole = table("events", Bins(self._bins.edges[[0, -1]]), counts.sum(axis=2, keepdims=True))
        return {
            "data": pd.concat([table("events", self._bins, counts), curves], ignore_index=True),
            "totals": whole.drop(columns=["time_from", "time_to"]),
        }


def _choose_bin_edges(totals: CumulativeTotals) -> Floats:
    """Cut time at quantiles of an equal mixture of the events and the time at risk.

    Quantiles of the events alone would merge each quiet season with part of an epidemic.
    """
    event_count, time_at_risk = totals.event_count, totals.time_at_risk
    bin_count = int(np.clip(event_count[-1] // _EVENTS_PER_BIN, 2, _MAX_BINS))
    mixture = event_count / max(event_count[-1], 1) + time_at_risk / max(time_at_risk[-1], _TINY)
    targets = mixture[-1] * np.arange(1, bin_count) / bin_count
    indices = np.unique(mixture.searchsorted(targets).clip(max=len(mixture) - 2))
    return np.asarray(totals.times[indices[indices > 0]])


def _placed(events: Events) -> Floats:
    return (events.lower + events.exit) / 2
