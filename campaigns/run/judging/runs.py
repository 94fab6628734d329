"""Presents the runs on one stimulus to an oracle, through the `Runs` interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ....contracts.errors import InputError
from ....contracts.faults import Effect, Faults
from ....contracts.job import Stimulus
from ....contracts.observations import End
from ...faults.hashing import hashed
from ...plan.plan import Plan
from ..runner import Runner, golden_steps


@dataclass(frozen=True)
class StimulusRuns:
    plan: Plan
    runner: Runner
    stimulus: Stimulus
    faults: Faults | None
    """The fault of each run, or None if this object holds only the golden run."""
    records: NDArray[np.void]
    outputs: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.records)

    @property
    def seed(self) -> int:
        return self.plan.seed

    @property
    def finished(self) -> NDArray[np.bool_]:
        golden = self.runner.executor.golden([self.stimulus]).runs[0, 0]
        ends, addresses = self.records["end"], self.records["address"]
        return (ends == End.RETURN) | ((ends == golden["end"]) & (addresses == golden["address"]))

    @property
    def returned(self) -> NDArray[np.bool_]:
        return self.records["end"] == End.RETURN

    def output(self, name: str) -> NDArray[np.uint8]:
        return self.outputs[:, self.plan.outputs.find("the oracle's output", name)].copy()

    def clean(self, name: str) -> bytes:
        outputs = self.runner.executor.golden([self.stimulus]).outputs.tobytes()
        return outputs[self.plan.outputs.find("the oracle's output", name)]

    def read(self, name: str) -> bytes:
        return self.plan.read(self.runner.executor, self.stimulus, "the oracle's variable", name)

    def again(
        self,
        inputs: Mapping[str, bytes] | None = None,
        *,
        only: NDArray[np.bool_] | None = None,
        tape: int = 0,
    ) -> "StimulusRuns":
        return self.again_each([inputs], only=only, tapes=[tape])[0]

    def again_each(
        self,
        inputs: Sequence[Mapping[str, bytes] | None],
        *,
        only: NDArray[np.bool_] | None = None,
        tapes: Sequence[int] | None = None,
    ) -> list["StimulusRuns"]:
        tapes = [0] * len(inputs) if tapes is None else tapes
        if len(tapes) != len(inputs):
            raise InputError(
                f"the oracle gives again_each {len(inputs):,} inputs and {len(tapes):,} tapes."
                " Give it one tape for each input."
            )
        steps = self.stimulus.usual_steps or golden_steps(self.runner, self.stimulus)
        stimuli = [
            replace(
                self.plan.changed(self.stimulus, "the oracle's input", own or {}),
                rng_stream=int(tape) or self.stimulus.rng_stream,
                usual_steps=steps,
            )
            for own, tape in zip(inputs, tapes, strict=True)
        ]
        chosen = slice(None) if only is None else only
        faults, lists, rows = None, None, chosen
        if self.faults is not None:
            faults, rows = self.faults[chosen], slice(None)
            lists = [_on_rng_stream(faults, stimulus.rng_stream) for stimulus in stimuli]
        return [
            StimulusRuns(
                self.plan, self.runner, stimulus, faults, own.runs[rows, 0], own.outputs[rows, 0]
            )
            for stimulus, own in zip(stimuli, self.runner.run_further(lists, stimuli), strict=True)
        ]


def _on_rng_stream(faults: Faults, rng_stream: int) -> Faults:
    """Give `random` faults new values for an RNG stream, so that they do not look constant."""
    if not rng_stream:
        return faults
    faults, random = faults.copy(), faults["effect"] == Effect.RANDOM
    faults["noise"][random] = hashed(faults["noise"][random], rng_stream % 2**64)
    return faults
