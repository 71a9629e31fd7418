"""Tables of the curve's parameters, the quantities derived from them, and covariate effects."""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_flag, check_probs
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.kinetics.curve import CurveParameters
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.selection import (
    Labels,
    check_fit,
    choose_effects,
    choose_participants,
    choose_profiles,
    refuse_unused,
)
from epikinetics_py.kinetics.tables import (
    biomarker_labels,
    check_max_rows,
    long_table,
    refuse_long_table,
    to_response_in_place,
)
from epikinetics_py.messages import Argument
from epikinetics_py.pandas_compat import make_text_array

_LEVELS = ("population", "profile", "participant", "regression")
_ADDS = "added in log2 units; multiplicative_effect = 2**coefficient"
_MULTIPLIES = "added on the natural-log scale; multiplicative_effect = exp(coefficient)"


def posterior_parameters(
    x: object,
    level: str = "population",
    *,
    summary: bool = True,
    newdata: pd.DataFrame | None = None,
    participants: Labels = None,
    ndraws: int | None = None,
    probs: tuple[float, float] = (0.025, 0.975),
    derived: bool = True,
    max_rows: float = 1e7,
) -> pd.DataFrame:
    """Tabulate the curve's parameters, or the covariates' effects on them.

    Parameters
    ----------
    x
        A kinetics fit.
    level
        ``"population"`` is the reference group, with numeric covariates at their means.
        ``"profile"`` adds the covariates of ``newdata`` or of the default grid.
        ``"participant"`` adds each person's own covariates and effects. ``"regression"`` gives
        the coefficients per original unit, and the factors by which they multiply, with a
        ``biomarker`` column if they differ by biomarker.
    summary
        True gives a row a quantity, with ``mean, median, sd, lower, upper``. False gives a row a
        draw. A half-life has no finite mean or SD, so those are left empty: use its median.
    newdata, participants
        The profiles, or the ids, for those two levels.
    ndraws
        Use this many evenly spaced draws. By default, all.
    probs
        The ends of the interval.
    derived
        Add the levels at exposure and at the peak (``*_model`` in log2 units, ``*_response`` as
        titres), the ``fold_rise`` between them, and the half-lives. With two slopes, also add the
        time at which waning changes, the level then, and its share of the peak. A power law
        slows as it goes, so it has only a ``first_half_life``, counted from the peak.
    max_rows
        Refuse to make a longer table of draws than this.

    Examples
    --------
    >>> table = posterior_parameters(fit, level="profile")  # doctest: +SKIP
    >>> table.query("parameter == 'peak_response'")  # doctest: +SKIP
    """
    fit, level = check_fit(x), check_choice(level, "level", _LEVELS)
    summary, derived = check_flag(summary, "summary"), check_flag(derived, "derived")
    probs, max_rows = check_probs(probs), check_max_rows(max_rows)
    refuse_unused(
        "unless {setting}",
        Argument("level", "profile"),
        newdata=newdata is not None and level != "profile",
    )
    refuse_unused(
        "unless {setting}",
        Argument("level", "participant"),
        participants=participants is not None and level != "participant",
    )
    effects = choose_effects(fit, ndraws)
    if level == "regression":
        table = regression_table(effects, probs if summary else None)
    else:
        if level == "participant":
            subjects = effects.participants(choose_participants(fit.prepared, participants))
        elif level == "profile":
            subjects = effects.profiles(choose_profiles(fit.prepared, newdata))
        else:
            subjects = effects.population()
        if summary:
            table = _summaries(effects, subjects, probs, derived=derived)
        else:
            table = _draws(effects, subjects, max_rows, derived=derived)
    fit.warn_if_unconverged()
    return table


