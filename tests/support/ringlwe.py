"""Calls the Gaussian Ring-LWE firmware, and says what the host model expects of it."""

from dataclasses import replace
from functools import cache

import numpy as np

from faultlab import targets
from faultlab.analysis.models import ringlwe, ringlwe_noise
from faultlab.emulator.image import elf
from faultlab.firmware.build import build
from tests.support.build import job_of, span_of, stimulus_of
from tests.support.engines import emulators


@cache
def image_of(firmware, target):
    return elf.load(build(firmware, targets.load(target)), targets.load(target))


def ring_of(firmware):
    return ringlwe.RINGS[int(firmware[-3:])]


def with_a(image, a):
    flash, offset = bytearray(image.flash), image.flash_offset(span_of(image, "a"))
    flash[offset : offset + 2 * len(a)] = ringlwe.to_words(a)
    return replace(image, flash=bytes(flash))


def call(image, function, outputs, seed=0, engine=0, **inputs):
    """The outputs end to end, from a random start. Engine 1 is the reference."""
    emulator = emulators(job_of(image, function, outputs))[engine]
    return emulator.golden([stimulus_of(image, "random", seed, **inputs)]).outputs.tobytes()


def stored(firmware, *polynomials):
    return b"".join(map(ringlwe.to_words, polynomials))


def noise(firmware, coins, count):
    ring, stream = ring_of(firmware), ringlwe_noise.aes_stream(coins)
    return [ringlwe_noise.sample(ring, stream) for _ in range(count)]


def check_agreement(firmware, target, seed, engine=0):
    """Runs each operation. Returns whether the honest ciphertext gave its message back."""
    ring, rng = ring_of(firmware), np.random.default_rng(seed)
    a = rng.integers(2**16, size=ring.n)
    image = with_a(image_of(firmware, target), a)
    coins, fresh, message = rng.bytes(16), rng.bytes(16), rng.bytes(ring.n // 8)

    def run(function, outputs, **inputs):
        inputs = {k: v if isinstance(v, bytes) else stored(firmware, v) for k, v in inputs.items()}
        return call(image, function, outputs, seed, engine, **inputs)

    pk, sk = ring.keygen(a, *noise(firmware, coins, 2))
    assert run("keygen", ["pk", "sk"], coins=coins) == stored(firmware, pk, sk)
    c1, c2 = ring.encrypt(a, pk, message, *noise(firmware, fresh, 3))
    ciphertext = run("encrypt", ["c1", "c2"], pk=pk, message=message, coins=fresh)
    assert ciphertext == stored(firmware, c1, c2)
    decrypted = run("decrypt", ["decrypted"], sk=sk, c1=c1, c2=c2)
    assert decrypted == ring.decrypt(sk, c1, c2)
    return decrypted == message
