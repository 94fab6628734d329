"""Finds where code has moved the frame's register and `.debug_frame` does not say so.

GCC describes no epilogue for AVR or ARMv6-M. On AVR it also moves Y for a moment to reach a slot
more than 63 bytes away. Each function maps the address of an instruction to how far the register
has moved by then, or to None if it is of no use there. Other addresses are as described.
"""

from collections.abc import Container, Iterator
from typing import TypeAlias

Drift: TypeAlias = dict[int, int | None]

ARM_SP, AVR_Y, AVR_SP = 13, 28, 32


def _halfword(code: bytes, offset: int) -> int:
    return int.from_bytes(code[offset : offset + 2], "little")


def _avr_instructions(code: bytes, start: int) -> Iterator[tuple[int, int]]:
    offset = 0
    while offset < len(code):
        word = _halfword(code, offset)
        yield start + offset, word
        offset += 4 if word & 0xFC0F == 0x9000 or word & 0xFE0C == 0x940C else 2


def _avr_leaves(word: int) -> bool:
    """RET, RETI, IJMP, EIJMP, JMP or RJMP."""
    return word & 0xFFEF in (0x9508, 0x9409) or word & 0xFE0E == 0x940C or word >> 12 == 0xC


def of_avr_y(code: bytes, start: int) -> Drift:
    """`code` begins after the prologue."""
    drift: Drift = {}
    moved, popped = 0, False
    for address, word in _avr_instructions(code, start):
        byte, small = word >> 4 & 0xF0 | word & 0xF, word >> 2 & 0x30 | word & 0xF
        awaits_carry = word & 0xF0F0 == 0x40D0 or word in (0x09D1, 0x1DD1)
        if popped or awaits_carry:
            drift[address] = None
        elif moved:
            drift[address] = moved
        if word & 0xFE30 == 0x9620:  # ADIW or SBIW
            moved += -small if word & 0x100 else small
        elif word & 0xF0F0 == 0x50C0:  # SUBI r28
            moved -= byte
        elif word & 0xE0F0 == 0x40D0:  # SBCI or SUBI r29
            moved -= byte << 8
        elif word in (0x95D3, 0x95DA):  # INC or DEC r29
            moved += 0x100 if word == 0x95D3 else -0x100
        elif word & 0xFFEF == 0x91CF:  # POP r28 or r29
            popped = True
        elif _avr_leaves(word):
            moved, popped = 0, False
        moved = (moved + 0x8000) % 0x1_0000 - 0x8000
    return drift


def of_avr_sp(code: bytes, start: int, described: Container[int]) -> Drift:
    drift: Drift = {}
    moved = False
    for address, word in _avr_instructions(code, start):
        if moved := moved and address not in described:
            drift[address] = None
        # PUSH or POP, RCALL to the next instruction, or OUT to SPL or SPH.
        if word & 0xFC0F == 0x900F or word == 0xD000 or word & 0xFE0F in (0xBE0D, 0xBE0E):
            moved = True
        elif _avr_leaves(word):
            moved = False
    return drift


def of_thumb(code: bytes, start: int, described: Container[int], register: int) -> Drift:
    drift: Drift = {}
    literals: set[int] = set()
    moved, address = False, start
    while address < start + len(code):
        if address in literals:
            address += 4
            continue
        word = _halfword(code, address - start)
        if moved := moved and address not in described:
            drift[address] = None
        if word >> 11 == 0x09:  # LDR from the literal pool
            literals.add((address + 4 & ~3) + 4 * (word & 0xFF))
        elif word >> 8 == 0xBD or word & 0xFF80 == 0x4700 or word >> 11 == 0x1C:  # POP pc, BX, B
            moved = False
        elif word >> 8 == 0xBC:  # POP
            moved |= register == ARM_SP or bool((word & 0xFF) >> register & 1)
        elif word & 0xFF80 == 0xB000 or word & 0xFF87 == 0x4485:  # ADD sp
            moved |= register == ARM_SP
        address += 4 if word >> 11 > 0x1C else 2
    return drift
