"""Event times that are ready to model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import Numbers, check_entries, check_flag, check_number, check_numbers
from epikinetics_py.choices import Choice, Choices, decode_choices, encode_choices, format_choices
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Display, Displayed
from epikinetics_py.inputs.account import Source
from epikinetics_py.inputs.design import Design
from epikinetics_py.inputs.groups import grouping_variables, groups_by
from epikinetics_py.inputs.rows import counted, listing
from epikinetics_py.messages import Argument, Message
from epikinetics_py.survival.baseline import MAX_CELLS, choose_breaks, is_auto
from epikinetics_py.survival.breaks import format_breaks
from epikinetics_py.survival.codes import Coding
from epikinetics_py.survival.events import KINDS, Events
from epikinetics_py.survival.extrapolation import find_first_time
from epikinetics_py.survival.likelihood import Totals, pointwise_log_likelihood
from epikinetics_py.survival.periods import MAX_BREAKS, Periods
from epikinetics_py.survival.priors import SurvivalPriors, survival_priors

if TYPE_CHECKING:
    from plotnine import ggplot

    from epikinetics_py.survival.model import SurvivalModel


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalData(Displayed):
    """One interval and one set of covariates a person. Make it with `prepare_survival_data`.

    Times are in the table's own unit, or in days if it had dates.

    Attributes
    ----------
    events
        The intervals, in the order of the table's rows.
    design
        The covariates.
    coding
        What the event codes were taken to mean.
    in_days
        Whether the times came from dates, and so are known to be days.
    periods, priors
        The model that `fit_survival` fits unless told otherwise. A fit's data have the fit's own.
    source
        What was skipped or merged in reading the file, or None for a table that was passed in.
    spans_of
        The number of people, where each row is only a span of one person's follow-up. Else None.
    choices
        The record of the breaks that were chosen from the data. It is empty if they were given.

    Examples
    --------
    >>> people = pd.DataFrame({"time": [11, 4], "event": [1, 0]})
    >>> prepare_survival_data(people).last_time
    11.0
    """

    events: Events
    design: Design
    coding: Coding
    in_days: bool
    periods: Periods = field(default_factory=Periods)
    priors: SurvivalPriors = field(default_factory=survival_priors)
    source: Source | None = None
    spans_of: int | None = None
    choices: Choices = ()

    @property
    def data(self) -> pd.DataFrame:
        """A row a person, with ``entry, lower, upper, censoring`` and the covariates."""
        kinds = pd.Categorical.from_codes(self.events.kinds, pd.Index(KINDS))
        table = pd.DataFrame({**vars(self.events), "censoring": kinds})
        return pd.concat([table, self.design.units], axis="columns")

    @property
    def model_matrix(self) -> pd.DataFrame:
        """The design in original units and without its intercept, a row a person."""
        return pd.DataFrame(self.design.original_matrix, columns=list(self.design.names))

    @cached_property
    def first_time(self) -> float:
        """Where the data begin: at 0 or, if everyone enters late, at the first entry."""
        return find_first_time(self.events)

    def as_model(self) -> "SurvivalModel":
        """Return the model as the sampler sees it."""
        from epikinetics_py.survival.model import SurvivalModel

        return SurvivalModel(self)

    def checked_start(self, start: float | None) -> float:
        """Return the time that results are conditional on: by default, `first_time`."""
        return self.first_time if start is None else check_number(start, "start", at_least=0)

    @cached_property
    def last_time(self) -> float:
        """The end of follow-up."""
        return float(self.events.exit.max())

    @cached_property
    def crude_rate(self) -> float:
        """Events per unit of time at risk, with half an event added so that it is never 0."""
        return float((self.events.happened.sum() + 0.5) / self.events.rough_time_at_risk.sum())

    @cached_property
    def totals(self) -> Totals:
        """The sufficient statistics."""
        return Totals.of(self.events, self.periods, self.design.pattern)

    def summary(self) -> pd.DataFrame:
        """Count each group's people, events, kinds of censoring and known time at risk.

        Examples
        --------
        >>> prepared.summary()["time_at_risk"]  # doctest: +SKIP
        """
        table, group = groups_by(self.design, grouping_variables(self.design))
        size, events, group = len(table), self.events, group[self.design.pattern]
        kinds = np.bincount(group * len(KINDS) + events.kinds, minlength=size * len(KINDS))
        exact, right, left, interval = kinds.reshape(size, -1).T
        return table.assign(
            **{"spans" if self.spans_of else "people": exact + right + left + interval},
            events=exact + left + interval,
            right_censored=right,
            left_censored=left,
            interval_censored=interval,
            time_at_risk=np.bincount(group, events.lower - events.entry, size),
        )

    def plot(self, *, start: float | None = None) -> "ggplot":
        """Plot each group's Kaplan-Meier steps, or Turnbull's where events lie in windows.

        ``start`` gives survival among those who are free of the event at that time: by default,
        0 or, if everyone enters late, the first entry.

        Examples
        --------
        >>> prepared.plot().save("kaplan-meier.png")  # doctest: +SKIP
        """
        from epikinetics_py.survival.plotting import plot_survival_data

        return plot_survival_data(self, self.checked_start(start))

    def log_likelihood(
        self,
        baseline_hazard: Numbers,
        log_hazard_ratio: Mapping[str, float] | None = None,
        *,
        centred: bool = True,
    ) -> Floats:
        """Return each row's log likelihood at one set of parameters.

        Parameters
        ----------
        baseline_hazard
            Events per unit of time: one number for all periods, or one for each.
        log_hazard_ratio
            By the design columns' labels, per original unit. Any left out is 0.
        centred
            True takes the parameters as a fit reports them, with numeric covariates centred on
            their means. False leaves the covariates as they are, as R's ``survreg`` does.

        Examples
        --------
        >>> prepared.log_likelihood(0.2, {"arm=treatment": -0.8}).sum()  # doctest: +SKIP
        """
        design = self.design
        hazard = check_numbers(baseline_hazard, "baseline_hazard", most=MAX_BREAKS + 1)
        hazard = hazard.repeat(len(self.periods)) if len(hazard) == 1 else hazard
        if len(hazard) != len(self.periods) or not hazard.all():
            wanted = counted(len(self.periods), "number")
            raise InputError(
                "{@baseline_hazard} must be {wanted} above 0, one for each period.", wanted=wanted
            )
        given = self._by_column(log_hazard_ratio, "log_hazard_ratio")
        ratios = np.array([check_number(given.get(label, 0), label) for label in design.labels])
        if check_flag(centred, "centred"):
            linear = (design.distinct_matrix @ (ratios * design.scales))[design.pattern]
        else:
            linear = design.original_matrix @ ratios
        rows = pointwise_log_likelihood(self.events, self.periods, hazard[None], linear[:, None])
        return rows[:, 0]

    def with_model(
        self, *, breaks: Numbers | str | None = None, priors: SurvivalPriors | None = None
    ) -> Self:
        """Return these data with other breaks or priors, which `fit_survival` describes."""
        if priors is not None and not isinstance(priors, SurvivalPriors):
            raise InputError(
                "{@priors} must come from survival_priors, but is a {type_name}.",
                type_name=type(priors).__name__,
            )
        if priors is not None:
            self._by_column(priors.by_column or None, "by_column")
        periods, choices = self.periods, self.choices
        if is_auto(breaks):
            chosen, evidence = choose_breaks(self)
            periods, choices = Periods(chosen), (Choice("breaks", format_breaks(chosen), evidence),)
        elif breaks is not None:
            periods, choices = Periods.checked(breaks, self.last_time), ()
        patterns, columns = self.design.distinct_matrix.shape
        rows = patterns + len(self.totals.window_count)
        if rows * (len(periods) + columns) > MAX_CELLS:
            raise InputError(
                "{row_count:,} distinct covariate patterns and windows, by {parameter_count} "
                "parameters, pass the limit of {max_cells:,}. Round the numeric covariates and "
                "the times, or use fewer breaks.",
                row_count=rows,
                parameter_count=len(periods) + columns,
                max_cells=MAX_CELLS,
            )
        if breaks is None and priors is None:
            return self
        return replace(self, periods=periods, priors=priors or self.priors, choices=choices)

    def facts(self) -> dict[str, str]:
        """Say what the data hold, as labelled text."""
        exact, right, left, interval = np.bincount(self.events.kinds, minlength=len(KINDS))
        kinds = {"exact": exact, "left-censored": left, "interval-censored": interval}
        parts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
        late = np.count_nonzero(self.events.entry)
        rows = f"{len(self.events):,}"
        facts = {"People": rows + (f", {late:,} with delayed entry" if late else "")}
        if self.spans_of:
            people = "1 person" if self.spans_of == 1 else f"{self.spans_of:,} people"
            facts = {"Spans": f"{rows} between the samples of {people}"}
        facts |= {
            "Events": parts or "none",
            "Right-censored": counted(int(right), "span") if self.spans_of else f"{right:,}",
            "Follow-up": f"to {self.last_time:g}{' days' if self.in_days else ''}",
            "Covariates": self.design.formula if self.design.names else "none",
        }
        if self.coding.cause_specific:
            facts["Hazards"] = (
                f"cause-specific, for the code {listing(self.coding.event)}; the time at risk "
                f"also ends at {listing(self.coding.other)}"
            )
        if self.coding.competing:
            facts["Competing events"] = Message(
                "{codes}, unless {@censored_value} names them as censoring",
                codes=listing(self.coding.competing),
            )
        facts |= format_choices(self.choices)
        return self.source.around(facts) if self.source else facts

    def to_record(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """Return the tables and JSON-able metadata from which `from_record` restores this.

        Saved fits hold this record, so its names and meanings must never change.
        """
        metadata = {
            "design": self.design.to_record(),
            "coding": asdict(self.coding),
            "in_days": self.in_days,
            "breaks": list(self.periods.breaks),
            "priors": self.priors.to_record(),
            "source": asdict(self.source) if self.source else None,
            "spans_of": self.spans_of,
            "choices": encode_choices(self.choices),
        }
        return {"people": self.data.drop(columns="censoring")}, metadata

    @classmethod
    def from_record(cls, tables: Mapping[str, pd.DataFrame], metadata: Mapping[str, Any]) -> Self:
        """Restore prepared data from `to_record`'s tables and metadata."""
        try:
            people = tables["people"]
            return cls(
                Events(*(people[name].to_numpy() for name in ("entry", "lower", "upper"))),
                Design.from_record(metadata["design"], people),
                Coding(**{name: tuple(codes) for name, codes in metadata["coding"].items()}),
                metadata["in_days"],
                Periods(tuple(metadata["breaks"])),
                survival_priors(**metadata["priors"]),
                Source(**metadata["source"]) if metadata.get("source") else None,
                metadata["spans_of"],
                decode_choices(metadata),
            )
        except (KeyError, TypeError) as error:
            raise InputError(
                "The saved event times cannot be restored ({error!r}).", error=error
            ) from error

    def _by_column(self, given: object, name: str) -> dict[str, Any]:
        if given is not None and not self.design.labels:
            raise InputError(
                "{argument} does not apply, since there are no covariates.", argument=Argument(name)
            )
        return check_entries(given, name, self.design.labels)

    def _display(self) -> Display:
        return "Prepared survival data", self.facts()


def check_prepared(prepared: object) -> SurvivalData:
    """Require prepared survival data."""
    if not isinstance(prepared, SurvivalData):
        raise InputError(
            "{@prepared} must come from prepare_survival_data, but is a {type_name}.",
            type_name=type(prepared).__name__,
        )
    return prepared
