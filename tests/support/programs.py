"""Seeded random programs: loops and calls over every instruction of a set.

They have what the shortcuts must get right: dead values, tables in flash and RAM, and branches
and addresses that depend on the input. They end with two loops that a fault can make endless: one
repeats its whole state, and the other counts in RAM.
"""

import random
import re
from dataclasses import replace
from itertools import cycle

from faultlab.contracts.job import Argument, Device, Registers, Span, Stub

from .build import address_of, assemble, job_of, stimulus_of


def _each(mnemonics, operands):
    return [f"{mnemonic} {operands}" for mnemonic in mnemonics.split()]


# r0-r4 and r8-r11 hold data, r5 is scratch, r6 counts a loop, r7 points to `in`.
_ARM_CONDITIONS = "beq bne bhs blo bmi bpl bvs bvc bhi bls bge blt bgt ble"
THUMB = [
    *_each("adcs sbcs ands bics eors orrs mvns cmp cmn tst movs lsls lsrs asrs rors", "<r>, <r>"),
    *_each("rev rev16 revsh sxtb sxth uxtb uxth", "<r>, <r>"),
    *_each("adds subs", "<r>, <r>, <r>"),
    *_each("adds subs", "<r>, <r>, #<0:8>"),
    *_each("adds subs movs cmp", "<r>, #<0:256>"),
    *_each("lsls lsrs asrs", "<r>, <r>, #<1:32>"),
    *_each("lsrs asrs", "<r>, <r>, #32"),
    *(f"movs r5, #<0:35>; {shift}" for shift in _each("lsls lsrs asrs rors", "<r>, r5")),
    *_each("mov add cmp", "<h>, <r>"),
    *_each("mov add", "<r>, <h>"),
    *_each("ldr str", "<r>, [r7, #<0:128:4>]"),
    *_each("ldrh strh", "<r>, [r7, #<0:64:2>]"),
    *_each("ldrb strb", "<r>, [r7, #<0:32>]"),
    *(
        f"{index}; {access}"
        for index in ("movs r5, #<0:192:4>", "movs r5, #60; ands r5, <r>")
        for access in _each("ldr ldrh ldrb ldrsh ldrsb str strh strb", "<r>, [r7, r5]")
    ),
    *(f"cmp <r>, <r>; {branch}; adds <r>, #1; 1:" for branch in _each(_ARM_CONDITIONS, "1f")),
    *_each("yield wfe wfi sev dmb dsb isb", ""),
    ".inst.n 0xbf00",
    "muls r1, r2, r1",
    "muls r3, r0, r3",
    "rsbs <r>, <r>, #0",
    "eors <r>, r6",
    "cmp r6, #<1:4>; bne 1f; mvns <r>, <r>; 1:",
    "b 1f; udf #0; 1:",
    "ldr r5, =flash_table; uxtb r4, <r>; ldrb <r>, [r5, r4]",
    "ldr r5, =ram_table; movs r4, #60; ands r4, r0; ldr <r>, [r5, r4]",
    "ldr r5, =ram_table; movs r4, #63; ands r4, r1; ldrb <r>, [r5, r4]",
    "ldr r5, =work; stm r5!, {r0, r2, r3}",
    "ldr r5, =out+<0:48:4>; stm r5!, {r1, r4}",
    "movs r5, r7; ldm r5!, {r1, r2, r4}",
    "movs r5, r7; ldm r5, {r0, r5}",
    "push {r0, r1, r3}; pop {r1, r2, r4}",
    "sub sp, #8; str <r>, [sp, #4]; add r5, sp, #4; ldr <r>, [r5]; ldr <r>, [sp, #4]; add sp, #8",
    "mov r5, sp; mov sp, r5; add <r>, sp; add <r>, pc",
    "adr r5, 1f; mov pc, r5; .balign 4; 1:",
    "movs r5, #0; add pc, r5; udf #0",
    "bl leaf",
    "ldr r0, =work+<0:48>; movs r1, #<0:9>; bl stub",
    *(f"ldr r5, =0x40000000; {op}" for op in _each("ldr str ldrh strb", "<r>, [r5, #<0:32:4>]")),
    "ldr r5, =0x40000010; ldm r5!, {r0, r1}; ldrb <r>, [r5, #<0:8>]",
    "ldr r5, =leaf+1; blx r5",
    "mrs <r>, apsr",
    "msr apsr_nzcvq, <r>",
    "cpsid i; mrs <r>, primask; cpsie i",
    "msr primask, <r>; mrs <r>, primask",
    "msr psp, <r>; mrs <r>, psp",
    "mrs r5, msp; msr msp, r5; mrs r5, control; msr control, r5",
]

