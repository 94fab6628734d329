"""The hash functions, digests and random generator of the CCA2 Ring-BinLWE, built from AES-256.

Ebrahimi 2020 does not specify these constructions, so faultlab defines its own.
"""

from enum import IntEnum
from functools import lru_cache, reduce

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from .binlwe import DEGREE, PACKED

_BLOCK = 16


class Tag(IntEnum):
    """The domain separation tags of the hash function F."""

    CHAIN = 0
    NEXT_SEED = 1
    NOISE = 2
    PAD = 3
    CONFIRM = 4
    DIGEST = 5
    FIRST_DRAW = 6
    SECOND_DRAW = 7
    R1 = 8
    SK = 9
    Z = 10
    REJECTION = 11


def _aes(key: bytes, blocks: bytes) -> bytes:
    return Cipher(algorithms.AES256(key), modes.ECB()).encryptor().update(blocks)


def xor(x: bytes, y: bytes) -> bytes:
    if len(x) != len(y):
        raise ValueError(f"cannot XOR {len(x)} bytes with {len(y)}")
    return (int.from_bytes(x) ^ int.from_bytes(y)).to_bytes(len(x))


@lru_cache(4096)
def hash_f(tag: Tag, x: bytes) -> bytes:
    """Return F(tag, x) = AES_x(tag, 0, 0, ...) ‖ AES_x(tag, 1, 0, ...)."""
    return _aes(x, b"".join(bytes([tag, half]).ljust(_BLOCK, b"\0") for half in (0, 1)))


def hash_h(x: bytes, y: bytes) -> bytes:
    """Return H(x, y) = h ⊕ AES_y(h), applied to both blocks of h = F(0, x)."""
    h = hash_f(Tag.CHAIN, x)
    return xor(h, _aes(y, h))


def cbc_mac(key: bytes, blocks: bytes) -> bytes:
    """Return the CBC-MAC, which is a pseudorandom function for inputs of one fixed length."""
    cipher = Cipher(algorithms.AES256(key), modes.CBC(bytes(_BLOCK)))
    return cipher.encryptor().update(blocks)[-_BLOCK:]


def digest(value: bytes) -> bytes:
    """Return F of a packed value, or H chained over the eight blocks of a polynomial."""
    if len(value) == PACKED:
        return hash_f(Tag.DIGEST, value)
    if len(value) == DEGREE:
        return reduce(hash_h, (value[k : k + PACKED] for k in range(0, DEGREE, PACKED)))
    raise ValueError(f"a digest needs {PACKED} or {DEGREE} bytes of input, not {len(value)}")


def with_digests(**values: bytes) -> dict[str, bytes]:
    """Return the firmware variables `x` and `digest_x` for each given `x`."""
    return values | {f"digest_{name}": digest(value) for name, value in values.items()}


def generate(coins: bytes, size: int) -> bytes:
    """Return `size` bytes of AES-256, keyed with `coins`, of a little-endian counter from 0."""
    counters = range((size + _BLOCK - 1) // _BLOCK)
    return _aes(coins, b"".join(n.to_bytes(_BLOCK, "little") for n in counters))[:size]
