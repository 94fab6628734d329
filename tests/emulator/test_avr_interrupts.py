"""AVR interrupts and the watchdog on both engines, by the rules in docs/avr.md."""

from dataclasses import replace

import numpy as np
import pytest

from faultlab.contracts.errors import GoldenRunError
from faultlab.contracts.job import Device, Interrupt, Span, Watchdog
from faultlab.contracts.observations import End
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.engines import agreed, differing, emulators, skips, wild_faults

MEGA, XMEGA = CORES = "atmega1284p", "atxmega128a1"

# X points to a log in `out`. Handler 1 logs r16, and handler 2 logs r16 + 0x80 and SREG's I flag.
FRAME = """jmp entry; jmp one; jmp two
    one: st X+, r16; reti
    two: mov r17, r16; ori r17, 0x80; st X+, r17; in r17, 0x3f; andi r17, 0x80; st X+, r17; reti
    entry: ldi r26, lo8(out); ldi r27, hi8(out); ldi r16, 1; {}; ret"""
COUNT = "inc r16; inc r16; inc r16; inc r16"


def program(target, body, vectors=(), **more):
    """Return an image and a job that raises `vectors` at the label `here`."""
    image = assemble(target, FRAME.format(body).replace("; ", "\n"))
    raised = tuple(Interrupt(address_of(image, "here"), 1, vector) for vector in vectors)
    return image, job_of(image, "entry", interrupts=raised, **more)


def golden(image, job):
    fast, reference = (emulator.golden([stimulus_of(image)]) for emulator in emulators(job))
    assert not differing(fast, reference).any()
    return fast.runs[0, 0], fast.outputs[0, 0].tolist()


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize(
    ("body", "logged"),
    [
        (f"sei; inc r16; here: {COUNT}", 2),
        (f"here: {COUNT}", 0),
        (f"here: inc r16; sei; {COUNT}", 3),
        (f"sei; here: {COUNT}", 2),
        (f"here: sei; cli; {COUNT}", 0),
        (f"here: ldi r17, 0x80; out 0x3f, r17; {COUNT}", 2),
        (f"here: sei; sleep; {COUNT}", 1),
    ],
)
def test_interrupt_waits_for_the_i_flag_and_one_more_instruction(target, body, logged):
    assert golden(*program(target, body, [1]))[1][:2] == [logged, 0]


@pytest.mark.parametrize(("target", "i_flag"), [(MEGA, 0), (XMEGA, 0x80)])
def test_lowest_vector_is_first_and_one_instruction_runs_between_handlers(target, i_flag):
    assert golden(*program(target, f"here: sei; {COUNT}", [2, 1]))[1][:4] == [2, 0x83, i_flag, 0]


@pytest.mark.parametrize(("target", "entry", "st", "reti"), [(MEGA, 4, 2, 4), (XMEGA, 5, 1, 5)])
def test_entry_takes_cycles_but_is_no_step(target, entry, st, reti):
    plain, interrupted = (golden(*program(target, "sei; nop; here: nop", v))[0] for v in ([], [1]))
    assert interrupted["steps"] - plain["steps"] == 3
    assert interrupted["cycles"] - plain["cycles"] == entry + 3 + st + reti


def test_xmega_changes_sp_atomically():
    body = f"sei; in r18, 0x3d; in r19, 0x3e; out 0x3d, r18; here: out 0x3e, r19; {COUNT}"
    image, job = program(XMEGA, body, [1])
    for emulator in emulators(job):
        trace = emulator.trace(stimulus_of(image)).tolist()
        assert trace[trace.index(address_of(image, "here")) + 1] == 4


@pytest.mark.parametrize("target", CORES)
def test_interrupt_leaves_a_branch_to_itself(target):
    run, log = golden(*program(target, "here: sei; 1: rjmp 1b", [1]))
    assert (run["end"], log[0]) == (End.LOOP, 1)


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize("refresh", ["wdr", "out 5, r1", "sbi 5, 0", "nop"])
def test_watchdog_expires_unless_it_is_refreshed(target, refresh):
    register = Span(0x25 if target == MEGA else 5, 1)
    body = f"ldi r18, 50; 1: {refresh}; dec r18; brne 1b"
    image, job = program(target, body, watchdog=Watchdog(40, register))
    job = replace(job, chip=replace(job.chip, devices=(Device(register, 0),)))
    if refresh != "nop":
        assert golden(image, job)[0]["end"] == End.RETURN
        return
    for emulator in emulators(job):
        with pytest.raises(GoldenRunError) as error:
            emulator.golden([stimulus_of(image)])
        assert error.value.run["end"] == End.WATCHDOG and error.value.run["cycles"] in (40, 41)


BUSY = """ldi r18, 30; 1: wdr; lds r19, in; add r16, r19; cpi r18, 20; brne 2f; here: sei
    2: in r20, 0x3f; cli; sts work, r16; out 0x3f, r20; dec r18; brne 1b; st X+, r16"""


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize("watchdog", [None, Watchdog(300)])
def test_engines_agree_on_faults_around_interrupts(target, watchdog):
    image, job = program(target, BUSY, [2, 1], watchdog=watchdog, budget=1500)
    stimuli = [
        stimulus_of(image, start, **{"in": bytes(range(3, 67))}) for start in ("zero", "random")
    ]
    trace = emulators(job)[0].trace(stimuli[0])
    assert {4, 8} <= set(trace.tolist())
    agreed(job, skips(trace), stimuli)
    faults = wild_faults(job, trace, 1500, np.random.default_rng(0))
    ends = agreed(job, faults, stimuli, masked=True).runs["end"]
    assert (End.WATCHDOG in ends) == bool(watchdog)


@pytest.mark.parametrize("target", CORES)
def test_engines_agree_on_the_leakage_of_an_interrupt(target):
    image, job = program(target, BUSY, [2, 1])
    fast, reference = (emulator.watch(stimulus_of(image, "random")) for emulator in emulators(job))
    assert fast.steps.tolist() == reference.steps.tolist()
