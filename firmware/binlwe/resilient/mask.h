/* What decryption adds to the message. It is how a ciphertext is rejected. */
#ifndef MASK_H
#define MASK_H

#include "binlwe/poly.h"

/* Zero if `difference` is. Otherwise it depends on the file linked. Constant time. */
void make_mask(uint8_t mask[PACKED], const uint8_t difference[PACKED]);

#endif
