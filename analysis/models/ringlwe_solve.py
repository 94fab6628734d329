"""Solves the Gaussian Ring-LWE samples that a fault has made weak.

A sample is factor·secret + noise, slot by slot. A transform whose twiddles are zero gives
coefficient 0 in every slot, so it leaves a small constant. A lost polynomial is the constant 0.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .ringlwe import Polynomial, Ring

_SIEVE = 12
"""So many coefficients sort out the wrong guesses."""
_MOST_ZERO_SLOTS = 2
"""Each multiplies the guesses by about 110. One `a` in 100,000 has more."""


def is_small(ring: Ring, p: Polynomial) -> NDArray[np.bool_]:
    return np.all(abs(ring.centred(p)) <= ring.most_noise, axis=-1)


def is_key(ring: Ring, a: Polynomial, pk: Polynomial, sk: Polynomial) -> bool:
    return bool(is_small(ring, ring.inverse_ntt(np.stack([sk, pk + a * sk]))).all())


@cache
def inverses(ring: Ring) -> Polynomial:
    """Of each number mod q, with 0 for 0."""
    return np.array([pow(x, ring.q - 2, ring.q) for x in range(ring.q)], np.int64)


def secret_of(ring: Ring, factor: Polynomial, sample: Polynomial) -> Polynomial | None:
    """The slots of a small secret, if it or the noise is a constant."""
    factor, sample = factor % ring.q, sample % ring.q
    constant = _constant(ring, *ring.inverse_ntt(np.stack([sample, factor])))
    if constant is not None:
        return np.full(ring.n, constant % ring.q)
    return _under_constant_noise(ring, factor, sample)


def message_of(
    ring: Ring, a: Polynomial, pk: Polynomial, c1: Polynomial, c2: Polynomial
) -> bytes | None:
    """If e1 or e2 is a constant. A constant e1 shows in c2 alone, as twice a message is small."""
    constant = _constant(ring, *ring.inverse_ntt(2 * np.stack([c2, pk])), scale=3)
    mask = secret_of(ring, a, c1) if constant is None else constant
    if mask is None:
        return None
    body = ring.inverse_ntt(c2 - pk * mask)
    message = ring.decode(body)
    return message if is_small(ring, body - ring.encode(message)) else None


def smallest_pairs(ring: Ring, factor: Polynomial, sample: Polynomial) -> Polynomial | None:
    """The likeliest secret in each slot, if neither it nor the noise has been transformed.

    They may have been twisted, as the first step of a transform does. A slot has about 110² pairs
    for q values, so only the sum of all their squares tells such a sample from an honest one.
    """
    guesses = _noise_values(ring)[:, np.newaxis]
    variance = ring.s**2 / (2 * np.pi)
    for scale in (np.ones(ring.n, np.int64), _twist(ring)):
        noise = ring.centred(sample * inverses(ring)[scale] - factor * guesses)
        squares = noise**2 + guesses**2
        if squares.min(axis=0).mean() < 4 * variance:
            return guesses[squares.argmin(axis=0), 0] * scale % ring.q
    return None


@cache
def _twist(ring: Ring) -> Polynomial:
    psi = int(ring.ntt(np.eye(1, ring.n, 1, np.int64))[0, 0])
    return np.array([pow(psi, k, ring.q) for k in range(ring.n)], np.int64)


def _noise_values(ring: Ring) -> Polynomial:
    """The likeliest first."""
    values = np.arange(-ring.most_noise, ring.most_noise + 1)
    return values[np.argsort(abs(values), kind="stable")]


def _constant(ring: Ring, p: Polynomial, step: Polynomial, scale: int = 1) -> int | None:
    """The small c for which p - c·step is small, or within `scale` times that."""
    guesses, most = _noise_values(ring), scale * ring.most_noise
    for count in (_SIEVE, ring.n):
        rests = ring.centred(p[:count] - np.outer(guesses, step[:count]))
        guesses = guesses[np.all(abs(rests) <= most, axis=1)]
    return int(guesses[0]) if len(guesses) else None


def _under_constant_noise(ring: Ring, factor: Polynomial, sample: Polynomial) -> Polynomial | None:
    """Divides. Where the factor is 0 the sample is the constant, and the secret is searched for."""
    inverse, zeros = inverses(ring)[factor], np.flatnonzero(factor == 0)
    if len(zeros) > _MOST_ZERO_SLOTS:
        return None
    if len(zeros):
        known = ring.inverse_ntt((sample - sample[zeros[0]]) * inverse)
        free = ring.inverse_ntt((np.arange(ring.n) == zeros[:, np.newaxis]).astype(np.int64))
        return _small_combination(ring, known, free)
    constant = _constant(ring, *ring.inverse_ntt(np.stack([sample * inverse, inverse])))
    return None if constant is None else (sample - constant) * inverse % ring.q


def _small_combination(ring: Ring, known: Polynomial, free: Polynomial) -> Polynomial | None:
    """The slots of `known` plus multiples of `free`. Guessing a coefficient fixes one multiple."""
    rows = np.vstack([free, known])
    for place in range(len(free)):
        pivot = rows[place] * inverses(ring)[rows[place, place]] % ring.q
        rows[:] = (rows - np.outer(rows[:, place], pivot)) % ring.q
        rows[place] = pivot
    free, known = rows[:-1], rows[-1]
    grids = np.meshgrid(*[_noise_values(ring)] * len(free))
    guesses = np.stack(grids, axis=-1).reshape(-1, len(free))
    for count in (_SIEVE, ring.n):
        guesses = guesses[is_small(ring, known[:count] + guesses @ free[:, :count])]
    return ring.ntt(known + guesses[0] @ free) if len(guesses) else None
