"""How two profiles, or two biomarkers, differ."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_choice, check_flag, check_numbers, check_probs
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.answers.answer import (
    Answer,
    directed_interval,
    draws_table,
    interval,
    provenance,
    refuse_large,
)
from epikinetics_py.kinetics.answers.sides import Choice, Side, build_sides, read_settings
from epikinetics_py.kinetics.answers.thresholds import (
    Threshold,
    Thresholds,
    mark_crossings,
    time_above,
)
from epikinetics_py.kinetics.coverage import Coverage, compute_medians
from epikinetics_py.kinetics.effects import Subjects
from epikinetics_py.kinetics.parameters import derived_quantities
from epikinetics_py.kinetics.selection import (
    Labels,
    Times,
    check_fit,
    check_times,
    choose_effects,
    covering_times,
    refuse_unused,
)
from epikinetics_py.kinetics.tables import long_table, refuse_clashes, to_response_in_place

if TYPE_CHECKING:
    from plotnine import ggplot

MEASURES = ("ratio", "difference")
OVER_TIME = "geometric_mean_ratio"

_PEOPLE = 256  # For each draw. A mean of levels is smooth, and needs fewer than a share does.
_BLOCK_VALUES = 250_000
_TIMES_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contrast(Answer):
    """The result of `contrast`.

    Attributes
    ----------
    of, against
        The two sides' names. Ratios are ``of / against``, and differences ``of - against``.

    Examples
    --------
    >>> contrast(fit, "Primed", "Naive").features  # doctest: +SKIP
    """

    title: ClassVar[str] = "Contrast"
    of: str
    against: str
    _statement_over_time: str

    @property
    def over_time(self) -> pd.DataFrame:
        """The summary's rows for the ratio of titres at each time."""
        return self._summary[self._summary["time"].notna()].reset_index(drop=True)

    @property
    def features(self) -> pd.DataFrame:
        """The summary's rows for all else: the peak, fold rise, half-lives and so on."""
        rows = self._summary[self._summary["time"].isna()]
        return rows.drop(columns="time").reset_index(drop=True)

    def plot(self, *, type: str = "time") -> "ggplot":
        """Plot the ratio over ``"time"``, or the features' ``"ratio"`` or ``"difference"``.

        Examples
        --------
        >>> contrast(fit, "Primed", "Naive").plot(type="ratio")  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.answers.plotting import plot_features, plot_ratio

        if check_choice(type, "type", ("time", *MEASURES)) == "time":
            return plot_ratio(replace(self, statement=self._statement_over_time), self.over_time)
        return plot_features(self, self.features[self.features["measure"] == type])

    def _headline(self) -> pd.DataFrame:
        few = self._summary["time"].nunique() <= _TIMES_SHOWN
        rows = self._summary if few else self.features
        return rows[rows["measure"] == "ratio"]

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        title, facts, table = super()._display()
        facts["Parts"] = "the ratio of titres on each day in .over_time, and the rest in .features"
        return title, facts, table


@dataclass(frozen=True, eq=False)
class _Values:
    """One side's draws, shaped (profile, biomarker, time or feature, draw)."""

    levels: Floats
    features: Floats
    names: list[str]
    extrapolated: tuple[Booleans, Booleans]


