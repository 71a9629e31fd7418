"""The priors of the kinetics model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

import pandas as pd

from epikinetics_py.checks import check_choice, check_flag
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Displayed, Fields, as_text
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.kinetics.curve import CURVES, Curve
from epikinetics_py.kinetics.prior_settings import (
    DEFAULT_FLOOR,
    DEFAULT_NOISE,
    DEFAULTS,
    FLOOR,
    KINDS,
    NOISE,
    Setting,
    Settings,
    check_curve,
    curves_with,
    read_settings,
    settings_from,
)

if TYPE_CHECKING:
    from plotnine import ggplot

Pair = Sequence[float] | Mapping[Any, float | Sequence[float] | Mapping[str, float]] | None
Scale = float | Mapping[Any, float]

OTHERS = "(any other)"


@dataclass(frozen=True, repr=False)
class Priors(Displayed):
    """Independent priors. Make them with `epikinetics_priors`, or read `PreparedData.priors`.

    Levels are in log2 units, times in days, and rates in log2 units a day.

    Attributes
    ----------
    population
        Each population parameter's Normal mean and SD, before any truncation at 0.
    participant_sd
        The half-Normal scale of each parameter's SD between participants.
    covariate_sd
        The Normal SD of each parameter's covariate effects.
    observation_sd
        The half-Normal scale of the noise SD, in log2 units.
    by_biomarker
        The priors of biomarkers that have their own, for which the four above do not hold.
        `for_biomarker` and `summary` always give those that do.
    adaptive
        Whether the numbers were adapted to data.
    observation_sd_floor
        The noise SD below which its prior density falls rapidly to 0. With 0 it is half-Normal.
    chosen
        The numbers that were passed to `epikinetics_priors`, while the rest still await a curve
        and biomarkers. It is None once every number is settled.

    Examples
    --------
    >>> epikinetics_priors(time_to_peak=(14, 3)).population["time_to_peak"]
    (14.0, 3.0)
    """

    population: Mapping[str, tuple[float, float]]
    participant_sd: Mapping[str, float]
    covariate_sd: Mapping[str, float]
    observation_sd: float
    by_biomarker: Mapping[str, "Priors"] = field(default_factory=dict)
    adaptive: bool = False
    observation_sd_floor: float = 0.0  # Fits that were saved without one had none.
    chosen: Settings | None = field(default=None, init=False, compare=False)

    def __post_init__(self) -> None:
        pairs = {
            name: (Setting("mean", name).checked(mean), Setting("sd", name).checked(sd))
            for name, (mean, sd) in self.population.items()
        }
        object.__setattr__(self, "population", Fields(pairs))
        for kind in ("participant_sd", "covariate_sd"):
            given = getattr(self, kind)
            scales = {name: Setting(kind, name).checked(given.get(name)) for name in pairs}
            object.__setattr__(self, kind, Fields(scales))
        object.__setattr__(self, NOISE, Setting(NOISE).checked(self.observation_sd))
        object.__setattr__(self, FLOOR, Setting(FLOOR).checked(self.observation_sd_floor))
        each: Mapping[str, Any] = self.by_biomarker
        own = {k: v if isinstance(v, Priors) else Priors(**v) for k, v in each.items()}
        object.__setattr__(self, "by_biomarker", Fields(own))

    @property
    def curve(self) -> Curve:
        """The curve whose parameters these are."""
        for curve in CURVES.values():
            if set(curve.parameters) == set(self.population):
                return curve
        raise InputError("These priors match no curve. Make them with epikinetics_priors().")

    def for_biomarker(self, label: str) -> "Priors":
        """Return the priors that hold for one biomarker.

        Examples
        --------
        >>> epikinetics_priors(baseline={"IgA": (2, 1)}).for_biomarker("IgA").population["baseline"]
        (2.0, 1.0)
        """
        return self.by_biomarker.get(label_text(label), self)

    def for_curve(self, curve: str) -> "Priors":
        """Return the priors that ``prepare_data(curve=...)`` would make of these.

        Examples
        --------
        >>> "waning_exponent" in epikinetics_priors().for_curve("power_law").population
        True
        """
        shape = CURVES[check_choice(curve, "curve", CURVES)]
        if self.chosen is not None:
            return build_standard_priors(self.chosen, shape)
        check_curve([Setting("mean", name) for name in self.population], shape)
        return self

    def summary(self) -> pd.DataFrame:
        """Return the priors as a table, one row a parameter.

        Where they differ by biomarker it starts with ``biomarker``, and has those rows for each.

        Examples
        --------
        >>> table = epikinetics_priors().summary()
        """
        rows = [
            (label, name, *pair, own.participant_sd[name], own.covariate_sd[name])
            for label, own in self.distinct().items()
            for name, pair in own.population.items()
        ]
        numbers = ["population_mean", "population_sd", "participant_sd_scale", "covariate_sd"]
        table = pd.DataFrame(rows, columns=["biomarker", "parameter", *numbers])
        return table if self.by_biomarker else table.drop(columns="biomarker")

    def distinct(self) -> dict[str, "Priors"]:
        """Return the priors in force by biomarker, or under the label "" if all share them."""
        if not self.by_biomarker:
            return {"": self}
        return dict(self.by_biomarker) | ({} if self.chosen is None else {OTHERS: self})

    def plot(
        self,
        *,
        times: Iterable[float] | None = None,
        ndraws: int = 1000,
        probs: tuple[float, float] = (0.025, 0.975),
        reference_value: float = 1,
        scale: str = "model",
        seed: int | None = None,
    ) -> "ggplot":
        """Plot the median and pointwise band of curves drawn from the population priors.

        Biomarkers with their own priors get a panel each. ``times`` runs by default to 15 times
        the prior's time to peak, which is day 150 under the standard priors. ``scale`` is
        ``"model"`` for log2 units, or ``"response"`` for ``reference_value * 2**y``.

        Examples
        --------
        >>> epikinetics_priors().plot(times=range(366), seed=1).save("priors.png")  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.prior_plots import plot_priors

        return plot_priors(self, times, ndraws, probs, reference_value, scale, seed)

    def to_record(self) -> dict[str, Any]:
        """Describe the priors in JSON's types. ``Priors(**record)`` restores them."""
        return {
            "population": {name: list(pair) for name, pair in self.population.items()},
            "participant_sd": dict(self.participant_sd),
            "covariate_sd": dict(self.covariate_sd),
            "observation_sd": self.observation_sd,
            "by_biomarker": {label: own.to_record() for label, own in self.by_biomarker.items()},
            "adaptive": self.adaptive,
            FLOOR: self.observation_sd_floor,
        }

    def _display(self) -> tuple[str, dict[str, str], pd.DataFrame]:
        scales = {
            label: f"{own.observation_sd:g}"
            + f" and floor {own.observation_sd_floor:g}" * (own.observation_sd_floor > 0)
            for label, own in self.distinct().items()
        }
        noise = next(iter(scales.values()))
        if len(set(scales.values())) > 1:
            noise = ", ".join(f"{scale} for {label}" for label, scale in scales.items())
        title = "Kinetics priors" + ", adapted to the data" * self.adaptive
        return title, {"Observation SD": f"half-Normal with scale {noise}"}, self.summary()


