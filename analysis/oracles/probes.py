"""A staged oracle is made of probes, so that one which fires with no fault can be set aside."""

from collections.abc import Callable
from typing import NamedTuple

from .stages import Examination


class Probe(NamedTuple):
    name: str
    test: Callable[[Examination], None]
    """Convicts the faults that it finds exploitable."""
    control: Callable[[Examination], None]
    """The same test on inputs that leak with no fault. It must convict, or the probe is blind."""


class StagedOracle(NamedTuple):
    outputs: tuple[str, ...]
    """What an attacker sees. A fault that changes none of them is no suspect."""
    probes: tuple[Probe, ...]
    secrets: tuple[str, ...] = ()
    """Further outputs that it reads, which no attacker sees."""
