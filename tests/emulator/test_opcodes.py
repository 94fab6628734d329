"""Every 16-bit opcode on both engines, defined or not, with all registers and RAM compared."""

import dataclasses

import numpy as np
import pytest

from faultlab.contracts.faults import STRIKE
from faultlab.contracts.job import Span, Stimulus, Variable
from tests.support.build import address_of, assemble, job_of
from tests.support.engines import FAST_TARGETS, agreed, setting

GROUP = 4096
RAM_SIZE = 1024


def thumb_harness(opcodes, rng):
    """The low registers get addresses or edge values; the opcode's cell then saves everything."""
    edges = [0, 1, 31, 32, 33, 255, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 0x0800_0011]
    values = [0x2000_0000 + 4 * rng.integers(64) for _ in range(3)] + list(rng.choice(edges, 3))
    values = rng.permutation([*values, 4 * rng.integers(16), rng.integers(2**32)])
    loads = "".join(f"ldr r{number}, ={value}\n" for number, value in enumerate(values))
    cells = "".join(f".short {a}, {b}\nbl save\n" for a, b in opcodes)
    return f"""{loads}sub sp, #256
        choose: b stop
        .ltorg
        save: push {{r0-r7}}; mrs r0, apsr; mrs r1, primask; mrs r2, psp
        mov r3, r8; mov r4, r9; mov r5, r10; mov r6, r11; mov r7, r12; push {{r0-r7}}
        stop: b stop
        cells: {cells}"""


def avr_harness(opcodes, rng, ram_start):
    """The pointers go to RAM or to the low addresses that hold registers and I/O."""
    pointers = [ram_start + rng.integers(512), rng.integers(0x20), 0x20 + rng.integers(0x40)]
    loads = "".join(
        f"ldi r{low}, {value & 255}\nldi r{low + 1}, {value >> 8}\n"
        for low, value in zip((26, 28, 30), rng.permutation(pointers), strict=True)
    )
    pushes = "".join(f"push r{number}\n" for number in range(32))
    cells = "".join(f".short {a}, {b}\njmp save\n" for a, b in opcodes)
    return f"""{loads}push r2\npush r3\npush r4
        choose: rjmp stop
        save: {pushes}in r0, 0x3f\npush r0
        stop: rjmp stop
        cells: {cells}"""


def compare(target, opcodes, seed):
    rng = np.random.default_rng(seed)
    if target.startswith("stm32"):
        image = assemble(target, thumb_harness(opcodes, rng))
    else:
        image = assemble(target, avr_harness(opcodes, rng, 0x2000 if "xmega" in target else 0x100))
    job = job_of(image, ends=["stop"], budget=120)
    choose, cells = address_of(image, "choose"), address_of(image, "cells")
    ram = Span(image.chip.ram[0].address, RAM_SIZE)
    io = [Span(span.address, 0x3D) for span in image.chip.io]
    job = dataclasses.replace(
        job,
        chip=dataclasses.replace(job.chip, ram=(ram,)),
        outputs=tuple(Variable("memory", span) for span in (ram, *io)),
        data=(),
    )
    faults = [[setting(job, "pc", cells + 8 * n, choose)] for n in range(len(opcodes))]
    agreed(job, np.array(faults, STRIKE), [Stimulus("random", seed, ())])


@pytest.mark.parametrize("target", FAST_TARGETS)
@pytest.mark.parametrize("rounds", [1, pytest.param(8, marks=pytest.mark.exhaustive)])
def test_engines_agree_on_every_first_half_word(target, rounds):
    for seed, first in enumerate(list(range(0, 0x10000, GROUP)) * rounds):
        rng = np.random.default_rng(seed)
        if target.startswith("stm32"):
            seconds = [0xBF00 if first + n < 0xE800 else rng.integers(2**16) for n in range(GROUP)]
        else:
            seconds = rng.choice([0, 0, 0, 0x1F, 0x3F, 0x5D, 0x5F, 0x120, 0x2020, 0x960C], GROUP)
        compare(target, list(zip(range(first, first + GROUP), seconds, strict=True)), seed)


def test_engines_agree_on_special_registers_and_barriers():
    reads = [(0xF3EF, 0x8000 | rd << 8 | special) for rd in range(16) for special in range(24)]
    writes = [(0xF380 | rn, 0x8800 | special) for rn in range(16) for special in range(24)]
    barriers = [(0xF3BF, 0x8F00 | option) for option in range(256)]
    for seed in range(3):
        compare("stm32f071", reads + writes + barriers, seed)
