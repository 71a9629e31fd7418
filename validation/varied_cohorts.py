"""Cohorts whose truth lies near R's priors or far from them, on any assay.

The curve and the hierarchy are written out again from docs/model.md, apart from the package's code.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats

VISIT_DAYS = np.array([0, 7, 14, 28, 56, 112, 224])
ARMS = ("A", "B")
_POPULATION_SIZE = 200_000


@dataclass(frozen=True, eq=False)
class Truth:
    """Typical curves in log2 units and days. Their arrays have the axes (arm, biomarker)."""

    baseline: Floats
    rise: Floats
    peak_day: Floats
    waning_duration: float
    early_waning_rate: Floats
    late_waning_rate: Floats
    baseline_sd: Floats
    log_rate_sd: float
    correlation: float
    noise_sd: Floats

    def compute_level(self, arm: int, days: Floats, effects: Floats) -> Floats:
        """Return levels (person, visit, biomarker), given effects (4, person, 1, biomarker)."""
        days, factors = days[..., None], np.exp(self.log_rate_sd * effects[1:])
        since_peak = np.maximum(days - self.peak_day[arm], 0)
        early_days = np.minimum(since_peak, self.waning_duration)
        return (
            self.baseline[arm]
            + self.baseline_sd * effects[0]
            + self.rise[arm] * factors[0] * np.clip(days / self.peak_day[arm], 0, 1)
            - self.early_waning_rate[arm] * factors[1] * early_days
            - self.late_waning_rate[arm] * factors[2] * (since_peak - early_days)
        )

    def draw_effects(self, rng: np.random.Generator, participant_count: int) -> Floats:
        size = len(self.noise_sd)
        matrix = self.correlation + (1 - self.correlation) * np.eye(size)
        return rng.multivariate_normal(np.zeros(size), matrix, (4, participant_count, 1))


@dataclass(frozen=True, eq=False)
class VariedCohort:
    """A table, what it was drawn from, and the true answers by ``arm`` and ``biomarker``."""

    table: pd.DataFrame
    formula: str
    features: dict[str, bool]
    last_time: float
    share_time: float
    thresholds: dict[str, float]
    answers: pd.DataFrame


def draw_log_uniform(rng: np.random.Generator, low: float, high: float, size: int = 1) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def draw_truth(rng: np.random.Generator, is_near: bool) -> Truth:
    """Draw a truth. Unless it ``is_near`` R's priors, each part is far with a chance of 0.7."""

    def is_far() -> bool:
        return not is_near and rng.random() < 0.7

    size = rng.choice([1, 2, 3], p=[0.55, 0.35, 0.1])
    if is_far():
        rise = np.log2(draw_log_uniform(rng, 1.5, 500)) * (rng.random() > 0.15)
    else:
        rise = rng.uniform(1.5, 4.5)
    rise = rise * np.append(1, rng.uniform(0.6, 1, size - 1))
    if is_far():
        baseline = rng.uniform(np.log2(0.01), np.log2(100_000) - rise.max(), size)
    else:
        baseline = rng.normal(6, 1.5, size)
    peak_day = draw_log_uniform(rng, 5, 60) if is_far() else rng.uniform(7, 16, 1)
    peak_day = np.clip(peak_day * rng.lognormal(0, 0.1, size), 5, 60)
    early = draw_log_uniform(rng, 0.004, 0.06) if is_far() else rng.uniform(0.01, 0.03, 1)
    early = early * rng.lognormal(0, 0.2, size) * (rise > 0)
    baseline_sd = rng.uniform(0.4, 2.5) if is_far() else rng.uniform(0.5, 1.2)
    noise_sd = np.full(size, rng.uniform(0.25, 0.6))
    if size > 1 and rng.random() < 0.4:
        noise_sd[-1] *= draw_log_uniform(rng, 1, 4)[0]

    shift, response, waning = np.zeros((1, size)), np.ones((1, size)), np.ones((1, size))
    if rng.random() < 0.3:
        columns = size if rng.random() < 0.4 else 1
        shift = np.vstack([shift, shift + rng.normal(0, 2 if is_far() else 0.5, columns)])
        response = np.vstack([response, response * rng.uniform(0.5, 1, columns)])
        waning = np.vstack([waning, waning * rng.lognormal(0, 0.3, columns)])
        if not is_near and rng.random() < 0.4:
            placebo = rng.integers(2)
            response[placebo] = waning[placebo] = 0
    return Truth(
        baseline=baseline + shift,
        rise=rise * response,
        peak_day=peak_day + 0 * shift,
        waning_duration=rng.uniform(30, 80),
        early_waning_rate=early * waning,
        late_waning_rate=early * waning * rng.uniform(0.05, 0.4),
        baseline_sd=baseline_sd * rng.uniform(0.8, 1.2, size),
        log_rate_sd=rng.uniform(0.05, 0.3),
        correlation=1.0 if rng.random() < 0.3 else rng.uniform(-0.9 / max(size - 1, 1), 1),
        noise_sd=noise_sd,
    )


