"""Picks the engine for a plan, and cross-checks it if it is the fast one."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Faults
from ...contracts.job import Stimulus
from ...contracts.observations import Observations
from ...contracts.roles import Executor
from ...emulator.executor import Emulator
from ...emulator.fast.engine import FAST_CORES, FastEngine
from ...emulator.reference.engine import ReferenceEngine
from . import names
from .cross_check import CrossCheck
from .options import Options
from .plan import Plan


class Engines:
    def __init__(self, plan: Plan, options: Options, report: Callable[[float], None]) -> None:
        job, locate = plan.job, partial(names.describe, plan.image)
        self.name = options.engine or "fast"
        self.notes: list[str] = []
        if self.name == "fast" and job.chip.core not in FAST_CORES:
            self.name = "reference"
            self.notes.append(
                f"The fast engine has no {job.chip.core}, so the reference engine ran."
            )
        reference = ReferenceEngine(job, options.workers)
        engine = FastEngine(job, options.workers) if self.name == "fast" else reference
        self.executor: Executor = Emulator(job, engine, locate, report)
        self._cross_check = None
        if engine is not reference:
            judge = Emulator(job, reference, locate)
            self._cross_check = CrossCheck(self.executor, judge, plan.stimuli, plan.seed)

    def verify(
        self,
        faults: Faults,
        stimuli: Sequence[Stimulus],
        found: Observations,
        exploitable: NDArray[np.bool_],
    ) -> int:
        """Returns how many of the runs were repeated on the other engine."""
        if self._cross_check is None:
            return 0
        return self._cross_check.verify(faults, stimuli, found, exploitable)
