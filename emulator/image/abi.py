"""Where GCC passes integers and pointers: the AAPCS on ARM, and avr-gcc's convention."""

from collections.abc import Sequence

from ...contracts.job import Function, Registers

WORD = {"arm": 4, "avr": 2}
"""The size of an `int`, and of a pointer."""


def argument_places(
    family: str, sizes: Sequence[int], *, variadic: bool = False
) -> list[Registers | int]:
    """For each argument its registers, or its offset among those on the stack."""
    places: list[Registers | int] = []
    free, stack = (0, 0) if family == "arm" else (0 if variadic else 26, 0)
    for size in sizes:
        if family == "arm":
            words = -(-size // 4)
            first, offset = free + free % words, stack + stack % (4 * words)
            fits, free, end = first + words <= 4, first + words, offset + 4 * words
        else:
            first, offset = free - size - size % 2, stack
            fits, free, end = first >= 8, first, offset + size
        places.append(Registers(first, size) if fits else offset)
        stack = stack if fits else end
    return places


def result_place(family: str, size: int) -> Registers:
    if family == "arm":
        return Registers(0, size)
    return Registers(24 if size <= 2 else 22 if size <= 4 else 18, size)


def with_arguments(
    family: str, function: Function, arguments: Sequence[tuple[int, int]], *, variadic: bool = False
) -> Function:
    """Each argument is a value and its size."""
    registers: list[tuple[int, int]] = []
    stack, width = bytearray(), 4 if family == "arm" else 1
    places = argument_places(family, [size for _, size in arguments], variadic=variadic)
    for (value, size), place in zip(arguments, places, strict=True):
        size += -size % width  # ARM's callers extend a small value to a word.
        data = (value % 256**size).to_bytes(size, "little")
        if isinstance(place, Registers):
            words = (
                int.from_bytes(data[at : at + width], "little") for at in range(0, size, width)
            )
            registers += enumerate(words, place.first)
        else:
            stack += bytes(place - len(stack)) + data
    if family == "arm":
        stack += bytes(-len(stack) % 8)
    return function._replace(registers=tuple(registers), stack=bytes(stack))
