"""The list of models, and opening a saved fit of any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from epikinetics_py.engine.storage import read_fit, report_damage
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike, as_path
from epikinetics_py.kinetics.fit import KineticsFit
from epikinetics_py.kinetics.fitting import fit_epikinetics
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.protection.fit import ProtectionFit
from epikinetics_py.protection.fitting import fit_protection
from epikinetics_py.protection.prepared import ProtectionData
from epikinetics_py.survival.fit import SurvivalFit
from epikinetics_py.survival.fitting import fit_survival
from epikinetics_py.survival.prepared import SurvivalData

FIT = "fit.nc"  # Its name in a folder of results.

AnyData = PreparedData | SurvivalData
AnyFit = KineticsFit | SurvivalFit


@dataclass(frozen=True)
class ModelKind:
    """A model's classes of prepared data and of fit, and the function from one to the other."""

    prepared: type[Any]
    fit: type[AnyFit]
    fitting: Callable[..., AnyFit]


MODELS = {
    kind.fit.model: kind
    for kind in (
        ModelKind(PreparedData, KineticsFit, fit_epikinetics),
        ModelKind(SurvivalData, SurvivalFit, fit_survival),
        ModelKind(ProtectionData, ProtectionFit, fit_protection),
    )
}


def kind_of(prepared: object) -> ModelKind:
    """Return the model that prepared data are for. One model's data may extend another's."""
    by_class = {kind.prepared: kind for kind in MODELS.values()}
    for base in type(prepared).__mro__:
        if base in by_class:
            return by_class[base]
    raise InputError(
        "Expected prepared data, not {type_name}. Pass the table through prepare_data, "
        "prepare_survival_data or prepare_protection_data first.",
        type_name=type(prepared).__name__,
    )


def fit_file(path: PathLike) -> Path:
    """Return the saved fit that a path stands for: itself, or the one in a folder of results."""
    given = as_path(path)
    return given / FIT if given.is_dir() else given


def load_fit(path: PathLike) -> AnyFit:
    """Open a file that ``fit.save`` wrote. It needs no Stan, and runs no code from the file.

    ``path`` may also be a folder of results from the command line.

    Examples
    --------
    >>> load_fit("fit.nc").summary()  # doctest: +SKIP
    """
    saved = read_fit(fit_file(path))
    if saved.model not in MODELS:
        raise InputError(
            "{path} holds a {model!r} model, which this version does not know. Upgrade "
            "epikinetics-py to open it.",
            path=path,
            model=saved.model,
        )
    kind = MODELS[saved.model]
    with report_damage(fit_file(path)):
        prepared = kind.prepared.from_record(saved.tables, saved.metadata)
    return kind.fit(posterior=saved.posterior, prepared=prepared)
