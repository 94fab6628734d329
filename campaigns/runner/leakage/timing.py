"""The timing test."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....analysis.leakage.timing import differences
from ....analysis.leakage.tvla import assess
from ....contracts.leakage import Secret, Watched
from ....emulator.image.cores import CORES
from ....results.leakage import LeakKind
from ...format import leakage
from ..engines import Engines
from ..plan.plan import Plan
from ..sources import Sources
from .classes import Classes
from .leaks import Spot, by_instruction, located
from .study import Studied, tvla_of

_KINDS: dict[LeakKind, Secret] = {
    "branch": Secret.BRANCH,
    "operand": Secret.OPERAND,
    "address": Secret.ADDRESS,
}
_STEPS_COMPARED, _FEWEST_PAIRS = 16_000_000, 4
"""Every pair is timed. They are also compared step by step: the first ones; for as many steps
again, those that take a new time; and, until two runs have parted, any whose times differ."""
_ESTIMATE = "This core's cycles are an estimate. The paths and the operands are exact."
_COUNTED = (
    "This core's timing is not modelled, so these are counts of instructions. It has caches, so an"
    " address that depends on the secret fails the test."
)
_NOT_FOLLOWED = (
    "The reference engine made these runs, and cannot follow the secret. A branch that few secrets"
    " take may be missed."
)


class TimingTest:
    def __init__(self, plan: Plan, engines: Engines, sources: Sources, table: leakage.Tvla) -> None:
        self._plan, self._engines, self._sources = plan, engines, sources
        self._classes, self.traces = Classes(plan, engines, table), table.traces
        self._spots: dict[tuple[LeakKind, int], Spot] = {}
        self._times, self._steps, self._pairs = set[int](), 0, 0
        self._parted, self._followed = False, True

    def run(self, title: str, progress: Callable[[float], None], save: Path | None) -> Studied:
        from ....results.plots import timing_plot

        classes, draws = self._classes.of_traces, self._classes.draws
        cycles = np.empty(self.traces, np.int64)
        for trace, class_ in enumerate(classes.tolist()):
            times = self._engines.meter.cycles(draws.pair(trace))
            cycles[trace] = times[class_]
            new = not self._times.issuperset(times.tolist())
            if self._steps < _STEPS_COMPARED * (2 if new else 1) or trace < _FEWEST_PAIRS:
                self._times.update(times.tolist())
                self._compare(self._classes.runs(trace))
            elif times[0] != times[1] and not self._parted:
                self._compare(self._classes.runs(trace))
            progress(trace + 1)
        tvla = tvla_of("timing", self._classes.names, assess([cycles[:, np.newaxis]], classes, 1))
        core = CORES[self._plan.job.chip.core]
        counts: list[dict[int, int]] = [
            Counter(np.sort(cycles[classes == each]).tolist()) for each in (0, 1)
        ]
        tvla.cycles, tvla.instructions = (counts, None) if core.has_cycles else (None, counts)
        spots = sorted(self._spots.values(), key=_precedence)
        for leak in located(self._plan.image, self._sources, spots):
            harmless = leak.kind == "address" and not core.has_cache
            (tvla.addresses if harmless else tvla.findings).append(leak)
        tvla.pairs = self._pairs
        tvla.leaks |= bool(tvla.findings)
        tvla.notes += self._classes.notes * (not tvla.leaks)
        if core.has_cycles:
            unit = "cycles" if core.cycles_are_exact else "cycles, estimated"
            tvla.notes += [_ESTIMATE] * (not core.cycles_are_exact)
        else:
            unit, tvla.notes = "instructions", [*tvla.notes, _COUNTED]
        tvla.notes += [_NOT_FOLLOWED] * (not self._followed)
        plot = timing_plot(title, tvla, unit)
        return Studied(
            tvla=tvla, cross_checked=self._classes.cross_checked, files={"timing.png": plot}
        )

    def _compare(self, runs: Sequence[Watched]) -> None:
        first, second = (run.steps for run in runs)
        flags = differences(first, second)
        self._note(first["address"], flags, seen=True)
        for run in runs:
            self._note(run.steps["address"], run.steps["secret"], seen=False)
            self._steps += len(run.steps)
            self._followed &= run.follows_secret
        self._parted |= bool(np.any(flags[-1:] & np.uint8(Secret.BRANCH)))
        self._pairs += 1

    def _note(self, addresses: NDArray[np.uint32], flags: NDArray[np.uint8], *, seen: bool) -> None:
        flagged = np.flatnonzero(flags > Secret.VALUE)
        for kind, flag in _KINDS.items():
            for address, steps in by_instruction(addresses, flagged[flags[flagged] & flag != 0]):
                spot = Spot(kind, address, len(steps), int(steps[0]), seen)
                known = self._spots.get((kind, address), spot)
                best = min(known, spot, key=_precedence)
                self._spots[kind, address] = best._replace(count=max(known.count, spot.count))


def _precedence(spot: Spot) -> tuple[bool, int]:
    return not spot.seen, spot.first_step
