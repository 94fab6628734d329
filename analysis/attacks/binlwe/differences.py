"""Attacks that read the key from which bits of a decryption a fault has flipped."""

from itertools import islice

import numpy as np

from ....contracts.roles import View
from ...models.binlwe import DEGREE, binary, pack, times
from ...models.binlwe_hashes import xor
from ..normal import tail
from .schemes import OFFSETS, Floats, Honest, Scheme, Variables, confirmed

_ROUNDS = 100
_SPREAD = 8.0
"""Of a noise coefficient over all keys: 256 of its terms are fair bits."""
_SURPRISE = 1e-4
"""The least probability that any one bit is given."""
_CERTAIN = 8.0
"""In log-odds. It grows with the rounds, so that a wrong bit is tried again."""
_MOST_WEIGHT = 5.0
"""Of one output. Its bits share the key, so they say less than if they were independent."""
_IMPLAUSIBLE = DEGREE * np.log(0.5)
"""The log-likelihood of any output if all are equally likely."""


def key_from_zeroed_coefficient(scheme: Scheme, public: Variables, view: View) -> bytes | None:
    """If c1_0 is 128, zeroing it takes 128·sk out of w, which flips the bits of the key."""
    own = next(own for own in scheme.ciphertexts(public) if own.ciphertext["c1"][0] == 128)
    outputs = next(view.faulted(own.ciphertext, only=[0])).outputs
    return confirmed(public, xor(outputs["decrypted"], own.message)) if outputs else None


def key_from_randomised_bits(scheme: Scheme, public: Variables, view: View) -> bytes | None:
    """Fault j changes the output half the time, whatever bit j is. But a 0 that turns into a 1
    adds x^j·c1 to w, and a 1 that turns into a 0 subtracts it. Those flip slightly different
    bits, as the sender's own noise moves each coefficient off the centre of its window.
    """
    odds = np.zeros(DEGREE)
    for number, own in enumerate(islice(scheme.ciphertexts(public), _ROUNDS)):
        unsure = np.flatnonzero(abs(odds) < _CERTAIN + number / 4).tolist()
        for response in view.faulted(own.ciphertext, only=unsure):
            if response.outputs and any(flips := xor(response.outputs["decrypted"], own.message)):
                was_1, was_0 = (_log_likelihood(own, response.fault, s, flips) for s in (-1, 1))
                if max(was_1, was_0) > _IMPLAUSIBLE:
                    odds[response.fault] += np.clip(was_1 - was_0, -_MOST_WEIGHT, _MOST_WEIGHT)
        if not odds.any():  # No output looks like a decoded w.
            return None
        if key := confirmed(public, pack(odds > 0)):
            return key
    return None


def _log_likelihood(own: Honest, row: int, sign: int, flips: bytes) -> float:
    change = sign * times(own.ciphertext["c1"], pack(np.arange(DEGREE) == row))
    off_centre: Floats = (own.mean_noise() + OFFSETS - 63.5 + change + 128) % 256 - 128
    flipping = np.clip(tail((64 - abs(off_centre)) / _SPREAD), _SURPRISE, 1 - _SURPRISE)
    return float(np.log(np.where(binary(flips), flipping, 1 - flipping)).sum())
