"""Builds random C programs whose paths depend on their data, for every core of the fast engine."""

import random
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from faultlab import targets
from faultlab.contracts.job import Argument, Device, Interrupt, Registers, Span, Stub
from faultlab.emulator.executor import Emulator
from faultlab.emulator.image import elf
from faultlab.emulator.reference.engine import ReferenceEngine
from faultlab.firmware.build import link_command

from . import riscv_programs
from .branchy_source import FLOATING_POINT, PERIPHERALS, STAGES, source
from .build import address_of, job_of, stimulus_of

CHIPS = {
    "cortex-m0": "stm32f071",
    "cortex-m0plus": None,
    "cortex-m3": None,
    "cortex-m4": "stm32f303",
    "cortex-m7": None,
    "cortex-m23": "saml11",
    "cortex-m33": "stm32l552",
    "rv32imc": "neorv32",
    "avr": "atmega1284p",
    "xmega": "atxmega128a1",
}
"""The built-in chip of each core of the fast engine. The others get the STM32F303's memory map."""
CORES = list(CHIPS)
SELECTION = [("cortex-m4", seed) for seed in range(4)] + [
    (core, 0) for core in ("cortex-m0", "rv32imc", "avr")
]
LEVELS = "-O2", "-Os", "-O1", "-O3", "-Os", "-O2", "-O0"
_FPUS = {"cortex-m4": "fpv4-sp-d16", "cortex-m33": "fpv5-sp-d16", "cortex-m7": "fpv5-d16"}
_IO = {"arm": 0x4000_0000, "riscv": riscv_programs.IO.address, "avr": 0x5000}
_STUB_ARGUMENTS = {"arm": (0, 1), "riscv": (10, 11), "avr": (24, 22)}


def _chip(core):
    if CHIPS[core]:
        return targets.load(CHIPS[core])
    chip = targets.load("stm32f303").model_dump()
    chip["compiler"]["flags"] = (f"-mcpu={core}", "-mthumb")
    return targets.Target.model_validate({**chip, "core": core, "bit_banding": None})


def _compiled(core, text, level):
    chip = _chip(core)
    flags = [level, "-std=gnu11", "-w", f"-DIO={_IO[chip.profile.family]:#x}"]
    if core in _FPUS:
        real = "double" if core == "cortex-m7" else "float"
        flags += [f"-mfpu={_FPUS[core]}", "-mfloat-abi=hard", f"-DREAL={real}"]
    with tempfile.TemporaryDirectory() as folder:
        path, program = Path(folder, "program.c"), Path(folder, "program.elf")
        path.write_text(text)
        command = [*link_command(chip, [path], program), *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return elf.load(program, chip)


def _with_peripherals(image, job, family):
    """Add a register that keeps its value, a constant one, an RNG, and the stub `random_bytes`."""
    io, size = _IO[family], 2 if family == "avr" else 4
    devices = Device(Span(io + 4, 4), 0x8421_C3A5), Device(Span(io + 8, 4), None)
    pointer, count = (Argument(Registers(first, size)) for first in _STUB_ARGUMENTS[family])
    stub = Stub(address_of(image, "random_bytes"), pointer, count, Registers(0, 0), 0)
    chip = replace(job.chip, io=(*job.chip.io, Span(io, 12)), devices=devices)
    return replace(job, chip=chip, stubs=(stub,))


@cache
def branchy_program(core, seed, steps=None):
    """Return the image, job and two stimuli of a random program.

    The stimuli have different inputs and starts. The golden run takes about `steps` steps, or by
    default 3,000 to 15,000. Of every four seeds, the first has all kinds of stage, and the others
    have a few kinds, which they repeat more often. The third also has peripherals, and the fourth
    an interrupt, which is a timer's except on AVR.
    """
    rng, family = random.Random(f"{core} {seed}"), _chip(core).profile.family
    has_peripherals, has_interrupt = seed % 4 == 2, seed % 4 == 3
    stages = [*STAGES.values(), *[FLOATING_POINT] * (core in _FPUS)]
    stages = rng.sample(stages, len(stages) if seed % 4 == 0 else 5)
    for stage in PERIPHERALS * has_peripherals:
        stages.insert(rng.randrange(len(stages)), stage)
    level = LEVELS[(seed + CORES.index(core)) % len(LEVELS)]
    image = _compiled(core, source(rng, family, stages, has_interrupt), level)
    job, between_stages = job_of(image, ends=["alarm"]), address_of(image, "another_stage")
    if has_peripherals:
        job = _with_peripherals(image, job, family)
    if has_interrupt and family == "avr":
        raised = tuple(Interrupt(between_stages, visit, 1) for visit in range(2, 30, 4))
        job = replace(job, interrupts=raised)
    inputs = {start: rng.randbytes(32) for start in ("zero", "random")}

    def stimuli_of(length):
        return [
            stimulus_of(image, start, seed, length=length.to_bytes(2, "little"), **{"in": data})
            for start, data in inputs.items()
        ]

    # A run with too many stages shows how many of them fit.
    goal = steps or rng.randrange(3000, 10_000)
    reference = Emulator(job, ReferenceEngine(job, 1))
    ends = np.flatnonzero(reference.trace(stimuli_of(goal // 40)[0]) == between_stages)
    length = min(int(np.searchsorted(ends, goal)), len(ends) - 1)
    stimuli = stimuli_of(length if steps else max(length, len(stages) - 1))
    # A low budget keeps the many timeouts cheap.
    longest = int(reference.golden(stimuli).runs["steps"].max())
    return image, replace(job, budget=2 * longest), stimuli


def workloads():
    """Yield a job and its stimuli for each family, and for each kind of program."""
    for core, seed in SELECTION:
        _, job, stimuli = branchy_program(core, seed)
        yield job, stimuli[:1]
