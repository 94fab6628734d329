"""An unrolled loop that walks out of a memory gives the reference engine's result."""

import numpy as np
import pytest

from faultlab.contracts.observations import End
from tests.support.build import address_of, assemble, job_of, stimulus_of
from tests.support.engines import agreed, faults_of, setting


def walk(target, body, pointers, budget):
    """Set a register to each value at the label `start`, and compare the engines on both starts."""
    image = assemble(target, body)
    job, start = job_of(image, budget=budget), address_of(image, "start")
    faults = np.concatenate([faults_of(setting(job, *pointer, start)) for pointer in pointers])
    return agreed(job, faults, [stimulus_of(image, name) for name in ("zero", "random")])


@pytest.mark.parametrize("target", ["atmega1284p", "atxmega128a1"])
@pytest.mark.parametrize(("load", "store"), [("X+", "Z+"), ("-X", "-Z")])
def test_avr_loop_crosses_the_edges_of_the_ram_and_wraps_around(target, load, store):
    # The loop copies 600 bytes, and a second one adds up what it has stored.
    body = f"""ldi r26, 0x13 $ ldi r27, 0x28 $ ldi r30, 0x75 $ ldi r31, 0x30
        ldi r24, lo8(600) $ ldi r25, hi8(600)
        start: movw r28, r30
        1: ld r20, {load} $ add r21, r20 $ inc r21 $ st {store}, r21 $ sbiw r24, 1 $ brne 1b
        ldi r24, lo8(600) $ ldi r25, hi8(600)
        1: ld r20, {store.replace("Z", "Y")} $ add r22, r20 $ sbiw r24, 1 $ brne 1b
        sts out, r21 $ sts out + 1, r22 $ ret"""
    pages = [0x01, 0x02, 0x1F, 0x21, 0x3E, 0x3F, 0x40, 0x41, 0x42, 0x80, 0xFE, 0xFF]
    found = walk(target, body, [(name, page) for name in ("r27", "r31") for page in pages], 9000)
    assert np.mean(found.runs["end"] == End.RETURN) > 0.5


@pytest.mark.parametrize("target", ["stm32f071", "stm32f303", "stm32l552"])
def test_arm_loop_crosses_the_edges_of_each_memory(target):
    body = """ldr r1, =0x20000400; ldr r2, =0x20000800; movs r0, #200
        start: nop
        1: ldr r3, [r1]; adds r4, r3; adds r4, r0; strh r4, [r2]; adds r1, #4; adds r2, #2
        subs r0, #1; bne 1b
        subs r2, #50; ldrh r3, [r2]; ldr r0, =out; str r4, [r0]; str r3, [r0, #4]; bx lr"""
    image = assemble(target, body)
    memories = [*image.chip.ram, *((start, len(image.flash)) for start in image.chip.flash_starts)]
    edges = [start + size for start, size in memories] + [0x4000_0400, 0x6000_0000, 0x3004_0000]
    pointers = [(name, edge - gap) for name in ("r1", "r2") for edge in edges for gap in (360, 361)]
    found = walk(target, body, pointers, 4000)
    assert {End.READ, End.WRITE, End.RETURN} <= set(found.runs["end"].ravel().tolist())
