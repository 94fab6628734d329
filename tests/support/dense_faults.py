"""Dense lists of random faults, for each fault model.

The fast engine uses its lanes only where many faults are close together, so each list covers a few
windows of consecutive steps.
"""

import numpy as np

from faultlab.contracts.faults import Effect, Space

from .engines import skips

_BUSY_REGISTERS = {"arm": range(8), "riscv": range(8, 18), "avr": range(18, 32)}
"""The registers that the compiler uses most."""


def _values(injections, rng, bits):
    """Give each injection a random effect on all of `bits`, or on one of the lowest eight."""
    count, effects = len(injections), [Effect.ZERO, Effect.ONES, Effect.FLIP, Effect.RANDOM]
    effect = injections["effect"] = rng.choice(effects, count)
    injections["mask"] = np.where(
        effect == Effect.FLIP, bits & 1 << rng.integers(8, size=count), bits
    )
    injections["noise"] = rng.integers(2**64, size=count, dtype=np.uint64)


def _skip(injections, image, job, rng):
    injections["effect"], injections["length"] = Effect.SKIP, 1


def _long_skip(injections, image, job, rng):
    injections["effect"], injections["length"] = Effect.SKIP, rng.integers(2, 9, len(injections))


def _invert(injections, image, job, rng):
    injections["effect"] = Effect.INVERT


def _on_registers(injections, image, space, numbers, rng):
    injections["space"], injections["location"], injections["length"] = space, numbers, 1
    bits = np.array([register.bits for register in image.arch.registers])[numbers]
    _values(injections, rng, bits)
    injections["mask"] = np.where(injections["mask"], injections["mask"], bits)


def _register(injections, image, job, rng):
    core, count = image.arch, len(injections)
    busy = rng.choice(_BUSY_REGISTERS[core.profile.family], count)
    numbers = np.where(rng.random(count) < 0.8, busy, rng.integers(len(core.registers), size=count))
    _on_registers(injections, image, Space.REGISTER, numbers, rng)


def _result(injections, image, job, rng):
    written = [image.inspect(address).registers for address in injections["address"].tolist()]
    _on_registers(injections, image, Space.RESULT, [rng.choice(each) for each in written], rng)


def _memory(injections, image, job, rng):
    """Fault variables, and in a quarter of the faults the top of the stack."""
    core, count = image.arch, len(injections)
    cells = [
        (span.address + offset, span.size - offset)
        for span in job.variables
        for offset in range(span.size)
    ]
    addresses, room = rng.choice(cells, count).T
    on_stack = rng.random(count) < 0.25
    injections["space"] = np.where(on_stack, Space.FRAME, Space.MEMORY)
    injections["base"] = np.where(on_stack, core.number("sp"), 0)
    injections["location"] = np.where(on_stack, rng.integers(16, size=count), addresses)
    injections["length"] = np.minimum(rng.choice([1, 1, 2, 4], count), room)
    _values(injections, rng, 0xFF)


def _stored(injections, image, job, rng):
    sizes = [sum(image.inspect(address).stores) for address in injections["address"].tolist()]
    injections["space"], injections["location"] = Space.STORED, rng.integers(sizes)
    injections["length"] = rng.integers(sizes - injections["location"]) + 1
    _values(injections, rng, 0xFF)


def _instruction(injections, image, job, rng):
    injections["space"], injections["effect"] = Space.INSTRUCTION, Effect.FLIP
    sizes = np.array([image.inspect(address).size for address in injections["address"].tolist()])
    injections["mask"] = 1 << rng.integers(8 * sizes)


def _mixed(injections, image, job, rng):
    kinds = rng.integers(4, size=len(injections))
    for kind, model in enumerate((_skip, _invert, _register, _memory)):
        some = injections[kinds == kind]
        model(some, image, job, rng)
        injections[kinds == kind] = some


def _permanent(injections, image, job, rng):
    _mixed(injections, image, job, rng)
    effect, space = injections["effect"], injections["space"]
    effect[effect == Effect.INVERT], effect[effect == Effect.FLIP] = Effect.SKIP, Effect.RANDOM
    pc = image.arch.number("pc")
    is_pc = (space == Space.REGISTER) & (injections["location"] == pc)
    injections["permanent"] = ~is_pc & (space != Space.FRAME)


MODELS = {
    "skip": (1, _skip),
    "long skip": (1, _long_skip),
    "invert": (1, _invert),
    "register": (4, _register),
    "memory": (4, _memory),
    "result": (2, _result),
    "stored": (2, _stored),
    "instruction": (4, _instruction),
    "permanent": (1, _permanent),
    "double skip": (2, _skip, _skip),
    "double": (2, _mixed, _mixed),
}
"""For each fault model, the number of faults at each step and the maker of each injection."""

_NEEDS = {"invert": "branches", "result": "registers", "stored": "stores"}
"""The models that apply only to some instructions, and the field of `Instruction` that tells."""


def dense_faults(image, job, trace, model, count, rng, windows=2):
    """Return up to `count` faults of one model, in windows of consecutive steps.

    The first window is in the first quarter of the run, so that its faults have far to go.
    """
    each, *makers = MODELS[model]
    locations = skips(trace)[~np.isin(trace, [stub.address for stub in job.stubs])]
    if field := _NEEDS.get(model):
        fitting = [at for at in set(trace.tolist()) if getattr(image.inspect(at), field)]
        locations = locations[np.isin(locations["address"][:, 0], fitting)]
    width = min(count // (each * windows), len(locations) // 2)
    limits = [len(locations) // 4] + [len(locations) - width] * (windows - 1)
    steps = np.unique(rng.integers(limits)[:, np.newaxis] + np.arange(width))
    faults = np.repeat(locations[np.repeat(steps, each)], len(makers), axis=1)
    for injections, maker in zip(faults.T, makers, strict=True):
        maker(injections, image, job, rng)
    later = faults[:, 1:]
    later["address"], later["visit"] = 0, rng.choice([1, 1, 2, 2, 3, 9, 70, 900], later.shape)
    return faults
