/* The mask as the text of Ebrahimi 2020 describes it: fresh random bytes. */
#include "mask.h"

#include "generator.h"
#include "guard.h"

void make_mask(uint8_t mask[PACKED], const uint8_t difference[PACKED]) {
    generator_draw(mask, PACKED);
    uint8_t rejected = 0;
    for (unsigned i = 0; i < PACKED; i++) rejected |= difference[i];
    rejected = widened(rejected);
    for (unsigned i = 0; i < PACKED; i++) mask[i] &= rejected;
}
