"""Preparation of the public data, against the figures that the R package publishes."""

import numpy as np
import pandas as pd
import pytest

from epikinetics_py.errors import DataWarning, InputError
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.prepared import prediction_grid


def test_the_published_figures_for_delta(dataset):
    with pytest.warns(DataWarning, match='5 looks like a code for "below 40"'):
        prepared = prepare_data(
            dataset("delta"), formula="~ infection_history", lower_limit=5, upper_limit=2560
        )
    summary, rows, people = prepared.summary(), prepared.observations[:6], prepared.participants[:6]
    assert list(summary.counts.values()) == [2255, 335, 3, 1]
    assert prepared.biomarkers == ("Ancestral", "Alpha", "Delta")
    assert summary.biomarker_mapping["observation_count"].tolist() == [734, 754, 767]
    ranges = summary.ranges[["minimum", "maximum"]]
    np.testing.assert_allclose(ranges, [[0, 578], [5, 2560], [2.321928, 11.321928]], atol=1e-6)
    spread = list(summary.participant_observations.values())
    np.testing.assert_allclose(spread, [3, 5, 6, 6.731, 9, 14], atol=5e-4)

    column = prepared.model_matrix["infection_historyPreviously infected (Pre-Omicron)"]
    assert column.tolist()[:10] == [0, 0, 0, 1, 0, 1, 0, 1, 0, 1]
    assert column.sum() == 90
    assert prepared.mappings.reference_levels == {"infection_history": "Infection naive"}
    assert prediction_grid(prepared)["infection_history"].str[:4].tolist() == ["Infe", "Prev"]

    assert rows["source_row"].tolist() == [1, 4, 7, 2, 5, 8]
    assert rows["time_since_exposure"].tolist() == [2, 2, 2, 38, 38, 38]
    assert rows["censoring_code"].tolist() == [0, -1, -1, 0, 0, 0]
    logs = [7.458899, 2.321928, 2.321928, 9.246919, 8.703178, 8.170819]
    np.testing.assert_allclose(rows["value_model"], logs, atol=1e-6)
    ends = prepared.participants["observation_count"].cumsum()
    assert ends.tolist()[:10] == [9, 21, 27, 36, 48, 51, 54, 60, 68, 71]
    exposures = ["03-08", "01-11", "03-23", "02-24", "01-11", "03-11"]
    assert people["exposure_time"].dt.strftime("%m-%d").tolist() == exposures


@pytest.mark.filterwarnings("ignore:`lower_limit` is 5")
@pytest.mark.parametrize("low", [5, 40])
def test_each_form_of_limit_censors_delta_alike(dataset, low):
    delta = dataset("delta").assign(low=low, high=2560)
    markers = delta["titre_type"].unique()
    for lower, upper in [
        (low, 2560),
        ("low", "high"),
        (delta["low"].tolist(), delta["high"]),
        (dict.fromkeys(markers, low), pd.Series(2560, index=markers)),
    ]:
        counts = prepare_data(delta, lower_limit=lower, upper_limit=upper).summary().censoring
        assert dict(counts.to_numpy()) == {"none": 2003, "left": 126, "right": 126}


def test_ba2_and_its_duplicates(dataset):
    ba2 = dataset("ba2")
    summary = prepare_data(ba2, lower_limit=40, upper_limit=2560).summary()
    assert summary.censoring["observations"].tolist() == [2247 - 285, 25, 260]
    assert summary.duplicates == ba2.duplicated().sum() > 0


def test_sees_needs_only_a_limit_for_its_zero(dataset):
    names = {"id": "person_id", "time": "dayssincefeveronset", "exposure": None}
    names |= {"biomarker": "antigen_iso", "value": "result"}
    with pytest.raises(InputError, match="not positive in 1 row"):
        prepare_data(dataset("sees"), **names)
    summary = prepare_data(dataset("sees"), **names, lower_limit=0.25).summary()
    assert summary.censoring["observations"].tolist() == [903, 1, 0]
