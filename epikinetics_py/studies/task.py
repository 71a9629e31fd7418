"""One fit of a batch: what identifies it, and what a worker does with it."""

import hashlib
import json
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import format_exception_only
from typing import Any, Self

import numpy as np

from epikinetics_py.engine.storage import json_value
from epikinetics_py.engine.table_format import encode_table
from epikinetics_py.errors import InputError
from epikinetics_py.loading import AnyData, kind_of
from epikinetics_py.signals import interrupt_on_termination

Name = Any  # Text, a whole number, or a tuple of those.


def name_text(name: Name) -> str:
    """Spell a name in one way only, so that 1 and "1" differ but NumPy's 1 and Python's do not."""

    def plain(part: object) -> object:
        if isinstance(part, tuple):
            return [plain(item) for item in part]
        if isinstance(part, str | int | np.integer):
            return part if isinstance(part, str) else int(part)
        raise InputError(
            "The name {name!r} cannot be used. Name each data set with text, a whole number, or a "
            "tuple of those.",
            name=name,
        )

    return json.dumps(plain(name))


def seed_for(batch_seed: int, name: Name) -> int:
    """A seed in Stan's range that depends on the batch's seed and the name, and nothing else."""
    return int.from_bytes(hashlib.sha256(f"{batch_seed} {name_text(name)}".encode()).digest()[:4])


def fingerprint(prepared: AnyData) -> str:
    """A digest of all that a saved fit keeps of prepared data: rows, model options and priors."""
    tables, metadata = prepared.to_record()
    digest = hashlib.sha256(kind_of(prepared).fit.model.encode())
    for name, table in tables.items():
        description, arrays = encode_table(table)
        digest.update(json.dumps([name, description]).encode())
        for values in arrays.values():
            digest.update(values.tobytes())
    digest.update(json.dumps(metadata, default=json_value).encode())
    return digest.hexdigest()


def reason(error: BaseException) -> str:
    """An exception's type and message."""
    return "".join(format_exception_only(error)).strip().removeprefix("epikinetics_py.errors.")


@dataclass(frozen=True, eq=False)
class Outcome:
    """What comes back from a worker: a saved fit's bytes and its batch record, or an error."""

    contents: bytes = b""
    record: Mapping[str, Any] | None = None
    error: str = ""


@dataclass(frozen=True, eq=False)
class Task:
    """All that a worker needs, so that it reads and writes none of the driver's files.

    Attributes
    ----------
    identity
        The ``name``, ``seed`` (of the batch), ``data``, ``settings`` and ``version`` on which
        the draws depend. A saved fit is reused only if they all match.
    """

    name: Name
    prepared: AnyData
    identity: Mapping[str, Any]
    parallel_chains: int

    @classmethod
    def of(
        cls, name: Name, prepared: AnyData, seed: int, settings: Mapping[str, Any], cores: int
    ) -> Self:
        kind_of(prepared)
        identity = {
            "name": name_text(name),
            "seed": seed,
            "data": fingerprint(prepared),
            "settings": dict(settings),
            "version": version("epikinetics-py"),
        }
        return cls(name, prepared, identity, cores)


def run_task(task: Task) -> Outcome:
    """Fit, in a worker. Errors come back as text, since not all of them can be pickled."""
    try:
        return _fitted(task)
    except Exception as error:
        return Outcome(error=reason(error))


def _fitted(task: Task) -> Outcome:
    identity, start = task.identity, time.perf_counter()
    if (here := version("epikinetics-py")) != identity["version"]:
        raise InputError(
            "The worker has epikinetics-py {here}, and the driver has {version}. Install the same "
            "version on both.",
            here=here,
            version=identity["version"],
        )
    with _FITTING.watched() as heard:
        fit = kind_of(task.prepared).fitting(
            task.prepared,
            seed=seed_for(identity["seed"], task.name),
            parallel_chains=task.parallel_chains,
            progress=False,
            **identity["settings"],
        )
    record = {
        **identity,
        "converged": fit.converged,
        "warnings": [list(entry) for entry in dict.fromkeys(heard)],
        "seconds": round(time.perf_counter() - start, 2),
    }
    posterior = replace(fit.posterior, run={**fit.posterior.run, "batch": record})
    with interrupt_on_termination(), TemporaryDirectory(prefix="epikinetics-") as folder:
        path = Path(folder, "fit.nc")
        replace(fit, posterior=posterior).save(path)
        return Outcome(path.read_bytes(), record)


class _ProcessState:
    """Collects each thread's warnings, and holds BLAS to one thread, while any thread is fitting.

    Both settings belong to the whole process. If each fit set and restored them, the first to end
    would undo them for the rest, and the draws would depend on the executor.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: dict[int, list[tuple[str, str]]] = {}
        self._settings = ExitStack()

    @contextmanager
    def watched(self) -> Iterator[list[tuple[str, str]]]:
        """Give a list that gains the category and message of this thread's warnings."""
        thread = threading.get_ident()
        with self._lock:
            if not self._heard:
                self._take_over()
            heard = self._heard[thread] = []
        try:
            yield heard
        finally:
            with self._lock:
                del self._heard[thread]
                if not self._heard:
                    self._settings.close()

    def _take_over(self) -> None:
        from threadpoolctl import threadpool_limits

        import_module("scipy.linalg")  # It has a BLAS of its own, which can be limited once loaded.
        self._settings.enter_context(threadpool_limits(1))
        self._settings.enter_context(warnings.catch_warnings())
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        show_others = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if (heard := self._heard.get(threading.get_ident())) is None:
                show_others(message, category, *place)
            else:
                heard.append((category.__name__, str(message)))

        warnings.showwarning = show  # type: ignore[assignment]


_FITTING = _ProcessState()
