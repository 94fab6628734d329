"""What public data gives away once a Ring-BinLWE sample has lost its noise."""

from collections.abc import Iterator

import numpy as np

from .binlwe import DEGREE, PACKED, Coefficients, binary, pack, polynomial, reduced, times

ONE = binary((1).to_bytes(PACKED, "little"))

_LARGEST_KERNEL = 16
"""In dimensions. A uniform factor has a larger one once in 2^17."""
_ALL = (1 << DEGREE) - 1
_BUTTERFLIES = [(width, _ALL // ((1 << width) + 1)) for width in (1, 2, 4, 8, 16, 32, 64, 128)]


def solve(a: bytes, b: bytes) -> bytes | None:
    """A binary s with a·s = ±b mod 128, packed. The top bits are left out, as a message is there.

    Half of all `a` have no inverse, so this divides mod 2 and tries the kernel.
    """
    factor, product = polynomial(a) % 128, polynomial(b) % 128
    if not (ored := int(np.bitwise_or.reduce(factor))):
        return None
    lowest = ored & -ored
    for candidate in _quotients(_mod_2(factor & lowest), _mod_2(product & lowest)):
        s = candidate.to_bytes(PACKED, "little")
        # The last coefficient is one dot product, and rules out nearly all.
        if int(binary(s) @ factor[::-1]) % 128 in (product[-1], -product[-1] % 128):
            found = times(a, s)
            if any(not ((found + sign * product) % 128).any() for sign in (1, -1)):
                return s
    return None


def open_ciphertext(a: bytes, pk: bytes, c1: bytes, c2: bytes) -> Iterator[bytes]:
    """Guesses at the message. One is right if pk is small, if pk·e1 or a noise term is zero, or
    if two noise terms are equal.
    """
    yield open_unmasked(c2)
    yield open_under_small_key(pk, c2)
    yield from open_noiseless(a, pk, c1, c2)


def open_unmasked(c2: bytes) -> bytes:
    """Without pk·e1, the message is the top bits of c2."""
    return pack(polynomial(c2) >= 128)


def open_under_small_key(pk: bytes, c2: bytes) -> bytes:
    """With small coefficients in pk, pk·e1 stays near its mean, which is pk·(1, ..., 1) / 2."""
    sums = np.cumsum(np.frombuffer(pk, np.int8), dtype=np.int64)
    return pack((polynomial(c2) - (sums - sums[-1] // 2) + 64) % 256 >= 128)


def open_noiseless(a: bytes, pk: bytes, c1: bytes, c2: bytes) -> Iterator[bytes]:
    """Solves for e1 wherever the noise beside it may be gone, and takes pk·e1 off c2."""
    equations = (
        (a, c1),  # e2 = 0
        (pk, c2),  # e3 = 0
        (reduced(polynomial(a) + ONE), c1),  # e2 = e1
        (reduced(polynomial(pk) + ONE), c2),  # e3 = e1
        (_minus(pk, a), _minus(c2, c1)),  # e3 = e2
    )
    for factor, product in equations:
        if (e1 := solve(factor, product)) is not None:
            yield open_unmasked(reduced(polynomial(c2) - times(pk, e1)))


def _minus(x: bytes, y: bytes) -> bytes:
    return reduced(polynomial(x) - polynomial(y))


def _mod_2(coefficients: Coefficients) -> int:
    return int.from_bytes(pack(coefficients != 0), "little")


def _quotients(divisor: int, dividend: int) -> Iterator[int]:
    """Every s with divisor·s = dividend mod 2.

    There x^256 + 1 is y^256, for y = x + 1. So this divides power series in y, and a divisor that
    starts at y^t leaves the last t coefficients free.
    """
    divisor, rest = _substituted(divisor), _substituted(dividend)
    free = (divisor & -divisor).bit_length() - 1
    if free > _LARGEST_KERNEL or rest % (1 << free):
        return
    quotient = 0
    for power in range(DEGREE - free):
        if rest >> (power + free) & 1:
            rest ^= divisor << power
            quotient |= 1 << power
    for last in range(1 << free):
        yield _substituted(quotient | last << (DEGREE - free))


def _substituted(bits: int) -> int:
    """p(x + 1) for p(x), mod 2. It is its own inverse."""
    for width, lower_halves in _BUTTERFLIES:
        bits ^= bits >> width & lower_halves
    return bits
