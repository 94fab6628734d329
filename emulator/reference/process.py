"""Exchanges requests and answers with a helper process, and keeps a few idle ones for reuse."""

import atexit
import subprocess
import tempfile
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import IO, Self, cast

from ...contracts.errors import EngineError

_MOST_IDLE = 4


class HelperProcess:
    def __init__(self, program: Path) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it.)
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([program], stdin=pipe, stdout=pipe, stderr=self._errors)
        self._requests = cast("IO[bytes]", self._process.stdin)
        self._answers = cast("IO[bytes]", self._process.stdout)
        self.faults = 0
        """The number of faults that the process has been given."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._requests, self._answers, self._errors):
            with suppress(BrokenPipeError):
                stream.close()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: bytes) -> None:
        with suppress(BrokenPipeError):  # Reading the answer will report the helper's error.
            self._requests.write(request)
            self._requests.flush()

    def read(self, size: int, culprit: Callable[[int], str] = lambda _: "") -> bytes:
        """Return the next bytes of the answer, or raise `EngineError` if the helper has failed.

        `culprit` says where it has failed, given the number of bytes that it has answered.
        """
        if len(answer := self._answers.read(size)) < size:
            raise self._failure(culprit(len(answer)))
        return answer

    def read_to_end(self) -> bytes:
        """Return the rest of the answer to the helper's last request."""
        with suppress(BrokenPipeError):
            self._requests.close()
        answer = self._answers.read()
        if self._process.wait():
            raise self._failure("")
        return answer

    def _failure(self, culprit: str) -> EngineError:
        status = self._process.wait()
        self._errors.seek(0)
        return EngineError(
            f"the reference engine ended with status {status}{culprit}."
            f" {self._errors.read().decode(errors='replace')}"
        )


_idle: list[tuple[Hashable, HelperProcess]] = []
_idle_lock = threading.Lock()


def keep_idle(key: Hashable, process: HelperProcess) -> None:
    """Keep a process for `take_idle`, in place of the oldest if there are too many."""
    with _idle_lock:
        _idle.append((key, process))
        if len(_idle) > _MOST_IDLE:
            _idle.pop(0)[1].close()


def take_idle(key: Hashable) -> HelperProcess | None:
    with _idle_lock:
        for index, (own, process) in enumerate(_idle):
            if own == key and process.is_alive():
                return _idle.pop(index)[1]
    return None


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop()[1].close()
