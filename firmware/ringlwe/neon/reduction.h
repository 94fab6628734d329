/* Reduction mod 7681 in vector lanes, as macros for assembly. None has a branch.
 *
 * They need `load_modulus` first, which takes q0, q1 and ip. */
#include "ringlwe_tables.h"

#if Q != 7681
#error "The shifts approximate 1 / 7681."
#endif

#define Q_WORDS q0
#define Q_HALVES q1

.macro load_modulus
    movw ip, #Q
    vdup.32 Q_WORDS, ip
    vdup.16 Q_HALVES, ip
.endm

/* Algorithm 4 of Liu 2016 on four 32-bit lanes, with each addition fused into its shift.
 * Any z gives less than 40,000; z < 2^29 less than 2Q; z < 2^26 at most 9,213. */
.macro sams2 z, quotient
    vshr.u32 \quotient, \z, #13
    vsra.u32 \quotient, \z, #17
    vsra.u32 \quotient, \z, #21
    vmls.i32 \z, \quotient, Q_WORDS
    vshr.u32 \quotient, \z, #13
    vmls.i32 \z, \quotient, Q_WORDS
.endm

/* Its last step alone, on eight 16-bit lanes: from any to less than 2Q. */
.macro fold v, scratch
    vshr.u16 \scratch, \v, #13
    vmls.i16 \v, \scratch, Q_HALVES
.endm

/* From any to less than Q. A difference that has wrapped around is the larger number. */
.macro finish v, scratch
    fold \v, \scratch
    vsub.i16 \scratch, \v, Q_HALVES
    vmin.u16 \v, \v, \scratch
.endm
