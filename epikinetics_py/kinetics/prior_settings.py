"""The numbers that make up priors, one at a time: the defaults, and those that a user gives."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from epikinetics_py.checks import check_entries, check_number, check_sequence
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text
from epikinetics_py.kinetics.curve import CURVES, Curve
from epikinetics_py.messages import Argument, Wording, to_argument

KINDS = ("mean", "sd", "participant_sd", "covariate_sd")
NOISE = "observation_sd"
FLOOR = "observation_sd_floor"

# The first six are R's. The rest imply about the same range of levels over the first year.
DEFAULTS = {
    "baseline": (6.0, 2.0, 0.75, 0.5),
    "time_to_peak": (10.0, 5.0, 0.35, 0.35),
    "waning_duration": (50.0, 20.0, 0.5, 0.5),
    "boost_rate": (0.25, 0.1, 0.35, 0.35),
    "early_waning_rate": (0.02, 0.01, 0.5, 0.5),
    "late_waning_rate": (0.002, 0.005, 0.75, 0.75),
    "waning_rate": (0.008, 0.005, 0.5, 0.5),
    "waning_exponent": (0.65, 0.3, 0.5, 0.5),
    "waning_scale": (35.0, 20.0, 0.5, 0.5),
}
DEFAULT_NOISE = 1.0
# In log2 units. A noise scale below 1 reduces it in proportion, so that the scale is obeyed.
DEFAULT_FLOOR = 0.25


class Setting(NamedTuple):
    """Which number is meant. With no ``biomarker``, it is meant for all that have no other."""

    kind: str  # one of KINDS, NOISE or FLOOR
    parameter: str | None = None
    biomarker: str | None = None

    @property
    def argument(self) -> Argument:
        """The argument of `epikinetics_priors` that sets it."""
        if self.kind in ("mean", "sd"):
            name, *keys = self.parameter, self.biomarker, self.kind
        else:
            name, *keys = self
        return to_argument(str(name), *(key for key in keys if key is not None))

    def checked(self, value: object) -> float:
        if self.kind == FLOOR:
            return check_number(value, str(self), at_least=0)
        if self.kind != "mean":
            return check_number(value, self.argument, above=0)
        return check_number(
            value, self.argument, at_least=None if self.parameter == "baseline" else 0
        )


Settings = dict[Setting, float]


def settings_from(
    rows: Mapping[str, Iterable[float]], noise: float, curve: Curve, biomarker: str | None = None
) -> Settings:
    """Take the curve's parameters from a table like `DEFAULTS`."""
    return {
        Setting(kind, name, biomarker): value
        for name in curve.parameters
        for kind, value in zip(KINDS, rows[name], strict=True)
    } | {Setting(NOISE, None, biomarker): noise}


def overlaid(under: Settings, over: Settings) -> Settings:
    """Lay settings over others. One for all biomarkers hides those beneath it for single ones."""
    return {k: v for k, v in under.items() if k._replace(biomarker=None) not in over} | over


def curves_with(settings: Iterable[Setting]) -> list[Curve]:
    """Return the curves that have every parameter that is named."""
    named = {key.parameter for key in settings} - {None}
    return [curve for curve in CURVES.values() if named <= set(curve.parameters)]


def check_curve(settings: Iterable[Setting], curve: Curve) -> None:
    """Refuse a prior on a parameter that the curve lacks."""
    for key in settings:
        if key.parameter not in (None, *curve.parameters):
            raise InputError(
                "{@priors} sets {parameter!r}, which belongs to {curve}. With {chosen_curve} the "
                "parameters are {parameters}. Leave that prior out, or change the curve.",
                curve=Argument("curve", curves_with([key])[0].name),
                chosen_curve=Argument("curve", curve.name),
                parameter=key.parameter,
                parameters=", ".join(curve.parameters),
            )


def read_settings(
    population: Mapping[str, Any], participant_sd: Any, covariate_sd: Any, noise: Mapping[str, Any]
) -> Settings:
    """Check the arguments of `epikinetics_priors`, and take them apart."""
    found = [item for name, given in population.items() for item in _normals(name, given)]
    for kind, scales in (("participant_sd", participant_sd), ("covariate_sd", covariate_sd)):
        for name, given in check_entries(scales, kind, DEFAULTS).items():
            found += _scales(Setting(kind, name), given)
    for kind, given in noise.items():
        if given is not None:
            found += _scales(Setting(kind), given)
    settings: Settings = {}
    for key, value in found:
        if key in settings:
            raise InputError("{argument} is given more than once. Keep one.", argument=key.argument)
        settings[key] = key.checked(value)
    if not curves_with(settings):
        own = dict.fromkeys(key.parameter for key in settings if len(curves_with([key])) == 1)
        raise InputError(
            "No one curve has all of {own}. Set only the parameters of the curve that you will "
            "fit.",
            own=", ".join(map(repr, own)),
        )
    return settings


def _is_named(given: Any) -> bool:
    if isinstance(given, pd.Series):
        return given.index.dtype.kind != "i" or given.dtype.kind == "O"
    return isinstance(given, Mapping)


def _normals(name: str, given: Any, biomarker: str | None = None) -> Iterator[tuple[Setting, Any]]:
    if given is None:
        return
    argument = Argument(name) if biomarker is None else to_argument(name, biomarker)
    mean, sd, *_ = DEFAULTS[name]
    if not _is_named(given):
        if not pd.api.types.is_list_like(given) or len(check_sequence(given, argument)) != 2:
            raise InputError(
                "{argument} must be a mean and an SD, as in {pair}, or either by name, as in "
                "{part}, not {given!r}.",
                argument=argument,
                mean=mean,
                sd=sd,
                given=given,
                pair=Wording("({mean:g}, {sd:g})", "--priors {name}={mean:g},{sd:g}"),
                part=Wording("{{'mean': {mean:g}}}", "--priors {name}.mean={mean:g}"),
                name=name,
            )
        given = dict(zip(("mean", "sd"), (*given,), strict=True))
        yield from ((Setting(kind, name, biomarker), value) for kind, value in given.items())
        return
    for key, value in given.items():
        # The value tells a biomarker from a part of the pair, so one may be called "mean" or "sd".
        if biomarker is None and pd.api.types.is_list_like(value):
            yield from _normals(name, value, label_text(key))
        elif key in ("mean", "sd"):
            yield Setting(key, name, biomarker), value
        else:
            raise InputError(
                "{argument} has an entry {key!r}, but takes only 'mean', 'sd', or a biomarker "
                "with both, as in {{{biomarker!r}: ({mean:g}, {sd:g})}}.",
                argument=argument,
                key=key,
                biomarker=biomarker or key,
                mean=mean,
                sd=sd,
            )


def _scales(key: Setting, given: Any) -> list[tuple[Setting, Any]]:
    if not hasattr(given, "items"):
        return [(key, given)]
    return [(key._replace(biomarker=label_text(label)), value) for label, value in given.items()]
