"""Small programs in which neighbouring faults meet one shortcut of the masked lanes.

They are too short for the engine to choose those lanes by itself, so the tests must force them.
"""

from dataclasses import replace

from faultlab.contracts.job import Interrupt, RegisterWord
from tests.support import checked_programs, handler_programs
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.riscv_programs import NEORV32

_REGISTER = 0x4000_0000


def _loop(body, turns=24, before="", after=""):
    """Return a program that runs `body` with a new pseudo-random r3 in each turn, and outputs r4.

    A fault in r3 changes all later values. r1 points to `in`, r2 to `work`, and r0 counts down.
    """
    return f"""ldr r1, =in; ldr r2, =work; ldr r3, [r1]; movs r4, #0; movs r0, #{turns}; {before}
        turn: ldr r5, =0x9e3779b1; muls r3, r5; adds r3, r0; rev r3, r3
        {body}
        subs r0, #1; bne turn
        {after}; ldr r0, =out; str r4, [r0]; bx lr"""


# A skip moves a pointer that is kept in the RAM. Two other words change places there.
POINTER_IN_RAM = _loop(
    """ldr r5, [r2]; ldrb r6, [r5]; adds r5, #1; subs r5, #1; str r5, [r2]; adds r4, r6
    ldr r5, [r2, #4]; ldr r6, [r2, #8]; str r3, [r2, #4]; str r5, [r2, #8]; eors r4, r6""",
    before="str r1, [r2]",
)
# The first store is overwritten, but only after a look-up may have read it. The third word is
# loaded before and after a store that may change it.
TABLE_IN_RAM = _loop(
    """and r6, r3, #12; str r3, [r2, #4]; ldr r5, [r2, r6]; str r0, [r2, #4]; adds r4, r5
    ldr r5, [r2, #8]; adds r4, r5
    ubfx r6, r3, #8, #4; strb r3, [r2, r6]; ldr r5, [r2, #8]; eors r4, r5"""
)
# One look-up in eight is unaligned, so a trace is often built along an aligned one.
UNALIGNED_INDEX = _loop(
    """and r5, r3, r3, lsr #1; and r5, r5, r3, lsr #2; lsrs r5, #8; and r5, #1
    and r6, r3, #28; orrs r6, r5; ldr r5, [r1, r6]; adds r4, r5"""
)
# The table's index is a whole register, which has no known range.
OPEN_INDEX = _loop(
    """b 1f; 2: ldrb r5, [r1, r7]; adds r4, r5; and r7, r3, #63; b 3f
    1: lsrs r5, r3, #1; bcc 2b; .rept 34; adds r4, #1; .endr; b 2b
    3:""",
    turns=12,
    before="movs r7, #0",
)
SHORT_BRANCH = _loop(
    """lsrs r5, r3, #1; bcc 1f; str r3, [r2]; ldr r6, [r1]; adds r4, r6; b 2f
    1: adds r4, #3
    2: ldr r5, [r2]; eors r4, r5
    ubfx r6, r3, #8, #2; lsls r5, r3, #1; it cs; strcs r3, [r2, r6, lsl #2]"""
)
# Only the target of the branch reads the carry.
LONG_BRANCH = _loop(
    """lsrs r5, r3, #3; lsls r5, r3, #9; bmi 1f; .rept 34; adds r4, #1; .endr; b 2f
    1: adcs r4, r4
    2:""",
    turns=12,
)
ARITHMETIC = _loop(
    """smull r5, r6, r3, r4; adds r4, r6; sxtb r5, r3; uxth r5, r5; adds r4, r5
    uxtb r5, r3; subs r5, #100; cmp r5, #50; adcs r4, r3; udiv r5, r3, r0; eors r4, r5"""
)
# Half of the stores go to 32 bytes that the MPU's region 0 makes read-only.
PROTECTED_TABLE = _loop(
    "and r6, r3, #63; strb r3, [r2, r6]; ldr r5, [r2, #32]; adds r4, r5",
    before="""ldr r2, =0x20000800; ldr r5, =0xe000ed94; ldr r6, =0x20000830; str r6, [r5, #8]
        ldr r6, =0x06000009; str r6, [r5, #12]; movs r6, #5; str r6, [r5]""",
)
# An XMEGA takes a further cycle to load from its SRAM.
SRAM_LOADS = """ldi r30, lo8(in) $ ldi r31, hi8(in) $ ldi r18, 40
    1: ld r24, Z+ $ add r22, r24 $ dec r18 $ brne 1b
    sts out, r22 $ ret"""
