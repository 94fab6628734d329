"""From a target's power to the bytes that a scope sends."""

import numpy as np
from numpy.typing import NDArray

_Samples = NDArray[np.float64]

_PER_BIT, _CLOCK_RIPPLE, _NOISE = 0.004, 0.05, 0.004
"""As shares of the converter's range."""
_LITE_SYNC = b"\xac"


def sampled(power: _Samples, per_cycle: int, every: int, noise: np.random.Generator) -> _Samples:
    """From 0 to 1. The voltage dips at the start of each cycle, and recovers within it."""
    dips = np.outer(_CLOCK_RIPPLE + _PER_BIT * power, 0.5 ** np.arange(per_cycle)).ravel()[::every]
    return np.clip(0.6 - dips + noise.normal(0, _NOISE, len(dips)), 0, 0.999)


def lite_bytes(volts: _Samples) -> bytes:
    """Three 10-bit samples in each word, whose top bits put the trigger at the first."""
    codes = (volts[: len(volts) // 3 * 3] * 1024).astype(np.uint32).reshape(-1, 3)
    return _LITE_SYNC + (codes << np.array([0, 10, 20])).sum(axis=1).astype(">u4").tobytes()


def husky_bytes(volts: _Samples) -> bytes:
    """Two 12-bit samples in each three bytes."""
    codes = (volts[: len(volts) // 2 * 2] * 4096).astype(np.uint32)
    words = (codes[0::2] << 12 | codes[1::2]).astype(">u4")
    return words.view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()
