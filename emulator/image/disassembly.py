"""Instructions as text: capstone for ARM, and binutils for AVR, which capstone lacks."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from typing import Protocol, cast

import capstone  # pyright: ignore[reportMissingTypeStubs]

from . import cortex_a
from .cores import CORES
from .elf import Image

_AVR_OBJDUMP = "avr-objdump"
_AVR_SLOT = 8
"""Bytes given to each instruction, so that one with two words cannot shift the next."""
_AVR_LINE = re.compile(r"^ *([0-9a-f]+):\t[^\t]*\t([^;\n]*)", re.MULTILINE)


class _Capstone(Protocol):
    def disasm_lite(
        self, code: bytes, offset: int, count: int
    ) -> Iterable[tuple[int, int, str, str]]: ...


def disassemble(image: Image, addresses: Iterable[int]) -> dict[int, str]:
    """An instruction that cannot be shown as text is shown as its first 16 bits."""
    code = {address: image.code(address, 4) for address in addresses}
    if image.states:
        text = {address: cortex_a.text(image, address) for address in code}
    else:
        text = _thumb(code) if CORES[image.chip.core].family == "arm" else _avr(code)
    return {
        address: text.get(address) or f".short {int.from_bytes(data[:2], 'little'):#06x}"
        for address, data in code.items()
    }


def is_call(image: Image, address: int) -> bool:
    if image.states and image.states.at(address) != "thumb":
        return cortex_a.is_call(image, address)
    code = image.code(address, 4)
    first, second = int.from_bytes(code[:2], "little"), int.from_bytes(code[2:], "little")
    if CORES[image.chip.core].family == "arm":
        return first & 0xFF80 == 0x4780 or (first >> 11 == 0x1E and second >> 14 == 3)
    return first >> 12 == 0xD or first & 0xFE0E == 0x940E or first & 0xFFEF == 0x9509


def it_length(image: Image, address: int) -> int:
    """How many instructions an IT instruction makes conditional; 0 for any other."""
    opcode = int.from_bytes(image.code(address, 2), "little")
    mask = opcode & 0xF
    has_it = image.chip.core in ("cortex-m4", "cortex-a9") and not image.in_arm_state(address)
    is_it = has_it and opcode >> 8 == 0xBF and mask
    return 5 - (mask & -mask).bit_length() if is_it and opcode & 0xE0 != 0xE0 else 0


def _thumb(code: dict[int, bytes]) -> dict[int, str]:
    mode = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
    # An engine carries an IT instruction's conditions over to what it is given next.
    engines = (cast(_Capstone, capstone.Cs(capstone.CS_ARCH_ARM, mode)) for _ in code)
    return {
        address: f"{mnemonic} {operands}".strip()
        for engine, (address, data) in zip(engines, code.items(), strict=True)
        for _, _, mnemonic, operands in engine.disasm_lite(data, address, 1)
    }


def _avr(code: dict[int, bytes]) -> dict[int, str]:
    if not code or shutil.which(_AVR_OBJDUMP) is None:
        return {}
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"".join(data.ljust(_AVR_SLOT, b"\0") for data in code.values()))
        file.flush()
        command = [_AVR_OBJDUMP, "-D", "-z", "-b", "binary", "-m", "avr:106", file.name]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    by_offset = {int(at, 16): " ".join(text.split()) for at, text in _AVR_LINE.findall(listing)}
    return {address: by_offset[index * _AVR_SLOT] for index, address in enumerate(code)}
