"""Programs in which one skip sends a loop's pointer to peripheral space or to the code."""

from dataclasses import replace

from faultlab.contracts.job import Device, Span
from tests.support.build import assemble, job_of, stimulus_of
from tests.support.riscv_programs import NEORV32

# The pointer walks from undescribed space over a described register.
_WALK = """ldr r6, =0x40000000; ldr r7, =work; movs r5, #40; movs r4, #1
    2: mov r1, r6; mov r1, r7; movs r0, #4
    1: ldr r3, [r1]; adds r4, r3; strh r4, [r1, #2]; adds r1, #4; subs r0, #1; bne 1b
    subs r5, #1; bne 2b
    ldr r0, =out; str r4, [r0]; bx lr"""
# Only a faulted run walks over undescribed I/O. Its last loop reads the stores, then SP and SREG.
_AVR_WALK = """ldi r18, 4; inc r18; inc r18; inc r18; inc r18; cpi r18, 8; brne 4f; ret
    4: ldi r18, 4
    2: ldi r30, 0x40; ldi r31, 0; movw r26, r30; ldi r16, 24
    1: ld r0, Z; add r17, r0; add r17, r16; st Z+, r17; dec r16; brne 1b
    ldi r16, 32
    3: ld r0, X+; add r17, r0; dec r16; brne 3b
    dec r18; brne 2b
    sts out, r17; ret"""
# 0x4521 is "c.li a0, 8".
_OVERWRITE = """la t3, target; la t4, work; li t1, 0x4521; li a1, 100
    1: mv t0, t3; mv t0, t4; sh t1, 0(t0); addi a1, a1, -1; bnez a1, 1b
    target: c.li a0, 1; sw a0, out, t0; ret
    nop; unused: c.li a0, 2; same: c.li a0, 8"""


def walk_over_a_register():
    image = assemble("stm32f071", _WALK)
    chip = replace(image.chip, devices=(Device(Span(0x4000_0008, 4), 0x1234),))
    job = replace(job_of(image, budget=3000), chip=chip)
    return job, [stimulus_of(image, start) for start in ("zero", "random")]


def walk_over_avr_io(first="nop"):
    """Return the program that walks from address 0x40, with `first` as its first instruction."""
    image = assemble("atmega1284p", f"{first}; {_AVR_WALK}".replace("; ", "\n"))
    return job_of(image, budget=6000), [stimulus_of(image, start) for start in ("zero", "random")]


def overwrite_code(label="target"):
    """Return the program whose stray store puts "c.li a0, 8" at a label."""
    image = assemble(NEORV32, _OVERWRITE.replace("t3, target", f"t3, {label}"))
    return job_of(image, budget=3000), [stimulus_of(image)]


def workloads():
    return [
        walk_over_a_register(),
        overwrite_code(),
        *map(walk_over_avr_io, ("nop", "lds r0, 0x4a")),
    ]
