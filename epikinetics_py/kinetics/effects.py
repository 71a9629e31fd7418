"""Turn posterior draws into curve parameters. The hierarchy is applied here and nowhere else."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from epikinetics_py.arrays import Floats, Integers
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.kinetics.correlation import matrix_from
from epikinetics_py.kinetics.curve import CurveParameters
from epikinetics_py.kinetics.prepared import PreparedData

_CHUNK_VALUES = 250_000  # Of one parameter at a time, which bounds memory at any number of draws.
_SCRAMBLES = 32  # Draws take these sets of points in turn, so that the sets' errors average out.


@dataclass(frozen=True, eq=False)
class Subjects:
    """Those whom curves belong to: covariate profiles, or fitted or new individuals.

    Attributes
    ----------
    ids, covariates
        One row a subject. ``ids`` has the column ``profile`` or ``participant``, or none for the
        population.
    """

    ids: pd.DataFrame
    covariates: pd.DataFrame
    _parameters: Callable[[slice], CurveParameters]
    _values_each: int

    def __len__(self) -> int:
        return len(self.ids)

    def chunks(self, most: int | None = None) -> Iterator[tuple[slice, CurveParameters]]:
        """Yield runs of subjects, each with parameters of shape (subject, biomarker, draw).

        The arrays may be read-only views. New individuals are drawn afresh on each pass, and
        do not depend on how many come at a time.
        """
        step = max(1, min(_CHUNK_VALUES // self._values_each, most or len(self)))
        for start in range(0, len(self), step):
            run = slice(start, min(start + step, len(self)))
            yield run, self._parameters(run)


@dataclass(frozen=True, eq=False)
class Effects:
    """A fit's population values and effects, for some of its draws and biomarkers.

    Attributes
    ----------
    draws, biomarkers
        Positions, from 0, among the chains laid end to end and among the fit's biomarkers.

    Examples
    --------
    >>> effects = Effects(fit.prepared, fit.posterior, draws, biomarkers)  # doctest: +SKIP
    >>> for run, parameters in effects.profiles(prediction_grid(fit)).chunks():  # doctest: +SKIP
    ...     day_28 = fit.prepared.curve.level(parameters, 28)
    """

    prepared: PreparedData
    posterior: Posterior
    draws: Integers
    biomarkers: Integers

    def population(self) -> Subjects:
        """The typical member of the reference group, with numeric covariates at their means."""
        nobody = pd.DataFrame(index=range(1))
        return self._subjects(nobody, nobody, np.zeros((1, len(self.prepared.design.names))))

    def profiles(self, profiles: pd.DataFrame) -> Subjects:
        """The typical participant of each row of a prediction grid."""
        return self._subjects(*self._split(profiles))

    def new_individuals(self, profiles: pd.DataFrame, rng: np.random.Generator) -> Subjects:
        """One hypothetical person a draw, for each row of a prediction grid."""
        names = self.prepared.participant_parameters

        def deviations(run: slice) -> dict[str, Floats]:
            shape = (run.stop - run.start, len(names), self._blocks, len(self.draws))
            return self._deviations(rng.standard_normal(shape))

        return self._subjects(*self._split(profiles), deviations)

    def crowds(self, designs: Iterable[Floats], size: int, *, noisy: bool) -> Iterator[Subjects]:
        """For each matrix of design rows, at least ``size`` new people who share them equally.

        A mean over a crowd integrates over the variation between people. Its members lie on
        ``size`` Sobol points, a power of 2, so nothing is random and the error is far below a
        simulation's. With ``noisy``, each curve is moved by one measurement's noise, so that on
        any one day the crowd's levels of a biomarker are distributed as its measurements are.
        """
        from scipy.stats import norm, qmc

        shape = (len(self.prepared.participant_parameters), self._blocks)
        axes, rng = shape[0] * shape[1] + 1, np.random.default_rng(0)
        sets = [qmc.Sobol(axes, bits=52, rng=rng).random(size) for _ in range(_SCRAMBLES)]
        points = np.stack(sets, axis=-1)
        normals, errors = norm.ppf(points[:, :-1]), self.prepared.noise.quantile(points[:, -1:])

        def by_draw(values: Floats, run: slice) -> Floats:
            own: Floats = values[np.arange(run.start, run.stop) % size]
            return own.take(np.arange(len(self.draws)) % _SCRAMBLES, axis=-1)

        def deviations(run: slice) -> dict[str, Floats]:
            own = by_draw(normals, run)
            return self._deviations(own.reshape(len(own), *shape, len(self.draws)))

        def noise(run: slice) -> Floats:
            return self.observation_sd * by_draw(errors, run)

        for design in designs:
            rows = design.repeat(-(-size // len(design)), axis=0)
            nobody = pd.DataFrame(index=range(len(rows)))
            yield self._subjects(nobody, nobody, rows, deviations, noise if noisy else None)

    def participants(self, positions: Integers) -> Subjects:
        """Fitted participants, by position from 0, with their own covariates and effects."""
        design = self.prepared.design

        def deviations(run: slice) -> dict[str, Floats]:
            blocks = self.biomarkers if self._blocks > 1 else np.zeros(1, dtype=np.intp)
            cells = np.ix_(positions[run], blocks, self.draws)
            return {
                name: self._by_biomarker(f"z_{name}").transpose(1, 2, 0)[cells]
                for name in self.prepared.participant_parameters
            }

        return self._subjects(
            self.prepared.participants[["participant"]].take(positions),
            design.units.take(positions),
            design.matrix[positions],
            deviations,
        )

    @cached_property
    def coefficients(self) -> dict[str, Floats]:
        """Each affected parameter's coefficients per original unit.

        Their shape is (design column, biomarker, draw), with one biomarker if all share them.
        """
        return {name: self._chosen(f"beta_{name}") for name in self.prepared.covariate_parameters}

    @cached_property
    def observation_sd(self) -> Floats:
        """The SD of measurement noise in log2 units: (biomarker, draw)."""
        shape = (len(self.biomarkers), len(self.draws))
        return np.broadcast_to(self._chosen("observation_sd"), shape)

    @cached_property
    def _population(self) -> dict[str, Floats]:
        names = self.prepared.curve.parameters
        return {name: self._chosen(f"population_{name}") for name in names}

    @cached_property
    def _participant_sd(self) -> dict[str, Floats]:
        names = self.prepared.participant_parameters
        return {name: self._chosen(f"participant_sd_{name}") for name in names}

    @property
    def _blocks(self) -> int:
        """How many effects a person has on each parameter."""
        fitted = self.prepared.biomarker_correlation == "fitted"
        return len(self.prepared.biomarkers) if fitted else 1

    @cached_property
    def _correlation_factor(self) -> Floats:
        """The chosen biomarkers' rows of its Cholesky factor: (biomarker, block, draw)."""
        pairs = self.posterior.stacked("biomarker_correlation")[self.draws]
        # A draw's correlations may have rounded to 1, and the factor needs them short of it.
        factor = np.linalg.cholesky(matrix_from(pairs * (1 - 1e-12), self._blocks))
        return np.ascontiguousarray(factor[:, self.biomarkers].transpose(1, 2, 0), dtype=float)

    def _deviations(self, normals: Floats) -> dict[str, Floats]:
        """Turn independent Normals (person, parameter, block, draw) into people's effects."""
        if self._blocks > 1:
            normals = np.einsum("kbd,npbd->npkd", self._correlation_factor, normals)
        names = self.prepared.participant_parameters
        return {name: normals[:, at] for at, name in enumerate(names)}

    def _by_biomarker(self, variable: str) -> Floats:
        """A variable as (draw, ..., biomarker), with one biomarker if all share it."""
        values = self.posterior.stacked(variable)
        return values if "biomarker" in self.posterior.dims[variable] else values[..., None]

    def _chosen(self, variable: str) -> Floats:
        """The chosen part of `_by_biomarker`, as (..., biomarker, draw)."""
        values = self._by_biomarker(variable)[self.draws]
        if values.shape[-1] > 1:
            values = values[..., self.biomarkers]
        return np.ascontiguousarray(np.moveaxis(values, 0, -1), dtype=float)

    def _split(self, profiles: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, Floats]:
        design = self.prepared.design
        return profiles[["profile"]], profiles[list(design.variables)], design.encode(profiles)

    def _subjects(
        self,
        ids: pd.DataFrame,
        covariates: pd.DataFrame,
        standardised: Floats,
        deviations: Callable[[slice], Mapping[str, Floats]] = lambda _: {},
        noise: Callable[[slice], Floats] | None = None,
    ) -> Subjects:
        curve, centred = self.prepared.curve, standardised * self.prepared.design.scales
        each = (len(self.biomarkers), len(self.draws))

        def parameters(run: slice) -> CurveParameters:
            rows, z, values = centred[run], deviations(run), {}
            for name, value in self._population.items():
                shift: Floats = np.zeros(())
                if name in self.coefficients:
                    shift = np.tensordot(rows, self.coefficients[name], 1)
                if name in z:
                    shift = shift + self._participant_sd[name] * z[name]
                if noise is not None and name == curve.parameters[0]:
                    shift = shift + noise(run)
                values[name] = np.broadcast_to(
                    curve.shifted(name, value, shift), (len(rows), *each)
                )
            return values

        return Subjects(
            ids.reset_index(drop=True),
            covariates.reset_index(drop=True),
            parameters,
            each[0] * each[1],
        )
