"""Checks of single arguments. Each returns the cleaned value or raises `InputError`."""

import math
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from itertools import islice
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.errors import InputError
from epikinetics_py.messages import Argument, Message, Wording, to_argument

Name = str | Argument
Numbers = float | Iterable[float]

MAX_SEED = 2**32 - 1  # Stan's range.


def is_number(value: object) -> TypeGuard[float]:
    """Say whether ``value`` is one real number. True and False are not numbers here."""
    # NumPy counts a duration as an integer, in a unit that need not be the data's.
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def _is_whole(value: object) -> TypeGuard[float]:
    return is_number(value) and (isinstance(value, Integral) or float(value).is_integer())


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" if one of ``known`` is spelt like ``name``, or else nothing."""
    by_spelling = {str(item).strip().lower(): item for item in known}
    close = get_close_matches(str(name).strip().lower(), by_spelling, n=1, cutoff=0.7)
    return f" Did you mean {by_spelling[close[0]]!r}?" if close else ""


def check_count(value: object, name: Name) -> int:
    """Require one whole number of at least 1."""
    if not _is_whole(value) or value < 1:
        raise InputError(
            "{argument} must be a whole number of at least 1, not {value!r}.",
            argument=to_argument(name),
            value=value,
        )
    return int(value)


def check_ndraws(ndraws: object) -> int | None:
    """Require a number of draws, or None for all of them."""
    return None if ndraws is None else check_count(ndraws, "ndraws")


def check_number(
    value: object, name: Name, *, above: float | None = None, at_least: float | None = None
) -> float:
    """Require one finite number, optionally ``above`` or ``at_least`` a bound."""
    if not is_number(value) or not math.isfinite(value):
        raise InputError(
            "{argument} must be one finite number, not {value!r}.",
            argument=to_argument(name),
            value=value,
        )
    if above is not None and value <= above:
        raise InputError(
            "{argument} must be above {above:g}, not {value:g}.",
            argument=to_argument(name),
            above=above,
            value=value,
        )
    if at_least is not None and value < at_least:
        raise InputError(
            "{argument} must be at least {at_least:g}, not {value:g}.",
            argument=to_argument(name),
            at_least=at_least,
            value=value,
        )
    return float(value)


def check_flag(value: object, name: Name) -> bool:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(
            "{argument} must be True or False, not {value!r}.",
            argument=to_argument(name),
            value=value,
        )
    return bool(value)


def check_choice(value: object, name: Name, choices: Iterable[str]) -> str:
    """Require one of ``choices``."""
    options = list(choices)
    if not isinstance(value, str) or value not in options:
        raise InputError(
            "{argument} must be one of {options}, not {value!r}.{suggestion}",
            argument=to_argument(name),
            options=", ".join(map(repr, options)),
            value=value,
            suggestion=suggestion(value, options),
        )
    return str(value)


def check_sequence(value: Any, name: Name) -> list[Any]:
    """Require several values in a definite order, as in a list, tuple, array or Series."""
    _refuse_unordered(value, name)
    return list(value)


def _refuse_unordered(value: Any, name: Name) -> None:
    unordered = isinstance(value, str | bytes | Mapping | set | frozenset)
    if unordered or not isinstance(value, Iterable) or getattr(value, "ndim", 1) != 1:
        raise InputError(
            "{argument} must be a list, not {value!r}.", argument=to_argument(name), value=value
        )


def check_numbers(
    given: Any, name: Name, *, most: int, empty: bool = False, signed: bool = False
) -> Floats:
    """Require one finite number, or a list of up to ``most``; at least 0 unless ``signed``."""
    if isinstance(given, str) or not np.iterable(given):
        given = [given]
    _refuse_unordered(given, name)
    values = list(islice(given, most + 1))
    if len(values) > most:
        raise InputError(
            "{argument} has more than {most:,} values, which is the limit. Use fewer.",
            argument=to_argument(name),
            most=most,
        )
    if not values and not empty:
        raise InputError(
            "{argument} is empty. Give at least one number.", argument=to_argument(name)
        )
    if bad := [
        x for x in values if not (is_number(x) and abs(x) < math.inf and (signed or x >= 0))
    ]:
        first = repr(bad[0]) if isinstance(bad[0], str) else str(bad[0])
        rest = f" and {len(bad) - 1:,} more" if len(bad) > 1 else ""
        bound = "" if signed else " of at least 0"
        raise InputError(
            "{argument} must be finite numbers{bound}, but has {first}{rest}.",
            argument=to_argument(name),
            bound=bound,
            first=first,
            rest=rest,
        )
    return np.array(values, dtype=float)


def check_size(counts: Mapping[str, int], limit: float, remedy: str, noun: str = "rows") -> int:
    """Require no more than ``limit`` combinations of ``counts``, and return their number."""
    size = math.prod(counts.values())
    if size > limit:
        factors = " x ".join(f"{count:,} {name}" for name, count in counts.items())
        raise InputError(
            "The result would have {size:,} {noun} ({factors}), and the limit is {limit:,.0f}. "
            "{remedy}",
            size=size,
            noun=noun,
            factors=factors,
            limit=limit,
            remedy=Message(remedy),
        )
    return size


def check_probs(probs: object) -> tuple[float, float]:
    """Require the two ends of an interval as probabilities, the lower first."""
    ends = list(probs) if isinstance(probs, Iterable) and getattr(probs, "ndim", 1) == 1 else []
    if len(ends) != 2 or not all(map(is_number, ends)) or not 0 <= ends[0] < ends[1] <= 1:
        raise InputError(
            "{@probs} must be two numbers with 0 <= lower < upper <= 1, such as {example}, not "
            "{probs!r}.",
            probs=probs,
            example=Wording("(0.025, 0.975)", "0.025,0.975"),
        )
    return float(ends[0]), float(ends[1])


def check_seed(seed: object) -> int | None:
    """Require None, or a whole number that both Stan and NumPy accept."""
    if seed is None:
        return None
    if not _is_whole(seed) or not 0 <= seed <= MAX_SEED:
        raise InputError(
            "{@seed} must be a whole number from 0 to {max_seed}, not {seed!r}.",
            max_seed=MAX_SEED,
            seed=seed,
        )
    return int(seed)


def check_entries(value: Any, name: Name, known: Iterable[str]) -> dict[str, Any]:
    """Require None, or a mapping (or Series) from some of the ``known`` names."""
    names = list(known)
    if value is None:
        return {}
    if not hasattr(value, "items"):
        raise InputError(
            "{argument} {form}, not {value!r}.",
            argument=to_argument(name),
            name=names[0],
            value=value,
            form=Wording(
                "must be a mapping by name, as in {{{name!r}: ...}}",
                "needs a part after a dot, such as .{name}",
            ),
        )
    entries = dict(value.items())
    for key in entries:
        if key not in names:
            raise InputError(
                "{argument} has an entry {key!r}, but takes only {names}.{suggestion}",
                argument=to_argument(name),
                key=key,
                names=", ".join(map(repr, names)),
                suggestion=suggestion(key, names),
            )
    return entries
