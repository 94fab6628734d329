"""Each core's registers, and how a function is called on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...contracts.job import Job

ARM_RETURN_ADDRESS = 0x0FFF_FFFE
PAGE = 1024
"""Unicorn maps memory in pieces of this size."""
_AVR_TWO_BYTE_PC = 0x2_0000
"""The largest flash that a two-byte return address covers."""


@dataclass(frozen=True)
class Register:
    name: str
    bits: int
    """The bits that it has."""


@dataclass(frozen=True)
class Core:
    family: Literal["arm", "avr"]
    registers: tuple[Register, ...]
    """Both engines number them in this order."""
    general: int
    """How many of them are general-purpose registers or SP."""
    cycles_are_exact: bool = True
    has_cycles: bool = True
    """If not, its costs are counted in instructions."""
    has_fast_engine: bool = True
    has_cache: bool = False
    vectors: Mapping[str, range] = field(default_factory=dict[str, range])
    """Registers that are made of several of `registers`, by their numbers."""

    def number(self, name: str) -> int:
        return [register.name for register in self.registers].index(name)


_ARM = (
    *(Register(f"r{number}", 0xFFFF_FFFF) for number in range(13)),
    Register("sp", 0xFFFF_FFFC),
    Register("lr", 0xFFFF_FFFF),
    Register("pc", 0xFFFF_FFFE),
)
_AVR = (
    *(Register(f"r{number}", 0xFF) for number in range(32)),
    Register("sp", 0xFFFF),
    Register("pc", 0x1_FFFE),
    Register("sreg", 0xFF),
)
_XMEGA = (*_AVR[:-2], Register("pc", 0x3_FFFE), _AVR[-1])
_FLOATING = tuple(Register(f"s{number}", 0xFFFF_FFFF) for number in range(32))
_UPPER_NEON = tuple(Register(f"d{16 + n // 2}[{n % 2}]", 0xFFFF_FFFF) for n in range(32))
_S0 = len(_ARM) + 1
_A9 = Core(
    "arm",
    (
        *(Register("sp", 0xFFFF_FFFF) if register.name == "sp" else register for register in _ARM),
        Register("apsr", 0xF80F_0000),
        *_FLOATING,
        *_UPPER_NEON,
    ),
    15,
    cycles_are_exact=False,
    has_cycles=False,
    has_fast_engine=False,
    has_cache=True,
    vectors={
        f"{letter}{number}": range(_S0 + words * number, _S0 + words * (number + 1))
        for letter, words in (("d", 2), ("q", 4))
        for number in range(64 // words)
    },
)

CORES = {
    "cortex-m0": Core("arm", (*_ARM, Register("apsr", 0xF000_0000)), 15),
    "cortex-m4": Core("arm", (*_ARM, Register("apsr", 0xF80F_0000), *_FLOATING), 15, False),
    "cortex-a9": _A9,
    "avr": Core("avr", _AVR, 33),
    "xmega": Core("avr", _XMEGA, 33),
}


def avr_pc_bytes(flash_size: int) -> int:
    return 3 if flash_size > _AVR_TWO_BYTE_PC else 2


def return_address(job: Job) -> int:
    """Where a call returns to: an unmapped address on ARM, the last word of the flash on AVR."""
    return ARM_RETURN_ADDRESS if CORES[job.chip.core].family == "arm" else len(job.flash) - 2
