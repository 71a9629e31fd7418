"""Checkpoints: an SQLite file with the trace of every finished chain segment.

A fit is a deterministic function of its seed. It resumes by running again from the start, with
each finished segment read from the file instead of sampled, so no sampler state is serialised.
"""

import errno
import io
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from epikinetics_py.engine.traces import Trace
from epikinetics_py.errors import InputError, warn
from epikinetics_py.messages import Wording

_APPLICATION_ID = 0x45504B43  # "EPKC", in the SQLite header
_STORAGE_ERRNOS = {sqlite3.SQLITE_FULL: errno.ENOSPC, sqlite3.SQLITE_IOERR: errno.EIO}
_DIFFERENCES = {
    "data": "other data, model options or priors",
    "seed": "another seed",
    "settings": "other sampler settings",
    "versions": "other software versions",
}


class StaleCheckpointError(InputError):
    """The file is a checkpoint, but of another fit or damaged, so deleting it loses no input."""


class Checkpoint:
    """The checkpoint at ``path``. The file is created when the first segment has finished."""

    def __init__(self, path: Path, identity: Mapping[str, Any]) -> None:
        """Raise `InputError` if the file exists and was not written under ``identity``."""
        self._path, self._identity = path, json.loads(json.dumps(identity))
        self.stored_segments: set[int] = set()
        self._is_abandoned = False
        if path.exists():
            with self._open_database() as database:
                rows = database.execute("SELECT segment FROM traces")
                self.stored_segments.update(index for [index] in rows)

    def read_trace(self, index: int, draw_count: int) -> Trace | None:
        """Return the trace of segment ``index``, or None if that segment has not finished."""
        if index not in self.stored_segments:
            return None
        with self._open_database() as database:
            row = database.execute("SELECT npz FROM traces WHERE segment = ?", [index]).fetchone()
        if row is None:
            return None
        try:
            arrays = dict(np.load(io.BytesIO(row[0])))  # The archive has a CRC for each array.
            shared, z, raw, u = (arrays.pop(name) for name in ("shared", "z", "raw", "u"))
        except (BadZipFile, KeyError, ValueError) as error:
            raise _make_refusal(self._path, f"it is damaged ({error})") from error
        if len(shared) != draw_count:
            raise _make_refusal(self._path, "its segments do not match this run's")
        return Trace(shared, z, arrays, {"raw": raw, "u": u})

    def write_trace(self, index: int, trace: Trace) -> None:
        """Store the trace of segment ``index`` atomically.

        If the disk is full, the file is deleted to leave room for the fit, and the fit goes on.
        """
        if self._is_abandoned:
            return
        buffer = io.BytesIO()
        arrays: dict[str, Any] = {"shared": trace.shared, "z": trace.z, **trace.end, **trace.stats}
        np.savez(buffer, **arrays)
        try:
            with self._open_database() as database:
                row = index, buffer.getbuffer()
                database.execute("INSERT OR IGNORE INTO traces VALUES (?, ?)", row)
        except OSError as error:
            self._is_abandoned = True
            self.stored_segments.clear()
            for suffix in ("", "-journal"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            warn(
                "The checkpoint {path} could not be written ({reason}), and was deleted. The fit "
                "goes on, but cannot be resumed.",
                path=self._path,
                reason=error.strerror,
            )

    @contextmanager
    def _open_database(self) -> Iterator[sqlite3.Connection]:
        """Start a transaction, after creating the tables or checking the stored identity."""
        expected = self._identity
        with _open_transaction(self._path) as database:
            if (stored := _read_identity(database, self._path)) is None:
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                database.execute("CREATE TABLE identity (json TEXT)")
                database.execute("CREATE TABLE traces (segment INTEGER PRIMARY KEY, npz BLOB)")
                database.execute("INSERT INTO identity VALUES (?)", [json.dumps(expected)])
            elif changed := [_DIFFERENCES[k] for k in expected if stored.get(k) != expected[k]]:
                raise _make_refusal(self._path, f"it was made with {' and '.join(changed)}")
            yield database


def read_checkpoint_seed(path: Path) -> int | None:
    """Return the seed of the checkpoint at ``path``, or None if there is none yet."""
    if not path.exists():
        return None
    with _open_transaction(path) as database:
        identity = _read_identity(database, path)
    return None if identity is None else int(identity["seed"])


def _read_identity(database: sqlite3.Connection, path: Path) -> dict[str, Any] | None:
    if database.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID:
        return dict(json.loads(database.execute("SELECT json FROM identity").fetchone()[0]))
    # SQLite also reads a file of one byte as an empty database.
    if database.execute("SELECT 1 FROM sqlite_master").fetchone() or path.stat().st_size == 1:
        raise InputError(
            "{path} exists and is not a checkpoint. Choose another {@checkpoint}.", path=path
        )
    return None


@contextmanager
def _open_transaction(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database
    except sqlite3.Error as error:
        if number := _STORAGE_ERRNOS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise OSError(number, str(error), str(path)) from error
        raise InputError(
            "{path} cannot be used as a checkpoint: {error}. Choose another {@checkpoint}.",
            path=path,
            error=error,
        ) from error


def _make_refusal(path: Path, reason: str) -> StaleCheckpointError:
    return StaleCheckpointError(
        "The checkpoint {path} cannot be resumed: {reason}. {discard} to start again, or choose "
        "another {@checkpoint}.",
        path=path,
        reason=reason,
        discard=Wording("Delete it", "Pass --force"),
    )
