#include "digest.h"

#include <string.h>

#include "hash.h"

void digest_bits(uint8_t digest[DIGEST], const uint8_t bits[PACKED]) {
    hash_f(digest, TAG_DIGEST, bits);
}

void digest_poly(uint8_t digest[DIGEST], const uint8_t p[DEGREE]) {
    hash_h(digest, p, p + PACKED);
    for (unsigned k = 2 * PACKED; k < DEGREE; k += PACKED) hash_h(digest, digest, p + k);
}

void digest_preset(uint8_t digest[DIGEST]) {
    memset(digest, 0, DIGEST);
}
