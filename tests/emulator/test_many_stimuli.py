"""Golden runs and faults on many stimuli at once, with no recording."""

from dataclasses import replace

import numpy as np
import pytest

from faultlab.contracts.errors import GoldenRunError
from faultlab.contracts.job import Function
from faultlab.contracts.observations import End, Observations, Shortcut
from faultlab.emulator.fast import engine
from tests.support import many_stimuli
from tests.support.branchy_programs import SELECTION, branchy_program
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.engines import differing, emulators, skips, wild_faults

MODES = ("automatic", "compiled")


def assert_same(found, expected):
    assert not np.argwhere(differing(found, expected)).tolist()


@pytest.mark.parametrize(("core", "seed"), SELECTION)
def test_engines_agree_on_faults_on_stimuli_whose_paths_differ(core, seed):
    image, job, (first, second) = branchy_program(core, seed)
    rng = np.random.default_rng(seed)
    stimuli = [first, *many_stimuli.with_other_inputs(image, second, 3, rng)]
    reference = emulators(job)[1]
    faults = wild_faults(job, reference.trace(first), 100, rng)
    golden, expected = reference.golden(stimuli), reference.run(faults, stimuli)
    assert len(set(golden.runs["steps"][0])) > 1
    for mode in MODES:
        fast = emulators(job, mode, "never")[0]
        assert_same(fast.golden(stimuli), golden)
        assert_same(found := fast.run(faults, stimuli), expected)
    assert Shortcut.MASKED in found.runs["shortcut"]


@pytest.mark.parametrize("case", many_stimuli.CASES)
def test_engines_agree_where_stimuli_must_not_be_confused(case):
    job, stimuli, lists = case()
    reference = emulators(job)[1]
    golden = reference.golden(stimuli)
    for faults in lists:
        expected = reference.run(faults, stimuli)
        for mode in MODES:
            fast = emulators(job, mode, "never")[0]
            assert_same(fast.golden(stimuli), golden)
            assert_same(fast.run(faults, stimuli), expected)


def test_faults_at_one_address_are_found_at_each_of_its_visits():
    _, job, stimuli = branchy_program("cortex-m4", 3)
    fast, reference = emulators(job, recordings="never")
    faults = skips(reference.trace(stimuli[0]))
    addresses = np.random.default_rng(0).choice(faults["address"][:, 0], 25)
    faults = faults[np.isin(faults["address"][:, 0], addresses)][::-7]
    expected = reference.run(faults, stimuli)
    for address in set(faults["address"][:, 0]):
        rows = faults["address"][:, 0] == address
        own = Observations(expected.runs[rows], expected.outputs[rows], expected.landings[rows])
        assert_same(fast.run(faults[rows], stimuli), own)


# `setup` sums 64 input bytes 100 times, and crashes if the first is 1. The tested call outputs the
# sum, and crashes if the first is 2.
SUM = """ldr r1, =in; ldrb r0, [r1]; cmp r0, #2; beq 3f
    ldr r1, =work; ldr r0, [r1]; ldr r1, =out; str r0, [r1]; bx lr
    .thumb_func; .global setup; setup:
    ldr r1, =in; ldrb r0, [r1]; cmp r0, #1; beq 3f; movs r2, #0; movs r4, #100
    1: movs r0, #64
    2: subs r0, #1; ldrb r3, [r1, r0]; add r2, r3; cmp r0, #0; bne 2b
    subs r4, #1; bne 1b
    ldr r1, =work; str r2, [r1]; bx lr
    3: udf #0"""


def summing(inputs):
    image = assemble("stm32f071", SUM)
    job = replace(job_of(image), setup=(Function("setup", address_of(image, "setup")),))
    stimuli = [stimulus_of(image, **{"in": data}) for data in inputs]
    return job, [replace(each, inputs=(), setup_inputs=(each.inputs,)) for each in stimuli]


def test_set_up_calls_of_many_stimuli_each_leave_their_own_ram():
    inputs = np.random.default_rng(0).integers(3, 256, (600, 64), np.uint8)
    job, stimuli = summing(map(bytes, inputs))
    sums = emulators(job, recordings="automatic")[0].golden(stimuli).outputs[0, :, :4]
    assert sums.copy().view("<u4")[:, 0].tolist() == (100 * inputs.sum(axis=1)).tolist()


@pytest.mark.parametrize("firsts", [(0, 2, 1), (0, 1, 2)])
def test_the_first_stimulus_that_fails_gives_the_error(firsts):
    job, stimuli = summing(bytes([first]) * 64 for first in firsts)
    errors = []
    for emulator in emulators(job, "compiled"):
        with pytest.raises(GoldenRunError) as error:
            emulator.golden(stimuli)
        errors.append((str(error.value), error.value.run[["end", "steps"]].item()))
    assert errors[0] == errors[1]
    assert ("setup" in errors[0][0], errors[0][1][0]) == (firsts[1] == 1, End.UNDEFINED)


def test_a_stimulus_is_recorded_only_for_its_path_or_for_many_faults(monkeypatch):
    _, job, (first, second) = branchy_program("cortex-m0", 0)
    fast, reference = emulators(job, recordings="automatic")
    faults, swept = skips(reference.trace(first))[:100], []
    sweep = engine._Call.sweep
    monkeypatch.setattr(engine._Call, "sweep", lambda *all_: swept.append(1) or sweep(*all_))
    fast.run(faults[:10], [first, second])
    assert not swept
    fast.trace(second)
    assert_same(fast.run(faults[:10], [first, second]), reference.run(faults[:10], [first, second]))
    assert len(swept) == 1
    fast.run(faults, [first])
    assert len(swept) == 2
