"""What a design study asks of each fit: one number, with its interval."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from epikinetics_py.checks import check_entries, check_number
from epikinetics_py.engine.fit import posterior_draws
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import listing
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.studies.candidates import named

Asked = str | Callable[[KineticsFit], Any]

_SUMMARY = ("median", "lower", "upper")
_NO_DIFFERENCE = {"ratio": 1.0, "difference": 0.0}


class Reading(NamedTuple):
    """An answer's median and interval, and the value that means no effect, or else NaN."""

    median: float
    lower: float
    upper: float
    null: float


@dataclass(frozen=True)
class Question:
    """A parameter's label or a function of a fit, and any null value that the user gave."""

    name: str
    asked: Asked
    null: float | None

    def of(self, fit: KineticsFit) -> Reading:
        reading = self._read(fit)
        if np.isnan(reading[:3]).any():
            raise InputError("The answer {name!r} is NaN.", name=self.name)
        return reading if self.null is None else reading._replace(null=self.null)

    def _read(self, fit: KineticsFit) -> Reading:
        if isinstance(self.asked, str):
            draws = posterior_draws(fit, self.asked)
            if draws.shape[1] > 1:
                raise InputError(
                    "The answer {asked!r} has several elements. Choose one of {columns}.",
                    asked=self.asked,
                    columns=", ".join(map(repr, draws.columns[:8])),
                )
            return self._of_draws(draws, fit, 0 if self.asked.startswith("beta_") else np.nan)
        result = self.asked(fit)
        if isinstance(getattr(result, "data", None), pd.DataFrame):
            result = result.data
        if isinstance(result, pd.Series) and set(_SUMMARY) <= set(result.index):
            result = result.to_frame().T
        if not isinstance(result, pd.DataFrame) or result.shape[1] == 1:
            return self._of_draws(result, fit, np.nan)
        by_draw = {"draw", "estimate"} <= set(result)
        if not by_draw and not set(_SUMMARY) <= set(result):
            raise self._unreadable(f"a table with the columns {listing(list(result))}")
        rows = result[result["draw"] == result["draw"].min()] if by_draw else result
        if len(rows) != 1:
            raise InputError(
                "The answer {name!r} must be one quantity, but has {row_count:,}. Choose one row, "
                "as with `.data.query(...)`:\n{table}",
                name=self.name,
                row_count=len(rows),
                table=rows.head(8).to_string(max_cols=8),
            )
        row = rows.iloc[0]
        null = _NO_DIFFERENCE.get(row.get("measure", ""), np.nan)
        if by_draw:
            return self._of_draws(result["estimate"], fit, null)
        return Reading(float(row["median"]), float(row["lower"]), float(row["upper"]), null)

    def _of_draws(self, given: Any, fit: KineticsFit, null: float) -> Reading:
        draws = np.asarray(given)
        if draws.dtype.kind not in "biuf" or not 1 < draws.size <= fit.posterior.size:
            raise self._unreadable(f"a {type(given).__name__} of shape {draws.shape}")
        if draws.size not in (len(draws), fit.posterior.size):  # (chain, draw) is one quantity too.
            raise self._unreadable(f"an array of shape {draws.shape}")
        summary = summarise_in_place(draws.astype(float).reshape(1, -1), (0.025, 0.975))
        return Reading(summary["median"][0], summary["lower"][0], summary["upper"][0], null)

    def _unreadable(self, found: str) -> InputError:
        return InputError(
            "The answer {name!r} gave {found}. It must give a number for each draw, or one row "
            "with `median`, `lower` and `upper`.",
            name=self.name,
            found=found,
        )


def questions(answer: Any, null: Any) -> list[Question]:
    """Read `design_study`'s ``answer`` and ``null``."""
    if isinstance(answer, Mapping):
        asked = named(answer, "answer")
    else:
        name = answer if isinstance(answer, str) else getattr(answer, "__name__", "")
        asked = {name if name and name != "<lambda>" else "answer": answer}
    for one in asked.values():
        if not (isinstance(one, str) or callable(one)):
            raise InputError(
                "{@answer} must be a parameter's label, a function of a fit, or a mapping from "
                "names to those, not a {type_name}.",
                type_name=type(one).__name__,
            )
    if null is None or isinstance(null, Mapping):
        nulls = check_entries(null, "null", asked)
    elif len(asked) == 1:
        nulls = dict.fromkeys(asked, null)
    else:
        raise InputError(
            "With several answers, give {@null} by name, as in {{{name!r}: {null!r}}}.",
            name=next(iter(asked)),
            null=null,
        )
    return [
        Question(name, one, check_number(nulls[name], "null") if name in nulls else None)
        for name, one in asked.items()
    ]
