"""The stated truth of a simulated cohort: its groups, and each person's curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import check_entries, check_number, check_sequence, is_number
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.limits import by_biomarker
from epikinetics_py.kinetics.curve import Curve
from epikinetics_py.messages import Argument, to_argument

_BASELINES = (6.0, 4.5)  # Of the first biomarker and the last.
_POPULATION = {
    "time_to_peak": 12.0,
    "waning_duration": 60.0,
    "boost_rate": 0.32,
    "early_waning_rate": 0.025,
    "late_waning_rate": 0.004,
    "waning_rate": 0.01,
    "waning_exponent": 0.7,
    "waning_scale": 25.0,
}
_PARTICIPANT_SD = {
    "baseline": 0.8,
    "boost_rate": 0.15,
    "early_waning_rate": 0.25,
    "late_waning_rate": 0.3,
    "waning_rate": 0.25,
    "waning_exponent": 0.25,
}
_GROUP_EFFECTS = {
    "baseline": 0.7,
    **dict.fromkeys(("early_waning_rate", "waning_rate", "waning_exponent"), -0.3),
}
_ROUNDING = 1e-9


def check_names(given: Any, argument: str) -> list[str]:
    """Require one or more different names."""
    names = [label_text(name) for name in check_sequence(given, argument)]
    if not names or len(set(names)) < len(names) or not all(name.strip() for name in names):
        raise InputError(
            "{argument} must list one or more different names, not {given!r}.",
            argument=to_argument(argument),
            given=given,
        )
    return names


def each_biomarker(
    given: Any, argument: str | Argument, markers: list[str], **bounds: float
) -> Floats:
    """Return one checked number a biomarker."""
    if isinstance(given, Mapping | pd.Series):
        values = by_biomarker(check_entries(given, argument, markers), argument, markers)
    else:
        values = [given] * len(markers)
    return np.array([check_number(value, argument, **bounds) for value in values])


def assign_groups(given: Any, count: int) -> tuple[list[str], Integers]:
    """Return the groups' names, and each person's position among them."""
    if given is None:
        return [], np.zeros(count, dtype=np.intp)
    weighted = isinstance(given, Mapping)
    names = check_names(list(given) if weighted else given, "groups")
    sizes = given.values() if weighted else [1] * len(names)
    shares = np.cumsum([check_number(size, "groups", above=0) for size in sizes])
    return names, np.searchsorted(shares / shares[-1], (np.arange(count) + 0.5) / count)


def draw_parameters(
    curve: Curve,
    markers: list[str],
    groups: list[str],
    group: Integers,
    rng: np.random.Generator,
    *,
    population: Any,
    participant_sd: Any,
    group_effects: Any,
    biomarker_correlation: Any,
) -> dict[str, Floats]:
    """Draw each person's parameters (person, biomarker), given `simulate_cohort`'s arguments."""
    means = read_population(population, curve, markers)
    sds = read_participant_sds(participant_sd, curve, markers)
    effects = read_group_effects(group_effects, groups, curve, markers)
    shape = (len(group), len(curve.parameters))
    z = _correlated(read_correlation(biomarker_correlation, markers), shape, rng)
    return {
        name: curve.shifted(name, means[name], effects[name][group] + sds[name] * z[:, at])
        for at, name in enumerate(curve.parameters)
    }


def read_population(given: Any, curve: Curve, markers: list[str]) -> dict[str, Floats]:
    baselines = dict(zip(markers, np.linspace(*_BASELINES, len(markers)), strict=True))
    values = {"baseline": baselines, **_POPULATION}
    values |= check_entries(given, "population", curve.parameters)
    bounds: dict[str, dict[str, float]] = {"baseline": {}, "waning_scale": {"above": 0}}
    return {
        name: each_biomarker(
            values[name],
            to_argument("population", name),
            markers,
            **bounds.get(name, {"at_least": 0}),
        )
        for name in curve.parameters
    }


def read_participant_sds(given: Any, curve: Curve, markers: list[str]) -> dict[str, Floats]:
    if given is not None and pd.api.types.is_scalar(given):
        given = dict.fromkeys(curve.parameters, given)
    values = _PARTICIPANT_SD | check_entries(given, "participant_sd", curve.parameters)
    return {
        name: each_biomarker(
            values.get(name, 0), to_argument("participant_sd", name), markers, at_least=0
        )
        for name in curve.parameters
    }


def read_group_effects(
    given: Any, groups: list[str], curve: Curve, markers: list[str]
) -> dict[str, Floats]:
    """Return each parameter's shifts, one row a group and one column a biomarker."""
    effects: dict[str, Floats] = {
        name: np.zeros((len(groups) or 1, len(markers))) for name in curve.parameters
    }
    if not groups:
        if given:
            raise InputError("{@group_effects} is given, but {@groups} is None. Name the groups.")
        return effects
    if given is None:
        usual = {name: shift for name, shift in _GROUP_EFFECTS.items() if name in effects}
        given = dict.fromkeys(groups[1:], usual)
    for group, shifts in check_entries(given, "group_effects", groups).items():
        argument = to_argument("group_effects", group)
        for name, shift in check_entries(shifts, argument, curve.parameters).items():
            own = each_biomarker(shift, to_argument(argument, name), markers)
            effects[name][groups.index(group)] = own
    return effects


def read_correlation(given: Any, markers: list[str]) -> Floats:
    """Require one correlation for every pair of biomarkers, or a matrix of them."""
    size = len(markers)
    if is_number(given):
        if size == 1 and given != 1:
            raise InputError("{@biomarker_correlation} needs two or more {@biomarkers}.")
        matrix = np.where(np.eye(size, dtype=bool), 1.0, given)
    else:
        if isinstance(given, pd.DataFrame):
            given = given.rename(index=label_text, columns=label_text)
            given = given.reindex(index=markers, columns=markers)
        cells = np.array(given, dtype=object)
        if cells.shape != (size, size) or not all(map(is_number, cells.flat)):
            raise InputError(
                "{@biomarker_correlation} must be one number, or a {size} by {size} matrix of "
                "numbers in the order of {@biomarkers}.",
                size=size,
            )
        matrix = cells.astype(float)
    if not (
        np.isfinite(matrix).all()
        and np.abs([*(matrix - matrix.T).flat, *(matrix.diagonal() - 1)]).max() < _ROUNDING
        and np.linalg.eigvalsh(matrix).min() > -_ROUNDING
    ):
        raise InputError(
            "{@biomarker_correlation} is no valid correlation between {size} biomarkers. Give a "
            "number from {minimum:.3g} to 1, or a symmetric, positive semi-definite matrix with 1 "
            "on its diagonal. A DataFrame must be labelled by biomarker.",
            size=size,
            minimum=-1 / max(size - 1, 1),
        )
    return matrix


def _correlated(matrix: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Draw standard Normals (*shape, biomarker). The first biomarker's ignore the correlation."""
    first = rng.standard_normal((*shape, 1))
    # Cholesky's factor would fail on a singular matrix, such as that of perfect correlation.
    variances, axes = np.linalg.eigh((matrix - np.outer(matrix[0], matrix[0]))[1:, 1:])
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    z: Floats = first * matrix[0]
    z[..., 1:] += rng.standard_normal((*shape, len(root))) @ root
    return z
