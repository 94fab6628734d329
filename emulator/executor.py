"""The executor that runs a job on an engine."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..contracts.errors import InputError
from ..contracts.faults import Faults
from ..contracts.job import Contents, Function, Job, Span, Stimulus
from ..contracts.observations import RUN, End, Observations
from .engine import Call, Engine
from .image.start import Ram, Start, call_start, initial_ram

MOST_STEPS = 50_000_000
"""Of a fault-free call."""

_CRASHES = {
    End.FETCH: "there is no code to fetch",
    End.READ: "it reads an unmapped address",
    End.WRITE: "it writes to flash or to an unmapped address",
    End.UNALIGNED: "an access is not aligned",
    End.STACK: "the stack is outside the RAM",
    End.UNDEFINED: "the core has no such instruction",
    End.TRAP: "it raises an exception, and none are emulated",
    End.UNSUPPORTED: "that instruction is not emulated",
}


class Emulator:
    """`locate` puts an address into words. `report` is told the finished share of each `run`."""

    def __init__(
        self,
        job: Job,
        engine: Engine,
        locate: Callable[[int], str] = hex,
        report: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._job, self._engine, self._locate, self._report = job, engine, locate, report
        self._calls: dict[Stimulus, tuple[Start, Call]] = {}

    def golden(self, stimuli: Sequence[Stimulus]) -> Observations:
        calls = [self._prepared(stimulus)[1] for stimulus in stimuli]
        rams = [Ram(self._job.chip, call.ram) for call in calls]
        outputs = b"".join(ram.read(output.span) for ram in rams for output in self._job.outputs)
        return Observations(
            np.array([[call.run for call in calls]], RUN),
            np.frombuffer(outputs, np.uint8).reshape(1, len(calls), self._output_size),
        )

    def trace(self, stimulus: Stimulus) -> NDArray[np.uint32]:
        return self._prepared(stimulus)[1].trace()

    def read(self, stimulus: Stimulus, span: Span) -> bytes:
        return Ram(self._job.chip, self._prepared(stimulus)[0].ram).read(span)

    def run(self, faults: Faults, stimuli: Sequence[Stimulus]) -> Observations:
        runs = np.empty((len(faults), len(stimuli)), RUN)
        outputs = np.empty((*runs.shape, self._output_size), np.uint8)

        def report(column: int, done: int) -> None:
            self._report((column + done / len(faults)) / len(stimuli))

        for column, stimulus in enumerate(stimuli if len(faults) else ()):
            call = self._prepared(stimulus)[1]
            budget = self._job.budget or 2 * int(call.run["steps"]) + 1000
            runs[:, column], flat = call.sweep(faults, budget, partial(report, column))
            outputs[:, column] = flat.reshape(len(faults), self._output_size)
        return Observations(runs, outputs)

    @property
    def _output_size(self) -> int:
        return sum(output.span.size for output in self._job.outputs)

    def _prepared(self, stimulus: Stimulus) -> tuple[Start, Call]:
        if stimulus not in self._calls:
            job = self._job
            ram = initial_ram(job, stimulus)
            for function, inputs in zip(job.setup, stimulus.setup_inputs, strict=True):
                _, call = self._call(function, stimulus, ram, inputs, setup=True)
                ram = Ram(job.chip, call.ram)
            self._calls[stimulus] = self._call(
                job.entry, stimulus, ram, stimulus.inputs, setup=False
            )
        return self._calls[stimulus]

    def _call(
        self,
        function: Function,
        stimulus: Stimulus,
        ram: Ram,
        inputs: Sequence[Contents],
        *,
        setup: bool,
    ) -> tuple[Start, Call]:
        ram.write(inputs)
        start = call_start(self._job, stimulus, ram, function.address)
        budget = MOST_STEPS if setup else min(self._job.budget or MOST_STEPS, MOST_STEPS)
        call = self._engine.call(start, budget)
        end, steps = End(call.run["end"]), int(call.run["steps"])
        if end == End.RETURN or (end == End.REACHED and not setup):
            return start, call
        place = self._locate(int(call.run["address"]))
        if end == End.REACHED:
            problem = f"reaches {place}, one of the ends, but a set-up call must return"
        elif end == End.HANG:
            limit = "the limit" if budget == MOST_STEPS else "its budget"
            problem = f"is still running after {steps:,} steps, {limit}, at {place}"
        else:
            problem = f"crashes in step {steps:,}, at {place}: {_CRASHES[end]}"
        raise InputError(
            f'with no fault, from the {stimulus.start} start, "{function.name}" {problem}.'
        )
