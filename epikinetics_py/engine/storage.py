"""A fit of any model as one netCDF file that ArviZ opens. See docs/saved-fits.md."""

import json
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pandas as pd

from epikinetics_py.engine.hdf5_files import SIGNATURE, open_verified, write_checksummed
from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.table_format import decode_table, encode_table
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike, as_path, writing
from epikinetics_py.messages import Wording

if TYPE_CHECKING:
    import xarray as xr

FORMAT = "epikinetics-py fit"
FORMAT_VERSION = 1
SAMPLE_DIMS = ("chain", "draw")
_CHUNK_VALUES = 2**20
_DECODING_ERRORS = (
    *(OSError, RuntimeError, LookupError, TypeError, ValueError),
    *(ArithmeticError, AttributeError, struct.error),
)


@dataclass(frozen=True, eq=False)
class SavedFit:
    """All that a model needs to restore a fit without Stan.

    Attributes
    ----------
    model
        The kind of fit, such as ``"kinetics"``.
    posterior
        The draws and the record of the run.
    tables
        Tables by name. Each comes back with the same values, types and index.
    metadata
        Values that JSON can hold. Tuples come back as lists, and keys as text.
    """

    model: str
    posterior: Posterior
    tables: Mapping[str, pd.DataFrame]
    metadata: Mapping[str, Any]


def to_datatree(posterior: Posterior) -> "xr.DataTree":
    """The draws as ArviZ takes them, in the groups ``posterior`` and ``sample_stats``.

    The arrays are read-only views, so that nothing done to the tree can change the fit.
    """
    import xarray as xr

    sizes = posterior.sample_stats["lp"].shape
    numbers = {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, sizes, strict=True)}
    labels = {
        dim: np.array([_storable(label) for label in posterior.coords[dim]], dtype=str)
        for dims in posterior.dims.values()
        for dim in dims
    }
    variables = {
        name: ((*SAMPLE_DIMS, *posterior.dims[name]), _read_only(values))
        for name, values in posterior.variables.items()
    }
    stats = {name: (SAMPLE_DIMS, _read_only(x)) for name, x in posterior.sample_stats.items()}
    groups = {
        "posterior": xr.Dataset(variables, coords=numbers | labels),
        "sample_stats": xr.Dataset(stats, coords=numbers),
    }
    return xr.DataTree.from_dict(groups)


