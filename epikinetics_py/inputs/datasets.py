"""Public data sets, fetched from their publishers and never shipped with the package."""

import hashlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pandas as pd

from epikinetics_py import settings
from epikinetics_py.checks import check_choice
from epikinetics_py.errors import InputError
from epikinetics_py.files import writing

HOST = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Dataset:
    """Where a data set is published, as repository/commit/path, and how to read it."""

    location: str
    sha256: str
    dates: tuple[str, ...] = ()
    separator: str = ","


def _legacy(wave: str, sha256: str) -> Dataset:
    folder = "seroanalytics/epikinetics/d5ce60aa4977544fb6a49da7b846c68790ad636e/inst"
    # These are CSV files, despite their suffix.
    return Dataset(f"{folder}/{wave}_full.rds", sha256, dates=("day", "last_exp_day"))


DATASETS = {
    "delta": _legacy("delta", "94d3d6ecf4930071e7f5e02723b1a64ce294732136654787d2bdfc9d0c4d6f61"),
    "ba2": _legacy("ba2", "27c5d3b7ee3a7a5c56732ea10451dafdb0aa1b6e10b26555da42e19bd8dad056"),
    "xbb": _legacy("xbb", "c3bdb8f036debba2af0795ec3b84dacaa291b7ee996230ff2e48ef6b1e4c0ef4"),
    "sees": Dataset(
        "UCD-SERG/serodynamics/3b4716133fef058c422a27876729a296fdf1a4d6/"
        "inst/extdata/SEES_Case_Nepal_ForSeroKinetics_02-13-2025.csv",
        "df2f7307fb6842c9316bed1fed5bc28a23b31be4668a28862b02e732eab6dc69",
    ),
    "ovarian": Dataset(
        "vincentarelbundock/Rdatasets/1dcc2bf5f955cc1224a3e1307256e1fe86b68dae/"
        "csv/survival/ovarian.csv",
        "4fe12ec9566848fe9760fb0d1d2ed3ded1878ee1f3250ca90c0d0e1e4dd60d63",
    ),
    "anderson": Dataset(
        "CamDavidsonPilon/lifelines/ad023a013edaff89926ec118b16d4a0d644db9b5/"
        "lifelines/datasets/anderson.csv",
        "9d302d4caf267f4ca653cf272af3b6163d162fd484f68e12d0656e8e65fc0a5e",
        separator=" ",
    ),
}


def load_dataset(name: str) -> pd.DataFrame:
    """Load a public data set, downloading it the first time.

    The file is ``<name>.csv`` in the folder ``EPIKINETICS_DATA_DIR`` if that is set. Otherwise it
    is fetched from GitHub into the cache, unless ``EPIKINETICS_NO_DOWNLOAD`` is set. Either way,
    its SHA-256 must be that of the published file.

    Parameters
    ----------
    name
        ``"delta"``, ``"ba2"``, ``"xbb"``
            SARS-CoV-2 neutralising titres in three waves of the Legacy study: 2,255 rows from 335
            people, 2,247 from 385, and 1,039 from 248. ``day`` and ``last_exp_day`` are dates.
            The value 5 is a code for "below 40". Russell et al. 2024,
            doi:10.1016/S1473-3099(24)00484-5, from the R package epikinetics. GPL-3.
        ``"sees"``
            Typhoid ELISA results by days since fever onset in the SEES study, Nepal: 904 rows from
            188 people, with one result of 0. doi:10.1016/S2666-5247(22)00114-8, from UCD-SERG's
            R package serodynamics. MIT licence.
        ``"ovarian"``
            Survival in an ovarian cancer trial: 26 patients, 12 deaths. From R's survival
            package, by way of Rdatasets. LGPL-2 or later.
        ``"anderson"``
            Remission times of 42 leukaemia patients; ``Rx`` 1 is the control arm. From Cameron
            Davidson-Pilon's lifelines. MIT licence.

    Returns
    -------
    pandas.DataFrame
        The published rows and columns.

    Examples
    --------
    >>> load_dataset("delta").shape
    (2255, 8)
    """
    dataset = DATASETS[check_choice(name, "name", DATASETS)]
    if folder := settings.folder_named_by(settings.DATA_DIR):
        content = _from_folder(dataset, folder / f"{name}.csv")
    else:
        content = _from_cache(dataset, settings.cache_directory() / "data" / f"{name}.csv")
    return pd.read_csv(
        BytesIO(content),
        sep=dataset.separator,
        parse_dates=list(dataset.dates),
        date_format="ISO8601",
    )


def _published_content(dataset: Dataset, path: Path) -> bytes | None:
    """The file's bytes, if it exists and is the published one."""
    content = path.read_bytes() if path.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == dataset.sha256 else None


def _from_folder(dataset: Dataset, path: Path) -> bytes:
    if content := _published_content(dataset, path):
        return content
    problem = "differs from the published file" if path.exists() else "does not exist"
    raise InputError(
        "{path} {problem}. Save {host}/{location} under that name, unchanged, or unset {DATA_DIR} "
        "to have it downloaded.",
        path=path,
        problem=problem,
        host=HOST,
        location=dataset.location,
        DATA_DIR=settings.DATA_DIR,
    )


def _from_cache(dataset: Dataset, path: Path) -> bytes:
    if content := _published_content(dataset, path):
        return content
    url = f"{HOST}/{dataset.location}"
    by_hand = f"save {url} as {path.name} in a folder, and set {settings.DATA_DIR} to that folder"
    if not settings.downloads_allowed():
        raise InputError(
            "The {stem} data are not in the cache, and {NO_DOWNLOAD} forbids downloading them. "
            "Unset it, or {by_hand}.",
            stem=path.stem,
            NO_DOWNLOAD=settings.NO_DOWNLOAD,
            by_hand=by_hand,
        )
    from pooch import HTTPDownloader

    settings.make_cache_folder(path.parent)
    with writing(path, overwrite=True) as temporary:
        try:
            HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, str(temporary), None)
        except OSError as error:
            raise InputError(
                "Could not download the {stem} data ({error}). Try again, or {by_hand}.",
                stem=path.stem,
                error=error,
                by_hand=by_hand,
            ) from error
        if not (content := _published_content(dataset, temporary)):
            raise InputError(
                "The download of the {stem} data differs from the published file; a proxy or a "
                "network's sign-in page may have replaced it. Try again, or {by_hand}.",
                stem=path.stem,
                by_hand=by_hand,
            )
    return content
