"""Words and numbers as they appear on a plot."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

_MOST_LINES = 6


def plain(text: object, width: int | None = None) -> str:
    """Make text draw as it is written, wrapping each line at ``width`` characters.

    Matplotlib would otherwise typeset ``$a_b$`` as mathematics. Text too long for any plot ends
    in an ellipsis.
    """
    lines = str(text).expandtabs(1).splitlines()
    if width is not None:
        lines = ["\n".join(_wrapped(line, max(width, 8))) for line in lines]
    return "\n".join(lines).replace("$", r"\$")


def _wrapped(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(text, width, max_lines=_MOST_LINES, placeholder="…")
    if len(lines) > 1 and " " not in lines[-1] and text.rstrip().endswith(f" {lines[-1]}"):
        # A word alone on the last line takes two more down with it, if they can be spared.
        above, *moved = lines[-2].rsplit(" ", 2)
        last = " ".join([*moved, lines[-1]])
        if len(last) <= len(above):
            lines[-2:] = above, last
    return lines


def characters(inches: float, points: float) -> int:
    """Estimate how many characters of ordinary text fit across a width, at a font size."""
    return int(inches * 72 / (0.58 * points))


def number_labels(values: Iterable[Any]) -> list[str]:
    """Write numbers as a lab would: 2,560 and 0.0625, with exponents only at the extremes."""
    return [re.sub("^-", "\N{MINUS SIGN}", _number(value + 0.0)) for value in values]


def _number(value: float) -> str:
    if value and not 1e-4 <= abs(value) < 1e9:
        return np.format_float_scientific(value, precision=1, trim="-", exp_digits=1)
    if abs(value) >= 1:
        return f"{value:,.3f}".rstrip("0").rstrip(".")
    return f"{value:.3g}"


def interval_name(probs: tuple[float, float]) -> str:
    """Name an interval by its coverage, and by its ends too if its tails differ."""
    lower, upper = probs
    name = f"{100 * (upper - lower):.4g}% interval"
    return (
        name if np.isclose(lower, 1 - upper) else f"{name} ({100 * lower:g}% to {100 * upper:g}%)"
    )
