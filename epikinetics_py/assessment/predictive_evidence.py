"""Tests of one joint draw at a time, and how their p-values add up to findings.

If the model and its priors are right, a posterior draw has the same distribution as the truth. So
its residuals are independent and uniform, and a plain test of them is valid. Draws share the data,
but e times the geometric mean of p-values is a p-value under any dependence. Bonferroni's
correction then allows for the places looked at, and for the number of checks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.special import chdtrc, gammainc, log_ndtr, ndtr, ndtri_exp, stdtr

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.messages import Argument, Message, Wording

LEVEL = 0.05

_TINY = 1e-300
_FEWEST_PEOPLE = 5
_QQ_DRAWS, _QQ_POINTS = 20, 200

State = TypeVar("State")


class Tested(NamedTuple):
    """For each place, a log p-value and a number that is positive where the data run high."""

    log_p: Floats
    direction: Floats


class Finding(NamedTuple):
    """A check's strongest evidence, and what it would mean."""

    check: str
    p_value: float
    finding: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Question:
    """A way in which a model may be wrong.

    ``sentence`` may mention ``{place}``, one of ``places``, and ``{way}``, which is the first of
    ``ways`` where the data run low and the second where they run high.
    """

    check: str
    sentence: str
    remedy: str
    places: Sequence[str] = ("",)
    ways: tuple[str, str] = ("lower", "higher")

    def answer(self, p_value: float, place: int, direction: float) -> Finding:
        text = self.sentence.format(place=self.places[place], way=self.ways[int(direction > 0)])
        return Finding(self.check, p_value, text, self.remedy)


class Evidence(Generic[State]):
    """Puts questions to one draw after another, keeping only running sums."""

    def __init__(self, tests: Sequence[tuple[Question, Callable[[State], Tested]]]) -> None:
        self._tests, self._draws = tests, 0
        self._sums = [np.zeros((2, len(question.places))) for question, _ in tests]

    def add(self, state: State) -> None:
        self._draws += 1
        for total, (_, test) in zip(self._sums, self._tests, strict=True):
            log_p, direction = test(state)
            total += np.minimum(log_p, 0), np.sign(direction)

    def findings(self) -> list[Finding]:
        found = []
        for (log_p, direction), (question, _) in zip(self._sums, self._tests, strict=True):
            worst = int(log_p.argmin())
            p_value = len(log_p) * float(_merged(log_p[worst], self._draws))
            found.append(question.answer(p_value, worst, direction[worst]))
        return found


class Residuals:
    """Randomised quantile residuals, of one draw after another."""

    def __init__(self, rows: int) -> None:
        self._log_p, self._draws = np.zeros(rows), 0
        self._first: Floats = np.empty(0)
        self._total = np.zeros(rows)
        self._sorted: dict[int, Floats] = {}
        # Even steps on the Normal scale keep the tails whole.
        places = ndtr(np.linspace(-5, 5, _QQ_POINTS)) * rows if rows > _QQ_POINTS else range(rows)
        self._ranks = np.unique(np.array([0, *places, rows - 1], dtype=int))

    def add(
        self, draw: int, near: Floats, far: Floats, high: Booleans, rng: np.random.Generator
    ) -> Floats:
        """Return the rows' residuals on the Normal scale.

        ``near`` and ``far`` are the log probabilities of the tails beyond an interval's inner and
        outer ends. They are upper tails in the rows that are ``high``, so that none rounds to 1.
        """
        share = rng.uniform(_TINY, 1, len(near))
        tail = near + np.log(share + (1 - share) * np.exp(far - near))
        residual: Floats = np.where(high, -1, 1) * ndtri_exp(tail)
        self._log_p += np.minimum(near + np.log(2), 0)
        self._total += residual
        if not self._draws:
            self._first = residual
        if self._draws < _QQ_DRAWS:
            self._sorted[draw] = np.sort(residual)[self._ranks]
        self._draws += 1
        return residual

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the first draw's residuals to ``rows``, and how extreme each is over all draws."""
        p_value = np.minimum(_merged(self._log_p, self._draws), 1)
        return rows.assign(
            draw=next(iter(self._sorted)) + 1,
            quantile=ndtr(self._first),
            residual=self._first,
            mean_residual=self._total / self._draws,
            p_value=p_value,
            outlying=p_value * len(rows) < LEVEL,
        )

    def ordered(self) -> pd.DataFrame:
        """Some draws' sorted residuals, beside the median and 95% interval of a right model's."""
        from scipy.special import betaincinv, ndtri

        rank, rows = self._ranks + 1, len(self._log_p)
        expected = {
            name: ndtri(betaincinv(rank, rows + 1 - rank, probability))
            for name, probability in {"expected": 0.5, "lower": 0.025, "upper": 0.975}.items()
        }
        tables = [
            pd.DataFrame({"draw": draw + 1, "rank": rank, "residual": residual, **expected})
            for draw, residual in self._sorted.items()
        ]
        return pd.concat(tables, ignore_index=True)


