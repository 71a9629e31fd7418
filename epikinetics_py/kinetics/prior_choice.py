"""The priors that prepared data end up with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from epikinetics_py.checks import check_choice, suggestion
from epikinetics_py.choices import AUTO
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.adaptive_priors import adapted_settings
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.prior_conflict import conflict_between
from epikinetics_py.kinetics.prior_evidence import readings_of
from epikinetics_py.kinetics.prior_settings import (
    FLOOR,
    NOISE,
    Setting,
    Settings,
    check_curve,
    overlaid,
)
from epikinetics_py.kinetics.priors import (
    AdaptivePriors,
    Priors,
    assembled,
    build_standard_priors,
    epikinetics_priors,
)
from epikinetics_py.messages import Argument

PRIOR_NAMES = (AUTO, "standard", "adaptive")
# What biomarkers share, unless this option of `prepare_data` is set.
_SHARED = {
    NOISE: "noise_by_biomarker",
    FLOOR: "noise_by_biomarker",
    "covariate_sd": "covariates_by_biomarker",
}


def read_priors(given: object, prepared: PreparedData) -> Priors | AdaptivePriors | None:
    """Check `prepare_data`'s ``priors``, and return None if the data are to decide."""
    if given is None or isinstance(given, str):
        name = check_choice(AUTO if given is None else given, "priors", PRIOR_NAMES)
        if name == AUTO and prepared.defaults != "r":
            return None
        given = epikinetics_priors(adaptive=name == "adaptive")
    if not isinstance(given, Priors | AdaptivePriors):
        raise InputError(
            "{@priors} must be 'auto', 'standard' or 'adaptive', or come from "
            "epikinetics_priors(), not be {given!r}.",
            given=given,
        )
    if prepared.defaults != "r" or given.chosen is None:
        return given
    chosen = {Setting(FLOOR): 0.0} | given.chosen
    if isinstance(given, AdaptivePriors):
        return AdaptivePriors(chosen)
    return build_standard_priors(chosen, given.curve)


def find_unshared_options(request: Priors | AdaptivePriors | None) -> set[str]:
    """Return the options that must be set, because these priors differ by biomarker."""
    if request is None:
        return set()
    if request.chosen is not None:
        kinds = {key.kind for key in request.chosen if key.biomarker is not None}
    else:
        assert isinstance(request, Priors)
        kinds = _find_differing_kinds(list(request.by_biomarker.values()))
    return {option for kind, option in _SHARED.items() if kind in kinds}


def apply_priors(
    prepared: PreparedData,
    request: Priors | AdaptivePriors | None,
    effect_sizes: Mapping[str, float],
) -> PreparedData:
    """Resolve a request for the data's curve and biomarkers. See `adapted_settings`."""
    assert request is not None
    _check_chosen(request.chosen or {}, prepared)
    if isinstance(request, Priors):
        priors = _for_biomarkers(request.for_curve(prepared.curve.name), prepared)
        return replace(prepared, priors=priors, _prior_request=None)
    priors = _for_biomarkers(adapt_priors(prepared, request.chosen, effect_sizes), prepared)
    return replace(prepared, priors=priors, _prior_request=request)


def adapt_priors(
    prepared: PreparedData, chosen: Settings, effect_sizes: Mapping[str, float]
) -> Priors:
    """Return priors that suit the data's rows, apart from the ``chosen`` numbers."""
    settings = adapted_settings(readings_of(prepared), prepared.curve, effect_sizes)
    return assembled(overlaid(settings, chosen), prepared.curve, prepared.biomarkers, adaptive=True)


def _find_differing_kinds(priors: Sequence[Priors]) -> set[str]:
    return {
        kind
        for kind in _SHARED
        if any(getattr(other, kind) != getattr(priors[0], kind) for other in priors[1:])
    }


def prior_conflict(prepared: PreparedData) -> str | None:
    """Say how the data lie outside their priors, if they do."""
    request = prepared._prior_request
    if request is not None and all(key.kind == FLOOR for key in request.chosen):
        return None
    return conflict_between(prepared.priors, readings_of(prepared), prepared.reference_value)


def _check_chosen(chosen: Settings, prepared: PreparedData) -> None:
    check_curve(chosen, prepared.curve)
    for key in chosen:
        if key.biomarker is None:
            continue
        if key.biomarker not in prepared.biomarkers:
            raise InputError(
                "{@priors} names the biomarker {biomarker!r}, but the data have only "
                "{biomarkers}.{suggestion}",
                biomarker=key.biomarker,
                biomarkers=listing(prepared.biomarkers),
                suggestion=suggestion(key.biomarker, prepared.biomarkers),
            )
        _refuse_if_shared(key.kind, prepared)


def _refuse_if_shared(kind: str, prepared: PreparedData) -> None:
    option = _SHARED.get(kind)
    if option and len(prepared.biomarkers) > 1 and not getattr(prepared, option):
        raise InputError(
            "{argument} is given by biomarker, but the biomarkers share that parameter. Give one "
            "number for all, or pass {remedy}.",
            argument=Argument(kind),
            remedy=Argument(option, True),
        )


def _for_biomarkers(priors: Priors, prepared: PreparedData) -> Priors:
    """Return settled priors with an entry for every biomarker, or for none if they all agree."""
    absent = [label for label in prepared.biomarkers if label not in priors.by_biomarker]
    if priors.chosen is None and priors.by_biomarker and absent:
        raise InputError(
            "{@priors} were settled for the biomarkers {by_biomarker}, and have nothing for "
            "{absent}. Make new ones with epikinetics_priors().",
            by_biomarker=listing(list(priors.by_biomarker)),
            absent=listing(absent),
        )
    if not priors.by_biomarker:
        return replace(priors)
    each = {k: replace(priors.for_biomarker(k), by_biomarker={}) for k in prepared.biomarkers}
    first, *others = each.values()
    for kind in sorted(_find_differing_kinds(list(each.values()))):
        _refuse_if_shared(kind, prepared)
    return first if all(own == first for own in others) else replace(priors, by_biomarker=each)
