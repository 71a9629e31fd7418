"""Check the arguments of `prepare_data` that describe the model."""

from typing import Any

import numpy as np

from epikinetics_py.checks import check_choice, check_sequence
from epikinetics_py.choices import AUTO, Choice
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics.curve import CURVES, Curve
from epikinetics_py.kinetics.noise import NOISES
from epikinetics_py.messages import Argument

MAX_EFFECTS = 48  # For each participant, under a fitted correlation.
R_OPTIONS = {
    "biomarker_correlation": "perfect",
    "noise_by_biomarker": False,
    "covariates_by_biomarker": False,
    "pre_exposure": "refuse",
}


def check_model(
    *,
    defaults: object,
    curve: object,
    noise: object,
    noise_by_biomarker: object,
    covariates_by_biomarker: object,
    biomarker_correlation: object,
    pre_exposure: object,
    participant_parameters: object,
    covariate_parameters: object,
    has_covariates: bool,
) -> dict[str, Any]:
    """Return these arguments as the fields of `PreparedData`.

    Each automatic option has a provisional value, and an entry in ``choices`` that awaits evidence.
    """
    defaults = check_choice(defaults, "defaults", (AUTO, "r"))
    given = {
        "biomarker_correlation": check_choice(
            biomarker_correlation, "biomarker_correlation", (AUTO, "perfect", "fitted")
        ),
        "noise_by_biomarker": _check_switch(noise_by_biomarker, "noise_by_biomarker"),
        "covariates_by_biomarker": _check_switch(
            covariates_by_biomarker, "covariates_by_biomarker"
        ),
        "pre_exposure": check_choice(pre_exposure, "pre_exposure", (AUTO, "refuse", "baseline")),
    }
    provisional = R_OPTIONS | ({} if defaults == "r" else {"pre_exposure": "baseline"})
    automatic = {option: provisional[option] for option in given if given[option] == AUTO}
    choices = tuple(Choice(option, value, "") for option, value in automatic.items())
    shape = CURVES[check_choice(curve, "curve", CURVES)]
    varying = shape.varying if participant_parameters is None else participant_parameters
    model = {
        "curve": shape,
        "noise": NOISES[check_choice(noise, "noise", NOISES)],
        **given | automatic,
        "defaults": defaults,
        "choices": () if defaults == "r" else choices,
        "participant_parameters": _parameters(varying, "participant_parameters", shape),
        "covariate_parameters": _affected(covariate_parameters, shape, has_covariates),
    }
    if model["covariates_by_biomarker"] and not has_covariates:
        raise InputError(
            "{@covariates_by_biomarker} is set, but {@formula} has no covariates. Add them, as in "
            "{formula}, or leave {@covariates_by_biomarker} out.",
            formula=Argument("formula", "~ group"),
        )
    if biomarker_correlation == "fitted" and not model["participant_parameters"]:
        raise InputError(
            "{biomarker_correlation} correlates the participants' effects, but "
            "{@participant_parameters} is empty. Name a parameter, or leave one of the two out.",
            biomarker_correlation=Argument("biomarker_correlation", "fitted"),
        )
    return model


def check_against_biomarkers(model: dict[str, Any], biomarkers: tuple[str, ...]) -> None:
    """Refuse a `check_model` whose options need more biomarkers than these, or fewer."""
    fitted = model["biomarker_correlation"] == "fitted"
    comparing = {
        Argument("noise_by_biomarker"): model["noise_by_biomarker"],
        Argument("covariates_by_biomarker"): model["covariates_by_biomarker"],
        Argument("biomarker_correlation", "fitted"): fitted,
    }
    for option, chosen in comparing.items():
        if chosen and len(biomarkers) == 1:
            raise InputError(
                "{option} needs two or more biomarkers, but the data have only {biomarker!r}. "
                "Leave it out.",
                option=option,
                biomarker=biomarkers[0],
            )
    varying = len(model["participant_parameters"])
    if fitted and varying * len(biomarkers) > MAX_EFFECTS:
        raise InputError(
            "{biomarker_correlation} would give each person {effect_count} effects "
            "({parameter_count} times {biomarker_count} biomarkers), and the limit is "
            "{max_effects}. List fewer {@participant_parameters}, or fit the biomarkers in sets.",
            biomarker_correlation=Argument("biomarker_correlation", "fitted"),
            effect_count=varying * len(biomarkers),
            parameter_count=counted(varying, "parameter"),
            biomarker_count=len(biomarkers),
            max_effects=MAX_EFFECTS,
        )


def _check_switch(given: object, argument: str) -> bool | str:
    if isinstance(given, str) and given == AUTO:
        return AUTO
    if not isinstance(given, bool | np.bool_):
        raise InputError(
            "{argument} must be True or False, or 'auto', not {given!r}.",
            argument=Argument(argument),
            given=given,
        )
    return bool(given)


def _parameters(given: Any, argument: str, curve: Curve) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else check_sequence(given, argument)
    if names == ["all"]:
        return curve.parameters
    for name in names:
        owners = [other.name for other in CURVES.values() if name in other.parameters]
        if owners and curve.name not in owners:
            raise InputError(
                "{argument} lists {name!r}, which belongs to {curve}. With {chosen_curve} the "
                "parameters are {parameters}.",
                argument=Argument(argument),
                curve=Argument("curve", owners[0]),
                chosen_curve=Argument("curve", curve.name),
                name=name,
                parameters=", ".join(curve.parameters),
            )
        check_choice(name, argument, curve.parameters)
        if names.count(name) > 1:
            raise InputError(
                "{argument} lists {name!r} more than once. List it once.",
                argument=Argument(argument),
                name=name,
            )
    return tuple(name for name in curve.parameters if name in names)


def _affected(given: Any, curve: Curve, has_covariates: bool) -> tuple[str, ...]:
    names = _parameters(given, "covariate_parameters", curve)
    if has_covariates and not names:
        raise InputError(
            "{@covariate_parameters} is empty, so the covariates would act on nothing. Name a "
            "parameter, or use {formula}.",
            formula=Argument("formula", "~ 1"),
        )
    if not has_covariates and names not in ((), curve.parameters):
        raise InputError(
            "{@covariate_parameters} is given, but {@formula} has no covariates. Add them, as in "
            "{formula}, or leave {@covariate_parameters} out.",
            formula=Argument("formula", "~ group"),
        )
    return names if has_covariates else ()
