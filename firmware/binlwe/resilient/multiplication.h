/* The guarded multiplication (Ebrahimi 2020, Listing 2). Constant time. */
#ifndef MULTIPLICATION_H
#define MULTIPLICATION_H

#include "digest.h"
#include "rows.h"

/* The bits of the rows that are being added, each 0 or 1. */
extern uint8_t val[ROWS];

/* val[j] = bit j of `byte`. */
void select_rows(uint8_t byte);

/* result = p * bits. Verifies both operands and its count of rows, guards the result, and writes
 * its digest. Needs `result` apart from the operands. */
void secure_multiply(uint8_t result[DEGREE], uint8_t result_digest[DIGEST],
                     const uint8_t p[DEGREE], const uint8_t p_digest[DIGEST],
                     const uint8_t bits[PACKED], const uint8_t bits_digest[DIGEST]);

#endif
