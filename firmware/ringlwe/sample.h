#ifndef SAMPLE_H
#define SAMPLE_H

#include <stdint.h>

/* Samples mod Q. Each eight draw a byte of signs, lowest bit first, and then walk. `count` is a
 * multiple of 8 and not 0. Not constant time. */
void sample_gaussian(uint16_t *v, unsigned count);

/* Shuffles a whole polynomial, so that a sample's time does not tell its place (Seo 2019). */
void sample_shuffle(uint16_t *v);

#endif
