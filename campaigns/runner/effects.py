"""What one `[[faults]]` table does at each of its sites."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...contracts.errors import InputError
from ...contracts.faults import Effect, Space
from ...contracts.job import Variable
from ...emulator.image.cores import CORES, Core
from ...emulator.image.elf import Image
from ..format.schema import FaultSet
from ..format.spelling import suggestion
from . import names

_WIDTHS = {"bit": 1, "byte": 8}
_ARM_ALIASES = {
    "sb": "r9",
    "sl": "r10",
    "fp": "r11",
    "ip": "r12",
    "r13": "sp",
    "r14": "lr",
    "r15": "pc",
}


@dataclass(frozen=True)
class Action:
    """A strike less its site, and its description: `width` bits of `target` from `bit` up."""

    effect: Effect
    space: Space = Space.NONE
    location: int = 0
    length: int = 0
    mask: int = 0
    target: str | None = None
    bit: int | None = None
    width: int | None = None


def actions(image: Image, place: str, faults: FaultSet) -> list[Action]:
    effect = Effect[faults.model.upper()]
    if effect == Effect.SKIP:
        return [Action(effect)]
    core, width = CORES[image.chip.core], _WIDTHS.get(faults.each or "")
    found: list[Action] = []
    for name in faults.registers:
        for number in _register_numbers(core, f"{place} register", name):
            found += _on_register(effect, core, number, width)
    for name in faults.variables:
        found += _on_variable(effect, names.variable(image, f"{place} variable", name), width)
    return list(dict.fromkeys(found))


def _register_numbers(core: Core, place: str, name: str) -> range | list[int]:
    known = [register.name for register in core.registers]
    plain = _ARM_ALIASES.get(name.lower(), name.lower()) if core.family == "arm" else name.lower()
    if plain == "all":
        return range(core.general)
    if plain not in known:
        raise InputError(
            f'{place} "{name}" is not on this core.{suggestion(name, [*known, "all"])}'
        )
    return [known.index(plain)]


def _on_register(effect: Effect, core: Core, number: int, width: int | None) -> Iterator[Action]:
    register = core.registers[number]
    width = width or register.bits.bit_length()
    for bit in range(0, register.bits.bit_length(), width):
        if mask := ((1 << width) - 1) << bit & register.bits:
            yield Action(effect, Space.REGISTER, number, 0, mask, register.name, bit, width)


def _on_variable(effect: Effect, variable: Variable, width: int | None) -> Iterator[Action]:
    name, (address, size) = variable
    width = width or 8 * size
    for bit in range(0, 8 * size, width):
        mask = 1 << bit % 8 if width == 1 else 0xFF
        yield Action(
            effect, Space.MEMORY, address + bit // 8, -(-width // 8), mask, name, bit, width
        )
