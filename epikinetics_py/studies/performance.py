"""How well each design answers each question, over its replicates."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.checks import check_choice, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Displayed
from epikinetics_py.pandas_compat import copy_table
from epikinetics_py.studies.fits import Batch

if TYPE_CHECKING:
    from plotnine import ggplot

DESIGN = ["participants", "visits", "assay"]
MEASURES = {"power": "Power", "width": "Interval width", "bias": "Bias", "coverage": "Coverage"}
_SHARES = ("power", "coverage")


@dataclass(frozen=True, eq=False, repr=False)
class DesignStudy(Displayed):
    """The result of `design_study`.

    Widths and biases are in each answer's own unit. Power and coverage are shares, from 0 to 1.

    Attributes
    ----------
    fits
        Every replicate's fit, by (participants, visits, assay, replicate).

    Examples
    --------
    >>> study.data[["participants", "power", "width"]]  # doctest: +SKIP
    """

    fits: Batch
    _replicates: pd.DataFrame

    @property
    def seed(self) -> int:
        """The seed that repeats the study."""
        return self.fits.seed

    @property
    def status(self) -> pd.DataFrame:
        """What became of each fit. See `fit_many`."""
        return self.fits.status

    @property
    def replicates(self) -> pd.DataFrame:
        """A row for each answer, design and replicate, with its truth, estimate and ``status``."""
        return copy_table(self._replicates)

    @property
    def data(self) -> pd.DataFrame:
        """A row for each answer and design. docs/many-fits.md defines the columns."""
        return copy_table(self._data)

    def plot(self, measures: Any = None, *, answer: str | None = None) -> "ggplot":
        """Plot performance against sample size, with 95% Monte Carlo intervals.

        Parameters
        ----------
        measures
            One or more of ``"power"``, ``"width"``, ``"bias"`` and ``"coverage"``. By default, all.
        answer
            One answer's name. By default, all.

        Examples
        --------
        >>> study.plot(["power", "width"]).save("design.png")  # doctest: +SKIP
        """
        from epikinetics_py.plots.design import plot_performance
        from epikinetics_py.plots.style import Notes

        data, chosen = self._data, [measures] if isinstance(measures, str) else measures
        chosen = MEASURES if chosen is None else check_sequence(chosen, "measures")
        chosen = list(dict.fromkeys(check_choice(name, "measures", MEASURES) for name in chosen))
        if answer is not None:
            data = data[data["answer"] == check_choice(answer, "answer", data["answer"].unique())]
        answers = data["answer"].unique()
        varied = [name for name in DESIGN[1:] if data[name].nunique() > 1]
        keys = [" / ".join(row) for row in data[varied].to_numpy()]
        data = data.assign(key=pd.Categorical(keys, list(dict.fromkeys(keys))))
        parts = [
            _points(rows, name).assign(
                panel=f"{MEASURES[name]}\n{asked}" if len(answers) > 1 else MEASURES[name]
            )
            for asked, rows in data.groupby("answer", sort=False, observed=True)
            for name in chosen
        ]
        if not (parts := [part for part in parts if len(part)]):
            raise InputError("There is nothing to plot. Power needs a {@null}; see `.data`.")
        table = pd.concat(parts, ignore_index=True)
        caption = f"Bars are 95% Monte Carlo intervals. {self._facts()['Replicates']}."
        if np.isinf(data[chosen].to_numpy()).any():
            caption += " Infinite values are not shown."
        notes = Notes("Participants", "", answers[0] if len(answers) == 1 else "", caption=caption)
        return plot_performance(table, notes, row_of=len(chosen) if len(answers) > 1 else 1)

    @cached_property
    def _data(self) -> pd.DataFrame:
        keys = ["answer", *DESIGN]
        groups = self._replicates.groupby(keys, sort=False, observed=True)
        return pd.DataFrame(
            [dict(zip(keys, key, strict=True)) | _performance(rows) for key, rows in groups]
        )

    def _facts(self) -> dict[str, str]:
        rows = self._replicates
        each = [*DESIGN, "replicate"]
        unconverged, failed = (
            len(rows[rows["status"] == status].drop_duplicates(each))
            for status in ("unconverged", "failed")
        )
        trouble = [
            *([f"{unconverged:,} unconverged (included)"] if unconverged else []),
            *([f"{failed:,} failed (left out)"] if failed else []),
        ]
        return {
            "Shown": "means over replicates, with Monte Carlo standard errors in brackets",
            "Replicates": f"{rows['replicate'].max():,} replicates a design; "
            + (f"in all, {' and '.join(trouble)}" if trouble else "every fit converged"),
            "Seed": str(self.seed),
        }

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        data = self._data
        labels = [name for name in ("answer", *DESIGN) if data[name].nunique() > 1]
        shown = data[labels or DESIGN[:1]].assign(truth=data["truth"].map(_cell))
        for name in MEASURES:
            pairs = zip(data[name], data[f"{name}_mcse"], strict=True)
            shown[name] = [_cell(*pair, share=name in _SHARES) for pair in pairs]
        troubled = [name for name in ("unconverged", "failed") if data[name].any()]
        return "Design study", self._facts(), shown.join(data[troubled])


def _cell(value: float, mcse: float = np.nan, *, share: bool = False) -> str:
    def text(number: float, digits: int) -> str:
        if share:
            return f"{number:.0%}"
        return f"{number:,.0f}" if abs(number) >= 10 ** (digits - 1) else f"{number:.{digits}g}"

    if np.isnan(value):
        return ""
    return text(value, 3) + ("" if np.isnan(mcse) else f" ({text(mcse, 2)})")


def _performance(rows: pd.DataFrame) -> dict[str, Any]:
    counts = {name: int((rows["status"] == name).sum()) for name in ("unconverged", "failed")}
    used = rows[rows["status"] != "failed"]
    truth, median, lower, upper, null = (
        used[name].to_numpy(float) for name in ("truth", "median", "lower", "upper", "null")
    )
    typical = used["truth"].median()
    # Excluding the null on the wrong side is no success, unless no side is the right one.
    level = np.isclose(typical, null, rtol=1e-9, atol=1e-9)
    above, below = (typical > null) | level, (typical < null) | level
    detected = (above & (lower > null)) | (below & (upper < null))
    with np.errstate(invalid="ignore"):  # Two infinite times are equal, and differ by nothing.
        error = np.where(median == truth, 0, median - truth)
        width = np.where(upper == lower, 0, upper - lower)
    measures = {
        "power": _share(detected[~np.isnan(null)]),
        "width": _mean(width),
        "bias": _mean(error),
        "coverage": _share((lower <= truth) & (truth <= upper)),
    }
    row: dict[str, Any] = {"truth": typical, "null": rows["null"].max()}
    for name, (value, mcse) in measures.items():
        row |= {name: value, f"{name}_mcse": mcse}
    row |= {"median_width": pd.Series(width).median(), "rmse": _mean(error**2)[0] ** 0.5}
    row |= {name: used[name].mean() for name in ("measurements", "censored")}
    return row | {"replicates": len(used), **counts}


def _mean(values: Floats) -> tuple[float, float]:
    """The mean, and its Monte Carlo standard error."""
    with np.errstate(invalid="ignore"):
        mean = values.mean() if len(values) else np.nan
        return mean, values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.nan


def _share(successes: Booleans) -> tuple[float, float]:
    """The share, and Agresti and Coull's standard error, which is not 0 at 0% or 100%."""
    if not (count := len(successes)):
        return np.nan, np.nan
    adjusted = (successes.sum() + 2) / (count + 4)
    return successes.mean(), (adjusted * (1 - adjusted) / (count + 4)) ** 0.5


def _points(data: pd.DataFrame, measure: str) -> pd.DataFrame:
    """One measure's finite values with their Monte Carlo intervals, as the plot takes them."""
    from scipy.special import stdtrit

    data = data[np.isfinite(data[measure])]
    value, mcse, count = data[measure], data[f"{measure}_mcse"].fillna(0), data["replicates"]
    if measure in _SHARES:
        centre, reach = (value * count + 2) / (count + 4), 1.96 * mcse
        lower, upper = (centre - reach).clip(0, value), (centre + reach).clip(value, 1)
    else:
        reach = stdtrit(np.maximum(count - 1, 1), 0.975) * mcse
        lower, upper = (value - reach).clip(0 if measure == "width" else None), value + reach
    places: pd.DataFrame = data[["participants", "key"]]
    return places.assign(
        value=value,
        lower=lower,
        upper=upper,
        share=measure in _SHARES,
        target={"bias": 0, "coverage": 0.95}.get(measure, np.nan),
    )
