#include "comparison.h"

#include <string.h>

#include "guard.h"
#include "mask.h"
#include "step.h"
#include "variables.h"

void preset_comparison(void) {
    memset(difference, 0xFF, sizeof difference);
    memset(mask, 0xFF, sizeof mask);
    digest_preset(digest_eq_c1);
    digest_preset(digest_eq_c2);
    digest_preset(digest_eq_c4);
    digest_preset(digest_mask);
}

void compare_bits(uint8_t eq[PACKED], uint8_t eq_digest[DIGEST], const uint8_t x[PACKED],
                  const uint8_t y[PACKED]) {
    for (unsigned i = 0; i < PACKED; i++) eq[i] = ~(x[i] ^ y[i]);
    digest_bits(eq_digest, eq);
}

void compare_polys(uint8_t eq[DEGREE], uint8_t eq_digest[DIGEST], const uint8_t x[DEGREE],
                   const uint8_t y[DEGREE]) {
    for (unsigned k = 0; k < DEGREE; k++) eq[k] = ~(x[k] ^ y[k]);
    digest_poly(eq_digest, eq);
}

STEP void fold_comparisons(void) {
    for (unsigned i = 0; i < PACKED; i++) {
        uint8_t equal = eq_c4[i];
        for (unsigned k = i; k < DEGREE; k += PACKED) equal &= eq_c1[k] & eq_c2[k];
        difference[i] = ~equal;
    }
}

void secure_mask(void) {
    preset_checks();
    fold_comparisons();
    make_mask(mask, difference);
    verify_bits(&checks[0], eq_c4, digest_eq_c4);
    verify_poly(&checks[1], eq_c1, digest_eq_c1);
    verify_poly(&checks[2], eq_c2, digest_eq_c2);
    guard_result(mask, PACKED, 3);
    digest_bits(digest_mask, mask);
}
