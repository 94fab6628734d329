"""A compact trace, and the fault locations in it, equal those from a plain list of addresses."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest

from faultlab.campaigns.faults.location_list import FaultLocations
from faultlab.campaigns.format.reader import find
from faultlab.campaigns.run.options import Options
from faultlab.campaigns.run.prepare import prepare
from faultlab.emulator import trace
from faultlab.emulator.trace import Trace
from tests.support.campaigns import SKIP, campaign_for


@pytest.mark.parametrize("share", [0.002, 0.5, 1])
def test_locations_across_chunks_and_aliased_addresses(share, monkeypatch):
    monkeypatch.setattr(trace, "CHUNK", 100)
    rng = np.random.default_rng(0)
    addresses = rng.choice([0, 0x0800_0000, 0x2000_0000], 3000) + 2 * rng.integers(40, size=3000)
    chosen, seen, expected = rng.random(3000) < share, Counter(), []
    for step, address in enumerate(addresses.tolist()):
        seen[address] += 1
        expected += [(step, address, seen[address])] * int(chosen[step])
    locations = FaultLocations.among(Trace.of(addresses.astype(np.uint32)), chosen)
    assert locations.records().tolist() == expected
    assert FaultLocations.of(locations.records()[::-1]).records().tolist() == expected[::-1]
    thinned = [row for row, (step, *_) in enumerate(expected) if step % 3 == 0]
    assert locations.at_multiples_of(3).tolist() == thinned


def test_more_addresses_than_two_bytes_can_number():
    addresses = np.tile(np.arange(0, 140_000, 2, np.uint32), 2)
    encoded = Trace.of(addresses)
    assert np.array_equal(encoded.expanded(), addresses)
    assert encoded.steps_at(139_998).tolist() == [69_999, 139_999]
    assert trace.visits(addresses).tolist() == [1] * 70_000 + [2] * 70_000


def test_python_keeps_at_most_ten_bytes_for_each_further_step_of_a_full_sweep(tmp_path):
    source = "volatile int out; void entry(int n) { while (n--) out += n; }"

    def measure(turns):
        rest = f'[call]\nfunction = "entry"\narguments = [{turns}]\noutputs = "out"\n'
        rest += f'starts = ["zero"]\n{SKIP}'
        (file,) = find(str(campaign_for(tmp_path, "stm32f071", source, rest)))
        tracemalloc.start()
        try:
            ready = prepare(file, Options(jobs=1))
            return np.array([len(ready.faults), *tracemalloc.get_traced_memory()])
        finally:
            tracemalloc.stop()

    _, short, long = map(measure, (1, 100_000, 500_000))  # The first run imports and fills caches.
    steps, kept, peak = long - short
    assert steps > 1_000_000 and kept <= 10 * steps and peak <= 14 * steps
