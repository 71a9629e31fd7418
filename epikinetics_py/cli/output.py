"""A folder of results, which gets all of a run's files or none of them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from epikinetics_py.cli.provenance import (
    MANIFEST,
    build_foreign_error,
    compute_digest,
    is_saved_fit,
    is_unedited_report,
    read_manifest,
    write_manifest,
)
from epikinetics_py.errors import InputError
from epikinetics_py.files import STORAGE_ERRNOS, name_failed_write
from epikinetics_py.inputs.rows import listing
from epikinetics_py.loading import FIT
from epikinetics_py.messages import Argument, Wording
from epikinetics_py.signals import defer_signals, interrupt_on_termination

REPORT, TABLES, PLOTS = "report.html", "tables", "plots"


@dataclass(frozen=True)
class Output:
    """Where results go.

    Attributes
    ----------
    names
        The files and folders that will be written in ``folder``.
    force
        Whether they may be there already.
    """

    folder: Path
    names: tuple[str, ...]
    force: bool

    def check(self) -> None:
        """Find now whatever would stop the results from being written later."""
        with self.stage():
            self._refuse_obstacles()
            manifest = read_manifest(self.folder)
            foreign = self._find_foreign(manifest)
            # Which tables and plots a report has is known only once it is made.
            if any(name in self.names or name in manifest for name in foreign):
                raise build_foreign_error([self.folder / name for name in foreign])
            if not self.force:
                self._refuse_existing()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give an empty folder, whose files become the results if the block succeeds."""
        with self.stage() as staging:
            yield staging
            self.publish(staging)

    @contextmanager
    def keeping_fit(self) -> Iterator[Path]:
        """Claim a free name for a fit alone: ``fit.nc``, or else ``fit-2.nc`` and so on."""
        with self.create_directory():
            # Beside another run's report, fit.nc would pass for that run's fit.
            for number in count(2 if self._present() else 1):
                path = self.folder / (FIT if number == 1 else f"fit-{number}.nc")
                with suppress(FileExistsError):
                    path.touch(exist_ok=False)
                    break
            try:
                yield path
            except BaseException:
                path.unlink(missing_ok=True)
                raise

    @contextmanager
    def stage(self) -> Iterator[Path]:
        """Give an empty directory for `publish`, which is removed after the block."""
        with interrupt_on_termination(), self.create_directory():
            with _reject_unwritable(self.folder):
                staging = Path(mkdtemp(prefix=".partial-", dir=self.folder))
            try:
                with name_failed_write(staging, self.folder):
                    yield staging
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def publish(self, staging: Path) -> None:
        """Move the files in ``staging`` to the results, and remove those of an earlier run."""
        new, manifest = _files_in(staging), read_manifest(self.folder)
        write_manifest(staging, {name: compute_digest(staging / name) for name in new})
        self._refuse_obstacles()
        foreign = self._find_foreign(manifest)
        if conflicts := [self.folder / name for name in foreign if name in new]:
            raise build_foreign_error(conflicts)
        if not self.force:
            self._refuse_existing()
        # An earlier run's tables and plots would otherwise pass for this one's.
        stale = set(manifest).intersection(_files_in(self.folder)).difference(new, foreign, [FIT])
        with defer_signals():
            for name in new:
                (self.folder / name).parent.mkdir(exist_ok=True)
            for name in [*new, MANIFEST]:
                shutil.move(staging / name, self.folder / name)
            for name in stale:
                (self.folder / name).unlink()

    @contextmanager
    def create_directory(self) -> Iterator[None]:
        """Create the output directory, and remove it again if the block leaves it empty."""
        created = [
            path for path in (self.folder, *self.folder.parents) if not os.path.lexists(path)
        ]
        try:
            with _reject_unwritable(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            for path in created:
                with suppress(OSError):  # It stays if it has results.
                    path.rmdir()

    def _find_foreign(self, manifest: dict[str, str | None]) -> list[str]:
        """Name the files among ``names`` that this package did not write, or that have changed."""

        def is_own(name: str) -> bool:
            path = self.folder / name
            if not path.is_file():
                return False
            if name in manifest and manifest[name] in (None, compute_digest(path)):
                return True
            # `fit.save` and a report of the page alone write these two without a manifest.
            return (
                is_unedited_report(path) if name == REPORT else name == FIT and is_saved_fit(path)
            )

        present = [name for name in _files_in(self.folder) if name.split("/")[0] in self.names]
        return [name for name in present if not is_own(name)]

    def _present(self) -> list[str]:
        return [name for name in self.names if os.path.lexists(self.folder / name)]

    def _refuse_existing(self) -> None:
        if present := self._present():
            raise InputError(
                "{folder} already holds {present}. Choose another folder{option}, or replace the "
                "results there with {overwrite}.",
                overwrite=Argument("overwrite", True),
                folder=self.folder,
                present=listing(present),
                option=Wording("", " with --out"),
            )

    def _refuse_obstacles(self) -> None:
        for name in self._present():
            path, is_folder = self.folder / name, name in (TABLES, PLOTS)
            if path.is_dir() != is_folder or (is_folder and not os.access(path, os.W_OK)):
                kind = "a folder that can be written" if is_folder else "a file"
                raise InputError(
                    "{path} is not {kind}. Move it, or choose another folder.", path=path, kind=kind
                )


@contextmanager
def new_folder(name: str) -> Iterator[Path]:
    """Claim ``name``, or else ``name-2`` and so on. The folder goes again if it stays empty."""
    for number in count(1):
        folder = Path(name if number == 1 else f"{name}-{number}")
        with _reject_unwritable(Path.cwd()), suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _reject_unwritable(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in STORAGE_ERRNOS:
            raise
        raise InputError(
            "Cannot write in {directory}: {reason}. Choose another folder{option}.",
            directory=directory,
            reason="It is a file" if isinstance(error, FileExistsError) else error.strerror,
            option=Wording("", " with --out"),
        ) from error


def _files_in(folder: Path) -> list[str]:
    nested = (path for name in (TABLES, PLOTS) for path in sorted(folder.glob(f"{name}/*")))
    paths = [folder / FIT, *nested, folder / REPORT]
    return [path.relative_to(folder).as_posix() for path in paths if os.path.lexists(path)]
