"""Finds the visits, calls, returns and conditional branches among the steps of a golden run."""

from collections import Counter
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...contracts.job import Span
from ...emulator.image.elf import Image
from ...emulator.trace import Trace, VisitCounter, chunks, visits
from ..plan.names import FunctionCopy

Addresses: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]

_STEPS_AT_ONCE = 1 << 21
_LONGEST_PREDICATION = 16
"""No instruction makes one conditional that is more steps after it."""
_PANIC_VISITS = 2
PANIC_STEPS = 900_000
"""The number of steps for which the engines follow a panic."""


def linked(image: Image, addresses: Addresses) -> Addresses:
    """Apply `Image.linked` to each address."""
    distinct, which = np.unique(addresses, return_inverse=True)
    return np.array([image.linked(at) for at in distinct.tolist()], np.uint32)[which]


def _unfinished_at(image: Image, panic: Addresses) -> int | None:
    """Return a conditional branch that may yet lead a panic to code that was not followed.

    After a panic has last reached a new instruction, a wait that has not ended takes its branch
    only one way. Branches in a function that is entered again and again do not count, because that
    function does return, as an interrupt handler or the delay of a blinking LED does.
    """
    if len(panic) < PANIC_STEPS:
        return None
    rest = linked(image, panic[np.flatnonzero(visits(panic) == 1)[-1] :]).astype(np.uint64)
    distinct, times = np.unique(rest[:-1] << np.uint64(32) | rest[1:], return_counts=True)
    function_at = cache(image.symbols.function_at)
    starts = {span.address for spans in image.symbols.functions.values() for span in spans}
    entries, successors = Counter[str | None](), Counter[int]()
    for edge, count in zip(distinct.tolist(), times.tolist(), strict=True):
        source, target = divmod(edge, 1 << 32)
        if target in starts and function_at(source) != function_at(target):
            entries[function_at(target)] += count
        else:
            successors[source] += 1
    one_way = (at for at, count in successors.items() if count == 1 and image.inspect(at).branches)
    return next((at for at in one_way if entries[function_at(at)] < 2), None)


class Path:
    def __init__(self, image: Image, trace: Addresses, steps: int, *, returns: bool) -> None:
        """`steps` is the length of the golden run. The rest of `trace` is its panic."""
        panic = np.trim_zeros(visits(trace[steps:]) <= _PANIC_VISITS, "b")
        self.faultable = np.append(np.ones(steps, np.bool_), panic)
        """Marks the golden run, and the panic's first visits to each instruction."""
        self.trace = Trace.of(trace[: len(self.faultable)])
        executed: list[int] = self.trace.addresses.tolist()
        self.linked = np.array([image.linked(at) for at in executed], np.uint32)
        """The ELF file's address for each of `trace.addresses`, which may be in a flash alias."""
        self.addresses: list[int] = np.unique(self.linked).tolist()
        self._image, self._returns = image, returns
        self._is_call = cache(image.is_call)
        self.golden_steps = steps
        self.unfinished_at = _unfinished_at(image, trace[steps:])
        """The branch that keeps the panic from going on where the engine stopped following it."""

    def where(self, holds: Callable[[int], bool]) -> Mask:
        """Mark the steps at whose linked address a condition holds."""
        return self.trace.mapped(np.isin(self.linked, list(filter(holds, self.addresses))))

    def visit(self, step: int) -> int:
        return np.count_nonzero(self.trace.codes[: step + 1] == self.trace.codes[step])

    def is_same(self, other: "Path") -> bool:
        arrays = (
            (each.trace.addresses, each.trace.codes, each.faultable) for each in (self, other)
        )
        ends = {(each.golden_steps, each.unfinished_at, each._returns) for each in (self, other)}
        return len(ends) == 1 and all(map(np.array_equal, *arrays))

    def inside(self, ranges: Sequence[Span]) -> Mask:
        return self.where(
            lambda address: any(0 <= address - start < size for start, size in ranges)
        )

    def entries(self, copy: FunctionCopy) -> Mask:
        """Mark the steps that enter a function, other than by a loop to its first instruction."""
        entries, looping = self.where(lambda at: at == copy.entry), self.inside(copy.ranges)
        looping &= self.where(lambda at: at >= copy.entry and not self._is_call(at))
        entries[1:] &= ~looping[:-1]
        return entries

    def calls(self, copy: FunctionCopy) -> Mask:
        """Mark the call instructions that call a function. A tail call is not one of them."""
        calls = self.where(lambda at: copy.symbol is not None and self._is_call(at))
        return calls & np.append(self.where(lambda at: at == copy.entry)[1:], False)

    def matching(self, patterns: Sequence[str], among: Mask) -> Mask:
        """Mark the steps of `among` whose disassembly matches a pattern.

        Only * and ? are wildcards, because brackets are part of many operands.
        """
        counter = VisitCounter(len(self.linked))
        for part in chunks(len(among)):
            counter.add(self.trace.codes[part][among[part]])
        texts = self._image.disassemble(np.unique(self.linked[counter.totals > 0]).tolist())
        globs = [pattern.replace("[", "[[]") for pattern in patterns]
        return self.where(lambda at: at in texts and any(fnmatchcase(texts[at], g) for g in globs))

    def returns(self, copy: FunctionCopy) -> Mask:
        """Mark each return from a function, or the step after the last one of an inlined copy."""
        entries, found = np.flatnonzero(self.entries(copy)), np.zeros(len(self.trace) + 1, np.bool_)
        if copy.symbol is not None:
            found[self._ends_of_frames(entries.tolist())] = True
        elif len(entries):
            inside = np.flatnonzero(self.inside(copy.ranges))
            lasts = inside[np.searchsorted(inside, [*entries[1:], len(self.trace)]) - 1]
            found[lasts + 1] = True
        return found[:-1]

    def conditional_branches(self) -> Mask:
        image = self._image
        found = self.where(lambda address: image.inspect(address).branches)
        for first in range(0, len(found), _STEPS_AT_ONCE):
            part = slice(max(first - _LONGEST_PREDICATION, 0), first + _STEPS_AT_ONCE)
            found[part] |= image.arch.predicated_jumps(image, self.linked[self.trace.codes[part]])
        return found

    def _ends_of_frames(self, entries: list[int]) -> list[int]:
        """Return the last step of each call that begins at one of `entries`, if it returns."""
        after = {
            at: at + self._image.inspect(at).size for at in filter(self._is_call, self.addresses)
        }
        events = self.where({*after, *after.values()}.__contains__)
        events[entries] = True
        wanted, ends = set(entries), list[int]()
        frames: list[int | None] = [None]
        marked = [False]
        steps = np.flatnonzero(events)
        for step, address in zip(
            steps.data, self.linked[self.trace.codes[steps]].data, strict=True
        ):
            if address == frames[-1]:
                frames.pop()
                ends += [step - 1] * marked.pop()
            marked[-1] |= step in wanted
            if address in after:
                frames.append(after[address])
                marked.append(False)
        return ends + [len(self.trace) - 1] * (marked[0] and self._returns)