def derived_quantities(prepared: PreparedData, parameters: CurveParameters) -> dict[str, Floats]:
    """Return the times, levels, half-lives and folds that follow from each draw."""
    curve, baseline = prepared.curve, parameters["baseline"]
    peak, turns = curve.peak(parameters), curve.turning_levels(parameters)
    levels = {"peak": peak, **turns}
    responses = {
        f"{name}_response": to_response_in_place(level.copy(), prepared.reference_value)
        for name, level in {"baseline": baseline, **levels}.items()
    }
    doublings = {"fold_rise": peak - baseline}
    doublings |= {f"{name}_share_of_peak": level - peak for name, level in turns.items()}
    return {
        **curve.derived_times(parameters),
        **{f"{name}_model": level for name, level in levels.items()},
        **responses,
        **curve.half_lives(parameters),
        **{name: to_response_in_place(change, 1) for name, change in doublings.items()},
    }


def _quantities(
    effects: Effects, parameters: CurveParameters, *, derived: bool
) -> dict[str, Floats]:
    return {**parameters, **(derived_quantities(effects.prepared, parameters) if derived else {})}


def _summaries(
    effects: Effects, subjects: Subjects, probs: tuple[float, float], *, derived: bool
) -> pd.DataFrame:
    parts, names = [], []
    for _, parameters in subjects.chunks():
        quantities = _quantities(effects, parameters, derived=derived)
        names = list(quantities)
        draws = np.stack(list(quantities.values()), axis=2)
        parts.append(summarise_in_place(draws, probs, sd=True))
    values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    # A rate's posterior has density at 0, so these would never settle however many draws we took.
    unbounded = [name.endswith("half_life") for name in names]
    values["mean"][..., unbounded] = values["sd"][..., unbounded] = np.nan
    return long_table(effects, subjects, {"parameter": names}, values)


def _draws(effects: Effects, subjects: Subjects, max_rows: float, *, derived: bool) -> pd.DataFrame:
    shape = (len(subjects), len(effects.biomarkers), len(effects.draws))
    refuse_long_table(max_rows, subjects=shape[0], biomarkers=shape[1], draws=shape[2])
    values: dict[str, Floats] = {}
    for run, parameters in subjects.chunks():
        quantities = _quantities(effects, parameters, derived=derived)
        values = values or {name: np.empty(shape) for name in quantities}
        for name, draws in quantities.items():
            values[name][run] = draws
    table = long_table(effects, subjects, {"draw": effects.draws + 1}, values)
    first = ["draw", *subjects.ids, "biomarker", *effects.prepared.curve.parameters]
    return table[[*first, *(name for name in table if name not in first)]]


def regression_table(effects: Effects, probs: tuple[float, float] | None) -> pd.DataFrame:
    """Tabulate each design column's effect on each parameter: summarised, or with None by draw."""
    design, names = effects.prepared.design, list(effects.coefficients)
    columns = design.columns.rename(columns={"label": "covariate"})
    labels = columns[["covariate", "term", "design_column", "level", "reference_level"]].merge(
        pd.DataFrame({"parameter": names}, dtype="str"), how="cross"
    )
    if effects.prepared.covariates_by_biomarker:
        labels = labels.merge(pd.DataFrame({"biomarker": biomarker_labels(effects)}), how="cross")
    adds = (labels["parameter"] == effects.prepared.curve.parameters[0]).to_numpy()
    labels["effect_scale"] = make_text_array(np.where(adds, _ADDS, _MULTIPLIES))
    coefficient = np.array(
        [effects.coefficients[name][at] for at in range(len(columns)) for name in names]
    ).reshape(len(labels), len(effects.draws))
    with np.errstate(over="ignore"):
        factor = np.where(adds[:, None], np.exp2(coefficient), np.exp(coefficient))
    values = {"coefficient": coefficient, "multiplicative_effect": factor}
    if probs is None:
        table = labels.merge(pd.DataFrame({"draw": effects.draws + 1}), how="cross")
        table = table[["draw", *labels]]
    else:
        table = labels.merge(pd.DataFrame({"quantity": list(values)}), how="cross")
        values = summarise_in_place(np.stack(list(values.values()), axis=1), probs, sd=True)
    return table.assign(**{name: array.reshape(-1) for name, array in values.items()})
