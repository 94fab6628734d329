"""An attack on the plain Ring-BinLWE that needs only skips, and need not know where they land."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ....contracts.roles import View
from ...models.binlwe import DEGREE, Coefficients, binary, is_secret_key, pack, polynomial

_MARGIN, _NOISE = 64, 12
"""How far a coefficient is from the decoder's edges, and the deviation of that."""
_SURPRISE = 0.02
_EVIDENCE = 18
"""In bits. The choice among 256 rows takes 8 of them."""
_ROUNDS = 32
_MOST_ROWS = 160
"""Hardly any key has more ones, so a row takes at least this share of the faults."""


def key_from_rows_cut_short(public: Mapping[str, bytes], view: View) -> bytes | None:
    """The multiplication adds the row c1·x^j for each key bit j that is 1.

    A skip that ends a row's loop early leaves out the rest of it, which flips a bit of the message
    wherever that rest is near 128. The flips so show j. The campaign's faults must be in the order
    of time: where another row would fit between two known ones, they are asked for again,
    until the public key confirms the key.
    """
    if (clean := view.clean()) is None:
        return None
    chances = _flip_chances(_rows(public["c1"]))
    shown: dict[int, int] = {}
    asked, faults = None, 0
    for _ in range(_ROUNDS):
        for response in view.faulted(only=asked):
            faults = max(faults, response.fault + 1)
            flips = binary((response.outputs or clean)["decrypted"]) != binary(clean["decrypted"])
            if (row := _row_cut_short(flips, chances)) is not None:
                shown[response.fault] = row
        if key := _completed(public["a"], public["pk"], set(shown.values())):
            return key
        asked = [
            fault
            for (first, low), (last, high) in pairwise(
                [(-1, -1), *sorted(shown.items()), (faults, DEGREE)]
            )
            if high - low not in (0, 1) and last - first > faults // _MOST_ROWS
            for fault in range(first + 1, last)
        ]
    return None


def _rows(data: bytes) -> Coefficients:
    """Row j is the polynomial times x^j."""
    p = polynomial(data)
    return (
        np.array([np.concatenate([-p[DEGREE - j :], p[: DEGREE - j]]) for j in range(DEGREE)]) % 256
    )


def _flip_chances(rows: Coefficients) -> NDArray[np.float64]:
    beyond = [(min(term, 256 - term) - _MARGIN) / _NOISE for term in range(256)]
    chances = np.array([math.erfc(-deviations / math.sqrt(2)) / 2 for deviations in beyond])
    return np.clip(chances, _SURPRISE, 1 - _SURPRISE)[rows]


def _row_cut_short(flips: NDArray[np.bool_], chances: NDArray[np.float64]) -> int | None:
    """Row j has one loop from coefficient j to the end, and one from 0 to j."""
    if len(flipped := np.flatnonzero(flips)) < 2:
        return None
    first, last, j = int(flipped[0]), int(flipped[-1]), np.arange(DEGREE)
    ends = np.where(j > last, j, DEGREE)
    missing = (j >= first) & (j < ends[:, None])
    fit = np.sum(np.log2(np.where(flips, chances, 1 - chances)), axis=1, where=missing)
    fit[(j > first) & (j <= last)] = -np.inf
    by_chance = -(last + 1 - first)
    return int(fit.argmax()) if fit.max() - by_chance >= _EVIDENCE else None


def _completed(a: bytes, pk: bytes, ones: set[int]) -> bytes | None:
    """pk + a·sk is binary, which finds the key if at most two of its bits are wrong."""
    bits, rows = np.isin(np.arange(DEGREE), list(ones)), _rows(a)
    rest = (polynomial(pk) + bits @ rows)[:6]
    changes = np.vstack([np.where(bits, -1, 1)[:, None] * rows[:, :6], np.zeros(6, np.int64)])
    for pair in np.argwhere(np.all((rest + changes[:, None] + changes) % 256 <= 1, axis=2)):
        candidate = pack(bits ^ np.isin(np.arange(DEGREE), pair))
        if is_secret_key(a, pk, candidate):
            return candidate
    return None
