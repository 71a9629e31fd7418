import datetime as dt
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.engine.posterior import Posterior
from epikinetics_py.engine.storage import SavedFit, read_fit, to_datatree, write_fit
from epikinetics_py.errors import InputError

LABELS = ["IgG/IgA", "", " $a_b$ <b>é</b>\n", "nul\0", "\udc80"]


def make_fit(**tables):
    rng = np.random.default_rng(1)
    posterior = Posterior(
        variables={
            "sigma": rng.normal(size=(2, 50)),
            "baseline": rng.normal(size=(2, 50, 5)),
            "effect": rng.normal(size=(2, 50, 3, 5)).astype(np.float32),
            "beta": np.empty((2, 50, 0)),
        },
        dims={
            "sigma": (),
            "baseline": ("biomarker",),
            "effect": ("participant", "biomarker"),
            "beta": ("term",),
        },
        coords={"biomarker": LABELS, "participant": ["1", "01", "NA"], "term": [], "spare": ["a"]},
        sample_stats={
            "lp": rng.normal(size=(2, 50)),
            "diverging": rng.random((2, 50)) < 0.2,
            "n_steps": rng.integers(1, 64, (2, 50)),
        },
        run={"seed": 2**32 - 1, "threads": False, "init": None},
    )
    return SavedFit("kinetics", posterior, tables, {"formula": "~ âge", "limit": [5, np.inf]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "My fit é.nc"


def assert_round_trip(table, path):
    write_fit(make_fit(**{"a/b": table}), path, overwrite=True)
    restored = read_fit(path).tables["a/b"]
    pd.testing.assert_frame_equal(
        restored, table, check_exact=True, check_index_type=True, check_column_type=True
    )
    # Equality alone would accept 1.0 or True for 1.
    for (_, after), (_, before) in zip(restored.items(), table.items(), strict=True):
        assert list(map(repr, after)) == list(map(repr, before))


def test_draws_labels_and_records_come_back_exactly(path):
    fit = make_fit()
    write_fit(fit, path)
    restored = read_fit(path)
    assert (restored.model, restored.metadata) == (fit.model, fit.metadata)
    for part in ("dims", "coords", "run"):
        assert getattr(restored.posterior, part) == getattr(fit.posterior, part)
    for part in ("variables", "sample_stats"):
        before, after = getattr(fit.posterior, part), getattr(restored.posterior, part)
        assert list(after) == list(before)
        for name in before:
            np.testing.assert_array_equal(after[name], before[name], strict=True)


def test_the_file_has_arvizs_layout(path):
    fit = make_fit(rows=pd.DataFrame({"id": ["a", "b"]}))
    write_fit(fit, path)
    tree = xr.load_datatree(path)
    baseline = fit.posterior.variables["baseline"]
    np.testing.assert_array_equal(
        tree.posterior.baseline.sel(biomarker="IgG/IgA"), baseline[..., 0]
    )
    assert tree.sample_stats.diverging.dtype == bool
    assert tree.posterior.effect.dims == ("chain", "draw", "participant", "biomarker")


def test_the_tree_cannot_change_the_fit():
    posterior = make_fit().posterior
    with pytest.raises(ValueError, match=r"read-only|view"):
        to_datatree(posterior).posterior["sigma"][0, 0] = 0
    assert posterior.variables["sigma"].flags.writeable


MOMENTS = pd.to_datetime(["2021-10-31 00:30", None, "2021-10-31 01:30"])
LONDON = ZoneInfo("Europe/London")
COLUMNS = {
    "int": [np.iinfo(np.int64).min, 0, np.iinfo(np.int64).max],
    "unsigned": np.array([0, 1, 2**64 - 1], dtype=np.uint64),
    "float": [np.nan, -np.inf, -0.0],
    "netCDF's fill value": [9.969209968386869e36, 5e-324, np.inf],
    "float32": np.array([0.1, np.nan, 3], dtype=np.float32),
    "float16": np.array([0.1, np.nan, 3], dtype=np.float16),
    "bool": [True, False, True],
    "Int64": pd.array([2**62 + 1, None, -1], dtype="Int64"),
    "Float32": pd.array([0.1, None, np.inf], dtype="Float32"),
    "boolean": pd.array([True, None, False], dtype="boolean"),
    "str": ["", None, "nan"],
    "awkward text": ["a\0b", "a\0c", "a"],
    "string": pd.array(["<NA>", None, "é"], dtype="string"),
    "all missing": pd.array([None] * 3, dtype="str"),
    "ordered": pd.Categorical(["low", None, "high"], ["low", "unused", "high"], ordered=True),
    "numbered": pd.Categorical([3, 1, 3], [3, 2, 1]),
    "mixed categories": pd.Categorical([1, "1", None]),
    "bands": pd.cut([20, 70, 200], [0, 65, 100]),
    "months": MOMENTS.to_period("M"),
    "moments": MOMENTS,
    "seconds": MOMENTS.as_unit("s"),
    "zoned": MOMENTS.tz_localize("UTC").tz_convert("Europe/London"),
    "offset": MOMENTS.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=45))),
    "durations": MOMENTS - MOMENTS[0],
    "dates": [dt.date(2021, 3, 8), None, dt.date(15, 4, 20)],
    "ids": [1, "1", 10**30],
    "ones": [1, 1.0, True],
    "blanks": pd.Index([pd.NA, pd.NaT, np.nan], dtype=object),
    "text as objects": pd.Index(["a", "b", None], dtype=object),
    "NumPy scalars": pd.Index([np.int32(1), np.float64(2), np.datetime64("2021")], dtype=object),
    "clock": [dt.datetime(2021, 6, 1, tzinfo=LONDON), dt.time(9), dt.timedelta(1.5)],
    "pandas clock": [pd.Timestamp("2021-06-01", tz=LONDON), pd.Timedelta(1), "soon"],
    "database": [Decimal("1.10"), UUID(int=5), b"\0"],
    "pairs": [(1, "a"), (2, "b"), (1, "a")],
}


