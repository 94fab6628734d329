"""Floating-point arithmetic on the fast engine, against Unicorn and against the host."""

import random
import struct

import numpy as np
import pytest

from faultlab.contracts.leakage import Probe, Secret, Touch
from faultlab.contracts.observations import End, Shortcut
from tests.emulator.test_opcodes import compare
from tests.emulator.test_watch import SHARED
from tests.support import floating
from tests.support.build import job_of, span_of, stimulus_of
from tests.support.engines import agreed, emulators, fell_back, skips, wild_faults
from tests.support.floating import FPU_CORES, assembled, random_program

M4, M7 = "cortex-m4", "cortex-m7"
CASES = 320
"""The number of operand sets for each precision, which is ten for each FPSCR mode."""


def operand_sets(rng, is_double):
    """Return d0, d1, d2, the FPSCR and the APSR for each case. Some operands are nearly equal."""
    sets = []
    for case in range(CASES):
        values = [floating.edge_register(rng, is_double) for _ in range(3)]
        if rng.random() < 0.2:
            near = int.from_bytes(values[2], "little") ^ rng.randrange(4)
            near ^= rng.getrandbits(1) << (63 if is_double else 31)
            values[rng.randrange(2)] = near.to_bytes(8, "little")
        sets.append(
            b"".join(values) + struct.pack("<2I", case % 32 << 22, rng.getrandbits(4) << 28)
        )
    return sets


@pytest.mark.parametrize("core", FPU_CORES)
@pytest.mark.parametrize("seeds", [1, pytest.param(200, marks=pytest.mark.exhaustive)])
def test_engines_agree_on_each_instruction_in_every_mode_with_edge_operands(core, seeds):
    templates = floating.templates(core)
    for seed in range(seeds):
        rng = random.Random(seed)
        texts = [floating.instruction(template, rng, (0, 1, 2)) for template in templates]
        body = "\n".join(
            f"""add r12, r0, #{32 * CASES * is_double}; add r5, r12, #{32 * CASES}
            1: vldm r12!, {{d0-d2}}; ldm r12!, {{r2, r3}}; vmsr fpscr, r2; msr apsr_nzcvq, r3
            {text}; vmrs r2, fpscr; vstm r1!, {{d0}}; str r2, [r1], #4; cmp r12, r5; bne 1b"""
            for text, (_, is_double) in zip(texts, templates, strict=True)
        )
        image = assembled(core, body, 64 * CASES, 12 * CASES * len(texts))
        sets = operand_sets(rng, False), operand_sets(rng, True)
        stimuli = [stimulus_of(image, **{"in": b"".join(sets[0] + sets[1])})]
        fast, reference = emulators(job_of(image))
        found, expected = (each.golden(stimuli) for each in (fast, reference))
        assert found.runs["cycles"] == expected.runs["cycles"]
        found, expected = (o.outputs.view("<u4").reshape(-1, CASES, 3) for o in (found, expected))
        wrong = {
            texts[row]: (
                sets[templates[row][1]][case].hex(" ", 4),
                found[row, case],
                expected[row, case],
            )
            for row, case in np.argwhere((found != expected).any(axis=2))
        }
        assert not wrong
        assert not fell_back(fast.run(skips(fast.trace(stimuli[0])[:1]), stimuli)).any()


@pytest.mark.parametrize("core", FPU_CORES)
@pytest.mark.parametrize("rounds", [1, pytest.param(32, marks=pytest.mark.exhaustive)])
def test_engines_agree_on_which_data_processing_encodings_exist(core, rounds):
    """Each round has every value of the bits that can select an instruction.

    Only the unpredictable encodings fall back.
    """
    for seed in range(rounds):
        rng = random.Random(seed)
        opcodes = [
            (first | low, 0x0A00 | selector << 6 | rng.getrandbits(16) & 0xF02F)
            for first in (0xEE00, 0xFE00)
            for low in range(256)
            for selector in range(8)
        ]
        assert compare("stm32f303", opcodes, seed, seed % 4 == 3, core).mean() < 0.03


@pytest.mark.parametrize("core", FPU_CORES)
def test_engines_agree_on_every_skip_of_random_programs_with_no_fallback(core):
    shortcuts = set()
    for seed in range(2):
        _, job, stimuli = random_program(core, seed)
        found = agreed(job, skips(emulators(job)[0].trace(stimuli[0])), stimuli)
        shortcuts |= set(found.runs["shortcut"].ravel().tolist())
    assert Shortcut.LANE in shortcuts and Shortcut.FALLBACK not in shortcuts


