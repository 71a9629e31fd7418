"""Finding the user's CmdStan, or installing conda-forge's with a C++ compiler in the cache."""

import hashlib
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from epikinetics_py import settings
from epikinetics_py.engine.backends.cmdstan_processes import (
    hold_lock,
    make_process_error,
    start_process,
)
from epikinetics_py.engine.progress import say
from epikinetics_py.errors import StanError

WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""
CMDSTAN_IN_PREFIX = Path("Library/bin/cmdstan" if WINDOWS else "bin/cmdstan")
OLDEST_CMDSTAN = "2.37"  # The oldest whose output cmdstanpy reads.
CMDSTAN_SERIES = "2.39"
FREE_BYTES_NEEDED = 1_500_000_000
_SCRIPT = Path(__file__).with_name("conda_install.py")
_FINISHED = "epikinetics-installed"


@dataclass(frozen=True)
class Toolchain:
    """A built CmdStan: the directory of its makefile, and its version, such as ``"2.39.0"``."""

    cmdstan: Path
    version: str

    @property
    def conda_prefix(self) -> Path | None:
        """The conda environment that it was installed in, if any."""
        for prefix in self.cmdstan.parents:
            if prefix / CMDSTAN_IN_PREFIX == self.cmdstan and (prefix / "conda-meta").is_dir():
                return prefix
        return None

    @property
    def windows_library_directory(self) -> Path | None:
        """The directory of TBB, which must be on ``PATH`` on Windows. Elsewhere it is None."""
        if not WINDOWS:
            return None
        prefix = self.conda_prefix
        return prefix / "Library/bin" if prefix else self.cmdstan / "stan/lib/stan_math/lib/tbb"

    @property
    def fingerprint(self) -> str:
        """A digest of what an executable depends on. It finds TBB by an absolute path."""
        local, prefix = self.cmdstan / "make" / "local", self.conda_prefix
        options = local.read_bytes() if local.is_file() else b""
        tbb = sorted(path.name for path in prefix.glob("conda-meta/tbb-*")) if prefix else []
        facts = (str(self.cmdstan), self.version, options, tbb)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def find_toolchain(*, quiet: bool = False) -> Toolchain:
    """Find a built CmdStan, installing one in the cache if there is none.

    The order is ``$CMDSTAN``, the versions in ``~/.cmdstan`` from the newest, the active conda
    environment, and then the private installation.

    Parameters
    ----------
    quiet
        Hide progress, and the reasons for skipping a CmdStan. A download is always announced.

    Raises
    ------
    StanError
        If none is usable, and downloads are forbidden or fail.
    """
    skipped = []
    for directory in dict.fromkeys(path.resolve() for path in _list_candidates()):
        try:
            return _read_toolchain(directory)
        except StanError as error:
            skipped.append(f"Not using the CmdStan in {directory}. {error}")
            say(skipped[-1], quiet=quiet)
    prefix = private_prefix()
    if not is_installed(prefix):
        if not settings.downloads_allowed():
            advice = (
                f"No working CmdStan {OLDEST_CMDSTAN} or later was found, and "
                f"{settings.NO_DOWNLOAD} forbids downloading one. Set CMDSTAN to the directory of "
                f"a built CmdStan, or unset {settings.NO_DOWNLOAD} and run `epikinetics setup`. "
                "The default embedded backend needs no CmdStan."
            )
            raise StanError("\n".join([advice, *skipped]))
        install_cmdstan(prefix, quiet=quiet)
    try:
        return _read_toolchain((prefix / CMDSTAN_IN_PREFIX).resolve())
    except StanError as error:
        raise StanError(
            f"The Stan in {prefix} does not work. Delete that directory to reinstall it. {error}"
        ) from error


def _list_candidates() -> Iterator[Path]:
    if named := settings.folder_named_by("CMDSTAN"):
        yield named
    installed = (path for path in Path.home().glob(".cmdstan/cmdstan-*") if path.is_dir())
    yield from sorted(installed, key=lambda path: _parse_version(path.name), reverse=True)
    # Jupyter often starts an environment's Python without activating it.
    for prefix in (settings.folder_named_by("CONDA_PREFIX"), Path(sys.prefix)):
        if prefix and (prefix / CMDSTAN_IN_PREFIX).is_dir():
            yield prefix / CMDSTAN_IN_PREFIX


def _parse_version(version: str) -> tuple[list[int], bool]:
    """Return a key that sorts versions by number, with a release after its candidates."""
    return [int(part) for part in re.findall(r"\d+", version)[:3]], "rc" not in version


