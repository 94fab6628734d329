"""What runs give. Both engines write these bytes as they are."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class End(IntEnum):
    """How a run ended. Those after `HANG` are crashes, by cause."""

    RETURN = 0
    REACHED = 1
    HANG = 2
    FETCH = 3
    READ = 4
    WRITE = 5
    UNALIGNED = 6
    STACK = 7
    UNDEFINED = 8
    TRAP = 9
    UNSUPPORTED = 10


class Shortcut(IntEnum):
    """What gave the fast engine a result."""

    NONE = 0
    UNSTRUCK = 1
    REJOINED = 2
    LANE = 3
    MERGED = 4
    REPEATED = 5
    RESTARTED = 6


class Outcome(IntEnum):
    """Gravest first."""

    EXPLOITABLE = 0
    DETECTED = 1
    CRASH = 2
    HANG = 3
    CORRUPTED = 4
    NO_EFFECT = 5


RUN = np.dtype(
    [
        ("steps", "<u8"),
        ("cycles", "<u8"),
        # Of the instruction that would have been next, or that crashed.
        ("address", "<u4"),
        ("end", "<u2"),
        ("shortcut", "<u2"),
    ]
)


@dataclass(frozen=True)
class Observations:
    runs: NDArray[np.void]
    """`RUN` records: fault by stimulus."""
    outputs: NDArray[np.uint8]
    """Fault by stimulus by byte, with the job's outputs end to end."""
