"""The power test."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....analysis.leakage.tvla import Assessment, assess, reach_for
from ....contracts.errors import InputError
from ....contracts.leakage import Column, TraceSet
from ....results.traces import saving
from ...format import leakage
from ..engines import Engines
from ..plan import names
from ..plan.plan import Plan
from ..sources import Sources
from .capture import Capture
from .classes import Classes
from .leaks import Spot, by_instruction, located
from .study import Studied, power_files, tvla_of

_IDLE = "The classes changed no value in the window, so this pass says little. Is it the right one?"


class PowerTest:
    def __init__(
        self,
        plan: Plan,
        engines: Engines,
        sources: Sources,
        table: leakage.Tvla,
        capturing: Callable[..., Capture] = Capture,
    ) -> None:
        self._plan, self._engines, self._sources, self._table = plan, engines, sources, table
        self._classes, self.traces = Classes(plan, engines, table), table.traces
        draws, runs = self._classes.draws, self._classes.first_runs
        self._capture = capture = capturing(plan, engines, "[tvla]", table, draws, runs)
        engines.verify_power(draws.pair(0), runs, capture.window.probe)
        self._reach = reach_for(capture.length, table.order, table.reach)
        end = capture.window.first_step + capture.length
        if not self._classes.differ(slice(end), "address", "weight", "distance"):
            raise InputError(
                "[tvla] window ends before the call reads what the classes differ in, so the test"
                " could never fail."
            )
        self._idle = not self._classes.differ(slice(capture.window.first_step, end), table.leakage)

    def run(self, title: str, progress: Callable[[float], None], save: Path | None) -> Studied:
        capture, classes = self._capture, self._classes.of_traces
        blocks, columns = capture.blocks(classes, progress), self._columns() if save else {}
        with saving(TraceSet(self.traces, capture.length, blocks, columns), save) as traces:
            found = assess(traces.blocks, classes, capture.length, self._reach)
        tvla = tvla_of("power", self._classes.names, found)
        spots = sorted(self._spots(found), key=lambda spot: (spot.order, -(spot.t or 0)))
        tvla.findings = located(self._plan.image, self._sources, spots)
        tvla.notes += capture.notes() + [_IDLE] * (self._idle and not tvla.leaks)
        tvla.notes += self._classes.notes * (not tvla.leaks)
        return Studied(
            tvla=tvla,
            cross_checked=self._classes.cross_checked,
            files=power_files(title, tvla, found, self._functions()),
        )

    def _columns(self) -> dict[Column, NDArray[np.uint8]]:
        plan, classes = self._plan, self._classes.of_traces
        columns: dict[Column, NDArray[np.uint8]] = {"class": classes[:, np.newaxis]}
        if (name := self._table.vary) is not None:
            fixed = plan.read(self._engines.executor, plan.stimuli[0], "[tvla] vary", name)
            columns["input"] = self._classes.draws.values(classes, fixed)
        return columns

    def _spots(self, found: Assessment) -> Iterator[Spot]:
        addresses = self._capture.window.addresses
        for each in found.orders:
            strength = each.strength
            for address, samples in by_instruction(
                addresses, np.flatnonzero(strength > found.threshold)
            ):
                peak = samples[strength[samples].argmax()]
                partner = int(addresses[peak + each.lags[peak]]) if each.order == 2 else None
                step, t = self._capture.step_of(int(samples[0])), float(strength[peak])
                yield Spot("power", address, len(samples), step, True, t, each.order, partner)

    def _functions(self) -> dict[str, NDArray[np.intp]]:
        addresses = self._capture.window.addresses
        parts = defaultdict[str, list[NDArray[np.intp]]](list)
        for address, samples in by_instruction(addresses, np.arange(len(addresses))):
            if name := names.function_at(self._plan.image, address):
                parts[name].append(samples)
        return {name: np.sort(np.concatenate(samples)) for name, samples in parts.items()}
