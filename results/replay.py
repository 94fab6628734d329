"""The schema of `replay.json`. Cycles are counted from the rising edge of the trigger."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ..contracts.errors import InputError
from ..contracts.origin import Origin
from .store import write_json
from .summary import FORMAT


class Replayed(BaseModel):
    fault: int
    step: int
    address: int
    function: str | None
    file: str | None
    line: int | None
    outcome: str
    """The fault's outcome in the original results."""
    table_cycle: int
    """The cycle of the faulted step according to the emulator's cycle table."""
    predicted_cycle: int
    """The cycle of the faulted step after correcting for the drift measured on the bench."""
    window: int
    """How many cycles the search may cover on either side of the predicted cycle."""
    searched: int
    """How many glitches the search took."""
    found_cycle: int | None
    reproduced: int
    """How many of `tries` further glitches in that cycle gave the same outputs again."""
    tries: int
    glitches: dict[str, int]
    """How many of all the glitches for this fault had each result."""


class Replay(BaseModel):
    format: int = FORMAT
    campaign: str
    origin: Origin
    target: str
    scope: str
    findings: list[Replayed]
    left_out: dict[str, int]
    """How many findings were not tried, by reason."""


def write_replay(replay: Replay, folder: Path) -> None:
    write_json(folder / "replay.json", replay)


def replays_in(results: Path) -> Iterator[tuple[Path, Replay]]:
    """Yield each replay that is stored in a results folder, together with its subfolder."""
    for path in sorted(results.glob("replay-*/replay.json")):
        try:
            yield path.parent, Replay.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path} is damaged. Replay the findings again.") from error
