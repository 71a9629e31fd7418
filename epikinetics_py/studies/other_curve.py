"""Carry a model's options over to another curve, for the parameters that the two share."""

from collections.abc import Collection, Mapping
from typing import Any

from epikinetics_py.kinetics.curve import Curve
from epikinetics_py.kinetics.prior_settings import (
    DEFAULT_NOISE,
    DEFAULTS,
    FLOOR,
    Setting,
    Settings,
    settings_from,
)
from epikinetics_py.kinetics.priors import AdaptivePriors, Priors, assembled
from epikinetics_py.studies.truth import Truth


def model_for(truth: Truth, curve: Curve) -> dict[str, Any]:
    """Return the truth's arguments of `prepare_data`, as they would be for this curve."""
    model = {**truth.model, "curve": curve.name}
    usual = {"participant_parameters": curve.varying, "covariate_parameters": curve.parameters}
    for option in usual.keys() & model.keys():
        model[option] = _names(model[option], usual[option], truth.curve, curve)
    if (priors := model.get("priors")) is None:
        return model
    if priors.adaptive:
        return model | {"priors": AdaptivePriors(_shared(truth.chosen_priors, curve))}
    settings = settings_from(DEFAULTS, DEFAULT_NOISE, curve)
    for label, own in {None: priors, **priors.by_biomarker}.items():
        settings |= _shared(_settings(own, label), curve)
    return model | {"priors": assembled(settings, curve, priors.by_biomarker)}


def _names(listed: Collection[str], usual: Collection[str], old: Curve, new: Curve) -> list[str]:
    """The new curve's own parameters stand in for the old one's, if any of those was listed."""
    own = set(usual) - set(old.parameters) if set(listed) - set(new.parameters) else ()
    return [name for name in new.parameters if name in listed or name in own]


def _settings(priors: Priors, biomarker: str | None) -> Settings:
    rows: Mapping[str, tuple[float, ...]] = {
        name: (*pair, priors.participant_sd[name], priors.covariate_sd[name])
        for name, pair in priors.population.items()
    }
    floor = {Setting(FLOOR, None, biomarker): priors.observation_sd_floor}
    return settings_from(rows, priors.observation_sd, priors.curve, biomarker) | floor


def _shared(settings: Settings, curve: Curve) -> Settings:
    return {key: x for key, x in settings.items() if key.parameter in (None, *curve.parameters)}
