"""Faults, held in columns. Both engines read these bytes as they are."""

from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray


class Effect(IntEnum):
    NOTHING = 0
    """Pads a fault that has fewer strikes than others in its list."""
    SKIP = 1
    ZERO = 2
    RANDOM = 3


class Space(IntEnum):
    NONE = 0
    REGISTER = 1
    MEMORY = 2


ANYWHERE = 0xFFFF_FFFF
"""As the address of a later strike: every step is a visit."""

STRIKE = np.dtype(
    [
        # The site. Visits count from 1: for a first strike from the start of the call, and for a
        # later one from the step after the strike before it.
        ("address", "<u4"),
        ("visit", "<u4"),
        ("effect", "<u2"),
        ("space", "<u2"),
        # A register's number, or the address and the length of bytes in RAM.
        ("location", "<u4"),
        ("length", "<u4"),
        # The bits that are struck: of the register, or of each byte.
        ("mask", "<u4"),
        # The first eight random bytes. Bytes 8k to 8k + 7 are SplitMix64's output for noise + k.
        ("noise", "<u8"),
    ]
)

Faults: TypeAlias = NDArray[np.void]
"""`STRIKE` records: fault by strike."""
