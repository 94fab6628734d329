#include "draw.h"

#include "generator.h"

void secure_draw(uint8_t bits[PACKED], uint8_t digest[DIGEST]) {
    generator_draw(bits, PACKED);
    digest_bits(digest, bits);
}
