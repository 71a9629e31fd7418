"""How long each participant was followed."""

import numpy as np

from epikinetics_py.arrays import Booleans, Floats
from epikinetics_py.kinetics.coverage import Coverage
from epikinetics_py.kinetics.effects import Effects, Subjects
from epikinetics_py.kinetics.prepared import PreparedData


def last_samples(prepared: PreparedData) -> Floats:
    """Return each participant's last time for each biomarker, or 0 if none is after exposure."""
    rows = prepared.observations
    last = np.zeros((len(prepared.participants), len(prepared.biomarkers)))
    cells = (rows["participant_index"].to_numpy() - 1, rows["biomarker_index"].to_numpy() - 1)
    np.maximum.at(last, cells, rows["time_since_exposure"].to_numpy())
    return last


def last_visits(prepared: PreparedData) -> Floats:
    """Return when each participant was last sampled, even if that sample is not fitted."""
    visits, last = prepared.visits(), np.zeros(len(prepared.participants))
    person = visits["participant_index"].to_numpy() - 1
    np.maximum.at(last, person, visits["time_since_exposure"].to_numpy())
    return last


def beyond_data(effects: Effects, subjects: Subjects, times: Floats) -> Booleans:
    """Mark each (subject, biomarker, time) that is outside the span of its samples."""
    return Coverage.from_subjects(effects, subjects).mark_times(times)
