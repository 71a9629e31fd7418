"""The usual analysis, to compare with: the last measured titre, carried forward in a hazard."""

import numpy as np

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.covariates import read_covariates
from epikinetics_py.inputs.design import build_design
from epikinetics_py.inputs.formula import parse_formula
from epikinetics_py.protection.measured import latest_spans, samples_of
from epikinetics_py.protection.prepared import ProtectionData, check_prepared
from epikinetics_py.survival.events import Events
from epikinetics_py.survival.prepared import SurvivalData

TITRE = "log2_titre"


def prepare_carried_forward(prepared: ProtectionData) -> SurvivalData:
    """Lay out the last-value-carried-forward analysis, for `fit_survival`.

    Each span between a person's samples is a row with delayed entry. Its covariate ``log2_titre``
    is the latest measurement, so that covariate's hazard ratio is per doubling. As is customary, a
    result below its limit counts as half the limit, and one above as the limit. Time before a
    person's first sample is left out. The clock, breaks and other covariates are ``prepared``'s.

    This ignores noise, censoring and change between visits, so it is biased, usually towards no
    effect. It is here to set beside `fit_protection`.

    Examples
    --------
    >>> hazard_ratios(fit_survival(prepare_carried_forward(prepared)))  # doctest: +SKIP
    """
    whole, design = check_prepared(prepared).survival, prepared.hazard_design
    if TITRE in design.variables:
        raise InputError(
            "The hazard already has a covariate called {titre!r}. Rename it.", titre=TITRE
        )
    samples = samples_of(prepared.observations, prepared.biomarker)
    spans = latest_spans(samples.assign(level=samples["level"] - samples["below"]), prepared.events)
    if spans["level"].nunique() < 2:
        raise InputError(
            "Fewer than two different titres of {biomarker!r} were measured before follow-up "
            "ended, so there is nothing to carry forward.",
            biomarker=prepared.biomarker,
        )
    person = spans["person"].to_numpy()
    start, end = (
        spans[name].to_numpy() + prepared.clock.offsets[person] for name in ("start", "end")
    )
    events = Events(start, end, np.where(spans["last"], whole.events.upper[person], np.inf))
    terms = parse_formula(f"{design.formula} + {TITRE}" if design.terms else f"~ {TITRE}")
    table = design.units.take(person).reset_index(drop=True).assign(**{TITRE: spans["level"]})
    return SurvivalData(
        events,
        build_design(terms, read_covariates(table, terms)),
        whole.coding,
        in_days=True,
        periods=whole.periods,
        priors=whole.priors,
        spans_of=len(np.unique(person)),
        choices=whole.choices,
    )
