"""The fast engine against Unicorn and simavr."""

from collections import Counter

import numpy as np
import pytest

from faultlab.contracts.observations import End, Shortcut
from faultlab.emulator.image.disassembly import disassemble
from tests.support.engines import FAST_TARGETS, agreed, differing, emulators, skips, wild_faults
from tests.support.programs import programs_to_cover, random_program

# From the architecture manuals, less what always ends a run, which test_opcodes.py covers.
ARMV6M = """adcs add adds adr ands asrs b beq bne bhs blo bmi bpl bvs bvc bhi bls bge blt bgt ble
bics bl blx bx cmn cmp cpsid cpsie dmb dsb eors isb ldm ldr ldrb ldrh ldrsb ldrsh lsls lsrs mov movs
mrs msr muls mvns nop orrs pop push rev rev16 revsh rors rsbs sbcs sev stm str strb strh sub subs
sxtb sxth tst uxtb uxth wfe wfi yield"""
AVRE = """adc add adiw and andi asr bld brcc brcs break breq brge brhc brhs brid brie brlt brmi brne
brpl brtc brts brvc brvs bst call cbi clc clh cli cln cls clt clv clz com cp cpc cpi cpse dec elpm
eor fmul fmuls fmulsu icall ijmp in inc jmp ld ldd ldi lds lpm lsr mov movw mul muls mulsu neg nop
or ori out pop push rcall ret reti rjmp ror sbc sbci sbi sbic sbis sbiw sbrc sbrs sec seh sei sen
ses set sev sez sleep st std sts sub subi swap wdr"""
MNEMONICS = {"stm32f071": ARMV6M, "atmega1284p": AVRE, "atxmega128a1": AVRE + " eicall eijmp"}


@pytest.mark.parametrize("target", FAST_TARGETS)
def test_engines_agree_on_every_skip_of_programs_with_every_instruction(target):
    executed = set()
    for seed in range(2 * programs_to_cover(target)):
        image, job, stimuli = random_program(target, seed)
        fast, reference = emulators(job)
        trace = reference.trace(stimuli[0])
        assert fast.trace(stimuli[0]).tolist() == trace.tolist()
        assert not differing(fast.golden(stimuli), reference.golden(stimuli)).any()
        agreed(job, skips(trace), stimuli)
        executed |= {text.split()[0] for text in disassemble(image, set(trace.tolist())).values()}
    assert set(MNEMONICS[target].split()) - executed == set()


def sweep_wildly(target, seeds, faults_each):
    ends, shortcuts = Counter(), Counter()
    for seed in seeds:
        _, job, stimuli = random_program(target, seed)
        trace = emulators(job)[0].trace(stimuli[0])
        faults = wild_faults(job, trace, faults_each, np.random.default_rng(seed))
        runs = agreed(job, faults, stimuli).runs.ravel()
        ends.update(End(end) for end in runs["end"])
        shortcuts.update(Shortcut(shortcut) for shortcut in runs["shortcut"])
    return ends, shortcuts


@pytest.mark.parametrize("target", FAST_TARGETS)
def test_engines_agree_on_wild_faults(target):
    ends, shortcuts = sweep_wildly(target, range(100, 110), 1500)
    assert set(shortcuts) >= set(Shortcut) - {Shortcut.FALLBACK}
    assert {End.RETURN, End.REACHED, End.LOOP, End.HANG, End.READ, End.WRITE, End.UNDEFINED} <= set(
        ends
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", FAST_TARGETS)
def test_engines_agree_on_a_million_wild_faults(target):
    ends, _ = sweep_wildly(target, range(1000, 1200), 5000)
    assert ends.total() == 2 * 1_000_000
