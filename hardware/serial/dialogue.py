"""How one run goes over the serial line."""

from collections.abc import Callable
from typing import Protocol

from .link import Link, Request

NOMINAL_CLOCK = 7_372_800
"""Baud rates are given for this clock, and scale with the real one."""

Fire = Callable[[Request], bytes]
"""Sends the request that raises the trigger, with the scope armed, and gives the reply."""


class Dialogue(Protocol):
    """The call on one stimulus."""

    @property
    def needs_reset(self) -> bool:
        """Whether an earlier run can leave something behind that it does not set right."""
        ...

    def run(self, link: Link, fire: Fire) -> bytes:
        """The outputs, end to end."""
        ...
