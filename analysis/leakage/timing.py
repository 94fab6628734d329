"""Compares two runs that differ in nothing but the secret."""

import numpy as np
from numpy.typing import NDArray

from ...contracts.leakage import Secret, Touch


def differences(first: NDArray[np.void], second: NDArray[np.void]) -> NDArray[np.uint8]:
    """`Secret` flags for the `STEP` records of the runs, as far as the step at which they part.

    They part at a step that takes another time or is followed by another instruction.
    """
    common = min(len(first), len(second))
    parts = first["cycles"][:common] != second["cycles"][:common]
    parts[:-1] |= first["address"][1:common] != second["address"][1:common]
    parts[-1:] |= len(first) != len(second)
    common = int(parts.argmax()) + 1 if parts.any() else common
    flags = parts[:common] * np.uint8(Secret.BRANCH)
    differing = np.flatnonzero(first["touched"][:common] != second["touched"][:common])
    for touch, flag in ((Touch.ADDRESSES, Secret.ADDRESS), (Touch.OPERANDS, Secret.OPERAND)):
        both = (first["touch"][differing] == touch) & (second["touch"][differing] == touch)
        flags[differing[both]] |= np.uint8(flag)
    return flags
