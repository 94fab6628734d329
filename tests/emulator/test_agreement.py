"""The fast engine must give the same results as the reference engine."""

from collections import Counter

import numpy as np
import pytest

from faultlab.contracts.observations import End, Observations, Shortcut
from tests.support.build import REFERENCE_ONLY, assemble, image_of, job_of, stimulus_of
from tests.support.engines import (
    ARMV8M_TARGETS,
    FAST_TARGETS,
    agreed,
    differing,
    emulators,
    fell_back,
    skips,
    wild_faults,
)
from tests.support.programs import programs_to_cover, random_program

# The manuals' mnemonics, except those that always end a run. test_opcodes.py covers those.
ARMV6M = """adcs add adds adr ands asrs b beq bne bhs blo bmi bpl bvs bvc bhi bls bge blt bgt ble
bics bl blx bx cmn cmp cpsid cpsie dmb dsb eors isb ldm ldr ldrb ldrh ldrsb ldrsh lsls lsrs mov movs
mrs msr muls mvns nop orrs pop push rev rev16 revsh rors rsbs sbcs sev stm str strb strh sub subs
sxtb sxth tst uxtb uxth wfe wfi yield"""
AVRE = """adc add adiw and andi asr bld brcc brcs break breq brge brhc brhs brid brie brlt brmi brne
brpl brtc brts brvc brvs bst call cbi clc clh cli cln cls clt clv clz com cp cpc cpi cpse dec elpm
eor fmul fmuls fmulsu icall ijmp in inc jmp ld ldd ldi lds lpm lsr mov movw mul muls mulsu neg nop
or ori out pop push rcall ret reti rjmp ror sbc sbci sbi sbic sbis sbiw sbrc sbrs sec seh sei sen
ses set sev sez sleep st std sts sub subi swap wdr"""
ARMV7EM = """adc addw and asr bfc bfi bic cbnz cbz clrex clz eor it itete itt ittt ldmdb ldrbt ldrd
ldrex ldrexb ldrexh ldrht ldrsbt ldrsht ldrt lsl lsr mla mls movt movw mul mvn orn orns orr pkhbt
pkhtb pld pli qadd qadd16 qadd8 qasx qdadd qdsub qsax qsub qsub16 qsub8 rbit ror rrx rrxs rsb sadd16
sadd8 sasx sbc sbfx sdiv sel shadd16 shadd8 shasx shsax shsub16 shsub8 smlabb smlabt smlad smladx
smlal smlalbb smlalbt smlald smlaldx smlaltb smlaltt smlatb smlatt smlawb smlawt smlsd smlsdx smlsld
smlsldx smmla smmlar smmls smmlsr smmul smmulr smuad smuadx smulbb smulbt smull smultb smultt smulwb
smulwt smusd smusdx ssat ssat16 ssax ssub16 ssub8 stmdb strbt strd strex strexb strexh strht strt
subw sxtab sxtab16 sxtah sxtb16 tbb tbh teq uadd16 uadd8 uasx ubfx udiv uhadd16 uhadd8 uhasx uhsax
uhsub16 uhsub8 umaal umlal umull uqadd16 uqadd8 uqasx uqsax uqsub16 uqsub8 usad8 usada8 usat usat16
usax usub16 usub8 uxtab uxtab16 uxtah uxtb16 vldmdb vldmia vldr vmov vmrs vmsr vpop vpush vstmdb
vstmia vstr"""
RV32IMC = """add addi and andi auipc beq bge bgeu blt bltu bne div divu fence fence.i jal jalr
lb lbu
lh lhu lui lw mul mulh mulhsu mulhu or ori rem remu sb sh sll slli slt slti sltiu sltu sra srai srl
srli sub sw xor xori c.add c.addi c.addi16sp c.addi4spn c.and c.andi c.beqz c.bnez c.j c.jal c.jalr
c.jr c.li c.lui c.lw c.lwsp c.mv c.nop c.or c.slli c.srai c.srli c.sub c.sw c.swsp c.xor"""
ARMV8M = """cbnz cbz clrex lda ldab ldaex ldaexb ldaexh ldah ldrex ldrexb ldrexh movt movw sdiv stl
stlb stlex stlexb stlexh stlh strex strexb strexh udiv"""
MNEMONICS = {
    "saml11": f"{ARMV6M} {ARMV8M}",
    "stm32l552": f"{ARMV6M} {ARMV7EM} {ARMV8M}",
    "neorv32": RV32IMC,
    "stm32f071": ARMV6M,
    "stm32f303": f"{ARMV6M} {ARMV7EM}",
    "atmega1284p": AVRE,
    "atxmega128a1": AVRE + " eicall eijmp",
}

MOST_FALLBACKS = {"neorv32": 0.05, "stm32f303": 0.02, "stm32l552": 0.02, "saml11": 0.02}
"""The largest share of runs with random faults that may fall back to the reference engine."""


