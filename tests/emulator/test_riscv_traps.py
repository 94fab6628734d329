"""RISC-V traps, user mode, PMP and the clocks: against QEMU, and between the engines."""

from dataclasses import replace

import numpy as np
import pytest

from faultlab.campaigns.format.reader import find
from faultlab.campaigns.plan.planner import make_plan
from faultlab.contracts.job import Function, Interrupt, Stimulus, Watchdog
from faultlab.contracts.observations import End, Shortcut
from tests.support.build import CASES, address_of, assemble, image_of, job_of, stimulus_of
from tests.support.campaigns import read_csv, rows_of
from tests.support.engines import agreed, emulators, faults_of, setting, skips, wild_faults
from tests.support.riscv_programs import CLOCK_PROGRAMS, NEORV32
from tests.support.riscv_traps import LOGGED, output_on_qemu, trap_program


def words_of(job, stimulus):
    """Return the outputs of the golden run as words, after checking that the engines agree."""
    fast, reference = (each.golden([stimulus]) for each in emulators(job))
    assert fast.runs[["steps", "cycles"]] == reference.runs[["steps", "cycles"]]
    assert fast.outputs.tolist() == reference.outputs.tolist()
    return fast.outputs.ravel().view("<u4").tolist()


@pytest.mark.parametrize("programs", [6, pytest.param(200, marks=pytest.mark.exhaustive)])
def test_traps_protection_and_user_mode_agree_with_qemu(programs):
    causes = set()
    for seed in range(programs):
        image = trap_program(seed, 150)
        expected = np.frombuffer(output_on_qemu(image), "<u4").reshape(-1, len(LOGGED))
        found = np.reshape(words_of(job_of(image), stimulus_of(image)), expected.shape)
        for case in np.flatnonzero((found != expected).any(axis=1)):
            rows = (
                dict(zip(LOGGED, map(hex, each[case]), strict=True)) for each in (found, expected)
            )
            assert next(rows) == next(rows), (seed, case)
        causes |= set(expected[:, 0].tolist())
    assert causes == {1, 2, 3, 5, 7, 8, 11, 0x8000_0007}


def sweep_wildly(image, seed, count):
    job, stimuli = job_of(image, budget=6000), [stimulus_of(image, "random", seed)]
    trace = emulators(job)[0].trace(stimuli[0])
    agreed(job, skips(trace), stimuli)
    faults = wild_faults(job, trace, count, np.random.default_rng(seed))
    return agreed(job, faults, stimuli, masked=True).runs


@pytest.mark.parametrize("programs", [3, pytest.param(250, marks=pytest.mark.exhaustive)])
def test_engines_agree_on_wild_faults_in_programs_with_traps(programs):
    runs = np.concatenate([sweep_wildly(trap_program(n, 10), n, 800) for n in range(programs)])
    assert {End.READ, End.WRITE, End.FETCH, End.UNDEFINED, End.PROTECTION} <= set(
        runs["fault"].flat
    )
    assert (runs["shortcut"] == Shortcut.FALLBACK).mean() < 0.01


@pytest.mark.parametrize("name", CLOCK_PROGRAMS)
def test_engines_agree_where_a_fault_moves_the_clocks(name):
    runs = sweep_wildly(assemble(NEORV32, CLOCK_PROGRAMS[name]), 0, 600)
    assert Shortcut.REJOINED in runs["shortcut"]


def test_engines_agree_on_the_leakage_of_steps_that_trap():
    image = trap_program(1, 60)
    fast, reference = (each.watch(stimulus_of(image)).steps for each in emulators(job_of(image)))
    fields = ["address", "touched", "weight", "distance", "cycles", "touch"]
    assert fast[fields].tolist() == reference[fields].tolist()


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_every_skip_of_a_program_with_a_recovering_handler_ends_as_on_qemu(engine):
    case = CASES / "chips" / "handler-rv32imc"
    rows = rows_of(case.with_suffix(".toml"), engine=engine)
    outcomes = {(row["address"], row["visit"]): row["outcome"] for row in rows}
    plan = make_plan(find(str(case.with_suffix(".toml")))[0], None, None)
    # One skip moves the stack above the chip file's RAM, where QEMU's board still has memory.
    chip = replace(plan.job.chip, ram=(plan.job.chip.ram[0]._replace(size=0x3000),))
    emulator = emulators(replace(plan.job, chip=chip))[engine == "reference"]
    listed = read_csv(case.with_suffix(".expected.csv"))
    faults = skips(emulator.trace(plan.stimuli[0])[: len(listed)])
    runs = emulator.run(faults, plan.stimuli).runs.ravel()
    for row, fault, run in zip(listed, faults.ravel(), runs, strict=True):
        location = int(row["address"], 0), int(row["visit"])
        assert (fault["address"], fault["visit"]) == location
        if row["reaches"] != "unspecified":
            stop = address_of(plan.image, row["reaches"])
            assert (run["end"], run["address"]) == (End.REACHED, stop), row
            assert (outcomes[location] == "exploitable") == (row["reaches"] == "granted"), row


def test_return_to_user_mode_clears_mprv():
    """Section 3.1.6.3 of the privileged manual requires this, and QEMU 7.2 does not do it."""
    body = """li t0, -1; csrw pmpaddr0, t0; csrwi pmpcfg0, 0x1f; la t0, handler; csrw mtvec, t0
        la t0, 1f; csrw mepc, t0; li t0, 0x220000; csrw mstatus, t0; mret; 1: ecall
        .balign 4; handler: csrr a0, mstatus; sw a0, out, t0; ret"""
    image = assemble(NEORV32, body)
    assert words_of(job_of(image), stimulus_of(image))[0] == 0x200000