@pytest.mark.parametrize("core", FPU_CORES)
@pytest.mark.parametrize("seeds", [1, pytest.param(200, marks=pytest.mark.exhaustive)])
def test_engines_agree_on_wild_faults_in_random_programs(core, seeds):
    for seed in range(100, 100 + seeds):
        _, job, stimuli = random_program(core, seed)
        trace = emulators(job)[0].trace(stimuli[0])
        faults = wild_faults(job, trace, 1000, np.random.default_rng(seed))
        assert fell_back(agreed(job, faults, stimuli)).mean() < 0.02


FILTER = """REAL in[16], out[4];
void main(void) {
    REAL low = 0, energy = 0;
    for (int i = 0; i < 80; i++) {
        low += (in[i % 16] - low) / 3;
        energy += low * low;
    }
    out[0] = low;
    out[1] = ROOT(energy);
    out[2] = (int)(energy * 100);
    out[3] = low < in[0] ? low : in[0];
}"""


@pytest.mark.parametrize(("core", "real"), [(M4, np.float32), (M7, np.float64)])
def test_compiled_firmware_gives_the_host_result_and_the_engines_agree_under_faults(core, real):
    name, root = ("float", "sqrtf") if real is np.float32 else ("double", "sqrt")
    flags = [
        "-O2",
        "-ffp-contract=off",
        "-fno-math-errno",
        f"-DREAL={name}",
        f"-DROOT=__builtin_{root}",
    ]
    image = floating.built(floating.chip_with(core), FILTER, ".c", flags)
    samples, low, energy = np.random.default_rng(0).normal(size=16).astype(real), real(0), real(0)
    for sample in np.tile(samples, 5):
        low += (sample - low) / real(3)
        energy += low * low
    expected = [low, np.sqrt(energy), int(energy * real(100)), min(low, samples[0])]
    job, stimuli = job_of(image, budget=5000), [stimulus_of(image, **{"in": samples.tobytes()})]
    fast = emulators(job)[0]
    assert fast.golden(stimuli).outputs.tobytes() == np.array(expected, real).tobytes()
    faults = wild_faults(job, fast.trace(stimuli[0]), 1500, np.random.default_rng(0))
    assert fell_back(agreed(job, faults, stimuli, masked=True)).mean() < 0.02


@pytest.mark.parametrize(
    "ending", ["vmrs APSR_nzcv, fpscr; it gt; strgt r0, [r1]", "vmrs r2, fpscr; str r2, [r1]"]
)
def test_fault_in_the_cumulative_flags_alone_rejoins_and_shows_only_if_they_are_read(ending):
    body = f"""vmov.f32 s0, #1.0; vmov.f32 s1, #3.0; vdiv.f32 s2, s0, s1; movs r2, #200
        1: vadd.f32 s0, s0, s1; subs r2, #1; bne 1b
        vcmp.f32 s0, s1; {ending}"""
    image = assembled(M4, body)
    job, stimuli = job_of(image), [stimulus_of(image)]
    fast = emulators(job)[0]
    found = agreed(job, skips(fast.trace(stimuli[0])), stimuli)
    # Step 6 is the division, which is the only inexact operation and has an unused result.
    changed = (found.outputs[6] != fast.golden(stimuli).outputs[0]).any()
    expected = (Shortcut.LANE, True) if "str r2" in ending else (Shortcut.REJOINED, False)
    assert (found.runs["shortcut"][6, 0], changed) == expected


@pytest.mark.parametrize("core", FPU_CORES)
def test_engines_agree_on_what_each_step_leaks(core):
    _, job, (_, stimulus) = random_program(core, 0)
    fast, reference = emulators(job)
    found = fast._engine.watch_without_fallback(fast.start(stimulus), job.budget, b"")
    assert found.run["end"] == End.RETURN
    assert found.steps[SHARED].tolist() == reference.watch(stimulus).steps[SHARED].tolist()