def suggest_option(name: str, value: object) -> Message:
    """Return the advice to prepare the data again with the option ``name`` set to ``value``."""
    return Message(
        "Try {call}.",
        call=Wording("prepare_data(..., {option})", "{option}"),
        option=Argument(name, value),
    )


def findings_table(found: Sequence[Finding]) -> pd.DataFrame:
    """Correct for the number of checks, and keep the words of those that are still unlikely."""
    table = pd.DataFrame(found, columns=list(Finding._fields))
    # A column of text would lose the fields of each `Message`.
    table["remedy"] = pd.Series([finding.remedy for finding in found], dtype=object)
    table["p_value"] = np.minimum(table["p_value"].to_numpy(float) * len(table), 1)
    table.insert(1, "flagged", table["p_value"] < LEVEL)
    table.loc[~table["flagged"], ["finding", "remedy"]] = ""
    return table


def normal_test(total: Floats, variance: Floats) -> Tested:
    """Test sums that should be Normal about 0."""
    z = np.atleast_1d(total / np.sqrt(np.maximum(variance, 1e-12)))
    return Tested(np.log(2) + log_ndtr(-np.abs(z)), z)


def count_test(excess: Floats, variance: Floats) -> Tested:
    """Test counts less their means. A Poisson tail stays safe where few are expected."""
    variance = np.maximum(variance, 1e-12)
    return Tested(np.log(2 * gammainc(variance + np.abs(excess), variance) + _TINY), excess)


def people_test(total: Floats, squares: Floats, people: Floats) -> Tested:
    """Test by Student's t that scores, one a person, have a mean of 0.

    Their own spread is the yardstick, so one fault in a model sets off few of the other checks.
    """
    count = np.maximum(people, _FEWEST_PEOPLE)
    variance = (squares - total**2 / count) * count / (count - 1)
    t = np.atleast_1d((people >= _FEWEST_PEOPLE) * total / np.sqrt(np.maximum(variance, 1e-12)))
    return Tested(np.log(2 * stdtr(count - 1, -np.abs(t)) + _TINY), t)


def products_test(totals: Floats, variances: Floats) -> Tested:
    """Test that people's sums of products of residuals have a mean of no more than 0.

    None is more skewed than a chi-squared with one degree of freedom, which sets the tail.
    """
    variances = np.maximum(variances, 1e-12)
    z = np.atleast_1d(totals.sum() / np.sqrt(variances.sum()))
    degrees = variances.sum() ** 3 / (variances**1.5).sum() ** 2
    tail = chdtrc(degrees, np.maximum(degrees + z * np.sqrt(2 * degrees), 0))
    return Tested(np.log(tail + _TINY), z)


def prior_finding(question: Question, observed: Floats, replicated: Floats, unit: float) -> Finding:
    """Rank the data's furthest statistic (place) among those of replicates (draw, place).

    Distances are in lengths of the replicates' 95% interval on that side, or ``unit`` if more.
    The data are treated as one more replicate, which makes the test exact.
    """
    together = np.vstack([observed, replicated])
    low, middle, high = np.quantile(together, [0.025, 0.5, 0.975], axis=0)
    away = together - middle
    distance = np.abs(away) / np.maximum(np.where(away > 0, high - middle, middle - low), unit)
    furthest, place = distance.max(axis=1), int(distance[0].argmax())
    return question.answer(float(np.mean(furthest >= furthest[0])), place, away[0, place])


def _merged(log_p: Floats, draws: int) -> Floats:
    return np.exp(1 + log_p / draws)
