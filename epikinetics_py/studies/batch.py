"""Fitting many data sets, on this machine or a cluster, in a way that can be resumed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from epikinetics_py.checks import check_count, check_flag
from epikinetics_py.engine.backends.cmdstan_build import compile_program
from epikinetics_py.engine.options import SamplerOptions, usable_cores
from epikinetics_py.engine.progress import Progress
from epikinetics_py.errors import InputError
from epikinetics_py.files import PathLike
from epikinetics_py.inputs.rows import SHOWN, counted, show
from epikinetics_py.kinetics.prepared import PreparedData
from epikinetics_py.loading import AnyData, kind_of
from epikinetics_py.messages import Argument, to_argument
from epikinetics_py.signals import interrupt_on_termination
from epikinetics_py.studies.dispatch import check_executor, dispatch, executor_for
from epikinetics_py.studies.fits import Batch
from epikinetics_py.studies.store import Store
from epikinetics_py.studies.task import Name, Outcome, Task, name_text, reason

MAX_FITS = 1_000_000
_SUBMITTED = 256  # An executor does not say how many workers it has, and a cluster's number varies.


def fit_many(
    datasets: Mapping[Name, AnyData],
    *,
    seed: int | None = None,
    executor: Any = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    chains: int = 4,
    parallel_chains: int = 1,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int = 10,
    algorithm: str | None = None,
    backend: str = "embedded",
    progress: bool = True,
) -> Batch:
    """Fit prepared data of any models, several at a time, and save each fit as it ends.

    A fit that fails costs only itself, and is named in a warning. The options from ``chains`` on
    are the sampler's, and `fit_epikinetics` describes them. By default each fit uses one core.

    Parameters
    ----------
    datasets
        Prepared data by name. A name is text, a whole number, or a tuple of those. A mapping that
        makes its values on demand is read a few at a time.
    seed
        Each fit's seed comes from this and its name alone, so its draws do not depend on the
        executor, the order or the other data sets. By default, the seed of the fits already in
        ``out``, or else a new one.
    executor
        A `concurrent.futures.Executor` or a Dask ``Client``. By default, local processes.
    out
        The folder for the fits. Running again with it makes only those that are missing. By
        default, a temporary folder that is removed with the result.
    overwrite
        Replace any fit in ``out`` that has one of these names but other data or settings, which
        is otherwise an error. Fits that match are reused either way.
    workers
        The most fits to run at once. By default, as many as this machine has cores for or, with
        an ``executor``, 256.

    Returns
    -------
    Batch
        A mapping from names to fits, which are loaded on demand, with the table ``status``.

    Examples
    --------
    >>> datasets = {site: prepare_data(rows) for site, rows in sites}  # doctest: +SKIP
    >>> fits = fit_many(datasets, seed=1, out="fits")  # doctest: +SKIP
    >>> fits.status  # doctest: +SKIP
    >>> fits["Leeds"].summary()  # doctest: +SKIP
    """
    names = _checked_names(datasets)
    options = SamplerOptions.checked(
        seed=seed,
        chains=chains,
        parallel_chains=check_count(parallel_chains, "parallel_chains"),
        iter_warmup=iter_warmup,
        iter_sampling=iter_sampling,
        adapt_delta=adapt_delta,
        max_treedepth=max_treedepth,
        algorithm=algorithm,
        backend=backend,
        checkpoint=None,
        progress=progress,
    )
    check_executor(executor)
    overwrite, local = check_flag(overwrite, "overwrite"), executor is None
    if workers is None:
        workers = max(1, usable_cores() // options.parallel_chains) if local else _SUBMITTED
    workers, store = check_count(workers, "workers"), Store(out)

    run = _Run(datasets, store, store.batch_seed(seed), options, local)
    run.resume(names, overwrite=overwrite)
    if missing := [name for name in names if name not in run.records]:
        store.check_writable()
        with (
            interrupt_on_termination(),
            store.remove_on_failure(),
            Progress(enabled=options.progress) as run.progress,
            executor_for(executor) as pool,
        ):
            run.progress.start_phase(f"Fitting {counted(len(missing), 'data set')}", len(missing))
            run.fit(missing, pool, workers)
    batch = Batch(store, run.seed, {name: run.records[name] for name in names})
    batch.warn_of_trouble()
    return batch


def _checked_names(datasets: object) -> list[Name]:
    if not isinstance(datasets, Mapping):
        raise InputError(
            "{@datasets} must be a mapping from names to prepared data, as in {{'a': prepared}}, "
            "not a {type_name}. For a list, pass `dict(enumerate(datasets))`.",
            type_name=type(datasets).__name__,
        )
    if not 0 < len(datasets) <= MAX_FITS:
        raise InputError(
            "{@datasets} must have 1 to {max_fits:,} entries, not {dataset_count:,}.",
            max_fits=MAX_FITS,
            dataset_count=len(datasets),
        )
    for name in (names := list(datasets)):
        name_text(name)
        if isinstance(datasets, dict):  # Any other mapping may have to make each value.
            try:
                kind_of(prepared := datasets[name])
                if isinstance(prepared, PreparedData):
                    prepared.check_fittable()
            except InputError as error:
                raise InputError(
                    "{argument} cannot be fitted. {error}",
                    error=error.message,
                    argument=to_argument("datasets", name),
                ) from None
    return names


@dataclass(eq=False)
class _Run:
    """One call of `fit_many`. It keeps a small record for each name, and no data or draws."""

    datasets: Mapping[Name, AnyData]
    store: Store
    seed: int
    options: SamplerOptions
    local: bool
    progress: Progress | None = None
    records: dict[Name, Mapping[str, Any] | str] = field(default_factory=dict)
    stale: dict[Name, str] = field(default_factory=dict)
    compiled: set[str] = field(default_factory=set)

    def resume(self, names: list[Name], *, overwrite: bool) -> None:
        """Take up the fits that are saved already, and refuse any that are of something else."""
        for task in self._tasks(name for name in names if os.path.lexists(self.store.path(name))):
            try:
                self.records[task.name] = {**self.store.record(task), "reused": True}
            except InputError as error:
                self.stale[task.name] = str(error)
        if self.stale and not overwrite:
            lines = [f"  {show(name)}: {why}" for name, why in list(self.stale.items())[:SHOWN]]
            raise InputError(
                "{fit_count} in {directory} cannot be reused:\n{reasons}\nChoose another {@out}, "
                "or pass {remedy} to replace those alone.",
                fit_count=counted(len(self.stale), "fit"),
                directory=self.store.folder,
                reasons="\n".join(lines),
                remedy=Argument("overwrite", True),
            )

    def fit(self, names: list[Name], executor: Executor, workers: int) -> None:
        """Fit these. Any whose worker died is tried again alone, in case another fit killed it."""
        again: list[Name] = []
        dispatch(
            self._ready(names),
            executor,
            at_once=workers,
            finished=self._finished,
            lost=lambda task, _: again.append(task.name),
        )
        dispatch(
            self._ready(again),
            executor,
            at_once=1,
            finished=self._finished,
            lost=lambda task, why: self._settle(task.name, f"The executor lost it twice. {why}"),
        )

    def _tasks(self, names: Iterable[Name]) -> Iterator[Task]:
        settings = self.options.settings
        for name in names:
            try:
                prepared = self.datasets[name]
                task = Task.of(name, prepared, self.seed, settings, self.options.parallel_chains)
            except Exception as error:
                self._settle(name, f"Its data could not be made. {reason(error)}")
            else:
                yield task

    def _ready(self, names: Iterable[Name]) -> Iterator[Task]:
        """Local workers share our cache, so CmdStan is set up here, where the user can watch."""
        for task in self._tasks(names):
            program = task.prepared.as_model().program
            if self.local and self.options.backend == "cmdstan" and program not in self.compiled:
                compile_program(program, quiet=not self.options.progress)
                self.compiled.add(program)
            yield task

    def _finished(self, task: Task, outcome: Outcome) -> None:
        if outcome.record is None:
            self._settle(task.name, outcome.error)
        else:
            self.store.save(task, outcome.contents, overwrite=task.name in self.stale)
            self._settle(task.name, {**outcome.record, "reused": False})

    def _settle(self, name: Name, record: Mapping[str, Any] | str) -> None:
        self.records[name] = record
        if self.progress is not None:
            self.progress.advance(1)
