/* Arithmetic mod Q on runs of words: the part that each design does in its own way.
 *
 * A "lazy" value is below a bound of the design's choice, which is at least Q. `count` is a
 * multiple of 16 and not 0. */
#ifndef VECTOR_H
#define VECTOR_H

#include <stdint.h>

#include "ringlwe_tables.h"

/* x * y. Needs y below Q; x and the result are lazy. */
uint16_t mulmod(uint16_t x, uint16_t y);

/* From any words to those below Q. */
void vector_reduce(uint16_t *v, unsigned count);

/* v *= factors, from any words to lazy ones. The factors are in flash, and below Q. */
void vector_scale(uint16_t *v, const uint16_t *factors, unsigned count);

/* One layer of the transform, on lazy values. Each of the groups has 2 * half of them and one
 * twiddle t, below Q. Values x and y that are `half` apart become x + t * y and x - t * y. */
void vector_butterflies(uint16_t *v, const uint16_t *twiddles, unsigned half, unsigned groups);

/* The same, but they become x + y and t * (x - y). */
void vector_inverse_butterflies(uint16_t *v, const uint16_t *twiddles, unsigned half,
                                unsigned groups);

/* v += x * y or v -= x * y, from any words to those below Q. With `rom`, x is in flash. */
void vector_add_product(uint16_t *v, const uint16_t *x, const uint16_t *y, unsigned count);
void vector_add_rom_product(uint16_t *v, const uint16_t *x, const uint16_t *y, unsigned count);
void vector_subtract_rom_product(uint16_t *v, const uint16_t *x, const uint16_t *y, unsigned count);

#endif
