"""What the oracles of this scheme share: their own noise, and ways to look at a sample."""

import numpy as np
from numpy.typing import NDArray

from ....contracts.roles import Runs
from ...models import ringlwe_noise
from ...models.ringlwe import Polynomial, Ring, from_words
from ...models.ringlwe_storage import storage_of
from ..draws import Draws
from ..ledger import Mask

BARE_SLOTS = "bare slots"
_ENOUGH_BARE = 64
"""It is a policy, not a bound. Two honest polynomials share a slot once in q."""


class Device:
    """The firmware's ring and its `a`, which is in flash, so that an oracle cannot choose it."""

    def __init__(self, runs: Runs) -> None:
        self._storage = storage_of(runs.read("pk"))
        self.ring, self.a = self._storage.ring, from_words(runs.read("a"))

    def output(self, runs: Runs, name: str) -> Polynomial:
        """A row for each run."""
        data = runs.output(name).tobytes()
        flat = self._storage.read(data) if data else np.empty(0, np.int64)
        return flat.reshape(-1, self.ring.n)

    def clean(self, runs: Runs, name: str) -> Polynomial:
        return self._storage.read(runs.clean(name))

    def stored(self, **polynomials: Polynomial) -> dict[str, bytes]:
        return {name: self._storage.write(p) for name, p in polynomials.items()}


def noise(ring: Ring, draws: Draws, count: int) -> list[Polynomial]:
    stream = ringlwe_noise.aes_stream(draws.data("noise", 16))
    return [ringlwe_noise.sample(ring, stream) for _ in range(count)]


def fair_bits(ring: Ring, *small: Polynomial) -> NDArray[np.uint8]:
    """The parity of each coefficient. That of noise this wide is as good as a coin."""
    return (ring.centred(np.hstack(small)) & 1).astype(np.uint8)


def bare(ring: Ring, samples: Polynomial, *terms: Polynomial) -> Mask:
    """The rows in which many slots are one of the terms alone, with nothing to hide it."""
    alone = np.any([(samples - term) % ring.q == 0 for term in terms], axis=0)
    return alone.sum(axis=1) >= _ENOUGH_BARE
