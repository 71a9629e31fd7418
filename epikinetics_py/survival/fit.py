"""A fitted survival model, and its results."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans, Floats, Integers
from epikinetics_py.checks import (
    Numbers,
    check_flag,
    check_ndraws,
    check_number,
    check_numbers,
    check_probs,
)
from epikinetics_py.choices import Choices
from epikinetics_py.engine.fit import Fit
from epikinetics_py.engine.summaries import select_draws
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.groups import group_profiles
from epikinetics_py.inputs.rows import listing
from epikinetics_py.survival import arviz_groups
from epikinetics_py.survival.extrapolation import mark_extrapolated
from epikinetics_py.survival.influence import prior_caveat, warn_of_prior
from epikinetics_py.survival.pointwise import row_log_likelihood
from epikinetics_py.survival.predict import (
    MAX_TIMES,
    Hazards,
    SurvivalPrediction,
    check_type,
    curve_table,
    default_times,
    hazard_draws,
    quantity_name,
    summary_table,
)
from epikinetics_py.survival.prepared import SurvivalData
from epikinetics_py.survival.ratios import mark_group_contrasts

if TYPE_CHECKING:
    import xarray as xr
    from plotnine import ggplot

_MOST_POINTWISE = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalFit(Fit):
    """The posterior of a proportional hazards model, with its data. Make it with `fit_survival`.

    Hazards are events per unit of the data's time, which is days if it had dates.

    Attributes
    ----------
    prepared
        The data, with the breaks and priors that were used.

    Examples
    --------
    >>> fit = fit_survival(prepared, seed=1)  # doctest: +SKIP
    >>> hazard_ratios(fit), fit.predict(times=[180, 365]).data  # doctest: +SKIP
    """

    prepared: SurvivalData
    model: ClassVar[str] = "survival"

    @property
    def choices(self) -> Choices:
        """The record of the breaks that were chosen from the data. Empty if they were given."""
        return self.prepared.choices

    @property
    def model_matrix(self) -> pd.DataFrame:
        """The design in original units and without its intercept, a row a person."""
        return self.prepared.model_matrix

    @cached_property
    def prior_caveat(self) -> str | None:
        """A sentence saying where the prior limits the estimates, or None if the data do."""
        hazards = self.hazards()
        return prior_caveat(self.prepared, hazards.baseline_hazard, hazards.log_hazard_ratio)

    @property
    def caveat(self) -> str | None:
        """Sentences to show beside this fit's numbers, if it failed or its prior matters."""
        return " ".join(filter(None, [super().caveat, self.prior_caveat])) or None

    def warn_if_prior_matters(self) -> None:
        """Give a warning with the reasons, if the prior limits the estimates."""
        warn_of_prior(self.prior_caveat, self.model)

    def describe(self) -> list[tuple[str, str]]:
        """Return labelled lines that say what was fitted."""
        prepared, breaks = self.prepared, self.prepared.periods.breaks
        baseline = "constant"
        if breaks:  # The record of a choice already lists them.
            baseline += " between " + (
                "the chosen breaks" if self.choices else f"breaks at {listing(breaks, 10)}"
            )
        if prepared.design.continuous:
            baseline += "; given at the means of numeric covariates other than 0/1"
        priors = "; ".join(f"{name} ~ {text}" for name, text in prepared.priors.facts().items())
        facts = prepared.facts() | {"Baseline hazard": baseline, "Priors": priors}
        return [*facts.items(), *([("Warning", self.prior_caveat)] if self.prior_caveat else [])]

    def hazards(self, draws: Integers | None = None) -> Hazards:
        """Return some draws of the hazard's parameters, by position from 0, or all of them."""
        baseline, ratios = hazard_draws(self.posterior, self.prepared.design)
        chosen = self._draws(None) if draws is None else draws
        return Hazards(self.prepared, baseline[chosen], ratios[chosen])

    def log_hazard_ratios(self) -> tuple[list[str], str, Floats]:
        """The labels, the name and the draws (draw, label) that `hazard_ratios` summarises."""
        name = quantity_name(self.prepared, "hazard ratio")
        return list(self.prepared.design.labels), name, self.hazards().log_hazard_ratio

    @property
    def group_contrasts(self) -> Booleans:
        """Mark the `log_hazard_ratios` that compare two groups, and so have an efficacy."""
        return mark_group_contrasts(self.prepared.design)

    def predict(
        self,
        newdata: pd.DataFrame | None = None,
        *,
        times: Numbers | None = None,
        type: str = "survival",
        start: float | None = None,
        summary: bool = True,
        ndraws: int | None = None,
        probs: tuple[float, float] = (0.025, 0.975),
    ) -> SurvivalPrediction:
        """Predict curves by profile. Each draw's curve is computed, and only then summarised.

        Parameters
        ----------
        newdata
            Covariate profiles, one a row. By default, each observed combination of the categories
            and of the numbers that take two values, with other numbers at their medians.
        times
            In the data's unit. By default, from ``start`` to the end of follow-up. Later times
            carry the last period's hazard on. Results are marked ``extrapolated`` if they rely
            on times at which nobody in the profile's group was at risk.
        type
            ``"survival"``, ``"cumulative_incidence"`` (one minus survival), ``"hazard"`` (events
            per unit of time) or ``"cumulative_hazard"``.
        start
            Predict for people who are free of the event at this time, which the column ``start``
            gives. By default, 0 or, if everyone enters late, the first entry. Results that rely
            on the hazard before then are marked ``extrapolated``.
        summary
            True gives ``estimate`` (the median), ``mean, median, lower, upper``. False gives an
            ``estimate`` for each ``draw``.
        ndraws
            Use this many evenly spaced draws. By default, all.
        probs
            The ends of the pointwise interval.

        Examples
        --------
        >>> fit.predict(times=[180, 365], type="cumulative_incidence").data  # doctest: +SKIP
        """
        type, probs = check_type(self.prepared, type), check_probs(probs)
        # A hazard is conditional on nothing earlier, so any times will do.
        any_times = type == "hazard" and start is None and times is not None
        start = 0 if any_times else self.prepared.checked_start(start)
        if times is None:
            at = default_times(self.prepared, start)
        else:
            at = np.unique(check_numbers(times, "times", most=MAX_TIMES))
        if at[0] < start:
            first = self.prepared.first_time
            raise InputError(
                "{@times} has {time:g}, which is before {@start} ({start:g}).{detail} Give later "
                "times, or an earlier {@start}.",
                time=at[0],
                start=start,
                detail=f" Nobody was followed before {first:g}." if at[0] < first else "",
            )
        profiles, hazards = (
            group_profiles(self.prepared.design, newdata),
            self.hazards(self._draws(ndraws)),
        )
        draws = None if check_flag(summary, "summary") else self._draws(ndraws) + 1
        table = curve_table(hazards, profiles, type, at, start, probs, draws)
        self.warn_if_unconverged()
        return SurvivalPrediction(type, start, probs, profiles, hazards, self.caveat, table)

    def median_survival(
        self,
        newdata: pd.DataFrame | None = None,
        *,
        start: float | None = None,
        probs: tuple[float, float] = (0.025, 0.975),
    ) -> pd.DataFrame:
        """Summarise, for each profile, the time at which survival falls to a half.

        The arguments are those of `predict`. An ``estimate`` after the group's follow-up ends, or
        from a ``start`` before it begins, is marked ``extrapolated``.

        Examples
        --------
        >>> fit.median_survival()[["estimate", "lower", "upper"]]  # doctest: +SKIP
        """
        start, periods = self.prepared.checked_start(start), self.prepared.periods
        profiles = group_profiles(self.prepared.design, newdata)
        table = summary_table(
            self.hazards(),
            profiles,
            "median survival",
            lambda hazard: periods.time_to_reach(hazard, start, math.log(2)),
            check_probs(probs),
        )
        self.warn_if_unconverged()
        medians = table[["estimate"]].to_numpy()
        outside = mark_extrapolated(
            self.prepared.events, self.prepared.design, profiles, start, medians
        )
        return table.assign(start=start, extrapolated=outside.ravel())

    def restricted_mean(
        self,
        newdata: pd.DataFrame | None = None,
        *,
        horizon: float | None = None,
        start: float | None = None,
        probs: tuple[float, float] = (0.025, 0.975),
    ) -> pd.DataFrame:
        """Summarise, for each profile, the mean time free of the event up to ``horizon``.

        That is the area under the survival curve from ``start``. By default, ``horizon`` is the
        end of follow-up. The other arguments are those of `predict`.

        Examples
        --------
        >>> fit.restricted_mean(horizon=365)  # doctest: +SKIP
        """
        start, last = self.prepared.checked_start(start), self.prepared.last_time
        end = check_number(last if horizon is None else horizon, "horizon", above=start)
        profiles = group_profiles(self.prepared.design, newdata)
        table = summary_table(
            self.hazards(),
            profiles,
            "restricted mean survival",
            lambda hazard: self.prepared.periods.restricted_mean(hazard, start, end),
            check_probs(probs),
        )
        self.warn_if_unconverged()
        outside = mark_extrapolated(
            self.prepared.events, self.prepared.design, profiles, start, end
        )
        return table.assign(start=start, horizon=end, extrapolated=outside.ravel())

    def log_likelihood(
        self, *, rows: slice | Integers | None = None, ndraws: int | None = None
    ) -> Floats:
        """Return each person's log likelihood in each draw: shape (draw, person).

        ``rows`` selects people by position, and ``ndraws`` evenly spaced draws.

        Examples
        --------
        >>> fit.log_likelihood(rows=slice(0, 100)).shape  # doctest: +SKIP
        (4000, 100)
        """
        hazards, chosen = self.hazards(self._draws(ndraws)), slice(None) if rows is None else rows
        events = self.prepared.events[chosen]
        if len(events) * len(hazards) > _MOST_POINTWISE:
            raise InputError(
                "{event_count:,} people by {hazard_count:,} draws pass the limit of "
                "{most_pointwise:,} values. Take some {@rows} at a time, or fewer {@ndraws}.",
                event_count=len(events),
                hazard_count=len(hazards),
                most_pointwise=_MOST_POINTWISE,
            )
        return row_log_likelihood(self.prepared, hazards, chosen).T

    def training_data(self, held_out: Booleans) -> SurvivalData:
        """Return the same model, with no follow-up of the people that are marked."""
        return replace(self.prepared, events=self.prepared.events.without_follow_up(held_out))

    def plot(
        self,
        *,
        type: str = "survival",
        newdata: pd.DataFrame | None = None,
        times: Numbers | None = None,
        start: float | None = None,
        ndraws: int | None = None,
        probs: tuple[float, float] = (0.025, 0.975),
        show_data: bool = True,
    ) -> "ggplot":
        """Plot the model's curves over Kaplan-Meier steps, or Turnbull's for events in windows.

        The arguments are those of `predict`. ``show_data=False`` leaves the steps out.

        Examples
        --------
        >>> fit.plot().save("survival.pdf")  # doctest: +SKIP
        """
        prediction = self.predict(
            newdata, times=times, type=type, start=start, ndraws=ndraws, probs=probs
        )
        return prediction.plot(show_data=show_data)

    def _add_data(self, tree: "xr.DataTree", rng: np.random.Generator) -> int:
        return arviz_groups.add_data(tree, self, rng)

    def _add_pointwise(self, tree: "xr.DataTree", rng: np.random.Generator) -> None:
        arviz_groups.add_pointwise(tree, self, rng)

    def _draws(self, ndraws: int | None) -> Integers:
        return select_draws(self.posterior.size, check_ndraws(ndraws))
