"""Programs with hot loops that meet the MPU, the PMP, a trap or a stuck value."""

from tests.support.build import assemble, job_of, stimulus_of
from tests.support.riscv_programs import NEORV32

# The loop walks over 384 bytes of RAM. Its last turns divide by zero and call code that lies apart.
_ARM_WALK = """walk: push {lr}; ldr r1, =0x20000800; movs r5, #96
    1: ldr r2, [r1]; adds r2, r5; str r2, [r1]; adds r6, r2; lsrs r3, r5, #1; udiv r2, r6, r3
    adds r6, r2; adds r1, #4; cmp r5, #3; bhi 2f; bl apart
    2: subs r5, #1; bne 1b
    ldrh r2, [r1, #1]; pop {pc}
    .ltorg; .balign 32; apart: adds r6, #1; bx lr; .balign 32; .space 32"""
# The handler adds the stacked xPSR and PC to `out`, and steps over the instruction or the call.
_ARM_HANDLER = """.thumb_func; fault: ldr r0, =out; ldr r1, [r0, #4]; ldr r2, [sp, #24]
    ldr r3, [sp, #28]; add r1, r2; add r1, r3, r1, ror #3; str r1, [r0, #4]
    ldr r0, =apart; subs r0, r2, r0; cmp r0, #4; ittt lo; ldrlo r2, [sp, #20]; sublo r2, #1; blo 1f
    ldrh r0, [r2]; adds r2, #2; cmp r0, #0xe800; it hs; addhs r2, #2
    1: str r2, [sp, #24]; bx lr
    .section .vectors, "a"; .word 0x20001000, main, 0, fault"""
_MPU_CTRL, _MPU_RNR, _MPU_RBAR, _MPU_RASR = range(0xE000_ED94, 0xE000_EDA4, 4)
_CCR, _TRAPS = 0xE000_ED14, 0x218


def _stores(*pairs):
    return "; ".join(f"ldr r0, ={at:#x}; ldr r1, ={value}; str r1, [r0]" for at, value in pairs)


def _region(number, base, attributes):
    return (_MPU_RNR, number), (_MPU_RBAR, base), (_MPU_RASR, attributes)


def _arm(target, regions):
    """Return a program that walks with an MPU that allows all, and then with these regions."""
    body = f"""push {{lr}}; {_stores((_MPU_CTRL, 5))}; bl walk
        {_stores(*regions, (_CCR, _TRAPS))}; bl walk
        ldr r0, =out; str r6, [r0]; pop {{pc}}\n{_ARM_WALK}\n{_ARM_HANDLER}"""
    return assemble(target, body)


def _armv7m():
    # Subregions 2 and 5 of 256 bytes are read-only. Then come 32 forbidden bytes.
    read_only = _region(0, 0x2000_0800, 6 << 24 | 0xDB << 8 | 7 << 1 | 1)
    forbidden = _region(1, 0x2000_0940, 4 << 1 | 1)
    never_executed = _region(2, "apart", 1 << 28 | 6 << 24 | 4 << 1 | 1)
    return _arm("stm32f303", [*read_only, *forbidden, *never_executed])


def _armv8m():
    # The second region overlaps the end of the first, which is read-only.
    regions = [*_region(0, 0x2000_0884, 0x2000_08A1), *_region(1, 0x2000_08A0, 0x2000_08C1)]
    return _arm("stm32l552", [*regions, *_region(2, "apart + 5", "apart + 1")])


def _pmp():
    """Return a program whose locked entries make one word read-only, and forbid a later range."""
    body = """mv s2, ra; la t0, trap; csrw mtvec, t0; li t0, 0x80; csrw pmpcfg1, t0; jal walk
        li t0, 0x80000880 >> 2; csrw pmpaddr0, t0; li t0, 0x80000904 >> 2; csrw pmpaddr1, t0
        li t0, 0x80000910 >> 2; csrw pmpaddr2, t0; la t0, apart; srli t0, t0, 2; csrw pmpaddr3, t0
        li t0, 0x91880091; csrw pmpcfg0, t0; jal walk; sw a0, out, t0; jr s2
        .option norvc
        walk: li a1, 0x80000800; li a2, 96; li a4, 3
        1: lw a3, 0(a1); add a3, a3, a2; sw a3, 0(a1); add a0, a0, a3; addi a1, a1, 4
        bgtu a2, a4, 2f; j apart
        .balign 4; apart: addi a0, a0, 1
        2: addi a2, a2, -1; bnez a2, 1b; ret
        trap: csrr t0, mepc; add a0, a0, t0; addi t0, t0, 4; csrw mepc, t0; mret"""
    return assemble(NEORV32, body)


PROTECTED = {"armv7-m": _armv7m, "armv8-m": _armv8m, "pmp": _pmp}

# Each of these loops changes all of `work` and several registers many times.
_CHURN = {
    "stm32f071": """ldr r1, =work; ldr r2, =out; movs r5, #6
        2: movs r0, #63
        1: ldrb r3, [r1, r0]; adds r3, r0; strb r3, [r1, r0]; b 3f
        3: ldrb r3, [r1, r0]; adds r4, r3; subs r0, #1; bpl 1b
        subs r5, #1; bne 2b; str r4, [r2]; bx lr""",
    "atmega1284p": """ldi r20, 6
        2: ldi r30, lo8(work) $ ldi r31, hi8(work) $ ldi r18, 64
        1: ld r24, Z $ add r24, r18 $ st Z, r24 $ rjmp 3f
        3: ld r24, Z+ $ add r22, r24 $ dec r18 $ brne 1b
        dec r20 $ brne 2b $ sts out, r22 $ ret""",
}
CHURN_TARGETS = list(_CHURN)


def _workload(image):
    return job_of(image, budget=6000), [stimulus_of(image)]


def protected(name):
    return _workload(PROTECTED[name]())


def churn(target):
    return _workload(assemble(target, _CHURN[target]))


def stray_reads():
    """Return a program in which many skips make a later loop read eight undescribed registers."""
    body = """ldr r6, =0x40000000; ldr r7, =in; movs r5, #200
        1: mov r1, r6; mov r1, r7; mov r7, r1; subs r5, #1; bne 1b
        1: lsrs r0, r5, #3; ldrb r3, [r7, r0]; adds r5, #1; cmp r5, #255; bne 1b
        bx lr"""
    return _workload(assemble("stm32f071", body))


def everything_in_use():
    """Return a program whose result depends on each write to each low register and variable."""
    in_turn = "".join(f"adds r{n}, #37; b 1f; 1: add r8, r{n}; b 1f; 1: " for n in range(8))
    both = f"""mov r9, #20; 2: {in_turn} subs r9, #1; bne 2b
        ldr r11, =in; mov r9, #191
        2: ldrb r10, [r11, r9]; eor r10, #0xff; strb r10, [r11, r9]; ldrb r10, [r11, r9]
        add r8, r10; subs r9, #1; bpl 2b"""
    body = f"{both}; {both}; ldr r10, =out; str r8, [r10]; bx lr"
    return _workload(assemble("stm32f303", body))


def workloads():
    return [everything_in_use(), protected("armv7-m"), churn("stm32f071"), stray_reads()]
