"""What `faultlab calibrate` has found out about a bench: the form of `calibration.json`."""

from typing import Literal

from pydantic import BaseModel

Origin = Literal["emulated", "virtual", "hardware"]


class Point(BaseModel):
    """One shape of glitch, as read back in percent of a period, and how often it did what."""

    width: float
    offset: float
    normal: int = 0
    skip: int = 0
    """The result was that of one skipped instruction."""
    other: int = 0
    """It was wrong in another way."""
    mute: int = 0

    @property
    def tries(self) -> int:
        return self.normal + self.skip + self.other + self.mute


class Rig(BaseModel):
    """What a calibration holds for."""

    origin: Origin
    scope: str
    target: str
    clock: int
    glitch: str


class Calibration(Rig):
    format: Literal[1] = 1
    best: Point | None = None
    """None if no glitch has skipped an instruction, or none was tried."""
    latency: int = 0
    """The cycles by which a glitch strikes later than the scope was told."""
    costs: dict[str, float]
    """The cycles that each kind of instruction takes beyond our table."""
    points: list[Point] = []
