"""Feeding tasks to an executor a few at a time, and taking their outcomes as they come."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from typing import Any

from epikinetics_py.errors import InputError
from epikinetics_py.studies.task import Outcome, Task, reason, run_task


@contextmanager
def executor_for(given: Any) -> Iterator[Executor]:
    """Give the user's executor, which is left running, or local processes, which are ended."""
    if given is None:
        from epikinetics_py.studies.local_pool import LocalPool

        with LocalPool() as pool:
            yield pool
    elif hasattr(given, "get_executor"):
        yield given.get_executor(pure=False)  # Dask would otherwise hash each task to name it.
    else:
        yield given


def check_executor(given: Any) -> None:
    if not (given is None or isinstance(given, Executor) or hasattr(given, "get_executor")):
        raise InputError(
            "{@executor} must be None, a concurrent.futures.Executor or a Dask Client, not a "
            "{type_name}. For a Dask cluster, pass `cluster.get_client()`.",
            type_name=type(given).__name__,
        )


def dispatch(
    tasks: Iterable[Task],
    executor: Executor,
    *,
    at_once: int,
    finished: Callable[[Task, Outcome], None],
    lost: Callable[[Task, str], None],
) -> None:
    """Run tasks, with at most ``at_once`` submitted and one more made ready.

    A task is ``lost`` if the executor gives no outcome for it, as when its worker dies.
    """
    running: dict[Future[Outcome], Task] = {}

    def collect(timeout: float) -> None:
        for future in wait(running, timeout, FIRST_COMPLETED).done:
            task = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                lost(task, reason(error))
            else:
                finished(task, outcome)

    def wait_until(most: int) -> None:
        collect(0)
        while len(running) > most:
            collect(0.2)  # Without a timeout, Windows would not deliver Ctrl-C.

    try:
        for task in tasks:
            wait_until(at_once - 1)
            try:
                running[executor.submit(run_task, task)] = task
            except Exception as error:  # The executor is broken or closed.
                lost(task, reason(error))
        wait_until(0)
    finally:
        for future in running:
            future.cancel()
