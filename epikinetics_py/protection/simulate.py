"""Simulate a cohort's titres and, on request, the infections that they protect against."""

import inspect
from collections.abc import Mapping
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.checks import check_flag
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.columns import code
from epikinetics_py.inputs.dates import read_times
from epikinetics_py.inputs.dilution import read_dilution
from epikinetics_py.kinetics import simulate as titres
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.protection.infections import Infections

_DAY = pd.Timedelta(days=1)
_BOOST_DAYS = 10  # From an infection to its full effect on titres.
_SIGNATURE = inspect.signature(titres.simulate_cohort)


@overload
def simulate_cohort(
    *, infections: Literal[False] | None = None, **options: Any
) -> pd.DataFrame: ...
@overload
def simulate_cohort(
    *, infections: Literal[True] | Mapping[str, Any], **options: Any
) -> tuple[pd.DataFrame, pd.DataFrame]: ...
def simulate_cohort(
    *, infections: bool | Mapping[str, Any] | None = None, **options: Any
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """
    infections
        True, or a mapping with any of the settings below, adds infections. The result is then a
        pair: the titres, and a table for `prepare_protection_data` with a row a person and the
        columns ``pid, group, time, event``, in days since exposure. ``truth`` adds ``true_time``.

        - ``biomarker``: the one that protects. By default, the first.
        - ``hazard_ratio_per_doubling``: of its latent titre. Default 0.6.
        - ``baseline_hazard``, ``reference_titre``: infections per day (0.002) at a titre (100).
        - ``group_hazard_ratios``: by group, for effects that do not pass through the titre.
        - ``wave_peak``: a date, or days from ``first_exposure``, at which an epidemic wave peaks.
          It is a bell curve with an SD of ``wave_width`` days (20), which multiplies the hazard
          by up to ``wave_height`` (10). By default there is none.
        - ``entry``, ``follow_up``: the days since exposure between which people are at risk. By
          default, 0 and the last planned visit. A later entry adds the column ``entry``.
        - ``between_visits``: True finds infections only at visits, so that each lies between
          ``time`` and ``time_upper``, and follow-up ends at the last visit attended.
        - ``boost``: the doublings (3) that an infection adds to every titre, over 10 days.
    """
    if infections is None or infections is False:
        return titres.simulate_cohort(**options)
    given = _SIGNATURE.bind(**options)
    given.apply_defaults()
    settings = given.arguments
    truth = check_flag(settings["truth"], "truth")
    options["truth"] = True
    cohort = titres.simulate_cohort(**options)
    first = pd.Timestamp(read_times(pd.Series([settings["first_exposure"]]))[0].values[0])
    groups = list(cohort["group"].cat.categories) if "group" in cohort else []
    stated = Infections.checked(infections, list(cohort["titre_type"].unique()), groups, first)

    person = cohort["pid"].to_numpy() - 1
    since = (cohort["day"] - cohort["last_exp_day"]).dt.days.to_numpy(float)
    last = since.max() if stated.between_visits else max(settings["visits"])
    end = float(last if stated.follow_up is None else stated.follow_up)
    if end <= stated.entry:
        raise InputError(
            "Follow-up ends on day {end:g}, so nobody is at risk after entry on day {entry:g}. "
            "Give {@infections} a later 'follow_up'.",
            end=end,
            entry=stated.entry,
        )
    people = cohort[cohort["titre_type"] == stated.biomarker].drop_duplicates("pid")
    events = people[["pid", *["group"] * bool(groups)]].reset_index(drop=True)
    ratios = np.array([stated.group_hazard_ratios.get(group, 1.0) for group in groups or [""]])
    curve, seed = CURVES[settings["curve"]], settings["seed"]
    onset = stated.draw(
        curve,
        {name: people[f"true_{name}"].to_numpy() for name in curve.parameters},
        ((people["last_exp_day"] - first) / _DAY).to_numpy(),
        ratios[events["group"].cat.codes if groups else np.zeros(len(events), dtype=int)],
        end,
        # A stream of their own leaves the titres before infection as they are without infections.
        np.random.default_rng(None if seed is None else [int(seed), 1]),
    )

    if stated.entry:
        events["entry"] = stated.entry
    if stated.between_visits:
        lower, upper = _visits_around(onset, person, since, stated.entry, end)
        events = events.assign(time=lower, time_upper=upper, event=np.isfinite(upper).astype(int))
    else:
        events = events.assign(time=np.minimum(onset, end), event=np.isfinite(onset).astype(int))
    rise = stated.boost * np.clip((since - onset[person]) / _BOOST_DAYS, 0, 1)
    cohort = _boosted(cohort, rise, settings["dilution"])
    if truth:
        return cohort, events.assign(true_time=onset)
    return cohort.loc[:, :"upper_limit"], events


def _visits_around(
    onset: Floats, person: Integers, since: Floats, entry: float, end: float
) -> tuple[Floats, Floats]:
    """Each person's last visit before their infection, and first after it (or NaN)."""
    lower, upper = np.full(len(onset), float(entry)), np.full(len(onset), np.nan)
    followed, after = since <= end, since >= onset[person]
    np.maximum.at(lower, person[followed & ~after], since[followed & ~after])
    np.fmin.at(upper, person[followed & after], since[followed & after])
    return lower, upper


def _boosted(cohort: pd.DataFrame, rise: Floats, dilution: Any) -> pd.DataFrame:
    """Raise titres by some doublings, and report them again through the assay."""
    raised = {name: cohort[name] * np.exp2(rise) for name in ("latent_value", "uncensored_value")}
    titre, limits = raised["uncensored_value"], (cohort["lower_limit"], cohort["upper_limit"])
    fold = read_dilution(dilution, cohort, code(cohort["titre_type"]))
    return cohort.assign(**raised, value=titres.as_reported(titre.to_numpy(), *limits, fold))


def _present_as_one(wrapper: Any) -> None:
    """Show the titres' options and ``infections`` together, in `help` and in editors."""
    own = inspect.signature(wrapper)
    parameters = [*_SIGNATURE.parameters.values(), own.parameters["infections"]]
    wrapper.__signature__ = own.replace(parameters=parameters)
    added, heading = inspect.getdoc(wrapper), "\n\nReturns\n"
    wrapper.__doc__ = (inspect.getdoc(titres.simulate_cohort) or "").replace(
        heading, f"\n{added}{heading}"
    )


_present_as_one(simulate_cohort)
