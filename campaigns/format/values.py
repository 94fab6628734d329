"""The kinds of value that several keys of a campaign share."""

import re
from typing import Annotated, TypeAlias, cast

from pydantic import BeforeValidator, Field

RANDOM = "random"
MOST_SEED = 2**63 - 1


def _hex(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError('must be hex bytes in quotes, such as "01ff"')
    groups = [group.removeprefix("0x") for group in re.split(r"[\s,:_]+", value.lower())]
    if wrong := re.search("[^0-9a-f]", "".join(groups)):
        raise ValueError(f'must be hex bytes, such as "01ff", but has "{wrong[0]}"')
    if any(len(group) % 2 for group in groups):
        raise ValueError("has an odd number of hex digits. Write two for each byte")
    return "".join(groups)


def _hex_or_random(value: object) -> str:
    return RANDOM if value == RANDOM else _hex(value)


def _address(value: object) -> object:
    if isinstance(value, str):
        if not re.fullmatch("0[xX][0-9a-fA-F]+", value):
            raise ValueError("must be a number, such as 0x8000124")
        return int(value, 16)
    return value


def _listed(value: object) -> list[object]:
    return cast(list[object], value) if isinstance(value, list) else [value]


Hex: TypeAlias = Annotated[str, BeforeValidator(_hex)]
"""Bytes in the order of their addresses, kept as plain lower-case hex."""
Input: TypeAlias = Annotated[str, BeforeValidator(_hex_or_random)]
Address: TypeAlias = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_address)]
Count: TypeAlias = Annotated[int, Field(ge=0)]
OneOrMore = BeforeValidator(_listed)
"""Takes a single value for a list of one."""
