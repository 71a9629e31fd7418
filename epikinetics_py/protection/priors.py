"""The priors of the joint model's hazard."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from epikinetics_py.checks import check_number, is_number
from epikinetics_py.fields import Display
from epikinetics_py.survival.priors import Normal, SurvivalPriors, read_normal, survival_priors

PER_DOUBLING = "log_hazard_ratio_per_doubling"
DEFAULT_PER_DOUBLING = (0.0, 1.0)


@dataclass(frozen=True, repr=False)
class ProtectionPriors(SurvivalPriors):
    """A survival model's priors, and one for the titre. Make them with `protection_priors`.

    Logs are natural, and the baseline hazard is in infections per day.

    Attributes
    ----------
    log_hazard_ratio_per_doubling
        A mean and an SD, or the one number at which it is fixed.

    Examples
    --------
    >>> protection_priors().log_hazard_ratio_per_doubling
    (0.0, 1.0)
    """

    log_hazard_ratio_per_doubling: tuple[float, float] | float = DEFAULT_PER_DOUBLING

    def facts(self) -> dict[str, str]:
        """Each prior as labelled text."""
        own = self.log_hazard_ratio_per_doubling
        text = "Normal({:g}, {:g})".format(*own) if isinstance(own, tuple) else f"fixed at {own:g}"
        return super().facts() | {PER_DOUBLING: text}

    def to_record(self) -> dict[str, Any]:
        """Describe the priors in JSON's types. ``protection_priors(**record)`` restores them."""
        own = self.log_hazard_ratio_per_doubling
        return super().to_record() | {PER_DOUBLING: list(own) if isinstance(own, tuple) else own}

    def _display(self) -> Display:
        return "Protection priors", self.facts()


def protection_priors(
    *,
    log_hazard_ratio_per_doubling: Normal | float = None,
    log_baseline_hazard: Normal = None,
    log_hazard_ratio: Normal = None,
    by_column: Mapping[str, Normal] | None = None,
) -> ProtectionPriors:
    """Set the priors of the hazard in `fit_protection`. Whatever is left out keeps its default.

    The curve's priors are those given to `prepare_data`.

    Parameters
    ----------
    log_hazard_ratio_per_doubling
        The natural log of the factor by which a doubling of the titre multiplies the hazard, as
        ``(mean, sd)`` or a mapping with either of those names. The default, (0, 1), puts 95% on
        factors from 0.14 to 7. One number fixes it, so 0 means that titres have no effect.
    log_baseline_hazard, log_hazard_ratio, by_column
        As in `survival_priors`. The baseline hazard is per day, at the data's ``centre_titre``.

    Examples
    --------
    >>> protection_priors(log_hazard_ratio_per_doubling={"sd": 0.5}).log_hazard_ratio_per_doubling
    (0.0, 0.5)
    """
    given = log_hazard_ratio_per_doubling
    shared = survival_priors(
        log_baseline_hazard=log_baseline_hazard,
        log_hazard_ratio=log_hazard_ratio,
        by_column=by_column,
    )
    return ProtectionPriors(
        **vars(shared),
        log_hazard_ratio_per_doubling=check_number(given, PER_DOUBLING)
        if is_number(given)
        else read_normal(given, PER_DOUBLING, DEFAULT_PER_DOUBLING),
    )