@pytest.mark.parametrize("target", FAST_TARGETS + ARMV8M_TARGETS)
def test_engines_agree_on_every_skip_of_programs_with_every_instruction(target):
    executed, rounds = set(), 1 if target in ARMV8M_TARGETS else 2
    for seed in range(rounds * programs_to_cover(target)):
        image, job, stimuli = random_program(target, seed)
        fast, reference = emulators(job)
        trace = reference.trace(stimuli[0])
        assert fast.trace(stimuli[0]).tolist() == trace.tolist()
        assert not differing(fast.golden(stimuli), reference.golden(stimuli)).any()
        # If the golden run falls back, all of its faulted runs do too.
        assert not fell_back(agreed(job, skips(trace), stimuli)).all(axis=0).any()
        texts = image.disassemble(set(trace.tolist())).values()
        mnemonics = {text.split()[0] for text in texts}
        executed |= mnemonics | {mnemonic.split(".")[0] for mnemonic in mnemonics}
    assert set(MNEMONICS[target].split()) - executed == set()


def sweep_wildly(target, seeds, faults_each):
    ends, shortcuts = Counter(), Counter()
    for seed in seeds:
        _, job, stimuli = random_program(target, seed)
        trace = emulators(job)[0].trace(stimuli[0])
        faults = wild_faults(job, trace, faults_each, np.random.default_rng(seed))
        runs = agreed(job, faults, stimuli, masked=seed % 10 == 0).runs.ravel()
        ends.update(End(end) for end in runs["end"])
        shortcuts.update(Shortcut(shortcut) for shortcut in runs["shortcut"])
    assert shortcuts[Shortcut.FALLBACK] <= MOST_FALLBACKS.get(target, 0) * shortcuts.total()
    return ends, shortcuts


@pytest.mark.parametrize("target", FAST_TARGETS)
def test_engines_agree_on_wild_faults(target):
    ends, shortcuts = sweep_wildly(target, range(100, 110), 1500)
    # The programs are too short for the engine to choose the masked lanes by itself.
    assert set(shortcuts) >= set(Shortcut) - {Shortcut.FALLBACK, Shortcut.MASKED}
    crashes = {End.RESET} if "mega" in target else {End.READ, End.WRITE, End.UNDEFINED}
    assert {End.RETURN, End.REACHED, End.LOOP, End.HANG, *crashes} <= set(ends)


@pytest.mark.parametrize("target", FAST_TARGETS)
def test_engines_agree_on_single_injections_with_no_recording(target):
    for seed in range(200, 203):
        _, job, stimuli = random_program(target, seed)
        fast, reference = emulators(job, recordings="never")
        faults = wild_faults(job, reference.trace(stimuli[0]), 300, np.random.default_rng(seed))
        faults = faults[:, :1].copy()
        expected = reference.run(faults, stimuli[:1])
        for row in range(len(faults)):
            at = slice(row, row + 1)
            one = Observations(expected.runs[at], expected.outputs[at], expected.landings[at])
            assert not differing(fast.run(faults[at], stimuli[:1]), one).any(), faults[row]


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", FAST_TARGETS + ARMV8M_TARGETS)
def test_engines_agree_on_a_million_wild_faults(target):
    ends, _ = sweep_wildly(target, range(1000, 1200), 5000)
    assert ends.total() == 2 * 1_000_000


LIBRARY_CALLS = """#include <stdlib.h>
#include <string.h>
unsigned char in[64];
long long out[8];
static int order(const void *a, const void *b) { return memcmp(a, b, 3); }
int main(void) {
    static int counter;
    qsort(in, 6, 3, order);
    memcpy(out, in + 1, 24);
    out[3] = out[0] / (out[1] >> 20 | 1) + __atomic_add_fetch(&counter, in[0], __ATOMIC_SEQ_CST);
    out[4] = strtol("-12345", NULL, 8 + in[2] % 8);
    out[5] = (double)(int)out[2] * 0.3 > in[5];
    return 0;
}"""


@pytest.mark.parametrize("level", ["-Os", "-O2"])
def test_compiled_code_and_newlib_stay_on_the_fast_engine(level):
    image = image_of("stm32f303", LIBRARY_CALLS, ".c", [level])
    job, stimuli = job_of(image), [stimulus_of(image, **{"in": np.random.default_rng(0).bytes(64)})]
    found = agreed(job, skips(emulators(job)[0].trace(stimuli[0])), stimuli)
    assert fell_back(found).mean() <= MOST_FALLBACKS["stm32f303"]


@pytest.mark.parametrize("branch", ["bne", "beq"])
def test_only_the_runs_that_reach_an_unpredictable_encoding_fall_back(branch):
    image = assemble(
        "stm32f303",
        f"""ldr r2, =out; movs r0, #5; cmp r0, r0; {branch} 1f
        {REFERENCE_ONLY}; adds r0, #1; 1: strb r0, [r2]; bx lr""",
    )
    job, stimuli = job_of(image), [stimulus_of(image)]
    fast = emulators(job)[0]
    found = agreed(job, skips(fast.trace(stimuli[0])), stimuli)
    assert fast.golden(stimuli).outputs[0, 0, 0] == (6 if branch == "bne" else 5)
    assert found.outputs[3, 0, 0] == 6 and fell_back(found)[3, 0]  # The branch is skipped.
    assert fell_back(found).all() == (branch == "bne")
