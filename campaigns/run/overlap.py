"""Sweeps later shards and stores earlier ones on other threads, while one shard is judged."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

_AHEAD = 2
"""The shards that are swept ahead. With two, the sweep need not wait for a slow judgement."""

_Result = TypeVar("_Result")


@contextmanager
def sweeping_ahead(
    sweep: Callable[[range, Callable[[], None]], _Result], shards: Iterable[range], at_once: int
) -> Generator[Callable[[range], _Result]]:
    """Yield a function that returns a shard's result. `shards` lists the expected calls, in order.

    `sweep` must often call its second argument, which raises once the result is no longer wanted.
    It runs for up to `at_once` shards at the same time.
    """
    waiting, started, is_over = deque(shards), dict[range, Future[_Result]](), Event()
    pool = ThreadPoolExecutor(at_once, "sweep")

    def heed() -> None:
        if is_over.is_set():
            raise CancelledError

    def result(shard: range) -> _Result:
        if waiting and waiting[0] == shard:
            waiting.popleft()
        own = started.pop(shard, None) or pool.submit(sweep, shard, heed)
        while waiting and len(started) < _AHEAD:
            later = waiting.popleft()
            started[later] = pool.submit(sweep, later, heed)
        return own.result()

    try:
        yield result
    finally:
        is_over.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def writing_behind() -> Generator[Callable[[Callable[[], object]], None]]:
    """Yield a function that starts a write, after waiting for the last and raising its error.

    A write that has been started is always completed.
    """
    with ThreadPoolExecutor(1, "store") as pool:
        last: Future[object] = pool.submit(object)

        def start(write: Callable[[], object]) -> None:
            nonlocal last
            last.result()
            last = pool.submit(write)

        yield start
        last.result()
