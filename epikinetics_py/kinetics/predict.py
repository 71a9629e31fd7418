"""Evaluate curves draw by draw, and only then summarise them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import (
    check_choice,
    check_count,
    check_flag,
    check_probs,
    check_seed,
)
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.kinetics.coverage import Coverage
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.future_assays import FutureAssays
from epikinetics_py.kinetics.prediction import Prediction
from epikinetics_py.kinetics.selection import (
    DEFAULT_TIMES,
    SCALES,
    Labels,
    Times,
    check_times,
    check_type,
    choose_effects,
    choose_subjects,
)
from epikinetics_py.kinetics.tables import (
    check_max_rows,
    long_table,
    refuse_long_table,
    to_response_in_place,
)

if TYPE_CHECKING:
    from epikinetics_py.kinetics.fit import KineticsFit

MAX_ROWS = 50_000_000
# Few enough values to stay in the processor's cache, and enough to hide Python's overhead.
_BLOCK_VALUES = 250_000


def predict(
    fit: "KineticsFit",
    newdata: pd.DataFrame | None = None,
    *,
    times: Times = DEFAULT_TIMES,
    type: str = "population",
    participants: Labels = None,
    biomarkers: Labels = None,
    summary: bool = True,
    ndraws: int | None = None,
    chunk_size: int = 20,
    max_rows: float = 5e6,
    probs: tuple[float, float] = (0.025, 0.975),
    scale: str = "response",
    include_observation_noise: bool = False,
    seed: int | None = None,
) -> Prediction:
    """Do the work of `KineticsFit.predict`, which documents the options, without its warning."""
    kind = check_type(type)
    grid, scale = check_times(times, fit.prepared), check_choice(scale, "scale", SCALES)
    summary, probs = check_flag(summary, "summary"), check_probs(probs)
    chunk_size, max_rows = check_count(chunk_size, "chunk_size"), check_max_rows(max_rows)
    noisy = check_flag(include_observation_noise, "include_observation_noise")
    # With a stream each, adding noise leaves the same new individuals.
    people_rng, noise_rng = np.random.default_rng(check_seed(seed)).spawn(2)

    effects = choose_effects(fit, ndraws, biomarkers)
    subjects = choose_subjects(effects, kind, newdata, participants, people_rng)

    axes = {"time": grid} if summary else {"time": grid, "draw": effects.draws + 1}
    counts = {"subjects": len(subjects), "biomarkers": len(effects.biomarkers)}
    counts |= {f"{name}s": len(labels) for name, labels in axes.items()}
    guarded = kind == "individual" and not summary
    refuse_long_table(max_rows if guarded else max(max_rows, MAX_ROWS), **counts)

    shape = (counts["subjects"] * counts["biomarkers"], *map(len, axes.values()))
    names = ("mean", "median", "lower", "upper") if summary else ("estimate",)
    values: dict[str, Any] = {name: np.empty(shape) for name in names}
    assays = FutureAssays.from_subjects(effects, subjects) if noisy else None
    if assays:
        prefix, dtype = ("probability_", float) if summary else ("", bool)
        limit_names = [f"{prefix}{side}_limit" for side in ("below", "above")]
        values |= {name: np.empty(shape, dtype) for name in limit_names}
    for cells, block in _levels(effects, subjects, grid, chunk_size, noise_rng if noisy else None):
        if assays:
            curves = np.arange(cells[0].start, cells[0].stop)
            rows = assays.select_rows(curves, len(effects.draws))[:, None]
            sides = block < assays.lower[rows], block >= assays.upper[rows]
            for name, is_censored in zip(limit_names, sides, strict=True):
                values[name][cells] = is_censored.mean(axis=-1) if summary else is_censored
            block = assays.round_down(block, rows)
        if scale == "response":
            to_response_in_place(block, fit.prepared.reference_value)
            if assays and assays.has_steps:
                _round_titres(block)
        results = summarise_in_place(block, probs) if summary else {"estimate": block}
        for name, result in results.items():
            values[name][cells] = result
    if summary:
        if noisy and scale == "response" and fit.prepared.noise.name == "student_t":
            values["mean"][:] = np.nan  # 2 to the power of a Student-t has no finite mean.
        values = {"estimate": values["median"].copy(), **values}
    marks = Coverage.from_subjects(effects, subjects).mark_times(grid)
    values["extrapolated"] = marks if summary else marks.repeat(len(effects.draws), axis=-1)
    table = long_table(effects, subjects, axes, values)
    if not summary:
        table = table[[*table.columns[: -len(values) - 2], "draw", "time", *values]]
    return Prediction(
        type=kind,
        scale=scale,
        summarised=summary,
        probs=probs,
        ndraws=len(effects.draws),
        include_observation_noise=noisy,
        grid_is_default=kind != "individual" and newdata is None,
        caveat=fit.caveat,
        _table=table,
        subjects=pd.concat([subjects.ids, subjects.covariates], axis="columns"),
        prepared=fit.prepared,
    )


def _round_titres(titres: Floats) -> None:
    """Keep 12 significant digits, since the trip through log2 turns 160 into 159.99999999999997."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (11 - np.floor(np.log10(titres)))
        np.copyto(titres, np.rint(titres * scale) / scale, where=(scale >= 1) & (scale < 1e22))


def _levels(
    effects: Effects,
    subjects: Subjects,
    times: Floats,
    chunk_size: int,
    noise_rng: np.random.Generator | None,
) -> Iterator[tuple[tuple[slice, slice], Floats]]:
    """Yield blocks of log2 levels, shaped (curve, time, draw), with their curves and times.

    Curves run by subject and then biomarker. Blocks come in the order of the result's rows, so
    the noise does not depend on their size.
    """
    markers, draws = len(effects.biomarkers), len(effects.draws)
    time_step = max(1, _BLOCK_VALUES // draws)
    curve_step = max(1, time_step // len(times))
    for run, parameters in subjects.chunks(chunk_size):
        by_curve = {name: values.reshape(-1, 1, draws) for name, values in parameters.items()}
        offset, count = run.start * markers, (run.stop - run.start) * markers
        for first in range(0, count, curve_step):
            last = min(first + curve_step, count)
            some = {name: values[first:last] for name, values in by_curve.items()}
            for start in range(0, len(times), time_step):
                span = slice(start, start + time_step)
                block = effects.prepared.curve.level(some, times[span, None])
                if noise_rng is not None:
                    noise = effects.prepared.noise.draw(noise_rng, block.shape)
                    noise *= effects.observation_sd[np.arange(first, last) % markers, None]
                    block += noise
                yield (slice(offset + first, offset + last), span), block
