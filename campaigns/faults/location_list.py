"""A compact list of fault locations, which can have one for each step of a long run."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...emulator.trace import Trace, VisitCounter, chunks

FAULT_LOCATION = np.dtype([("step", "<u4"), ("address", "<u4"), ("visit", "<u4")])


class FaultLocations:
    """The step, address and visit of each location, in six bytes where steps are consecutive."""

    def __init__(self, places: Trace, visits: NDArray[np.uint32], runs: NDArray[np.uint32]) -> None:
        """`runs` has the first index and the first step of each run of consecutive steps."""
        self.places, self.visits = places, visits
        self._firsts, self._shifts = runs[0].copy(), runs[1] - runs[0]
        counter = VisitCounter(len(places.addresses))
        for part in chunks(len(places)):
            counter.add(places.codes[part])
        self.times = counter.totals
        """The number of locations at each of `places.addresses`, which may be 0."""

    @classmethod
    def among(cls, trace: Trace, chosen: NDArray[np.bool_]) -> Self:
        """Return the locations of the chosen steps of a run."""
        count, counter = np.count_nonzero(chosen), VisitCounter(len(trace.addresses))
        codes, visits = np.empty(count, trace.codes.dtype), np.empty(count, np.uint32)
        runs, first = [np.empty((2, 0), np.uint32)], 0
        for part in chunks(len(trace)):
            if first == count:
                break
            if not len(rows := np.flatnonzero(chosen[part])):
                counter.add(trace.codes[part])
                continue
            own = slice(first, first + len(rows))
            codes[own], visits[own] = (
                trace.codes[part][rows],
                counter.visits(trace.codes[part])[rows],
            )
            runs.append(_runs(first, rows + part.start))
            first = own.stop
        return cls(Trace(trace.addresses, codes), visits, np.hstack(runs))

    @classmethod
    def of(cls, records: NDArray[np.void]) -> Self:
        steps = records["step"].astype(np.int64)
        return cls(Trace.of(records["address"]), records["visit"].copy(), _runs(0, steps))

    def __len__(self) -> int:
        return len(self.visits)

    def steps(self, rows: NDArray[np.int64]) -> NDArray[np.uint32]:
        own = rows.astype(np.uint32)
        return own + self._shifts.take(np.searchsorted(self._firsts, own, side="right") - 1)

    def records(self) -> NDArray[np.void]:
        """Return a `FAULT_LOCATION` for each location."""
        records = np.empty(len(self), FAULT_LOCATION)
        records["step"] = self.steps(np.arange(len(self)))
        records["address"], records["visit"] = self.places.expanded(), self.visits
        return records

    def at_multiples_of(self, every: int) -> NDArray[np.uint32]:
        """Return the indices of the locations whose step is a multiple of `every`."""
        found: list[NDArray[np.uint32]] = []
        for part in chunks(len(self)):
            rows = np.arange(part.start, part.stop, dtype=np.int64)
            found.append(rows[self.steps(rows) % every == 0].astype(np.uint32))
        return np.concatenate(found)


def _runs(first: int, steps: NDArray[np.int64]) -> NDArray[np.uint32]:
    starts = np.flatnonzero(np.diff(steps, prepend=-2) != 1)
    return np.array([first + starts, steps[starts]], np.uint32)