def _read_toolchain(directory: Path) -> Toolchain:
    try:
        makefile = (directory / "makefile").read_text(errors="replace")
    except OSError as error:
        raise StanError(f"Its makefile cannot be read: {error.strerror}.") from error
    stated = re.search(r"^CMDSTAN_VERSION\s*:?=\s*(\S+)", makefile, re.MULTILINE)
    if not stated:
        raise StanError("Its makefile is not CmdStan's.")
    if _parse_version(stated[1]) < _parse_version(OLDEST_CMDSTAN):
        raise StanError(f"It is version {stated[1]}, older than {OLDEST_CMDSTAN}.")
    if not (directory / "bin" / f"stanc{EXE}").is_file():
        raise StanError("It has not been built: run `make build` there.")
    return Toolchain(directory, stated[1])


def private_prefix() -> Path:
    """Where our own CmdStan goes. Machines of different kinds may share one cache."""
    name = f"cmdstan-{CMDSTAN_SERIES}-{sys.platform}-{platform.machine().lower()}"
    return settings.cache_directory() / "stan" / name


def is_installed(prefix: Path) -> bool:
    """Say whether an installation ran to its end."""
    return (prefix / _FINISHED).is_file()


def install_cmdstan(prefix: Path, *, quiet: bool) -> None:
    """Install into ``prefix``, unless another process has just done so.

    The download is always announced; ``quiet`` hides its progress.
    """
    # The first separates the linker's options and the second the entries of PATH.
    for character in (",", os.pathsep):
        if character in str(prefix):
            raise StanError(
                f"A C++ compiler cannot work from {prefix}, because of the {character!r} in it. "
                f"Set {settings.CACHE_DIR} to another folder."
            )
    downloads = prefix.with_name(f"{prefix.name}.downloads")
    with hold_lock(
        prefix.with_name(f"{prefix.name}.lock"), activity="installing Stan", quiet=quiet
    ):
        if is_installed(prefix):
            return
        _remove(prefix, downloads)
        if (free := shutil.disk_usage(prefix.parent).free) < FREE_BYTES_NEEDED:
            raise StanError(
                f"Installing Stan needs {FREE_BYTES_NEEDED / 1e9:g} GB, but {prefix.parent} has "
                f"{free / 1e9:.1f} GB free. Make room, or set {settings.CACHE_DIR} to another disk."
            )
        say(
            f"Setting up Stan, once. Downloading CmdStan {CMDSTAN_SERIES} and a C++ compiler from "
            f"conda-forge (about 210 MB, or 1 GB unpacked) into {prefix}"
        )
        try:
            _download(prefix, downloads, quiet=quiet)
            (prefix / _FINISHED).touch()
        except BaseException:
            _remove(prefix)
            raise
        finally:
            _remove(downloads)


def _remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _written_prefix(prefix: Path) -> str:
    """The prefix to write into the installed files.

    Conda writes it unquoted into GCC's link options, where a space breaks every build, and has
    room for only 255 bytes of it. The tools find their files without it and `cmdstan_build`
    supplies the library path, so such a prefix is replaced by one that cannot exist.
    """
    usable = sys.platform == "win32" or re.fullmatch(r"[\w./+-]{1,200}", str(prefix), re.ASCII)
    return str(prefix) if usable else "/dev/null/conda"


def _download(prefix: Path, downloads: Path, *, quiet: bool) -> None:
    arguments = [f"cmdstan={CMDSTAN_SERIES}", str(prefix), str(downloads), _written_prefix(prefix)]
    other_output, shown = [], -1
    with start_process([sys.executable, "-P", _SCRIPT, *arguments], cwd=prefix.parent) as process:
        for line in process.stdout or ():
            if report := re.fullmatch(r"progress (\d+) (\d+)\n", line):
                done, total = map(int, report.groups())
                if (step := 20 * done // max(total, 1)) > shown:
                    shown = step
                    say(f"\r  {done / 1e6:.0f} of {total / 1e6:.0f} MB", quiet=quiet, end="")
            else:
                other_output.append(line)
        process.wait()
    say("", quiet=quiet or shown < 0)
    if process.returncode:
        raise make_process_error(
            "Could not install Stan from conda-forge. Check the connection (HTTPS_PROXY names a "
            "proxy) and try again, or set CMDSTAN to a CmdStan of your own. The installer said:",
            "".join(other_output),
        )
