"""The dialogue with a user's own firmware."""

from collections.abc import Sequence
from dataclasses import dataclass

from .dialogue import Fire
from .link import Link, Request


@dataclass(frozen=True)
class Commands:
    requests: Sequence[Request]
    triggering: int
    """The index of the one that raises the trigger."""
    outputs: Sequence[slice]
    """Where each lies in the replies, end to end."""
    needs_reset: bool = True

    def run(self, link: Link, fire: Fire) -> bytes:
        replies = b"".join(
            fire(request) if index == self.triggering else link.ask(request)
            for index, request in enumerate(self.requests)
        )
        return b"".join(replies[part] for part in self.outputs)
