"""What to run, and with which inputs. Nothing here refers to a file."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

StartState = Literal["zero", "random"]


class Span(NamedTuple):
    """Bytes of the data address space."""

    address: int
    size: int


class Contents(NamedTuple):
    address: int
    data: bytes


class Variable(NamedTuple):
    name: str
    span: Span


class Function(NamedTuple):
    name: str
    address: int


@dataclass(frozen=True)
class Chip:
    core: str
    flash_starts: tuple[int, ...]
    """Each address at which the flash appears."""
    ram: tuple[Span, ...]
    """The stack is at the top of the first."""
    io: tuple[Span, ...]
    """Registers with no device behind them: plain memory that is zero from every start."""


@dataclass(frozen=True)
class Job:
    chip: Chip
    flash: bytes
    data: tuple[Contents, ...]
    """`.data` and `.bss`."""
    variables: tuple[Span, ...]
    """Every variable in RAM. It helps the fast engine find tables, and changes no result."""
    setup: tuple[Function, ...]
    entry: Function
    outputs: tuple[Variable, ...]
    ends: tuple[Function, ...] = ()
    headroom: int = 0
    budget: int | None = None


@dataclass(frozen=True)
class Stimulus:
    start: StartState
    seed: int
    """Of the noise in a random start."""
    inputs: tuple[Contents, ...]
    setup_inputs: tuple[tuple[Contents, ...], ...] = ()
    """One tuple for each set-up call."""
