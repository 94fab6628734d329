"""An AVR has no fault exceptions, so a faulted run goes on through anything until it resets."""

from dataclasses import replace

import numpy as np
import pytest

from faultlab.contracts.errors import GoldenRunError
from faultlab.contracts.faults import Effect, Space
from faultlab.contracts.job import Argument, Registers, Stub
from faultlab.contracts.observations import End
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.engines import (
    agreed,
    emulators,
    faults_of,
    injection,
    setting,
    skips,
    wild_faults,
)
from tests.support.stray_pointers import walk_over_avr_io

MEGA, XMEGA = CORES = "atmega1284p", "atxmega128a1"
PC_RANGE = {MEGA: 0x2_0000, XMEGA: 0x4_0000}
VECTORS = "jmp entry; jmp vector1; jmp entry; vector1: sts out+9, r31; jmp stop; "
NO_VECTORS = "nop; "


def program(target, body, golden="", start=VECTORS):
    text = f"{start}entry: {golden}; ret; aside: {body}; stop: ret"
    image = assemble(target, text.replace("; ", "\n"))
    return image, job_of(image, "entry", ends=["stop"])


def run_aside(image, job):
    """Jump to `aside` by a fault. Return the runs and `out`, from the zero and the random start."""
    fault = faults_of(setting(job, "pc", address_of(image, "aside"), job.entry.address))
    found = agreed(job, fault, [stimulus_of(image, start) for start in ("zero", "random")])
    return found.runs[0], found.outputs[0]


def ends_of(runs):
    return [End(end) for end in runs["end"]]


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize(
    "load",
    [
        "lds r0, 0x8000",
        "ldi r16, 0x7f; out 0x3b, r16; elpm",
        "ldi r16, 0x90; out 0x3e, r16; pop r0",
    ],
)
def test_wild_store_is_lost_and_wild_load_gives_zero_or_noise(target, load):
    loads = "; ".join(f"{load}; sts out+{n}, r0" for n in range(4))
    runs, out = run_aside(*program(target, f"ldi r16, 7; sts 0x8000, r16; {loads}"))
    assert ends_of(runs) == [End.REACHED] * 2
    assert out[0, :4].tolist() == [0] * 4 and len(set(out[1, :4])) > 2


@pytest.mark.parametrize(
    ("target", "body", "out"),
    [
        *((core, "ldi r16, 5; .word 0x0001, 0x9404; sts out, r16", 5) for core in CORES),
        # With bit 3 set, these encode `bst r16, 0` and `bld r16, 2`.
        *((core, "ldi r16, 1; .word 0xfb08, 0xf90a; sts out, r16", 5) for core in CORES),
        *((core, "ldi r31, 0x80; .word 0xffff; inc r31; sts out, r31", 0x80) for core in CORES),
        *((core, "ldi r31, 0x70; .word 0xffff; inc r31; sts out, r31", 0x71) for core in CORES),
        *((core, "ldi r16, 5; spm; sts out, r16", 5) for core in CORES),
        (XMEGA, "ldi r16, 5; des 1; sts out, r16", 5),
        # EIJMP on a core with no EIND.
        (MEGA, "ldi r30, pm_lo8(1f); ldi r31, 0; .word 0x9419; ret; 1: inc r31; sts out, r31", 1),
        # The stack lies over r17 and r16, and then wraps around from 0xffff to r0.
        (MEGA, "ldi r20, 17; out 0x3d, r20; out 0x3e, r1; push r1; push r20; sts out, r16", 17),
        (MEGA, "ldi r16, 255; mov r0, r16; out 0x3d, r0; out 0x3e, r0; pop r2; sts out, r2", 255),
        # JMP to the next instruction, plus the size of the PC's range.
        (MEGA, ".word 0x940d, pm(1f); 1: ldi r16, 9; sts out, r16", 9),
        (XMEGA, ".word 0x941c, pm(1f); 1: ldi r16, 9; sts out, r16", 9),
    ],
)
def test_faulted_run_goes_on(target, body, out):
    runs, outputs = run_aside(*program(target, body))
    assert ends_of(runs) == [End.REACHED] * 2
    assert outputs[:, 0].tolist() == [out] * 2


