"""A campaign's faults by number, made when they are asked for.

They go table by table, and in a table order by order, site by site, action by action.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....contracts.errors import InputError
from ....contracts.faults import STRIKE, Effect, Faults
from .hashing import hashed
from .table import FaultTable

MOST_FAULTS = 100_000_000

_MOST_POSSIBLE = 2**62
_ACTION_FIELDS = ("effect", "space", "permanent", "base", "location", "length", "mask")
_Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    numbers: _Numbers
    faults: Faults
    steps: NDArray[np.uint32]
    actions: _Numbers
    """Indices into `FaultList.actions`: fault by strike, with -1 where a fault has no more."""


class _Block:
    """The faults of one table that have `order` strikes."""

    def __init__(self, table: FaultTable, order: int, first_action: int, every: int) -> None:
        self.table, self.order, self.first_action = table, order, first_action
        later = (table.window * len(table.actions)) ** (order - 1)
        self.ends = np.where(table.sites["step"] % every == 0, table.counts, 0)
        np.cumsum(self.ends, out=self.ends)
        self.possible, self._selected = int(table.counts.sum()) * later, int(self.ends[-1]) * later
        self.size = min(table.form.sample or self._selected, self._selected)

    def indices(self, positions: _Numbers, seed: int) -> _Numbers:
        """A sample has one fault from each of as many equal parts, so it covers the whole run."""
        if self.size == self._selected:
            return positions
        whole, rest = divmod(self._selected, self.size)
        first, end = (at * whole + at * rest // self.size for at in (positions, positions + 1))
        return first + (hashed(seed, positions) % (end - first).astype(np.uint64)).astype(np.int64)


class FaultList:
    def __init__(self, tables: Sequence[FaultTable], every: int, seed: int) -> None:
        """It keeps the sites whose step is a multiple of `every`."""
        self.actions = [action for table in tables for action in table.actions]
        self.notes = [note for table in tables for note in table.notes]
        self._seed, self._blocks, first_action = seed, list[_Block](), 0
        for table in tables:
            self._blocks += [
                _Block(table, order + 1, first_action, every) for order in range(table.form.order)
            ]
            first_action += len(table.actions)
        self.order = max((block.order for block in self._blocks), default=1)
        self.possible = sum(block.possible for block in self._blocks)
        self._size = sum(block.size for block in self._blocks)
        self._refuse_bad_size(every)
        self._templates = np.zeros(len(self.actions) + 1, STRIKE)
        for field in _ACTION_FIELDS:
            self._templates[field][:-1] = [getattr(action, field) for action in self.actions]

    def __len__(self) -> int:
        return self._size

    def _refuse_bad_size(self, every: int) -> None:
        if self._blocks and not self._size:
            raise InputError(f"--every {every} leaves none of the {self.possible:,} faults.")
        if self.possible > _MOST_POSSIBLE:
            raise InputError('there are too many faults to number. Lower "order" or "window".')
        if self._size > MOST_FAULTS:
            raise InputError(
                f"it has {self._size:,} faults, and the limit is {MOST_FAULTS:,}. Try some of them"
                ' with "sample = 100000" in [[faults]] or with --every, or narrow them with'
                ' "within", "steps" or "window".'
            )

    def batch(self, numbers: _Numbers) -> Batch:
        shape = len(numbers), self.order
        addresses, visits = np.zeros(shape, np.uint32), np.zeros(shape, np.uint32)
        steps, actions, first = np.zeros(len(numbers), np.uint32), np.full(shape, -1, np.int64), 0
        for block in self._blocks:
            table, rows = (
                block.table,
                np.flatnonzero((numbers >= first) & (numbers < first + block.size)),
            )
            rest = block.indices(numbers[rows] - first, self._seed)
            for strike in range(block.order - 1, 0, -1):
                rest, action = np.divmod(rest, len(table.actions))
                rest, gap = np.divmod(rest, table.window)
                actions[rows, strike], visits[rows, strike] = block.first_action + action, gap + 1
            site = np.searchsorted(block.ends, rest, side="right")
            action = table.firsts[site] + table.counts[site] - (block.ends[site] - rest)
            actions[rows, 0], sites = block.first_action + action, table.sites.take(site)
            steps[rows], addresses[rows, 0], visits[rows, 0] = (
                sites["step"],
                sites["address"],
                sites["visit"],
            )
            first += block.size
        faults = self._templates.take(actions)
        faults["address"], faults["visit"] = addresses, visits
        self._add_noise(faults)
        return Batch(numbers, faults, steps, actions)

    def _add_noise(self, faults: Faults) -> None:
        """It depends on the seed, the strike and those before it, and on nothing else."""
        rows = np.flatnonzero(faults["effect"][:, 0] == Effect.RANDOM)
        noise = hashed(self._seed)
        for column, strikes in enumerate(faults[rows].T):
            noise = hashed(
                noise, *(strikes[field] for field in ("address", "visit", *_ACTION_FIELDS))
            )
            faults["noise"][rows, column] = noise
