"""Writing a file so that it is either whole or absent, and replaces nothing unasked."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from epikinetics_py.errors import InputError
from epikinetics_py.messages import Argument
from epikinetics_py.signals import interrupt_on_termination

PathLike = str | os.PathLike[str]

WRITER = "Written by epikinetics-py"  # In the metadata of each plot that is saved.
# Failures of the storage, as opposed to a path that the user should not have chosen.
STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def as_path(path: object) -> Path:
    """Require the name of a file, and expand a leading ``~``."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError("{@path} must be the name of a file, not {path!r}.", path=path)
    return Path(path).expanduser()


def check_destination(path: PathLike, *, overwrite: bool) -> Path:
    """Refuse a path that `writing` would refuse, for use before long work."""
    target = as_path(path)
    if target.is_dir():
        raise InputError("{target} is a folder. Give the name of a file.", target=target)
    if os.path.lexists(target) and not overwrite:
        raise _already_exists(target)
    if not target.parent.is_dir():
        raise InputError(
            "The folder {parent} does not exist. Create it first.", parent=target.parent
        )
    return target


@contextmanager
def writing(path: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Give a temporary path to write to, which becomes ``path`` if the block succeeds.

    The temporary file starts empty, beside ``path`` and with the same suffix. A new file gets the
    usual permissions, and one that is replaced keeps its own.

    Examples
    --------
    >>> with writing("table.csv", overwrite=False) as temporary:  # doctest: +SKIP
    ...     table.to_csv(temporary)
    """
    # Resolved, so that a symbolic link goes on pointing at the file.
    target = check_destination(path, overwrite=overwrite).resolve()
    temporary = target.with_name(f".partial-{token_hex(8)}{target.suffix}")
    with interrupt_on_termination(), name_failed_write(temporary, as_path(path)):
        _create_empty(temporary)
        try:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if overwrite:
                temporary.replace(target)
            else:
                _publish_new(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def name_failed_write(temporary: Path, destination: Path) -> Iterator[None]:
    """Make an `OSError` about ``temporary``, or a file in it, name its ``destination``."""
    try:
        yield
    except OSError as error:
        if error.errno in STORAGE_ERRNOS and error.filename is None:
            error.filename = str(destination)
        elif isinstance(error.filename, str) and Path(error.filename).is_relative_to(temporary):
            error.filename = str(destination / Path(error.filename).relative_to(temporary))
        raise


def _create_empty(temporary: Path) -> None:
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        if error.errno in STORAGE_ERRNOS:
            raise
        raise InputError(
            "Cannot write in {parent}: {strerror}. Choose another folder.",
            parent=temporary.parent,
            strerror=error.strerror,
        ) from error


def _publish_new(temporary: Path, target: Path) -> None:
    """Unlike a rename, a hard link fails if another process has taken the name meanwhile."""
    try:
        target.hardlink_to(temporary)
    except OSError:
        if os.path.lexists(target):
            raise _already_exists(target) from None
        temporary.rename(target)  # Memory sticks and some network drives have no hard links.


def _already_exists(target: Path) -> InputError:
    return InputError(
        "{target} already exists. Choose another name, or pass {overwrite}.",
        overwrite=Argument("overwrite", True),
        target=target,
    )
