"""Handle the signals that end a process, so that temporary files are always removed."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

# Windows has no SIGHUP.
_TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def interrupt_on_termination(*, resend: bool = True) -> Iterator[None]:
    """Raise `KeyboardInterrupt` in the block on SIGTERM or SIGHUP, so that its clean-up runs.

    A signal that is ignored, as under ``nohup``, or that has a handler already, is left as it is.
    With ``resend``, the signal ends the process once the block has been left.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        # A closed terminal sends SIGHUP twice, and the second must not interrupt the clean-up.
        is_repeated_hangup = bool(received) and number != signal.SIGTERM
        received.append(number)
        if not is_repeated_hangup:
            raise KeyboardInterrupt

    unhandled = [n for n in _TERMINATION_SIGNALS if signal.getsignal(n) == signal.SIG_DFL]
    try:
        with _use_handler(interrupt, unhandled):
            yield
    finally:
        if received and resend:
            signal.raise_signal(received[0])


@contextmanager
def defer_signals() -> Iterator[None]:
    """Deliver SIGINT, SIGTERM or SIGHUP only after the block, which must not stop halfway."""
    received: list[int] = []
    numbers = [signal.SIGINT, *_TERMINATION_SIGNALS]
    # A handler that was installed from C is reported as None, and cannot be restored.
    numbers = [n for n in numbers if signal.getsignal(n) not in (None, signal.SIG_IGN)]
    try:
        with _use_handler(lambda number, _: received.append(number), numbers):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _use_handler(handler: Any, numbers: Iterable[signal.Signals]) -> Iterator[None]:
    """Install ``handler`` within the block. Only the main thread ever receives signals."""
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, restored in previous.items():
            signal.signal(number, restored)
