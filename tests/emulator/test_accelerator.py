"""The XMEGA's AES accelerator, on both engines."""

import random
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from pydantic import ValidationError

from faultlab import targets
from faultlab.contracts.job import Contents, Device, Span
from faultlab.contracts.leakage import Probe, Secret
from faultlab.contracts.observations import Shortcut
from tests.support.accelerator import POLLING, careless, program, workloads
from tests.support.engines import agreed, emulators, wild_faults

# FIPS-197, appendix C.1.
KEY = bytes(range(16))
PLAIN = bytes.fromhex("00112233445566778899aabbccddeeff")
CIPHER = bytes.fromhex("69c4e0d86a7b0430d8cdb78070b4c55a")
LAST_ROUND_KEY = bytes.fromhex("13111d7fe3944a17f307a78b4d2b30c5")

LOAD = "send KEY\nsend STATE\n"


def output(job, stimuli):
    (found,) = {each.golden(stimuli[:1]).outputs.tobytes() for each in emulators(job)}
    return found


def run(body, data=KEY + PLAIN, **more):
    return output(*program(body, data, **more))


@pytest.mark.parametrize(
    ("control", "given", "expected"),
    [
        (0x80, KEY + PLAIN, LAST_ROUND_KEY + CIPHER),
        (0x90, LAST_ROUND_KEY + CIPHER, KEY + PLAIN),
    ],
    ids=["encrypt", "decrypt"],
)
def test_published_vector_in_both_directions(control, given, expected):
    body = f"{LOAD}put CTRL, {control}\nwait\nreceive KEY\nreceive STATE"
    assert run(body, given)[:32] == expected


def test_automatic_start_and_xor_give_cbc():
    data = random.Random(1).randbytes(64)
    key = "movw r2, r26\nldi r26, lo8(in)\nldi r27, hi8(in)\nsend KEY\nmovw r26, r2\n"
    body = "adiw r26, 16\nput CTRL, 0x44\n" + f"{key}send STATE\nwait\nreceive STATE\n" * 3
    cipher = Cipher(algorithms.AES(data[:16]), modes.CBC(bytes(16)))
    assert run(body, data)[:48] == cipher.encryptor().update(data[16:])


@pytest.mark.parametrize(("cycles", "status"), [(374, 0), (375, 1)])
def test_a_block_takes_375_cycles(cycles, status):
    # The store that starts the accelerator takes two cycles.
    body = f"{LOAD}put CTRL, 0x80\n.rept {cycles - 2}\nnop\n.endr\nlds r16, STATUS\nst Y, r16"
    assert run(body)[0] == status


@pytest.mark.parametrize(
    ("accesses", "status", "state"),
    [
        ("put CTRL, 0x80\nput STATE, 7\nreceive KEY, 1\nsbiw r28, 1", 0x01, CIPHER),
        ("send KEY, 3\nput CTRL, 0x80", 0x80, PLAIN),
        ("put CTRL, 0x80\nlds r16, CTRL", 0x80, PLAIN),
        ("put CTRL, 0x80\nput CTRL, 0x20", 0x00, bytes(16)),
    ],
    ids=["ports are closed meanwhile", "half a key", "aborted", "reset"],
)
def test_careless_accesses(accesses, status, state):
    found = run(f"{LOAD}{accesses}\nidle 200\nreceive STATUS, 1\nreceive STATE\nreceive STATUS, 1")
    assert found[:18] == bytes([status, *state, status & 0x80])


def test_the_d4_has_plain_registers_there():
    assert run(f"{LOAD}receive STATE, 2", target="atxmega128d4")[:2] == PLAIN[-1:] * 2


def test_a_campaigns_peripheral_hides_it():
    job, stimuli = program(f"{LOAD}receive STATE, 2", KEY + PLAIN)
    chip = replace(job.chip, devices=(Device(Span(0xC2, 1), 0x5A),))
    assert output(replace(job, chip=chip), stimuli)[:2] == b"\x5a\x5a"


def test_only_an_xmega_can_have_one():
    chip = targets.load("atmega1284p").model_dump() | {"aes_accelerator": True}
    with pytest.raises(ValidationError, match="needs an xmega"):
        targets.Target.model_validate(chip)


def test_engines_agree_under_wild_faults():
    shortcuts = set()
    for seed, (job, stimuli) in enumerate([*workloads(), *map(careless, range(6))]):
        trace = emulators(job)[0].trace(stimuli[0])
        faults = wild_faults(job, trace, 2000, np.random.default_rng(seed))
        found = agreed(job, faults, stimuli, masked=seed == 0)
        shortcuts |= set(found.runs["shortcut"].ravel().tolist())
    assert shortcuts >= {Shortcut.REJOINED, Shortcut.LANE, Shortcut.REPEATED}


def test_power_traces_agree_for_many_keys_and_from_a_step_inside_a_block():
    job, stimuli = program(POLLING, KEY + PLAIN)
    start = stimuli[0].inputs[0].address
    keyed = [replace(stimuli[0], inputs=(Contents(start, bytes([n])),)) for n in range(8)]
    fast, reference = emulators(job)
    trace = fast.trace(keyed[0]).tolist()
    polled = max(set(trace), key=trace.count)  # The longest delay comes after the start.
    for trigger in (None, (polled, 9)):
        probe = Probe("weight", trigger, 0, len(trace))
        assert np.array_equal(
            fast.power(keyed, probe).samples, reference.power(keyed, probe).samples
        )


@pytest.mark.parametrize(("offset", "branches"), [(0, 1), (16, 1), (32, 0)])
def test_a_secret_is_followed_into_the_result_but_not_the_flags(offset, branches):
    body = f"{LOAD}put CTRL, 0x80\nwait\nlds r16, STATE\ncpi r16, 7\nbreq 2f\nnop\n2:"
    job, stimuli = program(body, KEY + PLAIN)
    secret = Span(stimuli[0].inputs[0].address + offset, 1)
    steps = emulators(job)[0].watch(stimuli[0], [secret]).steps
    assert np.count_nonzero(steps["secret"] & Secret.BRANCH) == branches
