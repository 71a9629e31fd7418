"""Worker processes on this machine, any of which can die without taking the others with it."""

import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from tempfile import mkdtemp
from typing import Any

import psutil
from loky import ProcessPoolExecutor
from tqdm import tqdm


class LocalPool(Executor):
    """A pool of one process for each running task, kept for later tasks. The caller sets how many.

    A death breaks a whole pool, so each process has its own. They are loky's because the standard
    library's run the user's script again, unless it has a ``__main__`` guard.
    """

    def __init__(self) -> None:
        self._latest: dict[Executor, Future[Any]] = {}
        # The workers' temporary files go here, so that those of a killed one can be removed.
        self._scratch = mkdtemp(prefix="epikinetics-workers-")

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        for pool in [pool for pool, future in self._latest.items() if future.done()]:
            try:
                self._latest[pool] = pool.submit(fn, *args, **kwargs)
                return self._latest[pool]
            except BrokenExecutor:
                del self._latest[pool]
                pool.shutdown()
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        pool = ProcessPoolExecutor(
            1,
            initializer=_serve,
            initargs=(os.getpid(), self._scratch),
            env={**threads, "TMPDIR": self._scratch},
        )
        self._latest[pool] = pool.submit(fn, *args, **kwargs)
        return self._latest[pool]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End every worker at once, with any Stan that it is running."""
        for pool in self._latest:
            pool.shutdown(kill_workers=True)  # type: ignore[call-arg]
        shutil.rmtree(self._scratch, ignore_errors=True)


def _serve(driver: int, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver answers Ctrl-C for all.
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed worker would leak.
    threading.Thread(target=_end_with, args=(driver, scratch), daemon=True).start()


def _end_with(driver: int, scratch: str) -> None:
    """A worker would otherwise wait for ever for a driver that was killed."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(driver)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    for chain in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            chain.kill()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
