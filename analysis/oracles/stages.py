"""The stages of an expensive oracle: screening of all faults, then a test of the effective ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...contracts.roles import Runs
from .state import Mask, OracleState


class Trial(NamedTuple):
    """An additional stimulus that a check chooses: its inputs and its RNG stream."""

    inputs: Mapping[str, bytes]
    stream: int


class TrialResult(NamedTuple):
    rows: NDArray[np.intp]
    """The index of the fault in each run."""
    runs: Runs
    changed: Mask
    """Whether each run crashed, hung or changed an output."""


def changed(runs: Runs, outputs: Sequence[str]) -> Mask:
    found = ~runs.finished
    for name in outputs:
        found |= np.any(runs.output(name) != np.frombuffer(runs.clean(name), np.uint8), axis=1)
    return found


@dataclass(frozen=True)
class CheckContext:
    """The interface through which one check runs and flags a set of faults, from one start."""

    runs: Runs
    outputs: Sequence[str]
    state: OracleState
    check: str
    start: int
    starts: int

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def pending(self) -> Mask:
        return self.state.pending.copy()

    def screen(self, trial: Trial, wanted: Mask | None = None) -> TrialResult:
        """Run a trial with each pending fault that has shown no effect so far.

        The effective faults run too, if the budget allows: all of them, or only those in `wanted`.
        """
        tested = self.pending if wanted is None else wanted
        return self._run(trial, self.pending & ~self.state.effective, tested)

    def screen_each(self, trials: Sequence[Trial]) -> list[TrialResult]:
        """Return the result of `screen` for each trial in turn."""
        if not self.state.can_afford(len(trials) * int(self.state.pending.sum())):
            return list(map(self.screen, trials))
        # Within the budget, each trial runs every pending fault, whatever the others show.
        inputs, streams = [trial.inputs for trial in trials], [trial.stream for trial in trials]
        made = self.runs.again_each(inputs, only=self.pending, tapes=streams)
        results = list[TrialResult]()
        for trial, runs in zip(trials, made, strict=True):
            only = self._charged(trial, self.pending & ~self.state.effective, self.pending)
            results.append(self._result(runs, only))
        return results

    def test(self, trial: Trial, wanted: Mask) -> TrialResult:
        """Run a trial with the effective faults in `wanted`, if the budget allows."""
        return self._run(trial, np.zeros(len(self), np.bool_), wanted)

    def effective(self, among: Mask) -> Mask:
        return among & self.state.effective & self.state.pending

    def flag(self, found: Mask) -> None:
        self.state.flag(self.start, self.check, found)

    def _run(self, trial: Trial, screened: Mask, wanted: Mask) -> TrialResult:
        only = self._charged(trial, screened, wanted)
        return self._result(self.runs.again(trial.inputs, only=only, tape=trial.stream), only)

    def _charged(self, trial: Trial, screened: Mask, wanted: Mask) -> Mask:
        """Count the runs of a trial, and return the faults that the budget allows."""
        state, tested = self.state, self.effective(wanted)
        only = screened | tested if state.charge(tested) else screened
        state.screening_runs += int(screened.sum())
        if only.any():
            state.stimuli.add((self.start, trial.stream, tuple(trial.inputs.items())))
        return only

    def _result(self, runs: Runs, only: Mask) -> TrialResult:
        state, rows = self.state, np.flatnonzero(only)
        differing = changed(runs, self.outputs) | (not state.faulted)
        state.effective[rows[differing]] = True
        return TrialResult(rows, runs, differing)
