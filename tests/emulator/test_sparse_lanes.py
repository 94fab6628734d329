"""The shortcuts along the golden path, against the reference engine."""

import numpy as np
import pytest

from faultlab.contracts.faults import Effect, Space
from faultlab.contracts.observations import Shortcut
from faultlab.emulator.arch import architecture_of
from tests.support import lane_programs
from tests.support.engines import FAST_TARGETS, agreed, differing, emulators, skips, wild_faults
from tests.support.programs import random_program

IN_LANES = [Shortcut.REJOINED, Shortcut.LANE, Shortcut.MERGED, Shortcut.RESTARTED]


def flips_of_r4(body):
    """Flip bit 6 of r4, which reaches only the conditions and the outputs, at every step."""
    job, stimuli = lane_programs.on_cortex_m3(body)
    faults = skips(emulators(job)[0].trace(stimuli[0]))
    faults["effect"], faults["space"] = Effect.FLIP, Space.REGISTER
    faults["location"], faults["length"], faults["mask"] = 4, 1, 0x40
    return agreed(job, faults, stimuli).runs


def test_lanes_may_differ_in_the_conditions_of_an_it_block():
    runs = flips_of_r4(lane_programs.SELECTS)
    assert set(runs["shortcut"][:500].ravel()) <= {
        Shortcut.LANE,
        Shortcut.MERGED,
        Shortcut.REJOINED,
    }


def test_conditional_instruction_of_several_cycles_changes_the_cycle_count():
    assert len(np.unique(flips_of_r4(lane_programs.SLOW_CONDITIONAL)["cycles"])) > 5


@pytest.mark.parametrize(
    ("space", "location", "effect"),
    [
        (Space.REGISTER, "r4", Effect.ZERO),
        (Space.REGISTER, "r5", Effect.FLIP),
        (Space.REGISTER, "sreg", Effect.ZERO),
        (Space.REGISTER, "sp", Effect.ZERO),
        (Space.MEMORY, "out", Effect.ONES),
    ],
)
def test_equal_overwrites_between_two_accesses_share_a_run(space, location, effect):
    job, stimuli = lane_programs.idle_on_avr()
    faults = skips(emulators(job)[0].trace(stimuli[0]))
    faults["effect"], faults["space"], faults["length"], faults["mask"] = effect, space, 1, 0xFF
    core, output = architecture_of(job.chip.core), job.outputs[0].span.address
    faults["location"] = core.number(location) if space == Space.REGISTER else output
    assert np.mean(agreed(job, faults, stimuli).runs["shortcut"] == Shortcut.MERGED) > 0.5


def sweep_until_compiled(job, stimuli):
    """Repeat a sweep, whose hot parts the engine then compiles. Compare the results each time."""
    fast, reference = emulators(job)
    faults = wild_faults(job, fast.trace(stimuli[0]), 600, np.random.default_rng(0))
    on_path = np.isin(fast.run(faults, stimuli[:1]).runs["shortcut"][:, 0], IN_LANES)
    assert on_path.sum() >= 64
    expected = reference.run(faults[on_path], stimuli[:1])
    for _ in range(60):
        found = fast.run(faults[on_path], stimuli[:1])
        assert not differing(found, expected).any()


def test_compiled_parts_agree_on_selects_and_partial_words():
    for job, stimuli in lane_programs.workloads()[:-1]:
        sweep_until_compiled(job, stimuli)


@pytest.mark.parametrize("target", FAST_TARGETS)
def test_compiled_parts_agree_on_random_programs(target):
    sweep_until_compiled(*random_program(target, 1)[1:])
