"""Cohorts drawn from the default kinetics priors, for calibration.

The curve, the hierarchy and the likelihood are written out again from docs/model.md, so that a
fault in the package's own cannot cancel out.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_ndtr

import epikinetics_py as ek
from epikinetics_py.arrays import Floats
from validation.ranks import Variables

PEOPLE = 12
VISITS = (0, 7, 14, 35, 90, 180)
BIOMARKERS = ("A", "B")
LOWER_LIMIT, UPPER_LIMIT = 20, 1280
PRIORS = ek.epikinetics_priors(observation_sd_floor=ek.epikinetics_priors().observation_sd_floor)
VARYING = ("baseline", "boost_rate", "early_waning_rate", "late_waning_rate")
MONITORED_EFFECTS = (
    "z_baseline[1]",
    "z_baseline[12]",
    "z_boost_rate[2]",
    "z_early_waning_rate[7]",
    "z_late_waning_rate[8]",
)

_JITTER = 0.15  # The SD of the log of a visit's day.
_PERSON, _VISIT, _MARKER = np.indices((PEOPLE, len(VISITS), len(BIOMARKERS))).reshape(3, -1)
_PRIMED = _PERSON >= PEOPLE // 2


@dataclass(frozen=True, eq=False)
class Cohort:
    """A truth, the table that a lab reports, and each row's bounds in log2 units."""

    truth: Variables
    table: pd.DataFrame
    lower: Floats
    upper: Floats

    def log_likelihood(self, variables: Variables) -> Floats:
        level = _level(variables, self.table["day"].to_numpy())
        sd, exact = variables["observation_sd"][:, None], self.lower == self.upper
        density = stats.norm.logpdf(self.lower[exact], level[:, exact], sd)
        low, high = ((end[~exact] - level[:, ~exact]) / sd for end in (self.lower, self.upper))
        # Reflected into the lower tail, where the distribution function keeps its precision.
        low, high = log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))
        return density.sum(axis=1) + (high + np.log(-np.expm1(low - high))).sum(axis=1)


def continuous(rng: np.random.Generator) -> Cohort:
    """An assay that reports a value beyond a limit at that limit."""
    truth, table, measured = _measured(rng)
    bottom, top = np.log2([LOWER_LIMIT, UPPER_LIMIT])
    below, above = measured <= bottom, measured >= top
    return Cohort(
        truth,
        table.assign(value=np.select([below, above], [LOWER_LIMIT, UPPER_LIMIT], 2**measured)),
        lower=np.where(below, -np.inf, np.minimum(measured, top)),
        upper=np.where(above, np.inf, np.maximum(measured, bottom)),
    )


def diluted(rng: np.random.Generator) -> Cohort:
    """A two-fold series, which reports the last step that the titre reaches.

    The top result is written ``≥1280``. The meaning of ``>640`` would depend on whether a plain 640
    happened to be reported too, and so the model would change with the data.
    """
    truth, table, measured = _measured(rng)
    steps = LOWER_LIMIT * 2 ** np.arange(round(np.log2(UPPER_LIMIT / LOWER_LIMIT)) + 1)
    texts = np.array([f"<{steps[0]}", *map(str, steps[:-1]), f"≥{steps[-1]}"])
    edges = np.array([-np.inf, *np.log2(steps), np.inf])
    at = np.digitize(measured, edges) - 1
    return Cohort(truth, table.assign(value=texts[at]), edges[at], edges[at + 1])


def prepare_censored(cohort: Cohort) -> ek.PreparedData:
    return _prepared(cohort, lower_limit=LOWER_LIMIT, upper_limit=UPPER_LIMIT)


def prepare_diluted(cohort: Cohort) -> ek.PreparedData:
    return _prepared(cohort, dilution=2)


def prepare_as_exact(cohort: Cohort) -> ek.PreparedData:
    """The mistake that the check must catch: no limits, so values at them count as exact."""
    return _prepared(cohort)


def draw_truth(rng: np.random.Generator) -> Variables:
    """One draw from the priors, and from the hierarchy."""
    truth, each = {}, (1, len(BIOMARKERS))
    for name, (mean, sd) in PRIORS.population.items():
        least = -np.inf if name == "baseline" else -mean / sd
        truth[f"population_{name}"] = stats.truncnorm.rvs(
            least, np.inf, mean, sd, each, random_state=rng
        )
        truth[f"beta_{name}"] = stats.norm.rvs(
            0, PRIORS.covariate_sd[name], (1, 1), random_state=rng
        )
    for name in VARYING:
        scale = PRIORS.participant_sd[name]
        truth[f"participant_sd_{name}"] = stats.halfnorm.rvs(0, scale, each, random_state=rng)
        truth[f"z_{name}"] = stats.norm.rvs(0, 1, (1, PEOPLE), random_state=rng)
    # Under a half-Normal with a floor, the precision is inverse Gaussian.
    scale, floor = PRIORS.observation_sd, PRIORS.observation_sd_floor
    truth["observation_sd"] = rng.wald(1 / (scale * floor), 1 / scale**2, 1) ** -0.5
    truth["population_waning_change_time"] = (
        truth["population_time_to_peak"] + truth["population_waning_duration"]
    )
    return truth


def _prepared(cohort: Cohort, **assay: float) -> ek.PreparedData:
    # Calibration is of one fixed model, so nothing is left for the data to choose.
    options = {"priors": PRIORS, "defaults": "r", **assay}
    return ek.prepare_data(cohort.table, "~ group", exposure=None, **options)


def _measured(rng: np.random.Generator) -> tuple[Variables, pd.DataFrame, Floats]:
    """A truth, a table of visits, and each row's log2 level with noise."""
    truth = draw_truth(rng)
    days = np.rint(VISITS * rng.lognormal(0, _JITTER, (PEOPLE, len(VISITS))))[_PERSON, _VISIT]
    table = pd.DataFrame(
        {
            "pid": _PERSON + 1,
            "day": days,
            "titre_type": np.array(BIOMARKERS)[_MARKER],
            "group": np.where(_PRIMED, "Primed", "Naive"),
        }
    )
    return truth, table, rng.normal(_level(truth, days)[0], truth["observation_sd"])


def _level(variables: Variables, days: Floats) -> Floats:
    """The latent log2 level (draw, row)."""
    own = {}
    for name in PRIORS.population:
        shift = variables[f"beta_{name}"] * _PRIMED
        if name in VARYING:
            sd, z = variables[f"participant_sd_{name}"], variables[f"z_{name}"]
            shift = shift + sd[:, _MARKER] * z[:, _PERSON]
        typical = variables[f"population_{name}"][:, _MARKER]
        own[name] = typical + shift if name == "baseline" else typical * np.exp(shift)
    since_peak = days - own["time_to_peak"]
    return (
        own["baseline"]
        + own["boost_rate"] * np.minimum(days, own["time_to_peak"])
        - own["early_waning_rate"] * np.clip(since_peak, 0, own["waning_duration"])
        - own["late_waning_rate"] * np.maximum(since_peak - own["waning_duration"], 0)
    )