@dataclass(frozen=True, repr=False)
class AdaptivePriors:
    """A request for priors that adapt to the data, apart from the ``chosen`` numbers.

    `prepare_data` turns it into `Priors`.

    Examples
    --------
    >>> cohort, request = simulate_cohort(seed=1), epikinetics_priors(adaptive=True)
    >>> prepare_data(cohort, lower_limit=20, upper_limit=1280, priors=request).priors.adaptive
    True
    """

    chosen: Settings

    def summary(self) -> NoReturn:
        """Refuse, since the numbers await the data."""
        raise InputError(
            "Adaptive priors have no numbers until they meet the data. Pass them to prepare_data, "
            "and look at the result's {@priors}."
        )

    def plot(self, **options: Any) -> NoReturn:
        """Refuse, as `summary` does."""
        self.summary()

    def __repr__(self) -> str:
        facts = {key.argument.path: f"{value:g}" for key, value in self.chosen.items()}
        rest = {"The rest" if facts else "Every number": "prepare_data adapts it to the data"}
        return as_text("Adaptive kinetics priors", facts | rest)


def assembled(
    settings: Settings, curve: Curve, biomarkers: Iterable[str], *, adaptive: bool = False
) -> Priors:
    """Make priors from a full set of settings, with an entry for each of ``biomarkers``."""

    def build_priors(label: str | None, by_biomarker: Mapping[str, Priors]) -> Priors:
        def value(kind: str, name: str | None) -> float:
            return settings.get(Setting(kind, name, label), settings[Setting(kind, name)])

        mean, sd, *scales = ({n: value(kind, n) for n in curve.parameters} for kind in KINDS)
        population, noise = {n: (mean[n], sd[n]) for n in mean}, value(NOISE, None)
        floor = settings.get(Setting(FLOOR), DEFAULT_FLOOR * min(noise, 1))
        floor = settings.get(Setting(FLOOR, None, label), floor)
        return Priors(population, scales[0], scales[1], noise, by_biomarker, adaptive, floor)

    return build_priors(None, {label: build_priors(label, {}) for label in biomarkers})


