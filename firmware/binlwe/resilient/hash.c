#include "hash.h"

#include "aes/aes.h"
#include "step.h"

AesSchedule hash_schedule;

STEP void hash_f(uint8_t out[PACKED], uint8_t tag, const uint8_t x[PACKED]) {
    uint8_t block[AES_BLOCK] = {tag};
    aes_expand_key(&hash_schedule, x);
    aes_encrypt(out, block, &hash_schedule);
    block[1] = 1;
    aes_encrypt(out + AES_BLOCK, block, &hash_schedule);
}

void hash_h(uint8_t out[PACKED], const uint8_t x[PACKED], const uint8_t y[PACKED]) {
    uint8_t h[PACKED];
    hash_f(h, TAG_CHAIN, x);
    aes_expand_key(&hash_schedule, y);
    aes_encrypt(out, h, &hash_schedule);
    aes_encrypt(out + AES_BLOCK, h + AES_BLOCK, &hash_schedule);
    for (unsigned i = 0; i < PACKED; i++) out[i] ^= h[i];
}
