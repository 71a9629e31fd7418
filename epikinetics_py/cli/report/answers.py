"""The sections that answer a study's questions from a kinetics fit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import epikinetics_py as ek
from epikinetics_py.cli.report.blocks import Blocks, Estimate, Export, Figure, Text
from epikinetics_py.cli.report.disclosure import MIN_PEOPLE, compute_coarse_trajectory
from epikinetics_py.cli.report.kinetics import follow_up, groups, in_days, profiles, time_unit
from epikinetics_py.cli.report.request import Request
from epikinetics_py.cli.report.wording import (
    announced,
    estimates,
    figures,
    held_fixed,
    name_of,
    percent,
    spread,
    subjects,
    tabulate,
)
from epikinetics_py.messages import Argument, Message

_MOST_CONTRASTS = 6


def durability(fit: ek.KineticsFit, request: Request) -> Blocks:
    """How long titres stay above the threshold."""
    if request.threshold is None:
        return
    answer = ek.time_to_threshold(fit, request.threshold, newdata=profiles(fit))
    table, design = answer.data, fit.prepared.design
    rises, falls, above = (
        table[table["quantity"] == name] for name in ("rises_above", "falls_below", "days_above")
    )
    yield Text(
        f"Times are in {time_unit(fit)}. A curve that starts above the threshold rises at 0, and "
        "one that never reaches it spends 0 above it."
    )
    columns = {
        "Rises above at": [
            Estimate(*(part.replace("∞", "never") for part in cell)) for cell in estimates(rises)
        ],
        "Falls below at": estimates(falls),
        "Time above": estimates(above),
        "Probability never above": figures(above["probability_never_above"], percent),
    }
    caption = f"{answer.statement}.{held_fixed(table, design)}"
    yield announced(tabulate(caption, subjects(above, design), columns))
    yield Figure("time-above-threshold", "The time above, from the table.", answer.plot)
    yield Export("time-above-threshold", table)


def shares(fit: ek.KineticsFit, request: Request) -> Blocks:
    """The share of people above the threshold."""
    if request.threshold is None:
        return
    times, quoted = follow_up(fit)
    answer = ek.share_above(fit, request.threshold, times=times, newdata=profiles(fit))
    yield Text(
        "People vary about the typical curve, so some fall below the threshold long before it "
        "does. These shares allow for that. They refer to latent titres, free of measurement error."
    )
    yield Figure("share-above-threshold", "The band is the uncertainty in the share.", answer.plot)
    caption = f"{answer.statement}."
    yield spread(caption, answer.data, fit.prepared.design, "time", quoted, percent)
    yield Export("share-above-threshold", answer.data)


def contrasts(fit: ek.KineticsFit, request: Request) -> Blocks:
    """Each category or arm against its reference, and each biomarker against the first."""
    design, (first, *others) = fit.prepared.design, fit.prepared.biomarkers
    pairs: list[tuple[Any, Any]] = [
        ({name: level}, {name: levels[0]})
        for name, levels in groups(fit).items()
        for level in levels[1:]
    ]
    pairs += [({"biomarker": other}, {"biomarker": first}) for other in others]
    if not pairs:
        return
    yield Text(
        "Ratios compare typical participants within each draw. Under each are its interval and "
        "P(>1), the posterior probability that it is above 1."
    )
    times, quoted = follow_up(fit)
    span = (min(quoted), max(quoted)) if len(quoted) > 1 else None
    for at, (of, against) in enumerate(pairs[:_MOST_CONTRASTS], start=1):
        (key,) = of
        needed = (of[key], against[key]) if key == "biomarker" else fit.prepared.biomarkers
        threshold = request.threshold
        if isinstance(threshold, Mapping) and not set(needed) <= set(threshold):
            threshold = None
        answer = ek.contrast(
            fit,
            of,
            against,
            threshold=threshold,
            times=times,
            fold_drop=span,
            newdata=_shared(fit, key),
        )
        ratios = answer.features[answer.features["measure"] == "ratio"]
        parts = {
            str(name): rows for name, rows in ratios.groupby("quantity", sort=False, observed=True)
        }
        columns = {name_of(name).capitalize(): _directed(rows) for name, rows in parts.items()}
        pair = f"{answer.of} against {answer.against}"
        named = f"{pair} ({key})" if key in design.levels else pair
        yield Text(named, "heading")
        divided, held = f"{answer.of} divided by {answer.against}", held_fixed(ratios, design)
        who, by_time = (
            subjects(parts["peak_response"], design),
            answer.over_time.groupby("time", observed=True),
        )
        titres = {header: _directed(by_time.get_group(time)) for time, header in quoted.items()}
        yield announced(tabulate(f"The ratio of titres, {divided}.{held}", who, titres))
        drop = f" The fold drop is from time {span[0]:,g} to {span[1]:,g}." if span else ""
        yield tabulate(f"The curves' features, {divided}.{drop}{held}", who, columns)
        yield Figure(f"contrast-{at}", f"The ratio of titres over time: {pair}.", answer.plot)
        table = answer.data
        table.insert(0, "contrast", named, allow_duplicates=True)
        yield Export(f"contrast-{at}", table)
    if len(pairs) > _MOST_CONTRASTS:
        left = f"These are the first {_MOST_CONTRASTS} of {len(pairs)} contrasts."
        yield Text(f"{left} The Python function contrast gives any other.", "note")


def calendar(fit: ek.KineticsFit, request: Request) -> Blocks:
    """Where the cohort stood on each date."""
    if not in_days(fit):
        return
    answer = (
        ek.cohort_trajectory(fit) if request.participant_ids else compute_coarse_trajectory(fit)
    )
    if answer is not None:
        yield Text(
            "Each participant's fitted curve is placed at their own date of exposure. The mean "
            "also moves as people join and leave, so read it beside the number counted."
        )
    if not request.participant_ids:
        note = Message(
            "So that nobody's dates can be read from it, the cohort is shown only on the 1st and "
            "15th of a month, and only if at least {min_people} people count then.{none} "
            "{option} gives every day.",
            min_people=MIN_PEOPLE,
            none=" This study has no such date." * (answer is None),
            option=Argument("participant_ids", True),
        )
        yield Text(note, "note")
    if answer is None:
        return
    yield Figure("calendar", "The cohort's titre, and the people counted, by date.", answer.plot)
    yield Export("calendar", answer.data)


def _shared(fit: ek.KineticsFit, contrasted: str) -> pd.DataFrame | None:
    """Return the report's profiles without the covariate that a contrast sets."""
    table = profiles(fit)
    if table is None or list(table) == [contrasted]:
        return None
    return table.drop(columns=contrasted, errors="ignore").drop_duplicates()


def _directed(rows: pd.DataFrame) -> list[Estimate]:
    return [
        Estimate(cell.value, f"{cell.interval}\nP(>1) {percent(higher)}")
        for cell, higher in zip(estimates(rows), rows["probability_higher"], strict=True)
    ]
