"""Two secret keys with one public key, and the ciphertexts that both are given."""

from itertools import count

import numpy as np

from ...models import binlwe
from ...models.binlwe import DEGREE, PACKED
from .draws import Draws
from .ring import ONE, inverse, packed, polynomial, times
from .variants import Variant


class TwinKeys:
    """The keys differ in 255 bits. An odd number makes their difference a unit, so that
    a = (r1 - r1') / (sk - sk') exists, and then r1 - a·sk = r1' - a·sk'.
    """

    def __init__(self, draws: Draws) -> None:
        self._draws = draws
        key, noise, other_noise = map(draws.binary, ("sk", "r1", "other r1"))
        other = key ^ np.uint8(1)
        other[draws.data("shared bit", 1)[0]] ^= 1
        self.a = times(noise - other_noise, inverse(key - other)).tobytes()
        self.keys, self.noises = (packed(key), packed(other)), (packed(noise), packed(other_noise))
        self.pk = binlwe.public_key(self.a, self.noises[0], self.keys[0])

    def stored(self, variant: Variant) -> list[dict[str, bytes]]:
        """Each twin's variables. r1 is as good as the key, and its generation leaves it in RAM."""
        return [
            variant.stored(a=self.a, pk=self.pk, sk=key, r1=noise)
            for key, noise in zip(self.keys, self.noises, strict=True)
        ]

    def valid(self, variant: Variant) -> dict[str, bytes]:
        return variant.encrypt(self.a, self.pk, self._draws)

    def shifted(self, variant: Variant, position: int) -> dict[str, bytes]:
        """One whose shift by 64 crosses the decoder's edge for one key alone, as about half do."""
        attempts = count()
        while True:
            ciphertext = variant.encrypt(self.a, self.pk, self._draws.of(next(attempts)))
            c2 = (polynomial(ciphertext["c2"]) + np.roll(ONE << 6, position)).tobytes()
            if len({binlwe.decrypt(key, ciphertext["c1"], c2) for key in self.keys}) == 2:
                return ciphertext | {"c2": c2}

    def decoding_to_the_key(self, variant: Variant) -> dict[str, bytes]:
        c2 = (np.arange(DEGREE) - 126).astype(np.uint8)
        rest = dict.fromkeys(variant.ciphertext, bytes(PACKED))
        return rest | {"c1": (ONE << 7).tobytes(), "c2": c2.tobytes()}
