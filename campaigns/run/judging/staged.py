"""Runs a built-in oracle: first on the golden runs and its controls, then on each shard."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....analysis.oracles.checks import OracleCheck, StagedOracle
from ....analysis.oracles.stages import CheckContext, changed
from ....analysis.oracles.state import OracleState
from ....contracts.errors import InputError
from ....contracts.roles import Runs
from ....results.stages import SCREENED, TESTED, UNDECIDED, work_counts


class StagedResult(NamedTuple):
    exploitable: NDArray[np.bool_]
    """Whether each fault (row) is exploitable on each stimulus (column)."""
    labels: list[str]
    """The value of the `oracle` column for each fault."""
    counts: Counter[str]


class StagedRunner:
    def __init__(self, oracle: StagedOracle, golden: Sequence[Runs]) -> None:
        """Select the checks that can judge faults, given the golden run from each start.

        Raise `InputError` if a check does not fire on its positive control.
        """
        self._oracle, self._starts = oracle, len(golden)
        self._usable: list[list[OracleCheck]] = [[] for _ in golden]
        self.fired: list[str] = []
        """The checks that fire with no fault. They are not applied from the affected start."""
        for start, runs in enumerate(golden):
            for check in oracle.checks:
                if self._fires(check.test, check, runs, start):
                    self.fired.append(check.name)
                elif self._fires(check.control, check, runs, start):
                    self._usable[start].append(check)
                else:
                    raise InputError(
                        f'[oracle] name: the check "{check.name}" does not fire on its control, so'
                        " it could not find an exploitable fault. Choose the oracle that matches"
                        " this firmware and [call] function."
                    )

    def examine(self, columns: Sequence[Runs], budget: int | None) -> StagedResult:
        """Judge a shard, given its runs on the campaign's stimulus from each start."""
        state = OracleState(len(columns[0]), budget)
        for runs in columns:
            state.effective |= changed(runs, self._oracle.outputs)
        for start, runs in enumerate(columns):
            for check in self._usable[start]:
                check.test(self._context(check, runs, state, start))
        labels = np.where(state.effective, TESTED, SCREENED).astype(object)
        labels[state.undecided | (not any(self._usable))] = UNDECIDED
        exploitable = np.zeros((len(labels), len(columns)), np.bool_)
        for (start, name), found in state.flagged.items():
            exploitable[found, start], labels[found] = True, name
        stimuli = (hashlib.sha256(repr(each).encode()).hexdigest()[:16] for each in state.stimuli)
        counts = work_counts(state.screening_runs, state.testing_runs, stimuli)
        return StagedResult(exploitable, labels.tolist(), counts)

    def _fires(
        self, test: Callable[[CheckContext], None], check: OracleCheck, runs: Runs, start: int
    ) -> bool:
        state = OracleState(1, faulted=False)
        test(self._context(check, runs, state, start))
        return not state.pending[0]

    def _context(
        self, check: OracleCheck, runs: Runs, state: OracleState, start: int
    ) -> CheckContext:
        return CheckContext(runs, self._oracle.outputs, state, check.name, start, self._starts)
