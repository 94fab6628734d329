"""Looks up code by the name that a campaign uses, and describes addresses for messages."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from ...contracts.errors import InputError
from ...contracts.job import Function, Span
from ...emulator.image.elf import Image
from ...emulator.image.lines import SourceLine
from ..format.spelling import suggestion
from ..format.values import address_in

NO_DWARF = (
    'There is no DWARF for "{}", so any inlined copies of it were not found. Build with -gdwarf-4.'
)


class FunctionCopy(NamedTuple):
    """One copy of a function: the original, a compiler clone, or an inlined copy with no symbol."""

    symbol: str | None
    entry: int
    ranges: tuple[Span, ...]


def unknown(image: Image, place: str, name: str, known: Collection[str]) -> InputError:
    if not known:
        return InputError(
            f'{place} "{name}" is not in {image.name}. If that is stripped, add the name to'
            " [symbols], with its address and size."
        )
    return InputError(f'{place} "{name}" is not in {image.name}.{suggestion(name, known)}')


def only(image: Image, place: str, name: str, spans: list[Span]) -> Span:
    if len(spans) > 1:
        addresses = ", ".join(hex(span.address) for span in spans)
        raise InputError(
            f'{place} "{name}" is in {image.name} more than once: at {addresses}.'
            " Give the one that you mean a name in [symbols]."
        )
    return spans[0]


def copies(image: Image, place: str, name: str) -> list[FunctionCopy]:
    """Return every copy of a function. `name` can also be an address."""
    if (address := address_in(name)) is not None:
        if not image.code(address & ~1, 2):
            raise InputError(f"{place} {name} is not in the memory of {image.name}.")
        image.states.declare(Span(address, 0))
        return [FunctionCopy(name, image.linked(address & ~1), ())]
    found = [
        FunctionCopy(symbol, span.address, (span,))
        for span, symbol in image.symbols.copies(name).items()
    ]
    found += [
        FunctionCopy(None, inlined.entry, inlined.ranges) for inlined in image.debug.inlined(name)
    ]
    if found:
        return found
    if name in image.symbols.variables:
        raise InputError(f'{place} "{name}" is a variable, but a function is needed here.')
    known = {symbol.partition(".")[0] for symbol in image.symbols.functions}
    raise unknown(image, place, name, known | image.debug.function_names())


def may_hide_copies(image: Image, name: str) -> bool:
    """Return whether a function lacks DWARF, so that inlined copies of it cannot be found.

    A label in assembly has no size, and is never inlined.
    """
    return any(
        span.size and not image.lines.at(span.address) for span in image.symbols.copies(name)
    )


def function(image: Image, place: str, name: str) -> Function:
    """Return a function that can be called. A clone is refused, as it may take other arguments."""
    if name in image.symbols.functions:
        address = only(image, place, name, image.symbols.functions[name]).address
        return Function(name, address, in_arm_state=image.in_arm_state(address))
    found = copies(image, place, name)
    if found[0].symbol == name:
        return Function(name, found[0].entry, in_arm_state=image.in_arm_state(found[0].entry))
    forms = sorted({f'"{copy.symbol}"' if copy.symbol else "inlined copies" for copy in found})
    raise InputError(
        f'{place} "{name}" cannot be called: the compiler has left only {" and ".join(forms)}.'
        " Call a function that uses it, or keep it with -Wl,--undefined or the attribute used."
    )


def source_lines(image: Image, place: str, text: str) -> set[SourceLine]:
    """Return the source lines that match FILE:LINE, where FILE is the end of a path."""
    file, _, number = text.rpartition(":")
    if not file or not re.fullmatch(r"\s*\d{1,12}\s*", number):
        raise InputError(f'{place} "{text}" must be a file and a number, such as "pin.c:14".')
    if not (known := image.lines.all()):
        raise InputError(
            f"{place} needs line numbers, and {image.name} has none. Build it with -gdwarf-4."
        )
    parts = PurePosixPath(file).parts
    in_file = {line for line in known if PurePosixPath(line.path).parts[-len(parts) :] == parts}
    if not in_file:
        files = {PurePosixPath(line.path).name for line in known}
        raise InputError(f'{place} "{file}" is no source of {image.name}.{suggestion(file, files)}')
    if lines := {line for line in in_file if line.number == int(number)}:
        return lines
    nearest = min(sorted(in_file), key=lambda line: abs(line.number - int(number)))
    raise InputError(
        f'{place} "{text}" has no code. The nearest line with code is {nearest.number}.'
    )


def describe(image: Image, address: int) -> str:
    words = [hex(address)]
    if name := function_at(image, address):
        words.append(f"in {name}")
    if line := image.line_at(address):
        words.append(f"({PurePosixPath(line.path).name}:{line.number})")
    return " ".join(words)


def function_at(image: Image, address: int) -> str | None:
    """Return the name of the function that contains an address, or None.

    The name in the source is preferred to the symbol, because it is the same in every build.
    """
    address = image.linked(address)
    return image.debug.source_function(address) or image.symbols.function_at(address)