def every_column():
    return pd.DataFrame({name: pd.Series(values) for name, values in COLUMNS.items()})


@pytest.mark.parametrize("rows", [3, 1, 0])
def test_every_kind_of_column_comes_back(rows, path):
    assert_round_trip(every_column().head(rows), path)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 4, -2, name="line"),
        pd.Index([7, 7, 2]),
        pd.Index(["a/b", "", None], name=("x", 1)),
        pd.Index(["a", "b", "c"], dtype=object),
        pd.Index([0, "0", (1, 2)]),
        pd.date_range("2021-01-01", periods=3, tz="Europe/London"),
        pd.CategoricalIndex(["b", "a", "b"], ["b", "a"]),
        pd.MultiIndex.from_arrays([[1, 1, 2], ["a", None, "a"]], names=["id", None]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_any_labels_serve_for_rows_and_columns(index, path):
    assert_round_trip(pd.DataFrame(np.arange(9).reshape(3, 3), index=index, columns=index), path)


@pytest.mark.parametrize("table", [pd.DataFrame(), pd.DataFrame(index=[4, 5])])
def test_tables_without_columns(table, path):
    assert_round_trip(table, path)


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(
    name=st.text(),
    cells=st.lists(
        st.none() | st.integers() | st.floats() | st.text() | st.dates() | st.booleans()
    ),
)
def test_any_mixture_of_cells_comes_back(name, cells, tmp_path_factory):
    table = pd.DataFrame({name: pd.Series(cells, dtype=object), 0: list(map(str, cells))})
    assert_round_trip(table, tmp_path_factory.mktemp("fit") / "fit.nc")


def test_a_value_that_would_need_pickle_is_refused_and_the_old_file_kept(path):
    write_fit(make_fit(), path)
    with pytest.raises(InputError, match=r"Column 'odd' cannot be saved.*a set"):
        write_fit(make_fit(rows=pd.DataFrame({"odd": [{1}]})), path, overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    assert read_fit(path).tables == {}


def test_a_file_is_replaced_only_on_request(path):
    write_fit(make_fit(), path)
    other = replace(read_fit(path), model="survival")
    with pytest.raises(InputError, match="already exists"):
        write_fit(other, path)
    write_fit(other, path, overwrite=True)
    assert read_fit(path).model == "survival"


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_is_refused(share, path):
    write_fit(make_fit(), path)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="incomplete or damaged"):
        read_fit(path)


def test_one_changed_bit_in_the_draws_is_noticed(path):
    fit = make_fit()
    write_fit(fit, path)
    content = bytearray(path.read_bytes())
    content[content.index(fit.posterior.variables["sigma"].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="incomplete or damaged"):
        read_fit(path)


def test_a_newer_format_is_refused(path):
    write_fit(make_fit(), path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        read_fit(path)


def test_other_files_are_refused(path):
    with pytest.raises(InputError, match="Cannot read"):
        read_fit(path)
    path.write_text("id,value\n1,40\n")
    with pytest.raises(InputError, match="not a saved fit"):
        read_fit(path)
    to_datatree(make_fit().posterior).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(InputError, match="not a saved fit"):
        read_fit(path)


def test_importing_storage_leaves_xarray_alone():
    code = "import sys, epikinetics_py.engine.storage; assert 'xarray' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
