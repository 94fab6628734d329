"""Programs that reach the special cases of runs on many stimuli with no recording.

Each case returns a job, its stimuli and lists of faults. Run them with
`emulators(job, "compiled", "never")`.
"""

from dataclasses import replace

import numpy as np

from faultlab.contracts.job import Contents

from .build import assemble, job_of, span_of, stimulus_of
from .engines import emulators, skips


def with_other_inputs(image, stimulus, count, rng):
    """Return copies of a stimulus, each with its own RNG stream and 32 other bytes in `in`."""
    address = span_of(image, "in").address
    inputs = [(*stimulus.inputs, Contents(address, rng.bytes(32))) for _ in range(count)]
    return [replace(stimulus, inputs=own, rng_stream=number) for number, own in enumerate(inputs)]


def _case(target, body, **options):
    image = assemble(target, body)
    job = job_of(image, **options)
    stimuli = with_other_inputs(image, stimulus_of(image), 5, np.random.default_rng(0))
    return job, stimuli, skips(emulators(job)[1].trace(stimuli[0]))


def late_input():
    """The input is first read long after the faults, of which some have a second injection."""
    job, stimuli, faults = _case(
        "stm32f071",
        """movs r0, #200
        1: adds r2, r0; subs r0, #1; bne 1b
        ldr r1, =in; ldr r3, [r1]; adds r2, r3; ldr r1, =out; str r2, [r1]; bx lr""",
        budget=2000,
    )
    double = np.repeat(faults[:40], 2, axis=1)
    double["address"][:, 1], double["visit"][:, 1] = 0, 3
    return job, stimuli, [faults[:40], double]


def different_budgets():
    """A skip makes the run count for ever, and each stimulus has another default budget."""
    job, stimuli, faults = _case(
        "stm32f071",
        f"""movs r3, #0; movs r3, #1; movs r0, #100; ldr r1, =out
        1: {"adds r2, #3; " * 20} str r2, [r1]; subs r0, r3; bne 1b
        bx lr""",
        budget=None,
    )
    stimuli = [replace(each, usual_steps=20_000 * at) for at, each in enumerate(stimuli[:3])]
    return job, stimuli, [faults[1:2]]


def final_panic():
    """The golden run ends at a panic loop, from which a skip escapes."""
    job, stimuli, _ = _case(
        "stm32f071",
        """b panic
        .thumb_func; .global panic; panic: 1: movs r2, #1; b 1b
        ldr r1, =out; str r2, [r1]; bx lr""",
        ends=["panic"],
        budget=2000,
    )
    job = replace(job, ends=tuple(end._replace(loops=True) for end in job.ends))
    faults = skips(emulators(job)[1].trace(stimuli[0]))
    assert len(faults) > 5
    return job, stimuli[:2], [faults[4:5]]


def flags_through_a_pointer():
    """On some inputs, a load through a pointer reads SREG, which holds flags that seem unused.

    The first stimulus reads RAM instead, unless a fault skips the load of the pointer's high byte.
    """
    image = assemble(
        "atmega1284p",
        """ldi r30, 0x5f; ldi r31, 0; lds r31, in; ldi r20, 100
        1: add r21, r20; dec r20; brne 1b
        ldi r22, 200; add r22, r22; ld r23, Z; cp r1, r1; sts out, r23; ret""".replace(";", "\n"),
    )
    job = job_of(image, budget=2000)
    stimuli = [stimulus_of(image, **{"in": bytes([high])}) for high in (4, 0, 5, 0)]
    faults = skips(emulators(job)[1].trace(stimuli[0]))[:8]
    return job, stimuli, [faults]


def flags_only_after_a_fault():
    job, stimuli, lists = flags_through_a_pointer()
    return job, stimuli[::2], lists


CASES = (
    late_input,
    different_budgets,
    final_panic,
    flags_through_a_pointer,
    flags_only_after_a_fault,
)
