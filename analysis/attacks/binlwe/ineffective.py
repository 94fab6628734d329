"""Attacks that learn a key bit from whether a fault on it has any effect."""

from itertools import islice

import numpy as np

from ....contracts.roles import View
from ...models import binlwe
from .schemes import Scheme, Variables, confirmed

_ROUNDS = 20
"""A fault that shows half the time is then missed for one key in 8,000."""


def key_from_zeroed_bits(public: Variables, view: View) -> bytes | None:
    """Zeroing a key bit changes a decryption exactly if the bit was 1.

    It then takes a rotation of the uniform c1 out of c1·sk + c2, which flips about half of the
    message. A bit that was 0 changes nothing. The public key confirms the result.
    """
    clean = view.clean()
    changed = {
        response.bit
        for response in view.faulted()
        if response.model == "zero" and response.outputs != clean
    }
    key = sum(1 << bit for bit in range(binlwe.DEGREE) if bit in changed)
    return confirmed(public, key.to_bytes(binlwe.PACKED, "little"))


def key_from_ineffective_faults(scheme: Scheme, public: Variables, view: View) -> bytes | None:
    """Fault j takes some of row j out of c1·sk, which is nothing if bit j of the key is 0.

    So a valid ciphertext fails only for a 1. What is lost may be too small to show, so the faults
    with no effect are repeated on further ciphertexts. One term shows best if it is near 128, and
    c1_0 is in every row.
    """
    suitable = (own for own in scheme.ciphertexts(public) if abs(own.ciphertext["c1"][0] - 128) < 8)
    key, quiet = np.zeros(binlwe.DEGREE, np.bool_), None
    for own in islice(suitable, _ROUNDS):
        responses, quiet = view.faulted(own.ciphertext, only=quiet), list[int]()
        for response in responses:
            if own.is_decrypted_in(response.outputs):
                quiet.append(response.fault)
            elif response.fault < binlwe.DEGREE:
                key[response.fault] = True
        if found := confirmed(public, binlwe.pack(key)):
            return found
    return None
