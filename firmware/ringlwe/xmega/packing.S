/* packing.h has the contract. X walks through the words, and Z through the block. */
    .file "packing.S" /* Or the ELF names a temporary object, and no two builds are equal. */
#include "assembly.h"

/* The spare bits of a word, and so many coefficients are guests in the words of others. */
#define SPARE (16 - Q_BITS)
#define WORDS_EACH (Q_BITS / SPARE)
/* Whether one more word has their top bits. */
#define TOP_WORD (Q_BITS % SPARE)

#define LOW r18
#define HIGH r19
#define GUEST_LOW r20
#define GUEST_HIGH r21
#define TOP_BITS r22
#define BITS r23

/* Copies a word, and moves the next bits of the guest into its spare bits. */
.macro pack_word guest_low, guest_high
    ld LOW, Z+
    ld HIGH, Z+
    .rept SPARE
    lsl HIGH
    .endr
    .rept SPARE
    .ifnb \guest_high
    lsr \guest_high
    .endif
    ror \guest_low
    ror HIGH
    .endr
    st X+, LOW
    st X+, HIGH
.endm

function pack
    movw XL, r24
    movw ZL, r22
    .set guest, 0
    .rept SPARE
    ldd GUEST_LOW, Z + 2 * (Q_BITS + guest - guest * WORDS_EACH)
    ldd GUEST_HIGH, Z + 2 * (Q_BITS + guest - guest * WORDS_EACH) + 1
    .rept WORDS_EACH
    pack_word GUEST_LOW, GUEST_HIGH
    .endr
    .if TOP_WORD
    bst GUEST_LOW, 0
    bld TOP_BITS, guest
    .endif
    .set guest, guest + 1
    .endr
    .if TOP_WORD
    pack_word TOP_BITS
    .endif
    ret
end_function pack

/* Copies a word without its spare bits. BITS gets its high byte. */
.macro unpack_word
    ld LOW, X+
    ld HIGH, X+
    mov BITS, HIGH
    andi HIGH, 0xFF >> SPARE
    st Z+, LOW
    st Z+, HIGH
.endm

.macro take_bit from, place, to
    bst \from, \place
    .if \to < 8
    bld GUEST_LOW, \to
    .else
    bld GUEST_HIGH, \to - 8
    .endif
.endm

function unpack
    movw XL, r22
    movw ZL, r22
    .if TOP_WORD
    ldd TOP_BITS, Z + 2 * Q_BITS - 1
    .endif
    movw ZL, r24
    .set guest, 0
    .rept SPARE
    clr GUEST_LOW
    clr GUEST_HIGH
    .set bit, 0
    .rept WORDS_EACH
    unpack_word
    .set place, 8 - SPARE
    .rept SPARE
    take_bit BITS, place, bit
    .set place, place + 1
    .set bit, bit + 1
    .endr
    .endr
    .if TOP_WORD
    take_bit TOP_BITS, (8 - SPARE + guest), bit
    .endif
    std Z + 2 * (Q_BITS + guest - (guest + 1) * WORDS_EACH), GUEST_LOW
    std Z + 2 * (Q_BITS + guest - (guest + 1) * WORDS_EACH) + 1, GUEST_HIGH
    .set guest, guest + 1
    .endr
    .if TOP_WORD
    unpack_word
    .endif
    ret
end_function unpack
