/* The mask as Listing 6 of Ebrahimi 2020 prints it: the difference itself. */
#include "mask.h"

#include <string.h>

void make_mask(uint8_t mask[PACKED], const uint8_t difference[PACKED]) {
    memcpy(mask, difference, PACKED);
}