# r0 and r2-r23 hold data, r24 counts a loop, Y points to `in`, X and Z are scratch.
_AVR_BRANCHES = "brcs brcc breq brne brmi brpl brvs brvc brlt brge brhs brhc brts brtc brie brid"
_X = "ldi r26, lo8(work+8); ldi r27, hi8(work+8)"
_Z = "ldi r30, lo8({0}); ldi r31, hi8({0})"
_INDEX = "mov r26, <r>; andi r26, 63; add r30, r26; ldi r26, 0; adc r31, r26"
AVR = [
    *_each("add adc sub sbc and or eor cp cpc mov mul", "<r>, <r>"),
    *_each("subi sbci andi ori cpi ldi", "<u>, <0:256>"),
    *_each("com neg swap inc dec asr lsr ror", "<r>"),
    *_each("muls mulsu fmul fmuls fmulsu", "<u>, <u>"),
    *_each("bst bld", "<r>, <0:8>"),
    *_each("sec clc sez clz sen cln sev clv ses cls seh clh set clt sei cli", ""),
    *_each("nop sleep wdr break", ""),
    *(f"movw r26, r16; {word}; movw r18, r26" for word in _each("adiw sbiw", "r26, <0:64>")),
    *(f"{branch}; inc <r>; 1:" for branch in _each(_AVR_BRANCHES, "1f")),
    *(
        f"{skip}; {skipped}"
        for skip in (
            "cpse <r>, <r>",
            *_each("sbrc sbrs", "<r>, <0:8>"),
            *_each("sbic sbis", "5, 2"),
        )
        for skipped in ("inc <r>", "lds <r>, in+<0:64>", "adiw r26, <12:16>")
    ),
    *_each("sbi cbi", "5, <0:4>"),
    *(f"{_X}; ld <r>, {mode}" for mode in ("X", "X+", "-X")),
    *(f"{_X}; st {mode}, <r>" for mode in ("X", "X+", "-X")),
    *(f"{_Z.format('in+9')}; ld <r>, {mode}" for mode in ("Z", "Z+", "-Z")),
    *(f"{_Z.format('out+40')}; st {mode}, <r>" for mode in ("Z", "Z+", "-Z")),
    *(f"{_Z.format('flash_table')}; {_INDEX}; {op}" for op in ("lpm <r>, Z", "elpm <r>, Z+")),
    f"{_Z.format('flash_table')}; lpm <r>, Z+; lpm; elpm; elpm <r>, Z",
    f"{_Z.format('ram_table')}; {_INDEX}; ld <r>, Z",
    f"{_Z.format('work')}; {_INDEX}; st Z, <r>",
    f"{_Z.format('work')}; std Z+<0:64>, <r>; ldd <r>, Z+<0:64>",
    f"{_Z.format('gs(leaf)')}; icall",
    f"{_Z.format('gs(1f)')}; ijmp; .word 0xffff; 1:",
    "ld <r>, Y+; st -Y, <r>",
    "st Y+, <r>; ld <r>, -Y",
    "ldd <r>, Y+<0:64>",
    "std Y+<0:64>, <r>",
    "lds <r>, work+<0:64>",
    "sts out+<0:64>, <r>",
    "movw r<2:24:2>, r<0:24:2>",
    "push <r>; pop <r>",
    "eor <r>, r24",
    "cpi r24, <1:4>; brne 1f; com <r>; 1:",
    "out 5, <r>; in <r>, 5",
    "in <r>, 0x3f",
    "out 0x3f, <r>",
    "in r26, 0x3d; in r27, 0x3e; out 0x3e, r27; out 0x3d, r26",
    "rcall leaf",
    "call leaf",
    "ldi r22, lo8(work+9); ldi r23, hi8(work+9); ldi r20, <0:9>; ldi r21, 0; rcall stub",
    *_each("in", "<r>, <8:12>"),
    "sbis <8:12>, 1; inc <r>; sbi <8:12>, 2; out <8:12>, <r>",
    "lds <r>, 0x5000+<0:12>; sts 0x5000+<0:12>, <r>; lds <r>, 0x5000+<0:12>",
    "rcall 1f; rjmp 2f; 1: reti; 2:",
    "jmp 1f; .word 0xffff; 1:",
]
CLASSIC = [f"{_Z.format('<2:20>')}; ld <r>, Z+; st Z, <r>", "lds <r>, <2:20>; sts <2:20>, <r>"]
XMEGA = [
    f"{_Z.format('gs(leaf)')}; eicall",
    f"{_Z.format('gs(1f)')}; eijmp; .word 0xffff; 1:",
    f"{_Z.format('<0:56>')}; st Z, <r>; ld <r>, Z; std Z+1, <r>",
    "sts <64:96>, <r>; lds <r>, <64:96>",
]

_REGISTERS = {
    True: {"r": [f"r{n}" for n in range(5)], "h": [f"r{n}" for n in range(8, 12)]},
    False: {"r": [f"r{n}" for n in (0, 2, 3, *range(16, 22))], "u": ["r16", "r17", "r18", "r19"]},
}
_PER_PROGRAM = 30


