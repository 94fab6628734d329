/* Sixteen coefficients of Q_BITS bits fill Q_BITS words (Liu 2015).
 *
 * Word k has coefficient k in its low bits. The spare bits above, word after word and lowest first,
 * hold the other coefficients. With 13 bits, words 0 to 11 hold the low 12 bits of each, and word 12
 * their top bits. */
#ifndef PACKING_H
#define PACKING_H

#include <stdint.h>

#include "ringlwe_tables.h"

#define BLOCK 16

/* Needs coefficients below 2^Q_BITS. */
void pack(uint16_t words[Q_BITS], const uint16_t block[BLOCK]);
void unpack(uint16_t block[BLOCK], const uint16_t words[Q_BITS]);

#endif
