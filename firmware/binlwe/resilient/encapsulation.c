#include "encapsulation.h"

#include "addition.h"
#include "hash.h"
#include "products.h"
#include "step.h"
#include "variables.h"

void preset_encapsulation(void) {
    digest_preset(digest_v);
    digest_preset(digest_e1);
    digest_preset(digest_e2);
    digest_preset(digest_e3);
    digest_preset(digest_product_a);
    digest_preset(digest_product_pk);
    digest_preset(digest_carrier);
}

STEP void expand_seed(uint8_t e[PACKED], uint8_t digest[DIGEST], const uint8_t seed[PACKED]) {
    hash_f(e, TAG_NOISE, seed);
    digest_bits(digest, e);
}

void derive_noise(const uint8_t m[PACKED]) {
    hash_h(seed1, v, m);
    hash_f(seed2, TAG_NEXT_SEED, seed1);
    hash_f(seed3, TAG_NEXT_SEED, seed2);
    expand_seed(e1, digest_e1, seed1);
    expand_seed(e2, digest_e2, seed2);
    expand_seed(e3, digest_e3, seed3);
}

void encapsulate(uint8_t first[DEGREE], uint8_t first_digest[DIGEST],
                 uint8_t second[DEGREE], uint8_t second_digest[DIGEST]) {
    multiply_by_e1();
    secure_add_bits(first, first_digest, product_a, digest_product_a, e2, digest_e2);
    secure_add_bits(carrier, digest_carrier, product_pk, digest_product_pk, e3, digest_e3);
    secure_encode(second, second_digest, carrier, digest_carrier, v, digest_v);
}

void xor_pad(uint8_t out[PACKED], const uint8_t m[PACKED]) {
    for (unsigned i = 0; i < PACKED; i++) out[i] = m[i] ^ pad[i];
}
