"""Status messages and progress, on standard error."""

import sys
import threading
import time
from typing import Self

from tqdm import tqdm

_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_FIRST_LOG_SECONDS = 30


def say(message: str, *, quiet: bool = False, end: str = "\n") -> None:
    """Print a status message."""
    if not quiet:
        print(message, end=end, file=sys.stderr, flush=True)


class Progress:
    """A progress bar on a terminal. Any thread may call `advance`.

    Elsewhere it prints one line for each new phase, and one whenever the elapsed time doubles.
    """

    def __init__(self, *, enabled: bool) -> None:
        # With `disable=None`, tqdm disables itself unless its stream is a terminal.
        self._bar = tqdm(
            desc="Starting", total=1, bar_format=_BAR_FORMAT, disable=None if enabled else True
        )
        self._logs_lines = enabled and self._bar.disable
        self._lock = threading.Lock()
        self._start_time, self._next_log_seconds = time.monotonic(), _FIRST_LOG_SECONDS
        self._phase, self._total, self._completed = "", 1, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def start_phase(self, phase: str, total: int) -> None:
        """Start a phase of ``total`` units of work."""
        say(f"{phase}...", quiet=not self._logs_lines or phase == self._phase)
        self._phase, self._total, self._completed = phase, total, 0
        self._bar.set_description_str(phase, refresh=False)
        self._bar.reset(total)

    def advance(self, count: int) -> None:
        """Record ``count`` more units of the current phase."""
        with self._lock:
            count = min(count, self._total - self._completed)
            self._completed += count
            self._bar.update(count)
            elapsed = time.monotonic() - self._start_time
            if self._logs_lines and elapsed >= self._next_log_seconds:
                self._next_log_seconds = int(2 * elapsed)
                say(f"{self._phase}: {self._completed / self._total:.0%} after {elapsed:.0f} s")
