"""The timing test, which combines TVLA on run times with a step-by-step comparison of runs."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....analysis.leakage.tvla import assess
from ...format import leakage
from ...plan.plan import Plan
from ...plan.sources import Sources
from ..emulated.engines import Engines
from .classes import Classes
from .comparison import RunComparison
from .leaks import with_source
from .study import StudyResult, tvla_of

_STEPS_COMPARED, _MIN_PAIRS = 16_000_000, 4
"""The limits on comparing pairs of runs step by step. Every pair is timed regardless.

All pairs are compared until both numbers are reached. Up to twice as many steps, a pair is compared
if it takes a time not seen before. After that, a pair is compared only if its two times differ and
no paths have diverged yet.
"""
_PAIRS_AT_ONCE = 128
_ESTIMATE = "This core's cycles are an estimate. The paths and the operands are exact."
_COUNTED = (
    "This core's timing is not modelled, so these are counts of instructions. It has caches, so an"
    " address that depends on the secret fails the test."
)


class TimingTest:
    def __init__(self, plan: Plan, engines: Engines, sources: Sources, table: leakage.Tvla) -> None:
        self._plan, self._engines, self._sources = plan, engines, sources
        self._classes, self.traces = Classes(plan, engines, table), table.traces

    def _times(self) -> Iterator[NDArray[np.int64]]:
        """Yield the cycles of each trace in both classes."""
        for first in range(0, self.traces, _PAIRS_AT_ONCE):
            traces = range(first, min(first + _PAIRS_AT_ONCE, self.traces))
            stimuli = [each for trace in traces for each in self._classes.draws.pair(trace)]
            yield from self._engines.executor.cycles(stimuli).reshape(len(traces), -1)

    def run(self, title: str, progress: Callable[[float], None], save: Path | None) -> StudyResult:
        from ....results.plots import timing_plot

        classes = self._classes.of_traces
        cycles, compared = np.empty(self.traces, np.int64), RunComparison(self._plan)
        compared_times = set[int]()
        for trace, (class_, times) in enumerate(zip(classes.tolist(), self._times(), strict=True)):
            cycles[trace] = times[class_]
            new = not compared_times.issuperset(times.tolist())
            if compared.steps < _STEPS_COMPARED * (2 if new else 1) or trace < _MIN_PAIRS:
                compared_times.update(times.tolist())
                compared.add(self._classes.runs(trace))
            elif times[0] != times[1] and not compared.diverged:
                compared.add(self._classes.runs(trace))
            progress(trace + 1)
        tvla = tvla_of("timing", self._classes.names, assess([cycles[:, np.newaxis]], classes, 1))
        core = self._plan.image.arch.profile
        counts: list[dict[int, int]] = [
            Counter(np.sort(cycles[classes == each]).tolist()) for each in (0, 1)
        ]
        tvla.cycles, tvla.instructions = (counts, None) if core.has_cycles else (None, counts)
        tvla.findings, tvla.addresses = (
            with_source(self._plan.image, self._sources, compared.leak_locations(failing=failing))
            for failing in (True, False)
        )
        tvla.pairs = compared.pairs
        tvla.leaks |= bool(tvla.findings)
        if core.has_cycles:
            unit = "cycles" if core.cycles_are_exact else "cycles, estimated"
            tvla.notes += [_ESTIMATE] * (not core.cycles_are_exact)
        else:
            unit, tvla.notes = "instructions", [*tvla.notes, _COUNTED]
        # If there is no finding, the two runs of every pair took the same time. A t near the
        # threshold is then due to chance, and does not make the result inconclusive.
        return StudyResult(
            tvla=tvla,
            cross_checked=self._classes.cross_checked,
            reasons=[] if tvla.leaks else compared.reasons(),
            files={"timing.png": timing_plot(title, tvla, unit)},
        )
