"""Hands a job to helper processes. `native/job.c` reads what this writes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ...contracts.errors import EngineError
from ...contracts.faults import STRIKE, Faults
from ...contracts.job import Job
from ...contracts.observations import RUN
from ..engine import Report
from ..image.cores import CORES, return_address
from ..image.start import Start, writable
from .helper import helper_for

_CORE_NUMBERS = {"cortex-m0": 0, "cortex-m4": 1, "avr": 2, "xmega": 3}
_STEPS_PER_PROCESS = 50_000_000
"""About a second: long against a helper's start-up, short enough for progress and Ctrl-C."""
_STEPS_PER_RESTORE = 2_000
_NO_FAULTS = np.empty((0, 1), STRIKE)


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data


def _words(*values: int) -> bytes:
    return _sized(np.array(values, "<u4").tobytes())


def request(job: Job, start: Start, budget: int, faults: Faults = _NO_FAULTS) -> bytes:
    parts = (
        _words(_CORE_NUMBERS[job.chip.core], return_address(job), budget, faults.shape[1]),
        _sized(job.flash),
        _words(*job.chip.flash_starts),
        _words(*chain.from_iterable(writable(job.chip))),
        _words(*(end.address for end in job.ends)),
        _words(*chain.from_iterable(output.span for output in job.outputs)),
        _words(*start.registers),
        _sized(start.ram),
        _sized(faults.tobytes()),
    )
    return b"".join(parts)


class ReferenceEngine:
    def __init__(self, job: Job, processes: int) -> None:
        self._job, self.processes = job, processes
        self.output_size = sum(output.span.size for output in job.outputs)
        self._helper = helper_for(CORES[job.chip.core].family)

    def call(self, start: Start, budget: int) -> "_Call":
        return _Call(self, start, budget)

    def ask(self, start: Start, budget: int, faults: Faults) -> bytes:
        """One run of the helper."""
        question = request(self._job, start, budget, faults)
        result = subprocess.run([self._helper], input=question, capture_output=True)
        if result.returncode:
            done = len(result.stdout) // (RUN.itemsize + self.output_size)
            culprit = f" at the fault {faults[done].tolist()}" if done < len(faults) else ""
            raise EngineError(
                f"the reference engine ended with status {result.returncode}{culprit}."
                f" {result.stderr.decode(errors='replace')}"
            )
        return result.stdout


class _Call:
    def __init__(self, engine: ReferenceEngine, start: Start, budget: int) -> None:
        self._engine, self._start = engine, start
        answer = engine.ask(start, budget, _NO_FAULTS)
        self.run: np.void = np.frombuffer(answer, RUN, 1)[0]
        self.ram = answer[RUN.itemsize : RUN.itemsize + len(start.ram)]
        self._trace = np.frombuffer(answer, np.uint32, offset=RUN.itemsize + len(start.ram))

    def trace(self) -> NDArray[np.uint32]:
        return self._trace

    def sweep(
        self, faults: Faults, budget: int, report: Report
    ) -> tuple[NDArray[np.void], NDArray[np.uint8]]:
        engine = self._engine
        size = max(16, _STEPS_PER_PROCESS // (len(self._trace) + _STEPS_PER_RESTORE))
        size = min(size, max(8, -(-len(faults) // engine.processes)))
        firsts = range(0, len(faults), size)
        answers: list[bytes] = []
        pool = ThreadPoolExecutor(engine.processes)
        try:
            batches = [faults[first : first + size] for first in firsts]
            for future in [pool.submit(engine.ask, self._start, budget, b) for b in batches]:
                answers.append(future.result())
                report(min(len(answers) * size, len(faults)))
        finally:
            pool.shutdown(cancel_futures=True)
        row = np.dtype([("run", RUN), ("outputs", np.uint8, (engine.output_size,))])
        rows = np.frombuffer(b"".join(answers), row)
        return rows["run"], rows["outputs"].ravel()
