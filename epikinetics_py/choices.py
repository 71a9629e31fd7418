"""The record of an option that was left at ``"auto"`` and decided from the data."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

AUTO = "auto"


@dataclass(frozen=True)
class Choice:
    """The value that the data selected for an option, and the evidence for it.

    Attributes
    ----------
    option
        The name of the argument.
    value
        The argument's value that gives the same model, in JSON's types.
    evidence
        One sentence on what in the data decided it.

    Examples
    --------
    >>> print(Choice("noise_by_biomarker", True, "The noise SDs are about 0.2 and 0.9."))
    noise_by_biomarker=True. The noise SDs are about 0.2 and 0.9.
    """

    option: str
    value: Any
    evidence: str

    def __post_init__(self) -> None:
        # A tuple becomes a list now, so that a loaded record equals the one that was saved.
        object.__setattr__(self, "value", json.loads(json.dumps(self.value, allow_nan=False)))
        object.__setattr__(self, "evidence", str(self.evidence))

    def __str__(self) -> str:
        return f"{self.option}={self.value!r}. {self.evidence}"


Choices = tuple[Choice, ...]


def encode_choices(choices: Iterable[Choice]) -> list[dict[str, Any]]:
    """Return the entry ``"choices"`` of a saved fit's metadata."""
    return [asdict(choice) for choice in choices]


def decode_choices(metadata: Mapping[str, Any]) -> Choices:
    """Restore the entry ``"choices"`` of a saved fit's metadata. Older fits have none."""
    return tuple(Choice(**record) for record in metadata.get("choices", ()))


def format_choices(choices: Iterable[Choice]) -> dict[str, str]:
    """Return one labelled line for each choice, to add to a `Displayed` object's fields."""
    return {
        f"Auto {choice.option}": f"{format_choice_value(choice.value)}. {choice.evidence}"
        for choice in choices
    }


def format_choice_value(value: Any) -> str:
    """Write a choice's value in a form that suits both Python and the command line."""
    match value:
        case bool():
            return "yes" if value else "no"
        case None | []:
            return "none"
        case float():
            return f"{value:.10g}"
        case list():
            return ", ".join(map(format_choice_value, value))
        case dict():
            return ", ".join(f"{key}={format_choice_value(item)}" for key, item in value.items())
    return str(value)
