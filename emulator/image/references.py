"""Whether anything in the program leads to an address."""

import numpy as np
from numpy.typing import NDArray

from .elf import Image

_Words = NDArray[np.int64]


def is_referenced(image: Image, address: int) -> bool:
    """By a call, a jump or a stored pointer. Data that looks like one counts too.

    A pointer that code puts together from two halves is not seen.
    """
    if image.family == "avr":
        words = np.frombuffer(image.flash, "<u2").astype(np.int64)
        first, target = words[:-1], address // 2
        relative = np.arange(1, len(words)) + _signed(first & 0xFFF, 12)
        near = (first >> 13 == 0b110) & (relative % len(words) == target)
        return bool(np.any(near | (words[1:] == target & 0xFFFF)))
    pointer = (address | (not image.in_arm_state(address))).to_bytes(4, "little")
    pieces = [*((start, image.flash) for start in image.chip.flash_starts), *image.data]
    return any(
        pointer in code or address in _branch_targets(code, start, both=bool(image.states))
        for start, code in pieces
    )


def _branch_targets(code: bytes, start: int, *, both: bool) -> _Words:
    """With `both`, the core has the ARM state too."""
    words = np.frombuffer(code, "<u2", len(code) // 2).astype(np.int64)
    first, second = words[:-1], words[1:]
    here = start + 2 * np.arange(len(first))
    sign = first >> 10 & 1
    high = (~(second >> 13 ^ sign) & 1) << 22 | (~(second >> 11 ^ sign) & 1) << 21
    far = 2 * _signed(sign << 23 | high | (first & 0x3FF) << 11 | second & 0x7FF, 24)
    forms = [
        (first >> 11 == 0b11100, here + 4 + 2 * _signed(first & 0x7FF, 11)),  # B
        (first >> 12 == 0b1101, here + 4 + 2 * _signed(first & 0xFF, 8)),  # B with a condition
        ((first >> 11 == 0b11110) & (second & 0x9000 == 0x9000), here + 4 + far),  # BL and B.W
    ]
    if both:
        in_arm = here + 8 + 4 * _signed((second & 0xFF) << 16 | first, 24)
        forms += [
            ((first >> 11 == 0b11110) & (second & 0xD000 == 0xC000), (here + 4 & ~3) + far),  # BLX
            (second >> 9 & 7 == 5, in_arm + 2 * (second >> 8 == 0xFB)),  # B, BL and BLX
        ]
    return np.concatenate([targets[is_form] for is_form, targets in forms])


def _signed(values: _Words, bits: int) -> _Words:
    return values - (values >> bits - 1 << bits)
