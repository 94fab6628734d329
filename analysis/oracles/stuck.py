"""Finds the bits that a fault holds at one value while the random tape changes."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .ledger import Mask
from .stages import Examination, Seen, Trial

TAPES = 32

_SCREENED_TAPES = 4
_MUTE_TAPES, _IDLE_TAPES = 4, 8
"""A fault is taken never to give bits if it has given none on so many tapes that it has changed,
or on so many of any kind."""
_LOG_CHANCE = -23
"""That of one stuck bit among 256 fair ones, on all tapes."""


class StuckBits:
    """For each fault, which of `width` bits were the same on every tape that gave them."""

    def __init__(self, faults: int, width: int, enough: int) -> None:
        """`enough` stuck bits make a fault exploitable."""
        self._enough = enough
        self._was_one, self._was_zero = np.zeros((2, faults, width), np.bool_)
        self._stuck = np.full(faults, width)
        self._tapes, self._changed, self._given = np.zeros((3, faults), np.int64)
        self._needed = np.array([max(enough, _beyond_chance(width, n)) for n in range(TAPES + 1)])

    def add(self, seen: Seen, bits: NDArray[np.uint8], given: Mask) -> None:
        """One tape, with a row for each run. A row that is not `given` says nothing."""
        rows = seen.rows[given]
        self._was_one[rows] |= bits[given] == 1
        self._was_zero[rows] |= bits[given] == 0
        self._stuck[rows] = np.sum(self._was_one[rows] != self._was_zero[rows], axis=1)
        self._tapes[seen.rows] += 1
        self._changed[seen.rows] += seen.changed
        self._given[rows] += 1

    def possible(self) -> Mask:
        """Where enough bits can still be stuck."""
        tried = (self._changed >= _MUTE_TAPES) | (self._tapes >= _IDLE_TAPES)
        return (self._stuck >= self._enough) & ~(tried & (self._given == 0))

    def found(self) -> Mask:
        """After the last tape. The fewer tapes have given bits, the more must be stuck."""
        return (self._tapes == TAPES) & (self._stuck >= self._needed[self._given])


def convict_stuck(
    examination: Examination,
    trial: Callable[[int], Trial],
    tallies: Sequence[StuckBits],
    record: Callable[[Seen], None],
) -> None:
    """Runs each tape's `trial` until nothing can still be stuck. `record` adds to the `tallies`."""
    for tape in range(TAPES):
        possible = np.any([tally.possible() for tally in tallies], axis=0)
        if tape < _SCREENED_TAPES:
            record(examination.screen(trial(tape), possible))
        elif examination.suspects(possible).any():
            record(examination.test(trial(tape), possible))
    examination.convict(np.any([tally.found() for tally in tallies], axis=0))


@cache
def _beyond_chance(width: int, tapes: int) -> int:
    """How many fair bits of `width` all but never stay the same on so many tapes."""
    for count in range(1, width + 1):
        if math.log2(math.comb(width, count)) - count * (tapes - 1) <= _LOG_CHANCE:
            return count
    return width + 1
