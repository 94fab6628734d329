"""The state in which a call starts. Both engines get it from here."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...contracts.job import Chip, Contents, Job, Span, Stimulus
from .cores import CORES, avr_pc_bytes, return_address

_AVR_INTERRUPT_FLAG = 0x80


def writable(chip: Chip) -> tuple[Span, ...]:
    return chip.ram + chip.io


class Ram:
    """A chip's writable regions, end to end."""

    def __init__(self, chip: Chip, contents: bytes) -> None:
        self._regions = writable(chip)
        self._contents = bytearray(contents)

    def __bytes__(self) -> bytes:
        return bytes(self._contents)

    def read(self, span: Span) -> bytes:
        return bytes(self._contents[self._slice(span)])

    def write(self, pieces: Iterable[Contents]) -> None:
        for address, data in pieces:
            self._contents[self._slice(Span(address, len(data)))] = data

    def _slice(self, span: Span) -> slice:
        offset = 0
        for region in self._regions:
            first = span.address - region.address
            if 0 <= first <= region.size - span.size:
                return slice(offset + first, offset + first + span.size)
            offset += region.size
        raise ValueError(f"{span} is not in RAM")


@dataclass(frozen=True)
class Start:
    registers: tuple[int, ...]
    ram: bytes
    inputs: tuple[Span, ...]
    """What depends on the stimulus."""


def _background(stimulus: Stimulus, purpose: str, size: int) -> bytes:
    if stimulus.start == "zero":
        return bytes(size)
    return hashlib.shake_128(f"start {stimulus.seed} {purpose}".encode()).digest(size)


def initial_ram(job: Job, stimulus: Stimulus) -> Ram:
    """RAM after the start-up code, before any input is written."""
    noise = _background(stimulus, "ram", sum(region.size for region in job.chip.ram))
    ram = Ram(job.chip, noise + bytes(sum(region.size for region in job.chip.io)))
    ram.write(job.data)
    return ram


def call_start(job: Job, stimulus: Stimulus, ram: Ram, entry: int) -> Start:
    """Calls `entry` on `ram`, which holds the inputs already and may get the return address."""
    core = CORES[job.chip.core]
    noise = np.frombuffer(_background(stimulus, "registers", 4 * len(core.registers)), "<u4")
    values = {r.name: int(value) & r.bits for r, value in zip(core.registers, noise, strict=True)}
    top = sum(job.chip.ram[0]) - job.headroom
    if core.family == "arm":
        values.update(pc=entry, sp=top, lr=return_address(job) | 1)
    else:
        pushed = (return_address(job) // 2).to_bytes(avr_pc_bytes(len(job.flash)), "big")
        ram.write([Contents(top - len(pushed), pushed)])
        values.update(pc=entry, sp=top - len(pushed) - 1, r1=0)
        values["sreg"] &= ~_AVR_INTERRUPT_FLAG
    initial = initial_ram(job, stimulus)
    inputs = {Span(address, len(data)) for address, data in stimulus.inputs}
    inputs.update(span for span in job.variables if ram.read(span) != initial.read(span))
    return Start(tuple(values.values()), bytes(ram), tuple(sorted(inputs)))
