"""Finds a campaign's window in a run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....contracts.errors import InputError
from ....contracts.leakage import Probe, Watched
from ....contracts.observations import End
from ...format.leakage import Measured
from ..faults.path import Path
from ..plan import names
from ..plan.plan import Plan


class Framed(NamedTuple):
    probe: Probe
    first_step: int
    addresses: NDArray[np.uint32]
    """Of the instruction behind each sample."""


def frame(plan: Plan, place: str, table: Measured, runs: list[Watched]) -> Framed:
    """In whichever of the runs it is longest."""
    return max(
        (_frame(plan, f"{place} window", table, run) for run in runs),
        key=lambda each: each.probe.length,
    )


def _frame(plan: Plan, place: str, table: Measured, watched: Watched) -> Framed:
    window, trace = table.window, np.ascontiguousarray(watched.steps["address"])
    site, entry, end = None, 0, len(trace)
    if window.function is not None:
        path = Path(plan.image, trace, len(trace), returns=int(watched.run["end"]) == End.RETURN)
        copies = names.copies(plan.image, place, window.function)
        entries = sorted(
            (int(step), number)
            for number, copy in enumerate(copies)
            for step in np.flatnonzero(path.entries(copy))
        )
        if len(entries) < window.call:
            raise InputError(
                f'{place} is call {window.call} of "{window.function}", but the run makes only'
                f" {len(entries)}."
            )
        entry, number = entries[window.call - 1]
        site, copy = (int(trace[entry]), int(path.visits[entry])), copies[number]
        end = next((entry + steps for steps in _lengths(path, copy, entry) if steps), end)
    first, last = window.steps or (0, end)
    if not len(addresses := trace[entry:end][first : last + 1]):
        raise InputError(f"{place} begins at step {first:,}, but has only {end - entry:,} steps.")
    return Framed(Probe(table.leakage, site, first, len(addresses)), entry + first, addresses)


def _lengths(path: Path, copy: names.Copy, entry: int) -> list[int]:
    """The steps from an entry to each place where no call of the copy is open."""
    returns = path.returns(copy)[entry:]
    if copy.symbol is None:  # It has no return instruction, and the step after it stands for one.
        return np.flatnonzero(returns).tolist()
    closed = np.cumsum(path.entries(copy)[entry:]) == np.cumsum(returns)
    return (np.flatnonzero(closed) + 1).tolist()
