"""Arithmetic in Z_256[x] / (x^256 + 1), on many polynomials at once."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...models.binlwe import DEGREE

Polynomials: TypeAlias = NDArray[np.uint8]
"""Coefficients along the last axis. Sums and differences wrap as the ring's do."""

ONE: Polynomials = np.eye(1, DEGREE, dtype=np.uint8)[0]

_LAG = np.arange(DEGREE) - np.arange(DEGREE)[:, None]


def polynomial(data: bytes) -> Polynomials:
    return np.frombuffer(data, np.uint8)


def unpacked(packed: NDArray[np.uint8]) -> Polynomials:
    return np.unpackbits(packed, axis=-1, bitorder="little")


def packed(bits: Polynomials) -> bytes:
    return np.packbits(bits, bitorder="little").tobytes()


def times(rows: Polynomials, factor: Polynomials) -> Polynomials:
    """Exact in single precision, as no sum reaches 2^24."""
    rotations = np.where(_LAG < 0, -factor[_LAG], factor[_LAG]).astype(np.float32)
    return (rows.astype(np.float32) @ rotations).astype(np.int32).astype(np.uint8)


def inverse(unit: Polynomials) -> Polynomials:
    """A unit has an odd sum. Then 1 - unit is nilpotent, and the geometric series in it ends."""
    if not int(unit.sum()) % 2:
        raise ValueError("a polynomial with an even sum has no inverse")
    total, power = ONE, ONE - unit
    while power.any():
        total, power = times(total, ONE + power), times(power, power)
    return total
