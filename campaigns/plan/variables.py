"""Looks up variables and their parts: `state.count`, `key[3]`, `key[0:16]`, `check::wrong`."""

import re
from typing import NamedTuple

from ...contracts.errors import InputError
from ...contracts.job import Span, Variable
from ...emulator.image.debug import Local, Type
from ...emulator.image.elf import Image
from ..format.spelling import suggestion
from . import names

_BASE = re.compile(r"(?:([\w$]+)::)?([\w$]+)")
_SELECTOR = re.compile(r"\.(\w+)|\[\s*(\d{,12})\s*(?:(:)\s*(\d{,12})\s*)?\]")


class LocalPart(NamedTuple):
    """A range of bytes in one instance of a local variable or a parameter."""

    local: Local
    offset: int
    size: int


def variable(image: Image, place: str, name: str) -> Variable:
    """Return a variable that has a fixed address in RAM or in flash. A local is refused."""
    found = look_up(image, place, name)
    if not isinstance(found, Variable):
        raise InputError(f'{place} "{name}" is a local, which only [[faults]] can name.')
    return found


def in_ram(image: Image, place: str, name: str) -> Variable:
    found = variable(image, place, name)
    if not image.in_ram(found.span):
        raise InputError(f'{place} "{name}" is not in RAM, so it never changes. Is it const?')
    return found


def changeable(image: Image, place: str, name: str) -> Variable:
    """Return a variable in the RAM or in writable flash."""
    found = variable(image, place, name)
    return found if image.can_change(found.span) else in_ram(image, place, name)


def look_up(image: Image, place: str, name: str) -> Variable | list[LocalPart]:
    symbols = image.symbols.variables
    if name in symbols:
        return Variable(name, names.only(image, place, name, symbols[name]))
    if not (match := _BASE.match(name)):
        raise names.unknown(image, place, name, symbols)
    function, base, selectors = match[1], match[2], name[match.end() :]
    where = f'{place} "{name}"'
    renamed = [symbol for symbol in symbols if symbol.startswith(f"{base}.lto_priv")]
    if function is None and (
        spans := symbols.get(base) or [s for r in renamed for s in symbols[r]]
    ):
        address, size = names.only(image, place, base, spans)
        declared = image.debug.type_of(base)
        offset, size = _select(
            where, declared if declared and declared.size == size else None, size, selectors
        )
        return Variable(name, Span(address + offset, size))
    instances = image.debug.locals(base, function)
    parts = [
        LocalPart(each, *_select(where, each.type, each.type.size, selectors)) for each in instances
    ]
    statics = {
        Span(p.local.static_address + p.offset, p.size) for p in parts if p.local.static_address
    }
    if statics and all(part.local.static_address for part in parts):
        return Variable(name, names.only(image, place, name, sorted(statics)))
    if parts:
        return parts
    if name in image.symbols.functions:
        raise InputError(f"{where} is a function, but a variable is needed here.")
    if image.debug.type_of(base):
        raise InputError(f"{where} is in the source, but the compiler has removed it.")
    raise names.unknown(image, place, match[0], {*symbols, *image.debug.local_names()})


def _select(where: str, kind: Type | None, size: int, selectors: str) -> tuple[int, int]:
    """Return the offset and the size of the selected part. Without a type, indices count bytes."""
    offset = 0
    while selectors:
        if not (match := _SELECTOR.match(selectors)) or not any(match.groups()):
            raise InputError(
                f'{where} has "{selectors}" where .member, [n] or [from:to] is needed.'
            )
        selectors = selectors[match.end() :]
        if match[1]:
            inside, kind = _member(where, kind, match[1])
            offset, size = offset + inside, kind.size
            continue
        element = kind.element() if kind and kind.kind == "array" else None
        width = max(element.size, 1) if element else 1
        first = int(match[2] or 0)
        end = int(match[4] or size // width) if match[3] else first + 1
        if not first < end <= size // width:
            raise InputError(f"{where} is out of range: there are {size // width} elements.")
        offset, size, kind = (
            offset + first * width,
            (end - first) * width,
            None if match[3] else element,
        )
    return offset, size


def _member(where: str, kind: Type | None, name: str) -> tuple[int, Type]:
    if kind is None:
        raise InputError(
            f"{where} needs the variable's type. Build with -gdwarf-4, or use [from:to]."
        )
    try:
        return kind.member(name)
    except KeyError:
        raise InputError(
            f'{where}: there is no member "{name}".{suggestion(name, kind.member_names())}'
        ) from None
    except ValueError:
        raise InputError(
            f'{where}: "{name}" is a bit-field. Name its bytes with [from:to].'
        ) from None
