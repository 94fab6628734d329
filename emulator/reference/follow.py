"""One run with one fault, followed step by step. `native/follow.c` writes what this reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Faults
from ..image.start import Start
from .engine import ReferenceEngine

CHANGE = np.dtype(
    [
        # How many steps are done.
        ("time", "<u4"),
        # A register's number, or the address of a byte of RAM.
        ("location", "<u4"),
        ("value", "<u4"),
        ("in_register", "<u2"),
        # Whether a strike has made it, rather than an instruction.
        ("struck", "<u2"),
    ]
)


class Followed(NamedTuple):
    run: np.void
    outputs: bytes
    landings: NDArray[np.void]
    path: NDArray[np.uint32]
    changes: NDArray[np.void]
    """Those at the beginning of each range of times hold all that has changed unseen before."""


def follow(
    engine: ReferenceEngine, start: Start, budget: int, fault: Faults, times: Sequence[range]
) -> Followed:
    """`fault` is a list of one, and `times` has at least one range."""
    answer = engine.ask(start, budget, fault, followed=times)
    row = np.frombuffer(answer, engine.row(fault), 1)[0]
    path = np.frombuffer(answer, np.uint32, int(row["run"]["steps"]), row.nbytes)
    changes = np.frombuffer(answer[row.nbytes + path.nbytes :], CHANGE)
    return Followed(row["run"], row["outputs"].tobytes(), row["landings"], path, changes)
