"""The progress of a staged oracle on a set of faults: their status, and the runs spent on them."""

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]


class OracleState:
    def __init__(self, faults: int, budget: int | None = None, *, faulted: bool = True) -> None:
        """Start with every fault pending.

        `faulted=False` is for a golden run or a control. Such a run differs from nothing, so it
        counts as effective from the start in order to get the full test.
        """
        self.faulted, self._left = faulted, budget
        self.effective: Mask = np.full(faults, not faulted)
        self.undecided: Mask = np.zeros(faults, np.bool_)
        """The effective faults whose test was cut short by the budget."""
        self.flagged: dict[tuple[int, str], Mask] = {}
        """The exploitable faults, by start and check name. A fault appears at most once."""
        self.pending: Mask = np.ones(faults, np.bool_)
        """The faults that are neither flagged nor undecided."""
        self.screening_runs = self.testing_runs = 0
        self.stimuli: set[Hashable] = set()

    def can_afford(self, runs: int) -> bool:
        return self._left is None or runs <= self._left

    def charge(self, faults: Mask) -> bool:
        """Take one run from the budget for each of `faults`, and return whether that was possible.

        If the budget is too small, these faults and all later ones become undecided.
        """
        runs = int(faults.sum())
        if self._left is not None:
            if runs > self._left:
                self._left = 0
                self.undecided |= faults
                self.pending &= ~faults
                return False
            self._left -= runs
        self.testing_runs += runs
        return True

    def flag(self, start: int, check: str, found: Mask) -> None:
        found = found & self.pending
        self.flagged[start, check] = found | self.flagged.get((start, check), False)
        self.pending &= ~found
