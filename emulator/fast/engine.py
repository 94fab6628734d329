"""Hands a job to the Rust core."""

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Faults
from ...contracts.job import Job
from ...contracts.observations import RUN
from ..engine import Report
from ..image.cores import return_address
from ..image.start import Start, writable
from . import _core  # pyright: ignore[reportMissingModuleSource]

FAST_CORES = frozenset({"cortex-m0", "avr", "xmega"})


class FastEngine:
    def __init__(self, job: Job, threads: int) -> None:
        self._job = job
        self._core = _core.Core(
            job.chip.core,
            job.flash,
            job.chip.flash_starts,
            writable(job.chip),
            return_address(job),
            [end.address for end in job.ends],
            threads,
        )

    def call(self, start: Start, budget: int) -> "_Call":
        outputs = [output.span for output in self._job.outputs]
        hints = start.inputs, self._job.variables
        return _Call(_core.Call(self._core, start.registers, start.ram, outputs, *hints, budget))


class _Call:
    def __init__(self, call: _core.Call) -> None:
        self._call = call
        run, self.ram = call.golden()
        self.run: np.void = np.frombuffer(run, RUN)[0]

    def trace(self) -> NDArray[np.uint32]:
        return np.frombuffer(self._call.addresses(), np.uint32)

    def sweep(
        self, faults: Faults, budget: int, report: Report
    ) -> tuple[NDArray[np.void], NDArray[np.uint8]]:
        runs, outputs = self._call.sweep(faults.tobytes(), faults.shape[1], budget, report)
        return np.frombuffer(runs, RUN), np.frombuffer(outputs, np.uint8)
