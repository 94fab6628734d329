"""Says whether results come from the emulator, the virtual bench or real hardware."""

from typing import Literal

Origin = Literal["emulated", "virtual", "hardware"]
