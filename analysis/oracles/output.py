"""Oracles that look at the outputs of one run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...contracts.observations import Observations


@dataclass(frozen=True)
class OutputsEqual:
    """Fires if all of these values appear, however the run has ended."""

    values: Sequence[tuple[int, bytes]]
    """Each with its offset into the outputs."""

    def judge(self, observations: Observations) -> NDArray[np.bool_]:
        fires = np.ones(observations.runs.shape, np.bool_)
        for offset, value in self.values:
            found = observations.outputs[..., offset : offset + len(value)]
            fires &= np.all(found == np.frombuffer(value, np.uint8), axis=-1)
        return fires
