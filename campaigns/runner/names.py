"""Looks up what a campaign names in its firmware. `place` is where the campaign says it."""

from collections.abc import Collection
from pathlib import PurePosixPath

from ...contracts.errors import InputError
from ...contracts.job import Function, Span, Variable
from ...emulator.image.elf import Image
from ...emulator.image.lines import SourceLine
from ..format.spelling import suggestion


def _unknown(image: Image, place: str, name: str, known: Collection[str]) -> InputError:
    symbols = image.symbols
    if not symbols.functions and not symbols.variables:
        return InputError(f'{place} "{name}" is not in {image.name}, which has no symbols.')
    if name in symbols.functions:
        return InputError(f'{place} "{name}" is a function, but a variable is needed here.')
    if name in symbols.variables:
        return InputError(f'{place} "{name}" is a variable, but a function is needed here.')
    return InputError(f'{place} "{name}" is not in {image.name}.{suggestion(name, known)}')


def _only(image: Image, place: str, name: str, spans: list[Span]) -> Span:
    if len(spans) > 1:
        addresses = ", ".join(hex(span.address) for span in spans)
        raise InputError(f'{place} "{name}" is in {image.name} more than once: at {addresses}.')
    return spans[0]


def variable(image: Image, place: str, name: str) -> Variable:
    if name not in image.symbols.variables:
        raise _unknown(image, place, name, image.symbols.variables)
    span = _only(image, place, name, image.symbols.variables[name])
    if not image.in_ram(span):
        raise InputError(f'{place} "{name}" is not in RAM, so it never changes. Is it const?')
    return Variable(name, span)


def function(image: Image, place: str, name: str) -> Function:
    """One to call. A clone will not do, as it may take other arguments."""
    if name not in image.symbols.functions:
        raise _unknown(image, place, name, image.symbols.functions)
    return Function(name, _only(image, place, name, image.symbols.functions[name]).address)


def copies(image: Image, place: str, name: str) -> list[Span]:
    """Every function of that name, with its clones."""
    if spans := image.symbols.copies(name):
        return spans
    known = {symbol.partition(".")[0] for symbol in image.symbols.functions}
    raise _unknown(image, place, name, known)


def source_lines(image: Image, place: str, text: str) -> set[SourceLine]:
    """`text` is FILE:LINE, where FILE is the end of a path."""
    file, _, number = text.rpartition(":")
    if not file or not number.strip().isdecimal():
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
    if name := image.symbols.function_at(address):
        words.append(f"in {name}")
    if line := image.lines.at(address):
        words.append(f"({PurePosixPath(line.path).name}:{line.number})")
    return " ".join(words)
