"""A fitted kinetics model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans
from epikinetics_py.choices import Choices, format_choices
from epikinetics_py.engine.fit import Fit
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.rows import counted
from epikinetics_py.kinetics import arviz_groups
from epikinetics_py.kinetics.description import model_facts
from epikinetics_py.kinetics.pointwise import EventTerm
from epikinetics_py.kinetics.predict import predict
from epikinetics_py.kinetics.prediction import Prediction
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.selection import DEFAULT_TIMES, Labels, Times

if TYPE_CHECKING:
    import xarray as xr
    from plotnine import ggplot


@dataclass(frozen=True, eq=False, repr=False)
class KineticsFit(Fit):
    """The posterior of the kinetics model, with its data. Make it with `fit_epikinetics`.

    Its levels are in log2 units, its times in days, and its rates in log2 units a day.

    Attributes
    ----------
    prepared
        The data and the description of the model.

    Examples
    --------
    >>> fit = fit_epikinetics(prepared, seed=1)  # doctest: +SKIP
    >>> fit.converged, fit.summary(), fit.predict(times=[28, 180]).data  # doctest: +SKIP
    """

    prepared: PreparedData
    model: ClassVar[str] = "kinetics"

    @property
    def model_matrix(self) -> pd.DataFrame:
        """The design in original units and without its intercept, indexed by participant."""
        return self.prepared.model_matrix

    @property
    def event_term(self) -> EventTerm | None:
        """What a joint model adds to each person's likelihood. Such a model must override this."""
        if self.model != KineticsFit.model:
            raise InputError(
                "The pointwise likelihood of a {model} fit is not available.", model=self.model
            )
        return None

    def training_data(self, held_out: Booleans) -> PreparedData:
        """Return the same model, with nothing observed of the participants that are marked."""
        person = self.prepared.observations["participant_index"].to_numpy() - 1
        return self.prepared.with_rows(~held_out[person])

    def describe(self) -> list[tuple[str, str]]:
        """Return labelled lines that say what was fitted."""
        prepared, people = self.prepared, self.prepared.participants
        rows = people["observation_count"].sum()
        return [
            ("Observations", f"{rows:,} from {counted(len(people), 'participant')}"),
            ("Biomarkers", ", ".join(prepared.biomarkers)),
            ("Covariates", prepared.design.formula if prepared.design.names else "none"),
            *model_facts(prepared.specification).items(),
            *format_choices(prepared.choices).items(),
        ]

    @property
    def choices(self) -> Choices:
        """Each option that was chosen from the data, with its value and the evidence."""
        return self.prepared.choices

    def predict(
        self,
        newdata: pd.DataFrame | None = None,
        *,
        times: Times = DEFAULT_TIMES,
        type: str = "population",
        participants: Labels = None,
        biomarkers: Labels = None,
        summary: bool = True,
        ndraws: int | None = None,
        chunk_size: int = 20,
        max_rows: float = 5e6,
        probs: tuple[float, float] = (0.025, 0.975),
        scale: str = "response",
        include_observation_noise: bool = False,
        seed: int | None = None,
    ) -> Prediction:
        """Predict curves. Each draw is put on the output scale, and only then summarised.

        Nothing is clipped to the assay's limits. The column ``extrapolated`` marks a time outside
        the samples of that group, or person, and biomarker.

        Parameters
        ----------
        newdata
            Covariate profiles, one a row. By default, those of `prediction_grid`.
        times
            Times since exposure.
        type
            ``"population"`` is the typical participant of each profile, and no average over
            people. ``"individual"`` (or ``"participant"``) is each fitted person. ``"new"`` is
            someone not yet seen, so its interval includes the variation between people.
        participants, biomarkers
            One label or several. By default, all. They come in the fit's order.
        summary
            True gives ``estimate`` (the median), ``mean, median, lower, upper``. False gives an
            ``estimate`` for each ``draw``.
        ndraws
            Use this many evenly spaced draws. By default, all.
        chunk_size
            The most people handled at a time. It does not change the result.
        max_rows
            Refuse a longer table of fitted individuals' draws than this. Any other table may
            have 50 million rows, or this many if that is more.
        probs
            The ends of the pointwise interval.
        scale
            ``"response"`` for titres, or ``"model"`` for log2 units.
        include_observation_noise
            Predict future measurements, and not the latent curve. They are rounded down to the
            steps of a dilution series, and further columns say which would be censored.
        seed
            Makes new individuals and noise repeatable.

        Examples
        --------
        >>> fit.predict(times=[28, 180]).data  # doctest: +SKIP
        >>> fit.predict(type="individual", participants=[1, 2]).plot()  # doctest: +SKIP
        """
        prediction = predict(
            self,
            newdata,
            times=times,
            type=type,
            participants=participants,
            biomarkers=biomarkers,
            summary=summary,
            ndraws=ndraws,
            chunk_size=chunk_size,
            max_rows=max_rows,
            probs=probs,
            scale=scale,
            include_observation_noise=include_observation_noise,
            seed=seed,
        )
        self.warn_if_unconverged()
        return prediction

    def plot(
        self,
        *,
        type: str = "population",
        newdata: pd.DataFrame | None = None,
        times: Times | None = None,
        ndraws: int | None = 500,
        probs: tuple[float, float] = (0.025, 0.975),
        scale: str = "response",
        central: str = "median",
        biomarkers: Labels = None,
        show_data: bool | None = None,
    ) -> "ggplot":
        """Plot the typical participant's curves over the data, with a panel for each group.

        Parameters
        ----------
        type
            ``"population"``, or ``"data"`` for the observations alone, which takes only ``scale``.
        newdata, ndraws, probs, scale, biomarkers
            As in `predict`.
        times
            By default, from 0 to 150 or to the last point shown, whichever is later. Points
            outside the times are left out, and the caption counts them.
        central
            The line is the ``"median"`` or the ``"mean"``.
        show_data
            Show each observation in its group's panel. By default, unless ``newdata`` is given.

        Examples
        --------
        >>> fit.plot(times=range(151)).save("population.pdf")  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.plotting import plot_fit

        return plot_fit(
            self,
            type=type,
            newdata=newdata,
            times=times,
            ndraws=ndraws,
            probs=probs,
            scale=scale,
            central=central,
            biomarkers=biomarkers,
            show_data=show_data,
        )

    def _add_data(self, tree: "xr.DataTree", rng: np.random.Generator) -> int:
        return arviz_groups.add_data(tree, self, rng)

    def _add_pointwise(self, tree: "xr.DataTree", rng: np.random.Generator) -> None:
        arviz_groups.add_pointwise(tree, self, rng)
