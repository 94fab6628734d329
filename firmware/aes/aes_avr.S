/* AES for AVR, with the state in registers. aes.h has the contract. */
    .file "aes_avr.S" /* Or the ELF names a temporary object, and no two builds are equal. */
#include "aes_tables.h"

#define XL r26
#define YL r28
#define YH r29
#define ZL r30
#define ZH r31

/* Each table fills a page of the low 64 KiB of flash, so ZH picks the table and ZL the entry. */
    .section .progmem.data, "a", @progbits
    .balign 256
    .type aes_sbox, @object
aes_sbox:
    .byte AES_SBOX
    .size aes_sbox, . - aes_sbox
    .type aes_doubles, @object
aes_doubles:
    .byte AES_DOUBLES
    .size aes_doubles, . - aes_doubles

    .text

/* The key schedule. X reads 32 bytes behind where Y writes. r18 to r21 hold the latest column. */
#define ROUND_CONSTANT r24
#define LAST_ROUND_CONSTANT_BIT 6

.macro substitute to, from
    mov ZL, \from
    lpm \to, Z
.endm

.macro next_round_key
    .rept 4
    .irp byte, r18, r19, r20, r21
    ld r0, X+
    eor \byte, r0
    st Y+, \byte
    .endr
    .endr
.endm

    .global aes_expand_key
    .type aes_expand_key, @function
aes_expand_key:
    push YL
    push YH
    movw XL, r24
    movw YL, r24
    movw ZL, r22
    ldi r25, 8
.Lcopy_column:
    .irp byte, r18, r19, r20, r21
    ld \byte, Z+
    st Y+, \byte
    .endr
    dec r25
    brne .Lcopy_column

    ldi ZH, hi8(aes_sbox)
    ldi ROUND_CONSTANT, 1
.Leven_round_key:
    mov r0, r18
    substitute r18, r19
    substitute r19, r20
    substitute r20, r21
    substitute r21, r0
    eor r18, ROUND_CONSTANT
    next_round_key
    sbrc ROUND_CONSTANT, LAST_ROUND_CONSTANT_BIT
    rjmp .Lexpanded
    .irp byte, r18, r19, r20, r21
    substitute \byte, \byte
    .endr
    next_round_key
    lsl ROUND_CONSTANT
    rjmp .Leven_round_key
.Lexpanded:
    pop YH
    pop YL
    ret
    .size aes_expand_key, . - aes_expand_key

/* Encryption. Srowcolumn is a byte of the state, and X walks through the schedule. */
#define S00 r8
#define S10 r9
#define S20 r10
#define S30 r11
#define S01 r12
#define S11 r13
#define S21 r14
#define S31 r15
#define S02 r16
#define S12 r17
#define S22 r18
#define S32 r19
#define S03 r20
#define S13 r21
#define S23 r22
#define S33 r23
#define STATE S00, S10, S20, S30, S01, S11, S21, S31, S02, S12, S22, S32, S03, S13, S23, S33
#define T0 r0
#define T1 r1
#define T2 r7
#define T3 r24
#define ROUNDS_LEFT r25

/* to = sbox[from ^ the next byte of the schedule]. With `refill`, `from` then takes its value. */
.macro add_key_and_substitute to, from, refill
    ld ZL, X+
    eor ZL, \from
    .ifnb \refill
    mov \from, \refill
    .endif
    lpm \to, Z
.endm

/* Byte i gains the column's sum and 2 * (byte i + byte i+1). The four doubles add up to zero, so
 * three look-ups are enough. */
.macro mix_column b0, b1, b2, b3
    mov ZL, \b0
    eor ZL, \b1
    mov T3, ZL
    lpm T0, Z
    mov ZL, \b1
    eor ZL, \b2
    lpm T1, Z
    mov ZL, \b2
    eor ZL, \b3
    eor T3, ZL
    lpm T2, Z
    eor T0, T3
    eor \b0, T0
    eor \b1, T1
    eor \b1, T3
    eor \b2, T2
    eor \b2, T3
    eor \b3, T0
    eor \b3, T1
    eor \b3, T2
.endm

    .global aes_encrypt
    .type aes_encrypt, @function
aes_encrypt:
    .irp saved, r7, r8, r9, r10, r11, r12, r13, r14, r15, r16, r17, r24, r25
    push \saved
    .endr
    movw XL, r20
    movw ZL, r22
    .irp byte, STATE
    ld \byte, Z+
    .endr
    ldi ROUNDS_LEFT, 14
    rjmp .Lsubstitute

.Lmix:
    ldi ZH, hi8(aes_doubles)
    mix_column S00, S10, S20, S30
    mix_column S01, S11, S21, S31
    mix_column S02, S12, S22, S32
    mix_column S03, S13, S23, S33
.Lsubstitute:
    /* Each byte goes where ShiftRows puts it. If that place is yet to be read, it waits in a T. */
    ldi ZH, hi8(aes_sbox)
    add_key_and_substitute S00, S00
    add_key_and_substitute T0, S10
    add_key_and_substitute T1, S20
    add_key_and_substitute T2, S30
    add_key_and_substitute S01, S01
    add_key_and_substitute S10, S11
    add_key_and_substitute T3, S21
    add_key_and_substitute T2, S31, T2
    add_key_and_substitute S02, S02
    add_key_and_substitute S11, S12
    add_key_and_substitute S20, S22, T1
    add_key_and_substitute T2, S32, T2
    add_key_and_substitute S03, S03
    add_key_and_substitute S12, S13, T0
    add_key_and_substitute S21, S23, T3
    add_key_and_substitute S30, S33, T2
    dec ROUNDS_LEFT
    breq .Llast_key
    rjmp .Lmix

.Llast_key:
    pop ZH
    pop ZL
    .irp byte, STATE
    ld T0, X+
    eor \byte, T0
    st Z+, \byte
    .endr
    clr r1
    .irp saved, r17, r16, r15, r14, r13, r12, r11, r10, r9, r8, r7
    pop \saved
    .endr
    ret
    .size aes_encrypt, . - aes_encrypt
