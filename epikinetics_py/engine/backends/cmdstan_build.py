"""Compiling a Stan program with cmdstanpy, into a cache that many processes can share."""

import hashlib
import json
import os
import platform
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from epikinetics_py import settings
from epikinetics_py.engine.backends.cmdstan_install import (
    CMDSTAN_IN_PREFIX,
    EXE,
    WINDOWS,
    Toolchain,
    find_toolchain,
)
from epikinetics_py.engine.backends.cmdstan_processes import hold_lock, run_process
from epikinetics_py.engine.progress import say
from epikinetics_py.engine.sources import hash_program, read_program
from epikinetics_py.files import PathLike, as_path

# cmdstanpy compiles in a child process, because it reads the compiler from os.environ and changes
# the working directory.
_COMPILE_SCRIPT = """
import json, sys, cmdstanpy
try:
    cmdstanpy.compile_stan_file(
        sys.argv[1], stanc_options={"O1": True}, cpp_options=json.loads(sys.argv[2])
    )
except ValueError as error:
    sys.exit(str(error))
"""
# Conda's activation scripts and CmdStan's makefile quote no paths. Both run in CmdStan's directory,
# so they get the prefix relative to it, which has no spaces wherever the prefix is.
_RELATIVE_PREFIX = "/".join(".." for _ in CMDSTAN_IN_PREFIX.parts)
_CONDA_PATH = (
    ("Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "bin") if WINDOWS else ("bin",)
)
# These could be meant for a compiler other than conda's.
_COMPILER_VARIABLES = re.compile(r"CC|CXX|\w*FLAGS|\w*INCLUDE_PATH|CPATH|LIBRARY_PATH")


@dataclass(frozen=True)
class Executable:
    """A compiled Stan program, and the CmdStan that built it."""

    path: Path
    toolchain: Toolchain


def compile_program(
    program: str, *, force: bool = False, quiet: bool = False, cache_dir: PathLike | None = None
) -> Executable:
    """Return a program's executable from the cache, building it and installing Stan if need be.

    Parameters
    ----------
    program
        The name of a program in ``stan/``, such as ``"kinetics"``.
    force
        Build even if the cache has it.
    quiet
        Print nothing, unless Stan has to be downloaded.
    cache_dir
        Another directory for executables. Stan itself stays in the usual cache.
    """
    cache = settings.cache_directory() / "programs" if cache_dir is None else as_path(cache_dir)
    toolchain = find_toolchain(quiet=quiet)
    identity = (hash_program(program), sys.platform, platform.machine(), toolchain.fingerprint)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    path = cache.resolve() / f"{program}-{key}" / f"{program}{EXE}"
    if force or not path.is_file():
        # One lock for all programs, because make builds missing objects in CmdStan's directory.
        lock = settings.cache_directory() / "stan" / f"{toolchain.fingerprint}.lock"
        with hold_lock(lock, activity="compiling a model", quiet=quiet):
            if force or not path.is_file():
                say(
                    f"Compiling the {program} model with CmdStan {toolchain.version}. "
                    "This takes a minute or two, once.",
                    quiet=quiet,
                )
                _build_executable(program, toolchain, path)
    return Executable(path, toolchain)


def _build_executable(program: str, toolchain: Toolchain, target: Path) -> None:
    environment, make_variables = dict(os.environ), {}
    if prefix := toolchain.conda_prefix:
        environment = _activate_conda(prefix, toolchain.cmdstan)
        if not WINDOWS:
            # The executable records its library path, which must be absolute. The shell expands it.
            library = "$$EPIKINETICS_PREFIX/lib"
            environment["EPIKINETICS_PREFIX"] = str(prefix)
            flags = environment.get("LDFLAGS", "")
            environment["LDFLAGS"] = flags.replace(f"{_RELATIVE_PREFIX}/lib", f'"{library}"')
            make_variables = {"TBB_INC": f"{_RELATIVE_PREFIX}/include", "TBB_LIB": library}
    environment["CMDSTAN"] = str(toolchain.cmdstan)
    environment.pop("MAKEFLAGS", None)  # from a make that is running Python
    settings.make_cache_folder(target.parent)
    with TemporaryDirectory(prefix="epikinetics-") as directory:
        source = Path(directory, f"{program}.stan")
        source.write_text(read_program(program), encoding="utf-8")
        run_process(
            [sys.executable, "-P", "-c", _COMPILE_SCRIPT, source, json.dumps(make_variables)],
            cwd=source.parent,
            environment=environment | {"TMPDIR": directory},
            failure=f"The CmdStan in {toolchain.cmdstan} could not compile {source.name}:",
        )
        partial = target.with_name(f".partial-{target.name}")
        shutil.move(source.with_name(target.name), partial)
        partial.replace(target)


def _activate_conda(prefix: Path, cmdstan: Path) -> dict[str, str]:
    """Return the environment after conda's activation scripts, which name the compiler."""
    environment = {k: v for k, v in os.environ.items() if not _COMPILER_VARIABLES.fullmatch(k)}
    directories = [str(prefix / directory) for directory in _CONDA_PATH]
    environment["PATH"] = os.pathsep.join([*directories, environment.get("PATH", os.defpath)])
    environment["CONDA_PREFIX"] = str(Path(_RELATIVE_PREFIX))
    scripts = Path(_RELATIVE_PREFIX, "etc/conda/activate.d")
    if WINDOWS:
        command = ["cmd", "/D", "/C", rf"(for %s in ({scripts}\*.bat) do @call %s >nul 2>&1) & set"]
    else:
        command = ["bash", "-c", f'for s in {scripts}/*.sh; do . "$s"; done >/dev/null 2>&1; env']
    output = run_process(
        command, cwd=cmdstan, environment=environment, failure=f"Could not activate {prefix}:"
    )
    pairs = re.findall(r"^(\w+)=(.*)$", output, re.MULTILINE)
    return {name.upper() if WINDOWS else name: value for name, value in pairs}
