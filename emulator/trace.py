"""Holds the address of each step of a run in two bytes, and counts the visits to each address.

Everything here works on chunks, so that a long run needs no temporary array of its own length.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 16
"""The number of steps that are processed together."""

Codes: TypeAlias = NDArray[np.unsignedinteger[Any]]
_Item = TypeVar("_Item", bound=np.generic)
_SLOTS = 1 << 18


def chunks(length: int) -> Iterator[slice]:
    return (slice(first, min(first + CHUNK, length)) for first in range(0, length, CHUNK))


def _code_type(addresses: int) -> type[np.unsignedinteger[Any]]:
    return np.uint16 if addresses <= 1 << 16 else np.uint32


class Trace:
    def __init__(self, addresses: NDArray[np.uint32], codes: Codes) -> None:
        self.addresses = addresses
        """The distinct addresses."""
        self.codes = codes
        """For each step, the index of its address."""

    @classmethod
    def of(cls, addresses: NDArray[np.uint32]) -> Self:
        return cls.joined((addresses[part] for part in chunks(len(addresses))), len(addresses))

    @classmethod
    def joined(cls, parts: Iterable[NDArray[np.uint32]], most_steps: int) -> Self:
        """Encode the addresses of consecutive parts of a run."""
        known, addresses = dict[int, int](), np.empty(0, np.uint32)
        codes, length = np.empty(most_steps, _code_type(0)), 0
        # A direct-mapped cache of `known`. Each guess from it is checked.
        guesses = np.zeros(_SLOTS, np.uint32)
        for part in parts:
            found = guesses.take(part >> 1 & _SLOTS - 1)
            wrong = np.flatnonzero(addresses.take(found) != part) if known else slice(None)
            if len(missed := part[wrong]):
                new = np.unique(missed)
                numbers = [known.setdefault(address, len(known)) for address in new.tolist()]
                found[wrong] = np.array(numbers, np.uint32)[np.searchsorted(new, missed)]
                guesses[new >> 1 & _SLOTS - 1] = numbers
                addresses = np.fromiter(known, np.uint32, len(known))
                codes = codes.astype(_code_type(len(known)), copy=False)
            codes[length : length + len(part)] = found
            length += len(part)
        return cls(addresses, codes[:length])

    def __len__(self) -> int:
        return len(self.codes)

    def mapped(self, values: NDArray[_Item]) -> NDArray[_Item]:
        """Return a value for each step, given one for each of `addresses`."""
        found = np.empty(len(self), values.dtype)
        for part in chunks(len(self)):
            values.take(self.codes[part], out=found[part], mode="clip")
        return found

    def expanded(self) -> NDArray[np.uint32]:
        return self.mapped(self.addresses)

    def steps_at(self, address: int) -> NDArray[np.intp]:
        for code in np.flatnonzero(self.addresses == address).tolist():
            return np.flatnonzero(self.codes == code)
        return np.empty(0, np.intp)


class VisitCounter:
    """Counts the occurrences of codes below `size`, given the parts of a sequence in order."""

    def __init__(self, size: int) -> None:
        self.totals = np.zeros(size, np.int64)

    def add(self, codes: Codes) -> None:
        self.totals += np.bincount(codes, minlength=len(self.totals))

    def visits(self, codes: Codes) -> NDArray[np.uint32]:
        """Add a part, and return how often each of its codes has occurred up to there, from 1."""
        times = np.bincount(codes, minlength=len(self.totals))
        self.totals += times
        # After a stable sort, the visits to one code are consecutive, and the last is its total.
        ordered = np.arange(1, len(codes) + 1) + np.repeat(self.totals - np.cumsum(times), times)
        found = np.empty(len(codes), np.uint32)
        found[np.argsort(codes, kind="stable")] = ordered
        return found


def visits(addresses: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Return the visit number of each step: how often its address has occurred so far, from 1."""
    trace, found = Trace.of(addresses), np.empty(len(addresses), np.uint32)
    counter = VisitCounter(len(trace.addresses))
    for part in chunks(len(trace)):
        found[part] = counter.visits(trace.codes[part])
    return found