def snippets(target):
    if target.startswith("stm32"):
        return THUMB
    sreg = 0x3F if "xmega" in target else 0x5F
    by_pointer = [f"{_Z.format(sreg)}; {op}" for op in ("ld <r>, Z", "st Z, <r>", "ld <r>, -Z")]
    return AVR + (XMEGA if "xmega" in target else CLASSIC) + by_pointer


def programs_to_cover(target):
    """So many consecutive seeds use every snippet."""
    return -(-len(snippets(target)) // _PER_PROGRAM)


def random_program(target, seed):
    """Its image, its job and two stimuli."""
    rng, arm = random.Random(seed), target.startswith("stm32")

    def operand(match):
        names = _REGISTERS[arm].get(match[1])
        return rng.choice(names) if names else str(rng.randrange(*map(int, match[1].split(":"))))

    every, count = snippets(target), programs_to_cover(target)
    every = random.Random(seed // count).sample(every, len(every))
    chosen = every[seed % count :: count] + rng.choices(snippets(target)[:40], k=12)
    rng.shuffle(chosen)
    lines = [re.sub(r"<([^>]*)>", operand, text).replace("; ", "\n") for text in chosen]
    loops = ["\n".join(lines[part::3]) for part in range(3)]
    table = ".byte " + ", ".join(str(rng.randrange(256)) for _ in range(256))
    data = f".balign 4\n.type ram_table, %object\n.size ram_table, 256\nram_table: {table}"
    body = (_thumb_frame if arm else _avr_frame)(loops, rng)
    image = assemble(target, f"{body}\n.balign 4\nflash_table: {table}", data)
    stimuli = [
        stimulus_of(image, start, seed, **{"in": rng.randbytes(64)}) for start in ("zero", "random")
    ]
    return image, _with_surroundings(image, arm, rng), stimuli


def _with_surroundings(image, arm, rng):
    """A job with a stub, a return value, and peripherals of each kind."""
    if arm:
        io, devices = Span(0x4000_0000, 32), [Span(0x4000_0004, 4), Span(0x4000_0010, 12)]
        pointer, length, result = Registers(0, 4), Registers(1, 4), Registers(0, 8)
    else:
        low = image.chip.io[0].address + 8
        io, devices = (
            Span(0x5000, 12),
            [Span(low, 2), Span(low + 2, 2), Span(0x5000, 4), Span(0x5004, 4)],
        )
        pointer, length, result = Registers(22, 2), Registers(20, 2), Registers(16, 3)
    kinds = tuple(map(Device, devices, cycle([0x8421_C3A5, None])))
    stub = Stub(
        address_of(image, "stub"),
        Argument(pointer),
        Argument(length),
        result,
        rng.choice([0x1_2345_6789, None]),
    )
    job = job_of(image, ends=["alarm", "boot"], stubs=(stub,), result=result)
    return replace(job, chip=replace(job.chip, io=(*job.chip.io, io), devices=kinds))


def _thumb_frame(loops, rng):
    text = "push {r4-r7, lr}\nldr r7, =in\nmovs r5, r7\nldm r5!, {r0-r4}\n"
    for number, loop in enumerate(loops):
        text += f"""movs r6, #{rng.randrange(2, 9)}
            loop{number}: {loop}
            subs r6, #1; beq done{number}; b loop{number}; .ltorg
            done{number}:\n"""
    return f"""{text}movs r5, #0; 1: cmp r5, #0; bne 1b
        1: ldr r4, [r7, #124]; adds r4, #1; str r4, [r7, #124]; subs r4, r5, #0; bne 1b
        ldr r5, =out; stm r5!, {{r1, r2, r3}}
        {rng.choice(["pop {r4-r7, pc}"] * 4 + ["", "b spin"])}
        alarm: b alarm
        boot: nop
        spin: b spin
        stub: bx lr
        leaf: adds r0, r1; bx lr
        .ltorg"""


def _avr_frame(loops, rng):
    text = "ldi r28, lo8(in)\nldi r29, hi8(in)\n"
    text += "".join(f"ldd r{number}, Y+{number}\n" for number in (2, 3, 16, 17, 18, 19))
    for number, loop in enumerate(loops):
        text += f"""ldi r24, {rng.randrange(2, 9)}
            loop{number}: {loop}
            dec r24\nbreq done{number}\nrjmp loop{number}
            done{number}:\n"""
    text += "".join(f"sts out+{number}, r{number}\n" for number in (0, 2, 16, 17, 18))
    text += "ldi r26, 0\n1: tst r26\nbrne 1b\n"
    text += "1: lds r27, out+63\ninc r27\nsts out+63, r27\nldi r27, 0\ntst r26\nbrne 1b\n"
    text += rng.choice(["ret"] * 4 + ["", "rjmp spin"])
    return (
        f"{text}\nalarm: rjmp alarm\nboot: nop\nspin: rjmp spin\nstub: ret\nleaf: add r16, r17\nret"
    )
