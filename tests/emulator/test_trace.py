"""A compact trace, and the fault locations in it, equal those from a plain list of addresses."""

from collections import Counter

import numpy as np
import pytest

from faultlab.campaigns.faults.location_list import FaultLocations
from faultlab.emulator import trace
from faultlab.emulator.trace import Trace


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
