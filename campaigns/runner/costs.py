"""What each operation of a built-in firmware costs, for `faultlab cycles`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...analysis.inputs.seeded import own_seed, random_bytes
from ...analysis.models.ringlwe import RINGS
from ...contracts.job import Contents, Span, Variable
from ...emulator.image.cores import CORES
from ...firmware import hardened_variants
from ...firmware.ringlwe_variants import VARIANTS
from ..format.reader import CampaignFile
from ..format.schema import Campaign
from .engines import Engines
from .options import Options
from .plan.plan import Plan, make_plan

_OPERATIONS = {"keygen": ("a", "coins"), "encrypt": ("message", "coins"), "decrypt": ("coins",)}
"""Each runs after those before it, with these inputs random."""

_HARDENED = {
    "store_key": ("a",),
    "keygen": ("coins", "more_coins"),
    "encrypt": ("message", "coins", "more_coins"),
    "decrypt": (),
}

_STORED = ("pk", "sk", "c1", "c2")
NOT_HELD = {"keygen": ("c1", "c2"), "encrypt": ("sk",), "decrypt": ("pk",)}
"""The keys and ciphertext that an operation of Gaussian Ring-LWE neither reads nor writes."""


@dataclass(frozen=True)
class Cost:
    """In bytes, but for the cycles."""

    cycles: int
    cycles_are_exact: bool
    stack: int
    ram: int
    """The stack, and all of the firmware's variables but those in `NOT_HELD`."""
    flash: int
    """The firmware, less the functions that the operation does not enter."""
    unit: str = "cycles"
    """What `cycles` counts: "instructions" on a core with no timing."""


def costs(firmware: str, target: str, seed: int) -> dict[str, Cost]:
    operations = _HARDENED if firmware in hardened_variants.SOURCES else _OPERATIONS

    def measure(call: dict[str, object], inputs: Iterable[str], before: Iterable[str] = ()) -> Cost:
        campaign = {
            "target": target,
            "firmware": {"builtin": firmware},
            "setup": [{"function": name, "inputs": _random(operations[name])} for name in before],
            "call": {**call, "outputs": "coins", "starts": "zero"},
            "inputs": _random(inputs),
            "faults": [{"model": "skip"}],
        }
        name = str(call["function"])
        file = CampaignFile(name, Path(name), Campaign.model_validate(campaign))
        idle = NOT_HELD.get(name, _STORED) if firmware in VARIANTS else ()
        return _measure(make_plan(file, target, seed), idle)

    found = {
        name: measure({"function": name}, inputs, list(operations)[:number])
        for number, (name, inputs) in enumerate(operations.items())
        if name in _OPERATIONS
    }
    if firmware in VARIANTS:
        q = RINGS[VARIANTS[firmware].degree].q
        factors = [own_seed(seed, "mulmod", number) % q for number in range(2)]
        mulmod = measure({"function": "mulmod", "arguments": factors}, ())
        to_return = measure({"function": "nothing"}, ()).cycles
        found["mulmod"] = replace(mulmod, cycles=mulmod.cycles - to_return)
        found["ntt"] = measure({"function": "ntt"}, ["w"])
        found["sampler"] = measure({"function": "sampler"}, ["coins"])
    return found


def _random(names: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(names, "random")


def _measure(plan: Plan, idle: Iterable[str]) -> Cost:
    """The free RAM gets noise, twice over. The lowest byte that changes marks the stack."""
    start, size = plan.job.chip.ram[0]
    static = max(address + len(data) for address, data in plan.job.data) - start
    free = Span(start + static, size - static)
    noises = [random_bytes(free.size, attempt) for attempt in range(2)]
    first = plan.stimuli[0]
    stimuli = tuple(
        replace(first, inputs=(*first.inputs, Contents(free.address, noise))) for noise in noises
    )
    plan = replace(plan, job=replace(plan.job, outputs=(Variable("free", free),)), stimuli=stimuli)
    executor = Engines(plan, Options()).executor
    golden = executor.golden(stimuli)
    changed = golden.outputs[0] != np.frombuffer(b"".join(noises), np.uint8).reshape(2, -1)
    stack = free.size - int(np.flatnonzero(changed.any(axis=0)).min(initial=free.size))
    executed = np.unique(executor.trace(stimuli[0]))
    functions = {span for spans in plan.image.symbols.functions.values() for span in spans}
    unused = sum(
        span.size
        for span in functions
        if not np.any((executed >= span.address) & (executed < sum(span)))
    )
    flash = len(plan.job.flash.rstrip(b"\xff")) - unused
    core = CORES[plan.job.chip.core]
    exact, unit = core.cycles_are_exact, "cycles" if core.has_cycles else "instructions"
    held = static - sum(plan.image.symbols.variables[name][0].size for name in idle)
    return Cost(int(golden.runs["cycles"][0, 0]), exact, stack, held + stack, flash, unit)
