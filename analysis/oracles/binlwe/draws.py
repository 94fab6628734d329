"""The oracles' own random values."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...inputs.seeded import own_seed, random_bytes
from ...models.binlwe import DEGREE, PACKED
from ..stages import Examination, Trial
from .ring import Polynomials, polynomial, unpacked


@dataclass(frozen=True)
class Draws:
    """Each value depends on the seed and on its purpose alone."""

    seed: int

    @staticmethod
    def for_probe(examination: Examination) -> "Draws":
        return Draws(examination.runs.seed).of(examination.probe, examination.start)

    def of(self, *purpose: object) -> "Draws":
        return Draws(own_seed(self.seed, *purpose))

    def data(self, name: str, size: int = PACKED) -> bytes:
        return random_bytes(size, own_seed(self.seed, name))

    def uniform(self, name: str) -> Polynomials:
        return polynomial(self.data(name, DEGREE))

    def binary(self, name: str) -> Polynomials:
        return unpacked(polynomial(self.data(name)))


def on_tape(examination: Examination, inputs: Mapping[str, bytes], tape: int) -> Trial:
    """Adds the firmware's `coins`. Each probe has tapes of its own from each start."""
    draws = Draws.for_probe(examination).of("tape", tape)
    coins = draws.data("coins", len(examination.runs.read("coins")))
    return Trial({**inputs, "coins": coins}, draws.seed % 2**31 + 1)
