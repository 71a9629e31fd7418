"""Checked data, ready to fit, and the functions that read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Booleans
from epikinetics_py.choices import Choices, decode_choices, encode_choices
from epikinetics_py.errors import InputError
from epikinetics_py.fields import Display, Displayed, Fields
from epikinetics_py.inputs.account import Account, count_censoring
from epikinetics_py.inputs.censoring import INTERVAL, LEFT, RIGHT, STATUS_NAMES, Scale
from epikinetics_py.inputs.design import Design
from epikinetics_py.kinetics.curve import CURVES, Curve
from epikinetics_py.kinetics.description import (
    DEFAULT_OPTIONS,
    DataSummary,
    count_duplicates,
    describe,
    mappings_of,
    summarise,
)
from epikinetics_py.kinetics.noise import NOISES, Noise
from epikinetics_py.kinetics.prior_settings import Setting
from epikinetics_py.kinetics.priors import AdaptivePriors, Priors
from epikinetics_py.messages import Message
from epikinetics_py.pandas_compat import copy_table

if TYPE_CHECKING:
    from plotnine import ggplot

    from epikinetics_py.kinetics.model import KineticsModel


@dataclass(frozen=True, eq=False, repr=False)
class PreparedData(Displayed):
    """Measurements and a description of their model. Make it with `prepare_data`.

    Every table that it returns is a copy. Indices in them count from 1.

    Attributes
    ----------
    curve
        The shape of the response, which names the parameters.
    noise
        The family of measurement noise.
    noise_by_biomarker, covariates_by_biomarker, biomarker_correlation, pre_exposure
        As given to `prepare_data`, or as chosen from the data.
    biomarkers
        The biomarkers, in the order of every later output.
    participant_parameters, covariate_parameters
        The parameters that vary between participants, and those that covariates act on.
    design
        The covariates as the model codes them, one row a participant.
    priors
        The priors.
    time_unit
        The unit that the times were given in, or None for numbers that were taken as days.
    defaults
        As given to `prepare_data`.
    choices
        Each option that was chosen from the data: its ``option``, ``value`` and ``evidence``.

    Examples
    --------
    >>> prepare_data(simulate_cohort(seed=1), lower_limit=20, upper_limit=1280).biomarkers
    ('Ancestral', 'Variant')
    """

    curve: Curve
    noise: Noise
    noise_by_biomarker: bool
    covariates_by_biomarker: bool
    biomarker_correlation: str
    pre_exposure: str
    biomarkers: tuple[str, ...]
    participant_parameters: tuple[str, ...]
    covariate_parameters: tuple[str, ...]
    design: Design
    priors: Priors
    defaults: str
    choices: Choices
    _scale: Scale
    _biomarker_order_source: str
    _columns: Mapping[str, str | None]
    _rows: pd.DataFrame
    _people: pd.DataFrame
    _input: pd.DataFrame
    _account: Account
    _prior_request: AdaptivePriors | None = None  # What `priors` were adapted from, if they were.
    time_unit: str | None = None
    _refusal: Message | None = None  # Why these data cannot be fitted as they are, if they cannot.

    @property
    def reference_value(self) -> float:
        """The response that is 0 in log2 units: a level ``y`` is ``reference_value * 2**y``."""
        return self._scale.reference_value

    @property
    def observations(self) -> pd.DataFrame:
        """One row a measurement, sorted by participant, time and biomarker.

        ``interval_lower`` and ``interval_upper`` bound it in log2 units. They are equal for an
        exact value, and infinite at an open end. The row's assay would have censored a level below
        ``range_lower`` or from ``range_upper`` up, also in log2 units. Where ``dilution`` is not
        NaN, it would have rounded any other down to a step of that fold from the interval's end.
        """
        return copy_table(self._observations)

    @property
    def account(self) -> Account:
        """What was read, skipped and censored, from the file onwards, and any choices made."""
        return replace(
            Account(**self._account.to_record()),
            censoring=count_censoring(self._rows["censoring_code"].to_numpy()),
            duplicates=count_duplicates(self._rows),
        )

    @property
    def data(self) -> pd.DataFrame:
        """The same as `observations`."""
        return self.observations

    @property
    def participants(self) -> pd.DataFrame:
        """One row a participant, with exposure time, number of rows and covariates."""
        count = len(self._people)
        table = copy_table(self._people)
        table.insert(0, "participant_index", np.arange(1, count + 1))
        rows = self._rows["participant_index"].to_numpy()
        table["observation_count"] = np.bincount(rows - 1, minlength=count)
        return pd.concat([table, self.design.units], axis="columns")

    @property
    def participant_data(self) -> pd.DataFrame:
        """The formula's variables, indexed by participant."""
        return self.design.units.set_axis(self._ids)

    @property
    def model_frame(self) -> pd.DataFrame:
        """The formula's factors after their transforms, indexed by participant."""
        return self.design.frame.set_axis(self._ids)

    @property
    def model_matrix(self) -> pd.DataFrame:
        """The design in original units and without its intercept, indexed by participant."""
        return pd.DataFrame(self.design.original_matrix, self._ids, list(self.design.names))

    @property
    def input_data(self) -> pd.DataFrame:
        """The input's columns that the model uses, in its order, and by ``line`` if from a file."""
        return copy_table(self._input)

    @property
    def mappings(self) -> Fields[Any]:
        """How participants, biomarkers and covariates are numbered and coded."""
        return mappings_of(self)

    @property
    def specification(self) -> Fields[Any]:
        """The formula, model options, column names and scale that the data were prepared with."""
        return Fields(
            {
                "formula": self.design.formula,
                "terms": self.design.terms,
                **self._options,
                "columns": dict(self._columns),
                "scale": self._scale.name,
                "reference_value": self.reference_value,
                "time_already_aligned": self._columns["exposure"] is None,
                "biomarker_order_source": self._biomarker_order_source,
            }
        )

    def summary(self) -> DataSummary:
        """Count and describe the observations, their censoring and the design.

        Examples
        --------
        >>> prepared.summary().censoring  # doctest: +SKIP
        """
        return summarise(self)

    def plot(self, *, scale: str = "response") -> "ggplot":
        """Plot the observations and their limits, as titres or (``"model"``) in log2 units.

        Examples
        --------
        >>> prepared.plot().save("data.png")  # doctest: +SKIP
        """
        from epikinetics_py.kinetics.plotting import plot_epikinetics_data

        return plot_epikinetics_data(self, scale=scale)

    def as_model(self) -> "KineticsModel":
        """Return the model as the sampler sees it."""
        from epikinetics_py.kinetics.model import KineticsModel

        return KineticsModel(self)

    def check_fittable(self) -> None:
        """Raise `InputError` if values pile up at an extreme, and no limit says what they are."""
        if self._refusal:
            raise InputError(self._refusal)

    def with_rows(self, kept: Booleans) -> Self:
        """Keep only these observations, but every participant, the design and the priors."""
        return replace(self, _rows=self._rows[kept].reset_index(drop=True))

    def visits(self) -> pd.DataFrame:
        """Return ``participant_index, time_since_exposure`` for all samples, fitted or not."""
        return self._rows[["participant_index", "time_since_exposure"]]

    def to_record(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """Return the tables and JSON-able metadata from which `from_record` restores this.

        Saved fits hold this record, so its names and meanings must never change.
        """
        tables = {
            "observations": copy_table(self._rows),
            "participants": pd.concat([self._people, self.design.units], axis="columns"),
            "input": self.input_data,
        }
        metadata = {
            **self._options,
            "biomarkers": list(self.biomarkers),
            "biomarker_order_source": self._biomarker_order_source,
            "participant_parameters": list(self.participant_parameters),
            "covariate_parameters": list(self.covariate_parameters),
            "design": self.design.to_record(),
            "priors": self.priors.to_record(),
            "defaults": self.defaults,
            "choices": encode_choices(self.choices),
            "scale": self._scale.name,
            "reference_value": self.reference_value,
            "columns": dict(self._columns),
            "account": self._account.to_record(),
        }
        if self.time_unit is not None:
            metadata["time_unit"] = self.time_unit
        if self._prior_request is not None:
            chosen = self._prior_request.chosen
            metadata["prior_request"] = [[*key, value] for key, value in chosen.items()]
        return tables, metadata

    @classmethod
    def from_record(
        cls, tables: Mapping[str, pd.DataFrame], metadata: Mapping[str, Any]
    ) -> "PreparedData":
        """Restore prepared data from `to_record`'s tables and metadata."""
        try:
            request = None
            if (chosen := metadata.get("prior_request")) is not None:
                request = AdaptivePriors({Setting(*key): value for *key, value in chosen})
            return cls(
                curve=CURVES[metadata["curve"]],
                noise=NOISES[metadata["noise"]],
                noise_by_biomarker=metadata["noise_by_biomarker"],
                covariates_by_biomarker=metadata["covariates_by_biomarker"],
                biomarker_correlation=metadata["biomarker_correlation"],
                pre_exposure=metadata["pre_exposure"],
                biomarkers=tuple(metadata["biomarkers"]),
                participant_parameters=tuple(metadata["participant_parameters"]),
                covariate_parameters=tuple(metadata["covariate_parameters"]),
                design=Design.from_record(metadata["design"], tables["participants"]),
                priors=Priors(**metadata["priors"]),
                defaults=metadata.get("defaults", "r"),  # As before there were automatic choices.
                choices=decode_choices(metadata),
                _scale=Scale.checked(metadata["scale"], metadata["reference_value"]),
                _biomarker_order_source=metadata["biomarker_order_source"],
                _columns=dict(metadata["columns"]),
                _rows=tables["observations"].copy(),
                _people=tables["participants"][["participant", "exposure_time"]].copy(),
                _input=tables["input"].copy(),
                _account=Account(**metadata["account"]),
                _prior_request=request,
                time_unit=metadata.get("time_unit"),
            )
        except (KeyError, TypeError) as error:
            raise InputError(
                "The saved data are damaged, or come from a newer version ({error!r}).", error=error
            ) from error

    def _display(self) -> Display:
        return "Prepared kinetics data", describe(self.summary())

    @property
    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in DEFAULT_OPTIONS}
        return options | {"curve": self.curve.name, "noise": self.noise.name}

    @property
    def _ids(self) -> pd.Index:
        return self._people.set_index("participant").index

    @cached_property
    def _observations(self) -> pd.DataFrame:
        rows, to_model = self._rows, self._scale.to_model
        person = rows["participant_index"].to_numpy() - 1
        people = pd.concat([self._people, self.design.units], axis="columns")
        people = people.take(person).reset_index(drop=True)
        code, value = rows["censoring_code"].to_numpy(), rows["value"].to_numpy()
        # A censored row's 0 or blank is no reading, so its limit stands in.
        placeholder = ((code == LEFT) | (code == RIGHT)) & (np.isnan(value) | (value == 0))
        bound = np.where(code == LEFT, rows["interval_upper"], rows["interval_lower"])
        columns: dict[str, Any] = {
            "source_row": rows["source_row"],
            "participant": people["participant"],
            "participant_index": rows["participant_index"],
            "observation_time": rows["observation_time"],
            "exposure_time": people["exposure_time"],
            "time_since_exposure": rows["time_since_exposure"],
            "biomarker": _categories(rows["biomarker_index"] - 1, list(self.biomarkers)),
            "biomarker_index": rows["biomarker_index"],
            "value": rows["value"],
            "value_model": np.where(placeholder, bound, to_model(value)),
        }
        for name in ("lower_limit", "upper_limit"):
            limit = rows[name].to_numpy()
            columns[name] = rows[name]
            columns[f"{name}_model"] = np.where(np.isnan(limit), 0.0, to_model(limit))
        kinds = [name for kind, name in STATUS_NAMES.items() if kind != INTERVAL or kind in code]
        columns["censoring"] = _categories(code - LEFT, kinds)
        for name in ("censoring_code", "interval_lower", "interval_upper"):
            columns[name] = rows[name]
        # Plain numbers need nothing stored for these, since their limits say it all.
        columns["dilution"] = rows.get("dilution", np.full(len(rows), np.nan))
        for end, widest, none in (("lower", np.fmax, -np.inf), ("upper", np.fmin, np.inf)):
            from_limit = widest(to_model(rows[f"{end}_limit"].to_numpy()), none)
            columns[f"range_{end}"] = rows.get(f"range_{end}", from_limit)
        columns |= {name: people[name] for name in self.design.variables}
        return pd.DataFrame(columns, copy=False)


