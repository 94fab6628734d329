"""Small Cortex-M4 programs in which an exception meets one of the fast engine's shortcuts."""

from tests.support.build import assemble, job_of, stimulus_of

# Each handler adds its stacked r0 and xPSR to `out`. The fault handler then steps over two bytes.
HANDLERS = """.thumb_func; tick: ldr r0, =out; ldr r1, [r0, #4]; ldr r2, [sp]; ldr r3, [sp, #28]
    add r1, r2; add r1, r3, r1, ror #3; str r1, [r0, #4]; bx lr
    .thumb_func; fault: ldr r0, [sp, #24]; adds r0, #2; str r0, [sp, #24]; b tick
    .section .vectors, "a"; .word 0x20001000, main, 0, fault; .fill 10, 4, 0; .word tick, tick"""

TIMER = """ldr r4, =0xe000e010; ldr r0, ={period}; str r0, [r4, #4]; movs r0, #3; str r0, [r4]
    movs r0, #0; ldr r5, ={turns}
    1: adds r0, #3; cmp r0, r5; ite hi; addhi r6, #1; eorls r6, r0; nop; subs r5, #1; bne 1b
    ldr r1, =out; str r6, [r1]; bx lr"""
# With no IT block to leave it by, the loop is unrolled.
PLAIN_TIMER = TIMER.replace("ite hi; addhi r6, #1; eorls r6, r0", "eors r6, r0")
# Only a faulted load enters the handler, at a point where no instruction reads the flags.
DEAD_FLAGS = """ldr r4, =in; movs r5, #30
    1: subs r0, r5, #99; ldr r1, [r4]; adds r0, r5, #1; subs r5, #1; bne 1b
    bx lr"""
FAULTS_LATE = """ldr r4, =0x30000000; movs r5, #60
    1: subs r5, #1; bne 1b
    ldr r6, [r4]; ldr r1, =0xe000ed38; ldr r1, [r1]; ldr r0, =out; str r1, [r0]; bx lr"""
PENDS = """ldr r4, =0xe000ed04; mov r6, #1 << 28; movs r5, #9
    1: str r6, [r4]; adds r0, #1; adds r0, #2; subs r5, #1; bne 1b
    bx lr"""


def program(body, budget):
    image = assemble("stm32f303", f"{body}\n{HANDLERS}")
    return job_of(image, budget=budget), [stimulus_of(image)]


def workloads():
    yield program(TIMER.format(period=301, turns=60), 1500)
    for body in DEAD_FLAGS, FAULTS_LATE, PENDS:
        yield program(body, 600)
    yield program(TIMER.format(period=2999, turns=400), 5000)
    yield program(PLAIN_TIMER.format(period=301, turns=100), 1500)