def build_standard_priors(chosen: Settings, curve: Curve) -> Priors:
    """Return the standard priors of a curve, apart from the ``chosen`` numbers."""
    check_curve(chosen, curve)
    labels = dict.fromkeys(key.biomarker for key in chosen if key.biomarker is not None)
    priors = assembled(settings_from(DEFAULTS, DEFAULT_NOISE, curve) | chosen, curve, labels)
    object.__setattr__(priors, "chosen", chosen)
    return priors


@overload
def epikinetics_priors(*, adaptive: Literal[False] = False, **entries: Any) -> Priors: ...
@overload
def epikinetics_priors(*, adaptive: bool, **entries: Any) -> Priors | AdaptivePriors: ...
def epikinetics_priors(  # type: ignore[misc]  # The overloads spare two copies of the names.
    *,
    adaptive: bool = False,
    baseline: Pair = None,
    time_to_peak: Pair = None,
    waning_duration: Pair = None,
    boost_rate: Pair = None,
    early_waning_rate: Pair = None,
    late_waning_rate: Pair = None,
    waning_rate: Pair = None,
    waning_exponent: Pair = None,
    waning_scale: Pair = None,
    participant_sd: Mapping[str, Scale] | None = None,
    covariate_sd: Mapping[str, Scale] | None = None,
    observation_sd: Scale | None = None,
    observation_sd_floor: Scale | None = None,
) -> Priors | AdaptivePriors:
    """Set the priors. Whatever is left out is standard, as in R, or adapts to the data.

    Each population prior is ``(mean, sd)``, or a mapping with either or both of those names. It
    is Normal, and truncated at 0 for every parameter but the baseline. Any prior may instead be a
    mapping by biomarker, as in ``baseline={"IgA": (2, 1)}`` or ``observation_sd={"IgA": 0.5}``.

    Parameters
    ----------
    adaptive
        Have `prepare_data` suit whatever is left out to each biomarker's scale and to the
        follow-up, weakly. The defaults below suit neutralising titres, with time in days.
    baseline
        The level at exposure, in log2 units. Default (6, 2).
    time_to_peak, waning_duration
        Days of rise, and then of early waning. Defaults (10, 5) and (50, 20).
    boost_rate, early_waning_rate, late_waning_rate
        In log2 units a day. Defaults (0.25, 0.1), (0.02, 0.01) and (0.002, 0.005).
    waning_rate
        For ``curve="one_slope"``, in log2 units a day. Default (0.008, 0.005).
    waning_exponent, waning_scale
        For ``curve="power_law"``. Defaults (0.65, 0.3), and (35, 20) days.
    participant_sd
        By parameter, the half-Normal scale of its SD between participants: in log2 units for
        the baseline, and on the natural-log scale for the others.
    covariate_sd
        By parameter, the Normal SD of a covariate's effect, on the same scales. For a numeric
        covariate this is the effect of one SD.
    observation_sd
        The half-Normal scale of the noise SD, in log2 units. Default 1.
    observation_sd_floor
        No assay is noiseless, so the density of a noise SD ``x`` is that half-Normal's times
        ``exp(-(floor / x)**2 / 2)``. Default 0.25, or a quarter of ``observation_sd`` if that is
        less. R's prior has 0.

    Examples
    --------
    >>> priors = epikinetics_priors(time_to_peak={"mean": 14}, baseline={"IgA": (2, 1)})
    >>> priors.population["time_to_peak"]
    (14.0, 5.0)
    >>> priors.for_biomarker("IgA").population["baseline"]
    (2.0, 1.0)
    """
    population = {
        "baseline": baseline,
        "time_to_peak": time_to_peak,
        "waning_duration": waning_duration,
        "boost_rate": boost_rate,
        "early_waning_rate": early_waning_rate,
        "late_waning_rate": late_waning_rate,
        "waning_rate": waning_rate,
        "waning_exponent": waning_exponent,
        "waning_scale": waning_scale,
    }
    noise = {NOISE: observation_sd, FLOOR: observation_sd_floor}
    chosen = read_settings(population, participant_sd, covariate_sd, noise)
    if check_flag(adaptive, "adaptive"):
        return AdaptivePriors(chosen)
    return build_standard_priors(chosen, curves_with(chosen)[0])
