"""Attacks that move a coefficient of the decryption noise to a decision boundary of the decoder.

The noise is linear in the bits of r1 and sk, so each response gives an inequality in those bits.
"""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from .....contracts.roles import View
from ....models.binlwe import DEGREE, Coefficients, binary, pack, polynomial, reduced
from .inequalities import Inequalities
from .public import CCA, OFFSETS, KnownCiphertext, PublicScheme, Variables, confirmed

_NEAR, _FAR = 14, 40
"""Distances from a decision boundary. The noise has a standard deviation of 8 around its known
mean.
"""
_RUNS_PER_ROUND, _ROUNDS = 10, 10

_POSITION = 126
"""The coefficient whose noise has mean 0 and whose decoder offset is 64."""
_QUERIES_PER_ROUND, _MOST_QUERIES = 50, 3000
_CANDIDATES = 6
"""The number of ciphertexts generated for each one that is sent."""


def key_from_missing_c2(scheme: PublicScheme, public: Variables, view: View) -> bytes | None:
    """Recover the key when a fault removes c2.

    The device then decodes c1·sk, which is the noise plus a known uniform polynomial.
    """
    system, ciphertexts = Inequalities(2 * DEGREE), scheme.ciphertexts(public)
    for _ in range(_ROUNDS):
        for sent in islice(ciphertexts, _RUNS_PER_ROUND):
            outputs = next(view.faulted(sent.ciphertext, only=[0])).outputs
            if not outputs or not _add_edges(system, sent, outputs["decrypted"]):
                return None
        if key := _solved(system, public):
            return key
    return None


def _add_edges(system: Inequalities, sent: KnownCiphertext, output: bytes) -> bool:
    """Add an inequality for each output bit near a decision boundary.

    Return False if the bits far from a boundary do not match c1·sk.
    """
    known = 128 * binary(sent.encoded) - polynomial(sent.ciphertext["c2"]) + OFFSETS
    expected = known + sent.mean_noise()
    edges = np.round(expected / 128)
    above, distance = binary(output) == edges % 2, expected - 128 * edges
    if np.any((abs(distance) > _FAR) & (above != (distance > 0))):
        return False
    near = np.flatnonzero(abs(distance) < _NEAR)
    terms, constants = sent.noise_terms(near)
    system.add(terms, (128 * edges - known)[near] - constants - 0.5, above[near])
    return True


def key_from_lost_offset(public: Variables, view: View) -> bytes | None:
    """Recover the key when a fault skips the decoder's offset for coefficient 126.

    That coefficient then decodes correctly only if its noise is not negative.
    """
    return _key_from_acceptances(public, view, shift=0)


def key_from_lost_comparison(public: Variables, view: View) -> bytes | None:
    """Recover the key when a fault skips the comparison of coefficient 126 of c2.

    The attack subtracts 64 from that coefficient, which cancels the decoder's offset. The fault
    hides the change from the re-encryption check.
    """
    return _key_from_acceptances(public, view, shift=-64)


def _key_from_acceptances(public: Variables, view: View, shift: int) -> bytes | None:
    """Recover the key from which ciphertexts the device accepts.

    The attack sends the ciphertexts whose responses it can predict least well, so that each
    response gives nearly one bit.
    """
    system, ciphertexts = Inequalities(2 * DEGREE), CCA.ciphertexts(public)
    change = shift * (np.arange(DEGREE) == _POSITION)
    for _ in range(_MOST_QUERIES // _QUERIES_PER_ROUND):
        pool = list(islice(ciphertexts, _CANDIDATES * _QUERIES_PER_ROUND))
        parts = [sent.noise_terms(np.array([_POSITION])) for sent in pool]
        terms, bounds = np.vstack([t for t, _ in parts]), -0.5 - np.hstack([c for _, c in parts])
        best: list[int] = np.argsort(abs(terms @ system.means - bounds))[
            :_QUERIES_PER_ROUND
        ].tolist()
        accepted = _are_accepted(view, [pool[number] for number in best], change)
        if accepted.all() or not accepted.any():
            return None
        system.add(terms[best], bounds[best], accepted)
        if key := _solved(system, public):
            return key
    return None


def _are_accepted(
    view: View, queries: list[KnownCiphertext], change: Coefficients
) -> NDArray[np.bool_]:
    inputs = [
        {**sent.ciphertext, "c2": reduced(polynomial(sent.ciphertext["c2"]) + change)}
        for sent in queries
    ]
    pairs = zip(queries, view.faulted_each(inputs, only=[0]), strict=True)
    return np.array([sent.is_decrypted_in(response.outputs) for sent, (response,) in pairs])


def _solved(system: Inequalities, public: Variables) -> bytes | None:
    keys = (confirmed(public, pack(means[DEGREE:] > 0.5)) for means in system.estimates())
    return next(filter(None, keys), None)
