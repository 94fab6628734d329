"""What an attacker can do with the public key alone, for the plain and the CCA2 scheme."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ....contracts.errors import InputError
from ....contracts.roles import Attack, View
from ...inputs.seeded import random_bytes
from ...models import binlwe, binlwe_cca
from ...models.binlwe import DEGREE, PACKED, Coefficients, binary, polynomial, reduced
from ...models.binlwe_hashes import Tag, hash_f, xor
from ...models.binlwe_solve import open_noiseless, open_under_small_key, open_unmasked

Variables: TypeAlias = Mapping[str, bytes]
Floats: TypeAlias = NDArray[np.float64]

OFFSETS = 190 - np.arange(DEGREE)
"""What the decoder adds to each coefficient before it takes the top bit."""


@dataclass(frozen=True)
class Honest:
    """A ciphertext that the attacker has made by the rules, and so knows all about."""

    message: bytes
    encoded: bytes
    """The bits in c2."""
    noise: tuple[bytes, bytes, bytes]
    ciphertext: Variables

    def is_decrypted_in(self, outputs: Variables | None) -> bool:
        return outputs is not None and outputs["decrypted"] == self.message

    def noise_terms(self, positions: Coefficients) -> tuple[Floats, Floats]:
        """M and c, such that these coefficients of r1·e1 + sk·e2 + e3 are M·(r1, sk) + c."""
        e1, e2, e3 = map(binary, self.noise)
        lags = positions[:, None] - np.arange(DEGREE)
        signs = np.where(lags < 0, -1.0, 1.0)
        terms = np.hstack([signs * e1[lags], signs * e2[lags]], dtype=np.float64)
        return terms, e3[positions].astype(np.float64)

    def mean_noise(self) -> Floats:
        """Over all keys."""
        e1, e2, e3 = map(binary, self.noise)
        sums = np.cumsum(e1 + e2, dtype=np.float64)
        return sums - sums[-1] / 2 + e3


@dataclass(frozen=True)
class Scheme:
    encrypt: Callable[[bytes, bytes, bytes], Honest]
    """From a, pk and 128 random bytes."""
    open: Callable[[bytes, bytes, Variables], bytes | None]
    """The message of a ciphertext that has lost its noise, from a and pk."""
    tail: Variables
    """A value for each part of a ciphertext after c1 and c2."""

    def ciphertexts(self, public: Variables) -> Iterator[Honest]:
        return (
            self.encrypt(public["a"], public["pk"], random_bytes(4 * PACKED, n)) for n in count()
        )


def checking_sizes(attack: Attack) -> Attack:
    """On another scheme an attack would fail, which could pass for that scheme's strength."""

    def checked(public: Variables, view: View) -> bytes | None:
        for name in ("a", "pk"):
            if name in public and len(public[name]) != DEGREE:
                raise InputError(
                    f'"{name}" has {len(public[name]):,} bytes, and in Ring-BinLWE {DEGREE}. Choose'
                    " the attack for this firmware's scheme."
                )
        return attack(public, view)

    return checked


def confirmed(public: Variables, key: bytes) -> bytes | None:
    return key if binlwe.is_secret_key(public["a"], public["pk"], key) else None


def _encrypt_plain(a: bytes, pk: bytes, coins: bytes) -> Honest:
    message, e1, e2, e3 = (coins[k : k + PACKED] for k in range(0, 4 * PACKED, PACKED))
    c1, c2 = binlwe.encrypt(a, pk, message, e1, e2, e3)
    return Honest(message, message, (e1, e2, e3), {"c1": c1, "c2": c2})


def _encrypt_cca(a: bytes, pk: bytes, coins: bytes) -> Honest:
    message, v = coins[:PACKED], coins[-PACKED:]
    ciphertext = binlwe_cca.derive_ciphertext(a, pk, message, v)
    return Honest(message, v, binlwe_cca.noise(v, message), ciphertext._asdict())


def _open_plain(a: bytes, pk: bytes, ciphertext: Variables) -> bytes | None:
    """Each guess is made only where the public data has the shape that it needs."""
    c1, c2 = ciphertext["c1"], ciphertext["c2"]
    if max(polynomial(c2) % 128) <= 1:
        return open_unmasked(c2)
    if max(pk) <= 1:
        return open_under_small_key(pk, c2)
    return next(open_noiseless(a, pk, c1, c2), None)


def _open_cca(a: bytes, pk: bytes, ciphertext: Variables) -> bytes | None:
    """c4 confirms v."""
    for v in _guesses_at_v(a, pk, ciphertext["c1"], ciphertext["c2"]):
        if v is not None and hash_f(Tag.CONFIRM, v) == ciphertext["c4"]:
            return xor(ciphertext["c3"], hash_f(Tag.PAD, v))
    return None


def _guesses_at_v(a: bytes, pk: bytes, c1: bytes, c2: bytes) -> Iterator[bytes | None]:
    """Noise that comes from a zeroed seed is known, which is as good as none."""
    known = hash_f(Tag.NOISE, bytes(PACKED))
    less_c1, less_c2 = (reduced(polynomial(c) - binary(known)) for c in (c1, c2))
    yield bytes(PACKED)
    yield open_unmasked(reduced(polynomial(c2) - binlwe.times(pk, known)))
    for first, second in ((c1, c2), (less_c1, c2), (c1, less_c2)):
        yield _open_plain(a, pk, {"c1": first, "c2": second})


PLAIN = Scheme(_encrypt_plain, _open_plain, {})
CCA = Scheme(_encrypt_cca, _open_cca, dict.fromkeys(("c3", "c4"), bytes(PACKED)))
