"""The sites of the fault-free runs, and those that a campaign's points select."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...contracts.errors import InputError
from ...contracts.job import Span
from ...emulator.image.disassembly import is_call
from ...emulator.image.elf import Image
from ..format.schema import FaultSet
from . import names

SITE = np.dtype([("step", "<u4"), ("address", "<u4"), ("visit", "<u4")])

Sites: TypeAlias = NDArray[np.void]
_Trace: TypeAlias = NDArray[np.uint32]
_Mask: TypeAlias = NDArray[np.bool_]


def _visits(addresses: _Trace) -> _Trace:
    """For each element, how often its address has come so far, from 1."""
    order = np.argsort(addresses, kind="stable")
    ordered = addresses[order]
    visits = np.empty_like(addresses)
    visits[order] = np.arange(1, len(order) + 1) - np.searchsorted(ordered, ordered)
    return visits


def _keys(sites: Sites) -> NDArray[np.uint64]:
    return sites["address"].astype(np.uint64) << np.uint64(32) | sites["visit"]


class SiteFinder:
    def __init__(self, image: Image, traces: Sequence[_Trace]) -> None:
        self._image = image
        self._runs: list[tuple[_Trace, _Trace]] = []
        for trace in traces:
            if not any(np.array_equal(trace, known) for known, _ in self._runs):
                self._runs.append((trace, _visits(trace)))

    def select(self, place: str, faults: FaultSet) -> Sites:
        """Those of the first stimulus, step by step, then any that only others reach."""
        sites = np.empty(0, SITE)
        for trace, visits in self._runs:
            steps = self._steps(place, faults, trace)
            found = np.empty(len(steps), SITE)
            found["step"], found["address"], found["visit"] = steps, trace[steps], visits[steps]
            if len(sites):
                found = np.concatenate([sites, found[~np.isin(_keys(found), _keys(sites))]])
            sites = found
        if not len(sites):
            point = faults.model_dump(include={"at", "within", "address", "line", "steps", "visit"})
            said = ", ".join(key for key, value in point.items() if value is not None)
            raise InputError(
                f"{place} selects no step: with these inputs, the fault-free run"
                f" ({len(self._runs[0][0]):,} steps) never comes to its {said}."
            )
        return sites

    def _steps(self, place: str, faults: FaultSet, trace: _Trace) -> NDArray[np.intp]:
        image, chosen = self._image, np.ones(len(trace), np.bool_)
        if faults.at is not None:
            spans = names.copies(image, f"{place} at", faults.at)
            chosen &= np.logical_or.reduce([self._entries(span, trace) for span in spans])
        if faults.within is not None:
            spans = names.copies(image, f"{place} within", faults.within)
            if not any(span.size for span in spans):
                raise InputError(f'{place} within "{faults.within}" is a label with no size.')
            chosen &= np.logical_or.reduce([_inside(span, trace) for span in spans])
        if faults.address is not None:
            for address in faults.address:
                if not any(np.any(known == address & ~1) for known, _ in self._runs):
                    raise InputError(
                        f"{place} address {address:#x} is no step of the fault-free run."
                    )
            chosen &= np.isin(trace, [address & ~1 for address in faults.address])
        if faults.line is not None:
            lines = names.source_lines(image, f"{place} line", faults.line)
            addresses: list[int] = np.unique(trace).tolist()
            chosen &= np.isin(trace, [at for at in addresses if image.lines.at(at) in lines])
        if faults.steps is not None:
            chosen[: faults.steps[0]] = chosen[faults.steps[1] + 1 :] = False
        steps = np.flatnonzero(chosen)
        if faults.visit is None:
            return steps
        # The clones of a function are one point, so their entries are counted together.
        points = trace[steps] if faults.at is None else np.zeros(len(steps), np.uint32)
        counts = _visits(points) if faults.visit > 0 else _visits(points[::-1])[::-1]
        return steps[counts == abs(faults.visit)]

    def _entries(self, function: Span, trace: _Trace) -> _Mask:
        """A loop that goes back to a function's first instruction does not enter it."""
        entries: _Mask = trace == function.address
        from_inside = np.flatnonzero(entries[1:] & _inside(function, trace[:-1]))
        sources: list[int] = np.unique(trace[from_inside]).tolist()
        calls = [address for address in sources if is_call(self._image, address)]
        entries[from_inside + 1] = np.isin(trace[from_inside], calls)
        return entries


def _inside(span: Span, trace: _Trace) -> _Mask:
    return (trace >= span.address) & (trace < span.address + span.size)
