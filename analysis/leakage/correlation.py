"""Pearson correlation between traces and the Hamming weights of guessed bytes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]

_WEIGHTS = np.array([byte.bit_count() for byte in range(256)], np.float32)
_TILE = 2**22


class Correlator:
    def __init__(self, traces: NDArray[np.float32]) -> None:
        from threadpoolctl import ThreadpoolController  # pyright: ignore[reportMissingTypeStubs]

        self._traces = traces
        self.length: int = traces.shape[1]
        self._blas = ThreadpoolController()
        self._width = max(16, _TILE // max(len(traces), 256))
        tiles = (traces[:, at : at + self._width] for at in range(0, self.length, self._width))
        spreads = [tile.std(axis=0) * len(traces) for tile in tiles]
        self._scales = _inverse(np.concatenate(spreads))

    def peaks(
        self, guesses: Bytes, start: int = 0, stop: int | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
        """Return the largest |r| of each guess from sample `start` to `stop`, and its position.

        `guesses` has one row for each guess, with the byte that it predicts for each trace.
        """
        model = _WEIGHTS[guesses]
        model -= model.mean(axis=1, keepdims=True)
        model *= _inverse(model.std(axis=1, keepdims=True))
        best, places = np.zeros(len(model), np.float32), np.full(len(model), start, np.intp)
        end: int = min(self.length, stop or self.length)
        for first in range(start, end, self._width):
            tile = slice(first, min(first + self._width, end))
            # More threads barely speed up this product, and they busy-wait on a loaded machine.
            with self._blas.limit(limits=1):  # pyright: ignore[reportUnknownMemberType]
                found = model @ self._traces[:, tile]
            np.abs(found, out=found)
            found *= self._scales[tile]
            at = found.argmax(axis=1)
            peaks = found[np.arange(len(found)), at]
            places, best = np.where(peaks > best, first + at, places), np.maximum(peaks, best)
        return best, places


def _inverse(spread: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return 1 / spread, or 0 where the spread is 0, so that a constant has correlation 0."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)


def rank(scores: NDArray[np.float32], right: int) -> int:
    """Return the rank of the correct guess, where 1 is best. A tie counts against it."""
    return int(np.sum(scores >= scores[right]))


class OutputCheck(NamedTuple):
    algorithm: str
    """The name of the algorithm, for messages."""
    matches: Callable[[bytes, Bytes, Bytes], bool]
    """A function that returns whether a key maps the known inputs to the outputs."""


class CorrelationAttack(NamedTuple):
    known_size: int
    secret_size: int
    public: Mapping[str, int]
    """The size in bytes of each public value that the attack needs."""
    recover: Callable[[Correlator, Bytes, Mapping[str, bytes]], bytes | None]
    """The attack. It takes the traces, the known input of each trace, and the public values."""
    ranks: Callable[[Correlator, Bytes, bytes], list[int]]
    """A function that takes the secret, and ranks the correct guess for each of its parts."""
    output_check: OutputCheck | None = None
    """A way to confirm a key with the outputs in a trace file."""