def simulate_varied_cohort(rng: np.random.Generator) -> VariedCohort:
    """Draw a truth, a design and an assay, and report the results as a lab would."""
    is_near = rng.random() < 0.3
    truth = draw_truth(rng, is_near)
    arm_count, size = truth.baseline.shape
    labels = [f"M{index + 1}" for index in range(size)]
    count = int(rng.integers(16, 31)) if arm_count == 1 else int(rng.integers(12, 19))
    days = np.rint(VISIT_DAYS * rng.lognormal(0, 0.1, (arm_count, count, len(VISIT_DAYS))))
    has_screening, is_weeks, is_diluted = rng.random(3) < [0.15, 0.3 * (not is_near), 0.25]
    if has_screening:
        days[..., 0] = -rng.integers(0, 15, (arm_count, count))
    levels = [
        truth.compute_level(arm, days[arm], truth.draw_effects(rng, count))
        for arm in range(arm_count)
    ]
    measured = rng.normal(levels, truth.noise_sd)

    censored_share = rng.uniform(0, 0.6) * (rng.random() < 0.7)
    upper_share = censored_share * rng.uniform(0, 0.4) * (rng.random() < 0.3)
    lower, upper = np.quantile(measured, [censored_share - upper_share, 1 - upper_share], (0, 1, 2))
    lower, upper = lower - 1e-3, upper + 1e-3
    reported = measured
    if is_diluted:
        lower, upper, reported = np.floor(lower), np.ceil(upper), np.floor(measured)
    side = np.select([measured < lower, measured >= upper], ["<", "≥" if is_diluted else ">"], "")
    numbers = np.exp2(np.clip(reported, lower, upper))
    arm, person, visit, marker = np.indices(measured.shape).reshape(4, -1)
    unit = 7 if is_weeks else 1
    table = pd.DataFrame(
        {
            "pid": count * arm + person + 1,
            "arm": np.array(ARMS)[arm],
            "day": days[arm, person, visit] / unit,
            "titre_type": np.array(labels)[marker],
            "value": [f"{mark}{x:.6g}" for mark, x in zip(side.flat, numbers.flat, strict=True)],
        }
    )
    is_attended = (rng.random(days.shape) > 0.05)[arm, person, visit]

    share_day = float(VISIT_DAYS[np.argmax(truth.peak_day.max() * 0.9 <= VISIT_DAYS)])
    effects = truth.draw_effects(rng, _POPULATION_SIZE)
    population = np.array(
        [truth.compute_level(arm, np.array([share_day]), effects)[:, 0] for arm in range(arm_count)]
    )
    # The threshold divides the arm with the higher levels, within the assay's range.
    thresholds = np.quantile(population, rng.uniform(0.2, 0.8), axis=1).max(axis=0)
    thresholds = np.clip(thresholds, lower, upper)
    last = [
        truth.compute_level(arm, VISIT_DAYS[-1:], np.zeros((4, 1, 1, 1)))[0, 0]
        for arm in range(arm_count)
    ]
    answers = pd.DataFrame(
        {
            "peak": np.exp2(truth.baseline + truth.rise).ravel(),
            "last_level": np.exp2(last).ravel(),
            "share": (population > thresholds).mean(axis=1).ravel(),
        },
        pd.MultiIndex.from_product([ARMS[:arm_count], labels], names=["arm", "biomarker"]),
    )
    features = {
        "Near R's priors": is_near,
        "Far from them": not is_near,
        "Time in weeks": is_weeks,
        "A curve with no rise": (truth.rise == 0).any(),
        "A rise over 50-fold": truth.rise.max() > np.log2(50),
        "Over 30% censored": (side != "").mean() > 0.3,
        "A dilution series": is_diluted,
        "Samples before the exposure": has_screening,
        "Two arms": arm_count > 1,
        "Correlation under 0.5": size > 1 and truth.correlation < 0.5,
        "Correlation of 0.5 to 1": size > 1 and 0.5 <= truth.correlation < 1,
    }
    return VariedCohort(
        table[is_attended].reset_index(drop=True),
        "~ arm" if arm_count > 1 else "~ 1",
        {name: bool(value) for name, value in features.items()},
        VISIT_DAYS[-1] / unit,
        share_day / unit,
        dict(zip(labels, np.exp2(thresholds).tolist(), strict=True)),
        answers,
    )
