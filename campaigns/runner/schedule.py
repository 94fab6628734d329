"""Prepares the campaigns of one command, and gives each its folder."""

import gc
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...contracts.errors import InputError
from ..format.reader import builtin_names, find
from .options import Options
from .run import Run


def schedule(
    wanted: Sequence[str], out: Path | None, options: Options, elf: Path | None = None
) -> Iterator[tuple[Run, Path]]:
    """Bad input in any campaign shows before the first one runs. `elf` replaces their firmware."""
    files = [file for each in wanted for file in find(each)]
    if elf is not None:
        files = [file.with_firmware(elf) for file in files]
    names = [file.name for file in files]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f'two campaigns are named "{repeated[0]}", and would share a folder. Run them apart.'
        )
    if options.traces and len(files) > 1:
        raise InputError("--traces takes one campaign at a time.")
    runs = [Run(file, options) for file in files]
    if out is None:
        return _letting_go([(run, run.default_folder) for run in runs])
    # A group keeps its layout however many campaigns it has.
    single = len(wanted) == 1 and (Path(wanted[0]).is_file() or wanted[0] in builtin_names())
    return _letting_go([(run, out if single else out / run.file.name) for run in runs])


def _letting_go(queue: list[tuple[Run, Path]]) -> Iterator[tuple[Run, Path]]:
    """A finished run can hold a gigabyte of recordings, in cycles that only the collector frees."""
    while queue:
        yield queue.pop(0)
        gc.collect()
