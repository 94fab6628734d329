/* The digests that go with a value from the step that makes it to those that use it.
 * Constant time. */
#ifndef DIGEST_H
#define DIGEST_H

#include "binlwe/poly.h"

#define DIGEST PACKED

/* digest = F(TAG_DIGEST, bits). */
void digest_bits(uint8_t digest[DIGEST], const uint8_t bits[PACKED]);

/* digest = H(... H(H(p0, p1), p2) ..., p7), for the eight blocks of 32 bytes in p. */
void digest_poly(uint8_t digest[DIGEST], const uint8_t p[DEGREE]);

/* Sets a digest that no known value has, so that it fails unless a later step writes it. */
void digest_preset(uint8_t digest[DIGEST]);

#endif
