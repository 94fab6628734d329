"""The format of `calibration.json`, which holds what `faultlab calibrate` measured on a bench."""

from typing import Literal

from pydantic import BaseModel

from .origin import Origin


class Point(BaseModel):
    """One glitch setting, with a count of each outcome.

    Width and offset are the values read back from the scope, in percent of a clock period.
    """

    width: float
    offset: float
    normal: int = 0
    skip: int = 0
    """The number of tries whose result matched that of one skipped instruction."""
    other: int = 0
    """The number of tries whose result was wrong in any other way."""
    mute: int = 0

    @property
    def tries(self) -> int:
        return self.normal + self.skip + self.other + self.mute


class Rig(BaseModel):
    """The bench set-up for which a calibration is valid."""

    origin: Origin
    scope: str
    target: str
    clock: int
    glitch: str


class Calibration(Rig):
    format: Literal[1] = 1
    best: Point | None = None
    """The best glitch setting, or None if no glitch skipped an instruction or none was tried."""
    latency: int = 0
    """The number of cycles by which a glitch takes effect later than the scope was told."""
    costs: dict[str, float]
    """The extra cycles that each kind of instruction takes, compared with the core's cycle table.
    """
    points: list[Point] = []
