"""The result of a batch: fits by name, and what became of each."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from epikinetics_py import errors
from epikinetics_py.checks import suggestion
from epikinetics_py.errors import ConvergenceWarning, EpikineticsWarning, InputError, warn
from epikinetics_py.fields import Display, Displayed
from epikinetics_py.inputs.rows import SHOWN, counted, listing, show
from epikinetics_py.loading import AnyFit, load_fit
from epikinetics_py.messages import Message
from epikinetics_py.studies.store import Store
from epikinetics_py.studies.task import Name, seed_for

# For each name, a saved fit's batch record with ``reused`` added, or the text of an error.
Records = Mapping[Name, Mapping[str, Any] | str]


class Batch(Displayed, Mapping[Name, AnyFit]):
    """Fits by name, each read from its file when asked for. Make it with `fit_many`.

    Names come in the order of the data sets. Those in `failed` have no fit, and are not keys.

    Attributes
    ----------
    seed
        The seed that repeats the batch.

    Examples
    --------
    >>> fits = fit_many(datasets, seed=1, out="fits")  # doctest: +SKIP
    >>> {name: fit.summary() for name, fit in fits.items()}, fits.failed  # doctest: +SKIP
    """

    def __init__(self, store: Store, seed: int, records: Records) -> None:
        self.seed, self._store, self._records = seed, store, records
        self._saved = {name: r for name, r in records.items() if not isinstance(r, str)}

    @property
    def folder(self) -> Path:
        """Where the fits are saved."""
        return self._store.folder

    @property
    def failed(self) -> dict[Name, str]:
        """The error of each data set that has no fit."""
        return {name: error for name, error in self._records.items() if isinstance(error, str)}

    @property
    def unconverged(self) -> list[Name]:
        """The names of the fits that failed their convergence checks."""
        return [name for name, record in self._saved.items() if not record["converged"]]

    @property
    def status(self) -> pd.DataFrame:
        """A row a data set, with ``name, status, reused, seconds, seed, message, file``.

        ``status`` is ``"converged"``, ``"unconverged"`` or ``"failed"``, and ``message`` holds the
        error or any warnings. ``reused`` marks a fit from an earlier run, and ``seconds`` is its
        wall time in the worker. ``seed`` repeats that one fit by itself.
        """
        columns = ["name", "status", "reused", "seconds", "seed", "message", "file"]
        return pd.DataFrame([self._row(name) for name in self._records], columns=columns)

    def warn_of_trouble(self) -> None:
        """Give one warning for the failures, and one for each kind that the fits gave."""
        kinds: dict[type[EpikineticsWarning], dict[Name, str]] = {}
        for name, record in self._saved.items():
            for category, message in record["warnings"]:
                kind = getattr(errors, category, EpikineticsWarning)
                kinds.setdefault(kind, {}).setdefault(name, message)
        if failed := self.failed:
            warn(self._account("could not be made, and are left out", failed))
        for kind, messages in kinds.items():
            did = "failed the convergence checks" if kind is ConvergenceWarning else "gave warnings"
            warn(self._account(did, messages), kind)

    def __getitem__(self, name: Name) -> AnyFit:
        if name not in self._records:
            raise KeyError(f"There is no fit named {name!r}.{suggestion(name, self._records)}")
        if name not in self._saved:
            raise KeyError(f"The fit of {name!r} failed. {self._records[name]}")
        path, record = self._store.path(name), self._saved[name]
        fit = load_fit(path)
        found = fit.posterior.run.get("batch", {})
        if any(found.get(key) != record[key] for key in ("seed", "data", "settings")):
            raise InputError(
                "{path} has been replaced by another fit. Run the batch again.", path=path
            )
        return fit

    def __contains__(self, name: object) -> bool:
        return name in self._saved

    def __iter__(self) -> Iterator[Name]:
        return iter(self._saved)

    def __len__(self) -> int:
        return len(self._saved)

    # A Mapping would load every fit to compare them.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _display(self) -> Display:
        return "Batch of fits", self._facts()

    def _row(self, name: Name) -> dict[str, Any]:
        row = {"name": name, "seed": seed_for(self.seed, name)}
        if isinstance(record := self._records[name], str):
            return row | {"status": "failed", "reused": False, "message": record}
        return row | {
            "status": "converged" if record["converged"] else "unconverged",
            "reused": record["reused"],
            "seconds": record["seconds"],
            "message": " ".join(message for _, message in record["warnings"]),
            "file": self._store.path(name).name,
        }

    def _account(self, what: str, messages: Mapping[Name, str]) -> str:
        lines = [f"  {show(name)}: {text}" for name, text in list(messages.items())[:SHOWN]]
        return Message(
            "{count:,} of {fit_count} {what}:\n{lines}\nThe result's `status` lists them all.",
            count=len(messages),
            fit_count=counted(len(self._records), "fit"),
            what=what,
            lines="\n".join(lines),
        )

    def _facts(self) -> dict[str, str]:
        reused = sum(record["reused"] for record in self._saved.values())
        facts = {"Fits": f"{len(self):,} of {len(self._records):,}, from seed {self.seed}"}
        if reused:
            facts["Reused"] = f"{reused:,} from an earlier run"
        for label, names in (("Unconverged", self.unconverged), ("Failed", list(self.failed))):
            facts[label] = listing(names) or "none"
        return facts
