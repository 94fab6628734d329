/* Two tables reduce the upper bytes of the product, and a short quotient the rest (Seo 2017). A lazy
 * value has 15 bits. Constant time. */
    .file "mulmod_small_tables.S" /* Or the ELF names a temporary object, and no two builds are equal. */
#include "mulmod.h"

table third_bytes, THIRD_BYTES
table fourth_bytes, FOURTH_BYTES

function mulmod
    move_and_add
    add_entry third_bytes, Z2
    clr Z2
    adc Z2, r1
    add_entry fourth_bytes, Z3
    adc Z2, r1

    /* The sum is below 2^16 + 2Q. Z2 becomes its bits from Q_BITS up, and so many Q are subtracted. */
    mov r0, Z1
    .rept 16 - Q_BITS
    lsl r0
    rol Z2
    .endr
    ldi Z3, Q_HIGH
    mul Z2, Z3
    clr r1
    movw r24, Z0
    sub r24, Z2
    sbc r25, r0
    ret
end_function mulmod
