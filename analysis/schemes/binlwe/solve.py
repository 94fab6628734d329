"""Recovers secrets from a Ring-BinLWE sample that has lost its noise, using only public data."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...models.binlwe import DEGREE, PACKED, binary, pack, polynomial, reduced, times

ONE = binary((1).to_bytes(PACKED, "little"))

_LARGEST_KERNEL = 16
"""The largest kernel dimension that is searched. A uniform factor exceeds it once in 2^17."""
_ALL = (1 << DEGREE) - 1
_BUTTERFLIES = [(width, _ALL // ((1 << width) + 1)) for width in (1, 2, 4, 8, 16, 32, 64, 128)]


class _Divisor(NamedTuple):
    """What a division by a factor mod 128 needs. An oracle divides by each factor very often."""

    lowest_bit: int
    """The lowest bit that any coefficient has."""
    series: int
    """That bit of each coefficient, as a power series in y = x + 1."""
    planes: list[int]
    """For each of the seven bits, that bit of all coefficients in reverse order."""


@lru_cache(64)
def _divisor(a: bytes) -> _Divisor | None:
    factor = np.frombuffer(a, np.uint8) & 127
    if not (ored := int(np.bitwise_or.reduce(factor))):
        return None
    planes = [_mod_2(factor[::-1] & 1 << bit) for bit in range(7)]
    return _Divisor(ored & -ored, _substituted(_mod_2(factor & ored & -ored)), planes)


def solve(a: bytes, b: bytes) -> bytes | None:
    """Return a packed binary s with a·s = ±b mod 128, or None.

    The top bits are ignored, because they can hold a message. Half of all `a` have no inverse, so
    this function divides mod 2 and tries every element of the kernel.
    """
    if (divisor := _divisor(a)) is None:
        return None
    product = np.frombuffer(b, np.uint8) & 127
    lasts = int(product[-1]), -int(product[-1]) % 128
    for candidate in _quotients(divisor.series, _mod_2(product & divisor.lowest_bit)):
        # Checking the last coefficient takes one dot product and rejects nearly all candidates.
        last = sum((candidate & bits).bit_count() << at for at, bits in enumerate(divisor.planes))
        if last % 128 in lasts:
            found = times(a, s := candidate.to_bytes(PACKED, "little"))
            if any(not ((found + sign * polynomial(b)) % 128).any() for sign in (1, -1)):
                return s
    return None


def open_ciphertext(a: bytes, pk: bytes, c1: bytes, c2: bytes) -> Iterator[bytes]:
    """Yield candidate messages.

    One of them is correct if pk is small, if pk·e1 or a noise term is zero, or if two noise terms
    are equal.
    """
    yield open_unmasked(c2)
    yield open_under_small_key(pk, c2)
    yield from open_noiseless(a, pk, c1, c2)


def open_unmasked(c2: bytes) -> bytes:
    """Return the top bits of c2, which are the message if the term pk·e1 is missing."""
    return pack(polynomial(c2) >= 128)


def open_under_small_key(pk: bytes, c2: bytes) -> bytes:
    """Decode c2 for a small pk, when pk·e1 stays near its mean of pk·(1, ..., 1) / 2."""
    sums = np.cumsum(np.frombuffer(pk, np.int8), dtype=np.int64)
    return pack((polynomial(c2) - (sums - sums[-1] // 2) + 64) % 256 >= 128)


def open_noiseless(a: bytes, pk: bytes, c1: bytes, c2: bytes) -> Iterator[bytes]:
    """Yield a candidate message for each way in which a fault can remove the noise that hides e1.

    Each candidate comes from solving for e1 and subtracting pk·e1 from c2.
    """
    equations = (
        (a, c1),  # e2 = 0
        (pk, c2),  # e3 = 0
        (_plus_one(a), c1),  # e2 = e1
        (_plus_one(pk), c2),  # e3 = e1
        (_minus(pk, a), _minus(c2, c1)),  # e3 = e2
    )
    for factor, product in equations:
        if (e1 := solve(factor, product)) is not None:
            yield open_unmasked(reduced(polynomial(c2) - times(pk, e1)))


def _minus(x: bytes, y: bytes) -> bytes:
    return (np.frombuffer(x, np.uint8) - np.frombuffer(y, np.uint8)).tobytes()


def _plus_one(x: bytes) -> bytes:
    return bytes([(x[0] + 1) % 256]) + x[1:]


def _mod_2(coefficients: NDArray[np.integer[Any]]) -> int:
    return int.from_bytes(pack(coefficients != 0), "little")


def _quotients(divisor: int, dividend: int) -> Iterator[int]:
    """Yield every s with divisor·s = dividend mod 2. The divisor is already a series in y.

    Mod 2, x^256 + 1 equals y^256 for y = x + 1, so this is a division of power series in y. If the
    lowest term of the divisor is y^t, the last t coefficients of s are free.
    """
    rest = _substituted(dividend)
    free = (divisor & -divisor).bit_length() - 1
    if free > _LARGEST_KERNEL or rest % (1 << free):
        return
    multiples, quotient = _multiples_of_inverse(divisor >> free), 0
    for byte in (rest >> free).to_bytes(PACKED, "big"):
        quotient = quotient << 8 ^ multiples[byte]
    quotient &= _ALL >> free
    for last in range(1 << free):
        yield _substituted(quotient | last << (DEGREE - free))


@lru_cache(64)
def _multiples_of_inverse(unit: int) -> list[int]:
    """Return the inverse of a power series mod 2, times each polynomial of degree below 8."""
    inverse, rest = 0, 1
    while lowest := rest & -rest:
        inverse, rest = inverse | lowest, (rest ^ unit * lowest) & _ALL
    multiples = [0]
    for power in range(8):
        multiples += [each ^ inverse << power for each in multiples]
    return multiples


def _substituted(bits: int) -> int:
    """Return p(x + 1) mod 2 for the polynomial p(x). The substitution is its own inverse."""
    for width, lower_halves in _BUTTERFLIES:
        bits ^= bits >> width & lower_halves
    return bits
