"""Cortex-M exceptions: both engines against QEMU, and against each other under faults."""

from dataclasses import replace

import numpy as np
import pytest

from faultlab.contracts.job import Interrupt, Watchdog
from faultlab.contracts.leakage import Probe, Secret
from faultlab.contracts.observations import End, Shortcut
from tests.support import handler_programs
from tests.support.build import address_of, assemble, job_of, span_of, stimulus_of
from tests.support.engines import agreed, emulators, fell_back, wild_faults
from tests.support.exception_programs import QEMU_MACHINES, generated
from tests.support.qemu import output_on_qemu


def seeds(quick, long):
    slow = (pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(quick, long))
    return [*range(quick), *slow]


@pytest.mark.parametrize("seed", seeds(3, 40))
@pytest.mark.parametrize("core", QEMU_MACHINES)
def test_handlers_see_what_they_see_on_qemu(core, seed, tmp_path):
    path, image, job = generated(tmp_path, core, seed)
    expected = np.frombuffer(output_on_qemu(path, QEMU_MACHINES[core]), "<u4")
    assert np.sum(expected >> 8 == 0xE0_0000) > 10, "too few handlers have run"
    for emulator in emulators(job):
        found = emulator.golden([stimulus_of(image)]).outputs.view("<u4").ravel()
        for at in np.flatnonzero(found != expected)[:1]:
            near = slice(max(0, at - 18), at + 2)
            pytest.fail(
                f"word {at}: {list(map(hex, found[near]))}, not {list(map(hex, expected[near]))}"
            )


@pytest.mark.parametrize("seed", seeds(2, 20))
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
def test_engines_agree_on_wild_faults_with_handlers_and_a_timer(core, seed, tmp_path):
    _, image, job = generated(tmp_path, core, seed, timed=True, statements=20)
    stimuli = [stimulus_of(image)]
    trace = emulators(job)[0].trace(stimuli[0])
    job = replace(job, budget=len(trace) + 3000)
    faults = wild_faults(job, trace, 500, np.random.default_rng(seed))
    found = agreed(job, faults, stimuli, masked=True)
    runs = found.runs[:, 0]
    assert {End.REACHED, End.LOCKUP} <= set(runs["end"].tolist())
    assert runs["fault"].any() and Shortcut.REJOINED in runs["shortcut"]
    assert fell_back(found).mean() < 0.1


@pytest.mark.parametrize("seed", seeds(2, 10))
@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m4"])
def test_engines_agree_on_the_leakage_of_each_step(core, seed, tmp_path):
    _, image, job = generated(tmp_path, core, seed, timed=True, statements=30)
    fast, reference = (each.watch(stimulus_of(image)).steps for each in emulators(job))
    assert len(fast) == len(reference)
    for at in np.flatnonzero(fast != reference)[:1]:
        pytest.fail(
            f"{image.disassemble([int(fast[at]['address'])])}: {fast[at]}, not {reference[at]}"
        )


@pytest.mark.parametrize("number", range(4))
def test_engines_agree_with_a_watchdog_and_interrupts_at_triggers(number):
    job, stimuli = list(handler_programs.workloads())[number]
    trace = emulators(job)[0].trace(stimuli[0])
    loop = int(np.bincount(trace - trace.min()).argmax() + trace.min())
    interrupts = Interrupt(int(trace[0]), 1, 14), Interrupt(loop, 5, 15), Interrupt(loop, 6, 14)
    job = replace(job, interrupts=interrupts)
    cycles = int(emulators(job)[0].golden(stimuli).runs["cycles"].item())
    job = replace(job, watchdog=Watchdog(cycles + 3))
    trace = emulators(job)[0].trace(stimuli[0])
    faults = wild_faults(job, trace, 600, np.random.default_rng(0))
    runs = agreed(job, faults, stimuli, masked=True).runs
    assert {End.RETURN, End.WATCHDOG} <= set(runs["end"].ravel().tolist())


def test_interrupt_comes_after_the_instruction_in_which_systick_reaches_zero():
    """On a Cortex-M0 the store takes 2 cycles and each ADDS 1. SysTick takes 1 to reload."""
    body = f"""ldr r4, =0xe000e010; movs r0, #20; str r0, [r4, #4]; movs r1, #3; movs r0, #0
        str r1, [r4]; {"adds r0, #1;" * 30} bx lr
        .thumb_func; tick: ldr r1, =out; str r0, [r1]; stop: b stop
        .section .vectors, "a"; .word 0x20001000, main; .fill 13, 4, 0; .word tick"""
    image = assemble("stm32f071", body)
    for emulator in emulators(job_of(image, ends=("stop",))):
        found = emulator.golden([stimulus_of(image)])
        assert found.outputs[0, 0, 0] == 1 + 20 - 2
        # 7 cycles come before the store, the entry takes 16, and the handler 4.
        assert found.runs["cycles"].item() == 7 + 21 + 16 + 4


SWITCHES = """ldr r0, =work + 64; msr psp, r0; movs r0, #2; msr control, r0
    ldr r0, =in; ldr r0, [r0]; movs r1, #0; cmp r1, #1; svc 0
    public_flags: beq 1f; nop; 1: cmp r1, #1; public: beq 2f; nop; 2: cmp r0, #1
    secret: beq 3f; nop; 3: bx lr
    .thumb_func; call: mrs r2, psp; ldr r2, [r2]; cmp r2, #1; stacked: beq 4f; nop
    4: movs r0, #0; mov r1, r2; bx lr
    .section .vectors, "a"; .word 0x20001000, main; .fill 9, 4, 0; .word call"""


def test_secret_is_tracked_through_a_frame_on_the_process_stack():
    image = assemble("stm32f303", SWITCHES)
    for emulator in emulators(job_of(image)):
        steps = emulator.watch(stimulus_of(image), [span_of(image, "in")]).steps
        leaking = steps["address"][steps["secret"] & Secret.BRANCH != 0]
        assert leaking.tolist() == [address_of(image, label) for label in ("stacked", "secret")]


@pytest.mark.parametrize("leakage", ["weight", "distance"])
def test_power_traces_in_lanes_are_those_of_the_reference_engine(leakage):
    body = f"ldr r0, =in; ldr r6, [r0]\n{handler_programs.TIMER.format(period=91, turns=20)}"
    image = assemble("stm32f303", f"{body}\n{handler_programs.HANDLERS}")
    stimuli = [stimulus_of(image, "random", seed) for seed in range(8)]
    probe = Probe(site=None, skip=0, length=200, leakage=leakage)
    fast, reference = (each.power(stimuli, probe).samples for each in emulators(job_of(image)))
    assert np.array_equal(fast, reference) and len(np.unique(fast, axis=0)) == len(stimuli)
