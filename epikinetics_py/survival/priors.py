"""The priors of the survival model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_entries, check_number, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Display, Displayed, Fields
from epikinetics_py.messages import Argument, Wording, to_argument

Normal = Sequence[float] | Mapping[str, float] | None

DEFAULT_SD = 2.5


@dataclass(frozen=True, repr=False)
class SurvivalPriors(Displayed):
    """Independent Normal priors, each a mean and an SD. Make them with `survival_priors`.

    Logs are natural, and the baseline hazard is in events per unit of the data's time.

    Attributes
    ----------
    log_baseline_hazard
        For every period. A mean of None stands for the log of the data's crude event rate.
    log_hazard_ratio
        For every design column that is not in ``by_column``.
    by_column
        For single design columns, by label.

    Examples
    --------
    >>> survival_priors(log_hazard_ratio={"sd": 1}).log_hazard_ratio
    (0.0, 1.0)
    """

    log_baseline_hazard: tuple[float | None, float]
    log_hazard_ratio: tuple[float, float]
    by_column: Mapping[str, tuple[float, float]]

    def normals(self, crude_rate: float, periods: int, labels: Sequence[str]) -> Floats:
        """The means and SDs (2, parameter) of the log baseline hazards, then the log ratios."""
        mean, sd = self.log_baseline_hazard
        baseline = (np.log(crude_rate) if mean is None else mean, sd)
        ratios = [self.by_column.get(label, self.log_hazard_ratio) for label in labels]
        return np.array([baseline] * periods + ratios).T

    def facts(self) -> dict[str, str]:
        """Each prior as labelled text."""
        ratios = {f"log_hazard_ratio[{label}]": pair for label, pair in self.by_column.items()}
        pairs = {
            "log_baseline_hazard": self.log_baseline_hazard,
            "log_hazard_ratio": self.log_hazard_ratio,
            **ratios,
        }
        return {
            name: f"Normal({'log of the crude rate' if mean is None else f'{mean:g}'}, {sd:g})"
            for name, (mean, sd) in pairs.items()
        }

    def to_record(self) -> dict[str, Any]:
        """Describe the priors in JSON's types. ``survival_priors(**record)`` restores them."""
        mean, sd = self.log_baseline_hazard
        return {
            "log_baseline_hazard": {"sd": sd} if mean is None else [mean, sd],
            "log_hazard_ratio": list(self.log_hazard_ratio),
            "by_column": {label: list(pair) for label, pair in self.by_column.items()},
        }

    def _display(self) -> Display:
        return "Survival priors", self.facts()


def survival_priors(
    *,
    log_baseline_hazard: Normal = None,
    log_hazard_ratio: Normal = None,
    by_column: Mapping[str, Normal] | None = None,
) -> SurvivalPriors:
    """Set the priors of `fit_survival`. Whatever is left out keeps its default.

    Each is Normal, and is given as ``(mean, sd)`` or as a mapping with either of those names.

    Parameters
    ----------
    log_baseline_hazard
        The natural log of each period's hazard, in events per unit of time, for the reference
        group with numeric covariates at their means. By default it is centred on the data's crude
        event rate with an SD of 2.5, and so does not depend on the unit of time.
    log_hazard_ratio
        For each design column: against the reference level, or per SD of a numeric covariate.
        Default (0, 2.5).
    by_column
        Other priors for some of those columns, by their labels, such as ``"arm=vaccine"``.

    Examples
    --------
    >>> survival_priors(log_baseline_hazard={"sd": 10}, log_hazard_ratio=(0, 10)).log_hazard_ratio
    (0.0, 10.0)
    """
    if by_column is not None and not isinstance(by_column, Mapping):
        raise InputError(
            "{@by_column} must be a mapping, as in {{'arm=vaccine': (0, 1)}}, not {by_column!r}.",
            by_column=by_column,
        )
    ratio = read_normal(log_hazard_ratio, "log_hazard_ratio", (0.0, DEFAULT_SD))
    own = {
        k: read_normal(v, to_argument("by_column", k), ratio) for k, v in (by_column or {}).items()
    }
    baseline = read_normal(log_baseline_hazard, "log_baseline_hazard", (None, DEFAULT_SD))
    return SurvivalPriors(baseline, ratio, Fields(own))


def read_normal(given: Any, name: str | Argument, default: tuple[Any, float]) -> tuple[Any, float]:
    """Read a mean and an SD, given as a pair or by name."""
    if given is not None and not isinstance(given, Mapping):
        if np.ndim(given) != 1 or len(given) != 2:
            raise InputError(
                "{argument} must be {form}, not {given!r}.",
                argument=to_argument(name),
                given=given,
                form=Wording(
                    "(mean, sd), or as in {{'sd': 10}}", "MEAN,SD, or one by name, as in .sd=10"
                ),
            )
        given = dict(zip(("mean", "sd"), check_sequence(given, name), strict=True))
    entries = check_entries(given, name, ("mean", "sd"))
    mean = (
        check_number(entries["mean"], to_argument(name, "mean"))
        if "mean" in entries
        else default[0]
    )
    return mean, check_number(entries.get("sd", default[1]), to_argument(name, "sd"), above=0)
