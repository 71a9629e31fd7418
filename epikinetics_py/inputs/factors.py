"""The factors of a formula: columns, and a short list of transforms of them.

A factor's text is parsed, checked against that list and then interpreted here. It is never
handed to ``eval``, so neither a command line nor a saved fit can run code through it.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import is_number
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import label_text

BARE_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
QUOTED = r"`[^`]+`|'[^']*'|\"[^\"]*\""
_TOKEN = re.compile(rf"{QUOTED}|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|{BARE_NAME}|\^")

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "I": np.positive,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_AS_CATEGORY = ("factor", "C", "relevel")
_ALLOWED = (
    "A formula may use columns; log, log2, log10, log1p, exp, sqrt, abs and scale of one number; "
    "arithmetic inside I(), as in I(age^2); factor(column); and relevel(column, ref='level'). "
    "Compute anything else as a column first."
)


@dataclass(frozen=True, eq=False)
class Factor:
    """A column, or a transform of columns.

    Attributes
    ----------
    text
        Its standard spelling in a formula.
    variables
        The columns that it reads.
    as_category
        Whether the formula asks for the column to be taken as categories.
    reference
        The reference level, if the formula names one.
    """

    text: str
    variables: tuple[str, ...]
    tree: ast.expr
    as_category: bool = False
    reference: str | None = None

    @property
    def is_column(self) -> bool:
        """Say whether this is a column with no transform."""
        return isinstance(self.tree, ast.Name)

    @property
    def name(self) -> str:
        """Its name in tables."""
        return self.variables[0] if self.is_column else self.text

    def evaluate(self, table: pd.DataFrame, fitted: pd.DataFrame) -> Floats:
        """Compute a numeric factor. ``scale`` takes its mean and SD from the ``fitted`` table."""
        with np.errstate(all="ignore"):
            return self._evaluate(self.tree, table, fitted)

    def _evaluate(self, node: ast.expr, table: pd.DataFrame, fitted: pd.DataFrame) -> Floats:
        if isinstance(node, ast.Name):
            return table[self.variables[int(node.id[1:])]].to_numpy(dtype=float)
        if isinstance(node, ast.Constant):
            return np.asarray(node.value, dtype=float)
        function, operands = _operation(node, self.text)
        values = [self._evaluate(operand, table, fitted) for operand in operands]
        if function is not None:
            return np.asarray(function(*values), dtype=float)
        known = self._evaluate(operands[0], fitted, fitted)
        spread = known.std(ddof=1) if known.size > 1 else 0
        return np.asarray((values[0] - known.mean()) / spread)


def parse_factor(text: str) -> Factor:
    """Parse one factor, refusing anything but the listed transforms."""
    variables: list[str] = []

    def disguise(match: re.Match[str]) -> str:
        # Python cannot parse names such as ecog.ps, `study arm` or class, so each gets a number.
        token = match.group()
        if token == "^":
            return "**"
        is_name = token[0] == "`" or re.fullmatch(BARE_NAME, token)
        if not is_name or re.match(r"\s*(\(|=(?!=))", text[match.end() :]):
            return "factor" if token == "as.factor" else token
        if token.strip("`") not in variables:
            variables.append(token.strip("`"))
        return f"_{variables.index(token.strip('`'))}"

    def reveal(match: re.Match[str]) -> str:
        if match.group(1) is None:
            return "^" if match.group() == " ** " else match.group()
        name = variables[int(match.group(1))]
        return name if re.fullmatch(BARE_NAME, name) else f"`{name}`"

    try:
        tree = ast.parse(" ".join(_TOKEN.sub(disguise, text).splitlines()), mode="eval").body
    except (SyntaxError, ValueError):
        raise _refusal(text) from None
    as_category = isinstance(tree, ast.Call) and ast.unparse(tree.func) in _AS_CATEGORY
    reference = None
    if isinstance(tree, ast.Call) and as_category:
        reference = _reference(tree, text)
    else:
        _check(tree, text)
    if not variables:
        raise InputError(
            "{@formula} has the term {text}, which uses no column. Remove it.", text=text
        )
    spelling = re.sub(rf"{QUOTED}| \*\* |\b_(\d+)\b", reveal, ast.unparse(tree))
    return Factor(spelling, tuple(variables), tree, as_category, reference)


def _refusal(text: str) -> InputError:
    return InputError("{@formula} cannot use {text}. {allowed}", text=text, allowed=_ALLOWED)


def _reference(call: ast.Call, text: str) -> str | None:
    """Check a call that makes categories, and return the reference level that it names."""
    options = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    if (
        not call.args
        or not isinstance(call.args[0], ast.Name)
        or len(options) != (ast.unparse(call.func) == "relevel")
        or any(keyword.arg != "ref" for keyword in call.keywords)
    ):
        raise _refusal(text)
    if not options:
        return None
    if not isinstance(options[0], ast.Constant):
        raise _refusal(text)
    return label_text(options[0].value)


def _operation(node: ast.expr, text: str) -> tuple[Callable[..., Any] | None, list[ast.expr]]:
    """Return a permitted operation (None for ``scale``) and its operands."""
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [left, right]
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
            return _OPERATORS[type(comparison)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(name), [operand], []) if name in _FUNCTIONS or name == "scale":
            return _FUNCTIONS.get(name), [operand]
    raise _refusal(text)


def _check(node: ast.expr, text: str) -> None:
    if isinstance(node, ast.Name) or (isinstance(node, ast.Constant) and is_number(node.value)):
        return
    for operand in _operation(node, text)[1]:
        _check(operand, text)
