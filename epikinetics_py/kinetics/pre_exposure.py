"""Decide whether samples from before the exposure are, beyond doubt, of a flat baseline."""

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.choices import Choice
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import counted, describe_rows
from epikinetics_py.kinetics.evidence import Evidence
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.working_model import WorkingModel
from epikinetics_py.messages import Argument

_MAX_LEAD_TIME = 90  # days
_MIN_PARTICIPANTS = 3  # With fewer, an error in a date is as likely as a screening visit.
_MAX_SCORE = 3.5  # in standard errors
_MAX_OUTLIER_SHARE = 0.05
_MAX_TREND = 0.5  # in log2 units, over the span of the samples


def choose_pre_exposure(prepared: PreparedData, evidence: Evidence, row_labels: pd.Index) -> Choice:
    """Accept recent samples that agree with a flat baseline, and raise `InputError` for others."""
    time = prepared._rows["time_since_exposure"].to_numpy()
    if doubt := _find_doubt(prepared, evidence):
        table = prepared._input.set_axis(row_labels)
        is_early = np.zeros(len(table), dtype=bool)
        is_early[prepared._rows["source_row"].to_numpy()[time < 0] - 1] = True
        names = [prepared._columns[key] for key in ("time", "exposure")]
        raise InputError(
            "{name!r} is before the exposure in {rows}\n{doubt} Pass {remedy} if they measure the "
            "baseline, or else correct or remove them.",
            name=names[0],
            rows=describe_rows(is_early, *(table[name] for name in names if name is not None)),
            doubt=doubt,
            remedy=Argument("pre_exposure", "baseline"),
        )
    sentence = (
        f"The data have {counted(int((time < 0).sum()), 'result')} from times {time.min():.4g} to "
        f"{time[time < 0].max():.4g}, consistent with a flat baseline."
    )
    return Choice("pre_exposure", "baseline", sentence)


def _find_doubt(prepared: PreparedData, evidence: Evidence) -> str | None:
    """Return the reason, if any, why the early samples may not measure the baseline."""
    time = prepared._rows["time_since_exposure"].to_numpy()
    if time.max() <= 0:
        return "No sample is after it, so the times may be swapped."
    if -time.min() > _MAX_LEAD_TIME:
        return f"The earliest is {-time.min():.4g} days before it."
    participant = prepared._rows["participant_index"].to_numpy()
    early, at_exposure = (np.unique(participant[rows]) for rows in (time < 0, time == 0))
    # An early sample may also replace the baseline visit that the others had at time 0.
    is_replacement = len(at_exposure) >= _MIN_PARTICIPANTS and not np.isin(early, at_exposure).any()
    if len(early) < _MIN_PARTICIPANTS and not is_replacement:
        return "So few may be errors in the times."
    levels = evidence.separate_fit.levels
    for label, model, level in zip(evidence.biomarkers, evidence.models, levels, strict=True):
        if _contradicts_flat_baseline(model, level):
            return f"Those of {label!r} do not agree with a flat baseline."
    return None


def _contradicts_flat_baseline(model: WorkingModel, level: Floats) -> bool:
    """Look for outliers before the exposure, and for a trend in the levels up to it."""
    time = model.rows.time
    if not (time < 0).any():
        return False
    residual = model.compute_residuals(level)[0]
    if (np.abs(residual[time < 0]) > _MAX_SCORE).mean() > _MAX_OUTLIER_SHARE:
        return True
    # Generalised least squares of the residuals on a shift in the baseline and a trend before it.
    columns = np.column_stack([time <= 0, np.minimum(time, 0) / time.min()])
    weighted = model.apply_precision(columns)
    covariance = np.linalg.inv(columns.T @ weighted + 1e-6 * np.eye(2))
    trend = abs(covariance[1] @ weighted.T @ (model.response - level))
    return bool(trend > max(_MAX_TREND, _MAX_SCORE * np.sqrt(covariance[1, 1])))
