#include "kem.h"

void expand(uint8_t *out, size_t size, const uint8_t seed[SEED], uint8_t domain) {
    uint32_t state = domain;
    for (size_t i = 0; i < SEED + size; i++) {
        state = (state ^ state >> 15 ^ seed[i % SEED]) * 0x2c1b3c6d + 1;
        if (i >= SEED) out[i - SEED] = state >> 24;
    }
}
