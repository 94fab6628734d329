"""Finds the faults after which an attack on public data succeeds."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from .stages import Examination, Trial


def convict_attacked(
    examination: Examination,
    trial: Trial,
    attack: Callable[[Mapping[str, bytes]], bool],
    secrets: Sequence[str] = (),
) -> None:
    """`attack` gets one run's outputs, and the `secrets` by which it knows that it has succeeded.

    A run that crashes or hangs sends nothing.
    """
    names = (*examination.outputs, *secrets)

    @cache
    def succeeds(*values: bytes) -> bool:
        return attack(dict(zip(names, values, strict=True)))

    seen, found = examination.screen(trial), np.zeros(len(examination), np.bool_)
    columns = [seen.runs.output(name) for name in names]
    for run in np.flatnonzero(seen.changed & seen.runs.finished):
        found[seen.rows[run]] = succeeds(*(column[run].tobytes() for column in columns))
    examination.convict(found)
