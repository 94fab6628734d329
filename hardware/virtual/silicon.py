"""What makes one virtual chip unlike the emulator. All of it is invented, and none measured."""

import math
import random
from enum import Enum, auto

from ...emulator.fast.live import KINDS, Kind, Timing

_NONE = Kind(0)
_EXTRA_CYCLES = {
    "atxmega128d4": ((_NONE, Kind.STORE, 1),),
    "stm32f071": ((_NONE, Kind.JUMP, 1), (_NONE, Kind.MULTIPLY, 2)),
    "stm32f303": ((Kind.LOAD, Kind.LOAD, -1), (_NONE, Kind.STORE, 1), (_NONE, Kind.JUMP, -1)),
}
"""What the instruction before did, what this one does, and the cycles that it then takes more."""
_STALL_STEPS = 4096
"""No table of costs can foresee these stalls."""

_BEST_RATE = 0.8
_WIDTH_RADIUS, _OFFSET_RADIUS = 3.5, 6


class Upset(Enum):
    SKIP = auto()
    DOUBLE_SKIP = auto()
    RESET = auto()
    LOCK_UP = auto()


class Silicon:
    def __init__(self, board: str, seed: int) -> None:
        lot = random.Random(f"{board} {seed}")
        extra = [
            [
                sum(n for was, now, n in _EXTRA_CYCLES[board] if was in before and now in kind)
                for kind in map(Kind, range(KINDS))
            ]
            for before in map(Kind, range(KINDS))
        ]
        self.timing = Timing(extra, _STALL_STEPS, lot.getrandbits(64))
        self.latency = lot.randint(2, 7)
        """The cycles by which a glitch comes later than the scope was told."""
        self.best = {
            kind: (lot.uniform(least, least + 16), lot.choice((-1, 1)) * lot.uniform(10, 36))
            for kind, least in (("clock", 8), ("voltage", 22))
        }
        """The width and the offset that work best."""

    def upset(self, kind: str, width: float, offset: float, luck: random.Random) -> Upset | None:
        best_width, best_offset = self.best[kind]
        wider, aside = (width - best_width) / _WIDTH_RADIUS, (offset - best_offset) / _OFFSET_RADIUS
        # A glitch that is too wide stops the chip, over a wider range of offsets.
        stopping = math.exp(-((aside / 3) ** 4)) / (1 + math.exp(min(4 - 3 * wider, 50)))
        if luck.random() < stopping:
            return luck.choice((Upset.RESET, Upset.LOCK_UP))
        if luck.random() < _BEST_RATE * math.exp(-((wider**2 + aside**2) ** 2)):
            return Upset.DOUBLE_SKIP if luck.random() < wider / 4 else Upset.SKIP
        return None
