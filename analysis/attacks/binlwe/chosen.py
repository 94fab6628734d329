"""Attacks with ciphertexts that no honest sender would make."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from ....contracts.roles import View
from ...models.binlwe import DEGREE, PACKED, polynomial, reduced
from ...models.binlwe_hashes import Tag, hash_f, xor
from ...models.binlwe_solve import ONE
from .schemes import CCA, OFFSETS, Scheme, Variables, confirmed

_FIRST_BIT = b"\1".ljust(PACKED, b"\0")


def key_from_chosen_ciphertext(scheme: Scheme, public: Variables, view: View) -> bytes | None:
    """With c1 = 128, and a c2 that centres the decoder, the plain scheme decodes the key."""
    outputs = view.clean({"c1": reduced(128 * ONE), "c2": reduced(64 - OFFSETS), **scheme.tail})
    return confirmed(public, outputs["decrypted"]) if outputs else None


def message_from_flipped_c4(public: Variables, view: View) -> bytes | None:
    """If the mask is the difference itself, one flipped bit of c4 adds just that bit."""
    outputs = view.clean({"c4": xor(public["c4"], _FIRST_BIT)})
    return reduced(polynomial(outputs["decrypted"]) - polynomial(_FIRST_BIT)) if outputs else None


def key_from_rejections(public: Variables, view: View) -> bytes | None:
    """A mask that is the OR of 17 unrelated blocks is all ones, but for a rare bit."""
    return _key_from_pads(public, view.clean)


def key_from_lost_mask(public: Variables, view: View) -> bytes | None:
    """The campaign's first fault leaves the mask zero, or at its preset value."""
    return _key_from_pads(public, lambda inputs: next(view.faulted(inputs, only=[0])).outputs)


def _key_from_pads(public: Variables, ask: Callable[[Variables], Variables | None]) -> bytes | None:
    """With c1 = 64, c2 can copy one byte of the key into v, and leave the rest of v zero.

    With c3 = 0 the output is the pad of v plus the mask. If the mask is nearly constant, that
    tells which of the 256 values v has.
    """
    key = bytearray()
    for position in range(PACKED):
        c2 = np.where(np.arange(DEGREE) // 8 == position, 96, 32) - OFFSETS
        if not (outputs := ask({"c1": reduced(64 * ONE), "c2": reduced(c2), **CCA.tail})):
            return None
        if (byte := _byte_of_v(position, outputs["decrypted"])) is None:
            return None
        key.append(byte)
    return confirmed(public, bytes(key))


def _byte_of_v(position: int, output: bytes) -> int | None:
    for byte in range(256):
        pad = hash_f(Tag.PAD, (byte << 8 * position).to_bytes(PACKED, "little"))
        if max(Counter(reduced(polynomial(output) - polynomial(pad))).values()) > PACKED // 2:
            return byte
    return None
