"""JIT code obeys the memory protection and permanent faults, as the reference engine does."""

import numpy as np
import pytest

from faultlab.contracts.faults import Effect, Space
from faultlab.contracts.observations import End
from faultlab.emulator.arch import architecture_of
from tests.support.checked_programs import CHURN_TARGETS, PROTECTED, churn, protected, stray_reads
from tests.support.engines import agreed, emulators, fell_back, skips, wild_faults


@pytest.mark.parametrize("name", PROTECTED)
def test_hot_loop_takes_each_protection_fault(name):
    job, stimuli = protected(name)
    trace = emulators(job)[0].trace(stimuli[0])
    found = agreed(job, wild_faults(job, trace, 200, np.random.default_rng(0)), stimuli)
    # The handler runs for at least 5 steps, after each of at least 10 faults.
    assert len(trace) > 2 * 96 * 8 + 50
    assert np.mean(found.runs["end"] == End.RETURN) > 0.5 and np.mean(fell_back(found)) < 0.05


@pytest.mark.parametrize("target", CHURN_TARGETS)
def test_hot_loop_cannot_change_a_stuck_register_or_byte(target):
    job, stimuli = churn(target)
    core = architecture_of(job.chip.core)
    places = [(Space.REGISTER, n) for n in range(len(core.registers)) if n != core.number("pc")]
    places += [(Space.MEMORY, span.address + 9) for span in job.variables]
    faults = np.repeat(skips(emulators(job)[0].trace(stimuli[0]))[20:21], 2 * len(places), axis=0)
    faults["space"][:, 0], faults["location"][:, 0] = np.repeat(places, 2, axis=0).T
    faults["effect"][:, 0] = [Effect.ZERO, Effect.ONES] * len(places)
    faults["permanent"], faults["length"], faults["mask"] = 1, 1, 0x4000_0012
    found = agreed(job, faults, stimuli)
    assert len(np.unique(found.outputs[:, 0], axis=0)) > 5 and not fell_back(found).any()


def test_hot_loop_lists_the_first_undescribed_registers_that_it_reads():
    job, stimuli = stray_reads()
    found = agreed(job, skips(emulators(job)[0].trace(stimuli[0]))[:400], stimuli)
    listed = found.runs["undescribed"][:, 0] == 0x4000_0000 + 4 * np.arange(7)
    assert listed.all(axis=1).sum() >= 4


@pytest.mark.parametrize("target", CHURN_TARGETS)
def test_hot_loop_loses_a_permanently_skipped_instruction_on_every_turn(target):
    job, stimuli = churn(target)
    faults = skips(emulators(job)[0].trace(stimuli[0]))
    faults = faults[faults["visit"][:, 0] == 1]
    faults["permanent"] = 1
    found = agreed(job, faults, stimuli)
    assert {End.RETURN, End.HANG} <= set(found.runs["end"][:, 0].tolist())