def write_fit(saved: SavedFit, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a fit. The file appears whole or not at all, and replaces another only if asked."""
    import xarray as xr

    with writing(path, overwrite=overwrite) as temporary:
        posterior = saved.posterior
        tree = to_datatree(posterior)
        tables = {}
        for position, (name, table) in enumerate(saved.tables.items()):
            description, arrays = encode_table(table)
            tables[name] = description | {"group": f"table_{position}"}
            tree[f"table_{position}"] = xr.Dataset(
                {
                    key: ("row" if len(x) == len(table) else f"{key}_entry", x)
                    for key, x in arrays.items()
                }
            )
        contents = {
            "dims": {name: posterior.dims[name] for name in posterior.variables},
            "coords": posterior.coords,
            "tables": tables,
        }
        tree.attrs = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "model": saved.model,
            "run": json.dumps(posterior.run, default=json_value),
            "metadata": json.dumps(saved.metadata, default=json_value),
            "contents": json.dumps(contents, default=json_value),
        }
        write_checksummed(temporary, partial(_write_tree, tree))


def _write_tree(tree: "xr.DataTree", file: BinaryIO) -> None:
    """Write netCDF. Under a Dask client, ``to_netcdf`` would send ``file`` to the scheduler."""
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    with h5netcdf.File(file, "w") as root:
        for node in tree.subtree:
            dataset = node.to_dataset(inherit=False)
            encoding = {name: _checksummed(x.shape) for name, x in dataset.data_vars.items()}
            store = H5NetCDFStore(root, group=None if node.is_root else node.path, mode="w")
            dataset.dump_to_store(store, encoding=encoding)


def read_fit(path: PathLike) -> SavedFit:
    """Read a file from `write_fit` into memory.

    Raises
    ------
    InputError
        If the file is missing, is not a saved fit, is damaged, or is in a newer format.
    """
    with _open_fit(as_path(path)) as file:
        return _restore(file)


def read_run(path: PathLike) -> Mapping[str, Any]:
    """Read the record of a saved fit's run, without its draws. It raises as `read_fit` does."""
    with _open_fit(as_path(path)) as file:
        run: Mapping[str, Any] = json.loads(file.attrs["run"])
        return run


@contextmanager
def report_damage(source: Path) -> Iterator[None]:
    """Turn the errors that come from decoding a damaged file into `InputError`."""
    try:
        yield
    except InputError:
        raise
    except _DECODING_ERRORS as error:
        raise InputError(
            "{source} is incomplete or damaged, perhaps by a copy that was cut short. Copy it "
            "again, or save the fit again. The reader said: {error}",
            source=source,
            error=error,
        ) from error


@contextmanager
def _open_fit(source: Path) -> Iterator[Any]:
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(
            "Cannot read {source}: {strerror}.", source=source, strerror=error.strerror
        ) from error
    with file, report_damage(source):
        if not SIGNATURE.startswith(file.read(len(SIGNATURE))):
            raise _foreign(source)
        with open_verified(file) as opened:
            _check_format(opened.attrs, source)
            yield opened


def _check_format(attributes: Mapping[str, Any], source: Path) -> None:
    if str(attributes.get("format")) != FORMAT:
        raise _foreign(source)
    if (version := attributes["format_version"].item()) > FORMAT_VERSION:
        raise InputError(
            "{source} is in format version {version}, and this epikinetics-py reads up to version "
            "{format_version}. Upgrade epikinetics-py to open it.",
            source=source,
            version=version,
            format_version=FORMAT_VERSION,
        )


def _restore(tree: Any) -> SavedFit:
    def arrays(group: str) -> dict[str, Any]:
        return {name: _read_array(x) for name, x in tree[group].items() if not x.is_scale}

    contents = json.loads(tree.attrs["contents"])
    dims = {name: tuple(names) for name, names in contents["dims"].items()}
    draws, stats, coords = arrays("posterior"), arrays("sample_stats"), contents["coords"]
    for name, names in dims.items():
        if draws[name].shape != (*stats["lp"].shape, *(len(coords[dim]) for dim in names)):
            raise ValueError(f"the shape of {name} does not match its labels")
    run = json.loads(tree.attrs["run"])
    posterior = Posterior({name: draws[name] for name in dims}, dims, coords, stats, run)
    tables = {
        name: decode_table(description, arrays(description["group"]))
        for name, description in contents["tables"].items()
    }
    return SavedFit(tree.attrs["model"], posterior, tables, json.loads(tree.attrs["metadata"]))


def _read_array(dataset: Any) -> Any:
    """netCDF has no booleans, so xarray stores them as bytes with the attribute ``dtype``."""
    return dataset[()].astype(bool) if dataset.attrs.get("dtype") == "bool" else dataset[()]


def _foreign(source: Path) -> InputError:
    return InputError(
        "{source} is not a saved fit. Give a file that {writer} wrote.",
        source=source,
        writer=Wording("`fit.save`", "`epikinetics fit` or `epikinetics survival`"),
    )


def _checksummed(shape: tuple[int, ...]) -> dict[str, Any]:
    """Storage options that make a damaged number an error. Each chunk is a run of memory."""
    if 0 in shape:
        return {}
    chunk: list[int] = []
    room = _CHUNK_VALUES
    for size in reversed(shape):
        pieces = -(-size // max(room, 1))
        chunk.insert(0, -(-size // pieces))  # Even pieces, as a part-filled one takes full space.
        room //= size
    return {"fletcher32": True, "chunksizes": tuple(chunk)}


def _storable(label: str) -> str:
    """netCDF text is UTF-8 without NUL. The exact labels are kept as JSON."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", label)


def _read_only(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    view = values.view()
    view.flags.writeable = False
    return view


def json_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold {value!r}.")
