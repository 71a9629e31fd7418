"""One simulated study: the data to be fitted, and its truth dressed as a fit.

Asking the same question of both fits is what gives an estimate and its true value one definition.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.errors import DataWarning
from epikinetics_py.kinetics.correlation import free_from
from epikinetics_py.kinetics.curve import CURVES
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.prepare import prepare_data
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.studies.candidates import Candidate
from epikinetics_py.studies.other_curve import model_for
from epikinetics_py.studies.truth import Truth

_BY_CURVE = ("participant_parameters", "covariate_parameters", "priors")
_BY_BIOMARKER = ("noise_by_biomarker", "covariates_by_biomarker")
MODEL_OPTIONS = ("formula", "curve", "noise", "biomarker_correlation", *_BY_CURVE, *_BY_BIOMARKER)

# Answers that average over people use other points in each draw, so one draw would not do.
_COPIES = (2, 256)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JudgedFit(KineticsFit):
    """A fit whose verdict is known and is reported elsewhere, so that using it gives no warning."""

    passed: bool

    @property
    def converged(self) -> bool:
        return self.passed

    def warn_if_unconverged(self) -> None:
        pass

    def _facts(self) -> dict[str, str]:
        return dict(self.describe())  # The truth has no sampler to report on.


@dataclass(frozen=True, eq=False)
class Replicate:
    """A cohort of one design. ``changes`` are where its analysis departs from the true model."""

    truth: Truth
    candidate: Candidate
    changes: Mapping[str, Any]
    seed: int

    def prepared(self) -> PreparedData:
        """The data, with the model that is to be fitted."""
        model = dict(self.truth.model)
        curve = check_choice(self.changes.get("curve", model["curve"]), "curve", CURVES)
        if curve != model["curve"]:
            model = model_for(self.truth, CURVES[curve])
        if "formula" in self.changes and not model.get("covariate_parameters"):
            model.pop("covariate_parameters", None)
        return self._prepared(model | dict(self.changes))

    def stand_in(self, true_fit: KineticsFit) -> KineticsFit:
        """A fit of the analysis's model, on which to try an answer. It is true where it can be."""
        model, true = self.prepared().as_model(), true_fit.posterior.variables
        shared = model.priors.mean + 0.1 * model.priors.sd
        fit = _certain(model.prepared, shared, np.zeros(model.effects_shape))
        variables = {
            name: true[name] if name in true and true[name].shape == values.shape else values
            for name, values in fit.posterior.variables.items()
        }
        return replace(fit, posterior=replace(fit.posterior, variables=variables))

    def true_fit(self) -> KineticsFit:
        """A fit in which every draw is the truth, down to these participants' own effects."""
        truth, curve = self.truth, self.truth.curve
        options = {**truth.model, "participant_parameters": "all", "covariate_parameters": "all"}
        options |= {name: True for name in _BY_BIOMARKER if self.changes.get(name) is True}
        options.setdefault("priors", "standard")  # Nothing is fitted, so none need be chosen.
        prepared = self._prepared(options)
        layout = prepared.as_model().layout
        places, (n, k, _) = layout.places, layout.shape
        shared, z = np.zeros(len(layout.priors.mean)), np.zeros((n, len(curve.parameters), k))

        kinds = truth.kinds(n)
        firsts = self._cohort.drop_duplicates([".pid", ".titre_type"])
        # This cohort centres its covariates in its own way, so the shifts are expressed anew.
        columns = np.column_stack([np.ones(n), layout.design])
        for at, name in enumerate(curve.parameters):
            shifts, sd = truth.effects[name][kinds], truth.participant_sd[name]
            solved = np.linalg.lstsq(columns, shifts)[0].round(12)
            shared[places.population[at]] = curve.shifted(name, truth.population[name], solved[0])
            shared[places.participant_sd[at]] = sd
            if layout.design.size:
                shared[places.beta[at]] = solved[1:, : places.beta.shape[2]]
            own = firsts[f".true_{name}"].to_numpy().reshape(n, k)
            typical = curve.shifted(name, truth.population[name], shifts)
            with np.errstate(divide="ignore", invalid="ignore"):
                z[:, at] = (np.log(own / typical) if at else own - typical) / sd
        z[~np.isfinite(z)] = 0  # Where nobody varies, any effect is as true as another.
        shared[places.population[0]] -= np.log2(prepared.reference_value)
        shared[places.observation_sd] = truth.observation_sd[: len(places.observation_sd)]
        if layout.blocks > 1:
            shared[places.correlation] = free_from(truth.correlation[np.tril_indices(k, -1)], k)
        else:
            z = np.take_along_axis(z, np.abs(z).argmax(axis=2, keepdims=True), axis=2)
        return _certain(prepared, shared, z.reshape(n, -1))

    @cached_property
    def _cohort(self) -> pd.DataFrame:
        return self.truth.cohort(self.candidate, self.seed)

    def _prepared(self, model: Mapping[str, Any]) -> PreparedData:
        arguments = {**self.truth.assay, **self.candidate.arguments}
        values = self._cohort[".value"]
        # Otherwise a titre on a series' last step would count as censored, if none lay beyond it.
        sides = None
        if pd.api.types.is_string_dtype(values):
            sides = np.select([values.str.startswith(mark) for mark in "<>"], [-1, 1])
        with warnings.catch_warnings():
            # They ask whether a table means what it says, and a simulated one does. That of
            # a conflict with the priors does matter, and `design_study` gives it once.
            warnings.simplefilter("ignore", DataWarning)
            return prepare_data(
                self._cohort,
                id=".pid",
                time=".day",
                exposure=".last_exp_day",
                biomarker=".titre_type",
                value=".value",
                lower_limit=".lower_limit",
                upper_limit=".upper_limit",
                censoring=sides,
                confirm="all",
                dilution=arguments["dilution"],
                pre_exposure="baseline" if min(arguments["visits"]) < 0 else "refuse",
                **model,
            )


def _certain(prepared: PreparedData, shared: Floats, z: Floats) -> KineticsFit:
    chains, draws = _COPIES
    effects = [np.broadcast_to(z.astype(np.float32), (draws, *z.shape))] * chains
    named = prepared.as_model().variables(np.tile(shared, (chains, draws, 1)), effects)
    stats = {"lp": np.zeros(_COPIES)}
    posterior = Posterior(named.values, named.dims, named.coords, stats, {"seed": 0})
    return JudgedFit(posterior=posterior, prepared=prepared, passed=True)
