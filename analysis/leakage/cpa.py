"""Mounts a correlation attack, and ranks the secret on fewer traces."""

import tempfile
from collections.abc import Iterable, Iterator
from math import log2

import numpy as np
from numpy.typing import NDArray

from ...contracts.errors import InputError
from ...contracts.leakage import Samples
from . import cpa_aes, cpa_binlwe
from .correlation import Bytes, CorrelationAttack, Correlator

ATTACKS = {"aes": cpa_aes.ATTACK, "binlwe": cpa_binlwe.ATTACK}
FEWEST_TRACES = 8

_POINTS = 9
"""Of the rank's curve. Each has 1/√2 of the traces of the next."""
_SETTLED = 2
"""After so many points in a row at the first rank, only the last is worked out."""


def gathered(blocks: Iterable[Samples], count: int, length: int) -> NDArray[np.float32]:
    """In a temporary file, as an attack reads them many times and they may not fit the memory."""
    origin = None
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            if not np.isfinite(block).all():
                raise InputError("a sample is infinite or not a number.")
            # Less the first trace, an offset costs no digits.
            origin = (
                block[0].astype(np.result_type(block, np.float32)) if origin is None else origin
            )
            file.write((block - origin).astype(np.float32, order="C").data)
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r", shape=(count, length)))


def rank_curve(
    attack: CorrelationAttack, traces: NDArray[np.float32], known: Bytes, secret: bytes
) -> Iterator[tuple[int, float]]:
    """Numbers of traces, each with log2 of the product of the ranks of the secret's parts."""
    counts = {round(len(traces) / 2 ** (point / 2)) for point in range(_POINTS)}
    firsts = 0
    for count in sorted(count for count in counts if count >= FEWEST_TRACES):
        if firsts < _SETTLED or count == len(traces):
            ranks = attack.ranks(Correlator(traces[:count]), known[:count], secret)
            bits = sum(map(log2, ranks))
            firsts = 0 if bits else firsts + 1
            yield count, bits