def _categories(codes: Any, labels: list[str]) -> Any:
    return pd.Categorical.from_codes(codes, pd.Index(labels))


def prepared_of(x: object) -> PreparedData:
    """Return prepared data itself, or that of a fit."""
    prepared = getattr(x, "prepared", x)
    if type(prepared).__module__.startswith("epikinetics_py.survival."):
        raise InputError(
            "This is for antibody kinetics, and does not take a {type_name}. A survival fit has "
            "its rows in fit.prepared.data, its profiles in fit.predict().profiles, and its plot "
            "in fit.plot().",
            type_name=type(x).__name__,
        )
    if not isinstance(prepared, PreparedData):
        raise InputError(
            "Expected prepared data or a fit, not {type_name}. Pass the table through "
            "prepare_data first.",
            type_name=type(x).__name__,
        )
    return prepared


def epikinetics_data(x: object) -> pd.DataFrame:
    """Return the observations of prepared data or of a fit, one row a measurement.

    Examples
    --------
    >>> epikinetics_data(fit).query("censoring == 'left'")  # doctest: +SKIP
    """
    return prepared_of(x).observations


def prediction_grid(
    x: object, *, categorical: str = "observed", continuous: str = "median"
) -> pd.DataFrame:
    """Return covariate profiles to predict for, numbered in the column ``profile``.

    Parameters
    ----------
    x
        Prepared data or a fit.
    categorical
        ``"observed"`` gives the combinations of levels that occur, in order of appearance.
        ``"cartesian"`` gives all of them, with the first variable changing fastest.
    continuous
        Numeric covariates are held at their ``"median"`` or ``"mean"`` over participants.

    Examples
    --------
    >>> fit.predict(newdata=prediction_grid(fit, continuous="mean"))  # doctest: +SKIP
    """
    return prepared_of(x).design.grid(categorical=categorical, continuous=continuous)