def contrast(
    fit: object,
    of: Choice = None,
    against: Choice = None,
    *,
    threshold: Threshold | None = None,
    times: Times | None = None,
    fold_drop: tuple[float, float] | None = None,
    newdata: pd.DataFrame | None = None,
    biomarkers: Labels = None,
    average_over_people: bool = False,
    summary: bool = True,
    ndraws: int | None = None,
    probs: tuple[float, float] = (0.025, 0.975),
) -> Contrast:
    """Compare the typical participants of two profiles, or two biomarkers, within each draw.

    Parameters
    ----------
    fit
        A kinetics fit.
    of, against
        Two biomarkers, two levels of a covariate, or two mappings such as ``{"age": 70}`` and
        ``{"age": 40}``. A label with several meanings needs a mapping, as in
        ``{"biomarker": "Delta"}``. Both may be left out if the fit has one categorical covariate
        with two levels, or none and two biomarkers: the second is then compared with the first.
    threshold
        Also compare the days above this titre, or above a titre for each biomarker.
    times
        The days since exposure on which to compare titres. By default they span the data, and
        reach at least day 150.
    fold_drop
        Two days, such as ``(28, 180)``. Also compare the factor by which the titre falls from the
        first to the second. The data often settle that better than they do a half-life.
    newdata
        Values of the other covariates, with a contrast for each row. By default, the observed
        combinations of their categories, with numbers at their medians.
    biomarkers, ndraws, probs
        As in ``fit.predict``.
    average_over_people
        Take the ratio over time between geometric means over all the people of each profile.
        People's rates vary by factors, so that mean drifts from the typical participant's curve.
    summary
        False makes ``.data`` hold an ``estimate`` for each ``draw``.

    Returns
    -------
    Contrast
        ``.data`` has ``quantity``, ``measure`` (``"ratio"`` or ``"difference"``), ``time``,
        ``median, lower, upper``, ``probability_higher`` and ``probability_lower`` (of ``of``),
        each side's own median, and ``extrapolated``. Where both sides are equal, as when neither
        reaches the threshold, a draw's ratio is 1 and counts in neither direction.

    Examples
    --------
    >>> contrast(fit, "Primed", "Naive", threshold=40).features  # doctest: +SKIP
    >>> contrast(fit, "Variant", "Ancestral").plot()  # doctest: +SKIP
    """
    fit = check_fit(fit)
    times = covering_times(fit.prepared.observations) if times is None else times
    grid = check_times(times, fit.prepared)
    summary, probs = check_flag(summary, "summary"), check_probs(probs)
    averaged = check_flag(average_over_people, "average_over_people")
    span = None if fold_drop is None else _checked_span(fold_drop)
    settings = read_settings(fit.prepared, of, against)
    thresholds = None if threshold is None else Thresholds.checked(threshold, fit.prepared)
    if "biomarker" in settings[0]:
        refuse_unused("to a contrast of two biomarkers", biomarkers=biomarkers is not None)
    elif thresholds is not None:
        biomarkers = thresholds.select(biomarkers)
    first, second = build_sides(choose_effects(fit, ndraws, biomarkers), settings, newdata)
    effects, count = first.effects, len(first.profiles)
    refuse_large(effects, summary=summary, profiles=count, times=len(grid), sides=2)

    a, b = (_values(side, grid, thresholds, span, averaged=averaged) for side in (first, second))
    equal = a.features == b.features
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = np.where(equal, 1, a.features / b.features)
        differences = np.where(equal, 0, a.features - b.features)
    over_time = to_response_in_place(a.levels - b.levels, 1)
    blocks = [(ratios, 1), (differences, 0), (over_time, 1)]
    rows = pd.DataFrame(
        [(name, measure, np.nan) for measure in MEASURES for name in a.names]
        + [(OVER_TIME, "ratio", time) for time in grid],
        columns=["quantity", "measure", "time"],
    )
    subjects = effects.profiles(first.profiles)
    shared = [name for name in subjects.covariates if name not in first.setting]
    subjects, axes = (
        replace(subjects, covariates=subjects.covariates[shared]),
        {"quantity": rows.index},
    )

    draws = None
    if not summary:
        stacked = np.concatenate([block for block, _ in blocks], axis=2)
        draws = _labelled(draws_table(effects, subjects, axes, stacked), rows, first)
    parts = [directed_interval(block, neutral, probs) for block, neutral in blocks]
    values: dict[str, Any] = {n: np.concatenate([p[n] for p in parts], axis=2) for n in parts[0]}
    for name, side in {"of_median": a, "against_median": b}.items():
        titres = to_response_in_place(side.levels, fit.prepared.reference_value)
        features, titres = (interval(own, probs)["median"] for own in (side.features, titres))
        values[name] = np.concatenate([features, features, titres], axis=2)
    late_features, late_times = map(np.logical_or, a.extrapolated, b.extrapolated)
    values["extrapolated"] = np.concatenate([late_features, late_features, late_times], axis=2)

    pair, means = (
        f"{first.label} against {second.label}",
        "geometric mean latent titres over people",
    )
    statement = typical = f"{pair}, in the typical participant's latent titres"
    if averaged:
        statement += f"; over time, in {means}"
    if thresholds is not None:
        statement += f"; days are those above {thresholds.text(effects, second.effects)}"
    if span is not None:
        statement += f"; the fold drop is from day {span[0]:g} to {span[1]:g}"
    return Contrast(
        statement=statement,
        _statement_over_time=f"{pair}, in {means}" if averaged else typical,
        of=first.label,
        against=second.label,
        _summary=_labelled(long_table(effects, subjects, axes, values), rows, first),
        _draws=draws,
        **provenance(fit, effects, probs),
    )


