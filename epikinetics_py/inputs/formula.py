"""Parse a one-sided formula into terms.

formulaic expands the operators (``a*b`` into ``a + b + a:b``), but sees only stand-ins for the
factors, and never the data. It would otherwise evaluate them as Python code.
"""

import math
import re
from dataclasses import dataclass

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.factors import BARE_NAME, QUOTED, Factor, parse_factor

MAX_FORMULA_LENGTH = 5000
_MAX_FACTOR_LENGTH = 300
_MAX_EXPANSION = 100_000
_TOKEN = re.compile(
    rf"\s*(?:(?P<factor>`[^`]+`|{BARE_NAME})(?P<call>\s*\()?|\*\*|%in%|[-+*/:^()]|\d+(?![\w.]))"
)

Term = tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula's text, its terms without the intercept, and every column that it mentions."""

    text: str
    terms: tuple[Term, ...]
    mentioned: tuple[str, ...] = ()

    @property
    def factors(self) -> tuple[Factor, ...]:
        """The distinct factors, in order."""
        return tuple({factor.text: factor for term in self.terms for factor in term}.values())

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that the terms read, in order."""
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.variables))


def parse_formula(formula: object) -> Formula:
    """Check and expand a formula such as ``"~ group * log(age)"``."""
    if not isinstance(formula, str) or not formula.strip().removeprefix("~").strip():
        raise InputError(
            "{@formula} must be text such as '~ age + sex', or '~ 1' for none, not {formula!r}.",
            formula=formula,
        )
    if len(formula) > MAX_FORMULA_LENGTH:
        raise InputError(
            "{@formula} is longer than the limit of {max_formula_length} characters.",
            max_formula_length=MAX_FORMULA_LENGTH,
        )
    body = formula.strip().removeprefix("~").strip()
    if "~" in re.sub(QUOTED, "", body):
        raise InputError(
            "{@formula} must be one-sided, as in '~ age + sex', not {formula!r}. Remove what "
            "comes before the ~.",
            formula=formula,
        )
    tokens, factors = _stand_ins(body)
    # Importing formulaic takes longer than preparing a million rows, and a sum needs no expanding.
    is_sum = re.fullmatch(r"(1|f\d+)( \+ (1|f\d+))*", " ".join(tokens))
    terms = [[number] for number in range(len(factors))] if is_sum else _expand(tokens, formula)
    return Formula(
        f"~ {body}",
        tuple(tuple(factors[number] for number in term) for term in terms),
        tuple(dict.fromkeys(name for factor in factors for name in factor.variables)),
    )


def _stand_ins(body: str) -> tuple[list[str], list[Factor]]:
    """Split a formula into tokens, with ``f0``, ``f1`` and so on in place of its factors."""
    tokens: list[str] = []
    factors: dict[str, Factor] = {}
    position = 0
    while position < len(body):
        match = _TOKEN.match(body, position)
        if match is None or match["factor"] == ".":
            raise InputError(
                "{@formula} cannot be read from {remainder!r} on. Join columns with +, * or :, "
                "and put unusual names in backticks, as in `study arm`. Random effects such as (1 "
                "| id) are not written in the formula.",
                remainder=body[position:].strip(),
            )
        end = _closing_bracket(body, match.end()) if match["call"] else match.end()
        token = body[position:end].strip()
        if match["factor"]:
            if len(token) > _MAX_FACTOR_LENGTH:
                raise InputError(
                    "A term of {@formula} is longer than the limit of {max_factor_length} "
                    "characters. Compute it as a column first.",
                    max_factor_length=_MAX_FACTOR_LENGTH,
                )
            factor = parse_factor(token)
            factors.setdefault(factor.text, factor)
            token = f"f{list(factors).index(factor.text)}"
        tokens.append("^" if token == "**" else token)
        position = end
    return tokens, list(factors.values())


def _closing_bracket(body: str, start: int) -> int:
    depth = 1
    for match in re.compile(rf"{QUOTED}|[()]").finditer(body, start):
        depth += {"(": 1, ")": -1}.get(match.group(), 0)
        if depth == 0:
            return match.end()
    raise InputError("{@formula} has a bracket that is never closed: {body!r}.", body=body)


def _check_expansion(tokens: list[str]) -> None:
    """Refuse a formula such as (a + b + c)^30 before its expansion takes hours."""
    summands: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth == 0 and token in "+-":
            summands.append([])
        else:
            summands[-1].append(token)
    for summand in summands:
        names = max(2, sum(token.startswith("f") for token in summand))
        power = math.prod(int(n) for n in re.findall(r"\^[ (]*(\d+)", " ".join(summand)))
        doublings = summand.count("*") + summand.count("(")
        if min(power, 100) * math.log2(names) + doublings > math.log2(_MAX_EXPANSION):
            raise InputError("{@formula} expands to too many terms. Use fewer interactions.")


def _expand(tokens: list[str], formula: str) -> list[list[int]]:
    """Return each term as the numbers of its factors, with main effects first."""
    import formulaic
    from formulaic.errors import FormulaicError

    _check_expansion(tokens)
    unreadable = InputError(
        "{@formula} {formula!r} is not a valid formula. Join columns with +, * or :, put names "
        "with spaces in backticks, and put arithmetic inside I(), as in I(age / 10).",
        formula=formula,
    )
    # formulaic would quietly reduce age^2 to age, where the user surely meant the square.
    if re.search(r"f\d+ \^", " ".join(tokens)):
        raise unreadable
    try:
        parsed = formulaic.SimpleFormula.from_spec(" ".join(tokens))
    except (FormulaicError, ValueError, TypeError, StopIteration):
        raise unreadable from None
    terms = [[factor.expr for factor in term.factors] for term in parsed]
    intercept = ["1"] in terms
    terms = [term for term in terms if term != ["1"]]
    if not all(name.startswith("f") for term in terms for name in term):
        raise unreadable
    if terms and not intercept:
        raise InputError(
            "{@formula} {formula!r} removes the intercept, which the model needs. Leave out the 0 "
            "or -1.",
            formula=formula,
        )
    return [sorted(int(name[1:]) for name in term) for term in terms]
