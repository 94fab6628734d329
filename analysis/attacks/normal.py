"""The standard normal distribution."""

import math

import numpy as np
from numpy.typing import NDArray


def tail(cuts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The probability of a value above each cut."""
    return np.array([math.erfc(cut / math.sqrt(2)) / 2 for cut in cuts.tolist()])
