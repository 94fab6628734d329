"""The oracles' own random values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from ..inputs.seeded import own_seed, random_bytes
from .stages import Examination, Trial


@dataclass(frozen=True)
class Draws:
    """Each value depends on the seed and on its purpose alone."""

    seed: int

    @classmethod
    def for_probe(cls, examination: Examination) -> Self:
        return cls(examination.runs.seed).of(examination.probe, examination.start)

    def of(self, *purpose: object) -> Self:
        return type(self)(own_seed(self.seed, *purpose))

    def data(self, name: str, size: int = 32) -> bytes:
        return random_bytes(size, own_seed(self.seed, name))


def on_tape(
    examination: Examination,
    inputs: Mapping[str, bytes],
    tape: int,
    seeds: Iterable[str] = ("coins",),
) -> Trial:
    """Adds the firmware's `seeds`. Each probe has tapes of its own from each start."""
    draws = Draws.for_probe(examination).of("tape", tape)
    coins = {name: draws.data(name, len(examination.runs.read(name))) for name in seeds}
    return Trial({**inputs, **coins}, draws.seed % 2**31 + 1)
