"""Programs with conditional instructions, unaligned accesses and idle registers."""

from dataclasses import replace

from tests.support.build import assemble, job_of, stimulus_of

# Each condition depends on the inputs and on all earlier turns.
SELECTS = """ldr r1, =in; ldr r2, =out; movs r0, #0; movs r4, #0; movs r5, #3
    1: ldrb r3, [r1, r0]; eors r3, r4; uxtb r3, r3
    cmp r3, #130; ite hi; subhi r4, #7; addls r4, r4, r3, lsl #1
    cmp r3, #60; it hi; cmphi r3, #190; adcs r5, r5
    adds r0, #1; cmp r0, #40; bne 1b
    strd r4, r5, [r2]; bx lr"""
# On the Cortex-M3, a multiply-accumulate takes more cycles than a failed condition.
SLOW_CONDITIONAL = SELECTS.replace("cmphi r3, #190", "mlahi r5, r3, r3, r5")
_UNALIGNED = """ldr r1, =in; ldr r2, =out; movs r0, #0; movs r4, #0; movs r6, #0
    1: ldr r3, [r1, r0]; add r3, r4; subs r3, r6, r3; str r3, [r2, r0]
    adds r0, #1; ldrh r4, [r2, r0]; cmp r0, #40; bne 1b
    bx lr"""
# Neighbouring bytes are stored in different turns, and some stores are of a constant.
_BYTES = """ldr r1, =in; ldr r2, =out; movs r0, #0; movs r4, #0; movs r6, #7
    1: and r5, r0, #15; ldrb r3, [r2, r5]; ldrb r7, [r1, r0]; add r3, r7; add r4, r3
    strb r3, [r2, r5]; eor r5, #5; tst r0, #16; it ne; strbne r6, [r2, r5]
    adds r0, #1; cmp r0, #60; bne 1b
    str r4, [r2, #16]; bx lr"""
# A table in the RAM and one in the flash. A fault in r5 or r6 can send a lane beyond either.
_TABLES = """ldr r1, =in; ldr r2, =out; adr r7, 2f; movs r0, #0; ldrb r4, [r1, #1]; ldrb r6, [r1]
    1: eor r5, r4, r0; and r5, #62; add r5, r6; ldrh r3, [r1, r5]; add r4, r3
    and r5, r4, #7; ldrb r3, [r7, r5]; add r4, r4, r3, lsl #1; adds r0, #1; cmp r0, #60; bne 1b
    str r4, [r2]; bx lr; .balign 4; 2: .byte 3, 14, 15, 92, 65, 35, 89, 79"""
# It runs for long enough that a batch looks for equal lanes.
_LONG = """ldr r2, =out; mov r0, #800; movs r4, #1
    1: add r4, r0; eor r5, r5, r4, ror #7; add r6, r6, r5, ror #3; eor r4, r4, r6, lsr #5
    add r5, r5, r4, lsl #2; eor r6, r6, r5, lsr #9; subs r0, #1; bne 1b
    stm r2, {r4, r5, r6}; bx lr"""
# r4 is idle between rare reads, r5 is read only by its data address, and only the carry flag lasts.
_IDLE_ON_AVR = """ldi r20, 9; mov r4, r20; mov r5, r20; ldi r30, 5; ldi r31, 0
    ldi r24, 0; ldi r21, 6
    1: sec; nop; nop; nop; inc r20; nop; adc r24, r4; nop; nop; nop
    ld r22, Z; add r24, r22; nop; nop; mov r5, r24; nop; nop; dec r21; brne 1b
    sts out, r24; ret""".replace(";", "\n")


def _case(image, budget=2000):
    stimulus = stimulus_of(image, **{"in": bytes(37 * k % 256 for k in range(64))})
    return job_of(image, budget=budget), [stimulus]


def on_cortex_m3(body, budget=2000):
    """Return the job and the stimuli of a program."""
    job, stimuli = _case(assemble("stm32f303", body), budget)
    return replace(job, chip=replace(job.chip, core="cortex-m3")), stimuli


def idle_on_avr():
    return _case(assemble("atmega1284p", _IDLE_ON_AVR))


def workloads():
    short = map(on_cortex_m3, (SELECTS, SLOW_CONDITIONAL, _UNALIGNED, _BYTES, _TABLES))
    return [*short, on_cortex_m3(_LONG, 7000), idle_on_avr()]
