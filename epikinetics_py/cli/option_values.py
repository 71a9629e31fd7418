"""Turn the text of options into the values that the Python functions take."""

import csv
import inspect
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from epikinetics_py.checks import check_entries
from epikinetics_py.choices import AUTO
from epikinetics_py.cli.options import Group, flag
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics.prior_settings import DEFAULTS
from epikinetics_py.kinetics.selection import MAX_TIMES

ADAPTIVE, NONE, SKIP = "adaptive", "none", "skip"

_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+")

Priors = TypeVar("Priors")


def arguments(*groups: Group) -> dict[str, Any]:
    """Return the options that were given, as keyword arguments."""
    given = {name: value for group in groups for name, value in group.given().items()}
    for name, (argument, value) in _SWITCHES.items():
        if given.pop(name, False):
            if argument in given:
                raise InputError(
                    "Give either {name} or {argument}, not both.",
                    name=flag(name),
                    argument=flag(argument),
                )
            given[argument] = value
    return {k: _READERS[k](v, flag(k)) if k in _READERS else v for k, v in given.items()}


def read_priors(texts: list[str] | None, make: Callable[..., Priors]) -> Priors:
    """Call ``make`` with settings such as ``baseline=6,2``, ``baseline.sd=1`` and ``adaptive``."""
    settings: dict[str, Any] = {}
    known = inspect.signature(make).parameters
    for text in texts or []:
        if text.strip() == ADAPTIVE and ADAPTIVE in known:
            settings[ADAPTIVE] = True
            continue
        key, _, value = (part.strip() for part in text.rpartition("="))
        if not key or key.partition(".")[0] == ADAPTIVE:
            alone = f", or the word {ADAPTIVE} alone" * (ADAPTIVE in known)
            raise InputError(
                "--priors takes NAME=MEAN,SD or NAME.PART=NUMBER{alone}, not {text!r}.",
                alone=alone,
                text=text,
            )
        for (*outer, last), number in _prior_entries(key, _numbers([value], f"--priors {key}")):
            entries: Any = settings
            for name in outer:
                entries = entries.setdefault(name, {}) if isinstance(entries, dict) else entries
            if not isinstance(entries, dict) or last in entries:
                raise InputError("--priors sets {key!r} more than once. Keep one.", key=key)
            entries[last] = number
    return make(**check_entries(settings, "priors", known))


def _prior_entries(key: str, numbers: list[float]) -> list[tuple[list[str], Any]]:
    """Split a setting into nested keys and their values. A label may have dots, as BA.2 does."""
    name, _, rest = key.partition(".")
    keys, pair = [rest], ("mean", "sd")
    if name in ("participant_sd", "covariate_sd"):
        keys = rest.split(".", 1)
    elif name in DEFAULTS and len(numbers) == 2 and not rest:
        return [([name, part], number) for part, number in zip(pair, numbers, strict=True)]
    elif name in DEFAULTS and len(numbers) == 1 and rest not in ("", *pair):
        keys = rest.rsplit(".", 1)
        if keys[-1] not in pair:
            raise InputError(
                "--priors {key} needs MEAN,SD if {rest!r} is a biomarker. To set one number, end "
                "the name in .mean or .sd.",
                key=key,
                rest=rest,
            )
    return [([name, *filter(None, keys)], numbers[0] if len(numbers) == 1 else numbers)]


def _items(texts: list[str], option: str) -> list[str]:
    """Split at commas, except within double quotes."""
    rows = csv.reader((" ".join(text.splitlines()) for text in texts), skipinitialspace=True)
    items = [item.strip() for row in rows for item in row]
    if not items or not all(items):
        raise InputError(
            "{option} has an empty entry. Separate its entries with single commas.", option=option
        )
    return items


def _number(text: str, option: str) -> float:
    if not _is_number(text):
        raise InputError(
            "{option} needs a number such as 2560 or 0.25, not {text!r}.", option=option, text=text
        )
    return float(text)


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _numbers(texts: list[str], option: str) -> list[float]:
    return [_number(item, option) for item in _items(texts, option)]


def _times(texts: list[str], option: str) -> list[float]:
    times: list[float] = []
    for item in _items(texts, option):
        parts = [_number(part, option) for part in item.split(":")]
        if len(parts) == 1:
            times += parts
            continue
        first, last, step, *extra = parts if len(parts) > 2 else [*parts, 1]
        if extra or step <= 0 or last < first:
            raise InputError(
                "{option} takes a rising range such as 0:364:7, not {item!r}.",
                option=option,
                item=item,
            )
        steps = (last - first) / step + 1e-9  # So that 0:0.3:0.1 reaches its end.
        if len(times) + steps >= MAX_TIMES:
            raise InputError(
                "{option} has more than {max_times:,} times. Use fewer.",
                option=option,
                max_times=MAX_TIMES,
            )
        times += [round(first + at * step, 12) for at in range(int(steps) + 1)]
    return times


