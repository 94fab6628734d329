"""Finds the faults whose output tells two keys apart that share a public key."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .stages import Examination, Seen, Trial

_RUNS_FOR_EACH_KEY = 8
"""Both keys must keep to their sides, which a fair coin does once in 2^14. More runs would find
no more faults, and only acquit those."""
_MUTE = 256
"""What each byte counts as after a crash or a hang."""


def convict_told_apart(examination: Examination, trial: Callable[[int, int], Trial]) -> None:
    """Where some byte is stuck for one key, at a value that the other never gives.

    `trial` takes the key, 0 or 1, and the tape. Both keys get the first tape, where equal outputs
    end the test at once. They take turns on the others: were a tape shared, a fault that a coin
    decides would keep both keys to their sides for the price of one.
    """
    screens = [examination.screen(trial(key, 0)) for key in (0, 1)]
    values = [_values(examination, seen) for seen in screens]
    first = np.zeros((2, len(examination), values[0].shape[1]), np.uint16)
    affected = np.zeros(len(examination), np.bool_)
    for key, seen in enumerate(screens):
        first[key, seen.rows] = values[key]
        affected[seen.rows] |= seen.changed
    # Key by fault by byte.
    telling = np.stack([(first[0] != first[1]) & affected[:, None]] * 2)
    for tape in range(1, 2 * _RUNS_FOR_EACH_KEY - 1):
        if not (wanted := examination.suspects(np.any(telling, axis=(0, 2)))).any():
            return
        key = tape % 2
        seen = examination.test(trial(key, tape), wanted)
        now = _values(examination, seen)
        telling[key, seen.rows] &= now == first[key, seen.rows]
        telling[1 - key, seen.rows] &= now != first[1 - key, seen.rows]
    examination.convict(np.any(telling, axis=(0, 2)))


def _values(examination: Examination, seen: Seen) -> NDArray[np.uint16]:
    values = np.hstack([seen.runs.output(name) for name in examination.outputs]).astype(np.uint16)
    values[~seen.runs.finished] = _MUTE
    return values
