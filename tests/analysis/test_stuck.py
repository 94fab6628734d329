"""Stuck bits, and the keys and samples with which the oracles look for them."""

import numpy as np

from faultlab.analysis.models import binlwe
from faultlab.analysis.oracles.binlwe.draws import Draws
from faultlab.analysis.oracles.binlwe.ring import packed, polynomial, unpacked
from faultlab.analysis.oracles.binlwe.trapdoor import Trapdoor
from faultlab.analysis.oracles.binlwe.twin_keys import TwinKeys
from faultlab.analysis.oracles.stages import Seen
from faultlab.analysis.oracles.stuck import TAPES, StuckBits

FAULTS = 1000


def tally(stuck_bits, giving_tapes):
    rng, stuck = np.random.default_rng(0), StuckBits(FAULTS, 256, 1)
    seen = Seen(np.arange(FAULTS), None, np.ones(FAULTS, np.bool_))
    for tape in range(TAPES):
        bits = rng.integers(0, 2, (FAULTS, 256), np.uint8)
        bits[:, :stuck_bits] = 1
        stuck.add(seen, bits, np.full(FAULTS, tape < giving_tapes))
    return stuck


def test_one_stuck_bit_is_found_and_fair_bits_are_not():
    assert tally(1, TAPES).found().all()
    assert not tally(0, TAPES).possible().any()


def test_bits_that_few_tapes_have_given_are_not_stuck_by_chance():
    for tapes in (0, 1, 2, 5, 9):
        assert not tally(0, tapes).found().any()
    assert tally(64, 9).found().all()


def test_trapdoor_reads_the_secrets_of_a_ciphertext():
    draws = Draws(1)
    trapdoor, secrets = Trapdoor(draws), list(map(draws.data, ("m", "e1", "e2", "e3")))
    _, c2 = binlwe.encrypt(bytes(256), trapdoor.factor.tobytes(), *secrets)
    parts = trapdoor.split(np.stack([polynomial(c2), draws.uniform("no sample")]))
    message, e1, _, e3 = secrets
    assert [packed(part[0]) for part in parts[:3]] == [e1, e3, message]
    assert parts.binary.tolist() == [True, False]


def test_twins_share_a_public_key_and_one_bit():
    for seed in range(5):
        twins = TwinKeys(Draws(seed))
        assert all(binlwe.is_secret_key(twins.a, twins.pk, key) for key in twins.keys)
        assert unpacked(polynomial(twins.keys[0]) ^ polynomial(twins.keys[1])).sum() == 255
