"""The truth of a design study, whether it was assumed or comes from an earlier fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats
from epikinetics_py.checks import check_choice, check_entries
from epikinetics_py.errors import InputError
from epikinetics_py.kinetics import simulated_people as people
from epikinetics_py.kinetics.correlation import matrix_from
from epikinetics_py.kinetics.curve import CURVES, Curve
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.kinetics.prior_settings import Settings
from epikinetics_py.kinetics.simulate import simulate_cohort
from epikinetics_py.studies.candidates import ASSAY, Candidate

_ASSUMPTIONS = (
    *("biomarkers", "curve", "population", "participant_sd", "biomarker_correlation", "noise"),
    *("observation_sd", "groups", "group_effects"),
)


@dataclass(frozen=True, eq=False)
class Truth:
    """A population of G kinds of people, measured on K biomarkers.

    Attributes
    ----------
    population, participant_sd, effects
        By parameter: (K), (K) and each kind's shifts (G, K), as `simulate_cohort` takes them.
    covariates, shares
        Each kind's covariates, and its relative number.
    assay
        The limits and dilution, unless a design has its own.
    model
        The arguments of `prepare_data` for a model that holds this truth.
    chosen_priors
        The numbers that the user set, where the rest of that model's priors were adapted.
    """

    curve: Curve
    biomarkers: list[str]
    population: Mapping[str, Floats]
    participant_sd: Mapping[str, Floats]
    effects: Mapping[str, Floats]
    observation_sd: Floats
    correlation: Floats
    covariates: pd.DataFrame
    shares: Floats
    assay: Mapping[str, Any]
    model: Mapping[str, Any]
    chosen_priors: Settings = field(default_factory=dict)

    @classmethod
    def assumed(cls, given: object) -> Self:
        """Read `simulate_cohort`'s arguments, with its defaults for those left out."""
        if not isinstance(given, Mapping):
            raise InputError(
                "{@truth} must be a kinetics fit, or a mapping of simulate_cohort's true values "
                "such as {{'observation_sd': 0.5}}, not a {type_name}.",
                type_name=type(given).__name__,
            )
        stated = {name: p.default for name, p in signature(simulate_cohort).parameters.items()}
        stated |= check_entries(given, "truth", _ASSUMPTIONS)
        curve = CURVES[check_choice(stated["curve"], "curve", CURVES)]
        markers = people.check_names(stated["biomarkers"], "biomarkers")
        groups, _ = people.assign_groups(stated["groups"], 1)
        sizes = stated["groups"].values() if isinstance(stated["groups"], Mapping) else None
        sds = people.read_participant_sds(stated["participant_sd"], curve, markers)
        effects = people.read_group_effects(stated["group_effects"], groups, curve, markers)
        noise = people.each_biomarker(stated["observation_sd"], "observation_sd", markers, above=0)
        correlation = people.read_correlation(stated["biomarker_correlation"], markers)
        perfect = (correlation == 1).all()
        if not perfect and np.linalg.eigvalsh(correlation).min() < 1e-9:
            raise InputError(
                "{@biomarker_correlation} must be 1 throughout, or else positive definite, for a "
                "model to hold it. Move any 1 or -1 to 0.99 or -0.99."
            )
        model = {
            "formula": "~ group" if len(groups) > 1 else "~ 1",
            "curve": curve.name,
            "noise": stated["noise"],
            "participant_parameters": [
                name for name in curve.parameters if name in curve.varying or sds[name].any()
            ],
            "noise_by_biomarker": bool(np.ptp(noise)),
            "covariates_by_biomarker": any(np.ptp(x, axis=1).any() for x in effects.values()),
            "biomarker_correlation": "perfect" if perfect else "fitted",
            "reference_value": 1,
        }
        covariates = pd.DataFrame({"group": pd.Categorical(groups, groups)} if groups else {})
        return cls(
            curve,
            markers,
            people.read_population(stated["population"], curve, markers),
            sds,
            effects,
            noise,
            correlation,
            covariates if groups else pd.DataFrame(index=range(1)),
            np.array(list(sizes), float) if sizes else np.ones(len(groups) or 1),
            {name: stated[name] for name in ASSAY},
            model,
        )

    @classmethod
    def fitted(cls, fit: KineticsFit, draw: int | None = None) -> Self:
        """Take one draw of a fit or, by default, its medians. Its participants are the kinds."""
        prepared, posterior = fit.prepared, fit.posterior
        curve, design, k = prepared.curve, prepared.design, len(prepared.biomarkers)

        def value(name: str, centre: Any = np.median) -> Floats:
            if name not in posterior.variables:
                return np.zeros(())
            draws = posterior.stacked(name)
            return np.array(centre(draws, axis=0) if draw is None else draws[draw])

        # In order of their covariates, so that an evenly spaced sample is a stratified one.
        units = design.units.reset_index(drop=True)
        order = units.sort_values([*design.categorical, *design.continuous]).index.to_numpy()
        centred = (design.matrix * design.scales)[order]
        effects = {name: np.zeros((len(order), k)) for name in curve.parameters}
        for name in prepared.covariate_parameters:
            effects[name] += centred @ value(f"beta_{name}").reshape(centred.shape[1], -1)
        population = {name: value(f"population_{name}") for name in curve.parameters}
        population["baseline"] += np.log2(prepared.reference_value)
        correlation: Floats = np.ones((k, k))
        if "biomarker_correlation" in posterior.variables:
            # Unlike their medians, the mean of correlation matrices is always one itself.
            correlation = matrix_from(value("biomarker_correlation", np.mean), k)
        carried = (
            *("participant_parameters", "covariate_parameters", "noise_by_biomarker", "priors"),
            *("covariates_by_biomarker", "biomarker_correlation", "reference_value"),
        )
        model = {name: getattr(prepared, name) for name in carried}
        return cls(
            curve,
            list(prepared.biomarkers),
            population,
            {name: value(f"participant_sd_{name}") + np.zeros(k) for name in curve.parameters},
            effects,
            value("observation_sd") + np.zeros(k),
            correlation,
            units.take(order),
            np.ones(len(order)),
            _commonest_assay(prepared),
            model | {"formula": design.formula, "curve": curve.name, "noise": prepared.noise.name},
            prepared._prior_request.chosen if prepared._prior_request else {},
        )

    def kinds(self, participants: int) -> Any:
        """Each participant's kind, as near to the shares as whole people can be."""
        return people.assign_groups(dict(enumerate(self.shares)), participants)[1]

    def cohort(self, candidate: Candidate, seed: int) -> pd.DataFrame:
        """Simulate a design, with the covariates and each person's true parameters."""
        kinds = self.kinds(candidate.arguments["participants"])
        present, counts = np.unique(kinds, return_counts=True)

        def each(values: Mapping[str, Floats]) -> dict[str, dict[str, float]]:
            return {name: dict(zip(self.biomarkers, x, strict=True)) for name, x in values.items()}

        table = simulate_cohort(
            biomarkers=self.biomarkers,
            curve=self.curve.name,
            noise=self.model["noise"],
            population=each(self.population),
            participant_sd=each(self.participant_sd),
            biomarker_correlation=self.correlation if len(self.biomarkers) > 1 else 1,
            observation_sd=dict(zip(self.biomarkers, self.observation_sd, strict=True)),
            groups={str(kind): count for kind, count in zip(present, counts, strict=True)},
            group_effects={
                str(kind): each({name: x[kind] for name, x in self.effects.items()})
                for kind in present
            },
            truth=True,
            seed=seed,
            **{**self.assay, **candidate.arguments},
        )
        own = self.covariates.take(kinds[table["pid"].to_numpy() - 1]).set_axis(table.index)
        # The earlier study's covariates may have any names, even those of the table's columns.
        return table.drop(columns="group").add_prefix(".").join(own)


def _commonest_assay(prepared: PreparedData) -> dict[str, dict[str, float | None]]:
    """Each biomarker's most frequent limits and dilution, in `simulate_cohort`'s terms."""
    assay: dict[str, dict[str, float | None]] = {name: {} for name in ASSAY}
    for biomarker, rows in prepared.observations.groupby("biomarker", observed=True):
        ranges = rows[["range_lower", "range_upper", "dilution"]].fillna(0).to_numpy()
        distinct, counts = np.unique(ranges, axis=0, return_counts=True)
        low, high, fold = distinct[counts.argmax()]
        # A series ends one whole step above its last.
        titres = prepared.reference_value * np.exp2([low, high]) / [1, fold or 1]
        for name, number in zip(ASSAY, (*titres, fold), strict=True):
            assay[name][str(biomarker)] = float(f"{number:.10g}") if 0 < number < np.inf else None
    return assay
