"""A damaged saved fit is an `InputError`, and never a hang, a crash or other numbers."""

import faulthandler
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import epikinetics_py as ek
from epikinetics_py.cli.main import app
from epikinetics_py.engine.storage import read_fit

SAVED = Path(__file__).parent / "format-1"


@pytest.fixture(autouse=True)
def _end_a_hang():
    """A loop inside HDF5 holds the interpreter, so only a native watchdog can end it."""
    faulthandler.dump_traceback_later(120, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "damaged.nc"


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    resaved = tmp_path_factory.mktemp("saved") / "fit.nc"
    ek.load_fit(SAVED / "kinetics.nc").save(resaved)
    return {"checksum": resaved.read_bytes(), "no checksum": (SAVED / "kinetics.nc").read_bytes()}


def write_damaged(path, content, offset, replacement):
    path.write_bytes(content[:offset] + replacement + content[offset + len(replacement) :])


def assert_rejected(path):
    with pytest.raises(ek.InputError, match=r"damaged\.nc is (incomplete or damaged|not a saved)"):
        ek.load_fit(path)


def find_chunk(name):
    with h5py.File(SAVED / "kinetics.nc") as file:
        return file[name].id.get_chunk_info(0)


@pytest.mark.parametrize("kind", ["checksum", "no checksum"])
@pytest.mark.parametrize(("offset", "size"), [(4096, 4096), (2064, 512), (2560, 512), (4096, 512)])
def test_zeros_in_the_heap_of_text_are_rejected(contents, path, kind, offset, size):
    write_damaged(path, contents[kind], offset, bytes(size))
    assert_rejected(path)


@pytest.mark.parametrize("command", ["predict", "report"])
def test_the_command_names_the_damaged_file(contents, path, command):
    write_damaged(path, contents["checksum"], 4096, bytes(4096))
    result = CliRunner().invoke(app, [command, str(path)])
    assert (result.exit_code, "damaged.nc is incomplete or damaged" in result.stderr) == (2, True)


def test_any_changed_bit_is_rejected_in_a_file_with_a_checksum(contents, path):
    content = contents["checksum"]
    digit = content.index(b'"reference_value": ') + len(b'"reference_value": ')
    sampled = np.random.default_rng(1).integers(len(content), size=200).tolist()
    for offset in [digit, *range(64), *range(len(content) - 32, len(content)), *sampled]:
        write_damaged(path, content, offset, bytes([content[offset] ^ 2]))
        assert_rejected(path)


def test_text_appended_by_a_transfer_is_rejected(contents, path):
    path.write_bytes(contents["checksum"] + b"\r\n")
    assert_rejected(path)


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_erased_draws_are_rejected_although_they_pass_fletcher32(contents, path, byte):
    chunk = find_chunk("posterior/population_baseline")
    write_damaged(path, contents["no checksum"], chunk.byte_offset, byte * chunk.size)
    assert_rejected(path)


def test_an_index_that_points_at_another_array_is_rejected(contents, path):
    addresses = [
        find_chunk(f"posterior/population_{name}").byte_offset.to_bytes(8, "little")
        for name in ("baseline", "boost_rate")
    ]
    path.write_bytes(contents["no checksum"].replace(*addresses))
    assert_rejected(path)


def test_damage_to_an_index_of_chunks_never_changes_a_number(path):
    content, expected = (SAVED / "survival.nc").read_bytes(), read_fit(SAVED / "survival.nc")
    first, *_, last = (found.start() for found in re.finditer(b"TREE", content))
    rejected_count = 0
    for offset in [*range(first, first + 100), *range(last, last + 80)]:
        write_damaged(path, content, offset, bytes([content[offset] ^ 16]))
        try:
            found = read_fit(path)
        except ek.InputError:
            rejected_count += 1
            continue
        np.testing.assert_equal(found.posterior.variables, expected.posterior.variables)
        pd.testing.assert_frame_equal(found.tables["people"], expected.tables["people"])
    assert rejected_count > 0
