"""The two stages of a costly oracle: screens for every fault, and a full test for the suspects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...contracts.roles import Runs
from .ledger import Ledger, Mask


class Trial(NamedTuple):
    """One more stimulus."""

    inputs: Mapping[str, bytes]
    tape: int


class Seen(NamedTuple):
    rows: NDArray[np.intp]
    """Which fault each run has."""
    runs: Runs
    changed: Mask
    """The runs that have crashed, hung or changed an output."""


def changed(runs: Runs, outputs: Sequence[str]) -> Mask:
    found = ~runs.finished
    for name in outputs:
        found |= np.any(runs.output(name) != np.frombuffer(runs.clean(name), np.uint8), axis=1)
    return found


@dataclass(frozen=True)
class Examination:
    """One probe's work on some faults, from one of the campaign's starts."""

    runs: Runs
    outputs: Sequence[str]
    ledger: Ledger
    probe: str
    start: int
    starts: int

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def open(self) -> Mask:
        return self.ledger.open.copy()

    def screen(self, trial: Trial, wanted: Mask | None = None) -> Seen:
        """Runs every fault that is no suspect yet, and the suspects, or those that are `wanted`."""
        tested = self.open if wanted is None else wanted
        return self._run(trial, self.open & ~self.ledger.suspect, tested)

    def test(self, trial: Trial, wanted: Mask) -> Seen:
        """Runs the suspects that are `wanted`, if the budget allows."""
        return self._run(trial, np.zeros(len(self), np.bool_), wanted)

    def suspects(self, among: Mask) -> Mask:
        return among & self.ledger.suspect & self.ledger.open

    def convict(self, found: Mask) -> None:
        self.ledger.convict(self.start, self.probe, found)

    def _run(self, trial: Trial, screened: Mask, wanted: Mask) -> Seen:
        ledger, tested = self.ledger, self.suspects(wanted)
        only = screened | tested if ledger.pay_for(tested) else screened
        ledger.screening_runs += int(screened.sum())
        if only.any():
            ledger.stimuli.add((self.start, trial.tape, tuple(trial.inputs.items())))
        runs, rows = self.runs.again(trial.inputs, only=only, tape=trial.tape), np.flatnonzero(only)
        differing = changed(runs, self.outputs) | (not ledger.faulted)
        ledger.suspect[rows[differing]] = True
        return Seen(rows, runs, differing)
