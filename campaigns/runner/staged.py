"""Runs a built-in oracle: with no fault, on its controls, and then on each shard."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...analysis.oracles.ledger import Ledger
from ...analysis.oracles.probes import Probe, StagedOracle
from ...analysis.oracles.stages import Examination, changed
from ...contracts.errors import InputError
from ...contracts.roles import Runs
from ...results.stages import SCREENED, TESTED, UNDECIDED, work_counts


@dataclass(frozen=True)
class Examined:
    exploitable: NDArray[np.bool_]
    """Fault by stimulus."""
    words: list[str]
    """The `oracle` column of each fault."""
    counts: Counter[str]


class Staged:
    def __init__(self, oracle: StagedOracle, clean: Sequence[Runs]) -> None:
        """`clean` has the run with no fault, from each start."""
        self._oracle, self._starts = oracle, len(clean)
        self._quiet: list[list[Probe]] = [[] for _ in clean]
        self.fired: list[str] = []
        """The probes that fire with no fault. They judge no fault from that start."""
        for start, runs in enumerate(clean):
            for probe in oracle.probes:
                if self._fires(probe.test, probe, runs, start):
                    self.fired.append(probe.name)
                elif self._fires(probe.control, probe, runs, start):
                    self._quiet[start].append(probe)
                else:
                    raise InputError(
                        f'[oracle] name: its probe "{probe.name}" does not fire on its control, so'
                        " a clean verdict would mean nothing. Is the oracle the one for this"
                        " firmware and for [call] function?"
                    )

    def examine(self, columns: Sequence[Runs], budget: int | None) -> Examined:
        """`columns` has the faults' runs on the campaign's own stimulus, from each start."""
        ledger = Ledger(len(columns[0]), budget)
        for runs in columns:
            ledger.suspect |= changed(runs, self._oracle.outputs)
        for start, runs in enumerate(columns):
            for probe in self._quiet[start]:
                probe.test(self._examination(probe, runs, ledger, start))
        words = np.where(ledger.suspect, TESTED, SCREENED).astype(object)
        words[ledger.undecided | (not any(self._quiet))] = UNDECIDED
        exploitable = np.zeros((len(words), len(columns)), np.bool_)
        for (start, name), found in ledger.convictions.items():
            exploitable[found, start], words[found] = True, name
        stimuli = (hashlib.sha256(repr(each).encode()).hexdigest()[:16] for each in ledger.stimuli)
        counts = work_counts(ledger.screening_runs, ledger.testing_runs, stimuli)
        return Examined(exploitable, words.tolist(), counts)

    def _fires(
        self, test: Callable[[Examination], None], probe: Probe, runs: Runs, start: int
    ) -> bool:
        ledger = Ledger(1, faulted=False)
        test(self._examination(probe, runs, ledger, start))
        return not ledger.open[0]

    def _examination(self, probe: Probe, runs: Runs, ledger: Ledger, start: int) -> Examination:
        return Examination(runs, self._oracle.outputs, ledger, probe.name, start, self._starts)
