"""A public polynomial under which the secret and the noise of a sample can be read."""

from typing import NamedTuple

import numpy as np

from ..ledger import Mask
from .draws import Draws
from .ring import Polynomials, inverse, times


class Parts(NamedTuple):
    """Of samples factor·secret + noise + 128·top."""

    secret: Polynomials
    noise: Polynomials
    top: Polynomials
    binary: Mask
    """Whether a sample has three binary parts at all. If not, the others mean nothing."""


class Trapdoor:
    """`factor` is twice a random unit, so a sample's low bits are its noise, and the next six
    give its secret. That shows the values that the firmware has really used, wherever it has them.
    """

    def __init__(self, draws: Draws) -> None:
        unit = draws.uniform("unit").copy()
        unit[0] ^= 1 - int(unit.sum()) % 2
        self.factor: Polynomials = unit + unit
        self._inverse = inverse(unit)

    def split(self, samples: Polynomials) -> Parts:
        secret = times(samples >> np.uint8(1), self._inverse) & np.uint8(0x3F)
        top = (samples - times(secret, self.factor)) >> np.uint8(7)
        return Parts(secret, samples & np.uint8(1), top, np.all(secret <= 1, axis=1))
