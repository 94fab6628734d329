#include "generator.h"

AesSchedule generator_schedule;
uint16_t generator_counter;

void generator_start(const uint8_t seed[AES_KEY]) {
    aes_expand_key(&generator_schedule, seed);
    generator_counter = 0;
}

void generator_draw(uint8_t *out, unsigned size) {
    uint8_t block[AES_BLOCK] = {0};
    for (unsigned done = 0; done < size; done += AES_BLOCK) {
        block[0] = generator_counter;
        block[1] = generator_counter >> 8;
        generator_counter++;
        aes_encrypt(out + done, block, &generator_schedule);
    }
}
