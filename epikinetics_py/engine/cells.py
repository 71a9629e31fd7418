"""Single values of a table as JSON, with their types. Reading one never runs code."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from epikinetics_py.errors import InputError

_READERS: dict[str, Callable[..., object]] = {
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "bytes": bytes.fromhex,
    "date": dt.date.fromisoformat,
    "datetime": lambda *parts: _timestamp(*parts).to_pydatetime(),
    "decimal": Decimal,
    "interval": lambda left, right, closed: pd.Interval(from_json(left), from_json(right), closed),
    "numpy": lambda dtype, value: np.array(value, dtype=dtype)[()],
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "time": dt.time.fromisoformat,
    "timedelta": dt.timedelta,
    "Timedelta": lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    "Timestamp": lambda *parts: _timestamp(*parts),
    "tuple": lambda *items: tuple(map(from_json, items)),
    "uuid": UUID,
}


def to_json(value: object) -> Any:
    """Text, numbers, booleans and None stand for themselves; others are ``[type, *parts]``."""
    if value is pd.NA or value is pd.NaT:
        return ["NA" if value is pd.NA else "NaT"]
    match value:
        case np.datetime64() | np.timedelta64():
            return ["numpy", value.dtype.name, int(value.astype(np.int64))]
        case np.bool_() | np.integer() | np.floating():
            return ["numpy", value.dtype.name, value.item()]
        case None | str() | int() | float():
            return value
        case dt.datetime():
            kind = "Timestamp" if isinstance(value, pd.Timestamp) else "datetime"
            unit = pd.Timestamp(value).unit
            zone = getattr(value.tzinfo, "key", getattr(value.tzinfo, "zone", None))  # or pytz's
            return [kind, value.isoformat(), unit, zone]
        case dt.date() | dt.time():
            return ["date" if isinstance(value, dt.date) else "time", value.isoformat()]
        case pd.Timedelta():
            return ["Timedelta", int(value.to_timedelta64().astype(np.int64)), value.unit]
        case dt.timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case pd.Interval():
            return ["interval", to_json(value.left), to_json(value.right), value.closed]
        case pd.Period():
            return ["period", value.ordinal, value.freqstr]
        case Decimal() | UUID():
            return ["decimal" if isinstance(value, Decimal) else "uuid", str(value)]
        case bytes():
            return ["bytes", value.hex()]
        case tuple():
            return ["tuple", *map(to_json, value)]
    raise InputError(
        "it holds {value!r}, a {type_name}. Use text, numbers or dates instead.",
        value=value,
        type_name=type(value).__name__,
    )


def from_json(stored: Any) -> Any:
    """The inverse of `to_json`."""
    return _READERS[stored[0]](*stored[1:]) if isinstance(stored, list) else stored


def _timestamp(text: str, unit: Any, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(ZoneInfo(zone)) if zone else moment
