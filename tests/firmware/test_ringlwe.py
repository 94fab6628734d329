import numpy as np
import pytest

from faultlab import targets
from faultlab.analysis.models.ringlwe import RINGS
from tests.support.ringlwe import check_agreement


@pytest.mark.parametrize("target", targets.names())
@pytest.mark.parametrize("firmware", ["ringlwe-c-256", "ringlwe-c-512"])
def test_portable_firmware_agrees_with_the_host_model_on_every_target(firmware, target):
    check_agreement(firmware, target, 0, engine=1)


@pytest.mark.parametrize("ring", RINGS.values())
def test_slots_multiply_as_polynomials_do(ring):
    x, y = np.random.default_rng(0).integers(ring.q, size=(2, ring.n))
    full = np.append(np.convolve(x, y), 0)
    product = (full[: ring.n] - full[ring.n :]) % ring.q
    assert np.array_equal(ring.inverse_ntt(ring.ntt(x) * ring.ntt(y)), product)
