"""Format the package's messages with the command line's options in place of arguments."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from epikinetics_py.cli.option_values import NONE, SKIP
from epikinetics_py.cli.options import flag, option_names
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.messages import PYTHON, Argument, Wording, format_message

_SWITCHES = {
    ("exposure", None): "--no-exposure",
    ("noise_by_biomarker", False): "--no-noise-by-biomarker",
    ("covariates_by_biomarker", False): "--no-covariates-by-biomarker",
    ("overwrite", True): "--force",
    ("summary", False): "--no-summary",
}
_PRIORS = {
    *(name for curve in CURVES.values() for name in curve.parameters),
    *("participant_sd", "covariate_sd", "observation_sd", "observation_sd_floor"),
    *("log_baseline_hazard", "log_hazard_ratio", "log_hazard_ratio_per_doubling", "by_column"),
}


@dataclass(frozen=True)
class CommandLineFormatter:
    """Writes ``--lower-limit 40``. ``renamed`` maps arguments whose options have other names."""

    renamed: Mapping[str, str] = field(default_factory=dict)

    def format_argument(self, argument: Argument) -> str:
        """Write an argument as it is typed in a shell, or as in Python if it has no option."""
        name, value = self.renamed.get(argument.name, argument.name), argument.value
        for (switched, setting), switch in _SWITCHES.items():
            if name == switched and value is setting:
                return switch
        if name in _PRIORS:
            return f"--priors {'.'.join(map(str, [name, *argument.keys]))}"
        if name not in option_names():
            return PYTHON.format_argument(argument)
        if not argument.has_value or value is True:
            return " for ".join([flag(name), *map(repr, argument.keys)])
        return " ".join(f"{flag(name)} {shlex.quote(text)}" for text in _format_values(name, value))

    def select_template(self, wording: Wording) -> str:
        """Return the template for the command line."""
        return wording.command_line


COMMAND_LINE = CommandLineFormatter()


def for_command_line(text: str) -> str:
    """Format a `Message` for the command line. Plain text is returned unchanged."""
    return format_message(text, COMMAND_LINE)


def reworded_facts(facts: Mapping[str, str]) -> dict[str, str]:
    """Format the messages among labelled facts for the command line."""
    return {label: for_command_line(fact) for label, fact in facts.items()}


def _format_values(name: str, value: Any) -> list[str]:
    """Write a value as it would be typed, once for each use of its option."""
    if isinstance(value, dict):
        absent = SKIP if name == "codes" else NONE
        return [f"{key}={absent if item is None else item}" for key, item in value.items()]
    if isinstance(value, list):
        return [",".join(map(str, value)) or NONE]
    return [NONE if value is None or value is False else str(value)]
