"""What each operation of a built-in firmware costs, for `faultlab cycles`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...analysis.inputs.seeded import random_bytes
from ...contracts.job import Contents, Span, Variable
from ...emulator.image.cores import CORES
from ..format.reader import CampaignFile
from ..format.schema import Campaign
from .engines import Engines
from .options import Options
from .plan.plan import Plan, make_plan

_OPERATIONS = {"keygen": ("a", "coins"), "encrypt": ("message", "coins"), "decrypt": ("coins",)}
"""Each runs after those before it, with these inputs random."""


@dataclass(frozen=True)
class Cost:
    """In bytes, but for the cycles."""

    cycles: int
    cycles_are_exact: bool
    stack: int
    ram: int
    """The stack, and all of the firmware's variables."""
    flash: int
    """The firmware, less the functions that the operation does not enter."""


def costs(firmware: str, target: str, seed: int) -> dict[str, Cost]:
    calls = [
        {"function": name, "inputs": dict.fromkeys(inputs, "random")}
        for name, inputs in _OPERATIONS.items()
    ]
    found: dict[str, Cost] = {}
    for number, (name, call) in enumerate(zip(_OPERATIONS, calls, strict=True)):
        campaign = {
            "target": target,
            "firmware": {"builtin": firmware},
            "setup": calls[:number],
            "call": {"function": name, "outputs": "coins", "starts": "zero"},
            "inputs": call["inputs"],
            "faults": [{"model": "skip"}],
        }
        file = CampaignFile(name, Path(name), Campaign.model_validate(campaign))
        found[name] = _measure(make_plan(file, target, seed))
    return found


def _measure(plan: Plan) -> Cost:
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
    stack = free.size - int(np.argmax(changed.any(axis=0)))
    executed = np.unique(executor.trace(stimuli[0]))
    functions = {span for spans in plan.image.symbols.functions.values() for span in spans}
    unused = sum(
        span.size
        for span in functions
        if not np.any((executed >= span.address) & (executed < sum(span)))
    )
    flash = len(plan.job.flash.rstrip(b"\xff")) - unused
    exact = CORES[plan.job.chip.core].cycles_are_exact
    return Cost(int(golden.runs["cycles"][0, 0]), exact, stack, static + stack, flash)
