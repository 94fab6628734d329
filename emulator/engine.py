"""What an engine must do. `executor.py` builds the rest on top, the same for both."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..contracts.faults import Faults
from .image.start import Start

Report = Callable[[int], None]
"""Told now and then how many faults of the current list are done."""


class Call(Protocol):
    """A call that has run once with no fault."""

    @property
    def run(self) -> np.void:
        """That run's `RUN` record."""
        ...

    @property
    def ram(self) -> bytes:
        """RAM after it."""
        ...

    def trace(self) -> NDArray[np.uint32]: ...

    def sweep(
        self, faults: Faults, budget: int, report: Report
    ) -> tuple[NDArray[np.void], NDArray[np.uint8]]:
        """A `RUN` record for each fault, and all their outputs end to end."""
        ...


class Engine(Protocol):
    def call(self, start: Start, budget: int) -> Call: ...
