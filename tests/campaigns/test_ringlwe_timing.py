"""The built-in timing tests of Gaussian Ring-LWE. `make evidence` runs them all."""

import pytest

from faultlab import api


@pytest.mark.parametrize(
    ("variant", "test", "functions"),
    [
        ("clut-512", "ntt", set()),
        ("lut-256", "decrypt", set()),
        ("hs-256", "ntt", {"mulmod", "vector_butterflies"}),
        ("lut-256", "sampler", {"sample_gaussian", "finish_walk", "scan", "place_of"}),
    ],
)
def test_tables_take_constant_time_but_sams2_and_a_shuffled_sampler_do_not(
    variant, test, functions
):
    tvla = api.run(f"ringlwe/{variant}/timing/{test}", jobs=1).summary["tvla"]
    times = {time for each in tvla["cycles"] for time in each}
    assert {finding["function"] for finding in tvla["findings"]} == functions
    assert tvla["leaks"] == (len(times) > 1) == bool(functions)
