"""A campaign's faults, made a range at a time: table by table, site by site, action by action."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import STRIKE, Effect, Faults
from .effects import Action
from .sites import SITE, Sites

_ACTION_FIELDS = ("effect", "space", "location", "length", "mask")


@dataclass(frozen=True)
class Batch:
    numbers: range
    faults: Faults
    steps: NDArray[np.uint32]
    actions: NDArray[np.intp]
    """Indices into `FaultList.actions`."""


class FaultList:
    def __init__(
        self, tables: Sequence[tuple[Sites, Sequence[Action]]], every: int, seed: int
    ) -> None:
        """It keeps the sites whose step is a multiple of `every`."""
        self.possible = sum(len(sites) * len(actions) for sites, actions in tables)
        self.actions = [action for _, actions in tables for action in actions]
        self._tables = [
            (sites[sites["step"] % every == 0], len(actions)) for sites, actions in tables
        ]
        self._seed = seed
        self._templates = np.zeros(len(self.actions), STRIKE)
        for field in _ACTION_FIELDS:
            self._templates[field] = [getattr(action, field) for action in self.actions]

    def __len__(self) -> int:
        return sum(len(sites) * count for sites, count in self._tables)

    def batch(self, numbers: range) -> Batch:
        sites, actions = [np.empty(0, SITE)], [np.empty(0, np.intp)]
        first_fault = first_action = 0
        for table_sites, count in self._tables:
            size = len(table_sites) * count
            own = np.arange(
                max(numbers.start - first_fault, 0), min(numbers.stop - first_fault, size)
            )
            sites.append(table_sites[own // count])
            actions.append(first_action + own % count)
            first_fault, first_action = first_fault + size, first_action + count
        site, action = np.concatenate(sites), np.concatenate(actions)
        strikes = self._templates[action]
        strikes["address"], strikes["visit"] = site["address"], site["visit"]
        random = strikes["effect"] == Effect.RANDOM
        strikes["noise"][random] = _noise(self._seed, strikes[random])
        return Batch(numbers, strikes[:, np.newaxis], site["step"], action)


def _noise(seed: int, strikes: NDArray[np.void]) -> NDArray[np.uint64]:
    """A hash of the seed and the strike alone, chained through SplitMix64."""
    state = np.full(len(strikes), seed, np.uint64)
    for field in ("address", "visit", *_ACTION_FIELDS):
        state = (state ^ strikes[field].astype(np.uint64)) + np.uint64(0x9E37_79B9_7F4A_7C15)
        state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58_476D_1CE4_E5B9)
        state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D0_49BB_1331_11EB)
        state = state ^ state >> np.uint64(31)
    return state