def _checked_span(given: Any) -> Floats:
    span = check_numbers(given, "fold_drop", most=2)
    if len(span) != 2 or span[0] >= span[1]:
        raise InputError(
            "{@fold_drop} must be an earlier day and a later one, as in (28, 180), not {given!r}.",
            given=given,
        )
    return span


def _values(
    side: Side, times: Floats, thresholds: Thresholds | None, span: Floats | None, *, averaged: bool
) -> _Values:
    effects, prepared = side.effects, side.effects.prepared
    subjects, curve = effects.profiles(side.profiles), prepared.curve
    coverage = Coverage.from_subjects(effects, subjects)
    levels = np.empty((*coverage.last.shape, len(times), len(effects.draws)))
    stacks, marked = [], []
    for run, parameters in subjects.chunks():
        derived = derived_quantities(prepared, parameters)
        features = {name: derived[name] for name in ("peak_response", "fold_rise")}
        features |= curve.half_lives(parameters)
        covered = coverage.select(run)
        marks = covered.mark_quantities(compute_medians({**parameters, **derived}))
        if span is not None:
            first, second = (curve.level(parameters, day) for day in span)
            features["fold_drop"] = to_response_in_place(first - second, 1)
            marks["fold_drop"] = np.asarray(covered.mark_times(span).any(axis=-1))
        if thresholds is not None:
            rises, falls = curve.crossings(parameters, thresholds.levels(effects))
            features["days_above"] = time_above(rises, falls)
            medians = (np.median(draws, axis=-1, keepdims=True) for draws in (rises, falls))
            marks["days_above"] = mark_crossings(covered, *medians)[1][..., 0]
        marked.append(np.stack([marks[name] for name in features], axis=2))
        stacks.append(np.stack(list(features.values()), axis=2))
        if not averaged:
            by_time = {name: values[:, :, None] for name, values in parameters.items()}
            levels[run] = curve.level(by_time, times[:, None])
    if averaged:
        designs = prepared.design.encode(side.profiles)[:, None]
        for at, crowd in enumerate(effects.crowds(designs, _PEOPLE, noisy=False)):
            _mean_level(levels[at], side, crowd, times)
    extrapolated = (np.concatenate(marked), coverage.mark_times(times))
    return _Values(levels, np.concatenate(stacks), list(features), extrapolated)


def _mean_level(mean: Floats, side: Side, crowd: Subjects, times: Floats) -> None:
    """Fill (biomarker, time, draw) with a crowd's mean log2 level."""
    mean[:] = 0
    for _, parameters in crowd.chunks(max(1, _BLOCK_VALUES // mean.size)):
        by_time = {name: values[:, :, None] for name, values in parameters.items()}
        for level in side.effects.prepared.curve.level(by_time, times[:, None]):
            mean += level
    mean /= len(crowd)


def _labelled(table: pd.DataFrame, rows: pd.DataFrame, side: Side) -> pd.DataFrame:
    """Replace the positions in the column ``quantity`` with those ``rows``' labels."""
    at = list(table).index("quantity")
    labels = rows.take(table["quantity"].to_numpy()).reset_index(drop=True)
    refuse_clashes(table.columns[:at], labels)
    table = pd.concat([table.iloc[:, :at], labels, table.iloc[:, at + 1 :]], axis="columns")
    return table.drop(columns="biomarker") if "biomarker" in side.setting else table
