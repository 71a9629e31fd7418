"""Check which draws, people, biomarkers and times a result is wanted for."""

from collections.abc import Iterable, Sequence, Set
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import check_choice, check_ndraws, check_numbers, suggestion
from epikinetics_py.engine.summaries import select_draws
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.messages import Argument, Message

if TYPE_CHECKING:
    from epikinetics_py.kinetics.fit import KineticsFit

Labels = str | float | Iterable[Any] | None
Times = float | Iterable[float]

DEFAULT_TIMES = range(151)
MAX_TIMES = 1_000_000
SCALES = ("response", "model")


def check_fit(x: object) -> "KineticsFit":
    """Require a fit of the kinetics model."""
    from epikinetics_py.kinetics.fit import KineticsFit  # It imports this module.

    if not isinstance(x, KineticsFit):
        raise InputError(
            "Expected a kinetics fit, not {type_name}. Make one with "
            "fit_epikinetics(prepare_data(...)), or load one with load_fit.",
            type_name=type(x).__name__,
        )
    return x


def choose_effects(fit: "KineticsFit", ndraws: int | None, biomarkers: Labels = None) -> Effects:
    """Return a fit's effects for evenly spaced draws and the named biomarkers."""
    return Effects(
        fit.prepared,
        fit.posterior,
        select_draws(fit.posterior.size, check_ndraws(ndraws)),
        choose_labels(biomarkers, fit.prepared.biomarkers, "biomarkers"),
    )


def choose_profiles(prepared: PreparedData, newdata: pd.DataFrame | None) -> pd.DataFrame:
    """Return the user's profiles checked and numbered, or else the default grid."""
    return prepared.design.grid() if newdata is None else prepared.design.check_newdata(newdata)


def choose_participants(prepared: PreparedData, participants: Labels) -> Integers:
    """Return the positions of the named participants, or of all."""
    ids = prepared.participants["participant"].tolist()
    return choose_labels(participants, ids, "participants")


def choose_labels(given: Labels, known: Sequence[Any], argument: str) -> Integers:
    """Return the positions of one label or several among ``known``, in its order.

    None means all. Labels match as text, so that "202" finds 202.
    """
    if given is None:
        return np.arange(len(known))
    wanted = as_list(given, argument)
    position = {label_text(label): at for at, label in enumerate(known)}
    unknown = [label for label in wanted if label_text(label) not in position]
    if unknown:
        raise InputError(
            "{argument} has {unknown}, which is not among {known}.{suggestion}",
            argument=Argument(argument),
            unknown=listing(unknown),
            known=listing(known, 10),
            suggestion=suggestion(unknown[0], known),
        )
    found, counts = np.unique([position[label_text(label)] for label in wanted], return_counts=True)
    if counts.max() > 1:
        repeated = [known[at] for at in found[counts > 1]]
        raise InputError(
            "{argument} lists {repeated} more than once. List each once.",
            argument=Argument(argument),
            repeated=listing(repeated),
        )
    return found


def choose_subjects(
    effects: Effects,
    kind: str,
    newdata: pd.DataFrame | None,
    participants: Labels,
    rng: np.random.Generator,
) -> Subjects:
    """Return the subjects of a ``"population"``, ``"individual"`` or ``"new"`` result."""
    if kind == "individual":
        refuse_unused("to fitted individuals, who have covariates", newdata=newdata is not None)
        return effects.participants(choose_participants(effects.prepared, participants))
    refuse_unused(
        "unless {setting}", Argument("type", "individual"), participants=participants is not None
    )
    profiles = choose_profiles(effects.prepared, newdata)
    return effects.new_individuals(profiles, rng) if kind == "new" else effects.profiles(profiles)


def check_type(type: object) -> str:
    """Require a kind of subject, and return its usual name."""
    kind = check_choice(type, "type", ("population", "individual", "participant", "new"))
    return "individual" if kind == "participant" else kind


def check_times(times: Times, prepared: PreparedData | None = None) -> Floats:
    """Require one time since exposure or several, and return the distinct ones in order.

    They may be negative only if ``prepared`` has a baseline before the exposure.
    """
    given = list(times) if isinstance(times, Set) else times  # Their order does not matter.
    grid = np.unique(check_numbers(given, "times", most=MAX_TIMES, signed=prepared is not None))
    if prepared is not None and prepared.pre_exposure == "refuse" and grid[0] < 0:
        raise InputError(
            "{@times} must be at least 0, but has {grid:g}. The curve starts at exposure, unless "
            "the data were prepared with {pre_exposure}.",
            pre_exposure=Argument("pre_exposure", "baseline"),
            grid=grid[0],
        )
    return grid


def covering_times(rows: pd.DataFrame) -> Floats:
    """Return the default times, extended to the first and the last of some observations.

    The later ones are multiples of 5, so that they tend to hold the days that papers quote.
    """
    times, end = rows["time_since_exposure"].to_numpy(), DEFAULT_TIMES[-1]
    last = times.max(initial=end)
    later = np.arange(end, last, 5 * max(1, np.ceil((last - end) / 1000)))
    return np.union1d([times.min(initial=0), *DEFAULT_TIMES, last], later)


def refuse_unused(context: str, setting: Argument | None = None, /, **given: bool) -> None:
    """Refuse the first of some options that was given, since none applies in ``context``.

    ``context`` is a template, which may name a ``{setting}``.
    """
    for name, is_given in given.items():
        if is_given:
            raise InputError(
                "{argument} does not apply {context}. Leave it out.",
                argument=Argument(name),
                context=Message(context, setting=setting),
            )


def as_list(given: Any, argument: str, most: int | None = None) -> list[Any]:
    """Require one value or several, but no more than ``most``."""
    if isinstance(given, pd.DataFrame):
        raise InputError(
            "{argument} must be a list, not a table. Pass one of its columns.",
            argument=Argument(argument),
        )
    values = list(islice(given, most and most + 1)) if pd.api.types.is_list_like(given) else [given]
    if not values:
        raise InputError(
            "{argument} is empty. Give at least one, or leave it out.", argument=Argument(argument)
        )
    if most and len(values) > most:
        raise InputError(
            "{argument} has more than {most:,} values. Use fewer.",
            argument=Argument(argument),
            most=most,
        )
    return values
