"""Ctrl-C, SIGTERM and SIGHUP while a scope is open."""

import signal
import threading
from collections.abc import Generator
from contextlib import contextmanager

_STOPPING = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class Signals:
    """The first raises KeyboardInterrupt. Later ones are ignored, so that the clean-up can end."""

    def __init__(self) -> None:
        self._holding, self._pending, self._seen = 0, False, False

    @contextmanager
    def caught(self) -> Generator[None]:
        in_main = threading.current_thread() is threading.main_thread()
        wanted = [n for n in _STOPPING if in_main and signal.getsignal(n) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._handle) for number in wanted}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def held(self) -> Generator[None]:
        """Inside the library an interrupt is swallowed by a bare `except`, or cuts a transfer."""
        self._holding += 1
        try:
            yield
        finally:
            self._holding -= 1
            self._deliver()

    def _handle(self, number: int, frame: object) -> None:
        if not self._seen:
            self._seen = self._pending = True
            self._deliver()

    def _deliver(self) -> None:
        if self._pending and not self._holding:
            self._pending = False
            raise KeyboardInterrupt
