"""Finds the combinations of faults that say nothing new."""

import numpy as np
from numpy.typing import NDArray

from ....contracts.faults import Effect
from ....contracts.observations import Observations
from .fault_list import Batch
from .hashing import hashed


class Redundant:
    """A fault counts as enough alone only if it is among the findings, so that none is lost."""

    def __init__(self) -> None:
        self._enough = np.empty(0, np.uint64)

    def learn(self, batch: Batch, is_finding: NDArray[np.bool_]) -> None:
        rows = is_finding & np.all(batch.actions[:, 1:] < 0, axis=1)
        first = batch.faults[rows, 0]
        self._enough = np.union1d(
            self._enough, hashed(0, first["address"], first["visit"], batch.actions[rows, 0])
        )

    def among(
        self, batch: Batch, found: Observations, gravest: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        """Those with a strike that is enough alone, or that lands in no run."""
        later, first = batch.actions[:, 1:], batch.faults[:, 0]
        landings = found.landings[np.arange(len(later)), gravest]
        missed = (later >= 0) & np.all(found.landings["visit"] == 0, axis=1)
        # A later random strike writes another value than the same strike alone.
        enough = np.isin(hashed(0, landings["address"], landings["visit"], later), self._enough)
        enough &= batch.faults["effect"][:, 1:] != Effect.RANDOM
        first_is_enough = np.isin(
            hashed(0, first["address"], first["visit"], batch.actions[:, 0]), self._enough
        )
        return np.any(missed | enough, axis=1) | (first_is_enough & np.any(later >= 0, axis=1))