def test_counters_count_cycles_and_steps_until_they_are_inhibited():
    body = """la a0, out; csrwi mcycle, 0; lw t0, 0(a0); mul t0, t0, t0; csrr t1, mcycle
        csrwi minstret, 5; nop; csrwi mcountinhibit, 4; nop; csrr t2, instret
        sw t1, 0(a0); sw t2, 4(a0); ret"""
    image = assemble(NEORV32, body)
    assert words_of(job_of(image), stimulus_of(image))[:2] == [2 + 3, 5 + 2]


def test_unaligned_access_traps_on_a_chip_that_says_so():
    body = """la t0, handler; csrw mtvec, t0; la a0, out; lw t1, 2(a0); sh t1, 1(a0); ret
        .balign 4; handler: csrr t0, mcause; sw t0, 0(a0); csrr t0, mtval; sub t0, t0, a0
        sw t0, 4(a0); addi a0, a0, 8; csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret"""
    image = assemble(NEORV32, body)
    assert words_of(job_of(image), stimulus_of(image))[:4] == [4, 2, 6, 1]


@pytest.mark.parametrize(
    ("handler", "end", "fault"),
    [
        ("j handler", End.READ, 0),
        ("unimp", End.LOCKUP, End.READ),
        ("nop; 1: j 1b", End.LOOP, End.READ),
        ("csrr t0, 0x7c0", End.UNSUPPORTED, End.READ),
        ("ret", End.RETURN, End.READ),
    ],
)
def test_how_a_fault_ends_depends_on_its_handler(handler, end, fault):
    body = "la t0, handler; csrw mtvec, t0; la a0, out; load: lw a0, 0(a0); ret; .balign 4"
    image = assemble(NEORV32, f"{body}; handler: {handler}")
    job = job_of(image)
    wild = faults_of(setting(job, "a0", 0x4000_0000, address_of(image, "load")))
    assert agreed(job, wild, [stimulus_of(image)]).runs[["end", "fault"]].item() == (end, fault)


def test_vector_table_at_the_start_of_the_image_needs_no_write_to_mtvec():
    source = """.section .vectors, "ax"; .option norvc; .rept 32; j handler; .endr
        .text; main: li a0, 0; ecall; handler: csrr a0, mcause; sw a0, out, t0; ret
        .data; .type out, %object; .size out, 4; out: .word 0\n"""
    image = image_of(NEORV32, source)
    assert words_of(job_of(image), stimulus_of(image)) == [11]


def test_set_up_call_passes_on_its_handler_and_its_timer():
    body = """1: j 1b
        prepare: la t0, handler; csrw mtvec, t0; li t0, 500; sw t0, -0x68(zero); li t0, 0x80
        csrw mie, t0; csrsi mstatus, 8; ret
        .balign 4; handler: lw t0, -0x70(zero); sw t0, out, t1; ret"""
    image = assemble(NEORV32, body)
    job = replace(job_of(image), setup=(Function("prepare", address_of(image, "prepare")),))
    # The interrupt waits for the end of a jump, and entering the handler takes two more cycles.
    assert words_of(job, Stimulus("zero", 0, (), ((),)))[0] in (502, 503)


def test_raised_interrupts_are_taken_in_their_order_of_priority():
    body = """la a0, out; la t0, handler; csrw mtvec, t0; li t0, -129; csrw mie, t0
        trigger: csrsi mstatus, 8; ret
        .balign 4; handler: csrr t0, mcause; sb t0, 0(a0); addi a0, a0, 1; mret"""
    image = assemble(NEORV32, body)
    raised = tuple(Interrupt(address_of(image, "trigger"), 1, n) for n in (3, 20, 11, 17))
    job, stimulus = job_of(image, interrupts=raised), stimulus_of(image)
    assert words_of(job, stimulus)[0].to_bytes(4, "little") == bytes([17, 20, 11, 3])
    agreed(job, skips(emulators(job)[0].trace(stimulus)), [stimulus])


def test_watchdog_ends_a_run_that_a_fault_has_stalled():
    image = assemble(NEORV32, "li a0, 0; wait: bnez a0, wait; ret")
    job = job_of(image, watchdog=Watchdog(1000))
    stalled = faults_of(setting(job, "a0", 1, address_of(image, "wait")))
    assert agreed(job, stalled, [stimulus_of(image)]).runs["end"].item() == End.WATCHDOG


def test_watchdog_that_expires_during_a_wfi_does_not_wait_for_the_timer():
    body = """li t0, 900; sw t0, -0x68(zero); li t0, 0x80; li a0, 0; csrw mie, t0
        choose: beqz a0, 1f; nop; nop; nop; nop; nop; nop; nop; nop; wfi; 1: ret"""
    image = assemble(NEORV32, body)
    for timeout in range(14, 19):
        job = job_of(image, watchdog=Watchdog(timeout))
        sleeps = faults_of(setting(job, "a0", 1, address_of(image, "choose")))
        run = agreed(job, sleeps, [stimulus_of(image)]).runs
        assert (run["end"].item(), run["cycles"].item()) == (End.WATCHDOG, timeout)
