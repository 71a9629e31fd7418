"""Tell the files that this package wrote from the user's own, which are never replaced.

A results directory lists its files, with their checksums, in a manifest. A file that the user
names, such as ``--out curves.csv``, has no manifest and is recognised by its content.
"""

import csv
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from epikinetics_py.engine.storage import read_run
from epikinetics_py.errors import InputError
from epikinetics_py.files import WRITER, check_destination, writing
from epikinetics_py.inputs.rows import listing
from epikinetics_py.messages import Argument

MANIFEST = ".epikinetics-files"

_MANIFEST_LINE = re.compile(r"(?:([0-9a-f]{64})  )?(.+)")
_PAGE_CHECKSUM = re.compile(rb"<!-- sha256 ([0-9a-f]{64}) -->")
_PAGE_MARKER = b"<dt>Reported with</dt><dd>epikinetics-py "
# The first column of a prediction or a comparison, and the other columns that it always has.
_TABLE_HEADERS = (
    (("profile", "participant"), {"mean", "median", "lower", "upper"}),
    (("profile", "participant"), {"draw", "estimate"}),
    (("model",), {"elpd", "elpd_diff", "se_diff"}),
)
_MAX_HEADER_LENGTH = 100_000


def compute_digest(path: Path) -> str:
    """Return a file's SHA-256 checksum."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path) -> dict[str, str | None]:
    """Return each listed file's checksum, which is None in a manifest from version 0.1.0."""
    path = directory / MANIFEST
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return {line[2]: line[1] for line in _MANIFEST_LINE.finditer(text)}


def write_manifest(directory: Path, digests: Mapping[str, str]) -> None:
    """List files in the format of ``sha256sum``."""
    lines = (f"{digest}  {name}\n" for name, digest in digests.items())
    (directory / MANIFEST).write_text("".join(lines), encoding="utf-8")


def append_checksum(page: str) -> bytes:
    """End a page with its own checksum, so that a copy that the user has edited is not replaced."""
    content = page.encode()
    return content + f"<!-- sha256 {hashlib.sha256(content).hexdigest()} -->".encode()


def is_saved_fit(path: Path) -> bool:
    """Say whether ``path`` is an intact saved fit."""
    try:
        read_run(path)
    except InputError:
        return False
    return True


def is_unedited_report(path: Path) -> bool:
    """Say whether ``path`` is a report's page. One from version 0.1.0 has no checksum."""
    content = path.read_bytes()
    if found := _PAGE_CHECKSUM.search(content):
        digest = hashlib.sha256(content[: found.start()]).hexdigest()
        return found[1].decode() == digest and found.end() == len(content)
    return _PAGE_MARKER in content and content.endswith(b"</html>")


@contextmanager
def write_named_output(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Write a page, table or plot as `writing` does, but never over a file of the user's."""
    target = check_destination(path, overwrite=True)
    _check_replaceable(target)
    with writing(target, overwrite=overwrite) as temporary:
        yield temporary
        _check_replaceable(target)


def build_foreign_error(paths: Sequence[Path]) -> InputError:
    """Return the error for ``paths``, which this package did not write."""
    return InputError(
        "epikinetics did not write {paths}, or {subject} been changed since. Even {overwrite} "
        "replaces only its own files. Move or delete {object}, or write the results elsewhere.",
        paths=listing([path.as_posix() for path in paths], 20),
        subject="they have" if len(paths) > 1 else "it has",
        object="them" if len(paths) > 1 else "it",
        overwrite=Argument("overwrite", True),
    )


def _check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_file() and _is_own_output(path)):
        raise build_foreign_error([path])


def _is_own_output(path: Path) -> bool:
    if path.suffix.lower() in (".html", ".htm"):
        return is_unedited_report(path)
    if path.suffix.lower() != ".csv":
        return WRITER.encode() in path.read_bytes()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first, *others = next(csv.reader([file.readline(_MAX_HEADER_LENGTH)])) or [""]
    return any(first in firsts and rest.issubset(others) for firsts, rest in _TABLE_HEADERS)
