from datetime import date

import numpy as np
import pandas as pd
import pytest

import epikinetics_py as ek
from epikinetics_py.kinetics.answers import cohort

DATES = ["2023-12-01", "2024-02-10", "2024-03-20", "2024-06-01", "2024-10-20", "2024-11-19"]
SHIFTS = [-30, 0, 30]


@pytest.mark.parametrize("mean", ["geometric", "arithmetic"])
@pytest.mark.parametrize("people", ["fixed", "common", "varying", "everyone"])
def test_draws_equal_hand_arithmetic(
    known_fit, small_study, by_hand, level_by_hand, monkeypatch, people, mean
):
    monkeypatch.setattr(cohort, "_BLOCK_VALUES", 16)
    options = {"dates": DATES, "exposure_shift": SHIFTS, "people": people, "mean": mean}
    draws = ek.cohort_trajectory(known_fit, summary=False, ndraws=2, **options).data
    assert len(draws) == 2 * len(DATES) * len(SHIFTS) * 2
    everyone = (
        small_study.sort_values("day")
        .groupby("pid", observed=True)
        .last()
        .reset_index()
        .to_dict("records")
    )
    for row in draws.to_dict("records"):
        shift, levels, outside = row["exposure_shift"], [], 0
        deciding = {"fixed": [0], "common": SHIFTS, "varying": [shift], "everyone": []}[people]
        for person in everyone:
            since = (row["calendar_date"] - person["last_exp_day"]).days
            last = (person["day"] - person["last_exp_day"]).days
            if all(0 <= since + other <= max(last, 50) for other in deciding):
                own = person["group"], person["age"], person["pid"]
                six = by_hand(row["draw"], row["biomarker"], *own)
                levels.append(level_by_hand(max(since + shift, 0), *six))
                outside += not 0 <= since + shift <= last
        assert (row["people"], row["people_extrapolated"]) == (len(levels), outside)
        if not levels:
            assert np.isnan(row["estimate"])
        else:
            average = 2 ** np.mean(levels) if mean == "geometric" else np.exp2(levels).mean()
            assert row["estimate"] == pytest.approx(4 * average)


def test_follow_up_includes_both_its_ends(known_fit):
    exposed = known_fit.prepared.participants["exposure_time"]
    ends = {exposed.min(): -1, exposed.max() + pd.Timedelta(days=400): 1}
    for end, beyond in ends.items():
        dates = [end, end + pd.Timedelta(days=beyond)]
        table = ek.cohort_trajectory(known_fit, dates=dates, minimum_followup=400, ndraws=2).data
        assert table.groupby("calendar_date", observed=True)["people"].first()[dates].tolist() == [
            1,
            0,
        ]


def test_the_default_dates_span_the_samples(known_fit, small_study):
    dates = ek.cohort_trajectory(known_fit, ndraws=2).data["calendar_date"].unique()
    assert list(dates) == list(pd.date_range(small_study["day"].min(), small_study["day"].max()))


def test_the_bootstrap_adds_the_variance_of_a_mean(known_fit):
    options = {"dates": "2024-06-01", "summary": False, "ndraws": None, "biomarkers": "Variant"}
    plain = ek.cohort_trajectory(known_fit, **options).data
    resampled = ek.cohort_trajectory(known_fit, bootstrap_participants=True, seed=1, **options).data
    people = known_fit.prepared.participants
    days = (pd.Timestamp("2024-06-01") - people["exposure_time"]).dt.days
    own = {"type": "individual", "biomarkers": "Variant", "summary": False, "scale": "model"}
    levels = [
        known_fit.predict(participants=person, times=day, **own).data["estimate"]
        for person, day in zip(people["participant"], days, strict=True)
    ]
    z = np.log2(resampled["estimate"] / plain["estimate"]) / np.sqrt(np.var(levels, axis=0) / 6)
    assert z.mean() == pytest.approx(0, abs=0.1)  # Each is four standard errors.
    assert z.std() == pytest.approx(1, abs=0.07)


def test_resamples_with_nobody_in_them_are_left_out(known_fit):
    options = {"bootstrap_participants": True, "seed": 2, "ndraws": 40}
    table = ek.cohort_trajectory(known_fit, **options).data
    draws = ek.cohort_trajectory(known_fit, summary=False, **options).data
    assert draws.query("people > 0")["estimate"].isna().any()
    groups = draws.groupby(["biomarker", "calendar_date"], observed=True)["estimate"]
    np.testing.assert_allclose(table["mean"], groups.mean())
    np.testing.assert_allclose(table["upper"], groups.quantile(0.975))


def test_every_kind_of_calendar_gives_the_same_titres(fit_of, small_study):
    def medians(change, dates):
        data = small_study.assign(**{n: change(small_study[n]) for n in ("day", "last_exp_day")})
        result = ek.cohort_trajectory(fit_of(data=data), dates=dates, ndraws=5)
        return result.data["median"]

    expected = medians(lambda days: days, "2024-03-20")
    for dates in (date(2024, 3, 20), "20 March 2024", np.datetime64("2024-03-20")):
        np.testing.assert_allclose(medians(lambda days: days, dates), expected)
    np.testing.assert_allclose(medians(lambda days: days.dt.day_of_year, 80), expected)
    for dates in ("2024-03-20", "2024-03-20T09:00+09:00"):
        np.testing.assert_allclose(
            medians(lambda days: days.dt.tz_localize("UTC"), dates), expected
        )


def test_times_since_exposure_have_no_calendar(fit_of, small_study):
    data = small_study.assign(day=(small_study["day"] - small_study["last_exp_day"]).dt.days)
    with pytest.raises(ek.InputError, match="no calendar"):
        ek.cohort_trajectory(fit_of(data=data, exposure=None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dates": "05/06/2024"}, "dates such as"),
        ({"dates": [100]}, "dates such as"),
        ({"dates": ["2024-03-01", None]}, "dates such as"),
        ({"dates": "2019-01-01"}, "Exposures run from 2024"),
        ({"exposure_shift": [-300, 300], "people": "common"}, "under every shift"),
        ({"exposure_shift": np.timedelta64(1, "W")}, "one finite number"),
        ({"exposure_shift": [0, np.nan]}, "finite"),
        ({"exposure_shift": range(1000)}, "the limit is"),
        ({"mean": "median"}, "`mean` must be one of"),
        ({"seed": 1}, "`seed` does not apply"),
        ({"people": "everyone", "minimum_followup": 9}, "does not apply"),
    ],
)
def test_bad_input_is_refused(known_fit, options, message):
    with pytest.raises(ek.InputError, match=message):
        ek.cohort_trajectory(known_fit, **options)
