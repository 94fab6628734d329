"""Attacks that put a coefficient of the decryption noise at an edge of the decoder.

The noise is linear in the bits of r1 and sk, so each answer is an inequality in them.
"""

from itertools import islice

import numpy as np

from ....contracts.roles import View
from ...models.binlwe import DEGREE, Coefficients, binary, pack, polynomial, reduced
from ..inequalities import Inequalities
from .schemes import CCA, OFFSETS, Honest, Scheme, Variables, confirmed

_NEAR, _FAR = 14, 40
"""Distances from an edge. The noise has a standard deviation of 8 around its known mean."""
_RUNS_A_ROUND, _ROUNDS = 10, 10

_POSITION = 126
"""Where the noise has the mean 0, and the decoder's offset is 64."""
_QUERIES_A_ROUND, _MOST_QUERIES = 50, 3000
_CANDIDATES = 6
"""For each query."""


def key_from_missing_c2(scheme: Scheme, public: Variables, view: View) -> bytes | None:
    """Without c2 the device decodes c1·sk, which is the noise plus a known uniform polynomial."""
    system, ciphertexts = Inequalities(2 * DEGREE), scheme.ciphertexts(public)
    for _ in range(_ROUNDS):
        for own in islice(ciphertexts, _RUNS_A_ROUND):
            outputs = next(view.faulted(own.ciphertext, only=[0])).outputs
            if not outputs or not _add_edges(system, own, outputs["decrypted"]):
                return None
        if key := _solved(system, public):
            return key
    return None


def _add_edges(system: Inequalities, own: Honest, output: bytes) -> bool:
    """False if the bits far from an edge are not those of c1·sk."""
    known = 128 * binary(own.encoded) - polynomial(own.ciphertext["c2"]) + OFFSETS
    expected = known + own.mean_noise()
    edges = np.round(expected / 128)
    above, distance = binary(output) == edges % 2, expected - 128 * edges
    if np.any((abs(distance) > _FAR) & (above != (distance > 0))):
        return False
    near = np.flatnonzero(abs(distance) < _NEAR)
    terms, constants = own.noise_terms(near)
    system.add(terms, (128 * edges - known)[near] - constants - 0.5, above[near])
    return True


def key_from_lost_offset(public: Variables, view: View) -> bytes | None:
    """Without its offset, coefficient 126 decodes rightly only if its noise is not negative."""
    return _key_from_acceptances(public, view, shift=0)


def key_from_lost_comparison(public: Variables, view: View) -> bytes | None:
    """Taking 64 off c2_126 cancels the offset too. The fault hides that from the comparison."""
    return _key_from_acceptances(public, view, shift=-64)


def _key_from_acceptances(public: Variables, view: View, shift: int) -> bytes | None:
    """It sends the ciphertexts whose answers it can least predict, so each gives nearly a bit."""
    system, ciphertexts = Inequalities(2 * DEGREE), CCA.ciphertexts(public)
    change = shift * (np.arange(DEGREE) == _POSITION)
    for _ in range(_MOST_QUERIES // _QUERIES_A_ROUND):
        pool = list(islice(ciphertexts, _CANDIDATES * _QUERIES_A_ROUND))
        parts = [own.noise_terms(np.array([_POSITION])) for own in pool]
        terms, bounds = np.vstack([t for t, _ in parts]), -0.5 - np.hstack([c for _, c in parts])
        best: list[int] = np.argsort(abs(terms @ system.means - bounds))[:_QUERIES_A_ROUND].tolist()
        accepted = np.array([_is_accepted(view, pool[number], change) for number in best])
        if accepted.all() or not accepted.any():
            return None
        system.add(terms[best], bounds[best], accepted)
        if key := _solved(system, public):
            return key
    return None


def _is_accepted(view: View, own: Honest, change: Coefficients) -> bool:
    c2 = reduced(polynomial(own.ciphertext["c2"]) + change)
    response = next(view.faulted({**own.ciphertext, "c2": c2}, only=[0]))
    return own.is_decrypted_in(response.outputs)


def _solved(system: Inequalities, public: Variables) -> bytes | None:
    keys = (confirmed(public, pack(means[DEGREE:] > 0.5)) for means in system.estimates())
    return next(filter(None, keys), None)
