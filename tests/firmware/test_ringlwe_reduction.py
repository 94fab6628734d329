"""The machine code of each reduction. The small variants link those of the fast ones."""

import pytest

from tests.support.build import job_of, stimulus_of
from tests.support.engines import emulators
from tests.support.ringlwe import XMEGA, driven, ring_of

# With the bound of their lazy values.
REDUCTIONS = pytest.mark.parametrize(
    ("firmware", "target", "bound"),
    [
        ("ringlwe-c-256", "stm32f303", 7681),
        ("ringlwe-c-512", "stm32f303", 12289),
        ("ringlwe-hs-256", XMEGA, 2**13),
        ("ringlwe-hs-512", XMEGA, 2**14),
        ("ringlwe-lut-256", XMEGA, 2**15),
        ("ringlwe-lut-512", XMEGA, 2**15),
        ("ringlwe-clut-512", XMEGA, 2**15),
    ],
)


def right(firmware, target, function, calls):
    """How many results are right, over calls with these inputs."""
    image = driven(firmware, target, "ringlwe_sweep.c")
    emulator = emulators(job_of(image, function, ["right"]))[0]
    words = ({name: value.to_bytes(2, "little") for name, value in c.items()} for c in calls)
    runs = (emulator.golden([stimulus_of(image, **inputs)]) for inputs in words)
    return sum(int.from_bytes(run.outputs.tobytes(), "little") for run in runs)


def products(firmware, target, bound, firsts, factors):
    q = ring_of(firmware).q
    calls = ({"bound": bound, "first": y, "factors": min(factors, q - y)} for y in firsts)
    return right(firmware, target, "every_product", calls)


@REDUCTIONS
def test_mulmod_of_every_lazy_value_with_some_factors(firmware, target, bound):
    q = ring_of(firmware).q
    firsts = [0, 255, q // 2, q - 2]
    assert products(firmware, target, bound, firsts, 2) == 8 * bound


@pytest.mark.exhaustive
@REDUCTIONS
def test_mulmod_of_every_lazy_value_with_every_factor(firmware, target, bound):
    q = ring_of(firmware).q
    assert products(firmware, target, bound, range(0, q, 16), 16) == q * bound


def test_sweep_notices_a_result_beyond_the_bound():
    assert products("ringlwe-clut-512", XMEGA, 2**13, [12288], 1) < 2**13


@REDUCTIONS
def test_every_word_and_every_lazy_sum_and_difference(firmware, target, bound):
    assert right(firmware, target, "every_word", [{}]) == 2**16
    ends = [{"bound": bound, "first": y} for y in (0, bound - 1)]
    assert right(firmware, target, "every_sum", ends) == 2 * bound
