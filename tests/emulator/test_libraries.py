"""Unmodified newlib and avr-libc, on both engines."""

import struct

import numpy as np
import pytest

from tests.support.build import image_of, job_of, stimulus_of
from tests.support.engines import FAST_TARGETS, agreed, emulators, skips, wild_faults

NUMBERS = [9, 200, 3, 77, 77, 0, 130, 5]
X, Y = 0x0FED_CBA9_8765_4321, 0x1_0000_0123
ROUTINES = {
    "memcmp": (
        "out.i = memcmp(in.b, in.b + 16, 16) < 0;",
        bytes(29) + b"\1\0\0",
        struct.pack("<i", 1),
    ),
    "qsort": (
        "memcpy(out.b, in.b, 8); qsort(out.b, 8, 1, order);",
        bytes(NUMBERS),
        bytes(sorted(NUMBERS)),
    ),
    "strtol": (
        "out.i = strtol((char *)in.b, 0, 0);",
        b"  -0x1234abz",
        struct.pack("<i", -0x1234AB),
    ),
    "soft-float": (
        "out.f[0] = in.f[0] * in.f[1] + in.f[0] / in.f[1];",
        struct.pack("<2f", 7.5, -0.25),
        struct.pack("<f", 7.5 * -0.25 + 7.5 / -0.25),
    ),
    "division": (
        "out.q[0] = in.q[0] / in.q[1]; out.q[1] = in.q[0] % in.q[1];",
        struct.pack("<2Q", X, Y),
        struct.pack("<2Q", *divmod(X, Y)),
    ),
}
PROGRAM = """#include <stdint.h>
#include <stdlib.h>
#include <string.h>
union { uint8_t b[32]; int32_t i; float f[2]; uint64_t q[2]; } in, out;
int order(const void *x, const void *y) { return *(const uint8_t *)x - *(const uint8_t *)y; }
void entry(void) { BODY }"""


@pytest.mark.parametrize("target", [*FAST_TARGETS, "cortex-a9"])
@pytest.mark.parametrize("routine", ROUTINES)
def test_routine_sweeps_with_the_engines_in_agreement(routine, target):
    body, given, expected = ROUTINES[routine]
    image = image_of(target, PROGRAM.replace("BODY", body), ".c", ["-Os", "-fno-builtin"])
    job = job_of(image, "entry")
    stimuli = [stimulus_of(image, start, **{"in": given}) for start in ("zero", "random")]
    for emulator in emulators(job):
        assert emulator.golden(stimuli).outputs[0, 1].tobytes().startswith(expected)
    if target not in FAST_TARGETS:
        return
    trace = emulator.trace(stimuli[0])
    found = agreed(job, skips(trace), stimuli)
    assert len(np.unique(found.outputs[:, 0], axis=0)) > 1
    agreed(job, wild_faults(job, trace, 300, np.random.default_rng(0)), stimuli[1:])