@pytest.mark.parametrize(
    ("target", "golden", "end"),
    [
        *((core, "lds r0, 0x8000", End.READ) for core in CORES),
        *((core, "sts 0x8000, r0", End.WRITE) for core in CORES),
        *((core, "out 0x3e, r1; push r0", End.STACK) for core in CORES),
        *((core, "jmp 0x10000", End.UNDEFINED) for core in CORES),
        *((core, "jmp 0", End.RESET) for core in CORES),
        *((core, "spm", End.UNSUPPORTED) for core in CORES),
        (XMEGA, "des 0", End.UNSUPPORTED),
    ],
)
def test_golden_run_does_not_go_on(target, golden, end):
    image, job = program(target, "nop", golden)
    for emulator in emulators(job):
        with pytest.raises(GoldenRunError) as error:
            emulator.golden([stimulus_of(image)])
        assert error.value.run["end"] == end


@pytest.mark.parametrize(
    ("target", "body"),
    [
        (XMEGA, "des 0; des 1"),
        (MEGA, "jmp 1f; .org 0x1e000; 1: spm"),
        (XMEGA, "jmp 1f; .org 0x20000; 1: spm"),
    ],
)
def test_real_encryption_and_spm_in_the_boot_section_are_not_emulated(target, body):
    assert ends_of(run_aside(*program(target, body))[0]) == [End.UNSUPPORTED] * 2


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize(("r31", "stride"), [(0, 2), (0x80, 4)])
def test_slide_passes_the_return_address_and_ends_in_a_reset(target, r31, stride):
    runs, _ = run_aside(*program(target, f"ldi r31, {r31}; jmp 0x10000"))
    distance = PC_RANGE[target] - 0x1_0000
    expected = (End.RESET, 0, 2 + distance // stride, 1 + 3 + distance // 2)
    assert runs[["end", "address", "steps", "cycles"]].tolist() == [expected] * 2


@pytest.mark.parametrize("target", CORES)
def test_slide_can_skip_the_reset_vector(target):
    runs, out = run_aside(*program(target, "ldi r31, 0x80; jmp 0x10002"))
    assert ends_of(runs) == [End.REACHED] * 2 and out[0, 9] == 0x80


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize("body", ["jmp 0x10000", "push r1; push r1; push r1; ret"])
def test_firmware_with_no_vector_table_resets_too(target, body):
    assert ends_of(run_aside(*program(target, body, start=NO_VECTORS))[0]) == [End.RESET] * 2


def test_function_at_address_zero_can_be_called():
    runs, out = run_aside(*program(MEGA, "call 0", start="ldi r16, 3; sts out, r16; ret; "))
    assert ends_of(runs) == [End.REACHED] * 2 and out[:, 0].tolist() == [3, 3]


@pytest.mark.parametrize("target", CORES)
def test_slide_ends_at_the_budget_or_at_the_code_after_it(target):
    image, job = program(target, "ldi r31, 0; .fill 3000, 2, 0xffff")
    assert run_aside(image, job)[0][["end", "steps"]].tolist() == [(End.REACHED, 3001)] * 2
    runs, _ = run_aside(image, replace(job, budget=1000))
    expected = (End.HANG, address_of(image, "aside") + 2000, 0)
    assert runs[["end", "address", "endless"]].tolist() == [expected] * 2


def test_slide_under_a_stuck_register():
    image, job = program(MEGA, "nop", "ldi r30, 0; ldi r31, 0; sbrc r31, 7; jmp 0x10000")
    stuck = {"effect": Effect.ONES, "space": Space.REGISTER, "location": 31, "mask": 0x80}
    fault = faults_of(injection(address=job.entry.address, visit=1, permanent=1, **stuck))
    run = agreed(job, fault, [stimulus_of(image)]).runs[0, 0]
    assert (run["end"], run["steps"]) == (End.RESET, 4 + 0x1_0000 // 4)


@pytest.mark.parametrize("target", CORES)
def test_engines_agree_on_a_long_copy_from_and_to_unmapped_addresses(target):
    body = """ldi r30, 0; ldi r31, 0x80; ldi r16, 0
        1: ld r0, Z; st Z+, r16; add r16, r0; cpi r31, 0x90; brne 1b; sts out, r16"""
    runs, out = run_aside(*program(target, body))
    assert ends_of(runs) == [End.REACHED] * 2 and out[0, 0] == 0 != out[1, 0]


def test_stub_with_a_wild_buffer_returns():
    image, job = program(MEGA, "ldi r24, 0; ldi r25, 0x80; rcall fill; rjmp stop; fill: ret")
    stub = Stub(address_of(image, "fill"), Argument(Registers(24, 2)), Argument(constant=8))
    assert ends_of(run_aside(image, replace(job, stubs=(stub,)))[0]) == [End.REACHED] * 2


@pytest.mark.parametrize("target", CORES)
@pytest.mark.parametrize(
    ("golden", "poll"),
    [
        ("", "1: sbis 5, 2; rjmp 1b"),
        ("out 5, r1", "1: in r0, 5; sbrs r0, 2; rjmp 1b"),
        ("lds r0, 0xa0; sts 0xa0, r0", "1: lds r0, 0xa0; sbrs r0, 2; rjmp 1b"),
    ],
)
def test_wait_for_a_status_bit_ends_from_the_random_start(target, golden, poll):
    runs, _ = run_aside(*program(target, poll, golden))
    assert runs[["end", "endless"]].tolist() == [(End.HANG, 1), (End.REACHED, 0)]
    address = 0xA0 if "0xa0" in poll else 0x25 if target == MEGA else 5
    assert runs["undescribed"][:, :2].tolist() == [[address, 0]] * 2


@pytest.mark.parametrize("target", CORES)
def test_io_that_the_golden_run_reads_stays_memory(target):
    body = "ldi r16, 77; out 5, r16; in r0, 5; sts out, r0"
    runs, out = run_aside(*program(target, body, "in r0, 5"))
    assert out[:, 0].tolist() == [77, 77] and not runs["undescribed"].any()


@pytest.mark.parametrize("first", ["nop", "lds r0, 0x4a"])
def test_engines_agree_on_hot_loops_that_walk_over_io(first):
    job, stimuli = walk_over_avr_io(first)
    faults = skips(emulators(job)[0].trace(stimuli[0]))
    listed = agreed(job, faults, stimuli).runs["undescribed"]
    assert (listed == range(0x40, 0x47)).all(axis=-1).any()


def test_run_that_has_used_up_its_io_reads_does_not_rejoin():
    golden = """ldi r16, 1; ldi r17, 0; 1: in r0, 5; in r0, 5; in r0, 5; dec r16; brne 1b
        ldi r16, 100; 2: dec r16; brne 2b; in r0, 5; sts out, r0"""
    image, job = program(MEGA, "nop", golden)
    faults = np.concatenate(
        [faults_of(setting(job, "r16", n, job.entry.address + 2)) for n in range(1, 200)]
    )
    out = agreed(job, faults, [stimulus_of(image, "random")]).outputs[:, 0, 0]
    # The golden run makes 4 reads, so 2 * 4 + 256 are allowed. n iterations make 3 * n + 1.
    assert not out[:87].any() and out[87:].any() and len(set(out[87:])) > 50


@pytest.mark.parametrize("target", CORES)
def test_engines_agree_on_runs_through_random_code(target):
    rng = np.random.default_rng(0)
    words = ", ".join(map(str, rng.integers(2**16, size=2000)))
    image, job = program(target, f".word {words}; .fill 99, 2, 0xffff", "nop")
    job = replace(job, budget=150_000)
    stimuli = [stimulus_of(image, start) for start in ("zero", "random")]
    starts = address_of(image, "aside") + 2 * rng.integers(2000, size=300)
    jumps = np.concatenate([faults_of(setting(job, "pc", pc, job.entry.address)) for pc in starts])
    assert End.RESET in agreed(job, jumps, stimuli, masked=True).runs["end"]
    trace = emulators(job)[0].trace(stimuli[0])
    agreed(job, wild_faults(job, trace, 300, rng), stimuli)
