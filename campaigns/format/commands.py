"""An `[[on_bench.commands]]` table: one SimpleSerial command of a user's own firmware."""

from typing import Annotated

from pydantic import Field

from .values import Names, Table


class Command(Table):
    command: Annotated[str, Field(pattern="^[\x01-\x7e]$")]
    """Its letter."""
    subcommand: Annotated[int, Field(ge=0, le=255)] = 0
    """Only SimpleSerial 2.1 has one."""
    send: Names = []
    """The variables or buffers that make its payload, end to end, as the call finds them."""
    receive: Names = []
    """The outputs that make its reply, end to end."""
    trigger: bool = False
    """Whether it is the one that raises the trigger and makes the call."""
