"""Makes faults, runs them on both engines, and compares."""

import numpy as np

from faultlab.contracts.faults import ANYWHERE, STRIKE, Effect, Space
from faultlab.emulator.executor import Emulator
from faultlab.emulator.fast.engine import FAST_CORES, FastEngine
from faultlab.emulator.image.cores import CORES
from faultlab.emulator.reference.engine import ReferenceEngine

FAST_TARGETS = ["stm32f071", "atmega1284p", "atxmega128a1"]
ENGINES = {"fast": FastEngine, "reference": ReferenceEngine}


def emulators(job):
    """Each engine that has the job's core, the reference engine last."""
    names = ENGINES if job.chip.core in FAST_CORES else ["reference"]
    return [Emulator(job, ENGINES[name](job, 2)) for name in names]


def skips(trace):
    faults = np.zeros((len(trace), 1), STRIKE)
    seen = {}
    for step, address in enumerate(trace.tolist()):
        seen[address] = seen.get(address, 0) + 1
        faults[step, 0] = (address, seen[address], Effect.SKIP, 0, 0, 0, 0, 0)
    return faults


def setting(job, register, value, address, visit=1):
    """A strike that gives a register a value."""
    core = CORES[job.chip.core]
    number = core.number(register)
    bits = core.registers[number].bits
    return (address, visit, Effect.RANDOM, Space.REGISTER, number, 0, bits, value)


def faults_of(*strikes):
    """One fault."""
    return np.array([list(strikes)], STRIKE)


def wild_faults(job, trace, count, rng):
    """Any effect on any register or variable. A tenth have a second strike."""
    core = CORES[job.chip.core]
    faults = np.zeros((count, 2), STRIKE)
    faults[:] = skips(trace)[np.sort(rng.integers(len(trace), size=count))]
    for strikes in faults.T:
        kind = rng.choice(3, count, p=[0.25, 0.55, 0.2])
        in_register, in_memory = kind == 1, kind == 2
        strikes["space"] = kind
        strikes["effect"] = np.where(kind, rng.choice([2, 3, 3], count), Effect.SKIP)
        numbers = rng.integers(len(core.registers), size=count)
        numbers[rng.random(count) < 0.08] = core.number("pc")
        numbers[rng.random(count) < 0.04] = core.number("sp")
        spans = np.array(job.variables)[rng.integers(len(job.variables), size=count)]
        offsets = rng.integers(spans[:, 1])
        lengths = np.where(rng.random(count) < 0.8, 1, spans[:, 1] - offsets)
        strikes["location"] = np.where(in_register, numbers, (spans[:, 0] + offsets) * in_memory)
        strikes["length"] = lengths * in_memory
        bits = np.where(in_register, np.array([r.bits for r in core.registers])[numbers], 0xFF)
        part = rng.choice([0xFFFF_FFFF, 0xFF, 0x3FF, 0xF, *(1 << np.arange(8))], count)
        strikes["mask"] = bits & np.where(rng.random(count) < 0.3, 0xFFFF_FFFF, part)
        strikes["noise"] = rng.integers(2**64, size=count, dtype=np.uint64)
    second = faults[:, 1]
    second["address"][rng.random(count) < 0.5] = ANYWHERE
    second["visit"] = np.where(second["address"] == ANYWHERE, rng.integers(1, 99, count), 1)
    second[rng.random(count) < 0.9] = np.zeros((), STRIKE)
    return faults


def differing(first, second):
    """Fault by stimulus."""
    wrong = (first.outputs != second.outputs).any(axis=2)
    for field in ("end", "address", "steps", "cycles"):
        wrong |= first.runs[field] != second.runs[field]
    return wrong


def agreed(job, faults, stimuli):
    """The observations of the first engine, once all have given the same."""
    *others, reference = emulators(job)
    expected = reference.run(faults, stimuli)
    for emulator in others:
        found = emulator.run(faults, stimuli)
        wrong = np.argwhere(differing(found, expected))
        assert not len(wrong), f"{len(wrong)} runs differ:\n" + "\n".join(
            f"{faults[f].tolist()}: {found.runs[f, s]}, not {expected.runs[f, s]}; outputs differ"
            f" at {np.flatnonzero(found.outputs[f, s] != expected.outputs[f, s])[:8]}"
            for f, s in wrong[:12]
        )
        return found
    return expected
