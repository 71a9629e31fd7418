"""The groups that ArviZ's functions need besides the draws. docs/saved-fits.md lists them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from epikinetics_py.arrays import Floats
from epikinetics_py.engine.model import Model
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.storage import SAMPLE_DIMS, to_datatree

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Observed:
    """A model's rows, as the variable ``name`` along the dimension ``dim``.

    Attributes
    ----------
    labels
        The rows' labels.
    values
        One number a row, which is the limit where the row is censored.
    constants
        Anything else that is known of each row, by name.
    """

    name: str
    dim: str
    labels: Any
    values: Floats
    constants: Mapping[str, Any]


def joined(blocks: Iterable[Floats], draws: int, rows: int) -> Floats:
    """Lay blocks (row, draw) side by side as (draw, row), without holding them all twice."""
    whole, start = np.empty((draws, rows)), 0
    for block in blocks:
        whole[:, start : start + len(block)] = block.T
        start += len(block)
    return whole


def add_priors(
    tree: "xr.DataTree", model: Model, posterior: Posterior, rng: np.random.Generator
) -> None:
    """Add draws from the prior, and the prior's log density at the posterior's draws.

    Both leave out the participants' own effects: power scaling should not touch a hierarchy.
    """
    shape = posterior.sample_stats["lp"].shape
    shared = model.priors.quantile(rng.random((*shape, len(model.priors.mean))))
    named = model.variables(shared, [np.empty((0, *model.effects_shape))] * shape[0])
    names = posterior.parameters
    prior = replace(
        posterior,
        variables={name: named.values[name] for name in names},
        dims={name: named.dims[name] for name in names},
    )
    tree["prior"] = to_datatree(prior)["posterior"].to_dataset()
    density = model.priors.log_density(model.shared_draws(posterior))
    add_draws(tree, "log_prior", "parameters", density)


def add_observed(tree: "xr.DataTree", observed: Observed) -> None:
    """Add the groups ``observed_data`` and ``constant_data``."""
    import xarray as xr

    groups = {
        "observed_data": {observed.name: observed.values},
        "constant_data": observed.constants,
    }
    for group, columns in groups.items():
        variables = {name: (observed.dim, np.array(x)) for name, x in columns.items()}
        tree[group] = xr.Dataset(variables, {observed.dim: observed.labels})


def add_draws(tree: "xr.DataTree", group: str, name: str, draws: Floats, *dim: str) -> None:
    """Add a variable of shape (draw, ...) to a group. The tree must have labels for ``dim``."""
    import xarray as xr

    known = {name: x for child in tree.children.values() for name, x in child.coords.items()}
    coords = {key: known[key] for key in (*SAMPLE_DIMS, *dim)}
    values = draws.reshape([len(labels) for labels in coords.values()])
    present = tree[group].to_dataset() if group in tree.children else xr.Dataset()
    tree[group] = present.assign({name: xr.DataArray(values, coords, list(coords))})
