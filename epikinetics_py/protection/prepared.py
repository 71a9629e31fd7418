"""Titres and infection times that are ready to model together."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.choices import Choice, Choices, decode_choices, encode_choices
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Display
from epikinetics_py.inputs.account import Source
from epikinetics_py.inputs.design import Design
from epikinetics_py.kinetics.description import describe
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.pandas_compat import copy_table
from epikinetics_py.protection.clock import Clock, NamedPeriods
from epikinetics_py.protection.description import (
    ProtectionSummary,
    hazard_facts,
    summarise,
    without_repeat,
)
from epikinetics_py.protection.pieces import ExactEvents, Pieces
from epikinetics_py.protection.priors import ProtectionPriors, protection_priors
from epikinetics_py.survival.baseline import choose_breaks, is_auto
from epikinetics_py.survival.breaks import format_breaks
from epikinetics_py.survival.codes import Coding
from epikinetics_py.survival.events import KINDS, Events
from epikinetics_py.survival.periods import Periods
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.priors import SurvivalPriors

if TYPE_CHECKING:
    from plotnine import ggplot

    from epikinetics_py.protection.model import ProtectionModel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProtectionData(PreparedData):
    """Samples from before infection, and each person's follow-up. See `prepare_protection_data`.

    It is also prepared kinetics data. Everything by person is in the order of `participants`.

    Attributes
    ----------
    biomarker
        The biomarker whose titre acts on the hazard.
    centre
        The log2 level at which the baseline hazard applies: a typical one while at risk.
    crude_rate
        Infections per day at risk, on which the baseline hazard's prior is centred by default.
    events
        The intervals, in days since each person's exposure.
    hazard_design, hazard_priors
        The hazard's covariates and priors. ``design`` and ``priors`` are the curve's.
    coding
        What the event codes were taken to mean.
    clock, breaks
        What the baseline hazard runs on, and when it may change, in days from the clock's origin.
    hazard_choices
        The record of the breaks that were chosen from the data. It is empty if they were given.
    events_source
        What was skipped or merged in reading the events file, or None for a table.

    Examples
    --------
    >>> prepared = prepare_protection_data(titres, events, biomarker="Variant")  # doctest: +SKIP
    >>> prepared.follow_up, prepared.kept_out  # doctest: +SKIP
    """

    biomarker: str
    centre: float
    crude_rate: float
    events: Events
    hazard_design: Design
    coding: Coding
    clock: Clock
    breaks: tuple[float, ...]
    hazard_priors: ProtectionPriors = field(default_factory=protection_priors)
    hazard_choices: Choices = ()
    events_source: Source | None = None
    _kept_out: pd.DataFrame

    @property
    def biomarker_position(self) -> int:
        """The position of `biomarker` among `biomarkers`, from 0."""
        return self.biomarkers.index(self.biomarker)

    @property
    def centre_titre(self) -> float:
        """`centre` as a titre."""
        return float(self.reference_value * 2**self.centre)

    @cached_property
    def periods(self) -> Periods:
        """The periods of the baseline hazard, in days from the clock's origin."""
        return NamedPeriods(self.breaks, tuple(self.clock.texts([0, *self.breaks])))

    @property
    def fixed_per_doubling(self) -> float | None:
        """The value at which the log hazard ratio per doubling is fixed, or None if it is free."""
        prior = self.hazard_priors.log_hazard_ratio_per_doubling
        return None if isinstance(prior, tuple) else prior

    @property
    def hazard_normals(self) -> Floats:
        """The means and SDs (2, parameter) of the hazard's priors.

        First come the log baseline hazards per day, then the log hazard ratios on the standardised
        design, and last, unless it is fixed, the log hazard ratio per doubling.
        """
        priors, labels = self.hazard_priors, self.hazard_design.labels
        normals = priors.normals(self.crude_rate, len(self.periods), labels)
        own = priors.log_hazard_ratio_per_doubling
        return np.column_stack([normals, own]) if isinstance(own, tuple) else normals

    @cached_property
    def exact_events(self) -> ExactEvents:
        """The infections whose time is known."""
        person = np.flatnonzero(self.events.exact)
        period = self.periods.containing(self.survival.events.lower[person])
        return ExactEvents(person, self.events.lower[person], period)

    @cached_property
    def free_pieces(self) -> Pieces:
        """The time that each person is known to have spent at risk and free of infection."""
        return Pieces.of(self.periods, self.clock.offsets, self.events.entry, self.events.lower)

    @cached_property
    def window_pieces(self) -> Pieces:
        """The windows that hold the infections whose time is not known."""
        events = self.events
        return Pieces.of(self.periods, self.clock.offsets, events.lower, events.exit)

    @cached_property
    def kinetics(self) -> PreparedData:
        """The retained samples alone, for `fit_epikinetics`."""
        return PreparedData(**kinetics_fields(self))

    @cached_property
    def survival(self) -> SurvivalData:
        """The infections alone, for `fit_survival`, with the same clock, breaks and priors."""
        priors = {part.name: getattr(self.hazard_priors, part.name) for part in _SURVIVAL_PRIORS}
        return SurvivalData(
            on_clock(self.events, self.clock),
            self.hazard_design,
            self.coding,
            in_days=True,
            periods=self.periods,
            priors=SurvivalPriors(**priors),
            # A survival model takes its breaks in days from the clock's origin.
            choices=tuple(
                replace(choice, value=format_breaks(self.breaks)) for choice in self.hazard_choices
            ),
        )

    @property
    def kept_out(self) -> pd.DataFrame:
        """The measurements taken once infection may have begun, laid out as `observations`."""
        return replace(self.kinetics, _rows=self._kept_out).observations

    @property
    def follow_up(self) -> pd.DataFrame:
        """A row a person: ``entry, lower, upper`` in days since exposure, and the covariates."""
        kinds = pd.Categorical.from_codes(self.events.kinds, pd.Index(KINDS))
        table = self._people[["participant"]].assign(**vars(self.events), censoring=kinds)
        return pd.concat([table, self.hazard_design.units], axis="columns")

    @property
    def covariates(self) -> pd.DataFrame:
        """The covariates of the curve and then any others of the hazard, a row a person."""
        curve, hazard = self.design.units, self.hazard_design.units
        return curve.join(hazard.drop(columns=curve.columns, errors="ignore"))

    def visits(self) -> pd.DataFrame:
        """Add the samples that are kept out, since their owners were still in follow-up."""
        retained = super().visits()
        return pd.concat([retained, self._kept_out[retained.columns]], ignore_index=True)

    def with_model(self, *, breaks: Any = None, priors: SurvivalPriors | None = None) -> Self:
        """Return these data with other breaks or hazard priors, as `fit_protection` describes."""
        changed = self
        if is_auto(breaks):
            cuts, evidence = choose_breaks(self.survival, joint=True)
            value = format_breaks(
                cut + (0 if self.clock.dated else self.clock.origin) for cut in cuts
            )
            if cuts and self.clock.dated:
                evidence = f"{evidence.removesuffix('.')} (in days from the first exposure)."
            choices = (Choice("breaks", value, evidence),)
            changed = replace(changed, breaks=cuts, hazard_choices=choices)
        elif breaks is not None:
            events = self.survival.events
            cuts = self.clock.checked_breaks(breaks, events.entry.min(), events.exit.max())
            changed = replace(changed, breaks=cuts, hazard_choices=())
        if priors is not None:
            if not isinstance(priors, SurvivalPriors):
                raise InputError(
                    "{@priors} must come from protection_priors, but is a {type_name}. The "
                    "curve's priors go to prepare_data.",
                    type_name=type(priors).__name__,
                )
            self.survival.with_model(priors=priors)  # This checks the columns that they name.
            changed = replace(changed, hazard_priors=ProtectionPriors(**vars(priors)))
        return changed

    def as_model(self) -> "ProtectionModel":  # type: ignore[override]
        """Return the model as the sampler sees it."""
        from epikinetics_py.protection.model import ProtectionModel

        return ProtectionModel(self)

    def summary(self) -> ProtectionSummary:
        """Describe the retained samples, and count those kept out and the infections.

        Examples
        --------
        >>> prepared.summary()  # doctest: +SKIP
        """
        return summarise(self)

    def facts(self) -> dict[str, str]:
        """Say what the data hold about infections, as labelled text."""
        return hazard_facts(self)

    def plot(self, *, scale: str = "response") -> "ggplot":
        """Plot the biomarker's samples, by whether infection followed, with those kept out.

        ``prepared.kinetics.plot()`` shows every biomarker, and ``prepared.survival.plot()`` the
        share still free of infection.

        Examples
        --------
        >>> prepared.plot().save("samples.png")  # doctest: +SKIP
        """
        from epikinetics_py.protection.plotting import plot_protection_data

        return plot_protection_data(self, scale)

    def to_record(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """Return the tables and JSON-able metadata from which `from_record` restores this.

        Saved fits hold this record, so its names and meanings must never change.
        """
        tables, metadata = super().to_record()
        tables["follow_up"] = self.follow_up.drop(columns="censoring")
        tables["clock"] = self.clock.exposures.to_frame("exposure")
        tables["kept_out"] = copy_table(self._kept_out)
        metadata["hazard"] = {
            "biomarker": self.biomarker,
            "centre": self.centre,
            "crude_rate": self.crude_rate,
            "design": self.hazard_design.to_record(),
            "coding": asdict(self.coding),
            "clock": self.clock.name,
            "breaks": list(self.breaks),
            "choices": encode_choices(self.hazard_choices),
            "priors": self.hazard_priors.to_record(),
            "source": asdict(self.events_source) if self.events_source else None,
        }
        return tables, metadata

    @classmethod
    def from_record(
        cls, tables: Mapping[str, pd.DataFrame], metadata: Mapping[str, Any]
    ) -> "ProtectionData":
        """Restore prepared data from `to_record`'s tables and metadata."""
        kinetics = PreparedData.from_record(tables, metadata)
        try:
            people, hazard = tables["follow_up"], metadata["hazard"]
            return cls(
                **kinetics_fields(kinetics),
                biomarker=hazard["biomarker"],
                centre=hazard["centre"],
                crude_rate=hazard["crude_rate"],
                events=Events(*(people[name].to_numpy() for name in ("entry", "lower", "upper"))),
                hazard_design=Design.from_record(hazard["design"], people),
                coding=Coding(**{name: tuple(codes) for name, codes in hazard["coding"].items()}),
                clock=Clock(hazard["clock"], tables["clock"]["exposure"].copy()),
                breaks=tuple(hazard["breaks"]),
                hazard_priors=protection_priors(**hazard["priors"]),
                hazard_choices=decode_choices(hazard),
                events_source=Source(**hazard["source"]) if hazard["source"] else None,
                _kept_out=tables["kept_out"].copy(),
            )
        except (KeyError, TypeError) as error:
            raise InputError(
                "The saved infections cannot be restored ({error!r}).", error=error
            ) from error

    def _display(self) -> Display:
        samples = without_repeat(describe(self.kinetics.summary()))
        return "Prepared protection data", samples | self.facts()


_SURVIVAL_PRIORS = fields(SurvivalPriors)


def kinetics_fields(prepared: PreparedData) -> dict[str, Any]:
    """Return the fields that prepared kinetics data have, by name."""
    return {part.name: getattr(prepared, part.name) for part in fields(PreparedData)}


def on_clock(events: Events, clock: Clock) -> Events:
    """Move intervals from days since exposure to days from the clock's origin."""
    offsets = clock.offsets
    return Events(events.entry + offsets, events.lower + offsets, events.upper + offsets)


def check_prepared(prepared: object) -> ProtectionData:
    """Require prepared protection data."""
    if not isinstance(prepared, ProtectionData):
        raise InputError(
            "{@prepared} must come from prepare_protection_data(prepare_data(...), events, ...), "
            "but is a {type_name}.",
            type_name=type(prepared).__name__,
        )
    return prepared
