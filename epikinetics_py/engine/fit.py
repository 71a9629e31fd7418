"""What fits of every model share: summaries, draws, the verdict on convergence, and saving."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from epikinetics_py.checks import (
    check_choice,
    check_flag,
    check_ndraws,
    check_probs,
    check_seed,
    check_sequence,
    suggestion,
)
from epikinetics_py.engine.convergence import Convergence
from epikinetics_py.engine.diagnosis import Diagnosis
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.storage import SavedFit, to_datatree, write_fit
from epikinetics_py.engine.summaries import summarise_in_place
from epikinetics_py.errors import ConvergenceWarning, InputError, warn
from epikinetics_py.fields import Display, Displayed, Fields
from epikinetics_py.files import PathLike
from epikinetics_py.messages import Argument, join_messages

if TYPE_CHECKING:
    import xarray as xr

_MOST_POINTWISE = 50_000_000  # values in a group, which is 400 MB


class Recordable(Protocol):
    """Prepared data that can be saved with a fit."""

    def to_record(self) -> tuple[Mapping[str, pd.DataFrame], Mapping[str, Any]]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """A model's posterior, with the data that it was fitted to."""

    posterior: Posterior
    prepared: Recordable
    model: ClassVar[str]

    @abstractmethod
    def describe(self) -> list[tuple[str, str]]:
        """Return labelled lines that say what was fitted."""

    @property
    def seed(self) -> int:
        """The seed that repeats this fit."""
        return int(self.posterior.run["seed"])

    @property
    def computation(self) -> Fields[Any]:
        """The sampler's settings, and the versions of Stan and of this package."""
        return Fields(self.posterior.run)

    @property
    def converged(self) -> bool:
        """Whether the fit passed every check. `diagnose_epikinetics` gives the details."""
        return self._diagnosis.converged

    @property
    def caveat(self) -> str | None:
        """A sentence to show beside this fit's numbers, if it failed its checks."""
        return None if self.converged else "Not reliable: this fit failed its convergence checks."

    def warn_if_unconverged(self) -> None:
        """Give a `ConvergenceWarning` with the reasons, if the fit failed its checks."""
        if not self.converged:
            warn(
                "{verdict} {remedy}",
                ConvergenceWarning,
                verdict=self._diagnosis.verdict,
                remedy=self._diagnosis.remedy,
            )

    def summary(self, *, probs: tuple[float, float] = (0.025, 0.975)) -> pd.DataFrame:
        """Summarise every parameter except the participants' own effects.

        The columns are ``variable, mean, median, sd, lower, upper, rhat, ess_bulk, ess_tail``.
        ``probs`` gives the ends of the interval.

        Examples
        --------
        >>> fit.summary().set_index("variable")  # doctest: +SKIP
        """
        table = self._summary(check_probs(probs))
        self.warn_if_unconverged()
        return table

    def to_arviz(
        self, *, ndraws: int | None = None, pointwise: bool = True, seed: int | None = 1
    ) -> "xr.DataTree":
        """Return the draws, the data and the prior with labelled coordinates, as ArviZ takes them.

        The groups are ``posterior, sample_stats, prior, log_prior, observed_data, constant_data,
        log_likelihood, posterior_predictive``. Measurements are in log2 units.

        Parameters
        ----------
        ndraws
            Keep about this many evenly spaced draws, in every group. By default, all.
        pointwise
            False saves time by leaving out the last two groups, which have a value for each row
            in each draw. Past 50 million values they are left out with a warning.
        seed
            For the prior's draws and the replicated data.

        Examples
        --------
        >>> arviz_stats.psense_summary(fit.to_arviz())  # doctest: +SKIP
        """
        count = check_ndraws(ndraws)
        pointwise, rng = check_flag(pointwise, "pointwise"), np.random.default_rng(check_seed(seed))
        self.warn_if_unconverged()
        fit = replace(self, posterior=self.posterior.thinned(count))
        tree = to_datatree(fit.posterior)
        rows = fit._add_data(tree, rng)
        if pointwise and rows * fit.posterior.size > _MOST_POINTWISE:
            warn(
                "The groups log_likelihood and posterior_predictive are left out: {row_count:,} "
                "rows by {draw_count:,} draws pass the limit of {max_values:,} values. Pass "
                "{ndraws} to have them, or pointwise=False to do without. `loo` takes a fit of "
                "any size.",
                ndraws=Argument("ndraws", max(1, _MOST_POINTWISE // rows)),
                row_count=rows,
                draw_count=fit.posterior.size,
                max_values=_MOST_POINTWISE,
            )
        elif pointwise:
            fit._add_pointwise(tree, rng)
        return tree

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one netCDF file, which `load_fit` and ArviZ open without Stan.

        Examples
        --------
        >>> fit.save("fit.nc")  # doctest: +SKIP
        """
        saved = SavedFit(self.model, self.posterior, *self.prepared.to_record())
        write_fit(saved, path, overwrite=check_flag(overwrite, "overwrite"))

    def _display(self) -> Display:
        return f"Fitted {self.model} model", self._facts()

    def _add_data(self, tree: "xr.DataTree", rng: np.random.Generator) -> int:
        """Add ArviZ's groups for the prior and the data, and return the number of rows."""
        return 0

    def _add_pointwise(self, tree: "xr.DataTree", rng: np.random.Generator) -> None:
        """Add ArviZ's groups that have a value for each row in each draw."""

    def _facts(self) -> dict[str, str]:
        posterior, diagnosis = self.posterior, self._diagnosis
        return dict(self.describe()) | {
            "Draws": f"{posterior.size:,} in {posterior.chains} chains, from seed {self.seed}",
            "Convergence": join_messages([diagnosis.verdict, diagnosis.remedy]),
        }

    def _summary(self, probs: tuple[float, float]) -> pd.DataFrame:
        labels, draws = self.posterior.flattened(self.posterior.parameters)
        summary = summarise_in_place(draws.reshape(-1, len(labels)).T.copy(), probs, sd=True)
        table = pd.DataFrame(summary, index=labels).join(self._convergence.table)
        return table.rename_axis("variable").reset_index()

    @cached_property
    def _convergence(self) -> Convergence:
        return Convergence.of(self.posterior)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis.of(self.posterior, self._convergence, self._summary((0.025, 0.975)))


def check_fit(x: object) -> Fit:
    if not isinstance(x, Fit):
        raise InputError(
            "Expected a fit, not {type_name}. Fit the prepared data first.",
            type_name=type(x).__name__,
        )
    return x


def posterior_draws(
    x: Fit, variables: str | Sequence[str] | None = None, *, format: str = "draws_matrix"
) -> Any:
    """Return a fit's draws, labelled as in its summary.

    Parameters
    ----------
    x
        A fit.
    variables
        Labels, or bare names such as ``"population_baseline"`` or ``"z_baseline"`` for all of a
        variable's elements. By default, everything except the participants' own effects.
    format
        ``"draws_matrix"`` is a table with a row a draw and a column a label, indexed by ``draw``.
        ``"draws_df"`` adds the columns ``chain`` and ``iteration``.
        ``"draws_array"`` is an xarray (iteration, chain, variable), and ``"draws_list"`` has a
        dictionary of arrays for each chain. Numbers count from 1.

    Examples
    --------
    >>> posterior_draws(fit, "population_time_to_peak").corr()  # doctest: +SKIP
    """
    posterior = check_fit(x).posterior
    check_choice(format, "format", ("draws_df", "draws_matrix", "draws_array", "draws_list"))
    labels, draws = _selected(posterior, variables)
    x.warn_if_unconverged()
    chain, iteration = np.indices(draws.shape[:2]) + 1
    if format == "draws_list":
        return [dict(zip(labels, values.T, strict=True)) for values in draws]
    if format == "draws_array":
        import xarray as xr

        coords = {"iteration": iteration[0], "chain": chain[:, 0], "variable": labels}
        return xr.DataArray(draws.swapaxes(0, 1), coords)
    index = pd.RangeIndex(1, posterior.size + 1, name="draw")
    table = pd.DataFrame(draws.reshape(posterior.size, -1), index, labels)
    if format == "draws_df":
        table = table.assign(chain=chain.ravel(), iteration=iteration.ravel())
    return table


def _selected(posterior: Posterior, variables: str | Sequence[str] | None) -> tuple[list[str], Any]:
    if variables is None:
        return posterior.flattened(posterior.parameters)
    asked = [variables] if isinstance(variables, str) else check_sequence(variables, "variables")
    owners = {label: name for name in posterior.variables for label in posterior.labels(name)}
    wanted: list[str] = []
    for item in map(str, asked):
        if item not in owners and item not in posterior.variables:
            raise InputError(
                "The fit has no variable {item!r}.{suggestion} It has {variables}.",
                item=item,
                suggestion=suggestion(item, posterior.variables),
                variables=", ".join(posterior.variables),
            )
        wanted += [item] if item in owners else posterior.labels(item)
    if not wanted:
        raise InputError("{@variables} is empty. Name at least one, or leave it out.")
    wanted = list(dict.fromkeys(wanted))
    labels, draws = posterior.flattened(list(dict.fromkeys(owners[label] for label in wanted)))
    return wanted, draws[..., pd.Index(labels).get_indexer(pd.Index(wanted))]


def diagnose_epikinetics(x: Fit, *, run_cmdstan: bool = False, quiet: bool = False) -> Diagnosis:
    """Check that a fit converged, and say what to change if it did not.

    A fit passes when every parameter has R-hat of at most 1.01 and bulk and tail effective sample
    sizes of at least 400, the participants' own effects have R-hat of at most 1.05, nothing
    diverged, and every chain's E-BFMI is at least 0.3.

    Parameters
    ----------
    x
        A fit of any model.
    run_cmdstan
        Add CmdStan's own report, which needs CmdStan.
    quiet
        Do not print the verdict.

    Examples
    --------
    >>> diagnose_epikinetics(fit, quiet=True).converged  # doctest: +SKIP
    True
    """
    cached = check_fit(x)._diagnosis
    tables = {name: getattr(cached, name).copy() for name in ("overview", "chains", "parameters")}
    diagnosis = replace(cached, **tables)
    if check_flag(run_cmdstan, "run_cmdstan"):
        from epikinetics_py.engine.backends.cmdstan_export import cmdstan_report

        diagnosis = replace(diagnosis, cmdstan=cmdstan_report(x))
    if not check_flag(quiet, "quiet"):
        print(diagnosis)
    return diagnosis