def test_power_traces_that_are_computed_in_lanes_follow_each_lanes_operands_and_mode():
    rng = random.Random(0)
    lines = (floating.instruction(each, rng, (0, 1, 2)) for each in floating.templates(M7))
    steps = (f"vldm r0, {{d0-d2}}; {line}; vmrs r2, fpscr" for line in lines)
    image = assembled(M7, "ldr r2, [r0, #24]; vmsr fpscr, r2; " + "; ".join(steps))
    sets = operand_sets(rng, False)[:16] + operand_sets(rng, True)[16:32]
    stimuli = [stimulus_of(image, **{"in": operands}) for operands in sets]
    probe = Probe("distance", None, 0, 400)
    own, other = (each.power(stimuli, probe).samples for each in emulators(job_of(image)))
    assert np.array_equal(own, other) and np.ptp(own, axis=0).any()


BRANCH = "cmp r2, #0; beq 1f; nop; 1:"


def secret_flags(core, code):
    """Return the leaks that each engine finds. Only the low word of d1, which is s2, is secret."""
    image = assembled(core, f"vldr s2, [r0]; {code}")
    stimulus, secret = stimulus_of(image, **{"in": b"key!"}), [span_of(image, "in")]
    runs = [each.watch(stimulus, secret) for each in emulators(job_of(image))]
    assert all(run.follows_secret for run in runs)
    leaks = Secret.BRANCH | Secret.OPERAND | Secret.ADDRESS
    return {int(np.bitwise_or.reduce(run.steps["secret"])) & leaks for run in runs}


@pytest.mark.parametrize(
    ("core", "code", "expected"),
    [
        (M4, "vdiv.f32 s0, s1, s2", Secret.OPERAND),
        (M4, "vsqrt.f32 s0, s2", Secret.OPERAND),
        (M4, "vmul.f32 s0, s2, s2; vdiv.f32 s0, s4, s5", 0),
        (M4, f"vfma.f32 s0, s1, s2; vmov r2, s0; {BRANCH}", Secret.BRANCH),
        (M4, f"vcvtt.f16.f32 s2, s0; vmov r2, s2; {BRANCH}", Secret.BRANCH),
        (M4, f"vadd.f32 s0, s2, s2; vmrs r2, fpscr; {BRANCH}", Secret.BRANCH),
        (
            M4,
            f"vmov r2, s2; vmsr fpscr, r2; vadd.f32 s0, s0, s0; vmov r2, s0; {BRANCH}",
            Secret.BRANCH,
        ),
        (M4, "vcmp.f32 s2, #0; vmrs APSR_nzcv, fpscr; it eq; vaddeq.f32 s0, s0, s0", 0),
        (M4, "vcmp.f32 s2, #0; vmrs APSR_nzcv, fpscr; it eq; vmlaeq.f32 s0, s0, s0", Secret.BRANCH),
        (M7, "vadd.f32 s0, s2, s2", 0),
        (M7, "vadd.f64 d0, d1, d2", Secret.OPERAND),
        (M7, "vfma.f64 d1, d2, d3", Secret.OPERAND),
        (M7, "vsqrt.f64 d0, d1", Secret.OPERAND),
        (M7, f"vcvt.f64.f32 d0, s2; vmov r2, s1; {BRANCH}", Secret.BRANCH),
        (M7, f"vrinta.f32 s2, s0; vmov r2, s2; {BRANCH}", 0),
        (M7, "vcmp.f32 s2, #0; vmrs APSR_nzcv, fpscr; vselge.f32 s0, s4, s5", 0),
        (
            M7,
            f"vmov r2, s2; cmp r2, #9; vselge.f32 s0, s4, s5; vmov r2, s0; {BRANCH}",
            Secret.BRANCH,
        ),
    ],
)
def test_both_engines_track_a_secret_through_the_fpu(core, code, expected):
    assert secret_flags(core, f"vmov.f32 s4, #1.0; {code}") == {expected}


@pytest.mark.parametrize("word", range(4))
def test_every_word_of_a_double_division_shows_in_the_timing_comparison(word):
    image = assembled(M7, "vldm r0, {d1-d2}; vdiv.f64 d0, d1, d2")
    stimuli = [stimulus_of(image, **{"in": bytes(4 * word) + bytes([low])}) for low in (1, 2)]
    for emulator in emulators(job_of(image)):
        one, other = (emulator.watch(stimulus).steps[5] for stimulus in stimuli)
        assert one["touch"] == Touch.OPERANDS and one["touched"] != other["touched"]
