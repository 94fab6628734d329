"""What an instruction does, as the fast engine's decoder sees it, or capstone on a Cortex-A9."""

import struct
from typing import NamedTuple

from ..image import cortex_a
from ..image.elf import Image
from . import _core  # pyright: ignore[reportMissingModuleSource]


class Instruction(NamedTuple):
    size: int
    known: bool
    """If not, only its size is."""
    branches: bool
    """On a condition of its own."""
    jumps: bool
    registers: list[int]
    """Those that it writes, by number."""
    stores: list[int]
    """The width of each, in bytes."""


def inspect(image: Image, address: int) -> Instruction:
    if image.states:
        return Instruction(*cortex_a.inspect(image.code(address, 4), image.in_arm_state(address)))
    return inspect_code(image.chip.core, len(image.flash), image.code(address, 4))


def inspect_code(core: str, flash_size: int, code: bytes) -> Instruction:
    first, second = struct.unpack("<2H", code.ljust(4, b"\xff"))
    return Instruction(*_core.inspect(core, flash_size, (first, second)))
