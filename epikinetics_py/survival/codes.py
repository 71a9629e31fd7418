"""Read a column that says how each person's follow-up ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import as_numbers, code, label_text
from epikinetics_py.inputs.file_columns import refuse_missing_words
from epikinetics_py.inputs.rows import listing, refuse_rows
from epikinetics_py.messages import Argument

Codes = str | float | Iterable[Any] | None

_EVENT, _NO_EVENT = {"1", "true", "yes"}, {"0", "false", "no"}
_MOST_CODES = 1000


@dataclass(frozen=True)
class Coding:
    """What the codes of an event column were taken to mean.

    Attributes
    ----------
    event
        The codes of the event that is modelled.
    other
        The rest, all of which end the time at risk.
    competing
        Those of the rest that may be events of another kind.
    """

    event: tuple[str, ...] = ()
    other: tuple[str, ...] = ()
    competing: tuple[str, ...] = ()

    @property
    def cause_specific(self) -> bool:
        """Whether follow-up could end in more than the two usual ways."""
        return len(self.other) > 1 or bool(self.competing)


def read_event_codes(
    column: pd.Series, event_value: Codes, censored_value: Codes
) -> tuple[Booleans, Booleans, Coding]:
    """Return the rows that had the event, the rows that are blank, and the coding."""
    coded = code(column)
    if len(coded.distinct) > _MOST_CODES:
        raise InputError(
            "{column!r} has {distinct_count:,} different values, so it cannot be a column of "
            "event codes. Check {@event}.",
            column=column.name,
            distinct_count=len(coded.distinct),
        )
    given = {"event_value": event_value, "censored_value": censored_value}
    refuse_missing_words(
        coded,
        "If it is a real code, list it in {@event_value} or {@censored_value}.",
        declared=[
            key for k, codes in given.items() if codes is not None for key in _given(codes, k)
        ],
    )
    keys = _keys(coded.distinct.tolist())
    found = sorted(set(keys) - {""})
    if event_value is None:
        if censored_value is not None:
            raise InputError("{@censored_value} needs {@event_value} too. Give the event's code.")
        refuse_rows(
            coded.spread([key not in {"", *_EVENT, *_NO_EVENT} for key in keys], False),
            "{column!r} has the codes {found}. It is not 0/1, a boolean or yes/no",
            "Say which code is the event with {@event_value}, since that is never guessed.",
            column,
            column=column.name,
            found=listing(found, 10),
        )
        coding, event = Coding(), _EVENT
    else:
        coding = _declared(found, event_value, censored_value, str(column.name))
        event = set(coding.event)
    had_event = coded.spread(np.array([key in event for key in keys], dtype=bool), False)
    return had_event, coded.blank(), coding


def _declared(found: list[str], event_value: Codes, censored_value: Codes, name: str) -> Coding:
    event = _given(event_value, "event_value")
    censored = [] if censored_value is None else _given(censored_value, "censored_value")
    if absent := [key for key in event if key not in found]:
        raise InputError(
            "{@event_value} has {absent}, but {name!r} holds only {found}. Use one of those or, "
            "if nobody had the event, a column of zeros.",
            absent=listing(absent),
            name=name,
            found=listing(found, 10),
        )
    if both := [key for key in censored if key in event]:
        raise InputError(
            "{both} is in both {@event_value} and {@censored_value}.", both=listing(both)
        )
    other = tuple(key for key in found if key not in event)
    # A lone other code is censoring, unless the user gave censoring a different one.
    competing = [key for key in other if key not in censored] if censored or other[1:] else []
    return Coding(tuple(event), other, tuple(competing))


def _given(value: Any, name: str) -> list[str]:
    values = list(value) if pd.api.types.is_list_like(value) else [value]
    plain = all(pd.api.types.is_scalar(item) and not pd.isna(item) for item in values)
    if not values or not plain or isinstance(value, dict):
        raise InputError(
            "{argument} must be one code or a list of codes, not {value!r}.",
            argument=Argument(name),
            value=value,
        )
    return list(dict.fromkeys(_keys(values)))


def _keys(values: list[Any]) -> list[str]:
    """Spell codes one way, so that 2, 2.0 and "2.0" agree, as do "Died" and "died "."""
    texts = [label_text(value).strip().casefold() for value in values]
    numbers = as_numbers(pd.Index(texts, dtype="str"))
    return [t if np.isnan(n) else label_text(float(n)) for t, n in zip(texts, numbers, strict=True)]
