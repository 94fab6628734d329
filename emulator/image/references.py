"""Whether anything in the flash leads to an address."""

import numpy as np
from numpy.typing import NDArray

from .elf import Image

_Words = NDArray[np.int64]


def is_referenced(image: Image, address: int) -> bool:
    """By a call, a jump or a stored pointer. Data that looks like one counts too.

    A pointer that code puts together from two halves is not seen.
    """
    words = np.frombuffer(image.flash, "<u2").astype(np.int64)
    first, second = words[:-1], words[1:]
    if image.family == "avr":
        target = address // 2
        relative = np.arange(1, len(words)) + _signed(first & 0xFFF, 12)
        near = (first >> 13 == 0b110) & (relative % len(words) == target)
        return bool(np.any(near | (words[1:] == target & 0xFFFF)))
    sign = first >> 10 & 1
    high = (~(second >> 13 ^ sign) & 1) << 22 | (~(second >> 11 ^ sign) & 1) << 21
    forms = [
        (first >> 11 == 0b11100, _signed(first & 0x7FF, 11)),  # B
        (first >> 12 == 0b1101, _signed(first & 0xFF, 8)),  # B with a condition
        (
            (first >> 11 == 0b11110) & (second & 0x9000 == 0x9000),  # BL and B.W
            _signed(sign << 23 | high | (first & 0x3FF) << 11 | second & 0x7FF, 24),
        ),
    ]
    return (address | 1).to_bytes(4, "little") in image.flash or any(
        np.any(is_form & (start + 2 * (np.arange(len(first)) + offset) + 4 == address))
        for is_form, offset in forms
        for start in image.chip.flash_starts
    )


def _signed(values: _Words, bits: int) -> _Words:
    return values - (values >> bits - 1 << bits)
