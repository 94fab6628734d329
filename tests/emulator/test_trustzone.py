"""TrustZone, stack limits and the ARMv8-M MPU: the engines against QEMU and each other."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from faultlab import targets
from faultlab.contracts.errors import GoldenRunError
from faultlab.contracts.job import Span, Variable
from faultlab.contracts.observations import End
from faultlab.emulator.image import elf
from faultlab.firmware.build import link_command
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.engines import agreed, emulators, fell_back, wild_faults
from tests.support.qemu import REPORT, output_on_qemu
from tests.support.trustzone_programs import AN505, LOG, LOG_SIZE, trustzone_program

L552 = targets.load("stm32l552").model_dump()


def seeds(quick, long):
    slow = (seed for seed in range(long) if seed not in quick)
    return [*quick, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in slow)]


def built(folder, chip, assembly, *more):
    """Return the path, the image and a job from reset for a program with a vector table."""
    target, path = targets.Target.model_validate(chip), folder / "program.elf"
    (folder / "program.S").write_text(assembly)
    subprocess.run([*link_command(target, [folder / "program.S"], path), *more], check=True)
    image = elf.load(path, target)
    job = job_of(image, outputs=(), ends=["finish"])
    return path, image, replace(job, entry=image.arch.reset_handler(image), from_reset=True)


def generated(folder, seed):
    (folder / "report.c").write_text(f"extern char out[{LOG_SIZE}];{REPORT}")
    more = folder / "report.c", "-O1", f"-Wl,--defsym=out={LOG}"
    path, image, job = built(folder, {**L552, **AN505}, trustzone_program(seed), *more)
    return path, image, replace(job, outputs=(Variable("out", Span(LOG, LOG_SIZE)),))


# The quick seeds raise five kinds of SecureFault, an MPU fault and a stack overflow between them.
@pytest.mark.parametrize("seed", seeds([0, 5, 6, 10], 100))
def test_both_security_states_see_what_they_see_on_qemu(seed, tmp_path):
    path, image, job = generated(tmp_path, seed)
    expected = np.frombuffer(output_on_qemu(path, "mps2-an505"), "<u4")
    assert 0xFEFF_FFFF in expected, "no non-secure function has run"
    assert not expected[-8:].any(), "the log is full"
    for emulator in emulators(job):
        found = emulator.golden([stimulus_of(image)]).outputs.view("<u4").ravel()
        for at in np.flatnonzero(found != expected)[:1]:
            near = [list(map(hex, log[max(0, at - 12) : at + 3])) for log in (found, expected)]
            pytest.fail(f"word {at}: {near[0]}, not {near[1]}")


@pytest.mark.parametrize("seed", seeds([0, 1], 40))
def test_engines_agree_on_wild_faults_across_the_security_states(seed, tmp_path):
    _, image, job = generated(tmp_path, seed)
    stimuli = [stimulus_of(image)]
    trace = emulators(job)[0].trace(stimuli[0])
    job = replace(job, budget=len(trace) + 2000, variables=(Span(LOG - 0x1000, 8),))
    faults = wild_faults(job, trace, 300, np.random.default_rng(seed))
    found = agreed(job, faults, stimuli, masked=True)
    assert End.PROTECTION in found.runs["fault"]
    assert fell_back(found).mean() < 0.1


@pytest.mark.parametrize("seed", seeds([0], 10))
def test_engines_agree_on_the_leakage_of_each_step(seed, tmp_path):
    _, image, job = generated(tmp_path, seed)
    fast, reference = (each.watch(stimulus_of(image)).steps for each in emulators(job))
    assert len(fast) == len(reference)
    for at in np.flatnonzero(fast != reference)[:1]:
        text = image.disassemble([int(fast[at]["address"])])
        pytest.fail(f"{text}: {fast[at]}, not {reference[at]}")


def words_of(job, image, count):
    """Return the first words of the output, on which both engines must agree."""
    fast, reference = (
        each.golden([stimulus_of(image)]).outputs.view("<u4").ravel()[:count].tolist()
        for each in emulators(job)
    )
    assert fast == reference
    return fast


def test_firmware_at_non_secure_addresses_runs_with_trustzone_off():
    image = assemble(
        "stm32l552",
        """ldr r0, =0xe000ed08; ldr r1, =table; str r1, [r0]; ldr r4, =out
        msr msp_ns, r4; mrs r0, msp_ns; tt r1, r4; stm r4!, {r0, r1}; svc #0; bx lr
        .thumb_func; handler: str lr, [r4]; bx lr
        .ltorg; .balign 128; table: .rept 12; .word handler; .endr""",
    )
    readable_and_writable, non_secure_thread = 3 << 18, 0xFFFF_FFB8
    assert words_of(job_of(image), image, 3) == [0, readable_and_writable, non_secure_thread]


def test_m23_with_a_fixed_partition_lets_only_a_gateway_in(tmp_path):
    regions = [(0x400, "callable"), (0x800, "non-secure"), (0x2000_2000, "non-secure")]
    idau = [{"start": start, "size": 0x400, "security": kind} for start, kind in regions]
    chip = {**targets.load("saml11").model_dump(), "trustzone": {"sau_regions": 0, "idau": idau}}
    source = """.syntax unified; .thumb; .text; .word 0x20001000, main, hard_fault, hard_fault
        .thumb_func; main: ldr r0, =0x20002400; msr msp_ns, r0; ldr r4, =0x20002000
        movw r0, #0x800; blxns r0; udf #0
        .thumb_func; hard_fault: mov r0, lr; mrs r1, msp_ns; ldr r1, [r1, #24]; stm r4!, {r0, r1}
        finish: b finish; .ltorg
        .org 0x400; sg; movs r0, #42; bxns lr
        .org 0x800; mov r1, lr; movw r0, #0x401; blx r0; stm r4!, {r0, r1}; movw r0, #0x405; blx r0
    """
    _, image, job = built(tmp_path, chip, source)
    job = replace(job, outputs=(Variable("out", Span(0x2000_2000, 16)),))
    assert address_of(image, "finish") < 0x400
    assert words_of(job, image, 4) == [42, 0xFEFF_FFFF, 0xFFFF_FFB9, 0x404]


def test_load_from_secure_memory_raises_a_secure_fault_with_its_address(tmp_path):
    source = """.syntax unified; .thumb; .text; .word 0x30001000, main, hard_fault, hard_fault
        .thumb_func; main: ldr r0, =0xe000edd0; ldr r1, =0x08000400; ldr r2, =0x080007e1
        strd r1, r2, [r0, #12]; movs r3, #1; str r3, [r0, #8]; ldr r2, =0x20002000
        ldr r3, =0x200020e1; strd r2, r3, [r0, #12]; movs r3, #1; str r3, [r0]
        add r2, #0x100; msr msp_ns, r2; ldr r2, =0x30000124; bxns r1
        .thumb_func; hard_fault: ldrd r1, r2, [r0, #20]; ldr r3, =0x30000000; strd r1, r2, [r3]
        finish: b finish; .ltorg
        .org 0x400; ldr r1, [r2]
    """
    flash = {**L552["flash"], "start": 0x0C00_0000, "aliases": [0x0800_0000]}
    _, image, job = built(tmp_path, {**L552, "flash": flash}, source)
    job = replace(job, outputs=(Variable("out", Span(0x3000_0000, 8)),))
    auviol_and_sfarvalid = 0x48
    assert words_of(job, image, 2) == [auviol_and_sfarvalid, 0x3000_0124]


@pytest.mark.parametrize(("fpccr", "left"), [(0x8000_0000, 7), (0x9800_0000, 0)])
def test_clronret_clears_what_a_handler_leaves_in_the_fpu_as_on_qemu(fpccr, left, tmp_path):
    source = f""".syntax unified; .thumb; .fpu fpv5-sp-d16; .text
        .word 0x38001000, main; .rept 10; .word handler; .endr
        .thumb_func; main: ldr r0, =0xe000ed88; ldr r1, =0xf00000; str r1, [r0]
        ldr r0, =0xe000ef34; ldr r1, ={fpccr}; str r1, [r0]; isb; ldr r0, [r0]; and r0, #0x18000000
        svc #0; vmov r1, s15; vmov r2, s16; ldr r3, =out; stm r3, {{r0, r1, r2}}; bl finish
        .thumb_func; handler: movs r0, #7; vmov s15, r0; vmov s16, r0; bx lr
    """
    (tmp_path / "report.c").write_text(f"extern char out[12];{REPORT}")
    more = tmp_path / "report.c", "-O1", "-Wl,--defsym=out=0x38000000"
    path, image, job = built(tmp_path, {**L552, **AN505}, source, *more)
    job = replace(job, outputs=(Variable("out", Span(0x3800_0000, 12)),))
    on_qemu = np.frombuffer(output_on_qemu(path, "mps2-an505"), "<u4").tolist()
    assert words_of(job, image, 3) == on_qemu == [fpccr & 0x1800_0000, left, 7]


@pytest.mark.parametrize(
    ("secure_control", "then", "runs"), [(5, "", True), (7, "", False), (5, "ldr r2, [r0]", False)]
)
def test_non_secure_systick_runs_beside_a_suspended_secure_one(
    secure_control, then, runs, tmp_path
):
    source = f""".syntax unified; .thumb; .text; .word 0x30001000, main
        .thumb_func; main: ldr r0, =0xe000e010; ldr r1, =0xe002e010; movs r2, #99
        str r2, [r0, #4]; str r2, [r1, #4]; movs r2, #{secure_control}; str r2, [r0]
        movs r2, #5; str r2, [r1]; 1: ldr r2, [r1]; lsls r2, #15; bpl 1b; {then}
        finish: b finish
    """
    flash = {**L552["flash"], "start": 0x0C00_0000, "aliases": [0x0800_0000]}
    _, image, job = built(tmp_path, {**L552, "flash": flash}, source)
    for emulator in emulators(job):
        if runs:
            assert 100 < emulator.golden([stimulus_of(image)]).runs["cycles"].item() < 130
        else:
            with pytest.raises(GoldenRunError) as refusal:
                emulator.golden([stimulus_of(image)])
            assert refusal.value.run["end"] == End.UNSUPPORTED


def test_chip_file_cannot_give_trustzone_to_a_core_without_it():
    with pytest.raises(ValueError, match="cortex-m4 has no TrustZone"):
        targets.Target.model_validate({**L552, "core": "cortex-m4"})
