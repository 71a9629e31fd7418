"""Decide the options of the kinetics model that were left at ``"auto"``.

R's value stays unless the data contradict it by enough to move a reported answer. docs/model.md
states each rule, and `Evidence` supplies the statistics.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from epikinetics_py.choices import Choice
from epikinetics_py.errors import DataWarning, InputError, warn
from epikinetics_py.kinetics.evidence import CurveShift, Evidence
from epikinetics_py.kinetics.model_options import MAX_EFFECTS
from epikinetics_py.kinetics.pre_exposure import choose_pre_exposure
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.prior_choice import (
    adapt_priors,
    apply_priors,
    find_unshared_options,
    prior_conflict,
    read_priors,
)
from epikinetics_py.kinetics.prior_conflict import conflict_between
from epikinetics_py.kinetics.prior_evidence import readings_of
from epikinetics_py.kinetics.priors import AdaptivePriors, Priors, epikinetics_priors
from epikinetics_py.messages import Argument

_MIN_NOISE_RATIO = 2.0
_MAX_CORRELATION = 0.7
_NOISE_SIGNIFICANCE = 0.005  # One-sided, and shared among the pairs of biomarkers.
_CORRELATION_SIGNIFICANCE = 0.025  # Likewise.
_COVARIATE_SIGNIFICANCE = 0.01
_MIN_PRIOR_DEVIANCE = 4.0  # The priors move some estimate by two standard errors.
_MIN_DEVIANCE_PER_PARTICIPANT = 0.1  # A large study detects shifts that are too small to matter.
_MAX_PRIOR_DEVIANCE = 25.0  # Five standard errors matter at any study size.
_MAX_PRIOR_SCORE = 4.5  # Beyond this, the priors all but exclude the estimate, at any study size.
_MAX_SPREAD_SCORE = 1.0


def resolve_model(prepared: PreparedData, priors: object, row_labels: pd.Index) -> PreparedData:
    """Decide the automatic options of newly prepared data, and set `prepare_data`'s ``priors``.

    ``row_labels`` is the index of the input table, by which an error cites rows.
    """
    request = read_priors(priors, prepared)
    if request is None:
        prepared = replace(prepared, choices=(*prepared.choices, Choice("priors", "standard", "")))
    prepared = decide_options(prepared, request, row_labels)
    if request is not None and (conflict := prior_conflict(prepared)):
        warn(conflict, DataWarning)
    return prepared


def redecide_options(prepared: PreparedData) -> PreparedData:
    """Decide the model again, and adapt any adaptive priors, after rows were removed."""
    is_automatic = any(choice.option == "priors" for choice in prepared.choices)
    return decide_options(
        prepared, None if is_automatic else prepared._prior_request or prepared.priors
    )


def decide_options(
    prepared: PreparedData,
    request: Priors | AdaptivePriors | None,
    row_labels: pd.Index | None = None,
) -> PreparedData:
    """Decide each option that has an entry in ``prepared.choices``, and drop those that are moot.

    A ``request`` of None stands for automatic priors. Without ``row_labels``, an earlier choice of
    ``pre_exposure`` stands, since predictions depend on it.
    """
    choices = {choice.option: choice for choice in prepared.choices}
    has_several = len(prepared.biomarkers) > 1
    rules = {
        "biomarker_correlation": (choose_correlation, bool(prepared.participant_parameters)),
        "noise_by_biomarker": (choose_noise, True),
        "covariates_by_biomarker": (choose_covariates, bool(prepared.covariate_parameters)),
    }
    for option, (_, is_applicable) in rules.items():
        if not (has_several and is_applicable):
            choices.pop(option, None)
    has_early_rows = prepared._rows["time_since_exposure"].min() < 0
    if row_labels is not None and not has_early_rows and "pre_exposure" in choices:
        del choices["pre_exposure"]
        prepared = replace(prepared, pre_exposure="refuse")
    is_adaptive = isinstance(request, AdaptivePriors)
    if not choices.keys() - {"dilution"} and not (is_adaptive and prepared.covariate_parameters):
        return replace(apply_priors(prepared, request, {}), choices=tuple(choices.values()))

    # A far prior gives overflows in trial steps, which are then rejected.
    with np.errstate(all="ignore"):
        evidence = Evidence.from_prepared(prepared, adapt_priors(prepared, {}, {}))
        if row_labels is not None and "pre_exposure" in choices:
            choices["pre_exposure"] = choose_pre_exposure(prepared, evidence, row_labels)
        unshared = find_unshared_options(request)
        for option in [option for option in rules if option in choices]:
            choice = Choice(option, True, "The priors differ by biomarker.")
            choices[option] = choice if option in unshared else rules[option][0](evidence)
            prepared = replace(prepared, **{option: choices[option].value})
        if "biomarker_correlation" in choices:
            _check_effect_count(prepared, choices["biomarker_correlation"])
        if request is None:
            choices["priors"] = choose_priors(prepared, evidence)
            request = read_priors(choices["priors"].value, prepared)
        sizes = evidence.estimate_effect_sizes(by_biomarker=prepared.covariates_by_biomarker)
    return replace(apply_priors(prepared, request, sizes), choices=tuple(choices.values()))


def choose_correlation(evidence: Evidence) -> Choice:
    """Fit the correlation if some pair of biomarkers is clearly out of step."""
    option, estimates = "biomarker_correlation", evidence.estimate_correlations()
    if not estimates:
        return Choice(option, "perfect", "The data are too few to estimate a correlation.")
    threshold = -ndtri(_CORRELATION_SIGNIFICANCE / len(estimates))
    clear = [pair for pair in estimates if pair.value < _MAX_CORRELATION and pair.score > threshold]
    lowest = min(clear or estimates, key=lambda pair: pair.value)
    sentence = "Participants' effects on {} and {} correlate at about {:.2f}".format(
        *lowest.biomarkers, lowest.value
    )
    if clear:
        return Choice(option, "fitted", f"{sentence}, {lowest.score:.1f} standard errors below 1.")
    return Choice(option, "perfect", f"{sentence}, and no pair is clearly below 0.7.")


def choose_noise(evidence: Evidence) -> Choice:
    """Give each biomarker a noise SD if one is clearly over twice another."""
    estimates = evidence.compare_noise()
    threshold = -ndtri(_NOISE_SIGNIFICANCE / len(estimates))
    clear = [pair for pair in estimates if pair.value > _MIN_NOISE_RATIO and pair.score > threshold]
    highest = max(clear or estimates, key=lambda pair: pair.value)
    first, second = highest.biomarkers
    sentence = f"The noise SD of {first} is about {highest.value:.1f} times that of {second}"
    ending = "." if clear else ", and no ratio is clearly above 2."
    return Choice("noise_by_biomarker", bool(clear), sentence + ending)


def choose_covariates(evidence: Evidence) -> Choice:
    """Give each biomarker its covariate effects if a likelihood-ratio test rejects shared ones."""
    shift, deviance, degrees = evidence.compare_covariate_effects()
    p_value = float(chdtrc(degrees, max(deviance, 0)))
    p_text = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    if p_value < _COVARIATE_SIGNIFICANCE:
        sentence = f"Shared covariate effects would {_describe_shift(shift)} ({p_text})."
        return Choice("covariates_by_biomarker", True, sentence)
    sentence = f"Separate covariate effects do not fit clearly better ({p_text})."
    return Choice("covariates_by_biomarker", False, sentence)


def choose_priors(prepared: PreparedData, evidence: Evidence) -> Choice:
    """Adapt the priors if the standard ones would displace a curve or an SD."""
    standard = epikinetics_priors().for_curve(prepared.curve.name)
    shifts = evidence.compare_priors(standard, by_biomarker=prepared.covariates_by_biomarker)
    if displaced := [shift for shift in shifts if _is_displaced(shift)]:
        shift = max(displaced, key=lambda shift: shift.deviance)
        return Choice("priors", "adaptive", f"The standard priors would {_describe_shift(shift)}.")
    if (spread := evidence.compare_spreads(standard)).score > _MAX_SPREAD_SCORE:
        name = f"SD between participants in {spread.parameter}" if spread.parameter else "noise SD"
        sentence = (
            f"The {name.replace('_', ' ')} of {spread.biomarker} is about {spread.sd:.2g}, where "
            f"the standard prior has a scale of {spread.prior_scale:g}."
        )
        return Choice("priors", "adaptive", sentence)
    if len(evidence.biomarkers) < len(prepared.biomarkers):
        for label, readings in readings_of(prepared).items():
            if conflict_between(standard, {label: readings}, prepared.reference_value):
                sentence = f"The levels of {label} lie outside the standard priors."
                return Choice("priors", "adaptive", sentence)
    return Choice("priors", "standard", "The data do not clearly contradict the standard priors.")


def _is_displaced(shift: CurveShift) -> bool:
    if shift.prior_score > _MAX_PRIOR_SCORE:
        return True
    material = _MIN_DEVIANCE_PER_PARTICIPANT * shift.participant_count
    return shift.deviance > min(max(_MIN_PRIOR_DEVIANCE, material), _MAX_PRIOR_DEVIANCE)


def _describe_shift(shift: CurveShift) -> str:
    size = shift.log2_shift
    amount = f"{2**size:.3g}-fold" if size < 9 else f"by {size:.0f} doublings"
    return f"move the fitted level of {shift.biomarker} {amount} at time {shift.time:.4g}"


def _check_effect_count(prepared: PreparedData, choice: Choice) -> None:
    count = len(prepared.biomarkers) * len(prepared.participant_parameters)
    if choice.value == "fitted" and count > MAX_EFFECTS:
        raise InputError(
            "The biomarkers are not perfectly correlated. {evidence} A fitted correlation would "
            "give each participant {count} effects, and the limit is {max_effects}. List fewer "
            "{@participant_parameters}, fit the biomarkers in sets, or pass {remedy}.",
            evidence=choice.evidence,
            count=count,
            max_effects=MAX_EFFECTS,
            remedy=Argument("biomarker_correlation", "perfect"),
        )
