#include "guard.h"

#include <string.h>

#include "generator.h"

uint8_t checks[MOST_CHECKS];
volatile uint16_t loops;
uint8_t err[DEGREE];

void preset_checks(void) {
    memset(checks, 0xFF, sizeof checks);
}

void check_loops(uint8_t *check) {
    uint16_t excess = loops - DEGREE;
    *check = excess | excess >> 8;
}

void guard_result(uint8_t *result, unsigned size, uint8_t count) {
    generator_draw(err, size);
    uint8_t failed = 0;
    for (uint8_t i = 0; i < count; i++) failed |= checks[i];
    failed = widened(failed);
    for (unsigned k = 0; k < size; k++) result[k] += err[k] & failed;
}
