"""Executes the campaigns of one command, several at a time where that is safe."""

import gc
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ...contracts.errors import InputError
from ...contracts.roles import Progress
from ...results.summary import Summary
from .run import Run

_MOST_AT_ONCE = 4
_MOST_STEPS = 10_000_000
"""The limit on the golden steps of campaigns that run together. It bounds their memory."""
_REFRESH_SECONDS = 0.1


@dataclass
class _Task:
    run: Run
    folder: Path
    future: Future[Summary] | None = None
    done: float = 0
    is_cancelled: bool = False

    def execute(self, progress: Progress | None = None) -> Summary:
        try:
            return self.run.execute(self.folder, progress or self._note)
        finally:
            self.run.backend.ready.release()

    def cancel(self) -> None:
        self.is_cancelled = True
        self.run.backend.ready.engines.cancel()

    def _note(self, done: float) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.done = done


def execute_in_order(
    runs: Iterable[tuple[Run, Path]], show: Callable[[Run], AbstractContextManager[Progress]]
) -> Generator[tuple[Run, Path, Summary]]:
    """Yield the summaries, and raise the first error, as if the runs were made one after another.

    `show` displays the progress of the first run that has not been yielded. Closing the generator
    stops the others, which can be resumed.
    """
    tasks, refusal = deque[_Task](), None
    try:
        for run, folder in runs:
            tasks.append(_Task(run, folder))
    except InputError as error:
        refusal = error
    pool = ThreadPoolExecutor(_MOST_AT_ONCE, "campaign")
    try:
        while tasks:
            with show(tasks[0].run) as progress:
                summary = _finish_first(tasks, pool, progress)
            yield tasks[0].run, tasks.popleft().folder, summary
            if tasks:
                gc.collect()  # Reference cycles can hold the fault list of a long run.
    finally:
        for task in tasks:
            task.cancel()
        pool.shutdown(cancel_futures=True)
    if refusal:
        raise refusal


def _finish_first(tasks: deque[_Task], pool: ThreadPoolExecutor, progress: Progress) -> Summary:
    first = tasks[0]
    if not first.future and (len(tasks) == 1 or _most_at_once(first.run) == 1):
        return first.execute(progress)
    while True:
        running = _start_more(tasks, pool)
        assert first.future
        if first.future.done():
            return first.future.result()
        wait(running, _REFRESH_SECONDS, FIRST_COMPLETED)
        progress(first.done)


def _start_more(tasks: Iterable[_Task], pool: ThreadPoolExecutor) -> list[Future[Summary]]:
    """Start the next tasks that fit, unless one has failed. Return those that are running."""
    running, steps, has_failed = list[Future[Summary]](), 0, False
    for task in tasks:
        own = task.run.backend.ready.golden_steps
        if not task.future:
            most = _most_at_once(task.run)
            is_full = running and (len(running) >= most or steps + own > _MOST_STEPS)
            if has_failed or most == 1 or is_full:
                break
            task.future = pool.submit(task.execute)
        if not task.future.done():
            running.append(task.future)
            steps += own
        elif task.future.exception():
            has_failed = True
    return running


def _most_at_once(run: Run) -> int:
    """Return 1 for a campaign that must run alone.

    The user's Python may print or keep global state. The memory for power traces does not follow
    from the golden run's steps.
    """
    has_python = run.backend.ready.plan.inputs.plugins.digests
    alone = has_python or run.file.campaign.takes_power_traces
    return 1 if alone else min(run.backend.cores, _MOST_AT_ONCE)