def _breaks(texts: list[str], option: str) -> list[float] | list[str] | str:
    """Read times, none or auto, and leave dates to the model, which knows if it has a calendar."""
    items = _parameters(texts, option)
    if items == [AUTO]:
        return AUTO
    return items if all(map(_DATE.fullmatch, items)) else _times(texts, option)


def _mapping(pairs: Iterable[tuple[str, Any]], option: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) != value:
            raise InputError(
                "{option} gives two values for {key!r}. Keep one.", option=option, key=key
            )
    return entries


def _by_biomarker(texts: list[str], option: str) -> float | dict[str, float | None]:
    """Read one number, or an entry such as ``H1N1=10`` for each biomarker."""
    if len(texts) == 1 and "=" not in texts[0]:
        return _number(texts[0], option)
    pairs = []
    for item in _items(texts, option):
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name:
            raise InputError(
                "{option} takes one value, or BIOMARKER=NUMBER for each biomarker, so it cannot "
                "use {item!r} beside the others.",
                option=option,
                item=item,
            )
        pairs.append((name, None if value.lower() == NONE else _number(value, option)))
    return _mapping(pairs, option)


def _limit(texts: list[str], option: str) -> Any:
    """Read what `_by_biomarker` does, or the name of a column."""
    if len(texts) > 1 or "=" in texts[0] or _is_number(texts[0].replace(",", "")):
        limits = _by_biomarker(texts, option)
        if isinstance(limits, dict):
            return {name: False if limit is None else limit for name, limit in limits.items()}
        return limits
    return False if texts[0].lower() == NONE else texts[0]


def _read_columns(texts: list[str], option: str) -> str | list[str]:
    names = _items(texts, option)
    return names[0] if len(names) == 1 else names


def _parameters(texts: list[str], option: str) -> list[str]:
    names = _items(texts, option)
    return [] if names == [NONE] else names


def _codes(texts: list[str], option: str) -> dict[str, str | None]:
    pairs = []
    for text in texts:
        # The sign in <= and >= belongs to the code or its meaning.
        code, *meaning = (part.strip() for part in re.split(r"(?<![<>])=", text, maxsplit=1))
        if not code or not any(meaning):
            raise InputError(
                "{option} takes CODE=MEANING, as in ND={skip} or '5=<40', not {text!r}.",
                option=option,
                skip=SKIP,
                text=text,
            )
        pairs.append((code, None if meaning[0].lower() == SKIP else meaning[0]))
    return _mapping(pairs, option)


def _read_status_codes(texts: list[str], option: str) -> dict[str, str]:
    pairs = [text.rpartition("=")[::2] for text in texts]
    if not all(code.strip() for code, _ in pairs):
        raise InputError("{option} takes CODE=STATUS, as in 1=left.", option=option)
    return _mapping(((code.strip(), status.strip()) for code, status in pairs), option)


def _profile(texts: list[str], option: str) -> dict[str, str]:
    pairs = []
    for text in texts:
        column, _, value = (part.strip() for part in text.partition("="))
        if not column or not value:
            raise InputError(
                "{option} takes COLUMN=VALUE, as in arm=placebo, not {text!r}.",
                option=option,
                text=text,
            )
        pairs.append((column, value))
    return _mapping(pairs, option)


_SWITCHES = {
    "no_exposure": ("exposure", None),
    "no_summary": ("summary", False),
    "quiet": ("progress", False),
}
_READERS: dict[str, Callable[[list[str], str], Any]] = {
    **dict.fromkeys(("wide", "biomarker_order", "biomarkers", "participants"), _items),
    **dict.fromkeys(("event_value", "censored_value"), _items),
    **dict.fromkeys(("covariate_parameters", "participant_parameters"), _parameters),
    **dict.fromkeys(("lower_limit", "upper_limit", "dilution"), _limit),
    "against": _profile,
    "breaks": _breaks,
    "codes": _codes,
    "censoring_codes": _read_status_codes,
    "biomarker": _read_columns,
    "confirm": _items,
    "probs": _numbers,
    "threshold": _by_biomarker,
    "times": _times,
}
