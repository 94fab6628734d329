/* The steps that the operations are made of. Each calls one kernel, whose arguments are constants.
 *
 * A kernel takes constant time, calls nothing, and changes any register. Sizes are multiples of 4
 * under 1,024, and addresses are multiples of 4. No secret is ever on the stack, or left in a
 * register that some kernel takes an address or a count from. So a skipped instruction can leave a
 * wrong address, but none that a secret has chosen, and a crash tells nothing. */
#ifndef STEPS_H
#define STEPS_H

#include "layout.h"

#ifdef __AVR__
#include "avr/calls.h"
#else
#include "thumb/calls.h"
#endif

.macro clear to, size
    invoke clear_bytes, \to, , \size
.endm

.macro copy to, from, size
    invoke copy_bytes, \to, \from, \size
.endm

/* to ^= from. */
.macro xor to, from, size
    invoke xor_bytes, \to, \from, \size
.endm

/* to = -from, byte by byte. */
.macro negate to, from, size
    invoke negate_bytes, \to, \from, \size
.endm

/* mask = all ones if any byte is not zero, and zero otherwise. */
.macro any mask, from, size
    invoke any_bytes, \mask, \from, \size
.endm

/* to &= mask. */
.macro keep to, mask, size
    invoke keep_bytes, \to, \mask, \size
.endm

/* mask = zero if more than MOST_SMALL coefficients of p are 0 or 1, and all ones otherwise. */
.macro check_public_key mask, p
    invoke count_small, \mask, \p, DEGREE
.endm

/* p += weight * bits. */
.macro add_bits p, bits, weight=1
    pass_byte \weight
    invoke poly_add_bits, \p, \bits
.endm

/* p += factor * bits. Needs negated = -factor. */
.macro multiply_add p, bits
    invoke poly_multiply_add, \p, \bits
.endm

/* The bits of p = 128 * bits + noise. */
.macro decode bits, p
    invoke poly_decode, \bits, \p
.endm

.macro expand_key key
    invoke aes_expand, , \key
.endm

/* The CBC-MAC under the expanded key. Of one block, that is its AES-256. `to` may be the key. */
.macro encipher to, from, size=AES_BLOCK
    invoke aes_chain, \to, \from, \size
.endm

/* Each lane does this before its first hash_f. */
.macro prepare_hashes
    clear blocks, 2*AES_BLOCK
    put blocks+AES_BLOCK+1, 1
.endm

/* to = F(tag, x) = AES_x(tag, 0, 0, ...) || AES_x(tag, 1, 0, ...). `to` may be `x`. */
.macro hash_f to, tag, x
    put blocks, \tag
    put blocks+AES_BLOCK, \tag
    expand_key \x
    encipher \to, blocks
    encipher \to+AES_BLOCK, blocks+AES_BLOCK
.endm

/* Copies a variable of the first bank to the other two. */
.macro spread variable, size
    copy \variable+BANK, \variable, \size
    copy \variable+2*BANK, \variable, \size
.endm

/* Writes a variable in each bank. */
.macro store variable, from, size
    .irp bank, 0, BANK, 2*BANK
    copy \variable+\bank, \from, \size
    .endr
.endm

/* to = the bitwise majority of the three copies of a variable. */
.macro fetch to, variable, size
    pass_sources \variable+BANK, \variable+2*BANK
    invoke fetch_bytes, \to, \variable, \size
.endm

/* to = the bitwise majority of three results. `to` may be one of them. */
.macro vote to, first, second, third, size
    pass_sources \second, \third
    invoke vote_bytes, \to, \first, \size
.endm

#endif
