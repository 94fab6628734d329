"""What a staged oracle knows about each of some faults, and what it has spent on them."""

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Mask: TypeAlias = NDArray[np.bool_]


class Ledger:
    def __init__(self, faults: int, budget: int | None = None, *, faulted: bool = True) -> None:
        """With no fault nothing changes, so that one run is a suspect from the beginning."""
        self.faulted, self._left = faulted, budget
        self.suspect: Mask = np.full(faults, not faulted)
        self.undecided: Mask = np.zeros(faults, np.bool_)
        """The suspects whose test the budget has cut short."""
        self.convictions: dict[tuple[int, str], Mask] = {}
        """By start and probe. No fault has two."""
        self.open: Mask = np.ones(faults, np.bool_)
        """Neither convicted nor undecided."""
        self.screening_runs = self.testing_runs = 0
        self.stimuli: set[Hashable] = set()

    def pay_for(self, suspects: Mask) -> bool:
        """One run for each. If the budget lacks that, they and all later ones stay undecided."""
        runs = int(suspects.sum())
        if self._left is not None:
            if runs > self._left:
                self._left = 0
                self.undecided |= suspects
                self.open &= ~suspects
                return False
            self._left -= runs
        self.testing_runs += runs
        return True

    def convict(self, start: int, probe: str, found: Mask) -> None:
        found = found & self.open
        self.convictions[start, probe] = found | self.convictions.get((start, probe), False)
        self.open &= ~found
