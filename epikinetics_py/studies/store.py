"""The folder of a batch. Each file says what it is a fit of, so no index is kept."""

import hashlib
import json
import os
import re
import secrets
import shutil
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from epikinetics_py.checks import MAX_SEED, check_seed
from epikinetics_py.engine.sources import hash_program
from epikinetics_py.engine.storage import read_run
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike, writing
from epikinetics_py.studies.task import Name, Task, name_text

_DIFFERENCES = {
    "name": "another name",
    "seed": "another seed",
    "data": "other data, model options or priors",
    "settings": "other sampler settings",
    "version": "another version of epikinetics-py",
}


class Store:
    """The folder ``out`` or, given None, a temporary one that lasts as long as this object."""

    def __init__(self, out: PathLike | None) -> None:
        self._is_temporary = out is None
        if out is None:
            self.folder = Path(mkdtemp(prefix="epikinetics-batch-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
            return
        if not isinstance(out, str | os.PathLike) or out == "":
            raise InputError("{@out} must be the name of a folder, or None, not {out!r}.", out=out)
        self.folder = Path(out).expanduser().resolve()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                "Cannot use {folder} as a folder: {strerror}. Choose another {@out}.",
                folder=self.folder,
                strerror=error.strerror,
            ) from error

    @contextmanager
    def remove_on_failure(self) -> Iterator[None]:
        """Remove a temporary directory if the block raises, since a signal skips finalizers."""
        try:
            yield
        except BaseException:
            if self._is_temporary:
                shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def check_writable(self) -> None:
        """Find out before the first fit, and not after it."""
        probe = self.folder / f".probe-{secrets.token_hex(8)}"
        with writing(probe, overwrite=False):
            pass
        probe.unlink()

    def path(self, name: Name) -> Path:
        """A file name that any system takes. The digest tells apart names that read alike."""
        text = name_text(name)
        readable = re.sub("[^a-z0-9]+", "-", str(json.loads(text)).lower())[:60].strip("-")
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        return self.folder / f"{readable or 'fit'}-{digest}.nc"

    def batch_seed(self, seed: int | None) -> int:
        """The seed given, or else that of the fits here, or else a new one."""
        if (seed := check_seed(seed)) is not None:
            return seed
        for path in sorted(self.folder.glob("[!.]*.nc")):
            if run := _run_of(path):
                return int(run["batch"]["seed"])
        return secrets.randbelow(MAX_SEED)

    def record(self, task: Task) -> Mapping[str, Any]:
        """Return the batch record of a task's file, or raise `InputError` if it is another's."""
        path = self.path(task.name)
        if (run := _run_of(path)) is None:
            raise InputError("{path} is damaged, or is not from a batch", path=path.name)
        record: Mapping[str, Any] = run["batch"]
        changed = [text for key, text in _DIFFERENCES.items() if record[key] != task.identity[key]]
        if run["source_hash"] != hash_program(task.prepared.as_model().program):
            changed.append("another Stan program")
        if changed:
            raise InputError("it was made with {changed}", changed=" and ".join(changed))
        return record

    def save(self, task: Task, contents: bytes, *, overwrite: bool) -> None:
        """Write a fit, whole or not at all. Another run may have written the same one meanwhile."""
        try:
            with writing(self.path(task.name), overwrite=overwrite) as temporary:
                temporary.write_bytes(contents)
        except InputError as refusal:
            try:
                self.record(task)
            except InputError:
                raise refusal from None


def _run_of(path: Path) -> Mapping[str, Any] | None:
    """The record of a batch's saved fit, read without its draws, or None for any other file."""
    try:
        run = read_run(path)
    except (InputError, OSError):
        return None
    return run if "batch" in run else None
