"""The oracles' own random polynomials."""

from ...models.binlwe import DEGREE, PACKED
from .. import draws
from .ring import Polynomials, polynomial, unpacked


class Draws(draws.Draws):
    def uniform(self, name: str) -> Polynomials:
        return polynomial(self.data(name, DEGREE))

    def binary(self, name: str) -> Polynomials:
        return unpacked(polynomial(self.data(name, PACKED)))
