"""A fitted joint model of titres and infections."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.choices import Choices
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.protection.hazard import HazardParameters
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.protection.priors import DEFAULT_PER_DOUBLING
from epikinetics_py.survival.influence import prior_caveat, warn_of_prior
from epikinetics_py.survival.periods import Periods
from epikinetics_py.survival.predict import quantity_name
from epikinetics_py.survival.ratios import mark_group_contrasts

if TYPE_CHECKING:
    from epikinetics_py.kinetics.pointwise import EventTerm


@dataclass(frozen=True, eq=False, repr=False)
class ProtectionFit(KineticsFit):
    """The posterior of the joint model, with its data. Make it with `fit_protection`.

    Hazards are infections per day, and the titre's hazard ratio is per doubling.

    It is also a kinetics fit, whose curves are those that people would follow without infection.

    Attributes
    ----------
    prepared
        The data, with the breaks and priors that were used.

    Examples
    --------
    >>> fit = fit_protection(prepared, seed=1)  # doctest: +SKIP
    >>> hazard_ratios(fit), protection_curve(fit).thresholds  # doctest: +SKIP
    """

    prepared: ProtectionData
    model: ClassVar[str] = "protection"

    @property
    def choices(self) -> Choices:
        """The records of the options that were chosen from the data, for curve and hazard."""
        return (*super().choices, *self.prepared.hazard_choices)

    @property
    def event_term(self) -> "EventTerm":
        """What the infections add to each person's likelihood."""
        from epikinetics_py.kinetics.pointwise import EventTerm

        events = self.prepared.events
        outcomes = np.column_stack([events.entry, events.lower, events.upper])
        return EventTerm(outcomes, self.prepared.as_model().event_log_likelihood)

    def training_data(self, held_out: Booleans) -> ProtectionData:
        """Return the same model, with no samples or follow-up of the marked participants."""
        kept = super().training_data(held_out)
        assert isinstance(kept, ProtectionData)
        return replace(kept, events=self.prepared.events.without_follow_up(held_out))

    def describe(self) -> list[tuple[str, str]]:
        """Return labelled lines that say what was fitted."""
        priors = self.prepared.hazard_priors.facts().items()
        facts = self.prepared.facts()
        facts["Hazard priors"] = "; ".join(f"{name}: {text}" for name, text in priors)
        if self.prior_caveat:
            facts["Warning"] = self.prior_caveat
        return [*super().describe(), *facts.items()]

    def hazards(self, draws: Integers | None = None) -> HazardParameters:
        """Return some draws of the hazard's parameters, by position from 0, or all of them."""
        return HazardParameters.of(self.prepared, self.posterior, draws)

    def log_hazard_ratios(self) -> tuple[list[str], str, Floats]:
        """The labels, the name and the draws (draw, label) that `hazard_ratios` summarises."""
        prepared, hazards = self.prepared, self.hazards()
        labels = [f"{prepared.biomarker} titre, per doubling", *prepared.hazard_design.labels]
        draws = np.column_stack([hazards.per_doubling, hazards.log_hazard_ratio])
        return labels, quantity_name(prepared.survival, "hazard ratio"), draws

    @property
    def group_contrasts(self) -> Booleans:
        """Mark the `log_hazard_ratios` that compare two groups, and so have an efficacy."""
        return np.append(False, mark_group_contrasts(self.prepared.hazard_design))

    @cached_property
    def prior_caveat(self) -> str | None:
        """A sentence saying where a prior limits the hazard ratios, or None if the data do.

        A quiet period's baseline hazard is often known only to be small, which harms no ratio.
        """
        prepared, hazards = self.prepared, self.hazards()
        pooled = replace(prepared.survival, periods=Periods())
        sentences = [prior_caveat(pooled, np.ones((len(hazards), 1)), hazards.log_hazard_ratio)]
        prior = prepared.hazard_priors.log_hazard_ratio_per_doubling
        sd = prior[1] if isinstance(prior, tuple) else 0
        if sd >= DEFAULT_PER_DOUBLING[1] and hazards.per_doubling.std() > sd / 2:
            sentences.append("The prior matters: the data say little about the titre's effect.")
        return " ".join(filter(None, sentences)) or None

    def warn_if_prior_matters(self) -> None:
        """Give a warning with the reasons, if a prior limits the hazard ratios."""
        warn_of_prior(self.prior_caveat, self.model)


def check_fit(x: object) -> ProtectionFit:
    """Require a fit of the joint model."""
    if not isinstance(x, ProtectionFit):
        raise InputError(
            "Expected a joint fit of titres and infections, not {type_name}. Make one with "
            "fit_protection(prepare_protection_data(...)).",
            type_name=type(x).__name__,
        )
    return x
