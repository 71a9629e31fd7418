"""The environment variables that this package obeys. Each is read when it is needed."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from epikinetics_py.errors import InputError

CACHE_DIR = "EPIKINETICS_CACHE_DIR"
DATA_DIR = "EPIKINETICS_DATA_DIR"
NO_DOWNLOAD = "EPIKINETICS_NO_DOWNLOAD"


def folder_named_by(variable: str) -> Path | None:
    """The absolute path in an environment variable, or None if it is unset or empty."""
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None


def cache_directory() -> Path:
    """The folder for Stan, compiled programs and data sets. It may not exist yet."""
    return folder_named_by(CACHE_DIR) or user_cache_path("epikinetics-py", appauthor=False)


def make_cache_folder(folder: Path) -> Path:
    """Create a folder of the cache if need be, and check that it can be written."""
    remedy = f"Set {CACHE_DIR} to a folder that you can write to."
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            "Cannot create the cache {folder}: {strerror}. {remedy}",
            folder=folder,
            strerror=error.strerror,
            remedy=remedy,
        ) from error
    if not os.access(folder, os.W_OK):
        raise InputError("The cache {folder} is read-only. {remedy}", folder=folder, remedy=remedy)
    return folder


def downloads_allowed() -> bool:
    """Say whether Stan and data sets may be downloaded. Any value but a plain "no" forbids it."""
    return os.environ.get(NO_DOWNLOAD, "").strip().lower() in {"", "0", "false", "no", "off"}