# On the Cortex-M0, a skip of either `subs` leads to a crash in the next turn.
CRASHES = _loop(
    """ldr r5, [r1, #4]; adds r4, r5; adds r1, #1; subs r1, #1
    cmp r7, #0; beq 1f; udf #0
    1: adds r7, #1; subs r7, #1""",
    before="movs r7, #0",
)
# Many faults change only the register of a peripheral, which is read at the end.
PERIPHERAL = f"""ldr r1, ={_REGISTER}; movs r0, #40
    1: ldr r2, [r1]; adds r2, r0; str r2, [r1]; movs r2, #0; subs r0, #1; bne 1b
    ldr r2, [r1]; ldr r0, =out; str r2, [r0]; bx lr"""
# A skipped branch changes only the time, and a budget of 202 steps leaves room for just one more.
DELAYS = ".rept 100; b 1f; nop; nop; 1: nop; .endr; bx lr"
# A skip leaves no other trace than a read of an undescribed register.
STRAY_READ = f"""ldr r6, ={_REGISTER}; ldr r7, =in; movs r0, #40
    1: mov r1, r6; mov r1, r7; ldr r1, [r1]; movs r1, #0; subs r0, #1; bne 1b
    bx lr"""
# It is long enough for several stages. Each can end only where the carry is about to be read.
LIVE_CARRY = """movs r4, #0
    .rept 16; movs r0, #150; 1: subs r0, #1; bgt 1b; cmp r0, r0; b 2f; nop; nop
    2: adcs r4, r4; .endr; ldr r0, =out; str r4, [r0]; bx lr"""
# A skip makes the store put "c.li a0, 8" at `target`, which is in the middle of a later trace.
CHANGED_CODE = """la t3, target; la t4, work; li t1, 0x4521; li a1, 20
    1: mv t0, t3; mv t0, t4; sh t1, 0(t0); addi a1, a1, -1; bnez a1, 1b
    li a1, 200; 1: addi a1, a1, -1; bnez a1, 1b; .rept 8; nop; .endr
    target: c.li a0, 1; .rept 8; nop; .endr; sw a0, out, t0; ret"""


def _workload(image, budget=1500):
    stimulus = stimulus_of(image, **{"in": bytes(37 * k % 251 for k in range(1, 65))})
    return job_of(image, budget=budget), [stimulus]


def _with_register():
    job, stimuli = _workload(assemble("stm32f303", PERIPHERAL))
    word = RegisterWord(_REGISTER, 0, 0xFFFF_FFFF, 0, 0, bytes(32))
    chip = replace(job.chip, register_words=(word,))
    return replace(job, chip=chip), stimuli


def _with_raised_interrupts():
    body = _loop("adds r4, r3; b event; .thumb_func; event: eors r4, r0")
    image = assemble("stm32f303", f"{body}\n{handler_programs.HANDLERS}")
    job, stimuli = _workload(image)
    raised = tuple(Interrupt(address_of(image, "event"), visit, 15) for visit in (9, 20))
    return replace(job, interrupts=raised), stimuli


def workloads():
    """Yield jobs and their stimuli, roughly from the quickest to the slowest."""
    for body in TABLE_IN_RAM, POINTER_IN_RAM, SHORT_BRANCH, ARITHMETIC, OPEN_INDEX, STRAY_READ:
        yield _workload(assemble("stm32f303", body))
    yield _workload(assemble("stm32f303", UNALIGNED_INDEX))
    yield _workload(assemble("atxmega128a1", SRAM_LOADS))
    yield _workload(assemble("stm32f071", LIVE_CARRY), budget=6000)
    yield _workload(assemble("stm32f071", CRASHES))
    yield _workload(assemble(NEORV32, CHANGED_CODE))
    yield _with_raised_interrupts()
    yield handler_programs.program(handler_programs.TIMER.format(period=301, turns=60), 1500)
    yield _with_register()
    yield _workload(assemble("stm32f303", LONG_BRANCH))
    yield _workload(assemble("stm32f071", DELAYS), budget=202)
    yield _workload(assemble("stm32f303", f"{PROTECTED_TABLE}\n{handler_programs.HANDLERS}"))
    yield checked_programs.protected("armv7-m")
