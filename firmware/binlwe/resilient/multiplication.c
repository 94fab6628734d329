#include "multiplication.h"

#include <string.h>

#include "guard.h"
#include "step.h"

uint8_t val[ROWS];

STEP void select_rows(uint8_t byte) {
    for (uint8_t j = 0; j < ROWS; j++, byte >>= 1) val[j] = byte & 1;
}

void secure_multiply(uint8_t result[DEGREE], uint8_t result_digest[DIGEST],
                     const uint8_t p[DEGREE], const uint8_t p_digest[DIGEST],
                     const uint8_t bits[PACKED], const uint8_t bits_digest[DIGEST]) {
    preset_checks();
    memset(result, 0, DEGREE);
    loops = 0;
    for (uint8_t i = 0; i < PACKED; i++) {
        select_rows(bits[i]);
        add_rows(result, p, val, loops);
        loops += ROWS;
    }
    finish_step(result, result_digest, p, p_digest, bits, bits_digest);
}
