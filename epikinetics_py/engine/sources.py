"""Reading the package's Stan programs."""

import hashlib
import re
from functools import cache
from pathlib import Path

_INCLUDE = re.compile(r"^ *#include (\S+)$", re.MULTILINE)


def stan_directory() -> Path:
    """The directory of the Stan programs: inside an installed package, or beside a checkout's."""
    package = Path(__file__).resolve().parents[1]
    return package / "stan" if (package / "stan").is_dir() else package.parent / "stan"


@cache
def read_program(name: str) -> str:
    """Return ``stan/<name>.stan`` with its includes expanded, so no compiler needs their paths."""
    source = (stan_directory() / f"{name}.stan").read_text(encoding="utf-8")
    return _INCLUDE.sub(lambda match: read_program(match[1].removesuffix(".stan")), source)


def hash_program(name: str) -> str:
    """Return the SHA-256 of a program and the files that it includes."""
    return hashlib.sha256(read_program(name).encode()).hexdigest()
