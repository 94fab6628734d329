"""Finds the combinations of faults that add nothing to the results of shorter faults."""

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Effect
from ...contracts.observations import Observations
from .fault_list import Batch, FaultList
from .hashing import hashed


class Redundant:
    """The single faults that are findings, for recognizing combinations that contain one.

    Only a stored finding can make a combination redundant, so that no finding is lost.
    """

    def __init__(self, faults: FaultList) -> None:
        self._faults = faults
        self._keys, self._numbers = np.empty(0, np.uint64), np.empty(0, np.int64)
        """The single faults that are findings, sorted by key."""

    def learn(self, batch: Batch, is_finding: NDArray[np.bool_]) -> None:
        rows = is_finding & np.all(batch.actions[:, 1:] < 0, axis=1)
        if not rows.any():
            return
        keys = np.append(self._keys, self._keys_of(batch.faults[rows, 0], batch.actions[rows, 0]))
        self._keys, first = np.unique(keys, return_index=True)
        self._numbers = np.append(self._numbers, batch.numbers[rows])[first]

    def among(
        self,
        batch: Batch,
        found: Observations,
        worst: NDArray[np.intp],
        matters: NDArray[np.bool_],
    ) -> NDArray[np.bool_]:
        """Return a mask of the redundant combinations.

        A combination is redundant if one of its injections is a finding by itself, or if a later
        injection takes place in no run. The second kind is really a shorter fault. If it `matters`
        to the verdict, it is marked only where that shorter fault has a row of its own.
        """
        is_injected, numbers = batch.actions >= 0, batch.numbers
        redundant = np.zeros(len(numbers), np.bool_)
        for column in range(1, is_injected.shape[1]):
            never = np.all(found.landings["visit"][:, :, column - 1] == 0, axis=1)
            redundant |= is_injected[:, column] & never
        redundant &= ~matters | self._faults.has_all_shorter(numbers)
        is_combination = np.any(is_injected[:, 1:], axis=1)
        rows = np.flatnonzero(is_combination & ~redundant)
        first = self._keys_of(batch.faults.take(rows, axis=0)[:, 0], batch.actions[rows, 0])
        redundant[rows] = self._is_stored(first, numbers[rows])
        for column in range(1, is_injected.shape[1]):
            # A random injection writes a different value in a combination than as a single fault.
            is_fixed = batch.faults["effect"][:, column] != Effect.RANDOM
            rows = np.flatnonzero(is_injected[:, column] & is_fixed & ~redundant)
            landings = found.landings[rows, worst[rows], column - 1]
            later = self._keys_of(landings, batch.actions[rows, column])
            redundant[rows] = self._is_stored(later, numbers[rows])
        return redundant

    def _keys_of(self, places: NDArray[np.void], actions: NDArray[np.int64]) -> NDArray[np.uint64]:
        """Hash the injections. Successive visits get adjacent keys, which are quick to search."""
        return hashed(0, places["address"], self._faults.kinds[actions]) + places["visit"]

    def _is_stored(self, keys: NDArray[np.uint64], before: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Return a mask of the keys that belong to a stored finding.

        Only findings with a number below `before` count, so that the rows do not depend on the size
        of a shard.
        """
        if not len(self._keys):
            return np.zeros(keys.shape, np.bool_)
        at = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return (self._keys[at] == keys) & (self._numbers[at] < before)
