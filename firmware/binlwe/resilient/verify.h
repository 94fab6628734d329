/* Sets *check to zero if the value has that digest, and to another byte if not. Constant time. */
#ifndef VERIFY_H
#define VERIFY_H

#include "digest.h"

void verify_bits(uint8_t *check, const uint8_t bits[PACKED], const uint8_t digest[DIGEST]);
void verify_poly(uint8_t *check, const uint8_t p[DEGREE], const uint8_t digest[DIGEST]);

#endif
