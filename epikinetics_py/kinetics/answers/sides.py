"""Work out which two profiles or biomarkers a contrast is between."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from epikinetics_py.checks import check_entries, suggestion
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import check_table, label_text
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.effects import Effects
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.selection import choose_labels, choose_profiles
from epikinetics_py.messages import Argument

Choice = Mapping[str, Any] | pd.Series | str | float | None

_HOW = (
    "Give {@of} and {@against} as two biomarkers, two levels of a covariate, or two mappings "
    "such as {{'age': 70}} and {{'age': 40}}."
)


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a contrast. Its profiles and biomarkers pair off with the other side's.

    Attributes
    ----------
    setting
        What sets it apart: some covariates' values, or a ``biomarker``.
    """

    label: str
    setting: Mapping[str, Any]
    effects: Effects
    profiles: pd.DataFrame


def read_settings(
    prepared: PreparedData, of: Choice, against: Choice
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return both sides as mappings with the same keys: some covariates, or ``biomarker``."""
    if of is None and against is None:
        return _only_contrast(prepared)
    if isinstance(of, Mapping | pd.Series) and isinstance(against, Mapping | pd.Series):
        first, second = _setting(prepared, of, "of"), _setting(prepared, against, "against")
        if not first or first.keys() != second.keys():
            raise InputError(
                "{@of} and {@against} must set the same covariates, but set {first} and {second}. "
                "Name each one in both.",
                first=list(first),
                second=list(second),
            )
        return first, second
    if of is None or against is None or any(map(pd.api.types.is_list_like, (of, against))):
        raise InputError(_HOW)
    pair, choices = {label_text(of), label_text(against)}, _choices(prepared)
    found = [name for name, labels in choices.items() if pair <= set(map(label_text, labels))]
    if not found:
        known = [label for labels in choices.values() for label in labels]
        unknown = sorted(pair - set(map(label_text, known)))
        raise InputError(
            "{of!r} and {against!r} are neither two biomarkers nor two levels of one covariate. "
            "The fit has {known}.{detail}",
            of=of,
            against=against,
            known=listing(known, 12),
            detail=suggestion(unknown[0], known) if unknown else "",
        )
    for label in (of, against):
        meanings = [n for n, own in choices.items() if label_text(label) in map(label_text, own)]
        if len(meanings) > 1:
            raise InputError(
                "{label!r} is a label in each of {meanings}. Say which, as in {of}, {against}.",
                label=label,
                meanings=listing(meanings),
                of=Argument("of", {found[0]: of}),
                against=Argument("against", {found[0]: against}),
            )
    labels = choices[found[0]]
    first, second = ({found[0]: labels[choose_labels([x], labels, "of")[0]]} for x in (of, against))
    return first, second


def build_sides(
    effects: Effects, settings: tuple[dict[str, Any], dict[str, Any]], newdata: pd.DataFrame | None
) -> tuple[Side, Side]:
    """Apply each setting to the profiles of the remaining covariates, which both sides share."""
    prepared, names = effects.prepared, list(settings[0])
    sides = []
    for setting in settings:
        if "biomarker" in setting:
            chosen = choose_labels([setting["biomarker"]], prepared.biomarkers, "of")
            own, profiles = replace(effects, biomarkers=chosen), choose_profiles(prepared, newdata)
        else:
            table = _shared_profiles(prepared, newdata, names).copy()
            for name, value in setting.items():
                table[name] = value
            own, profiles = effects, prepared.design.check_newdata(table)
        sides.append(Side(_label(prepared, setting), setting, own, profiles))
    of, against = sides
    if of.profiles.equals(against.profiles) and (
        "biomarker" not in names or of.label == against.label
    ):
        raise InputError(
            "{@of} and {@against} are both {label}. Choose two that differ.", label=of.label
        )
    return of, against


def _choices(prepared: PreparedData) -> dict[str, tuple[Any, ...]]:
    return {"biomarker": prepared.biomarkers, **prepared.design.levels}


def _only_contrast(prepared: PreparedData) -> tuple[dict[str, Any], dict[str, Any]]:
    """Compare the levels of the only categorical covariate, or without any the two biomarkers."""
    choices = prepared.design.levels or _choices(prepared)
    name, labels = next(iter(choices.items()))
    if len(choices) > 1 or len(labels) != 2:
        known = "; ".join(f"{key}: {listing(own)}" for key, own in _choices(prepared).items())
        raise InputError(
            "This fit has no one obvious contrast ({known}). {how}", known=known, how=_HOW
        )
    return {name: labels[1]}, {name: labels[0]}


def _setting(prepared: PreparedData, given: Any, argument: str) -> dict[str, Any]:
    # A row of a prediction grid comes with its number.
    named = {name: value for name, value in given.items() if name != "profile"}
    if not prepared.design.variables and "biomarker" not in named:
        raise InputError("This fit has no covariates. Give two biomarkers as {@of} and {@against}.")
    entries = check_entries(named, argument, [*prepared.design.variables, "biomarker"])
    for name, value in entries.items():
        if not pd.api.types.is_scalar(value):
            raise InputError(
                "{argument} must give {name!r} one value, not {value!r}.",
                argument=Argument(argument),
                name=name,
                value=value,
            )
    if "biomarker" not in entries:
        return entries
    if len(entries) > 1:
        raise InputError(
            "{argument} sets both a biomarker and covariates. Contrast one or the other, and "
            "choose the rest with {@biomarkers} or {@newdata}.",
            argument=Argument(argument),
        )
    (at,) = choose_labels([entries["biomarker"]], prepared.biomarkers, argument)
    return {"biomarker": prepared.biomarkers[at]}


def _shared_profiles(
    prepared: PreparedData, newdata: pd.DataFrame | None, contrasted: list[str]
) -> pd.DataFrame:
    if newdata is None:
        grid = prepared.design.grid().drop(columns=["profile", *contrasted])
        return grid.drop_duplicates() if grid.shape[1] else grid.head(1)
    table = check_table(newdata, "newdata")
    if both := [name for name in contrasted if name in table]:
        raise InputError(
            "{@newdata} has {both}, which {@of} and {@against} set. Give it only the other "
            "covariates.",
            both=listing(both),
        )
    return table


def _label(prepared: PreparedData, setting: Mapping[str, Any]) -> str:
    (name, value), *others = setting.items()
    if not others and isinstance(value, str) and name in _choices(prepared):
        return value
    return ", ".join(f"{name} = {label_text(value)}" for name, value in setting.items())
