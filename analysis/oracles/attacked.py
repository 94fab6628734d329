"""Finds the faults after which an attack on public data succeeds."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from .stages import Examination, Trial


def convict_attacked(
    examination: Examination, trial: Trial, attack: Callable[[Mapping[str, bytes]], bool]
) -> None:
    """`attack` gets one run's outputs. A run that crashes or hangs sends nothing."""

    @cache
    def succeeds(*values: bytes) -> bool:
        return attack(dict(zip(examination.outputs, values, strict=True)))

    seen, found = examination.screen(trial), np.zeros(len(examination), np.bool_)
    columns = [seen.runs.output(name) for name in examination.outputs]
    for run in np.flatnonzero(seen.changed & seen.runs.finished):
        found[seen.rows[run]] = succeeds(*(column[run].tobytes() for column in columns))
    examination.convict(found)
