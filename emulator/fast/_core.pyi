from collections.abc import Callable, Sequence

_Spans = Sequence[tuple[int, int]]

class Core:
    """A chip with its firmware. `ram` lists the writable regions, the main one first."""

    def __init__(
        self,
        core: str,
        flash: bytes,
        flash_starts: Sequence[int],
        ram: _Spans,
        return_address: int,
        ends: Sequence[int],
        threads: int,
    ) -> None: ...

class Call:
    """Runs a call with no fault. `inputs` and `variables` are hints, and change no result."""

    def __init__(
        self,
        core: Core,
        registers: Sequence[int],
        ram: bytes,
        outputs: _Spans,
        inputs: _Spans,
        variables: _Spans,
        budget: int,
    ) -> None: ...
    def golden(self) -> tuple[bytes, bytes]:
        """Its `RUN` record, and the RAM after it."""

    def addresses(self) -> bytes:
        """32 bits for each of its steps."""

    def sweep(
        self, strikes: bytes, strikes_per_fault: int, budget: int, report: Callable[[int], None]
    ) -> tuple[bytes, bytes]:
        """A `RUN` record for each fault, and all their outputs end to end."""
