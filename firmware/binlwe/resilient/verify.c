#include "verify.h"

uint8_t digest_found[DIGEST];

static uint8_t mismatch(const uint8_t digest[DIGEST]) {
    uint8_t any = 0;
    for (unsigned i = 0; i < DIGEST; i++) any |= digest[i] ^ digest_found[i];
    return any;
}

void verify_bits(uint8_t *check, const uint8_t bits[PACKED], const uint8_t digest[DIGEST]) {
    digest_bits(digest_found, bits);
    *check = mismatch(digest);
}

void verify_poly(uint8_t *check, const uint8_t p[DEGREE], const uint8_t digest[DIGEST]) {
    digest_poly(digest_found, p);
    *check = mismatch(digest);
}
