/* Shift, add, multiply, subtract, subtract (Liu 2015). A lazy value has 13 bits.
 * Not constant time: it ends with up to three subtractions, one more than the paper allows for. */
    .file "mulmod_sams2_7681.S" /* Or the ELF names a temporary object, and no two builds are equal. */
#include "lazy.h"
#include "mulmod.h"

function mulmod
    move_and_add

    /* The quotient, in Z, is about (z >> 17) + (z >> 13) + (z >> 21). */
    movw ZL, Z2
    lsr ZH
    ror ZL
    mov r0, Z1
    .rept 3
    lsl r0
    rol Z2
    rol Z3
    .endr
    add ZL, Z2
    adc ZH, Z3
    add ZL, Z3
    adc ZH, r1

    /* The remainder is at most 30690, so its low 16 bits are enough. */
    movw r24, Z0
    ldi Z0, Q_HIGH
    mul ZL, Z0
    clr r1
    sub r24, ZL
    sbc r25, ZH
    sub r25, r0
    subtract_until_short r24, r25
    ret
end_function mulmod
